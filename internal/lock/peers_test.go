package lock

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"zksh/internal/testkit/peertest"
	"zksh/internal/testkit/zktest"
	"zksh/internal/znode"
)

type pairing struct {
	ours   Form
	theirs peertest.Kind
	shared bool
}

// testExclusion has each side hold, be tried, be waited for and hand over.
func testExclusion(t *testing.T, peer *peertest.Peer, pairings ...pairing) {
	for _, p := range pairings {
		path, c := zktest.Root(t)+"/lock", direct(t)
		other := peer.Open(peertest.Lock{Server: zktest.Server(t), Path: path, Kind: p.theirs})

		claim := c.enqueue(p.ours, path, Held)
		got, err := other.Try()
		must(t, err)
		if got != p.shared {
			t.Fatalf("%v: beside us the peer's try gave %v", p, got)
		}
		if p.shared {
			release(t, claim)
			c.enqueue(p.ours, path, Held)
			continue
		}
		granted := other.Request()
		if queue := c.awaitContenders(path, 2); !queue.Contenders[0].Holder || queue.Contenders[1].SurelyHolds() || len(granted) > 0 {
			t.Fatalf("%v: the peer does not wait: %+v", p, queue)
		}
		release(t, claim)
		must(t, <-granted)

		claim = c.enqueue(p.ours, path, Waiting)
		must(t, other.Release())
		must(t, claim.Wait(bounded(t)))
	}
}

// summary spells a queue as "holder:read waiter:write".
func summary(q Queue) string {
	var words []string
	for _, c := range q.Contenders {
		words = append(words, fmt.Sprintf("%s:%s", map[bool]string{true: "holder", false: "waiter"}[c.Holder], c.Kind))
	}
	return strings.Join(words, " ")
}

func wantRefusal(t *testing.T, c *client, path string, found Recipe, forms ...Form) {
	t.Helper()
	before := c.queue(path)
	parent, err := c.session.Read(bounded(t), znode.ReadStat, path)
	must(t, err)
	for _, form := range forms {
		var refusal *Error
		if _, err := c.request(form, path); !errors.As(err, &refusal) || refusal.Found != found {
			t.Errorf("%v beside %s: %v", form, found, err)
		}
	}
	if after, err := c.session.Read(bounded(t), znode.ReadStat, path); err != nil || after.Stat.Cversion != parent.Stat.Cversion {
		t.Errorf("a refused request wrote beside %s: %v", summary(before), err)
	}
}

// queueUp has contenders of those kinds queue one after another, the first few being granted.
func queueUp(t *testing.T, peer *peertest.Peer, path string, holders int, kinds ...peertest.Kind) (contenders []*peertest.Contender) {
	c := direct(t)
	for i, kind := range kinds {
		contenders = append(contenders, peer.Open(peertest.Lock{Server: zktest.Server(t), Path: path, Kind: kind}))
		granted := contenders[i].Request()
		if i < holders {
			must(t, <-granted)
		}
		c.awaitContenders(path, i+1)
	}
	return contenders
}

func wantQueue(t *testing.T, c *client, path string, recipe Recipe, want string) {
	t.Helper()
	zktest.Eventually(t, want, func() bool { return summary(c.queue(path)) == want })
	if queue := c.queue(path); len(queue.Recipes()) != 1 || queue.Recipes()[0] != recipe || queue.Mixed || len(queue.BlockingStrays) > 0 {
		t.Errorf("want %s, got %+v", recipe, queue)
	}
}

func TestCurator(t *testing.T) {
	t.Parallel()
	curator := peertest.Curator(t)
	testExclusion(t, curator,
		pairing{mutex, peertest.Mutex, false}, pairing{writer, peertest.Write, false}, pairing{writer, peertest.Read, false},
		pairing{reader, peertest.Write, false}, pairing{reader, peertest.Read, true})

	root, c := zktest.Root(t), direct(t)
	queueUp(t, curator, root+"/mutex", 1, peertest.Mutex, peertest.Mutex)
	wantQueue(t, c, root+"/mutex", CuratorMutex, "holder:mutex waiter:mutex")
	wantRefusal(t, c, root+"/mutex", CuratorMutex, reader, writer, kazooMutex)

	queueUp(t, curator, root+"/rw", 2, peertest.Downgrade, peertest.Read, peertest.Write, peertest.Read)
	wantQueue(t, c, root+"/rw", CuratorReadWrite, "holder:read holder:read waiter:write waiter:read")
	wantRefusal(t, c, root+"/rw", CuratorReadWrite, mutex, kazooRead)

	queueUp(t, curator, root+"/latch", 1, peertest.Latch, peertest.Latch)
	wantQueue(t, c, root+"/latch", CuratorLatch, "holder:leader waiter:leader")
	wantRefusal(t, c, root+"/latch", CuratorLatch, mutex)

	queueUp(t, curator, root+"/writelock", 1, peertest.WriteLock, peertest.WriteLock)
	wantQueue(t, c, root+"/writelock", WriteLock, "holder:mutex waiter:mutex")
	wantRefusal(t, c, root+"/writelock", WriteLock, mutex)

	queueUp(t, curator, root+"/semaphore", 2, peertest.Semaphore, peertest.Semaphore, peertest.Semaphore, peertest.Semaphore)
	wantQueue(t, c, root+"/semaphore", CuratorSemaphore, "holder:lease holder:lease waiter:lease waiter:lease")
	wantRefusal(t, c, root+"/semaphore", CuratorSemaphore, mutex)

	testAWritersOwnReadLock(t, curator)
	testALeaderSelectorIsNotRevocable(t, curator)

	queueUp(t, curator, root+"/revocable", 1, peertest.Revocable)
	waiter, queue := c.enqueue(mutex, root+"/revocable", Waiting), c.queue(root+"/revocable")
	must(t, queue.Revoke(bounded(t), c.session, queue.Contenders[0]))
	must(t, waiter.Wait(bounded(t)))
}

