// Package session keeps a ZooKeeper session alive: hosts, state, credentials, chroot,
// retries and the expiry clock. Its paths are absolute, as the user sees them under the chroot.
package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"zksh/internal/await"
	"zksh/internal/wire"
	"zksh/internal/znode"
)

const (
	DefaultTimeout        = 30 * time.Second
	DefaultConnectTimeout = 5 * time.Second

	// closeTimeout bounds how long Close waits for a server.
	closeTimeout = 2 * time.Second
)

// Config says where and how to connect.
type Config struct {
	Address Address
	// Timeout is the session timeout to ask for.
	Timeout time.Duration
	// ConnectTimeout is how long a request waits for a connection.
	ConnectTimeout time.Duration
	// Credentials are sent on every connection before anything else.
	Credentials []Credential
	// SASL, if set, logs in on every connection.
	SASL Mechanism
	// TLS, if set, secures every connection.
	TLS *TLS
	// Proxy, if set, carries every connection.
	Proxy *Proxy
	// Admin says where to ask when a server refuses a four-letter word.
	Admin Admin
	// Retry is nil for a few quick retries of reads whose connection broke.
	Retry *RetryPolicy
	// AllowReadOnly accepts a server that has no quorum, until one takes writes again.
	AllowReadOnly bool
	// NoWrite refuses every write before it is sent.
	NoWrite bool
	// Trace, if set, is told of each request and connection attempt. It must not block.
	Trace func(Trace)
}

// Session is a connection that reconnects by itself. When the server's session expires, a new
// generation starts with a new one.
type Session struct {
	*core
	pinned *generation
	// address differs from the configured one in an Unrooted view.
	address Address
}

// core is what the views of one Session share.
type core struct {
	config   Config
	features *featureCache
	hosts    *hostList
	// life ends when the state becomes Closed.
	life    context.Context
	endLife context.CancelFunc

	borrowing borrowing

	announcing sync.Mutex
	// loggedIn means that a server has accepted the SASL login.
	loggedIn atomic.Bool
	// onKeeper means that the latest connection was to a ClickHouse Keeper.
	onKeeper atomic.Bool

	mu          sync.Mutex
	current     *generation
	status      Status
	announced   Status
	changed     chan struct{}
	observers   []*Observer
	credentials []Credential
	siblings    []*Session
	abandoned   []wire.SessionInfo
	members     KnownMembers
	// dialFailures says by host why the latest attempt failed.
	dialFailures map[string]error
}

// Open starts connecting in the background and returns at once.
func Open(config Config) *Session {
	return open(config, &hostList{hosts: config.Address.Hosts}, newFeatureCache())
}

func open(config Config, hosts *hostList, features *featureCache) *Session {
	config.Retry = cmp.Or(config.Retry, &defaultRetry)
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, DefaultConnectTimeout)
	s := newSession(config, hosts, features)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = startGeneration(s.core)
	return s
}

func newSession(config Config, hosts *hostList, features *featureCache) *Session {
	s := &core{
		config: config, hosts: hosts, features: features,
		changed: make(chan struct{}), credentials: slices.Clone(config.Credentials), dialFailures: map[string]error{},
	}
	s.life, s.endLife = context.WithCancel(context.Background())
	return &Session{core: s, address: config.Address}
}

// OnKeeper reports whether the latest connection was to a ClickHouse Keeper. It is false before the first.
func (s *Session) OnKeeper() bool { return s.onKeeper.Load() }

// None returns a session that is closed from the start, to stand in while files are read.
func None() *Session {
	s := newSession(Config{Retry: &defaultRetry}, &hostList{}, newFeatureCache())
	s.current = &generation{session: s.core, alive: s.life, end: s.endLife}
	s.announce(func(status *Status) { status.State = Closed })
	return s
}

// Config returns the configuration that the session was opened with, but with the current hosts.
func (s *Session) Config() Config {
	config := s.config
	config.Address.Hosts = s.hosts.all()
	return config
}

