package lock

import (
	"cmp"
	"slices"
	"time"

	"zksh/internal/zpath"
)

// Self is the Name of a contender that is the lock's own node.
const Self = "."

// Doubt is the reason why a holder may not be one.
type Doubt int

const (
	NoDoubt Doubt = iota
	// LaterStray: it holds only if its turn had come before a stray was created.
	LaterStray
	// OtherRecipeAhead: it may be waiting for a contender of another recipe.
	OtherRecipeAhead
	// UnknownLayout: the node may have nothing to do with a lock.
	UnknownLayout
	// InParentQueue: the lock's own node is named like a contender of its parent.
	InParentQueue
	// BehindKazooReader: kazoo's Lock passes readers and its WriteLock waits for them, but their nodes are alike.
	BehindKazooReader
	// UnderOwnWriteLock: Curator grants the read lock at once to the writer's thread, but not to another of its session.
	UnderOwnWriteLock
)

// hangsOnWatch reports the doubts that a server's list of watches settles: only a waiter has one.
func (d Doubt) hangsOnWatch() bool { return d == BehindKazooReader || d == UnderOwnWriteLock }

// Contender is one holder or waiter.
type Contender struct {
	entry
	node
	Verdict
	// Name is the node's path from the lock's: its name, after a folder in a semaphore, or Self. Node is the whole path.
	Name, Node string
	Holder     bool
	Doubt      Doubt
	// Granted is when a holder got the lock. It is zero unless that is known, since the servers store no grant.
	Granted time.Time

	// ahead holds the nodes of which its client watches one while it waits. It is empty if we cannot tell.
	ahead []string
	// aheadFromStart means that no node has left between it and the one before it.
	aheadFromStart bool
	// settled means that the servers' watches have removed its doubt.
	settled bool
	// asks marks the waiter that wants to know why it waits.
	asks bool
}

// Session is 0 for a persistent node, and for one whose owner we may not read.
func (c Contender) Session() int64 { return c.Stat.EphemeralOwner }

// Queued is when its node was made.
func (c Contender) Queued() time.Time { return time.UnixMilli(c.Stat.Ctime) }

// SurelyHolds leaves out a holder in doubt.
func (c Contender) SurelyHolds() bool { return c.Holder && c.Doubt == NoDoubt }

// Queue is the state of a lock at one Time.
type Queue struct {
	Path string
	Time time.Time
	// Contenders are in their recipe's order. Recipes that do not see each other follow one another.
	Contenders []Contender
	// BlockingStrays are the strays that Curator waits for, because their names sort before the numbers.
	BlockingStrays []string
	// Mixed means that some contenders do not see the others.
	Mixed      bool
	Overflowed bool
	// Semaphore is the recipe of a semaphore, or "".
	Semaphore Recipe
	// Nested means that a child has children, so there may be locks further down.
	Nested bool

	// folders are the paths of the parents of its nodes.
	folders []string
}

// Holders returns the contenders that hold the lock, or may.
func (q Queue) Holders() []Contender {
	return slices.DeleteFunc(slices.Clone(q.Contenders), func(c Contender) bool { return !c.Holder })
}

// Waiters returns the others.
func (q Queue) Waiters() []Contender {
	return slices.DeleteFunc(slices.Clone(q.Contenders), func(c Contender) bool { return c.Holder })
}

// SurestHolders leaves out the holders that we know less about than others: those in doubt,
// and those of an election, which we recognise only by a number.
func (q Queue) SurestHolders() []Contender {
	holders := q.Holders()
	for _, lessSure := range []func(Contender) bool{
		func(c Contender) bool { return c.Recipe == Unknown },
		func(c Contender) bool { return c.Doubt != NoDoubt },
		func(c Contender) bool { return c.Recipe == Election },
	} {
		if rest := slices.DeleteFunc(slices.Clone(holders), lessSure); len(rest) > 0 {
			holders = rest
		}
	}
	return holders
}

// Recognised reports whether some contender has a known recipe.
func (q Queue) Recognised() bool {
	return slices.ContainsFunc(q.Contenders, func(c Contender) bool { return c.Recipe != Unknown })
}

