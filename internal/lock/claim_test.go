package lock

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"zksh/internal/sandbox"
	"zksh/internal/session"
	"zksh/internal/testkit/zktest"
	"zksh/internal/znode"
)

func TestEachReleaseWakesOneWaiterInOrder(t *testing.T) {
	path, proxy := zktest.Root(t), zktest.NewProxy(t, zktest.Server(t))
	claims := []*Claim{connect(t, proxy.Addr(), 0).enqueue(mutex, path, Held)}
	const waiters = 10
	for range waiters {
		claims = append(claims, connect(t, proxy.Addr(), 0).enqueue(mutex, path, Waiting))
	}
	listings := proxy.Requests(opGetChildren)
	for i, next := range claims[1:] {
		release(t, claims[i])
		must(t, next.Wait(bounded(t)))
		if next.Status().Token <= claims[i].Status().Token {
			t.Error("the token did not grow")
		}
		for _, later := range claims[i+2:] {
			if state := later.Status().State; state != Waiting {
				t.Fatalf("a later claim is %v", state)
			}
		}
	}
	if got := proxy.Requests(opGetChildren) - listings; got != waiters {
		t.Errorf("%d releases caused %d listings", waiters, got)
	}
}

func TestAWaiterThatLeavesLetsNobodyIn(t *testing.T) {
	path := zktest.Root(t)
	first, second := direct(t).enqueue(mutex, path, Held), direct(t).enqueue(mutex, path, Waiting)
	c, proxy := behindProxy(t, 0)
	third := c.enqueue(mutex, path, Waiting)
	const opGetData = 4
	watched := proxy.Requests(opGetData)
	release(t, second)
	zktest.Eventually(t, "a watch on the holder", func() bool { return proxy.Requests(opGetData) > watched })
	if state := third.Status().State; state != Waiting {
		t.Fatalf("the third is %v", state)
	}
	release(t, first)
	must(t, third.Wait(bounded(t)))
}

func TestReadersShareAndQueueBehindAWriter(t *testing.T) {
	for _, forms := range [][2]Form{{reader, writer}, {kazooRead, kazooMutex}} {
		path := zktest.Root(t)
		read, write := forms[0], forms[1]
		first, second := direct(t).enqueue(read, path, Held), direct(t).enqueue(read, path, Held)
		writing := direct(t).enqueue(write, path, Waiting)
		late := []*Claim{direct(t).enqueue(read, path, Waiting), direct(t).enqueue(read, path, Waiting)}
		release(t, second)
		release(t, first)
		must(t, writing.Wait(bounded(t)))
		release(t, writing)
		for _, claim := range late {
			must(t, claim.Wait(bounded(t)))
		}
	}
}

func TestOnePathIsClaimedInOneForm(t *testing.T) {
	path, c := zktest.Root(t), direct(t)
	claim := c.enqueue(reader, path, Held)
	_, err := c.request(writer, path)
	wantError(t, err, HeldOtherwise)
	if again := c.enqueue(reader, path, Held); again != claim || len(c.queue(path).Contenders) != 1 {
		t.Fatal("re-entering made a second node")
	}
	if left, err := claim.Release(); left != 1 || err != nil || claim.Status().State != Held {
		t.Fatalf("one release of two left %d, %v", left, err)
	}
}

func TestALostCreateReplyLeavesOneNode(t *testing.T) {
	path := zktest.Root(t)
	c, proxy := behindProxy(t, 0)
	proxy.DropReply(opCreate)
	claim := c.enqueue(mutex, path, Held)
	if queue := c.queue(path); len(queue.Contenders) != 1 || queue.Contenders[0].Stat.Czxid != claim.Status().Token {
		t.Fatalf("the queue is %+v", queue)
	}
	if creates := proxy.Requests(opCreate); creates != 1 {
		t.Errorf("%d creates", creates)
	}
}

