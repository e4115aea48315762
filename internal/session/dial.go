package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"zksh/internal/crash"
	"zksh/internal/wire"
)

const (
	// headStart is how long one host may stay silent before a new session is also asked of the next.
	headStart = 250 * time.Millisecond
	// An attempt to resume gets an equal share of the session timeout, within these bounds.
	shortestAttempt = time.Second
	longestAttempt  = 5 * time.Second

	firstPause   = 20 * time.Millisecond
	longestPause = 500 * time.Millisecond
)

// findServer tries the hosts, round after round, until one takes the ticket.
// The host that just failed us, if any, comes last.
func (g *generation) findServer(ctx context.Context, ticket wire.Ticket, failed string) (*Link, error) {
	s := g.session
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = firstPause, longestPause
	return backoff.Retry(ctx, func() (*Link, error) {
		link, err := g.tryHosts(ctx, ticket, shuffled(s.config.Address.Hosts, failed))
		if final(err) {
			return nil, backoff.Permanent(err)
		}
		return link, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
}

func final(err error) bool { return errors.Is(err, wire.ErrExpired) || refusedForGood(err) }

// refusedForGood reports a failure that another attempt would repeat, perhaps locking an account.
func refusedForGood(err error) bool { return errors.Is(err, AuthFailed) }

func shuffled(hosts []string, last string) []string {
	order := slices.Clone(hosts)
	rand.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	if i := slices.Index(order, last); i >= 0 {
		order = append(slices.Delete(order, i, i+1), last)
	}
	return order
}

type attempt struct {
	host string
	link *Link
	err  error
}

// tryHosts is one round. Attempts at a new session overlap, so that a mute host costs little.
// Attempts to resume do not: a session that two servers take at once is moved back and forth.
func (g *generation) tryHosts(ctx context.Context, ticket wire.Ticket, hosts []string) (*Link, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	limit := min(max(ticket.Timeout/time.Duration(len(hosts)), shortestAttempt), longestAttempt)
	if ticket.ID == 0 {
		limit = max(limit, g.session.config.ConnectTimeout)
	}

	attempts := make(chan attempt)
	for started, failed := 0, 0; failed < len(hosts); {
		var impatient <-chan time.Time
		if started < len(hosts) {
			host := hosts[started]
			crash.Go(func() { g.tryHost(ctx, host, ticket, limit, attempts) })
			if started++; ticket.ID == 0 {
				impatient = time.After(headStart)
			}
		}
		select {
		case <-impatient:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case outcome := <-attempts:
			g.session.noteAttempt(outcome)
			if outcome.err == nil || final(outcome.err) {
				return outcome.link, outcome.err
			}
			failed++
		}
	}
	return nil, NoServer
}

func (s *core) noteAttempt(outcome attempt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if outcome.err == nil {
		clear(s.dialFailures)
	} else {
		s.dialFailures[outcome.host] = plainReason(outcome.err)
	}
}

func (s *core) whyNoServer() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var reasons []string
	for _, host := range s.config.Address.Hosts {
		reasons = append(reasons, host+": "+cmp.Or(s.dialFailures[host], "no answer"))
	}
	return fmt.Sprintf("No connection within %v: %s.", s.config.ConnectTimeout, strings.Join(reasons, "; "))
}

func (g *generation) tryHost(round context.Context, host string, ticket wire.Ticket, limit time.Duration, attempts chan<- attempt) {
	ctx, cancel := context.WithTimeoutCause(round, limit, fmt.Errorf("no answer in %v", limit))
	defer cancel()
	s := g.session
	conn, err := s.handshake(ctx, host, ticket, s.dispatch)
	var link *Link
	if err == nil {
		s.closeAbandoned(ctx, host)
		link = &Link{conn: conn, generation: g, server: host, address: s.config.Address, sizes: newReplySizes()}
	}
	select {
	case attempts <- attempt{host, link, err}:
	case <-round.Done():
		if conn != nil {
			discard(conn, ticket)
		}
	}
}

// discard drops a connection that will not be used, with the session if it was made for it.
func discard(conn *wire.Conn, asked wire.Ticket) {
	if asked.ID == 0 {
		ctx, cancel := context.WithTimeout(context.Background(), closePatience)
		defer cancel()
		closeSession(ctx, conn)
	}
	conn.Close()
}

// Dial opens a socket to a server's client port.
func (c Config) Dial(ctx context.Context, host string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", host)
}

// handshake connects to one host and logs in, so that no request can overtake the credentials.
func (s *core) handshake(ctx context.Context, host string, ticket wire.Ticket, onEvent func(wire.Event)) (*wire.Conn, error) {
	socket, err := s.config.Dial(ctx, host)
	if err != nil {
		return nil, err
	}
	conn, err := wire.Handshake(ctx, socket, ticket, onEvent)
	if err != nil {
		return nil, err
	}
	if err := s.logIn(ctx, conn); err != nil {
		discard(conn, ticket)
		return nil, err
	}
	return conn, nil
}

// closeAbandoned closes sessions that we gave up by our own clock. Sessions outlive a loss of
// quorum, so such a one may be alive, with a lock node that would block everybody.
func (s *core) closeAbandoned(ctx context.Context, host string) {
	s.mu.Lock()
	tickets := s.abandoned
	s.abandoned = nil
	s.mu.Unlock()
	for _, ticket := range tickets {
		ticket.LastZxid = 0 // a wiped server hangs up on a zxid from its future
		conn, err := s.handshake(ctx, host, ticket, func(wire.Event) {})
		if closed := err == nil && closeSession(ctx, conn); !closed && !final(err) {
			s.mu.Lock()
			s.abandoned = append(s.abandoned, ticket)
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

// plainReason drops the net package's repetition of the address.
func plainReason(err error) string {
	var dialing *net.OpError
	if errors.As(err, &dialing) && dialing.Op == "dial" {
		return strings.TrimPrefix(dialing.Err.Error(), "connect: ")
	}
	return err.Error()
}
