package lock

import (
	"context"
	"errors"
	"math"
	"slices"

	"zksh/internal/session"
	"zksh/internal/zpath"
)

// Curator's semaphore keeps its nodes one level down: a mutex in one folder guards the leases in the other.
const (
	leasesFolder = "leases"
	mutexFolder  = "locks"
)

// Contender is one holder or waiter.
type Contender struct {
	Form
	// Name is the node's path from the lock's: its name, after a folder in a semaphore.
	Name   string
	Holder bool
	// Unsure marks a holder that waits for ever instead, if its turn had not come before a stray did.
	Unsure bool
	Data   []byte
	// Stat is zero, and Data nil, if Unreadable.
	Stat       session.Stat
	Unreadable bool

	// obstructed means that only strays stand before it.
	obstructed bool
}

// Queue is a lock as one look found it.
type Queue struct {
	Path string
	// Contenders are in their recipe's order. Recipes that do not see each other follow one another.
	Contenders []Contender
	// Obstacles are the children that are no contenders, but that Curator waits for.
	Obstacles []string
	// Mixed means that some contenders do not see the others.
	Mixed      bool
	Overflowed bool
	Semaphore  bool
}

// Holders returns the contenders that hold the lock.
func (q Queue) Holders() []Contender {
	return slices.DeleteFunc(slices.Clone(q.Contenders), func(c Contender) bool { return !c.Holder })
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

// Node returns the whole path of a contender's node.
func (q Queue) Node(c Contender) string { return zpath.Child(q.Path, c.Name) }

// listing is the names that make up one lock.
type listing struct {
	path     string
	children []string
	// leases and gate are the children of a semaphore's folders.
	leases, gate []string
}

func isSemaphore(children, leases []string) bool {
	return slices.ContainsFunc(leases, func(name string) bool { return recognise(name).Recipe == CuratorSemaphore }) ||
		len(leases) == 0 && slices.Equal(children, []string{leasesFolder, mutexFolder})
}

// Inspect reads the queue at path.
func Inspect(ctx context.Context, s *session.Session, path string) (Queue, error) {
	parent, err := s.Children(ctx, path)
	if err != nil {
		return Queue{}, err
	}
	found := listing{path: path, children: parent.Children}
	if slices.Contains(found.children, leasesFolder) {
		folders := []*[]string{&found.leases, &found.gate}
		reads := []session.Read{
			{Kind: session.ReadNames, Path: zpath.Child(path, leasesFolder)},
			{Kind: session.ReadNames, Path: zpath.Child(path, mutexFolder)},
		}
		err := s.ReadEach(ctx, reads, func(i int, node session.Node, err error) error {
			*folders[i] = node.Children
			if errors.Is(err, session.NoNode) {
				return nil
			}
			return err
		})
		if err != nil {
			return Queue{}, err
		}
	}
	queues, err := inspectAll(ctx, s, []listing{found})
	if err != nil {
		return Queue{}, err
	}
	return queues[0], nil
}

// inspectAll reads every contender's node in one batched pass. One that has gone since the listing is left out.
func inspectAll(ctx context.Context, s *session.Session, listings []listing) ([]Queue, error) {
	var reads []session.Read
	for _, l := range listings {
		for folder, names := range l.folders {
			for _, name := range names {
				if IsContender(name) {
					reads = append(reads, session.Read{Kind: session.ReadData, Path: zpath.Child(l.path, folder+name)})
				}
			}
		}
	}
	nodes := make(map[string]Contender, len(reads))
	err := s.ReadEach(ctx, reads, func(i int, node session.Node, err error) error {
		switch {
		case errors.Is(err, session.NoNode):
		case err == nil, errors.Is(err, session.NoAuth):
			nodes[reads[i].Path] = Contender{Data: node.Data, Stat: node.Stat, Unreadable: err != nil}
		default:
			return err
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	queues := make([]Queue, len(listings))
	for i, l := range listings {
		queues[i] = l.queue(nodes)
		if err := queues[i].dateObstacles(ctx, s); err != nil {
			return nil, err
		}
	}
	return queues, nil
}

// folders yields the lock's lists of names, each with what stands before them in a Contender's Name.
func (l listing) folders(yield func(folder string, names []string) bool) {
	if yield("", l.children) && isSemaphore(l.children, l.leases) && yield(leasesFolder+"/", l.leases) {
		yield(mutexFolder+"/", l.gate)
	}
}

// queue orders the contenders, whose nodes are given by path.
func (l listing) queue(nodes map[string]Contender) Queue {
	q := Queue{Path: l.path, Semaphore: isSemaphore(l.children, l.leases)}
	for folder, names := range l.folders {
		children := slices.DeleteFunc(recogniseAll(names), func(e entry) bool {
			_, present := nodes[zpath.Child(l.path, folder+e.name)]
			return !e.stray() && !present
		})
		families := familiesOf(children)
		if len(families) == 0 && folder != leasesFolder+"/" {
			families = []Recipe{CuratorMutex} // for what would be in its way
		}
		for _, family := range families {
			q.add(folder, arrange(family, children), nodes)
		}
	}
	slices.Sort(q.Obstacles)
	q.Obstacles = slices.Compact(q.Obstacles)
	q.Mixed = slices.ContainsFunc(q.Contenders, func(c Contender) bool { return c.Recipe.family() != q.Contenders[0].Recipe.family() })
	return q
}

func (q *Queue) add(folder string, arranged line, nodes map[string]Contender) {
	for _, name := range arranged.obstacles() {
		q.Obstacles = append(q.Obstacles, folder+name)
	}
	holds := arranged.holders()
	butForStrays := slices.DeleteFunc(slices.Clone(arranged), entry.stray).holders()
	for i, e := range arranged {
		if e.stray() {
			continue
		}
		first := butForStrays[0]
		butForStrays = butForStrays[1:]
		q.Overflowed = q.Overflowed || e.overflowed()
		contender := nodes[zpath.Child(q.Path, folder+e.name)]
		contender.Form, contender.Name = e.Form, folder+e.name
		if folder != mutexFolder+"/" {
			contender.Holder, contender.obstructed = holds[i] || e.Kind == Lease, first && !holds[i]
		} else if contender.Form = (Form{CuratorSemaphore, Lease}); first && q.demoteLeaseOf(contender) {
			continue // that lease stands for it
		}
		q.Contenders = append(q.Contenders, contender)
	}
}

// dateObstacles finds the contenders that are older than every stray in their way.
// A holder does not look at the queue again, so a stray that comes later takes nothing from it.
func (q *Queue) dateObstacles(ctx context.Context, s *session.Session) error {
	if !slices.ContainsFunc(q.Contenders, func(c Contender) bool { return c.obstructed }) {
		return nil
	}
	reads := make([]session.Read, len(q.Obstacles))
	for i, name := range q.Obstacles {
		reads[i] = session.Read{Kind: session.ReadStat, Path: zpath.Child(q.Path, name)}
	}
	oldest := int64(math.MaxInt64)
	err := s.ReadEach(ctx, reads, func(_ int, node session.Node, err error) error {
		if err == nil {
			oldest = min(oldest, node.Stat.Czxid)
		}
		return nil
	})
	for i := range q.Contenders {
		if c := &q.Contenders[i]; c.obstructed && c.Stat.Czxid < oldest {
			c.Holder, c.Unsure = true, true
		}
	}
	return err
}

// demoteLeaseOf marks as waiting the lease that the holder of a semaphore's mutex has made.
// The limit is stored nowhere, but Curator keeps the mutex until its new lease is within it.
func (q *Queue) demoteLeaseOf(gatekeeper Contender) (found bool) {
	for i := range q.Contenders {
		lease := &q.Contenders[i]
		if lease.Kind == Lease && lease.Stat.Czxid > gatekeeper.Stat.Czxid && lease.Stat.EphemeralOwner == gatekeeper.Stat.EphemeralOwner {
			lease.Holder, found = false, true
		}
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
