package session_test

import (
	"errors"
	"os"
	"slices"
	"sync"
	"testing"

	"zksh/internal/session"
	"zksh/internal/testkit/securetest"
	"zksh/internal/testkit/zktest"
	"zksh/internal/znode"
)

const (
	opCreate  = 1
	opDelete  = 2
	opGetData = 4
	opSetData = 5
	opMulti   = 14
	opAuth    = 100
)

// names answers every name lookup of these tests.
var names = securetest.ServeNames()

func TestMain(m *testing.M) { os.Exit(zktest.Main(m)) }

func address(t testing.TB, hosts string) session.Address {
	t.Helper()
	parsed, err := session.ParseAddress(hosts)
	check(t, err)
	return parsed
}

func openWith(t testing.TB, config session.Config) *session.Session {
	s := session.Open(config)
	t.Cleanup(func() { s.Close() })
	return s
}

// patient is a configuration that waits out a loaded machine.
func patient(t testing.TB, hosts string) session.Config {
	return session.Config{Address: address(t, hosts), ConnectTimeout: session.DefaultTimeout}
}

// open returns a session whose chroot is the test's own.
func open(t testing.TB) *session.Session {
	return openWith(t, patient(t, zktest.Server(t)+zktest.Root(t)))
}

// openProxied is open through a proxy, and waits for the connection.
func openProxied(t testing.TB, adjust ...func(*session.Config)) (*session.Session, *zktest.Proxy) {
	t.Helper()
	proxy := zktest.NewProxy(t, zktest.Server(t))
	config := patient(t, proxy.Addr()+zktest.Root(t))
	for _, change := range adjust {
		change(&config)
	}
	s := openWith(t, config)
	_, err := s.Pin(t.Context())
	check(t, err)
	return s, proxy
}

func node(path, data string) znode.NewNode {
	return znode.NewNode{Path: path, Data: []byte(data), ACL: znode.OpenACL()}
}

func ephemeral(path string) znode.NewNode {
	return znode.NewNode{Path: path, ACL: znode.OpenACL(), Ephemeral: true}
}

func create(t testing.TB, s *session.Session, node znode.NewNode) string {
	t.Helper()
	path, err := s.Create(t.Context(), node)
	check(t, err)
	return path
}

func get(t testing.TB, s *session.Session, path string) znode.Node {
	t.Helper()
	found, err := s.Read(t.Context(), znode.ReadData, path)
	check(t, err)
	return found
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v (%s)", err, detail(err))
	}
}

func wantCode(t testing.TB, err error, code znode.Code) {
	t.Helper()
	if !errors.Is(err, code) {
		t.Fatalf("got %v (%s), want %v", err, detail(err), code)
	}
}

func detail(err error) string {
	if failure, ok := errors.AsType[*znode.Error](err); ok {
		return failure.Detail
	}
	return ""
}

// journal keeps what a session announces.
type journal struct {
	mu       sync.Mutex
	statuses []session.Status
	events   []session.Event
}

func observe(s *session.Session) *journal {
	j := &journal{}
	s.Observe(session.Observer{
		Status: func(status session.Status) {
			j.mu.Lock()
			defer j.mu.Unlock()
			j.statuses = append(j.statuses, status)
		},
		Event: func(event session.Event) {
			j.mu.Lock()
			defer j.mu.Unlock()
			j.events = append(j.events, event)
		},
	})
	return j
}

func (j *journal) states() []session.State {
	j.mu.Lock()
	defer j.mu.Unlock()
	var states []session.State
	for _, status := range j.statuses {
		states = append(states, status.State)
	}
	return states
}

// await returns the first status with that state.
func (j *journal) await(t testing.TB, state session.State) session.Status {
	t.Helper()
	zktest.Eventually(t, "the state "+state.String(), func() bool { return slices.Contains(j.states(), state) })
	index := slices.Index(j.states(), state)
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.statuses[index]
}
