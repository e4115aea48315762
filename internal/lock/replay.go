package lock

import (
	"bytes"
	"slices"
	"time"

	"zksh/internal/datadir"
	"zksh/internal/zpath"
)

// replay follows the queues of locks through the creates and deletes of their nodes.
type replay struct {
	scope Scope
	// chargeFrom is when waiting starts to count against the holders.
	chargeFrom time.Time
	lines      map[lineKey]*line
	// families counts the lines of each lock, and strays the children that block Curator there.
	families, strays map[string]int
	// turns holds the open turns by the paths of their nodes.
	turns    map[string]*openTurn
	arrivals int
	onArrive func(*openTurn)
	// changed are the lines of the current transaction. Nobody is granted in the middle of one.
	changed []*line
	now     time.Time
	// inGap means that what is applied has happened at some time before now, which the logs lack.
	inGap bool
}

type lineKey struct {
	path   string
	family Recipe
}

// line is the contenders of one lock that see each other.
type line struct {
	lineKey
	holders, waiters []*openTurn
	// charge is the waiting that a holder would have caused, had it held from the start until chargedUntil.
	charge       time.Duration
	chargedUntil time.Time
}

// openTurn is a turn while it is replayed.
type openTurn struct {
	Turn
	entry   entry
	line    *line
	arrival int
	// lease is the path of the lease that a semaphore's waiter has made.
	lease string
	// chargeAtGrant is the line's charge when it became a holder.
	chargeAtGrant time.Duration
	over          bool
}

func newReplay(scope Scope, chargeFrom time.Time) *replay {
	return &replay{
		scope: scope, chargeFrom: chargeFrom, onArrive: func(*openTurn) {},
		lines: map[lineKey]*line{}, families: map[string]int{}, strays: map[string]int{}, turns: map[string]*openTurn{},
	}
}

func (r *replay) apply(change *datadir.Change) {
	r.now = change.Time
	switch change.Op {
	case datadir.Create:
		r.create(change)
	case datadir.Delete:
		r.delete(change)
	}
}

// blocksCurator reports a stray that sorts before every number.
func blocksCurator(name string) bool { return name < firstNumber && !IsContender(name) }

// loggedEntry recognises a name, and gives it its number as its key.
func loggedEntry(name string, ephemeral bool) entry {
	e := recognise(name)
	if e.stray() && ephemeral {
		e = e.asEphemeral()
	}
	if e.Recipe != Unknown && e.Recipe != HadoopElector {
		e.key = name[max(len(name)-len(firstNumber), 0):]
	}
	return e
}

// create returns the turn that the node belongs to, or nil.
func (r *replay) create(change *datadir.Change) *openTurn {
	parent, name := zpath.Parent(change.Path), zpath.Base(change.Path)
	if blocksCurator(name) {
		r.strays[parent]++
	}
	e := loggedEntry(name, change.Ephemeral)
	if change.Ephemeral && r.scope.names(change.Path) {
		return r.arrive(change, change.Path, entry{Form: Form{Ephemeral, Mutex}})
	}
	if e.stray() {
		return nil
	}
	above := zpath.Parent(parent)
	folder := zpath.Base(parent)
	pool, inKazooMutex := kazooPool(parent)
	switch {
	case e.Recipe == CuratorSemaphore && folder == leasesFolder:
		r.becomeSemaphore(above)
		return r.makeLease(change, above, CuratorSemaphore)
	case e.Recipe == CuratorMutex && folder == mutexFolder && r.lines[lineKey{above, CuratorSemaphore}] != nil:
		e.Form = Form{CuratorSemaphore, Lease}
		return r.arrive(change, above, e)
	case e.Recipe == Kazoo && inKazooMutex:
		e.Form = Form{KazooSemaphore, Lease}
		return r.arrive(change, pool, e)
	case isKazooLease(name) && r.lines[lineKey{parent, KazooSemaphore}] != nil:
		return r.makeLease(change, parent, KazooSemaphore)
	case e.Recipe == Unknown && !r.scope.names(parent):
		return nil
	}
	return r.arrive(change, parent, e)
}

func (r *replay) line(key lineKey) *line {
	l := r.lines[key]
	if l == nil {
		l = &line{lineKey: key}
		r.lines[key] = l
		r.families[key.path]++
	}
	r.touch(l)
	return l
}

// touch charges a line's holders up to now. It comes before each change to the line.
func (r *replay) touch(l *line) {
	from := l.chargedUntil
	if from.Before(r.chargeFrom) {
		from = r.chargeFrom
	}
	if len(l.holders) > 0 && r.now.After(from) {
		l.charge += r.now.Sub(from) * time.Duration(len(l.waiters)) / time.Duration(len(l.holders))
	}
	l.chargedUntil = r.now
	if len(r.changed) == 0 || r.changed[len(r.changed)-1] != l {
		r.changed = append(r.changed, l)
	}
}

func (r *replay) arrive(change *datadir.Change, lock string, e entry) *openTurn {
	l := r.line(lineKey{lock, e.Recipe.family()})
	t := &openTurn{entry: e, line: l, arrival: r.arrivals, Turn: Turn{
		Form: e.Form, Path: lock, Name: nameIn(lock, change.Path), Session: change.Session, Client: change.Client,
		Data: bytes.Clone(change.Data), Queued: change.Time,
		Unsure: e.Recipe == Unknown || e.overflowed() || r.families[lock] > 1,
	}}
	r.arrivals++
	r.turns[change.Path] = t
	r.onArrive(t)

	// A node of an earlier number comes late only as a writer's own read lock, or from a snapshot.
	place := len(l.waiters)
	for place > 0 && l.waiters[place-1].entry.key > e.key {
		place--
	}
	l.waiters = slices.Insert(l.waiters, place, t)
	ownsWriteLock := func(holder *openTurn) bool { return holder.Kind == Write && holder.Session == t.Session }
	if e.Form == (Form{CuratorReadWrite, Read}) && len(l.holders) > 0 && ownsWriteLock(l.holders[0]) {
		t.Unsure = t.Unsure || l.holders[0].entry.key != e.key // another thread of the session would wait
		r.grant(t)
	}
	return t
}