// Recipes lists the contenders' recipes, each once.
func (q Queue) Recipes() []Recipe {
	var recipes []Recipe
	for _, contender := range q.Contenders {
		if !slices.Contains(recipes, contender.Recipe) {
			recipes = append(recipes, contender.Recipe)
		}
	}
	return recipes
}

// Index returns the place of the contender whose node has that whole path, or -1.
func (q Queue) Index(node string) int {
	return slices.IndexFunc(q.Contenders, func(c Contender) bool { return c.Node == node })
}

// newQueue orders the contenders. One that has gone since the listing is left out.
func newQueue(l listing, nodes nodeSet, now time.Time) Queue {
	q := Queue{Path: l.path, Time: now, Semaphore: l.semaphore}
	if own, found := nodes[l.path]; found && l.stat.EphemeralOwner != 0 {
		q.Contenders = []Contender{ownHolder(l.path, own)}
		return q
	}
	unchanged := true
	for _, f := range l.folders() {
		q.folders = append(q.folders, f.path)
		children := q.readEntries(f, nodes)
		unchanged = unchanged && len(children) == len(f.names)
		families := familiesOf(children)
		if len(families) == 0 && !f.holdsLeases && l.semaphore != KazooSemaphore {
			families = []Recipe{CuratorMutex} // to find the strays that would block it
		}
		for _, family := range families {
			q.add(f, sortEntries(family, children), nodes)
		}
	}
	slices.Sort(q.BlockingStrays)
	q.BlockingStrays = slices.Compact(q.BlockingStrays)
	q.relateFamilies()
	for i := range q.Contenders {
		c := &q.Contenders[i]
		if unchanged && c.grantedOnArrival(l) {
			c.Granted = c.Queued()
		}
	}
	return q
}

func (q *Queue) readEntries(f folder, nodes nodeSet) []entry {
	var children []entry
	for _, name := range f.names {
		path := zpath.Child(f.path, name)
		n, found := nodes[path]
		if !found {
			continue
		}
		child := recognise(name).withNode(n)
		if q.Semaphore == KazooSemaphore && f.holdsLeases && isKazooLease(name) {
			child.Form = Form{KazooSemaphore, Lease}
		}
		children = append(children, child)
		ownFolder := q.Semaphore == CuratorSemaphore && isCuratorFolder(path)
		if n.Stat.NumChildren > 0 && !ownFolder {
			q.Nested = true
		}
	}
	return children
}

// grantedOnArrival reports whether the stat of the lock's path proves that a holder has not waited.
func (c Contender) grantedOnArrival(l listing) bool {
	if !c.SurelyHolds() || c.Unreadable || l.semaphore == CuratorSemaphore {
		return false
	}
	nobodyHasLeft := l.stat.Cversion == l.stat.NumChildren
	nothingSinceItCame := l.stat.Pzxid == c.Stat.Czxid
	// The recipes without numbers make a node only to hold.
	firstOrUnnumbered := c.sequence == 0
	return firstOrUnnumbered || nobodyHasLeft || nothingSinceItCame
}

