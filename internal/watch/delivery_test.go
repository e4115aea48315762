package watch

import (
	"fmt"
	"sync"
	"testing"

	"zksh/internal/testkit/zktest"
)

func TestAStalledReaderDelaysNoOtherWatch(t *testing.T) {
	t.Parallel()
	for _, stalled := range []Spec{{Path: "/a"}, {Path: "/a", Permanent: true}, {Path: "/", Kind: Subtree}, {Path: "/", Kind: Subtree, Raw: true}} {
		t.Run(fmt.Sprintf("%v,permanent=%v,raw=%v", stalled.Kind, stalled.Permanent, stalled.Raw), func(t *testing.T) {
			r := newRig(t)
			r.create("/a", "0")
			slow, other := r.watch(stalled), r.watch(Spec{Path: "/a", Permanent: true, Exclusive: true})
			slow.stall.Lock()
			defer slow.stall.Unlock()
			r.set("/a", "1")
			zktest.Eventually(t, "the stall", func() bool { return len(slow.snapshot()) > 0 })
			other.await("changed /a 1")
			r.set("/a", "2")
			other.await("changed /a 2")
			r.proxy.Expire()
			other.await("gap /a")
			r.set("/a", "3")
			other.await("changed /a 3")
		})
	}
}

func TestAStalledReaderGetsItsGapAndTheLastStateWithoutAFlush(t *testing.T) {
	r := newRig(t)
	r.create("/a", "0")
	slow, other := r.watch(Spec{Path: "/a", Permanent: true}), r.watch(Spec{Path: "/a", Permanent: true, Exclusive: true})
	release := sync.OnceFunc(slow.stall.Unlock)
	slow.stall.Lock()
	defer release()
	r.set("/a", "1")
	slow.await("changed /a 1")
	other.await("changed /a 1")
	r.proxy.Expire()
	other.await("gap /a")
	for _, data := range []string{"2", "3"} {
		r.set("/a", data)
		other.await("changed /a " + data)
	}
	release()
	slow.await("gap /a", "changed /a 3 skipped=1")
}
