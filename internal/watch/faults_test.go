package watch

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"zksh/internal/testkit/zktest"
	"zksh/internal/znode"
)

func TestAGapIsFollowedByTheDifference(t *testing.T) {
	t.Parallel()
	for _, expires := range []bool{false, true} {
		t.Run(fmt.Sprint("expires=", expires), func(t *testing.T) {
			r := newRig(t)
			for _, path := range []string{"/a", "/a/changed", "/a/deleted", "/a/remade", "/a/same"} {
				r.create(path, "0")
			}
			tree, oneShot := r.watch(Spec{Path: "/a", Kind: Subtree}), r.watch(Spec{Path: "/a/changed"})
			r.proxy.Refuse()
			if expires {
				r.proxy.Expire()
			}
			tree.await("gap /a")
			r.set("/a/changed", "1")
			r.set("/a/changed", "2")
			r.delete("/a/deleted")
			r.delete("/a/remade")
			r.create("/a/remade", "0")
			r.create("/a/new", "0")
			r.proxy.Heal()
			tree.await("changed /a/changed 2 skipped=1", "created /a/new 0", "deleted /a/remade", "created /a/remade 0", "deleted /a/deleted")
			oneShot.await("changed /a/changed 2 skipped=1")
			r.set("/a/same", "1")
			tree.expect("changed /a/same 1")
		})
	}
}

func TestAStalledReaderGetsChangesCoalescedAndCounted(t *testing.T) {
	r := newRig(t)
	r.create("/a", "0")
	l := r.watch(Spec{Path: "/a", Permanent: true})
	l.stall.Lock()
	r.set("/a", "1")
	l.await("changed /a 1")
	for i := 2; i <= 200; i++ {
		r.set("/a", strconv.Itoa(i))
	}
	_, err := r.session.Read(t.Context(), znode.ReadData, "/a")
	r.must(err)
	l.stall.Unlock()
	l.expect("changed /a 200 skipped=198")
}

func TestAStalledReaderPastTheBacklogGetsAGapAndEveryNode(t *testing.T) {
	r := newLimitedRig(t, limits{subtree: 1000, backlog: 10, accessCheckEvery: 1 << 40})
	r.create("/a", "")
	r.createMany("/a", 100)
	l := r.watch(Spec{Path: "/a", Kind: Subtree})
	l.stall.Lock()
	r.set("/a", "1")
	l.await("changed /a 1")
	for i := range 100 {
		r.set(fmt.Sprint("/a/", i), "1")
	}
	r.must(r.session.Sync(t.Context(), "/"))
	l.group.mu.Lock()
	if len(l.pending) > 10 {
		t.Errorf("%d nodes are pending", len(l.pending))
	}
	l.group.mu.Unlock()
	l.stall.Unlock()
	r.settle()
	if events := l.snapshot(); len(events) != 101 || events[0] != "gap /a" || !slices.Contains(events, "changed /a/99 1") {
		t.Errorf("got %q", events)
	}
}

func TestManyWatchesAreRearmedInBoundedPackets(t *testing.T) { testRearming(t, 2000) }

func testRearming(t *testing.T, count int) {
	const pathBytes = 2_000_000 // twice what a server takes at once
	r := newLimitedRig(t, limits{subtree: 1, backlog: 100, accessCheckEvery: 1 << 40})
	parent := "/" + strings.Repeat("x", pathBytes/count)
	r.create(parent, "")
	r.createMany(parent, count)
	logs := make([]*log, count)
	const workers = 50
	failures := make(chan error, workers)
	for worker := range workers {
		go func() {
			var err error
			for i := worker; i < count && err == nil; i += workers {
				l := &log{rig: r}
				if l.Watch, _, err = r.Add(t.Context(), Spec{Path: fmt.Sprint(parent, "/", i), Permanent: true}, l.take); err == nil {
					logs[i] = l
					l.Start()
				}
			}
			failures <- err
		}()
	}
	for range workers {
		r.must(<-failures)
	}
	r.proxy.Expire()
	zktest.Eventually(t, "the gap", func() bool { return len(logs[count-1].snapshot()) > 0 })
	for _, l := range []*log{logs[0], logs[count/2], logs[count-1]} {
		r.set(l.Path, "1")
		l.await("gap "+l.Path, "changed "+l.Path+" 1")
		r.set(l.Path, "2")
		l.await("changed " + l.Path + " 2")
	}
	if largest := r.proxy.LargestRequest(); largest > 512<<10 {
		t.Errorf("a request had %d bytes", largest)
	}
}

func TestAWatchRemovedDuringAStallLeavesTheServerAfterIt(t *testing.T) {
	const opGetData, opRemoveWatches = 4, 18
	r := newLimitedRig(t, limits{subtree: 1, backlog: 100, accessCheckEvery: 1 << 40}) // an audit would stall in the read's place
	r.create("/a", "0")
	l := r.watch(Spec{Path: "/a", Permanent: true})
	r.settle()
	reads := r.proxy.Requests(opGetData)
	r.proxy.Mute()
	r.Reread()
	zktest.Eventually(t, "a read that stalls", func() bool { return r.proxy.Requests(opGetData) > reads })
	l.Remove()
	r.proxy.Heal()
	if zktest.Since(t, "3.5") {
		zktest.Eventually(t, "the removal", func() bool { return r.proxy.Requests(opRemoveWatches) > 0 })
	}
}
