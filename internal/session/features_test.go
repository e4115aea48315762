package session_test

import (
	"os"
	"slices"
	"testing"

	"zksh/internal/sandbox"
	"zksh/internal/session"
	"zksh/internal/testkit/zktest"
	"zksh/internal/znode"
)

const (
	opRemoveWatches = 18
	opContainer     = 19
	opTTL           = 21
	opMultiRead     = 22
	opEphemerals    = 103
	opDescendants   = 104
	opSetWatches2   = 105
	opWhoAmI        = 107
)

// optionalRequest is a request that some servers lack.
type optionalRequest struct {
	opcode int32
	since  string
	// emulated means that the caller sees no error where the server lacks it.
	emulated bool
	send     func() error
}

func optionalRequests(t *testing.T, s *session.Session) []optionalRequest {
	ctx := t.Context()
	creating := func(kind znode.NewNode) func() error {
		kind.Path, kind.ACL = "/made", znode.OpenACL()
		return func() error {
			if _, err := s.Create(ctx, kind); err != nil {
				return err
			}
			return s.Delete(ctx, kind.Path, znode.AnyVersion)
		}
	}
	return []optionalRequest{
		{opWhoAmI, "3.7", false, func() error { _, err := s.WhoAmI(ctx); return err }},
		{opDescendants, "3.6", false, func() error { _, err := s.Descendants(ctx, "/"); return err }},
		{opEphemerals, "3.6", false, func() error { _, err := s.Ephemerals(ctx, "/"); return err }},
		{opContainer, "3.5", false, creating(znode.NewNode{Container: true})},
		{opTTL, "3.5", false, creating(znode.NewNode{TTL: session.DefaultTimeout})},
		{opSetWatches2, "3.6", false, func() error {
			return s.Retry(ctx, "/", func(link *session.Link) error { return link.AddWatches(ctx, []string{"/w"}, false) })
		}},
		{opRemoveWatches, "3.5", true, func() error {
			return s.Retry(ctx, "/", func(link *session.Link) error { return link.RemoveWatches(ctx, "/w", session.AllWatches) })
		}},
		{opMultiRead, "3.6", true, func() error {
			reads := []znode.Read{{Kind: znode.ReadData, Path: "/absent"}, {Kind: znode.ReadNames, Path: "/"}, {Kind: znode.ReadData, Path: "/"}}
			// A few reads would go singly.
			return s.ReadEach(ctx, slices.Repeat(reads, 100), func(i int, _ znode.Node, err error) error {
				if i%len(reads) == 0 {
					wantCode(t, err, znode.NoNode)
					return nil
				}
				return err
			})
		}},
	}
}

// sendOptionalRequests requires that exactly the missing ones fail, and that the connection stays.
func sendOptionalRequests(t *testing.T, s *session.Session, missing ...int32) {
	t.Helper()
	_, err := s.Pin(t.Context())
	check(t, err)
	heard := observe(s)
	for _, request := range optionalRequests(t, s) {
		lacks := slices.Contains(missing, request.opcode) || !zktest.Since(t, request.since)
		if err := request.send(); lacks && !request.emulated {
			wantCode(t, err, znode.Unimplemented)
		} else if err != nil {
			t.Errorf("without %v, request %d failed: %v", missing, request.opcode, err)
		}
	}
	if states := heard.states(); len(states) != 1 {
		t.Errorf("without %v, the connection went through %v", missing, states)
	}
}

func TestEachFeatureIsLearntAloneAndWithoutAReconnect(t *testing.T) {
	for _, request := range optionalRequests(t, nil) {
		s, proxy := openProxied(t)
		proxy.Lack(request.opcode)
		sendOptionalRequests(t, s, request.opcode)
		sent := proxy.Requests(request.opcode)
		sendOptionalRequests(t, s, request.opcode)
		if again := proxy.Requests(request.opcode) - sent; again != 0 {
			t.Errorf("request %d was tried %d more times", request.opcode, again)
		}
	}
}

