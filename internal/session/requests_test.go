package session_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"zksh/internal/session"
	"zksh/internal/testkit/zktest"
	"zksh/internal/znode"
)

func TestNodeLifeUnderChroot(t *testing.T) {
	s, ctx := open(t), t.Context()
	if path := create(t, s, node("/a", "one")); path != "/a" {
		t.Errorf("created %q", path)
	}
	results, err := s.Write(ctx, znode.SetStep("/a", []byte("two"), 0))
	check(t, err)
	stat := results[0].Stat
	if found := get(t, s, "/a"); string(found.Data) != "two" || found.Stat != stat || stat.Version != 1 {
		t.Errorf("read %+v after a set that gave %+v", found, stat)
	}
	outside, _, err := zktest.Client(t, zktest.Server(t)).Get(s.Config().Address.Chroot + "/a")
	if err != nil || string(outside) != "two" {
		t.Errorf("another client reads %q, %v", outside, err)
	}
	_, err = s.Write(ctx, znode.SetACLStep("/a", []znode.ACL{{Perms: zk.PermRead, Scheme: "world", ID: "anyone"}}, znode.AnyVersion))
	check(t, err)
	if found, err := s.Read(ctx, znode.ReadACL, "/a"); err != nil || !slices.Equal(found.ACL, []znode.ACL{{Perms: zk.PermRead, Scheme: "world", ID: "anyone"}}) {
		t.Errorf("ACL %v, %v", found.ACL, err)
	}
	check(t, s.Sync(ctx, "/"))
	check(t, s.Delete(ctx, "/a", 1))
	_, err = s.Read(ctx, znode.ReadStat, "/a")
	wantCode(t, err, znode.NoNode)
	if err.Error() != "Node does not exist: /a" {
		t.Errorf("message %q", err)
	}
}

func TestNullAndEmptyValuesDiffer(t *testing.T) {
	s := open(t)
	create(t, s, znode.NewNode{Path: "/null", ACL: znode.OpenACL()})
	create(t, s, node("/empty", ""))
	reads := []znode.Read{{Kind: znode.ReadData, Path: "/null"}, {Kind: znode.ReadData, Path: "/empty"}}
	check(t, s.ReadEach(t.Context(), reads, func(i int, batched znode.Node, err error) error {
		if single := get(t, s, reads[i].Path); (single.Data == nil) != (i == 0) || (batched.Data == nil) != (i == 0) {
			t.Errorf("%s reads as %#v, and in a batch as %#v", reads[i].Path, single.Data, batched.Data)
		}
		return err
	}))
}

func TestKindsOfNode(t *testing.T) {
	s, ctx := open(t), t.Context()
	if !zktest.Since(t, "3.5") {
		for _, kind := range []znode.NewNode{{Path: "/c", Container: true}, {Path: "/t", TTL: time.Hour}} {
			_, err := s.Create(ctx, kind)
			wantCode(t, err, znode.Unimplemented)
		}
		return
	}
	for want, kind := range map[string]znode.NewNode{
		"/0":  {Path: "/", Sequential: true},
		"/s0": {Path: "/s", Sequential: true, Ephemeral: true},
		"/c":  {Path: "/c", Container: true},
		"/t":  {Path: "/t", TTL: time.Hour},
		"/u0": {Path: "/u", TTL: time.Hour, Sequential: true},
	} {
		kind.ACL = znode.OpenACL()
		if path := create(t, s, kind); !strings.HasPrefix(path, want) {
			t.Errorf("%+v made %s", kind, path)
		}
	}
	if count, err := s.Descendants(ctx, "/"); count != 5 || err != nil {
		t.Errorf("%d descendants, %v", count, err)
	}
	if paths, err := s.Ephemerals(ctx, "/"); len(paths) != 1 || !strings.HasPrefix(paths[0], "/s0") {
		t.Errorf("ephemerals %v, %v", paths, err)
	}
}