func TestKazoo(t *testing.T) {
	t.Parallel()
	kazoo := peertest.Kazoo(t)
	testExclusion(t, kazoo,
		pairing{kazooMutex, peertest.Mutex, false}, pairing{kazooMutex, peertest.Write, false}, pairing{kazooMutex, peertest.Read, false},
		pairing{kazooRead, peertest.Write, false}, pairing{kazooRead, peertest.Read, true})

	path, c := zktest.Root(t), direct(t)
	c.create(path + "/.keep") // kazoo passes over it
	queueUp(t, kazoo, path, 2, peertest.Read, peertest.Read, peertest.Write)
	wantQueue(t, c, path, Kazoo, "holder:read holder:read holder:mutex")
	wantRefusal(t, c, path, Kazoo, mutex, reader, writer)

	testKazooWithGo(t, kazoo)
	testKazooSemaphore(t, kazoo)
	testKazooLockBehindAReader(t, kazoo)
}

func testKazooWithGo(t *testing.T, kazoo *peertest.Peer) {
	path, c := zktest.Root(t), direct(t)
	python := queueUp(t, kazoo, path, 1, peertest.MutexSeeingGo)[0]
	other := zk.NewLock(zktest.Client(t, zktest.Server(t)), path, zk.WorldACL(zk.PermAll))
	goGranted := make(chan error, 1)
	go func() { goGranted <- other.Lock() }()
	queue := c.awaitContenders(path, 2)
	if holders := queue.Holders(); summary(queue) != "holder:mutex waiter:mutex" || holders[0].Recipe != Kazoo || holders[0].Doubt != NoDoubt {
		t.Fatalf("kazoo is not the one holder: %+v", queue)
	}

	// Both wait for kazoo's names, so that style is advised, and it waits for both.
	var refusal *Error
	if _, err := c.request(mutex, path); !errors.As(err, &refusal) || refusal.Usable != Kazoo {
		t.Fatalf("beside both: %+v", refusal)
	}
	claim := c.enqueue(kazooMutex, path, Waiting)
	must(t, python.Release())
	must(t, <-goGranted)

	// Whether a kazoo node waits for go-zookeeper depends on an option that we cannot see.
	queue = c.queue(path)
	if sure := queue.SurestHolders(); len(sure) != 1 || sure[0].Recipe != GoZookeeper || queue.Contenders[1].Doubt != OtherRecipeAhead {
		t.Fatalf("go-zookeeper is not the one sure holder: %+v", queue)
	}
	if state := claim.Status().State; state != Waiting {
		t.Fatalf("beside go-zookeeper we are %v", state)
	}
	must(t, other.Unlock())
	must(t, claim.Wait(bounded(t)))

	go func() { goGranted <- other.Lock() }()
	if queue := c.awaitContenders(path, 2); summary(queue) != "holder:mutex waiter:mutex" || len(goGranted) > 0 {
		t.Fatalf("go-zookeeper does not wait for us: %+v", queue)
	}
	release(t, claim)
	must(t, <-goGranted)
}

func TestGoZookeeper(t *testing.T) {
	path, c := zktest.Root(t), direct(t)
	other := zk.NewLock(zktest.Client(t, zktest.Server(t)), path, zk.WorldACL(zk.PermAll))
	must(t, other.Lock())
	wantQueue(t, c, path, GoZookeeper, "holder:mutex")
	wantRefusal(t, c, path, GoZookeeper, kazooMutex)
	claim := c.enqueue(mutex, path, Waiting)
	must(t, other.Unlock())
	must(t, claim.Wait(bounded(t)))

	granted := make(chan error, 1)
	go func() { granted <- other.Lock() }()
	if queue := c.awaitContenders(path, 2); summary(queue) != "holder:mutex waiter:mutex" || queue.Mixed || len(granted) > 0 {
		t.Fatalf("go-zookeeper does not wait: %+v", queue)
	}
	release(t, claim)
	must(t, <-granted)
}
