// Package tree reads and writes whole subtrees in batches: one walker, one bulk writer, and the
// operations that stand on them.
package tree

import (
	"context"
	"time"

	"zksh/internal/session"
	"zksh/internal/zpath"
)

// Job is work on the trees of one session. It calls its functions on the caller's goroutine.
type Job struct {
	Session *session.Session
	// Rate is the most nodes to read, and to write, in a second. Zero is no limit.
	Rate int
	// Problem hears of each node that the work has to pass over.
	Problem func(error)
	// Progress hears how many nodes have had something done to them, such as "read".
	Progress func(done string, nodes int)
}

// IsSystem reports whether path lies in the subtree that the server keeps for itself.
func (j Job) IsSystem(path string) bool {
	return zpath.Within(j.serverPath(path), zpath.System)
}

func (j Job) serverPath(path string) string { return j.Session.Config().Address.ServerPath(path) }

// burst is how many nodes may go at once: most, or a tenth of a second's worth under a rate limit.
func (j Job) burst(most int) int {
	if j.Rate == 0 {
		return most
	}
	return min(most, max(j.Rate/10, 1))
}

// pacer spreads bursts out to keep to a rate. Idle time earns no credit.
type pacer struct {
	rate int
	next time.Time
}

// admit waits until the burst before has been paid for.
func (p *pacer) admit(ctx context.Context, nodes int) error {
	if p.rate > 0 {
		select {
		case <-time.After(time.Until(p.next)):
		case <-ctx.Done():
		}
		p.next = time.Now().Add(time.Duration(nodes) * time.Second / time.Duration(p.rate))
	}
	return context.Cause(ctx)
}

// outlast returns a context that ends a moment after ctx. Writes that are under way at an
// interrupt get their answers in that time, so that what was done can be told exactly.
func outlast(ctx context.Context) (_ context.Context, release func()) {
	const grace = time.Second
	longer, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		time.AfterFunc(grace, func() { cancel(context.Cause(ctx)) })
	})
	return longer, func() {
		stop()
		cancel(nil)
	}
}