func TestRefusalsAreTyped(t *testing.T) {
	s, ctx := open(t), t.Context()
	create(t, s, node("/a", ""))
	create(t, s, ephemeral("/a/e"))
	create(t, s, znode.NewNode{Path: "/secret", ACL: []znode.ACL{znode.ACL(zk.DigestACL(zk.PermAll, "other", "word")[0])}})
	wantCode(t, s.Delete(ctx, "/a", znode.AnyVersion), znode.NotEmpty)
	wantCode(t, s.Delete(ctx, "/a/e", 7), znode.BadVersion)
	for code, refused := range map[znode.Code]znode.NewNode{
		znode.NodeExists:              node("/a", ""),
		znode.NoNode:                  node("/x/y", ""),
		znode.NoChildrenForEphemerals: node("/a/e/x", ""),
		znode.NoAuth:                  node("/secret/x", ""),
		znode.InvalidACL:              {Path: "/b"},
		znode.BadArguments:            node("/\U0001F600", ""),
	} {
		_, err := s.Create(ctx, refused)
		wantCode(t, err, code)
		if znode.Uncertain(err) || znode.Unreachable(err) {
			t.Errorf("%v is an answer", err)
		}
	}
}

func TestAWriteThatTheServerCouldNotReadBackIsRefused(t *testing.T) {
	s, proxy := openProxied(t)
	for i := range 40 {
		if err := s.AddAuth(t.Context(), session.Credential{Scheme: "digest", Secret: fmt.Sprint("user-", i, ":secret")}); err != nil {
			t.Fatal(err)
		}
	}
	steps := make([]znode.Step, 1000)
	for i := range steps {
		steps[i] = znode.CreateStep(znode.NewNode{Path: fmt.Sprint("/n", i), ACL: []znode.ACL{{Scheme: "auth", Perms: 31}}})
	}
	_, err := s.Write(t.Context(), steps...)
	wantCode(t, err, znode.TooLarge)
	if _, err := s.Write(t.Context(), steps[:100]...); err != nil || proxy.Requests(opMulti) != 1 {
		t.Errorf("%d transactions were sent, and the smaller gave %v", proxy.Requests(opMulti), err)
	}
	if sent, counted := proxy.LargestRequest(), s.RequestSize(steps[:100]...); sent != counted {
		t.Errorf("the request had %d bytes, and was counted as %d", sent, counted)
	}
}

