package quota

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"
	"testing"

	"zksh/internal/session"
	"zksh/internal/testkit/zktest"
	"zksh/internal/znode"
)

func TestMain(m *testing.M) { os.Exit(zktest.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTracksKeepTheServersForm(t *testing.T) {
	for text, want := range map[string]Track{
		"count=5,bytes=-1": {Count: 5, Bytes: Unlimited},
		"count=-1,bytes=9=;byteHardLimit=-1;countHardLimit=7": {Count: Unlimited, Bytes: 9, HardBytes: Unlimited, HardCount: 7},
		"count=1,bytes=2=;ofANewerServer=3":                   {Count: 1, Bytes: 2, "ofANewerServer": 3},
	} {
		if got, err := parseTrack([]byte(text)); err != nil || !maps.Equal(got, want) || got.String() != text {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	if empty, err := parseTrack(nil); err != nil || empty.Get(HardCount) != Unlimited || empty.String() != "count=-1,bytes=-1" {
		t.Errorf("an empty value: got %v, %v", empty, err)
	}
}

func TestDamagedTracksAreRefused(t *testing.T) {
	for _, text := range []string{"count", "count=", "count=many,bytes=1", "count=99999999999999999999"} {
		if got, err := parseTrack([]byte(text)); err == nil || !strings.Contains(err.Error(), "is not NAME=NUMBER") {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}

// open returns a session under a chroot of the test's own. Each node has a value of two bytes.
func open(t *testing.T, paths ...string) *session.Session {
	address, err := session.ParseAddress(zktest.Server(t) + zktest.Root(t))
	must(t, err)
	s := session.Open(session.Config{Address: address, ConnectTimeout: session.DefaultTimeout})
	t.Cleanup(func() { s.Close() })
	for _, path := range paths {
		_, err := s.Create(t.Context(), znode.NewNode{Path: path, Data: []byte("ab"), ACL: znode.OpenACL()})
		must(t, err)
	}
	return s
}

func TestSetReadAndRemove(t *testing.T) {
	s, ctx := open(t, "/a", "/a/b", "/a/b/c"), t.Context()
	subtree, server := Of(s, "/a/b"), s.Unrooted()
	_, err := subtree.Read(ctx)
	for _, err := range []error{err, subtree.Change(ctx, server, Count, 1), subtree.Remove(ctx, server)} {
		if !errors.Is(err, ErrNone) {
			t.Errorf("without a quota: %v", err)
		}
	}
	must(t, subtree.Set(ctx, server, Count, 5, znode.OpenACL()))
	must(t, subtree.Set(ctx, server, Bytes, 100, znode.OpenACL()))
	q, err := subtree.Read(ctx)
	must(t, err)
	if q.Limits.Get(Count) != 5 || q.Limits.Get(Bytes) != 100 || q.Usage.Get(Count) != 2 || q.Usage.Get(Bytes) != 4 {
		t.Errorf("got %+v", q)
	}
	must(t, subtree.Remove(ctx, server))
	if _, err := s.Unrooted().Read(ctx, znode.ReadStat, root+s.Config().Address.Chroot); !errors.Is(err, znode.NoNode) {
		t.Errorf("the quota's empty parents are left: %v", err)
	}
}

func TestQuotasDoNotNest(t *testing.T) {
	s, ctx := open(t, "/a", "/a/b", "/a/b/c", "/a/bb"), t.Context()
	must(t, Of(s, "/a/b").Set(ctx, s.Unrooted(), Count, 5, znode.OpenACL()))
	for path, want := range map[string]Refusal{
		"/a":                 "/a has a child /a/b which has a quota",
		"/a/b/c":             "/a/b/c has a parent /a/b which has a quota",
		"/none":              "/none does not exist.",
		"/a/zookeeper_stats": "cannot set a quota on a path with the name zookeeper_limits or zookeeper_stats",
	} {
		if err := Of(s, path).CheckAllowed(ctx); !errors.Is(err, want) {
			t.Errorf("%s: got %v", path, err)
		}
	}
	for path, want := range map[string]int{"/a": 1, "/a/b": 1, "/a/b/c": 1, "/a/bb": 0} {
		found, err := Of(s, path).Overlapping(ctx)
		if err != nil || len(found) != want || want > 0 && found[0].ServerPath != s.Config().Address.Chroot+"/a/b" {
			t.Errorf("overlapping %s: got %+v, %v", path, found, err)
		}
	}
}

func TestConcurrentChangesAreAllKept(t *testing.T) {
	s, ctx := open(t, "/a"), t.Context()
	subtree, server := Of(s, "/a"), s.Unrooted()
	must(t, subtree.Set(ctx, server, Count, 5, znode.OpenACL()))
	errs := make([]error, 8)
	var changes sync.WaitGroup
	for i := range errs {
		changes.Go(func() { errs[i] = subtree.Change(ctx, server, Key(fmt.Sprint("key", i)), int64(i)) })
	}
	changes.Wait()
	q, err := subtree.Read(ctx)
	must(t, errors.Join(append(errs, err)...))
	for i := range errs {
		if q.Limits.Get(Key(fmt.Sprint("key", i))) != int64(i) {
			t.Errorf("change %d is lost: %v", i, q.Limits)
		}
	}
}
