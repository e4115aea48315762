package zktest

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
)

const (
	opCreate  = 1
	opSetData = 5
	// absenceWait is how long a test waits to see that nothing arrives. A slow machine can only make it miss a fault.
	absenceWait = 100 * time.Millisecond
)

var openACL = zk.WorldACL(zk.PermAll)

func exists(t *testing.T, conn *zk.Conn, path string) bool {
	t.Helper()
	found, _, err := conn.Exists(path)
	must(t, err)
	return found
}

func awaitAnswer(t *testing.T, conn *zk.Conn) {
	t.Helper()
	Eventually(t, "an answer", func() bool {
		_, _, err := conn.Exists("/")
		return err == nil
	})
}

func echoProxy(t *testing.T) *Proxy {
	return NewRawProxy(t, Serve(t, func(conn net.Conn) { _, _ = io.Copy(conn, conn) }))
}

func open(t *testing.T, addr string) net.Conn {
	t.Helper()
	conn, err := dial(addr, waitLimit)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func send(t *testing.T, conn net.Conn, text string) net.Conn {
	t.Helper()
	_, err := io.WriteString(conn, text)
	must(t, err)
	return conn
}

func expect(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func expectSilence(t *testing.T, conn net.Conn) {
	t.Helper()
	must(t, conn.SetReadDeadline(time.Now().Add(absenceWait)))
	if n, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %d bytes, %v; want silence", n, err)
	}
	must(t, conn.SetReadDeadline(time.Now().Add(waitLimit)))
}

func expectHangUp(t *testing.T, conn net.Conn) {
	t.Helper()
	if n, err := conn.Read(make([]byte, 1)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %d bytes, %v; want a closed connection", n, err)
	}
}

func TestCutClosesOnlyCurrentConnections(t *testing.T) {
	proxy := echoProxy(t)
	conn := open(t, proxy.Addr())
	expect(t, send(t, conn, "a"), "a")
	proxy.Cut()
	expectHangUp(t, conn)
	expect(t, send(t, open(t, proxy.Addr()), "b"), "b")
}

func TestRefuseLastsUntilHeal(t *testing.T) {
	proxy := echoProxy(t)
	conn := open(t, proxy.Addr())
	expect(t, send(t, conn, "a"), "a")
	proxy.Refuse()
	expectHangUp(t, conn)
	expectHangUp(t, open(t, proxy.Addr()))
	proxy.Heal()
	expect(t, send(t, open(t, proxy.Addr()), "b"), "b")
}

func TestMuteHoldsOldAndNewConnectionsUntilHeal(t *testing.T) {
	proxy := echoProxy(t)
	old := open(t, proxy.Addr())
	expect(t, send(t, old, "a"), "a")
	proxy.Mute()
	fresh := open(t, proxy.Addr())
	expectSilence(t, send(t, old, "b"))
	expectSilence(t, send(t, fresh, "c"))
	proxy.Heal()
	expect(t, old, "b")
	expect(t, fresh, "c")
}

func TestMuteHidesAHangUp(t *testing.T) {
	for _, target := range []string{Serve(t, func(net.Conn) {}), DeadAddr(t)} {
		proxy := NewRawProxy(t, target)
		proxy.Mute()
		conn := open(t, proxy.Addr())
		expectSilence(t, conn)
		proxy.Heal()
		expectHangUp(t, conn)
	}
}

func TestDelayOverlapsRequests(t *testing.T) {
	const oneWay, requests = 100 * time.Millisecond, 2000 // one after another, they would outlast Eventually
	proxy := NewProxy(t, Server(t))
	conn := Client(t, proxy.Addr())
	proxy.Delay(oneWay)
	began := time.Now()
	exists(t, conn, "/")
	if took := time.Since(began); took < 2*oneWay {
		t.Errorf("a round trip took %v, want at least %v", took, 2*oneWay)
	}
	var running sync.WaitGroup
	defer running.Wait()
	answered := make(chan bool, requests)
	for range requests {
		running.Go(func() {
			if _, _, err := conn.Exists("/"); err == nil {
				answered <- true
			}
		})
	}
	Eventually(t, "all answers", func() bool { return len(answered) == requests })
}

func TestDropReplyLosesOneReplyButNotTheWrite(t *testing.T) {
	root, proxy := Root(t), NewProxy(t, Server(t))
	conn := Client(t, proxy.Addr())
	id := conn.SessionID()
	proxy.DropReply(opCreate)
	exists(t, conn, root)
	if _, err := conn.Create(root+"/a", nil, 0, openACL); !errors.Is(err, zk.ErrConnectionClosed) {
		t.Fatalf("create gave %v, want a lost connection", err)
	}
	awaitAnswer(t, conn)
	if _, err := conn.Create(root+"/a", nil, 0, openACL); !errors.Is(err, zk.ErrNodeExists) {
		t.Errorf("the second create gave %v, want the node of the first", err)
	}
	if conn.SessionID() != id {
		t.Error("the session did not survive")
	}
}

func TestExpireEndsEverySessionOnTheServer(t *testing.T) {
	root, proxy, peer := Root(t), NewProxy(t, Server(t)), Client(t, Server(t))
	var watches []<-chan zk.Event
	for range 2 {
		conn := Client(t, proxy.Addr())
		path, err := conn.Create(root+"/e", nil, zk.FlagEphemeralSequential, openACL)
		must(t, err)
		_, _, watch, err := conn.GetW(path)
		must(t, err)
		watches = append(watches, watch)
	}
	proxy.Expire()
	if children, _, err := peer.Children(root); err != nil || len(children) != 0 {
		t.Errorf("ephemerals after Expire: %v, %v", children, err)
	}
	for _, watch := range watches {
		Eventually(t, "the client to be notified", func() bool { return len(watch) > 0 })
		if event := <-watch; !errors.Is(event.Err, zk.ErrSessionExpired) {
			t.Errorf("the client was told %+v, want expiry", event)
		}
	}
}

func TestRequestsAreCountedAndMeasured(t *testing.T) {
	root, proxy := Root(t), NewProxy(t, Server(t))
	conn := Client(t, proxy.Addr())
	for _, size := range []int{10, 500_000, 20} {
		_, err := conn.Set(root, make([]byte, size), -1)
		must(t, err)
	}
	if sets, creates := proxy.Requests(opSetData), proxy.Requests(opCreate); sets != 3 || creates != 0 {
		t.Errorf("counted %d sets and %d creates, want 3 and 0", sets, creates)
	}
	const fixedFields = 5 * 4 // xid, opcode, two lengths, version
	if got, want := proxy.LargestRequest(), fixedFields+len(root)+500_000; got != want {
		t.Errorf("largest request = %d, want %d", got, want)
	}
}

func TestFourLetterWordsPassThrough(t *testing.T) {
	proxy := NewProxy(t, Server(t))
	// The answers to wchs and cons start with a digit and a space, which could pass for a frame's length.
	for word, want := range map[string]string{"srvr": "Mode: standalone", "wchs": "Total watches:", "cons": "/127.0.0.1:"} {
		if answer := FourLetter(t, proxy.Addr(), word); !strings.Contains(answer, want) {
			t.Errorf("%s = %q, want %q in it", word, answer, want)
		}
	}
}