// becomeSemaphore moves the queue of Curator's inner mutex to its semaphore. Until a lease is made, it looks like any mutex.
func (r *replay) becomeSemaphore(path string) {
	inner := r.lines[lineKey{zpath.Child(path, mutexFolder), CuratorMutex}]
	if inner == nil {
		return
	}
	l := r.line(lineKey{path, CuratorSemaphore})
	for _, t := range slices.Concat(inner.holders, inner.waiters) {
		t.Form, t.line = Form{CuratorSemaphore, Lease}, l
		t.Path, t.Name = path, mutexFolder+"/"+t.Name
		t.Held, t.Granted = false, time.Time{}
		t.HeldFrom = time.Time{}
		l.waiters = append(l.waiters, t)
	}
	inner.holders, inner.waiters = nil, nil
	r.touch(inner)
}

// makeLease gives a lease to the waiter that has the semaphore's mutex. It is granted when it lets go of that.
func (r *replay) makeLease(change *datadir.Change, lock string, recipe Recipe) *openTurn {
	l := r.line(lineKey{lock, recipe})
	if len(l.waiters) > 0 && l.waiters[0].Session == change.Session && l.waiters[0].lease == "" {
		t := l.waiters[0]
		t.lease, t.Name = change.Path, nameIn(lock, change.Path)
		r.turns[change.Path] = t
		return t
	}
	t := r.arrive(change, lock, entry{Form: Form{recipe, Lease}})
	t.lease = change.Path
	r.grant(t)
	return t
}

func (r *replay) grant(t *openTurn) {
	l := t.line
	l.waiters = without(l.waiters, t)
	l.holders = append(l.holders, t)
	t.Held, t.chargeAtGrant = true, l.charge
	t.HeldFrom = r.now
	switch {
	case !r.inGap:
		t.Granted = r.now
	case t.entry.sequence == 0 && t.Kind != Lease:
		t.Granted = t.Queued // the first ever, or of a recipe that makes a node only to hold
	}
}

// without is quick for the first of a long line, which is the usual one to leave.
func without(turns []*openTurn, t *openTurn) []*openTurn {
	switch at := slices.Index(turns, t); at {
	case -1:
		return turns
	case 0:
		turns[0] = nil
		return turns[1:]
	default:
		return slices.Delete(turns, at, at+1)
	}
}

func (r *replay) delete(change *datadir.Change) {
	if parent := zpath.Parent(change.Path); r.strays[parent] > 0 && blocksCurator(zpath.Base(change.Path)) {
		r.strays[parent]--
		for _, l := range r.lines {
			if l.path == parent {
				r.touch(l)
			}
		}
	}
	t := r.turns[change.Path]
	delete(r.turns, change.Path)
	if t == nil || t.over {
		return
	}
	r.touch(t.line)
	if t.lease != "" && t.lease != change.Path && change.Cause != datadir.SessionEnd {
		r.grant(t)
		return
	}
	switch {
	case change.Cause == datadir.SessionEnd:
		t.Session, t.End = change.Session, Closed
		if change.Expired {
			t.End = Expired
		}
	case t.Session == 0: // older than the logs, so we cannot tell whether its owner deleted it
	case t.Session != change.Session:
		t.End, t.BrokenBy = Broken, change.Session
	case t.Held:
		t.End = Released
	default:
		t.End = GaveUp
	}
	t.Ended = r.now
	r.finish(t)
}

// finish takes a turn out of its line, which has been touched.
func (r *replay) finish(t *openTurn) {
	l := t.line
	if t.Held {
		t.CausedWait = l.charge - t.chargeAtGrant
		l.holders = without(l.holders, t)
	} else {
		l.waiters = without(l.waiters, t)
	}
	t.SeenUntil, t.over = r.now, true
}

// settle ends a transaction: it grants the lock to those whose turn has come.
func (r *replay) settle() {
	for _, l := range r.changed {
		for len(l.waiters) > 0 && r.mayGrant(l.waiters[0]) {
			t := l.waiters[0]
			r.grant(t)
			if t.Form == (Form{Kazoo, Read}) && slices.ContainsFunc(l.waiters, func(w *openTurn) bool { return w.Kind == Mutex }) {
				t.Unsure = true // kazoo 2.8 makes it wait for that later writer too
			}
		}
		if len(l.holders)+len(l.waiters) == 0 && r.lines[l.lineKey] == l {
			delete(r.lines, l.lineKey)
			r.families[l.path]--
			if r.families[l.path] == 0 {
				delete(r.families, l.path)
			}
		}
	}
	r.changed = r.changed[:0]
}

func (r *replay) mayGrant(t *openTurn) bool {
	l := t.line
	if t.Kind == Lease || l.family.countsStrays() && r.strays[l.path] > 0 {
		return false
	}
	for _, holder := range l.holders {
		if holder.entry.blocks(t.entry) {
			// kazoo's plain Lock passes readers. We take the node for that of its WriteLock, which waits.
			t.Unsure = t.Unsure || t.Recipe == Kazoo && holder.Kind == Read
			return false
		}
	}
	return true
}
