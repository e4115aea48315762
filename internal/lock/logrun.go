package lock

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"zksh/internal/datadir"
)

// maxPending is how many turns wait in memory for an earlier one to end. Then we look ahead for its end.
const maxPending = 20_000

// logRun turns a range of the logs into turns.
type logRun struct {
	scope Scope
	// read visits the changes from one transaction to another, both included.
	read  func(ctx context.Context, first, last datadir.Zxid, visit func(*datadir.Change) error) error
	parts []part
	// first and last are the range's transactions, both included. from and to are its times.
	first, last datadir.Zxid
	from, to    time.Time
}

func (run logRun) turns(ctx context.Context, visit func(*Turn) error) error {
	var pending []*openTurn
	longTurns := sync.OnceValues(func() (map[int]*Turn, error) { return run.longTurns(ctx) })
	emit := func() error {
		for len(pending) > maxPending || len(pending) > 0 && pending[0].over {
			turn := &pending[0].Turn
			if !pending[0].over {
				long, err := longTurns()
				if err != nil {
					return err
				}
				turn = long[pending[0].arrival]
			}
			pending[0] = nil
			pending = pending[1:]
			if run.scope.covers(turn.Path) {
				if err := visit(turn); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return run.replay(ctx, func(t *openTurn) { pending = append(pending, t) }, emit)
}

// longTurns replays everything to find the turns that are still open when maxPending later ones have arrived.
// They are keyed by their arrival.
func (run logRun) longTurns(ctx context.Context) (map[int]*Turn, error) {
	long := map[int]*Turn{}
	var recent []*openTurn
	err := run.replay(ctx, func(t *openTurn) {
		recent = append(recent, t)
		if len(recent) <= maxPending {
			return
		}
		if oldest := recent[0]; !oldest.over {
			long[oldest.arrival] = &oldest.Turn
		}
		recent[0] = nil
		recent = recent[1:]
	}, func() error { return nil })
	return long, err
}

// replay goes through the parts. arrived gets the turns of the range as they arrive, and progress is called between transactions.
func (run logRun) replay(ctx context.Context, arrived func(*openTurn), progress func() error) error {
	r := newReplay(run.scope, run.from)
	inRange := false
	enterRange := func() {
		if inRange {
			return
		}
		inRange = true
		for _, t := range r.openTurns() {
			arrived(t)
		}
		r.onArrive = arrived
	}
	for _, p := range run.parts {
		if p.First.Zxid >= run.first {
			enterRange()
		}
		gap := Hole
		if p.startsLogs {
			gap = BeforeLogs
		}
		r.resume(p.present, p.First.Time, gap)
		var current datadir.Zxid
		err := run.read(ctx, p.First.Zxid, min(p.Last.Zxid, run.last), func(change *datadir.Change) error {
			if change.Zxid != current {
				current = change.Zxid
				r.settle()
				if current >= run.first {
					enterRange()
				}
				if err := progress(); err != nil {
					return err
				}
			}
			r.apply(change)
			return nil
		})
		if err != nil {
			return err
		}
		r.settle()
		r.now = p.Last.Time
		if p.Last.Zxid >= run.last {
			r.now = run.to
		}
		for _, l := range r.lines {
			r.touch(l)
		}
	}
	enterRange()
	inHole := len(run.parts) > 0 && run.parts[len(run.parts)-1].Last.Zxid < run.last
	for _, t := range r.openTurns() {
		if inHole {
			t.Gap = Hole
		} else {
			t.End = Open
		}
		r.finish(t)
	}
	return progress()
}

// openTurns lists them in order of arrival.
func (r *replay) openTurns() []*openTurn {
	turns := slices.SortedFunc(maps.Values(r.turns), func(a, b *openTurn) int { return cmp.Compare(a.arrival, b.arrival) })
	return slices.DeleteFunc(slices.Compact(turns), func(t *openTurn) bool { return t.over })
}

// resume goes on after a gap in the logs, with the nodes that are present then.
func (r *replay) resume(present []datadir.Change, now time.Time, gap Gap) {
	stays := map[*openTurn]bool{}
	var newcomers []datadir.Change
	for _, node := range present {
		// A name without a number can have been used again.
		if t := r.turns[node.Path]; t != nil && (node.Time.IsZero() || node.Session == t.Session) {
			stays[t] = true
		} else {
			newcomers = append(newcomers, node)
		}
	}
	for _, t := range r.openTurns() {
		t.Gap = gap
		if !stays[t] {
			r.finish(t)
		}
	}
	maps.DeleteFunc(r.turns, func(_ string, t *openTurn) bool { return t.over })
	clear(r.strays)
	r.now = now
	for _, l := range r.lines {
		l.chargedUntil = now // who waited for whom in the gap is not known
		r.touch(l)
	}
	r.inGap = true
	for _, node := range newcomers {
		if pool, isMutex := kazooPool(node.Path); isMutex {
			r.line(lineKey{pool, KazooSemaphore})
		}
	}
	for _, node := range newcomers {
		if t := r.create(&node); t != nil {
			t.Gap = gap
		}
	}
	r.settle()
	r.inGap = false
}