func TestGivingUpDuringTheCreateLeavesNoNode(t *testing.T) {
	path, observer := zktest.Root(t), direct(t)
	c, proxy := behindProxy(t, 0)
	proxy.Delay(50 * time.Millisecond)
	proxy.DropReply(opCreate)
	ctx, cancel := context.WithCancel(t.Context())
	outcome := make(chan error)
	go func() {
		claim, err := c.Enqueue(ctx, Request{Form: mutex, Path: path, ACL: c.acl})
		if err == nil { // the test was slower than the reconnect
			_, err = claim.Release()
		}
		outcome <- err
	}()
	observer.awaitContenders(path, 1)
	cancel()
	if err := <-outcome; !errors.Is(err, context.Canceled) {
		must(t, err)
	}
	observer.awaitContenders(path, 0)
	if c.session.Status().State == session.Lost {
		t.Error("the node went only with the session")
	}
}

func TestAReleaseOutlastsADisconnect(t *testing.T) {
	t.Parallel()
	path := zktest.Root(t)
	c, proxy := behindProxy(t, time.Minute)
	claim, next := c.enqueue(mutex, path, Held), direct(t).enqueue(mutex, path, Waiting)
	proxy.Refuse()
	awaitState(t, claim, InDoubt)
	_, err := claim.Release()
	wantError(t, err, ErrReleasePending)
	proxy.DropReply(opDelete)
	proxy.Heal()
	c.awaitEvent(ReleaseConfirmed)
	must(t, next.Wait(bounded(t)))
	if left := c.Claims(); len(left) > 0 {
		t.Errorf("%d claims are left", len(left))
	}
}

func TestADisconnectIsADoubtAndNoLoss(t *testing.T) {
	path := zktest.Root(t)
	c, proxy := behindProxy(t, 0)
	claim, waiter := c.enqueue(mutex, path, Held), connect(t, proxy.Addr(), 0).enqueue(mutex, path, Waiting)
	proxy.Refuse()
	c.awaitEvent(BecameInDoubt)
	proxy.Heal()
	c.awaitEvent(HeldAgain)
	must(t, claim.Wait(bounded(t)))

	// Both watches have been set again.
	must(t, direct(t).session.Delete(bounded(t), claim.Status().Node, znode.AnyVersion))
	c.awaitEvent(BecameLost)
	must(t, waiter.Wait(bounded(t)))
	_, err := claim.Release()
	wantError(t, err, LockLost)
}

func TestANodeOfAnEarlierSessionIsNotHeld(t *testing.T) {
	path := zktest.Root(t)
	c, proxy := behindProxy(t, 0)
	lost, waiting := c.enqueue(mutex, path, Held), connect(t, proxy.Addr(), 0).enqueue(mutex, path, Waiting)
	other := direct(t).enqueue(mutex, path, Waiting)
	proxy.Expire()
	awaitState(t, lost, Lost)
	wantError(t, waiting.Wait(bounded(t)), SessionExpired)
	must(t, other.Wait(bounded(t)))
	if again := c.enqueue(mutex, path, Waiting); again.Status().Count != 1 || len(c.Claims()) != 1 {
		t.Errorf("the lost claim still counts: %+v", again.Status())
	}
}

func TestADeletedWaiterIsToldAtOnce(t *testing.T) {
	path, c := zktest.Root(t), direct(t)
	c.enqueue(mutex, path, Held)
	waiter := direct(t).enqueue(mutex, path, Waiting)
	must(t, c.session.Delete(bounded(t), waiter.Status().Node, znode.AnyVersion))
	wantError(t, waiter.Wait(bounded(t)), PlaceLost)
}

func TestANewNodeWithOurNameIsNeitherHeldNorDeleted(t *testing.T) {
	path, c := zktest.Root(t), direct(t)
	claim := c.enqueue(mutex, path, Held)
	shown, node := c.queue(path), claim.Status().Node
	_, err := c.session.Write(bounded(t),
		znode.DeleteStep(node, znode.AnyVersion), znode.CreateStep(znode.NewNode{Path: node, ACL: c.acl}),
	)
	must(t, err)
	awaitState(t, claim, Lost)
	wantError(t, claim.ReleaseAll(), LockLost)
	<-claim.removed
	wantError(t, shown.Break(bounded(t), c.session, shown.Contenders[0]), ContenderGone)
	if len(c.queue(path).Contenders) != 1 {
		t.Error("the new node was deleted")
	}
}

