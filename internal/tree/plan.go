package tree

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"zksh/internal/acl"
	"zksh/internal/session"
	"zksh/internal/zpath"
)

// Placement says where and how an image is to be written.
type Placement struct {
	Root string
	// DefaultACL goes on missing parents, and on new nodes if the image has no ACLs.
	DefaultACL []session.ACL
	// Overwrite also writes the values that we may write but not read, and so cannot compare.
	Overwrite bool
	// Prune deletes the nodes below Root that the image does not have.
	Prune bool
}

// Plan is what it takes to make a subtree match an image. Making one writes nothing.
type Plan struct {
	Placement
	// Unchanged counts the nodes that match already.
	Unchanged int
	// Unverified counts those that exist but, as the image's own ACLs have it, cannot be read by us.
	Unverified int
	// Spared counts the ephemerals that pruning leaves alone.
	Spared int

	job   Job
	image *Image
	us    *identity
	// parents are the missing ancestors of Root, from the top.
	parents []string
	// targets has one for each of the image's nodes.
	targets []target
	// surplus deletes what is to be pruned, children first.
	surplus []session.Step
}

type target struct {
	path                string
	exists, unverified  bool
	newValue, newACL    bool
	hasFoothold         bool // left by a run that was interrupted
	version, aclVersion int32
	// needs are the permissions that the plan uses on this node.
	needs int32
}

// Action is one change in a plan.
type Action struct {
	Verb string // create, update or delete
	Path string
	// Value and ACL say what an update replaces.
	Value, ACL bool
}

// The verbs of an Action.
const (
	Create = "create"
	Update = "update"
	Delete = "delete"
)

// Actions lists the changes in the order in which they are made.
func (p *Plan) Actions() iter.Seq[Action] {
	return func(yield func(Action) bool) {
		for _, path := range p.parents {
			if !yield(Action{Verb: Create, Path: path}) {
				return
			}
		}
		for _, t := range p.targets {
			action := Action{Verb: Create, Path: t.path}
			if t.exists {
				action = Action{Update, t.path, t.newValue, t.newACL}
			}
			if (!t.exists || t.newValue || t.newACL) && !yield(action) {
				return
			}
		}
		for _, step := range p.surplus {
			if !yield(Action{Verb: Delete, Path: step.Node.Path}) {
				return
			}
		}
	}
}

// Plan compares the image with what is at its place now.
func (j Job) Plan(ctx context.Context, image *Image, placement Placement) (*Plan, error) {
	p := &Plan{Placement: placement, job: j, image: image, targets: make([]target, len(image.nodes))}
	for i, node := range image.nodes {
		path := zpath.Rebase(node.path, image.Root, p.Root)
		if j.IsSystem(path) {
			return nil, fmt.Errorf("%s belongs to the server; nothing was written", path)
		}
		p.targets[i].path = path
	}
	var err error
	if p.us, err = j.identify(ctx); err != nil {
		return nil, err
	}
	missing, err := j.missingFrom(ctx, p.Root)
	if err != nil {
		return nil, err
	}
	if len(missing) > 0 {
		p.parents = missing[:len(missing)-1]
	} else if err := p.survey(ctx); err != nil {
		return nil, err
	}
	p.sumUp()
	return p, nil
}

// missingFrom returns those of path and its ancestors that do not exist, from the top.
func (j Job) missingFrom(ctx context.Context, path string) ([]string, error) {
	var missing []string
	for ; ; path = zpath.Parent(path) {
		switch _, err := j.Session.Stat(ctx, path); {
		case err == nil, errors.Is(err, session.NoAuth):
			slices.Reverse(missing)
			return missing, nil
		case !errors.Is(err, session.NoNode):
			return nil, err
		case path == zpath.Root:
			return nil, withDetail(err, "The chroot does not exist.")
		}
		missing = append(missing, path)
	}
}

// survey reads the targets by name, since an ACL may hide a node's list of children but not the children.
func (p *Plan) survey(ctx context.Context) error {
	err := p.readTargets(ctx, session.ReadData, func(*target) bool { return true }, p.compareValue)
	if err == nil {
		err = p.readTargets(ctx, session.ReadStat, func(t *target) bool { return t.unverified }, p.compareSize)
	}
	if err == nil && p.image.HasACLs {
		err = p.readTargets(ctx, session.ReadACL, func(t *target) bool { return t.exists }, p.compareACL)
	}
	if err == nil && p.Prune {
		err = p.findSurplus(ctx)
	}
	return err
}

