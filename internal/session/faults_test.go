package session_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"zksh/internal/session"
	"zksh/internal/testkit/zktest"
	"zksh/internal/znode"
)

func TestReconnectKeepsSessionAndCredentials(t *testing.T) {
	s, proxy := openProxied(t, func(c *session.Config) {
		c.Credentials = []session.Credential{{Scheme: "digest", Secret: "ann:word"}}
	})
	heard, id := observe(s), s.Status().ID
	create(t, s, znode.NewNode{Path: "/a", ACL: []znode.ACL{{Scheme: "auth", Perms: zk.PermAll}}, Ephemeral: true})
	for range 10 {
		proxy.Cut()
		get(t, s, "/a")
	}
	if got := heard.states()[:3]; !slices.Equal(got, []session.State{session.Connected, session.Suspended, session.Reconnected}) || s.Status().ID != id {
		t.Errorf("states %v; session %x became %x", got, id, s.Status().ID)
	}
}

func TestLostReadIsRepeated(t *testing.T) {
	s, proxy := openProxied(t)
	proxy.DropReply(opGetData)
	get(t, s, "/")
	if sent := proxy.Requests(opGetData); sent != 2 {
		t.Errorf("sent %d reads", sent)
	}
}

func TestLostWriteIsUnknownAndNeverRepeated(t *testing.T) {
	s, proxy := openProxied(t)
	ctx := t.Context()
	for _, write := range []struct {
		op   int32
		send func() error
	}{
		{opCreate, func() error { _, err := s.Create(ctx, node("/a", "")); return err }},
		{opSetData, func() error { _, err := s.Write(ctx, znode.SetStep("/a", nil, znode.AnyVersion)); return err }},
		{opMulti, func() error {
			_, err := s.Write(ctx, znode.CheckStep("/a", 1), znode.SetStep("/a", nil, 1))
			return err
		}},
		{opDelete, func() error { return s.Delete(ctx, "/a", 2) }},
	} {
		proxy.DropReply(write.op)
		err := write.send()
		wantCode(t, err, znode.ConnectionLoss)
		get(t, s, "/")
		if !znode.Uncertain(err) || !strings.Contains(detail(err), "unknown") || proxy.Requests(write.op) != 1 {
			t.Errorf("op %d was sent %d times and gave %v (%s)", write.op, proxy.Requests(write.op), err, detail(err))
		}
	}
}

func TestWritesAmidCutsAreCountedTruly(t *testing.T) {
	s, proxy := openProxied(t)
	create(t, s, node("/a", ""))
	var mu sync.Mutex
	var done, unknown int32
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			for i := range 60 {
				if i%20 == 10 {
					proxy.Cut()
				}
				_, err := s.Write(t.Context(), znode.SetStep("/a", nil, znode.AnyVersion))
				mu.Lock()
				switch {
				case err == nil:
					done++
				case znode.Uncertain(err):
					unknown++
				default:
					t.Errorf("%v (%s)", err, detail(err))
				}
				mu.Unlock()
			}
		})
	}
	writers.Wait()
	if version := get(t, s, "/a").Stat.Version; version < done || version > done+unknown {
		t.Errorf("version %d after %d writes and %d unknown", version, done, unknown)
	}
}

