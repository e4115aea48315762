package journal

import (
	"context"
	"errors"
	"slices"
	"strings"

	"zksh/internal/session"
	"zksh/internal/znode"
)

const sequenceDigits = 10

// attempt is one try at a write.
type attempt struct {
	// asked are the caller's steps. steps are those to send, tied to the versions that were saved.
	asked, steps []znode.Step
	nodes        []*touched
	// number is 0 while nothing of it is in the entry. start and end are its place there, if it has one to itself.
	number     int
	start, end int64
}

// touched is what the steps of a write do to one node.
type touched struct {
	path string
	// first is the index of the first step on it.
	first               int
	existed, sequential bool
	deleted, restorable bool
	newACL, newValue    bool
	remade              bool
	value               []byte
	// acl is filled in before the value is read.
	acl    znode.Node
	aclErr error
}

// newAttempt sums the steps up by node. It leaves out probes and scratch nodes, and any other node that is made and deleted again.
func newAttempt(steps []znode.Step) *attempt {
	a := &attempt{asked: steps, steps: steps}
	byPath := map[string]*touched{}
	for i, step := range steps {
		if step.Purpose != znode.Change || step.Kind == znode.StepCheck {
			continue
		}
		path := step.Node.Path
		node := byPath[path]
		if node == nil || step.Node.Sequential {
			node = &touched{path: path, first: i, existed: step.Kind != znode.StepCreate, sequential: step.Node.Sequential}
			a.nodes = append(a.nodes, node)
		}
		if !node.sequential {
			byPath[path] = node
		}
		node.take(step)
	}
	a.nodes = slices.DeleteFunc(a.nodes, func(node *touched) bool { return !node.existed && node.deleted })
	return a
}

func (t *touched) take(step znode.Step) {
	t.deleted = step.Kind == znode.StepDelete
	t.newACL = step.Kind == znode.StepSetACL
	if step.Kind == znode.StepCreate {
		t.remade = true
	}
	if step.Kind == znode.StepCreate || step.Kind == znode.StepSet {
		t.newValue, t.value = true, step.Node.Data
	}
}

// refusedForOurVersion returns the step that failed on a version which the journal has put there.
func (a *attempt) refusedForOurVersion(err error) (index int, found bool) {
	refusal, ok := errors.AsType[*znode.StepError](err)
	if !ok || !errors.Is(err, znode.BadVersion) {
		return 0, false
	}
	return refusal.Index, a.steps[refusal.Index].Version != a.asked[refusal.Index].Version
}

// readChanges reads what the attempts replace, and hands over each change as its value arrives.
func readChanges(ctx context.Context, s *session.Session, attempts []*attempt, save func(*attempt, nodeChange) error) error {
	var owners []*attempt
	var old []*touched
	var paths []string
	for _, a := range attempts {
		a.steps = slices.Clone(a.asked)
		for _, node := range a.nodes {
			if node.existed {
				owners = append(owners, a)
				old = append(old, node)
				paths = append(paths, node.path)
			}
		}
	}
	err := readACLsThenValues(ctx, s, paths, func(kind znode.ReadKind, i int, found znode.Node, err error) error {
		if kind == znode.ReadACL {
			old[i].acl, old[i].aclErr = found, err
			return nil
		}
		if state := owners[i].tie(old[i], found, err); state != nil {
			return save(owners[i], old[i].change(s, state))
		}
		return nil
	})
	for _, a := range attempts {
		for i := 0; i < len(a.nodes) && err == nil; i++ {
			if node := a.nodes[i]; !node.existed {
				err = save(a, node.change(s, nil))
			}
		}
	}
	return err
}

// readACLsThenValues visits a node that is missing or unreadable with that error, and stops at any other.
// The values come last, so that large ones need not wait in memory.
func readACLsThenValues(ctx context.Context, r znode.Reader, paths []string, visit func(kind znode.ReadKind, index int, found znode.Node, err error) error) error {
	reads := append(znode.ReadsOf(znode.ReadACL, paths), znode.ReadsOf(znode.ReadData, paths)...)
	// A few share a round trip. Many ACLs go by themselves, so that other sessions can help with them.
	const few = 255
	together := len(reads)
	if len(paths) > few {
		together = len(paths)
	}
	for first := 0; first < len(reads); first += together {
		err := r.ReadEach(ctx, reads[first:first+together], func(i int, found znode.Node, err error) error {
			if err != nil && !errors.Is(err, znode.NoNode) && !errors.Is(err, znode.NoAuth) && !errors.Is(err, znode.ReplyTooLarge) {
				return err
			}
			return visit(reads[first+i].Kind, (first+i)%len(paths), found, err)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// tie makes the node's first step succeed only on the state that was read, which it returns.
// If the step cannot succeed on that state, it is made to fail, and there is nothing to save.
func (a *attempt) tie(node *touched, found znode.Node, err error) *before {
	step, stat := &a.steps[node.first], found.Stat
	noData := err != nil && !errors.Is(err, znode.NoNode)
	if noData {
		stat, err = node.acl.Stat, node.aclErr // an admin gets the stat without the value
	}
	version := stat.Version
	if node.newACL {
		version = stat.Aversion
	}
	sameInBothReads := node.acl.Stat.Czxid == stat.Czxid && node.acl.Stat.Aversion == stat.Aversion
	changedBetweenReads := !sameInBothReads && !errors.Is(node.aclErr, znode.NoAuth)
	switch {
	case errors.Is(err, znode.NoAuth):
		return &before{NoData: true}
	case err != nil, changedBetweenReads, step.Version != znode.AnyVersion && step.Version != version:
		step.Version = znode.NoSuchVersion
		return nil
	}
	step.Version = version
	node.restorable = stat.EphemeralOwner == 0 && !noData
	return &before{
		Data: found.Data, NoData: noData, ACL: node.acl.ACL, Czxid: stat.Czxid, Mzxid: stat.Mzxid,
		ACLVersion: stat.Aversion, Version: stat.Version, Counter: stat.Counter(), Owner: stat.EphemeralOwner,
	}
}

func (t *touched) change(s *session.Session, old *before) nodeChange {
	c := nodeChange{Path: s.ServerPath(t.path), Sequential: t.sequential, Before: old}
	if t.sequential {
		c.Path = strings.TrimSuffix(s.ServerPath(t.path+"0"), "0") // the name may be the number alone
	}
	if t.deleted {
		return c
	}
	c.After = new(after)
	if t.newValue {
		c.After.Hash = hashOf(t.value)
	}
	if old != nil && !t.remade {
		c.After.ACLVersion = old.ACLVersion
		if t.newACL {
			c.After.ACLVersion++
		}
	}
	return c
}
