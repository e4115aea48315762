package session

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	readRetries     = 3
	firstRetryDelay = 50 * time.Millisecond
)

// Retry waits for a connection and runs work on it, again if the connection breaks under it.
// The work must be safe to repeat. The path is for the error only.
func (s *Session) Retry(ctx context.Context, path string, work func(*Link) error) error {
	_, err := retrying(ctx, s, path, func(link *Link) (struct{}, error) { return struct{}{}, work(link) })
	return err
}

// retrying runs a request that is safe to repeat, again when the connection breaks under it.
func retrying[T any](ctx context.Context, s *Session, path string, request func(*Link) (T, error)) (T, error) {
	delays := backoff.NewExponentialBackOff()
	delays.InitialInterval = firstRetryDelay
	for retries := 0; ; retries++ {
		var value T
		link, err := s.await(ctx, path, s.pinned)
		if err != nil {
			return value, err
		}
		value, err = request(link)
		if !brokeUnder(err) || retries == readRetries {
			return value, err
		}
		select {
		case <-time.After(delays.NextBackOff()):
		case <-ctx.Done():
		}
	}
}

// brokeUnder reports whether a request was sent and the connection failed before its answer.
func brokeUnder(err error) bool {
	return errors.Is(err, ConnectionLoss) || errors.Is(err, SessionMoved) || errors.Is(err, SessionExpired)
}
