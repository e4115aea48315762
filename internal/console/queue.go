package console

import (
	"io"
	"slices"
	"sync"
)

// keyQueue holds typeahead, and turns Ctrl-C into cancellation while a command runs.
type keyQueue struct {
	arrived chan struct{}

	mu         sync.Mutex
	keys       []key
	hungUp     bool
	interrupts []*func()
	lastPaste  int
	// interruptIsKey is set while a window is open.
	interruptIsKey bool

	// While a question is open, earlier keys wait in aside, as does the rest
	// of a paste that had begun.
	aside      []key
	asidePaste int

	// linePaste is the paste that the latest line ended in. linesFollow means that it ended in none, but had whole lines behind it.
	linePaste   int
	linesFollow bool
	// droppedPaste is one whose keys are discarded as they arrive.
	droppedPaste int
}

func (q *keyQueue) push(k key) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lastPaste = max(q.lastPaste, k.paste)
	switch {
	case k.code == keyInterrupt && len(q.interrupts) > 0 && !q.interruptIsKey:
		q.keys, q.aside = nil, nil
		// The innermost comes first, so that a question sees why it ends.
		for _, interrupt := range slices.Backward(q.interrupts) {
			(*interrupt)()
		}
	case k.paste != 0 && k.paste == q.droppedPaste:
	case k.paste != 0 && k.paste == q.asidePaste:
		q.aside = append(q.aside, k)
	default:
		q.keys = append(q.keys, k)
		notify(q.arrived)
	}
}

// hangUp ends the input. Typeahead is dropped, since nobody would see it run.
func (q *keyQueue) hangUp() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.hungUp = true
	notify(q.arrived)
}

// take returns the next key, whose code is keyUnknown if there is none yet.
func (q *keyQueue) take() (key, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.hungUp {
		return key{}, io.EOF
	}
	if len(q.keys) == 0 {
		return key{}, nil
	}
	next := q.keys[0]
	q.keys[0] = key{}
	q.keys = q.keys[1:]
	return next, nil
}

// unread puts a key back at the front.
func (q *keyQueue) unread(k key) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.keys = slices.Insert(q.keys, 0, k)
}

// passInterrupts has Ctrl-C queued like any other key.
func (q *keyQueue) passInterrupts(pass bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.interruptIsKey = pass
}

// onInterrupt has Ctrl-C call interrupt, at once if it was typed ahead.
func (q *keyQueue) onInterrupt(interrupt func()) (forget func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.interrupts = append(q.interrupts, &interrupt)
	for i, k := range slices.Backward(q.keys) {
		if k.code == keyInterrupt {
			q.keys = q.keys[i+1:]
			interrupt()
			break
		}
	}
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.interrupts = slices.DeleteFunc(q.interrupts, func(other *func()) bool { return other == &interrupt })
	}
}

// setAside hides the typeahead until putBack is called.
func (q *keyQueue) setAside() (putBack func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.aside = q.keys
	q.keys = nil
	q.asidePaste = q.lastPaste
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.keys = append(q.aside, q.keys...)
		q.aside = nil
		q.asidePaste = 0
	}
}
