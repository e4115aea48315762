package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"

	"zksh/internal/crash"
	"zksh/internal/wire"
	"zksh/internal/znode"
)

const (
	// nextHostDelay is how long one host may stay silent before a new session is also asked of the next.
	nextHostDelay = 250 * time.Millisecond
	// An attempt to resume gets an equal share of the session timeout, within these bounds.
	shortestAttempt = time.Second
	longestAttempt  = 5 * time.Second

	firstPause   = 20 * time.Millisecond
	longestPause = 500 * time.Millisecond
)

// findServer tries the hosts, round after round, until one opens or resumes the session.
// The host whose connection just failed, if any, comes last.
func (g *generation) findServer(ctx context.Context, info wire.SessionInfo, failed string) (*Link, error) {
	s := g.session
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = firstPause, longestPause
	return backoff.Retry(ctx, func() (*Link, error) {
		link, err := g.tryHosts(ctx, info, s.hosts.order(failed))
		if endsGeneration(err) {
			return nil, backoff.Permanent(err)
		}
		return link, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
}

func endsGeneration(err error) bool { return errors.Is(err, wire.ErrExpired) || isPermanent(err) }

// isPermanent reports a failure that another attempt would repeat, perhaps locking an account.
func isPermanent(err error) bool {
	return errors.Is(err, znode.AuthFailed) || errors.Is(err, znode.NotConnected)
}

// Refusal is a failure that one server would repeat, such as an untrusted certificate.
// When every host gives one before the first connection, the session is closed with their reasons.
type Refusal struct{ error }

// Refuse marks err as a Refusal.
func Refuse(err error) error { return Refusal{err} }

func isRefusal(err error) bool { return errors.As(err, new(Refusal)) }

type attempt struct {
	host string
	conn *wire.Conn
	err  error
}

// tryHosts is one round. Attempts at a new session overlap, so that a silent host causes little delay.
// Attempts to resume do not: a session that two servers take at once is moved back and forth.
func (g *generation) tryHosts(ctx context.Context, info wire.SessionInfo, hosts []string) (*Link, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	limit := min(max(info.Timeout/time.Duration(len(hosts)), shortestAttempt), longestAttempt)
	if info.ID == 0 {
		limit = max(limit, g.session.config.ConnectTimeout)
	}

	s := g.session
	attempts := make(chan attempt)
	refusals := 0
	for started, failed := 0, 0; failed < len(hosts); {
		var startNext <-chan time.Time
		if started < len(hosts) {
			host := hosts[started]
			crash.Go(func() { s.tryHost(ctx, host, info, limit, attempts) })
			started++
			if info.ID == 0 {
				startNext = time.After(nextHostDelay)
			}
		}
		select {
		case <-startNext:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case outcome := <-attempts:
			if outcome.err == nil {
				// One server at a time, so that a wrong password is never tried twice.
				outcome.err = s.prepare(ctx, outcome.host, outcome.conn, info, max(limit, s.config.ConnectTimeout))
			}
			s.noteAttempt(outcome)
			switch {
			case outcome.err == nil:
				return &Link{conn: outcome.conn, generation: g, server: outcome.host, address: s.config.Address, sizes: newReplySizes()}, nil
			case endsGeneration(outcome.err):
				return nil, outcome.err
			case isRefusal(outcome.err):
				refusals++
			}
			failed++
		}
	}
	if refusals == len(hosts) && s.Status().State == Connecting {
		return nil, s.dialError(znode.NotConnected, "", "")
	}
	return nil, znode.NoServer
}

func (s *core) noteAttempt(outcome attempt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case outcome.err == nil:
		clear(s.dialFailures)
	case errors.Is(outcome.err, wire.ErrHungUp) && s.config.TLS == nil:
		s.dialFailures[outcome.host] = ErrMaybeTLSPort
	default:
		s.dialFailures[outcome.host] = outcome.err
	}
}

// dialError lists, after the opening words, why each host's latest attempt failed.
func (s *core) dialError(code znode.Code, path, opening string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var reasons []string
	var causes error
	for _, host := range s.hosts.all() {
		err := cmp.Or(s.dialFailures[host], errors.New("no answer"))
		reasons = append(reasons, host+": "+s.config.Reason(err))
		causes = errors.Join(causes, err)
	}
	return &znode.Error{Code: code, Path: path, Detail: opening + strings.Join(reasons, "; ") + ".", Cause: causes}
}

func withinLimit(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer in %v", limit))
}

func (s *core) tryHost(round context.Context, host string, info wire.SessionInfo, limit time.Duration, attempts chan<- attempt) {
	ctx, cancel := withinLimit(round, limit)
	defer cancel()
	conn, err := s.handshake(ctx, host, info)
	select {
	case attempts <- attempt{host, conn, err}:
	case <-round.Done():
		if conn != nil {
			discard(conn, info)
		}
	}
}

// prepare readies a fresh connection for use, or discards it.
func (s *core) prepare(ctx context.Context, host string, conn *wire.Conn, asked wire.SessionInfo, limit time.Duration) error {
	ctx, cancel := withinLimit(ctx, limit)
	defer cancel()
	if err := s.logIn(ctx, host, conn); err != nil {
		crash.Go(func() { discard(conn, asked) })
		return err
	}
	if !conn.Session().ReadOnly {
		s.closeAbandoned(ctx, host, conn.RemoteAddr().String())
	}
	return nil
}

// discard drops a connection that will not be used, with the session if it was made for it.
func discard(conn *wire.Conn, asked wire.SessionInfo) {
	if asked.ID == 0 {
		closeUnused(conn)
	}
	conn.Close()
}

// Dial opens a socket to a server's client port, with TLS if that is configured.
func (c Config) Dial(ctx context.Context, host string) (net.Conn, error) {
	return c.dialAt(ctx, host, host)
}

// dialAt is Dial by way of one of the host's addresses, or of any if that one takes no connection.
func (c Config) dialAt(ctx context.Context, host, address string) (net.Conn, error) {
	socket, err := c.Proxy.DialContext(ctx, "tcp", address)
	if err != nil && address != host {
		socket, err = c.Proxy.DialContext(ctx, "tcp", host)
	}
	if err != nil || c.TLS == nil {
		return socket, err
	}
	return c.TLS.secure(ctx, socket, host)
}

// pickAddress picks at random one of a name's addresses once the name has failed. A name may stand for a
// whole ensemble, and the dialer alone would keep to a first member that listens but does not serve.
func (s *core) pickAddress(ctx context.Context, host string) string {
	s.mu.Lock()
	_, failed := s.dialFailures[host]
	s.mu.Unlock()
	if !failed || s.config.Proxy != nil {
		return host
	}
	name, port, _ := net.SplitHostPort(host)
	addresses, _ := net.DefaultResolver.LookupHost(ctx, name) // the dialer will report a failure
	if len(addresses) < 2 {
		return host
	}
	return net.JoinHostPort(addresses[rand.IntN(len(addresses))], port)
}

// connectTo opens or resumes a session on one of a host's addresses.
func (s *core) connectTo(ctx context.Context, host, address string, info wire.SessionInfo, onEvent func(wire.Event)) (conn *wire.Conn, err error) {
	socket, err := s.config.dialAt(ctx, host, address)
	if err == nil {
		conn, err = wire.Handshake(ctx, socket, info, onEvent)
	} else if IsHangUp(err) {
		err = wire.ErrHungUp
	}
	if s.config.TLS != nil {
		err = cmp.Or(s.config.TLS.explainAlert(err), err)
	}
	return conn, err
}

// handshake is connectTo for the session's own connection, which is traced and gets events.
func (s *core) handshake(ctx context.Context, host string, info wire.SessionInfo) (*wire.Conn, error) {
	start := time.Now()
	conn, err := s.connectTo(ctx, host, s.pickAddress(ctx, host), info, s.dispatch)
	if !errors.Is(ctx.Err(), context.Canceled) {
		s.traceAttempt(host, "connect", start, err)
	}
	if err != nil {
		return nil, err
	}
	s.traceRequests(host, conn)
	return conn, nil
}

// closeAbandoned closes sessions that we took as expired because no server answered. Sessions
// survive a loss of quorum, so one may still be alive, with a lock node that would block everybody.
func (s *core) closeAbandoned(ctx context.Context, host, address string) {
	s.mu.Lock()
	abandoned := s.abandoned
	s.abandoned = nil
	s.mu.Unlock()
	for _, info := range abandoned {
		if gone, err := s.resumeAndClose(ctx, host, address, info); !gone && !endsGeneration(err) {
			s.mu.Lock()
			s.abandoned = append(s.abandoned, info)
			s.mu.Unlock()
		}
	}
}

func (s *core) dispatch(raw wire.Event) {
	kind := EventType(raw.Type)
	if kind < NodeCreated || kind > NodeChildrenChanged || !strings.HasPrefix(raw.Path, "/") {
		return
	}
	for _, observer := range s.currentObservers() {
		if observer.Event != nil {
			observer.Event(Event{Type: kind, ServerPath: raw.Path})
		}
	}
}

// IsHangUp reports that the other end closed a connection. If it is quick, even the dial fails with that.
func IsHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// Reason describes a failed attempt, without the net package's repetition of the address.
func (c Config) Reason(err error) string {
	var (
		lookup  *net.DNSError
		dialing *net.OpError
	)
	switch {
	case errors.As(err, &lookup):
		return "the name does not resolve (" + lookup.Err + ")"
	case errors.As(err, &dialing) && dialing.Op == "dial":
		return strings.TrimPrefix(dialing.Err.Error(), "connect: ")
	case errors.Is(err, wire.RefusedError(znode.NotReadOnly)):
		return "it is read-only and refused a session: it needs localSessionsEnabled=true to serve one"
	case errors.Is(err, wire.ErrHungUp) && c.TLS == nil:
		return ErrMaybeTLSPort.Error()
	case errors.Is(err, wire.ErrHungUp):
		return "it hung up at once: it may have no quorum or too many clients, or want another client certificate"
	}
	return err.Error()
}
