package session

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"zksh/internal/await"
	"zksh/internal/znode"
)

// RetryPolicy says how often a request is tried again after a connection failure, as Curator's policies do.
type RetryPolicy struct {
	// Times is the most retries, unless For is set: then they go on until it has passed.
	Times int
	For   time.Duration
	// Delay is the pause before a retry. With a larger MaxDelay it grows, at random and exponentially, up to that.
	Delay, MaxDelay time.Duration
	// Outages also retries a request that found no connection within the connect timeout.
	// It was never sent, so this is safe for writes too.
	Outages bool
}

var defaultRetry = RetryPolicy{Times: 3, Delay: 50 * time.Millisecond, MaxDelay: time.Second}

// Pause returns how long to wait before the next retry, given those made so far and the
// time since the first try. It reports false when there is to be none.
func (p RetryPolicy) Pause(retries int, elapsed time.Duration) (time.Duration, bool) {
	if p.For > 0 && elapsed >= p.For || p.For == 0 && retries >= p.Times {
		return 0, false
	}
	if p.Delay <= 0 || p.MaxDelay <= p.Delay {
		return p.Delay, true
	}
	const widestShift = 30
	factor := time.Duration(max(1, rand.Int64N(2<<min(retries, widestShift))))
	if factor > p.MaxDelay/p.Delay {
		return p.MaxDelay, true
	}
	return p.Delay * factor, true
}

// Retry waits for a connection and runs work on it, again if the connection breaks meanwhile.
// The work must be safe to repeat. The path is for the error only.
func (s *Session) Retry(ctx context.Context, path string, work func(*Link) error) error {
	_, err := retrying(ctx, s, path, func(link *Link) (struct{}, error) { return struct{}{}, work(link) })
	return err
}

// retrying runs a request that is safe to repeat, again when the connection breaks meanwhile.
func retrying[T any](ctx context.Context, s *Session, path string, request func(*Link) (T, error)) (T, error) {
	tries := s.startTries()
	for {
		var value T
		link, err := tries.await(ctx, path, s.pinned)
		if err != nil {
			return value, err
		}
		value, err = request(link)
		if !lostInFlight(err) || !tries.again(ctx) {
			return value, err
		}
	}
}

// tries counts one request's retries against the policy.
type tries struct {
	session *Session
	start   time.Time
	retries int
}

func (s *Session) startTries() *tries { return &tries{session: s, start: time.Now()} }

// await is Session.await for as long as the policy waits for an outage to end.
func (t *tries) await(ctx context.Context, path string, within *generation) (*Link, error) {
	for {
		link, err := t.session.await(ctx, path, within)
		if !errors.Is(err, znode.NoServer) || !t.session.config.Retry.Outages || !t.again(ctx) {
			return link, err
		}
	}
}

// again pauses before a retry, or reports that the policy allows none.
func (t *tries) again(ctx context.Context) bool {
	pause, allowed := t.session.config.Retry.Pause(t.retries, time.Since(t.start))
	if allowed {
		t.retries++
		await.Sleep(ctx, pause)
	}
	return allowed
}

// lostInFlight reports whether a request was sent and the connection failed before its answer.
func lostInFlight(err error) bool {
	return errors.Is(err, znode.ConnectionLoss) || errors.Is(err, znode.SessionMoved) || errors.Is(err, znode.SessionExpired)
}
