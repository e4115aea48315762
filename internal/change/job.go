// Package change plans writes and carries them out. Planning only reads.
package change

import (
	"cmp"
	"context"
	"time"

	"zksh/internal/tree"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Job is work that changes the trees of one ensemble.
type Job struct {
	tree.Job
	// Batch, if not zero, is the most writes in one transaction, in the place of BatchSteps.
	Batch int
}

// applying is a job with the writer that a plan has been given.
type applying struct {
	Job
	writer znode.Writer
}

func (j Job) batchSteps() int { return j.Burst(cmp.Or(j.Batch, BatchSteps)) }

// readAll reads the same part of many nodes, within the rate.
func (j Job) readAll(ctx context.Context, kind znode.ReadKind, paths []string, visit znode.Visit) error {
	readAt := func(i int) znode.Read { return znode.Read{Kind: kind, Path: paths[i]} }
	return j.ReadPaths(ctx, len(paths), readAt, visit)
}

// withGrace returns a context that ends a moment after ctx. Writes that are under way at an
// interrupt get their answers in that time, so that what was done can be told exactly.
func withGrace(ctx context.Context) (_ context.Context, release func()) {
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

type pathSet map[string]bool

func (s pathSet) addWithAncestors(path string) {
	for ; !s[path]; path = zpath.Parent(path) {
		s[path] = true
	}
}