// Life returns a context that ends when the session is closed or permanently refused.
func (s *Session) Life() context.Context { return s.life }

// Sibling opens a second session with the same credentials, later ones included.
// It is closed with this one.
func (s *Session) Sibling() *Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	config := s.config
	config.Credentials = s.credentials
	sibling := open(config, s.hosts, s.features)
	s.siblings = append(s.siblings, sibling)
	return sibling
}

// Unrooted returns a view of the session without the chroot, for the server's own nodes.
func (s *Session) Unrooted() *Session {
	return &Session{core: s.core, pinned: s.pinned, address: Address{Hosts: s.address.Hosts}}
}

// Pin waits for a connection and returns a view bound to its generation. Once that has
// ended, every request through the view fails with SessionExpired.
func (s *Session) Pin(ctx context.Context) (*Session, error) {
	link, err := s.startTries().await(ctx, "", s.pinned)
	if err != nil {
		return nil, err
	}
	return &Session{core: s.core, pinned: link.generation, address: s.address}, nil
}

// Ended is closed when a pinned view's generation ends, by expiry or by Close.
// For any other view it is never closed.
func (s *Session) Ended() <-chan struct{} {
	if s.pinned == nil {
		return nil
	}
	return s.pinned.alive.Done()
}

// await waits up to the connect timeout for a connection of the given generation, or of any if that is nil.
func (s *Session) await(ctx context.Context, path string, within *generation) (*Link, error) {
	var deadline <-chan time.Time
	for {
		s.mu.Lock()
		status, changed := s.announced, s.changed
		s.mu.Unlock()
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case status.State == Closed:
			return nil, cmp.Or[error](status.Cause, &znode.Error{Code: znode.NotConnected, Detail: "Use connect to open a new session."})
		case within != nil && within.alive.Err() != nil:
			return nil, &znode.Error{Code: znode.SessionExpired, Path: path, Detail: "The session ended first; nothing was sent."}
		case status.Link != nil && status.Link.conn.Err() == nil:
			return status.Link.under(s.address), nil
		}
		if deadline == nil {
			deadline = time.After(s.config.ConnectTimeout)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		case <-deadline:
			return nil, s.dialError(znode.NoServer, path, "No connection within "+s.config.ConnectTimeout.String()+": ")
		}
	}
}

// Close ends the session on the server, so that its ephemeral nodes go at once.
// The error says that some may linger because no server could be told.
func (s *Session) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	s.mu.Lock()
	current, siblings := s.current, s.siblings
	s.mu.Unlock()

	link := s.Status().Link
	owned := s.life.Err() == nil && len(current.ephemerals.list()) > 0
	if link == nil && owned {
		link, _ = s.await(ctx, "", current)
	}
	timeout := s.Status().Timeout
	s.announce(func(status *Status) { status.State = Closed })
	told := link != nil && closeSession(ctx, link.conn)
	s.stop()
	if owned && !told && link != nil && ctx.Err() == nil {
		// The server hung up instead of answering, as ClickHouse Keeper always does.
		told, _ = s.resumeAndClose(ctx, link.server, link.server, link.conn.Session())
	}
	var err error
	for _, sibling := range siblings {
		if siblingErr := sibling.Close(); siblingErr != nil {
			err = siblingErr
		}
	}
	await.Signal(ctx, s.borrowing.open.Idle())
	if owned && !told {
		return errors.New("no server could be told to close the session: its ephemeral nodes and locks may stay for up to " + timeout.String())
	}
	return err
}

// stop ends the current generation. The state must be Closed, so that no other follows.
func (s *core) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current.end()
}

func closeSession(ctx context.Context, conn *wire.Conn) bool {
	defer conn.Close()
	reply, err := conn.Call(ctx, wire.CloseSession())
	return err == nil && reply.Code == 0
}

// closeUnused ends a session that owns nothing, and reports whether the server confirmed that.
func closeUnused(conn *wire.Conn) bool {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	return closeSession(ctx, conn)
}
