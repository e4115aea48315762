package watch

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"zksh/internal/session"
	"zksh/internal/testkit/zktest"
)

func TestMain(m *testing.M) { os.Exit(zktest.Main(m)) }

// rig is a registry under a chroot and behind a proxy, with another client that writes.
type rig struct {
	*Registry
	t      *testing.T
	root   string
	proxy  *zktest.Proxy
	writer *zk.Conn
}

func newRig(t *testing.T) *rig {
	return newLimitedRig(t, limits{subtree: MaxSubtree, backlog: 200_000, accessCheckEvery: 50 * time.Millisecond})
}

func newLimitedRig(t *testing.T, limits limits) *rig {
	t.Parallel()
	server := zktest.Server(t)
	r := &rig{t: t, root: zktest.Root(t), proxy: zktest.NewProxy(t, server), writer: zktest.Client(t, server)}
	s := session.Open(session.Config{Address: session.Address{Hosts: []string{r.proxy.Addr()}, Chroot: r.root}, ConnectTimeout: time.Minute})
	r.Registry = newRegistry(s, limits)
	t.Cleanup(func() {
		r.Close()
		s.Close()
	})
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) creation(path, data string) *zk.CreateRequest {
	return &zk.CreateRequest{Path: r.root + path, Data: []byte(data), Acl: zk.WorldACL(zk.PermAll)}
}

func (r *rig) create(path, data string) {
	r.t.Helper()
	_, err := r.writer.Multi(r.creation(path, data))
	r.must(err)
}

// createMany makes parent/0 to parent/count-1.
func (r *rig) createMany(parent string, count int) {
	r.t.Helper()
	var batch []any
	for i := range count {
		if batch = append(batch, r.creation(fmt.Sprint(parent, "/", i), "")); len(batch) == 500 || i == count-1 {
			_, err := r.writer.Multi(batch...)
			r.must(err)
			batch = nil
		}
	}
}

func (r *rig) set(path, data string) {
	r.t.Helper()
	_, err := r.writer.Set(r.root+path, []byte(data), -1)
	r.must(err)
}

func (r *rig) delete(path string) {
	r.t.Helper()
	r.must(r.writer.Delete(r.root+path, -1))
}

func (r *rig) allow(path string, perms int32) {
	r.t.Helper()
	_, err := r.writer.SetACL(r.root+path, zk.WorldACL(perms), -1)
	r.must(err)
}

// settle returns once every write so far has been reported.
func (r *rig) settle() {
	r.t.Helper()
	r.must(r.session.Sync(r.t.Context(), "/"))
	r.Flush(r.t.Context())
}

// log is a watch with its events, each as a few words.
type log struct {
	*Watch
	rig *rig
	// stall blocks the sink while it is held.
	stall sync.Mutex

	mu     sync.Mutex
	events []string
}

func (r *rig) watch(spec Spec) *log {
	r.t.Helper()
	l := &log{rig: r}
	var err error
	l.Watch, _, err = r.Add(r.t.Context(), spec, l.take)
	r.must(err)
	l.Start()
	return l
}

func (l *log) take(event Event) {
	if event.Opening {
		return
	}
	words := []string{event.Type.String(), event.Path}
	switch state := event.New; {
	case state != nil && state.Unreadable:
		words = append(words, "unreadable")
	case event.Type == ChildrenChanged && state != nil:
		words = append(words, fmt.Sprint(event.Added, event.Removed))
	case state != nil && len(state.Data) > 0:
		words = append(words, string(state.Data))
	}
	if event.Skipped > 0 {
		words = append(words, fmt.Sprint("skipped=", event.Skipped))
	}
	l.mu.Lock()
	l.events = append(l.events, strings.Join(words, " "))
	l.mu.Unlock()
	l.stall.Lock()
	defer l.stall.Unlock()
}

func (l *log) snapshot() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.events)
}

// await waits for as many events as are wanted, requires exactly those, and forgets them.
func (l *log) await(want ...string) {
	t := l.rig.t
	t.Helper()
	zktest.Eventually(t, fmt.Sprintf("%q", want), func() bool { return len(l.snapshot()) >= len(want) })
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Equal(l.events, want) {
		t.Fatalf("%v watch on %s got %q, want %q", l.Kind, l.Path, l.events, want)
	}
	l.events = nil
}

// expect is await after the writes so far have all been reported, so it can require that there is no event.
func (l *log) expect(want ...string) {
	l.rig.t.Helper()
	l.rig.settle()
	l.await(want...)
}
