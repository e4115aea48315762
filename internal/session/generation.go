package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"time"

	"github.com/go-zookeeper/zk"

	"zksh/internal/await"
	"zksh/internal/crash"
	"zksh/internal/wire"
)

// generation is one server-side session and the library client that carries it. Left alone,
// the library would open a new session after expiry and send the old one's requests on it.
type generation struct {
	session *core
	alive   context.Context
	end     context.CancelFunc

	client      *zk.Conn
	clientReady chan struct{}
	calls       await.Counter // those inside the library
	ephemerals  pathSet

	// Only the library's connecting goroutine, which calls dial, touches these.
	latest *Link
	// latestDown is closed once the loss of latest has been announced.
	latestDown chan struct{}
}

func startGeneration(session *core) *generation {
	g := &generation{session: session, clientReady: make(chan struct{})}
	g.alive, g.end = context.WithCancel(context.Background())
	client, _, err := zk.Connect(session.config.Address.Hosts, session.config.Timeout,
		zk.WithDialer(g.dial),
		zk.WithHostProvider(noHostProvider{g}),
		zk.WithLogger(log.New(io.Discard, "", 0)),
		zk.WithMaxConnBufferSize(maxRequest))
	if err != nil {
		panic("session: an Address has at least one host: " + err.Error())
	}
	g.client = client
	close(g.clientReady)
	context.AfterFunc(g.alive, func() {
		// The library's Close races with calls still under way.
		<-g.calls.Idle()
		client.Close()
	})
	return g
}

// dial is the library's dialer. It returns only with a working session, or when the generation is over.
func (g *generation) dial(string, string, time.Duration) (net.Conn, error) {
	defer crash.Guard()
	<-g.clientReady
	if g.latest != nil {
		<-g.latestDown
	}
	if g.alive.Err() != nil {
		return nil, net.ErrClosed
	}
	link, err := g.connect()
	if err != nil {
		g.giveUp(err)
		return nil, err
	}
	link.resumed = g.latest != nil
	down := make(chan struct{})
	g.latest, g.latestDown = link, down
	g.session.onKeeper.Store(!link.conn.Session().Resumable())
	crash.Go(func() {
		defer close(down)
		g.serve(link)
	})
	return link.conn.Library(), nil
}

func (g *generation) connect() (*Link, error) {
	if g.latest == nil {
		return g.findServer(g.alive, wire.SessionInfo{Timeout: g.session.config.Timeout, ReadOnly: g.session.config.AllowReadOnly}, "")
	}
	info := g.latest.conn.Session()
	if !info.Resumable() {
		return nil, errors.New("this server's sessions end with their connection")
	}
	// With no server in reach nobody tells us of expiry, so we keep a clock, as the Java client does.
	info.ReadOnly = g.session.config.AllowReadOnly
	silence := info.Timeout * 4 / 3
	ctx, cancel := context.WithDeadlineCause(g.alive, g.latest.conn.LastHeard().Add(silence),
		fmt.Errorf("no server answered for %v", silence.Round(time.Millisecond)))
	defer cancel()
	return g.findServer(ctx, info, g.latest.server)
}

// serve announces a link, and later its loss.
func (g *generation) serve(link *Link) {
	defer context.AfterFunc(g.alive, link.conn.Close)()
	select {
	case <-g.calls.Idle():
	case <-link.conn.Done():
		return
	}
	link.conn.Admit()
	info := link.conn.Session()
	g.session.announce(func(status *Status) {
		state := Reconnected
		switch {
		case info.ReadOnly:
			state = ReadOnly
		case status.State == Connecting:
			state = Connected
		}
		*status = Status{State: state, Link: link, Server: link.server, ID: info.ID, Timeout: info.Timeout}
	})
	if info.ReadOnly {
		crash.Go(func() { g.moveToWritable(link) })
	}
	<-link.conn.Done()
	g.session.announce(func(status *Status) { status.State, status.Cause = Suspended, link.conn.Err() })
}

// giveUp ends the generation, and starts the next unless the failure would only repeat.
func (g *generation) giveUp(cause error) {
	s := g.session
	defer g.end()
	switch {
	case g.alive.Err() != nil:
		return
	case isPermanent(cause):
		s.announce(func(status *Status) {
			status.State = Closed
			status.Cause = cause
			status.Ephemerals = g.ephemerals.list()
		})
		return
	}
	g.end()
	s.announce(func(status *Status) {
		status.State = Lost
		status.Cause = cause
		status.Ephemerals = g.ephemerals.list()
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if g.latest != nil && !errors.Is(cause, wire.ErrExpired) {
		s.abandoned = append(s.abandoned, g.latest.conn.Session())
	}
	if s.status.State != Closed {
		s.current = startGeneration(s)
	}
}

// noHostProvider is a zk.HostProvider that leaves the choice of host to generation.dial.
type noHostProvider struct{ generation *generation }

func (noHostProvider) Init([]string) error { return nil }
func (noHostProvider) Len() int            { return 1 }
func (noHostProvider) Connected()          {}

// Next reports a finished round once the generation is over: only then does the library
// fail its queued requests and notice that it was closed.
func (p noHostProvider) Next() (string, bool) { return "", p.generation.alive.Err() != nil }
