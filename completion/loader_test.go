package completion

import (
	"context"
	"testing"
)

func TestAReadIsCancelledWhenTheLineMovesOn(t *testing.T) {
	arrived := make(chan struct{}, 2)
	l := &New(nil, func() { arrived <- struct{}{} }).loader
	var answers cache[string]
	started, cancelled := make(chan struct{}), make(chan struct{})
	ask := func(line string, read func(context.Context) string) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.moveTo(line)
		answers.get(l, line, true, read)
		l.cancelUnwanted()
	}
	ask("old", func(ctx context.Context) string {
		close(started)
		<-ctx.Done()
		if ctx.Err() == context.Canceled {
			close(cancelled)
		}
		return "late"
	})
	<-started
	ask("new", func(context.Context) string {
		<-cancelled
		return "wanted"
	})
	<-arrived

	l.mu.Lock()
	defer l.mu.Unlock()
	if old, latest := answers.peek("old"), answers.peek("new"); old != "" || latest != "wanted" {
		t.Errorf("stored %q and %q", old, latest)
	}
}
