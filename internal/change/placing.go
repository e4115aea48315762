package change

import (
	"zksh/internal/acl"
	"zksh/internal/image"
	"zksh/internal/session"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// CounterBudget is how many steps a plan raises counters and versions by, in all. KeepVersions lifts it for all but estimates.
const CounterBudget = 250_000

// wantedNodes are the states that a plan is to give nodes, with each parent before its children.
type wantedNodes interface {
	Path(i int) string
	Find(path string) (index int, found bool)
	// Parent reports false if the parent is not among the nodes.
	Parent(i int) (index int, found bool)
	Value(i int) ([]byte, error)
	Size(i int) int
	ACL(i int) []znode.ACL
	Counts(i int) (counter, version int32)
}

// placing is what it takes to bring nodes to their wanted states. A Copy and Edits each fill one in.
type placing struct {
	// Unchanged counts the nodes whose values and ACLs match already.
	Unchanged int
	// Unverified counts those that exist but, as their wanted ACLs have it, cannot be read by us.
	Unverified int
	// Ahead counts the nodes whose version ends up higher than wanted, and with KeepVersions those whose counter does.
	Ahead int
	// OverBudget lists the counters and versions that the plan does not raise.
	OverBudget []Shortfall
	// NotEstimated lists the parents whose new children have numbers that no counter is raised to.
	NotEstimated []string

	job    Job
	us     *acl.Us
	wanted wantedNodes
	keep   image.Keep
	// estimates means that the wanted nodes have no counters, and hasVersions that those of the empty ones are known.
	estimates, hasVersions bool
	// setsACLs means that existing nodes get their wanted ACLs too.
	setsACLs bool
	// targets has one for each wanted node.
	targets []target
	// oldACLs holds, by index, the lists of the targets that are to get both another ACL and another value.
	oldACLs map[int][]znode.ACL
	// surplus is what is to be deleted, children first.
	surplus []removal
}

// Shortfall is a counter, or a version, that stays so many steps too low.
type Shortfall struct {
	Path    string
	Steps   int
	Version bool
}

// target is the node that is at a wanted node's path now. It is small, since there may be millions.
type target struct {
	// seen is zero for a node that does not exist, or whose stat is hidden from us.
	seen image.Revision
	size int32
	// needs are the permissions that the plan uses on this node.
	needs int32
	// counterSteps and versionSteps are how far those are to be raised.
	counterSteps, versionSteps int32

	exists, unreadable, unverified bool
	newValue, newACL               bool
	// hasTemporaryEntry is left by a run that was interrupted.
	hasTemporaryEntry bool
	// valueApart means that the value fits in a set, but not in a create.
	valueApart bool
}

func (t *target) statHidden() bool { return t.exists && t.seen.Czxid == 0 }

func (t *target) getsValue() bool { return !t.exists || t.newValue }

func (t *target) differs() bool { return t.exists && (t.newValue || t.newACL) }

// visitActions lists the changes in the order in which they are made. amend may add to the action for a target.
func (p *placing) visitActions(amend func(i int, action *Action), visit func(Action) error) error {
	for i := range p.targets {
		t := &p.targets[i]
		if !t.getsValue() && !t.newACL {
			continue
		}
		value, err := p.wanted.Value(i)
		if err != nil {
			return err
		}
		action := Action{Verb: Create, Path: p.wanted.Path(i), After: State{Value: value, ACL: p.wanted.ACL(i)}}
		if t.exists {
			action.Verb = Update
			action.Aspects = image.Aspects{Value: t.newValue, ACL: t.newACL}
			action.Size, action.SizeKnown = int(t.size), true
		}
		amend(i, &action)
		if err := visit(action); err != nil {
			return err
		}
	}
	for i, t := range p.targets {
		writes := 2*int(t.counterSteps) + int(t.versionSteps)
		if writes == 0 {
			continue
		}
		raised := image.Aspects{Counter: t.counterSteps > 0, Version: t.versionSteps > 0}
		if err := visit(Action{Verb: Raise, Path: p.wanted.Path(i), Aspects: raised, Writes: writes}); err != nil {
			return err
		}
	}
	for _, node := range p.surplus {
		if err := visit(node.action()); err != nil {
			return err
		}
	}
	return nil
}

// finishPlanning works out the rest, once the targets and the surplus are known.
func (p *placing) finishPlanning() {
	p.sumUp()
	if p.estimates && p.keep != image.KeepValues {
		p.estimateCounters()
	}
	for i := range p.targets {
		p.targets[i].valueApart = p.targets[i].getsValue() && p.fitsOnlyInASet(i)
		p.planSteps(i)
	}
	p.keepToBudget()
	for i := range p.targets {
		t := &p.targets[i]
		if t.counterSteps > 0 {
			t.needs |= acl.Create | acl.Delete
		}
		if t.valueApart || t.versionSteps > 0 {
			t.needs |= acl.Write
		}
	}
}

// sumUp counts, and works out which permissions each node must give us and how far its counter is behind.
func (p *placing) sumUp() {
	for i := range p.targets {
		t := &p.targets[i]
		if !t.statHidden() && !p.estimates {
			counter, _ := p.wanted.Counts(i)
			t.counterSteps = counter - t.seen.Counter
		}
		switch {
		case !t.exists:
			if parent, found := p.wanted.Parent(i); found {
				p.targets[parent].needs |= acl.Create
				p.targets[parent].counterSteps--
			}
		case t.newValue:
			t.needs |= acl.Write
		case t.unverified:
			p.Unverified++
		case !t.newACL:
			p.Unchanged++
		}
	}
	for _, node := range p.surplus {
		if parent, found := p.wanted.Find(zpath.Parent(node.path)); found {
			p.targets[parent].needs |= acl.Delete
		}
	}
}

// fitsOnlyInASet reports whether a value is so large that it leaves no room for an ACL in its request.
func (p *placing) fitsOnlyInASet(i int) bool {
	if p.wanted.Size(i) <= BatchBytes {
		return false
	}
	s := p.job.Session
	list, _ := p.workingACL(i)
	node := znode.NewNode{Path: p.wanted.Path(i), Data: make([]byte, p.wanted.Size(i)), ACL: list}
	create := znode.CreateStep(node)
	createFits := s.RequestSize(create) <= session.DefaultMaxBuffer && s.CheckSize(create) == nil
	setFits := s.RequestSize(znode.SetStep(node.Path, node.Data, 0)) <= session.DefaultMaxBuffer
	return setFits && !createFits
}

// indexes returns those of the targets that are wanted, parents first.
func (p *placing) indexes(wanted func(*target) bool) (indexes []int) {
	for i := range p.targets {
		if wanted(&p.targets[i]) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// workingACL is the list that a node has while the plan runs. It gives us what the plan needs, and while
// a value is being replaced it shows neither the old one nor the new one to more people than before.
func (p *placing) workingACL(i int) (list []znode.ACL, temporary bool) {
	list = p.wanted.ACL(i)
	needs := p.targets[i].needs
	if old, bothChange := p.oldACLs[i]; bothChange {
		if safe := safeForBoth(old, list); !acl.Same(safe, list) {
			list, temporary = safe, true
			needs |= acl.Admin
		}
	}
	if lacking := p.us.Lacks(list, needs); lacking != 0 {
		return withTemporaryEntry(list, p.us, lacking), true
	}
	return list, temporary
}