func TestTheLeaseEndsBeforeTheNextHolderStarts(t *testing.T) {
	t.Parallel()
	path := zktest.Root(t)
	c, proxy := behindProxy(t, 4*time.Second)
	claim, next := c.enqueue(mutex, path, Held), direct(t).enqueue(mutex, path, Waiting)
	zktest.Eventually(t, "renewals", func() bool { return proxy.Requests(opMulti) >= 3 })
	proxy.Mute()
	must(t, next.Wait(bounded(t)))
	status := claim.Status()
	if killed := status.LeaseEnd.Add(status.Grace); status.State != Lost || !killed.Before(next.Status().Since) {
		t.Errorf("the next holder started at %v, with the first %+v", next.Status().Since, status)
	}
}

func TestAHolderLeavesASilentServerInTime(t *testing.T) {
	t.Parallel()
	first, second := zktest.NewProxy(t, zktest.Server(t)), zktest.NewProxy(t, zktest.Server(t))
	second.Refuse()
	c := connect(t, first.Addr()+","+second.Addr(), 10*time.Second)
	claim := c.enqueue(mutex, zktest.Root(t), Held)
	// The lease of a new session is longer than the steady one.
	zktest.Eventually(t, "renewals", func() bool { return first.Requests(opMulti) >= 3 })
	second.Heal()
	first.Mute()
	c.awaitEvent(BecameInDoubt)
	must(t, claim.Wait(bounded(t)))
}

// A lease can end with the session alive. The node must then not block everybody for good.
func TestTheNodeOfALapsedLeaseIsRemoved(t *testing.T) {
	t.Parallel()
	path := zktest.Root(t)
	c, proxy := behindProxy(t, 6*time.Second)
	claim, next := c.enqueue(mutex, path, Held), direct(t).enqueue(mutex, path, Waiting)
	proxy.Refuse()
	awaitState(t, claim, Lost)
	proxy.Heal()
	must(t, next.Wait(bounded(t)))
	status := claim.Status()
	if next.Status().Since.Before(status.LeaseEnd.Add(status.Grace)) {
		t.Error("the next holder started within the grace")
	}
	if status.State != Lost {
		t.Errorf("the claim came back as %v", status.State)
	}
}

func TestAStrayBlocksAsItDoesCurator(t *testing.T) {
	path, c := zktest.Root(t), direct(t)
	c.create(path+"/.keep", path+"/notes")
	claim := c.enqueue(mutex, path, Waiting)
	if queue := c.queue(path); len(queue.Holders()) != 0 || strings.Join(queue.BlockingStrays, " ") != ".keep" {
		t.Errorf("the queue is %+v", queue)
	}
	must(t, c.session.Delete(bounded(t), path+"/.keep", znode.AnyVersion))
	must(t, claim.Wait(bounded(t)))
}

func TestAnOverflowedQueueIsRefused(t *testing.T) {
	for _, number := range []string{"-2147483648", "-000000001", "2147483647"} {
		path, c := zktest.Root(t), direct(t)
		c.create(path + "/" + mutex.newPrefix() + number)
		_, err := c.request(mutex, path)
		wantError(t, err, SequenceOverflow)
		if queue := c.queue(path); !queue.Overflowed || len(queue.Contenders) != 1 {
			t.Errorf("the queue is %+v", queue)
		}
	}
}

func TestARecipeThatComesWhileWeWaitIsRefused(t *testing.T) {
	path, c := zktest.Root(t), direct(t)
	holder, waiter := c.enqueue(mutex, path, Held), direct(t).enqueue(mutex, path, Waiting)
	c.create(path + "/" + kazooMutex.newPrefix() + "0000000002")
	if !c.queue(path).Mixed {
		t.Error("the queue is not called mixed")
	}
	release(t, holder)
	wantError(t, waiter.Wait(bounded(t)), OtherRecipe)
	c.awaitContenders(path, 1)
}

func TestAnEphemeralThatComesWhileWeWaitIsRefused(t *testing.T) {
	for _, name := range []string{"leader", "n_0000000007", "LOCK-SHARED-0000000007", hadoopLockName} {
		path, c := zktest.Root(t), direct(t)
		holder, waiter := c.enqueue(mutex, path, Held), direct(t).enqueue(mutex, path, Waiting)
		c.createEphemeral(path+"/"+name, c.acl)
		release(t, holder)
		wantError(t, waiter.Wait(bounded(t)), OtherRecipe)
		c.awaitContenders(path, 1)
	}
}

