// Package await has the waits that a context can cut short. Each then returns the context's cause.
package await

import (
	"context"
	"time"

	"zksh/internal/crash"
)

// Sleep waits for the duration to pass.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// Signal waits until the channel is closed or sent to.
func Signal(ctx context.Context, signal <-chan struct{}) error {
	select {
	case <-signal:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Call runs work that takes no context. If ctx ends first, the work is left to end by itself.
func Call[T any](ctx context.Context, work func() (T, error)) (T, error) {
	return CallOrDiscard(ctx, work, func(T) {})
}

// CallOrDiscard is Call that hands discard a result that came too late.
func CallOrDiscard[T any](ctx context.Context, work func() (T, error), discard func(T)) (nothing T, _ error) {
	if ctx.Err() != nil {
		return nothing, context.Cause(ctx)
	}
	var result T
	done := make(chan error)
	crash.Go(func() {
		var err error
		result, err = work()
		select {
		case done <- err:
		case <-ctx.Done():
			if err == nil {
				discard(result)
			}
		}
	})
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return nothing, context.Cause(ctx)
	}
}
