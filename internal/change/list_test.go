package change

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	. "zksh/internal/testkit/treetest"
	"zksh/internal/testkit/zktest"
	"zksh/internal/znode"
)

func TestRacingRewritesLoseNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Make(func(string) []byte { return nil }, "/a", "/b")
	var writers sync.WaitGroup
	for range 8 {
		other := f.other()
		writers.Go(func() {
			list, err := other.job().Rewrite(t.Context(), znode.ReadData, []string{"/a", "/b"}, func(path string, node znode.Node) (znode.Step, error) {
				return znode.SetStep(path, append(slices.Clone(node.Data), '+'), 0), nil
			})
			if err == nil {
				_, err = list.Apply(t.Context(), other.Session)
			}
			if err != nil || other.Problems != nil {
				t.Error(err, other.Problems)
			}
		})
	}
	writers.Wait()
	for _, path := range []string{"/a", "/b"} {
		node, err := f.Session.Read(t.Context(), znode.ReadData, path)
		Check(t, err)
		Want(t, path, string(node.Data), "++++++++")
	}
}

func TestAListThatStopsAtAnyRequestCountsWhatItWrote(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for request, reached := 1, true; reached; request++ {
		root := fmt.Sprint("/r", request)
		proxy := newInterrupter(t, zktest.Server(t), func() bool { return false })
		job := openJob(t, proxy.Addr()+f.Chroot, operator, func(message string) { t.Error(message) })
		_, err := job.Session.Zxid(t.Context())
		Check(t, err)
		proxy.start(request)
		paths := []string{root, root + "/a", root + "/a/b"}
		done, err := (&List{Job: job, Steps: MakeEach(paths, OpenByDefault())}).Apply(proxy.ctx, job.Session)
		reached = proxy.finish()
		job.Session.Close()
		made := len(slices.DeleteFunc(paths, func(path string) bool { return !f.Exists(path) }))
		if done.Created > made || done.Created < made && !znode.Uncertain(err) || made < 3 && err == nil {
			t.Errorf("request %d: %d nodes exist after %+v, %v", request, made, done, err)
		}
	}
}

func TestAParentThatAnotherClientHasMadeMeanwhileIsNoError(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	list := &List{Job: f.job(), Steps: MakeEach([]string{"/a", "/a/b"}, OpenByDefault())}
	f.Make(nil, "/a")
	Want(t, "outcome", f.apply(list), Outcome{Created: 1})
}
