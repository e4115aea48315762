package tree

import (
	"context"
	"errors"

	"zksh/internal/crash"
	"zksh/internal/znode"
)

// Node is a node as a walk met it. With Stats, its children are not read at the depth limit.
type Node struct {
	znode.Node
	Path  string
	Depth int // 0 for the walk's root
	// Last means that it is the last of its parent's children.
	Last bool
	// HasExcluded means that it has children that the job excludes. Children does not list them.
	HasExcluded bool
	// Err says why the node could not be read. The walk does not go below it.
	Err error
}

// Ephemeral reports whether the node belongs to a session.
func (n *Node) Ephemeral() bool { return n.Stat.EphemeralOwner != 0 }

// Detail is how much a walk reads of each node. Each includes those before it.
type Detail int

const (
	Names Detail = iota
	Stats
	Values
	ACLs
)

// Scope says what a walk covers.
type Scope struct {
	Root   string
	Detail Detail
	// Levels, if not zero, is how many levels to visit. The root is the first.
	Levels int
	// Round, if not zero, lowers how many nodes are read at a time, which saves memory.
	Round int
	// Order, if set, replaces the order by name among siblings.
	Order func(a, b string) int
	// Except, if set, is the root of a part that Load and Export leave out.
	Except string
	// List, if set, takes the Reader's place in a walk of Names, where listing a node has an effect such as setting a watch.
	// It returns one Listing for each path, is asked about each node only once, and runs on a goroutine of the walker's.
	List func(ctx context.Context, paths []string) ([]Listing, error)
}

// Listing is a node's children, or why they could not be read.
type Listing struct {
	Children []string
	Err      error
}

// Walk visits the nodes depth first: each before its children, and those in order of name.
// Nodes that vanish meanwhile are passed over; a missing root is the error NoNode.
// visit may keep a Node's fields, but not the Node.
func (j Job) Walk(ctx context.Context, scope Scope, visit func(*Node) error) error {
	if scope.Detail == ACLs {
		defer j.AllowBorrowing()()
	}
	ctx, cancel := context.WithCancel(ctx)
	runs := make(chan []*entry, 1)
	var prefetchErr error
	crash.Go(func() {
		defer close(runs)
		prefetchErr = newPrefetcher(j, scope).run(ctx, runs)
	})
	defer func() {
		cancel()
		for range runs {
		}
	}()

	w := walker{Job: j, scope: scope, visit: visit}
	for run := range runs {
		if err := w.complete(ctx, run); err != nil {
			return err
		}
	}
	return prefetchErr
}

// walker takes the prefetcher's nodes in their final order, reads what they still lack, and visits them.
type walker struct {
	Job
	scope   Scope
	visit   func(*Node) error
	visited int
	// cut is the latest node that turned out to be gone or unreadable, which may be after its children were read.
	cut  *entry
	node Node
	// These serve one run at a time, and are kept for their capacity.
	acls   []aclAnswer
	places []int
}

func (w *walker) complete(ctx context.Context, run []*entry) error {
	if err := w.readACLs(ctx, run); err != nil {
		return err
	}
	next := 0
	deliverUpTo := func(end int) (err error) {
		for ; next < end && err == nil; next++ {
			var acl []znode.ACL
			if w.scope.Detail == ACLs {
				if acl, err = w.matchingACL(ctx, run[next], w.acls[next]); err != nil {
					return err
				}
			}
			err = w.deliver(ctx, run[next], acl)
		}
		return err
	}
	// Each value is visited as it arrives, so that large ones never pile up.
	lacking := func(e *entry) bool { return w.scope.Detail > Names && e.found == nil }
	err := w.readWhere(ctx, znode.ReadData, run, lacking, func(place int, node znode.Node, err error) error {
		run[place].found = answerOf(node, err)
		return deliverUpTo(place + 1)
	})
	if err != nil {
		return err
	}
	return deliverUpTo(len(run))
}

