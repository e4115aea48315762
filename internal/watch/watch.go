package watch

import (
	"context"
	"maps"
	"slices"
	"time"

	"zksh/internal/crash"
	"zksh/internal/session"
	"zksh/internal/zpath"
)

// Kind is what a watch looks at.
type Kind int

const (
	Data     Kind = iota // a node's value
	Exists               // as Data, but a one-shot one is also set on a missing node
	Children             // a node's list of children
	Node                 // value and children; always permanent
	Subtree              // the values of a node and of all below it; always permanent
)

func (k Kind) String() string { return [...]string{"data", "exists", "children", "node", "subtree"}[k] }

// HasData reports whether the kind's events carry values.
func (k Kind) HasData() bool { return k != Children }

// HasChildren reports whether the kind's events carry lists of children.
func (k Kind) HasChildren() bool { return k == Children || k == Node }

// Spec describes a watch. Adding one that equals a live one gives that one back.
type Spec struct {
	Path      string
	Kind      Kind
	Permanent bool
	// Unrooted takes Path as the server's own, outside any chroot.
	Unrooted bool
	// Raw asks for the server's notifications one by one, as zkCli shows them: without
	// states, and only once when several raw watches match.
	Raw bool
	// Exclusive keeps the watch apart from equal ones, as one with a hook or a count must be.
	Exclusive bool
	// Note is shown in the list of watches.
	Note string
}

// Sink takes a watch's events, one at a time. It may block: changes then coalesce and are counted.
type Sink func(Event)

// Watch is a watch that the registry keeps armed.
type Watch struct {
	Spec
	ID int

	lane *lane
	root string // Path on the server
	sink Sink
	// signal is set in a trigger, which has no sink.
	signal context.CancelFunc

	alive context.Context
	end   context.CancelCauseFunc

	// Guarded by the lane's mutex.
	live      bool // the first read has been answered, so notifications are news
	started   bool
	emulated  bool // permanent, but kept up with one-shot watches
	stale     bool // must be armed and read again in full
	firedBy   session.EventType
	gapAt     time.Time
	missed    int
	pending   map[string]*tally
	events    int
	lastEvent time.Time

	// Owned by the goroutine that adds the watch until Start, then by the lane's worker.
	nodes map[string]*knownNode
	scans int
	// horizon is a zxid from before the first read. A node older than that is no creation.
	horizon int64
}

// Done is closed when the watch has fired its one shot, been removed or failed.
func (w *Watch) Done() <-chan struct{} { return w.alive.Done() }

// OnEnd has ended called, in a goroutine of its own, once Done is closed.
func (w *Watch) OnEnd(ended func()) {
	context.AfterFunc(w.alive, func() {
		defer crash.Guard()
		ended()
	})
}

// Err says why a watch failed. It is nil for one that is live or ended in the ordinary way.
func (w *Watch) Err() error {
	if err := context.Cause(w.alive); err != context.Canceled {
		return err
	}
	return nil
}

// Activity returns how many changes the watch has reported, and when the last one was.
func (w *Watch) Activity() (events int, last time.Time) {
	w.lane.mu.Lock()
	defer w.lane.mu.Unlock()
	return w.events, w.lastEvent
}

// Start lets the events flow, beginning with a permanent watch's Initial ones. It is separate
// from Add so that the caller can first show the state that Add returned. It reports whether the
// watch is new, rather than an equal one that Add gave back.
func (w *Watch) Start() (isNew bool) {
	w.lane.mu.Lock()
	started := w.started
	w.lane.mu.Unlock()
	if started {
		return false
	}
	if w.Permanent {
		w.reportInitial()
	}
	w.lane.start(w)
	return true
}

func (w *Watch) reportInitial() {
	event := Event{Type: Initial, Time: time.Now(), Opening: true}
	if len(w.nodes) == 0 {
		event.New = &State{}
		w.report(w.root, event)
	}
	if w.Kind == Subtree {
		event.Nodes = len(w.nodes)
	}
	for _, path := range slices.Sorted(maps.Keys(w.nodes)) {
		state := w.nodes[path].State
		event.New = &state
		w.report(path, event)
	}
}

// Remove ends the watch and takes it off the server.
func (w *Watch) Remove() { w.lane.remove(w, nil) }

// report delivers an event unless the watch has ended.
func (w *Watch) report(serverPath string, event Event) {
	if w.alive.Err() == nil {
		w.deliver(serverPath, event)
	}
}

func (w *Watch) deliver(serverPath string, event Event) {
	event.Watch, event.Path = w, zpath.Rebase(serverPath, w.root, w.Path)
	if event.Type.IsChange() && !w.Raw {
		w.lane.mu.Lock()
		w.count(event.Time)
		w.lane.mu.Unlock()
	}
	w.sink(event)
}

func (w *Watch) count(at time.Time) {
	w.events++
	w.lastEvent = at
}

// concerns reports whether a notification on the watch's own path, or below a subtree's, is for it.
func (w *Watch) concerns(notification session.EventType) bool {
	switch notification {
	case session.NodeChildrenChanged:
		return w.Kind.HasChildren() || w.Kind == Subtree && w.emulated
	case session.NodeDataChanged:
		return w.Kind.HasData()
	}
	return true
}

// survivesAbsence reports whether the watch is kept on a node that is missing or unreadable.
func (w *Watch) survivesAbsence() bool { return w.Permanent || w.Kind == Exists }

func (w *Watch) spent() bool { return w.firedBy != 0 }