func TestInterruptedWriteIsUnknown(t *testing.T) {
	s, proxy := openProxied(t)
	proxy.Mute()
	defer proxy.Heal()
	ctx, cancel := context.WithCancel(t.Context())
	outcome := make(chan error)
	go func() {
		_, err := s.Create(ctx, node("/a", ""))
		outcome <- err
	}()
	zktest.Eventually(t, "the write", func() bool { return proxy.Requests(opCreate) == 1 })
	cancel()
	if err := <-outcome; !znode.Uncertain(err) || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestEphemeralsKeepTheirNamesWhenWrittenWithoutTheChroot(t *testing.T) {
	s, proxy := openProxied(t)
	heard := observe(s)
	create(t, s, ephemeral("/deleted"))
	check(t, s.Unrooted().Delete(t.Context(), s.ServerPath("/deleted"), znode.AnyVersion))
	create(t, s.Unrooted(), ephemeral(s.ServerPath("/made")))
	proxy.Expire()
	if lost := heard.await(t, session.Lost); !slices.Equal(lost.Ephemerals, []string{"/made"}) {
		t.Errorf("lost %v", lost.Ephemerals)
	}
}

func TestExpiryStartsAGeneration(t *testing.T) {
	s, proxy := openProxied(t)
	ctx, heard, id := t.Context(), observe(s), s.Status().ID
	check(t, s.AddAuth(ctx, session.Credential{Scheme: "digest", Secret: "ann:word"}))
	create(t, s, znode.NewNode{Path: "/secret", ACL: []znode.ACL{{Scheme: "auth", Perms: zk.PermAll}}})
	create(t, s, ephemeral("/e"))
	pinned, err := s.Pin(ctx)
	check(t, err)
	proxy.Expire()

	if lost := heard.await(t, session.Lost); !slices.Equal(lost.Ephemerals, []string{"/e"}) {
		t.Errorf("lost %v", lost.Ephemerals)
	}
	<-pinned.Ended()
	_, err = pinned.Create(ctx, ephemeral("/late"))
	wantCode(t, err, znode.SessionExpired)
	get(t, s, "/secret")
	if children, _ := s.Read(ctx, znode.ReadChildren, "/"); !slices.Equal(children.Children, []string{"secret"}) || s.Status().ID == id {
		t.Errorf("children %v in session %x", children.Children, s.Status().ID)
	}
}

func TestSilenceLosesTheSessionByOurClock(t *testing.T) {
	t.Parallel()
	s, proxy := openProxied(t, func(c *session.Config) { c.Timeout = 3 * time.Second })
	heard := observe(s)
	proxy.Mute()
	heard.await(t, session.Suspended)
	_, err := s.Create(t.Context(), ephemeral("/queued"))
	wantCode(t, err, znode.SessionExpired)
	heard.await(t, session.Lost)
	proxy.Heal()
	_, err = s.Read(t.Context(), znode.ReadStat, "/queued")
	wantCode(t, err, znode.NoNode)
}

func TestIdleSessionIsKeptAlive(t *testing.T) {
	t.Parallel()
	const opPing = 11
	s, proxy := openProxied(t, func(c *session.Config) { c.Timeout = 3 * time.Second })
	create(t, s, ephemeral("/e"))
	zktest.Eventually(t, "a timeout's worth of pings", func() bool { return proxy.Requests(opPing) > 3 })
	get(t, s, "/e")
}

func TestCloseRemovesEphemerals(t *testing.T) {
	s := open(t)
	sibling := s.Sibling()
	create(t, s, ephemeral("/e"))
	create(t, sibling, ephemeral("/f"))
	check(t, s.Close())
	if left, _, err := zktest.Client(t, zktest.Server(t)).Children(s.Config().Address.Chroot); len(left) > 0 || err != nil {
		t.Errorf("left %v, %v", left, err)
	}
	_, err := s.Read(t.Context(), znode.ReadData, "/")
	wantCode(t, err, znode.NotConnected)
}

func TestNoServerNamesTheCause(t *testing.T) {
	for cause, addr := range map[string]string{
		"connection refused": zktest.DeadAddr(t),
		"no answer":          zktest.MuteAddr(t),
		"not ZooKeeper's":    zktest.NotZooKeeperAddr(t),
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			s := openWith(t, session.Config{Address: address(t, addr), ConnectTimeout: time.Second})
			_, err := s.Read(t.Context(), znode.ReadData, "/")
			wantCode(t, err, znode.NoServer)
			if !strings.Contains(detail(err), addr) || !strings.Contains(detail(err), cause) {
				t.Errorf("got %q", detail(err))
			}
		})
	}
}

func TestBadHostsInTheListArePassedOver(t *testing.T) {
	hosts := []string{zktest.DeadAddr(t), zktest.MuteAddr(t), zktest.NotZooKeeperAddr(t), zktest.Server(t)}
	for range 4 {
		get(t, openWith(t, patient(t, strings.Join(hosts, ","))), "/")
	}
}