func TestAnUpgradedServerIsAskedAgain(t *testing.T) {
	s, proxy := openProxied(t)
	proxy.Lack(opWhoAmI, opDescendants)
	sendOptionalRequests(t, s, opWhoAmI, opDescendants)
	heard := observe(s)
	proxy.Lack()
	proxy.Cut()
	heard.await(t, session.Reconnected)
	sendOptionalRequests(t, s)
}

func TestALostProbeIsNotTakenForAMissingFeature(t *testing.T) {
	s, proxy := openProxied(t)
	proxy.DropReply(opWhoAmI)
	sendOptionalRequests(t, s)
}

// A standalone server whose data came from 3.4 has no such node. The fixture is a snapshot of an empty 3.4.14 server.
func TestFeaturesDoNotDependOnTheConfigNode(t *testing.T) {
	dataDir := t.TempDir()
	check(t, os.CopyFS(dataDir, os.DirFS("testdata/data-3.4")))
	servers := zktest.Start(t, sandbox.Options{Config: []string{"dataDir=" + dataDir, "4lw.commands.whitelist=srvr"}})
	s := openWith(t, patient(t, servers.Hosts()))
	_, err := s.Read(t.Context(), znode.ReadStat, session.ConfigPath)
	wantCode(t, err, znode.NoNode)
	sendOptionalRequests(t, s)
}

func TestFeaturesWorkWhereASecondConnectionIsRefused(t *testing.T) {
	servers := zktest.Start(t, sandbox.Options{Config: []string{"maxClientCnxns=1"}})
	s := openWith(t, patient(t, servers.Hosts()))
	for _, request := range optionalRequests(t, s) {
		if zktest.Since(t, request.since) || request.emulated {
			check(t, request.send())
		}
	}
}

func TestAnotherSessionIDIsAnExpiry(t *testing.T) {
	s, proxy := openProxied(t)
	create(t, s, ephemeral("/lock"))
	pinned, err := s.Pin(t.Context())
	check(t, err)
	heard := observe(s)
	proxy.NeverResume()
	proxy.Cut()
	heard.await(t, session.Reconnected)
	if !slices.Contains(heard.states(), session.Lost) {
		t.Fatalf("the states were %v", heard.states())
	}
	if lost := heard.await(t, session.Lost); !slices.Equal(lost.Ephemerals, []string{"/lock"}) {
		t.Errorf("lost %v", lost.Ephemerals)
	}
	_, err = pinned.Read(t.Context(), znode.ReadData, "/")
	wantCode(t, err, znode.SessionExpired)
}

func TestKeeper(t *testing.T) {
	keeper := zktest.StartKeeper(t)
	t.Run("features", func(t *testing.T) {
		s := openWith(t, patient(t, keeper.Addr()))
		sendOptionalRequests(t, s, opWhoAmI, opDescendants, opEphemerals, opContainer, opTTL, opSetWatches2, opRemoveWatches)
	})
	t.Run("an empty ACL is open", func(t *testing.T) {
		s := openWith(t, patient(t, keeper.Addr()))
		single, err := s.Read(t.Context(), znode.ReadACL, "/keeper")
		check(t, err)
		check(t, s.ReadEach(t.Context(), []znode.Read{{Kind: znode.ReadACL, Path: "/keeper"}}, func(_ int, batched znode.Node, err error) error {
			if !slices.Equal(single.ACL, znode.OpenACL()) || !slices.Equal(batched.ACL, znode.OpenACL()) {
				t.Errorf("read %v, and in a batch %v", single.ACL, batched.ACL)
			}
			return err
		}))
	})
	t.Run("closing gets no reply", func(t *testing.T) {
		s := openWith(t, patient(t, keeper.Addr()))
		create(t, s, ephemeral("/closed"))
		check(t, s.Close())
	})
	t.Run("a session ends with its connection", func(t *testing.T) {
		s := openWith(t, patient(t, keeper.Addr()))
		create(t, s, ephemeral("/cut"))
		heard := observe(s)
		keeper.Refuse()
		defer keeper.Heal()
		if lost := heard.await(t, session.Lost); lost.Cause.Error() != "this server's sessions end with their connection" {
			t.Errorf("lost because %v", lost.Cause)
		}
	})
}