func (w *walker) readACLs(ctx context.Context, run []*entry) error {
	if w.scope.Detail != ACLs {
		return nil
	}
	w.acls = append(w.acls[:0], make([]aclAnswer, len(run))...)
	return w.readWhere(ctx, znode.ReadACL, run, func(e *entry) bool { return !e.failed() }, func(place int, node znode.Node, err error) error {
		w.acls[place] = aclAnswerOf(node)
		if err != nil {
			run[place].found = &answer{err: err}
		}
		w.Progress("read", w.visited+place)
		return nil
	})
}

// aclAnswer is an ACL with what tells it from the node's earlier and later ones.
type aclAnswer struct {
	list    []znode.ACL
	czxid   int64
	version int32
}

func aclAnswerOf(node znode.Node) aclAnswer {
	return aclAnswer{node.ACL, node.Stat.Czxid, node.Stat.Aversion}
}

// matchingACL returns the ACL that the entry's value had, and reads both again if it changed between the two reads.
// Otherwise a copy could put an old secret under the open ACL of what replaced it.
func (w *walker) matchingACL(ctx context.Context, e *entry, acl aclAnswer) ([]znode.ACL, error) {
	const maxRereads = 10
	for rereads := 0; w.Live() && !e.failed() && (acl.czxid != e.found.stat.Czxid || acl.version != e.found.stat.Aversion); rereads++ {
		if rereads == maxRereads {
			return nil, &znode.Error{Code: znode.BadVersion, Path: e.path, Detail: "Its ACL keeps changing, so it cannot be read together with the value."}
		}
		for _, kind := range []znode.ReadKind{znode.ReadData, znode.ReadACL} {
			err := w.Reader.ReadEach(ctx, []znode.Read{{Kind: kind, Path: e.path}}, func(_ int, node znode.Node, err error) error {
				if kind == znode.ReadData || err != nil {
					e.found = answerOf(node, err)
				} else {
					acl = aclAnswerOf(node)
				}
				return nil
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return acl.list, nil
}

// readWhere reads the wanted entries of a run, and visits each answer with its entry's place in the run.
func (w *walker) readWhere(ctx context.Context, kind znode.ReadKind, run []*entry, wanted func(*entry) bool, visit znode.Visit) error {
	w.places = w.places[:0]
	for place, e := range run {
		if wanted(e) {
			w.places = append(w.places, place)
		}
	}
	if len(w.places) == 0 {
		return nil
	}
	reads := make([]znode.Read, len(w.places))
	for i, place := range w.places {
		reads[i] = znode.Read{Kind: kind, Path: run[place].path}
	}
	return w.Reader.ReadEach(ctx, reads, func(i int, node znode.Node, err error) error { return visit(w.places[i], node, err) })
}

func (w *walker) deliver(ctx context.Context, e *entry, acl []znode.ACL) error {
	node := &w.node
	*node = Node{Path: e.path, Depth: int(e.depth), Last: e.index+1 == e.parent.children().to}
	if e.found != nil {
		node.Node = znode.Node{Data: e.found.data, Stat: e.found.stat, Kind: e.found.kind, TTL: e.found.ttl}
		node.Err = e.found.err
		e.found = nil
	}
	node.ACL = acl
	if w.cut != nil && e.depth > w.cut.depth {
		return nil
	}
	w.cut = nil
	switch gone := errors.Is(node.Err, znode.NoNode); {
	case e.depth == 0 && (gone || errors.Is(node.Err, znode.NotSaved)):
		return node.Err
	case gone:
		w.cut = e
		return nil
	case node.Err != nil:
		w.cut = e
	case e.branch != nil:
		node.Children, node.HasExcluded = e.branch.names, e.branch.hasExcluded
	}
	// Looking at the clock for every small node would cost more than visiting it.
	const checkEvery, smallValue = 64, 4 << 10
	w.visited++
	if w.visited%checkEvery == 0 || w.Rate > 0 || len(node.Data) > smallValue {
		w.Progress("read", w.visited)
		if err := context.Cause(ctx); err != nil {
			return err
		}
	}
	return w.visit(node)
}
