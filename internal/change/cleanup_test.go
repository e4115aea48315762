package change

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"zksh/internal/session"
	. "zksh/internal/testkit/treetest"
	"zksh/internal/testkit/zktest"
	"zksh/internal/tree"
	"zksh/internal/znode"
)

// olderThanNow returns a search for what has been written so far, and waits until the clock has moved on.
func olderThanNow(t *testing.T, root string) tree.Search {
	cutoff := time.Now()
	zktest.Eventually(t, "the next millisecond", func() bool { return time.Now().UnixMilli() > cutoff.UnixMilli() })
	search := tree.Search{Scope: tree.Scope{Root: root}}
	search.Add(tree.UntilTest(cutoff, false))
	search.Add(tree.MinDepthTest(1))
	return search
}

func (f *fixture) planCleanup(search tree.Search) *Cleanup {
	f.T.Helper()
	cleanup, err := f.job().PlanCleanup(f.T.Context(), search, []string{search.Root}, false)
	Check(f.T, err)
	return cleanup
}

func (f *fixture) write(steps ...znode.Step) {
	f.T.Helper()
	for _, step := range steps {
		_, err := f.Session.Write(f.T.Context(), step)
		Check(f.T, err)
	}
}

func createStep(path string) znode.Step {
	return znode.CreateStep(znode.NewNode{Path: path, ACL: znode.OpenACL()})
}

func TestCleanupSparesAParentWhoseChildrenCameAndWentLately(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Make(nil, "/l", "/l/idle", "/l/idle/x", "/l/busy", "/l/busy/old", "/l/used", "/l/young")
	f.write(znode.DeleteStep("/l/idle/x", 0), createStep("/l/never"))
	search := olderThanNow(t, "/l")
	f.write(createStep("/l/busy/x"), znode.DeleteStep("/l/busy/x", 0), createStep("/l/used/x"), znode.DeleteStep("/l/used/x", 0), createStep("/l/young/x"))

	cleanup := f.planCleanup(search)
	done, err := cleanup.Apply(t.Context(), f.Session)
	Check(t, err)
	Want(t, "left", f.Paths("/l"), "/l /l/busy /l/used /l/young /l/young/x")
	Want(t, "deleted and staying", [2]int{done.Deleted, cleanup.Staying}, [2]int{3, 3})
	f.WantProblems("NotEmpty /l/busy", "NotEmpty /l/used", "NotEmpty /l/young")
}

func TestCleanupSparesWhatChangesAfterTheSearch(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Make(nil, "/q", "/q/acl", "/q/anew", "/q/gone", "/q/grown", "/q/p", "/q/p/set", "/q/plain", "/q/plain/a", "/q/used")
	cleanup := f.planCleanup(olderThanNow(t, "/q"))
	f.write(znode.SetStep("/q/p/set", nil, 0), znode.SetACLStep("/q/acl", znode.OpenACL(), 0), znode.DeleteStep("/q/gone", 0),
		znode.DeleteStep("/q/anew", 0), createStep("/q/anew"), createStep("/q/grown/x"), createStep("/q/used/x"), znode.DeleteStep("/q/used/x", 0))

	done, err := cleanup.Apply(t.Context(), f.Session)
	Check(t, err)
	Want(t, "left", f.Paths("/q"), "/q /q/acl /q/anew /q/grown /q/grown/x /q/p /q/p/set /q/used")
	Want(t, "deleted and staying", [2]int{done.Deleted, cleanup.Staying}, [2]int{2, 6})
	f.WantProblems("BadVersion /q/acl", "BadVersion /q/anew", "BadVersion /q/p/set", "BadVersion /q/used", "NotEmpty /q/grown", "NotEmpty /q/p")
}

// cleanupWith runs a cleanup in small batches, and calls at before its request with that number.
// If at returns false, the run is cut off there.
func (f *fixture) cleanupWith(search tree.Search, request int, at func() bool) (deleted int, reached bool, err error) {
	proxy := newInterrupter(f.T, zktest.Server(f.T), at)
	proxy.start(request)
	address, err := session.ParseAddress(proxy.Addr() + f.Chroot)
	Check(f.T, err)
	job := f.job()
	job.Session, job.Batch = session.Open(session.Config{Address: address, ConnectTimeout: session.DefaultTimeout}), 2
	job.Reader = job.Session
	defer job.Session.Close()
	cleanup, err := job.PlanCleanup(proxy.ctx, search, []string{search.Root}, false)
	if err == nil {
		var done Outcome
		done, err = cleanup.Apply(proxy.ctx, job.Session)
		deleted = done.Deleted
	}
	return deleted, proxy.finish(), err
}

func TestCleanupBesideAWriterAtEveryRequest(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for request, reached := 1, true; reached; request++ {
		root := fmt.Sprint("/r", request)
		f.Make(nil, root, root+"/p", root+"/p/a", root+"/p/b", root+"/z")
		var gained, rewritten atomic.Bool
		var err error
		_, reached, err = f.cleanupWith(olderThanNow(t, root), request, func() bool {
			_, err := f.Session.Write(t.Context(), createStep(root+"/p/new"))
			gained.Store(err == nil)
			_, err = f.Session.Write(t.Context(), znode.SetStep(root+"/z", nil, 0))
			rewritten.Store(err == nil)
			return true
		})
		Check(t, err)
		left := root
		if gained.Load() {
			left += " " + root + "/p " + root + "/p/new"
		}
		if rewritten.Load() {
			left += " " + root + "/z"
		}
		Want(t, fmt.Sprint("with a writer before request ", request), f.Paths(root), left)
	}
}

func TestCleanupThatStopsAtAnyRequestSaysSoAndDeletesOnlyMatches(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for request, reached := 1, true; reached; request++ {
		root := fmt.Sprint("/r", request)
		f.Make(nil, root, root+"/old-p", root+"/old-p/old-a", root+"/old-z", root+"/young")
		search := tree.Search{Scope: tree.Scope{Root: root}}
		old, err := tree.NameTest("old-*", false)
		Check(t, err)
		search.Add(old)

		var deleted int
		deleted, reached, err = f.cleanupWith(search, request, func() bool { return false })
		left := strings.Fields(f.Paths(root))
		if !slices.Contains(left, root+"/young") || err == nil && len(left) > 2 || !znode.Uncertain(err) && deleted != 5-len(left) {
			t.Errorf("stopped at request %d: deleted %d, %v; left %q", request, deleted, err, left)
		}
		_, err = f.planCleanup(search).Apply(t.Context(), f.Session)
		Check(t, err)
		Want(t, "after a second run", f.Paths(root), root+" "+root+"/young")
	}
}