// add appends the contenders of one family.
func (q *Queue) add(f folder, sorted sortedEntries, nodes nodeSet) {
	paths := make([]string, len(sorted))
	for i, e := range sorted {
		paths[i] = zpath.Child(f.path, e.name)
	}
	var strays []node
	for _, name := range sorted.blockingStrays() {
		path := zpath.Child(f.path, name)
		q.BlockingStrays = append(q.BlockingStrays, nameIn(q.Path, path))
		strays = append(strays, nodes[path])
	}
	holds := sorted.holders()
	holdsButForStrays := slices.DeleteFunc(slices.Clone(sorted), entry.stray).holders()
	watched := sorted.watchedNodes(paths)
	var firstWriter *Contender
	for i, e := range sorted {
		if e.stray() {
			continue
		}
		atFront := holdsButForStrays[0]
		holdsButForStrays = holdsButForStrays[1:]
		q.Overflowed = q.Overflowed || e.overflowed()
		c := Contender{entry: e, node: nodes[paths[i]], Name: nameIn(q.Path, paths[i]), Node: paths[i], ahead: watched[i]}
		c.aheadFromStart = i > 0 && sorted[i-1].sequence == e.sequence-1 && e.Kind != Read
		switch {
		case e.Recipe == Unknown:
			c.Holder, c.Doubt = true, UnknownLayout
		case f.holdsMutexes:
			c.Form = Form{q.Semaphore, Lease}
			if atFront && q.demoteLeaseOf(c) {
				continue // that lease is the same contender
			}
		case holds[i] || e.Kind == Lease:
			c.Holder = true
		case atFront && c.olderThanAll(strays):
			// A holder does not list the queue again, so a later stray does not take the lock from it.
			c.Holder, c.Doubt = true, LaterStray
		case e.Form == Form{Kazoo, Mutex} && firstWriter == nil:
			c.Holder, c.Doubt = true, BehindKazooReader
		case e.Form == Form{CuratorReadWrite, Read} && firstWriter.holdsFor(c.Session()):
			c.Holder, c.Doubt = true, UnderOwnWriteLock
		}
		if firstWriter == nil && e.excludesReaders() {
			firstWriter = new(c)
		}
		q.Contenders = append(q.Contenders, c)
	}
}

func (c Contender) olderThanAll(others []node) bool {
	return !slices.ContainsFunc(others, func(other node) bool { return other.Stat.Czxid < c.Stat.Czxid })
}

func (c *Contender) holdsFor(session int64) bool {
	return c != nil && c.Holder && session != 0 && c.Session() == session
}

// relateFamilies corrects the holders that wait, or may wait, for a contender of another family.
func (q *Queue) relateFamilies() {
	families := map[Recipe]bool{}
	for _, c := range q.Contenders {
		families[c.Recipe.family()] = true
	}
	if len(families) < 2 {
		return
	}
	q.Mixed = len(families) > 2 || !families[Unknown]
	oneQueue := false
	for i := range q.Contenders {
		c := &q.Contenders[i]
		if q.Mixed {
			c.ahead = nil // it may watch a node of the other recipe
		}
		if !c.Holder || c.Recipe == Unknown {
			continue
		}
		for _, other := range q.Contenders {
			if other.Recipe.family() == c.Recipe.family() {
				continue
			}
			surely, perhaps := c.waitsForOther(other.entry)
			if surely {
				c.Holder, c.Doubt = false, NoDoubt
				oneQueue = true
				break
			}
			if perhaps {
				c.Doubt = OtherRecipeAhead
			}
		}
	}
	if oneQueue {
		slices.SortStableFunc(q.Contenders, func(a, b Contender) int { return cmp.Compare(a.sequence, b.sequence) })
	}
}

// demoteLeaseOf marks as waiting the lease that the holder of the mutex of Curator's semaphore has made.
// The limit is stored nowhere, but Curator keeps the mutex until its new lease is within it.
// That lease is the newest: an older one of the same session is another thread's.
func (q *Queue) demoteLeaseOf(mutexHolder Contender) (found bool) {
	for i, lease := range slices.Backward(q.Contenders) {
		if lease.Form != (Form{CuratorSemaphore, Lease}) {
			continue
		}
		found = lease.Stat.Czxid > mutexHolder.Stat.Czxid && lease.Session() == mutexHolder.Session()
		if found {
			q.Contenders[i].Holder = false
		}
		break
	}
	return found
}

func familiesOf(children []entry) []Recipe {
	var families []Recipe
	for _, e := range children {
		if family := e.Recipe.family(); !e.stray() && !slices.Contains(families, family) {
			families = append(families, family)
		}
	}
	slices.Sort(families)
	return families
}

// ownHolder is the contender of a lock that is one ephemeral node.
func ownHolder(path string, own node) Contender {
	self := Contender{entry: entry{Form: Form{Ephemeral, Mutex}}, node: own, Name: Self, Node: path, Holder: true}
	if name := zpath.Base(path); MayContend(name) && name != hadoopLockName {
		self.Doubt = InParentQueue
	} else if !own.Unreadable {
		self.Granted = self.Queued()
	}
	return self
}
