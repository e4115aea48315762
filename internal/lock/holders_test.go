package lock

import (
	"testing"

	"zksh/internal/testkit/peertest"
	"zksh/internal/testkit/zktest"
	"zksh/internal/znode"
)

func wantSummary(t *testing.T, c *client, path, want string) Queue {
	t.Helper()
	queue := c.queue(path)
	if got := summary(queue); got != want {
		t.Errorf("%s is %q, want %q", path, got, want)
	}
	return queue
}

// One thread has queued for the inner mutex before another has made its lease.
func TestOnlyTheNewestLeaseOfASessionWaits(t *testing.T) {
	tree := storedTree{}
	tree.add("/pool", 0)
	tree.add("/pool/leases", 0)
	tree.add("/pool/locks", 0)
	tree.add("/pool/locks/"+uuid+"lock-0000000002", 7)
	for _, number := range []string{"0000000000", "0000000001", "0000000002"} {
		tree.add("/pool/leases/"+uuid+"lease-"+number, 7)
	}
	queue, err := Inspect(t.Context(), tree, "/pool")
	must(t, err)
	if got := summary(queue); got != "holder:lease holder:lease waiter:lease" {
		t.Errorf("the semaphore is %q", got)
	}
}

func testKazooSemaphore(t *testing.T, kazoo *peertest.Peer) {
	path, c := zktest.Root(t)+"/pool", direct(t)
	for i := range 4 {
		contender := kazoo.Open(peertest.Lock{Server: zktest.Server(t), Path: path, Kind: peertest.Semaphore})
		granted := contender.Request()
		if i < 2 {
			must(t, <-granted)
			continue
		}
		zktest.Eventually(t, "a waiter", func() bool {
			parent, err := c.session.Read(bounded(t), znode.ReadStat, path+"-__lock__")
			return err == nil && int(parent.Stat.NumChildren) == i-1
		})
	}
	const want = "holder:lease holder:lease waiter:lease waiter:lease"
	wantSummary(t, c, path, want)
	wantSummary(t, c, path+"-__lock__", want)
}

func testKazooLockBehindAReader(t *testing.T, kazoo *peertest.Peer) {
	path := zktest.Root(t)
	queueUp(t, kazoo, path, 2, peertest.Read, peertest.Mutex)
	wantSummary(t, direct(t), path, "holder:read holder:mutex")
}

func testAWritersOwnReadLock(t *testing.T, curator *peertest.Peer) {
	path := zktest.Root(t)
	must(t, curator.Open(peertest.Lock{Server: zktest.Server(t), Path: path, Kind: peertest.WriteAndRead}).Acquire())
	wantSummary(t, direct(t), path, "holder:write holder:read")
}

func testALeaderSelectorIsNotRevocable(t *testing.T, curator *peertest.Peer) {
	path := zktest.Root(t)
	must(t, curator.Open(peertest.Lock{Server: zktest.Server(t), Path: path, Kind: peertest.Selector, Data: "node-1"}).Acquire())
	if leader := direct(t).queue(path).Contenders[0]; leader.Revocable() {
		t.Errorf("a revoke would overwrite the id %q", leader.Data)
	}
}