func (p *Plan) readTargets(ctx context.Context, kind session.ReadKind, wanted func(*target) bool, visit session.Visit) error {
	var indexes []int
	for i := range p.targets {
		if wanted(&p.targets[i]) {
			indexes = append(indexes, i)
		}
	}
	pacer, compared := pacer{rate: p.job.Rate}, 0
	for burst := range slices.Chunk(indexes, p.job.burst(roundNodes)) {
		reads := make([]session.Read, len(burst))
		for i, index := range burst {
			reads[i] = session.Read{Kind: kind, Path: p.targets[index].path}
		}
		if err := pacer.admit(ctx, len(reads)); err != nil {
			return err
		}
		err := p.job.Session.ReadEach(ctx, reads, func(i int, node session.Node, err error) error {
			compared++
			p.job.Progress("compared", compared)
			switch {
			case errors.Is(err, session.NoNode):
				p.targets[burst[i]] = target{path: reads[i].Path}
				return nil
			case err != nil && !errors.Is(err, session.NoAuth):
				return err
			case node.Stat.EphemeralOwner != 0:
				return &session.Error{Code: session.NodeExists, Path: reads[i].Path, Detail: "It is ephemeral, and cannot be overwritten. Nothing was written."}
			}
			return visit(burst[i], node, err)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) compareValue(i int, found session.Node, denied error) error {
	t := &p.targets[i]
	t.exists = true
	if denied != nil {
		// If the final ACL would let us read, this node is not of an earlier run's making.
		lacking := p.us.lacks(p.finalACL(i), acl.Read|acl.Write)
		t.unverified = lacking&acl.Read != 0 && !(p.Overwrite && lacking&acl.Write == 0)
		t.newValue, t.version = !t.unverified, session.AnyVersion
		return nil
	}
	data, err := p.image.value(i)
	t.newValue, t.version = !sameValue(data, found.Data), found.Stat.Version
	return err
}

// compareSize does what can be done for a value that we may not read. From 3.9 on that is nothing.
func (p *Plan) compareSize(i int, found session.Node, denied error) error {
	if t := &p.targets[i]; denied == nil && int(found.Stat.DataLength) != p.image.nodes[i].size() {
		t.newValue, t.unverified = true, false
	}
	return nil
}

func (p *Plan) compareACL(i int, found session.Node, denied error) error {
	t, final := &p.targets[i], p.finalACL(i)
	if denied != nil {
		t.newACL, t.aclVersion = p.us.lacks(final, acl.Read|acl.Admin) != acl.Read|acl.Admin, session.AnyVersion
		return nil
	}
	t.aclVersion = found.Stat.Aversion
	if slices.ContainsFunc(found.ACL, looksMasked) && p.us.lacks(found.ACL, acl.Admin) != 0 {
		final = masked(final)
	}
	extra := without(found.ACL, final)
	t.newACL = len(without(final, found.ACL)) > 0 || slices.ContainsFunc(extra, func(entry session.ACL) bool { return !p.us.isFoothold(entry) })
	t.hasFoothold = !t.newACL && len(extra) > 0
	// Such a foothold was for a value that the earlier run may not have come to.
	if t.unverified && slices.ContainsFunc(extra, func(entry session.ACL) bool { return entry.Perms&acl.Write != 0 }) {
		t.newValue, t.unverified = true, false
	}
	return nil
}

// findSurplus spares ephemerals, whatever could not be read on either side, and the nodes above those.
func (p *Plan) findSurplus(ctx context.Context) error {
	spared := pathSet{}
	err := p.job.Walk(ctx, Scope{Root: p.Root, Detail: Stats}, func(node *Node) error {
		inImage := zpath.Rebase(node.Path, p.Root, p.image.Root)
		_, wanted := p.image.byPath[inImage]
		switch {
		case p.job.IsSystem(node.Path), p.image.unknown(inImage):
			spared.addWithAncestors(node.Path)
		case node.Err != nil:
			p.job.Problem(withDetail(node.Err, "Neither it nor anything below it is pruned."))
			spared.addWithAncestors(node.Path)
		case node.Ephemeral():
			p.Spared++
			spared.addWithAncestors(node.Path)
		case !wanted:
			p.surplus = append(p.surplus, session.DeleteStep(node.Path, node.Stat.Version))
		}
		return nil
	})
	p.surplus = slices.DeleteFunc(p.surplus, func(step session.Step) bool { return spared[step.Node.Path] })
	slices.Reverse(p.surplus)
	return err
}

// sumUp counts, and works out which permissions each node must give us.
func (p *Plan) sumUp() {
	for i := range p.targets {
		switch t := &p.targets[i]; {
		case !t.exists:
			if i > 0 {
				p.targets[p.image.byPath[zpath.Parent(p.image.nodes[i].path)]].needs |= acl.Create
			}
		case t.newValue:
			t.needs |= acl.Write
		case t.unverified:
			p.Unverified++
		case !t.newACL:
			p.Unchanged++
		}
	}
	for _, step := range p.surplus {
		if parent, ours := p.image.byPath[zpath.Rebase(zpath.Parent(step.Node.Path), p.Root, p.image.Root)]; ours {
			p.targets[parent].needs |= acl.Delete
		}
	}
}

func (p *Plan) finalACL(i int) []session.ACL {
	if p.image.HasACLs {
		return p.image.nodes[i].acl
	}
	return p.DefaultACL
}

type pathSet map[string]bool

func (s pathSet) addWithAncestors(path string) {
	for ; !s[path]; path = zpath.Parent(path) {
		s[path] = true
	}
}