func TestStartedWritesKeepTheirOrder(t *testing.T) {
	s, _ := openProxied(t)
	create(t, s, node("/a", ""))
	var waits []func() ([]znode.StepResult, error)
	for version := range int32(500) {
		waits = append(waits, s.StartWrite(t.Context(), znode.SetStep("/a", nil, version)))
	}
	for _, wait := range waits {
		if _, err := wait(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestMulti(t *testing.T) {
	s, ctx := open(t), t.Context()
	results, err := s.Write(ctx,
		znode.CreateStep(node("/a", "")),
		znode.SetStep("/a", []byte("x"), 0),
		znode.CheckStep("/a", 1),
		znode.CreateStep(node("/b", "")),
		znode.DeleteStep("/b", 0),
	)
	if err != nil || len(results) != 5 || results[0].Path != "/a" || results[1].Stat.Version != 1 {
		t.Fatalf("%+v, %v", results, err)
	}
	_, err = s.Write(ctx,
		znode.SetStep("/a", []byte("y"), 1),
		znode.DeleteStep("/missing", 0),
		znode.CreateStep(node("/c", "")),
	)
	wantCode(t, err, znode.NoNode)
	if failed, ok := errors.AsType[*znode.StepError](err); !ok || failed.Index != 1 || !strings.HasSuffix(err.Error(), " /missing") {
		t.Errorf("got %#v", err)
	}
	if found := get(t, s, "/a"); string(found.Data) != "x" {
		t.Errorf("a failed transaction wrote %q", found.Data)
	}
}

func TestReadEachGoesOnAfterACut(t *testing.T) {
	s, proxy := openProxied(t)
	var steps []znode.Step
	var reads []znode.Read
	for i := range 2000 {
		path := fmt.Sprint("/", i)
		if i%7 != 0 {
			steps = append(steps, znode.CreateStep(node(path, path)))
		}
		reads = append(reads, znode.Read{Kind: znode.ReadData, Path: path})
	}
	_, err := s.Write(t.Context(), steps...)
	check(t, err)
	visited := 0
	check(t, s.ReadEach(t.Context(), reads, func(i int, found znode.Node, err error) error {
		if i != visited || errors.Is(err, znode.NoNode) != (i%7 == 0) || err == nil && string(found.Data) != reads[i].Path {
			t.Fatalf("visit %d is of %d: %q, %v", visited, i, found.Data, err)
		}
		if visited++; visited == 50 {
			proxy.Cut()
		}
		return nil
	}))
	if visited != len(reads) {
		t.Errorf("visited %d", visited)
	}
}

func TestOversizedValue(t *testing.T) {
	s, proxy := openProxied(t)
	ctx := t.Context()
	create(t, s, ephemeral("/a"))
	fits := bytes.Repeat([]byte("x"), 1_000_000)
	_, err := s.Write(ctx, znode.SetStep("/a", fits, znode.AnyVersion))
	check(t, err)

	_, err = s.Write(ctx, znode.SetStep("/a", make([]byte, session.MaxValue+1<<20), znode.AnyVersion))
	wantCode(t, err, znode.TooLarge)
	if proxy.Requests(opSetData) != 1 || znode.Uncertain(err) {
		t.Errorf("a value over our own limit was sent: %v", err)
	}
	for _, size := range []int{session.DefaultMaxBuffer - 10, 2 << 20} {
		_, err = s.Write(ctx, znode.SetStep("/a", make([]byte, size), znode.AnyVersion))
		wantCode(t, err, znode.TooLarge)
		if !bytes.Equal(get(t, s, "/a").Data, fits) {
			t.Errorf("the value changed")
		}
	}
}

func TestWatchEventsCarryTheServerPath(t *testing.T) {
	s, ctx := open(t), t.Context()
	heard := observe(s)
	err := s.Retry(ctx, "/", func(link *session.Link) error { return link.AddWatches(ctx, []string{"/"}, true) })
	if !zktest.Since(t, "3.6") {
		wantCode(t, err, znode.Unimplemented)
		return
	}
	check(t, err)
	create(t, s, node("/a", ""))
	check(t, s.Retry(ctx, "/", func(link *session.Link) error { return link.RemoveWatches(ctx, "/", session.AllWatches) }))
	create(t, s, node("/b", ""))
	heard.mu.Lock()
	defer heard.mu.Unlock()
	if want := []session.Event{{Type: session.NodeCreated, ServerPath: s.Config().Address.Chroot + "/a"}}; !slices.Equal(heard.events, want) {
		t.Errorf("heard %v", heard.events)
	}
}

func TestRefusedCredentialIsNotKept(t *testing.T) {
	s, ctx := open(t), t.Context()
	create(t, s, ephemeral("/mine"))
	wantCode(t, s.AddAuth(ctx, session.Credential{Scheme: "nosuch", Secret: "x"}), znode.AuthFailed)
	check(t, s.AddAuth(ctx, session.Credential{Scheme: "digest", Secret: "ann:word"}))
	get(t, s, "/mine")
	identities, err := s.WhoAmI(ctx)
	if slices.Contains(identities, session.Identity{Scheme: "digest", User: "ann"}) != zktest.Since(t, "3.7") || len(s.Credentials()) != 1 {
		t.Errorf("identities %v, %v; kept %v", identities, err, s.Credentials())
	}
}

func TestOneByteOverOurLimitIsNotSent(t *testing.T) {
	s, _ := openProxied(t)
	over := make([]byte, session.MaxValue+1)
	half := znode.SetStep("/a", over[:len(over)/2], znode.AnyVersion)
	_, createErr := s.Create(t.Context(), node("/a", string(over)))
	_, setErr := s.Write(t.Context(), znode.SetStep("/a", over, znode.AnyVersion))
	_, totalErr := s.Write(t.Context(), half, half, half)
	for _, err := range []error{createErr, setErr, totalErr} {
		wantCode(t, err, znode.TooLarge)
		if znode.Uncertain(err) {
			t.Errorf("it was sent: %v", err)
		}
	}
}
