package datadir

import (
	"context"
	"errors"
	"testing"
)

// shortLived is a context that ends when it has been asked so many times.
type shortLived struct {
	context.Context
	cancel context.CancelFunc
	looks  int
}

func (c *shortLived) Err() error {
	if c.looks == 0 {
		c.cancel()
	}
	c.looks--
	return c.Context.Err()
}

func endingAfter(t *testing.T, looks int) *shortLived {
	ctx, cancel := context.WithCancel(t.Context())
	return &shortLived{ctx, cancel, looks}
}

func TestAnInterruptAtAnyPointIsNamedAndSpoilsNothing(t *testing.T) {
	t.Parallel()
	for _, dir := range []string{"testdata/story-3.4", "testdata/rejoined"} {
		want := verify(t, dir)
		for looks := 0; ; looks++ {
			ctx := endingAfter(t, looks)
			files, err := Open(ctx, []string{dir})
			if err == nil {
				_, err = files.Verify(ctx, 0)
			}
			if err != nil && !errors.Is(err, context.Canceled) {
				t.Errorf("%s, interrupted at look %d: %v", dir, looks, err)
			}
			if files != nil {
				again, err := files.Verify(t.Context(), 0)
				check(t, err)
				equal(t, again, want)
			}
			if ctx.looks >= 0 {
				break
			}
		}
	}
}
