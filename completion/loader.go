package completion

import (
	"context"
	"maps"
	"sync"
	"time"

	"zksh/internal/await"
	"zksh/internal/crash"
)

const (
	// freshFor is how long another client's writes can go unnoticed.
	freshFor    = 3 * time.Second
	loadTimeout = 10 * time.Second
	// pause comes before a read that no Tab asked for. If the line moves on meanwhile, nothing is sent.
	pause = 50 * time.Millisecond
)

// loader reads in the background for the line as it is now, and cancels the reads for earlier ones.
type loader struct {
	// refresh must not block.
	refresh func()

	// mu also guards all that the loads store.
	mu   sync.Mutex
	line string
	// wanted is true for the loads that this line has asked for, and false for those of earlier lines.
	wanted map[*load]bool
	// waiting is set by each answer that is given while a newer one is on its way.
	waiting bool
}

// load is the state of one thing that is read.
type load struct {
	// cancel is set while it is being read.
	cancel context.CancelFunc
	// arrived is zero until the first answer.
	arrived time.Time
}

func (l *load) loading() bool { return l.cancel != nil }
func (l *load) stale() bool   { return !l.loading() && time.Since(l.arrived) > freshFor }

func (l *loader) moveTo(line string) {
	if line != l.line {
		l.line = line
		for earlier := range l.wanted {
			l.wanted[earlier] = false
		}
	}
}

func (l *loader) cancelUnwanted() {
	for state, wanted := range l.wanted {
		if wanted {
			continue
		}
		if state.loading() {
			state.cancel()
			state.cancel = nil
		}
		delete(l.wanted, state)
	}
}

func (l *loader) finish(state *load) {
	*state = load{arrived: time.Now()}
	// On a slow link, a Tab's first answer must not go stale while it waits for its last.
	for other, wanted := range l.wanted {
		if wanted && !other.arrived.IsZero() {
			other.arrived = state.arrived
		}
	}
	l.refresh()
}

// cache holds the answers of one kind, by what was asked.
type cache[V any] struct{ entries map[string]*entry[V] }

type entry[V any] struct {
	load
	value V
}

// get returns what is known. If that is nothing or stale, it starts read, which runs without the lock.
// unasked marks a read that no Tab asked for. It pauses first, and is not repeated until the line changes.
func (c *cache[V]) get(l *loader, key string, unasked bool, read func(context.Context) V) V {
	if c.entries == nil {
		c.entries = map[string]*entry[V]{}
	}
	if c.entries[key] == nil {
		maps.DeleteFunc(c.entries, func(_ string, old *entry[V]) bool { return old.stale() && !l.wanted[&old.load] })
		c.entries[key] = &entry[V]{}
	}
	e := c.entries[key]
	isRepeat := unasked && l.wanted[&e.load]
	l.wanted[&e.load] = true
	if e.stale() && !isRepeat {
		e.start(l, unasked, read)
	}
	l.waiting = l.waiting || e.loading()
	return e.value
}

func (e *entry[V]) start(l *loader, unasked bool, read func(context.Context) V) {
	ctx, cancel := context.WithCancel(context.Background())
	e.cancel = cancel
	crash.Go(func() {
		defer cancel()
		if unasked && await.Sleep(ctx, pause) != nil {
			return
		}
		limited, stop := context.WithTimeout(ctx, loadTimeout)
		defer stop()
		value := read(limited)

		l.mu.Lock()
		defer l.mu.Unlock()
		if ctx.Err() == nil {
			e.value = value
			l.finish(&e.load)
		}
	})
}

// peek returns what is known, and starts nothing.
func (c *cache[V]) peek(key string) (value V) {
	if e := c.entries[key]; e != nil {
		return e.value
	}
	return value
}