func TestAnEphemeralThatComesJustBeforeOurCreateIsRefused(t *testing.T) {
	t.Parallel()
	path, other := zktest.Root(t), direct(t)
	c, proxy := behindProxy(t, time.Minute)
	must(t, c.session.Sync(bounded(t), path))
	// The delay gives time to cut the connection between our first listing and our second.
	proxy.Delay(300 * time.Millisecond)
	outcome := make(chan error, 1)
	go func() {
		_, err := c.request(mutex, path)
		outcome <- err
	}()
	zktest.Eventually(t, "our create", func() bool { return proxy.Requests(opCreate) > 0 })
	proxy.Refuse()
	other.createEphemeral(path+"/leader", other.acl)
	proxy.Delay(0)
	proxy.Heal()
	wantError(t, <-outcome, OtherRecipe)
	other.awaitContenders(path, 1)
}

func TestAnUnreadableEphemeralIsNotOverlooked(t *testing.T) {
	path, c := zktest.Root(t), direct(t)
	c.createEphemeral(path+"/leader", []znode.ACL{znode.ACL(zk.DigestACL(zk.PermAll, "owner", "secret")[0])})
	if holders := c.queue(path).Holders(); len(holders) != 1 || holders[0].Recipe != Unknown || !holders[0].Unreadable {
		t.Errorf("the holders are %+v", holders)
	}
	wantRefusal(t, c, path, Unknown, mutex, kazooMutex)
}

func TestAnUnreadableHolderIsWaitedFor(t *testing.T) {
	path := zktest.Root(t)
	owner := connect(t, zktest.Server(t), 0, session.Credential{Scheme: "digest", Secret: "owner:secret"})
	owner.acl = []znode.ACL{znode.ACL(zk.DigestACL(zk.PermAll, "owner", "secret")[0])}
	holder, c := owner.enqueue(mutex, path, Held), direct(t)
	waiter := c.enqueue(mutex, path, Waiting)
	if first := c.queue(path).Contenders[0]; !first.Unreadable || !first.Holder {
		t.Errorf("the holder shows as %+v", first)
	}
	release(t, holder)
	must(t, waiter.Wait(bounded(t)))

	c.acl = owner.acl
	unreadable := zktest.Root(t)
	_, err := c.request(mutex, unreadable)
	wantError(t, err, znode.NoAuth)
	c.awaitContenders(unreadable, 0)
}

func TestParentsAreContainersExceptForKazoo(t *testing.T) {
	t.Parallel()
	server := zktest.Start(t, sandbox.Options{JVMFlags: []string{"-Dznode.container.checkIntervalMs=20"}}).Hosts()
	c := connect(t, server, 0)
	exists := func(path string) bool {
		_, err := c.session.Read(bounded(t), znode.ReadStat, path)
		return !errors.Is(err, znode.NoNode)
	}
	// Only servers that have this node have containers.
	containers := exists(session.ConfigPath)
	release(t, c.enqueue(kazooMutex, "/kazoo/deep", Held))
	// The server keeps removing the parents from under these.
	for range 100 {
		release(t, c.enqueue(mutex, "/curator/deep", Held))
	}
	zktest.Eventually(t, "the parents' removal", func() bool { return exists("/curator") != containers })
	if !exists("/kazoo/deep") {
		t.Error("kazoo's path was removed")
	}
}

func TestAnElectionDoesNotCostTheLock(t *testing.T) {
	t.Parallel()
	ensemble := zktest.Start(t, sandbox.Options{Members: 3})
	c := connect(t, ensemble.Hosts(), time.Minute)
	claim := c.enqueue(mutex, "/elected", Held)
	waiter := connect(t, ensemble.Hosts(), time.Minute).enqueue(mutex, "/elected", Waiting)
	zktest.Leader(t, ensemble).Stop()
	c.awaitEvent(BecameInDoubt)
	c.awaitEvent(HeldAgain)
	must(t, claim.Wait(bounded(t)))
	release(t, claim)
	must(t, waiter.Wait(bounded(t)))
}
