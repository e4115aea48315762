package change

import (
	"context"
	"fmt"
	"slices"

	"zksh/internal/image"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Replace says which of the nodes that differ a plan may replace. The others are conflicts.
type Replace int

const (
	ReplaceNone Replace = iota
	// ReplaceAll also writes the values that we may write but not read, and so cannot compare.
	ReplaceAll
	// ReplaceUnlessCopyIsNewer is ReplaceAll for a move. It spares what looks like
	// an earlier run's copy that somebody has written to since.
	ReplaceUnlessCopyIsNewer
	// ReplaceStaleCopies is for the rest of a move. It replaces only values that nobody has written
	// to, and that are older than their source.
	ReplaceStaleCopies
)

// Placement says where and how an image is to be written.
type Placement struct {
	Root string
	// DefaultACL goes on missing parents, and on new nodes if the image has no ACLs.
	DefaultACL DefaultACL
	Replace    Replace
	Keep       image.Keep
	// Prune deletes the nodes below Root that the image does not have.
	Prune bool
	// Moves means that the image was loaded from this ensemble, and is to be removed there.
	Moves bool
}

// Copy is the plan that makes a subtree match an image. docs/trees.md says what holds if it stops at any point.
type Copy struct {
	Placement
	placing
	// Spared counts the ephemerals that pruning leaves alone.
	Spared int
	// Atomic means that a move was sent as one transaction.
	Atomic bool

	img *image.Image
	// parents makes the missing ancestors of Root.
	parents List
	// sourceACLs holds, by index, the private lists that values have where they come from, if the image has none.
	sourceACLs map[int][]znode.ACL
}

// placedImage is an image with its root at another path.
type placedImage struct {
	*image.Image
	root       string
	defaultACL []znode.ACL
}

func (m placedImage) Path(i int) string { return m.PathUnder(m.root, i) }

func (m placedImage) Find(path string) (int, bool) { return m.FindUnder(m.root, path) }

func (m placedImage) Parent(i int) (int, bool) { return m.ParentOf(i), i > 0 }

func (m placedImage) ACL(i int) []znode.ACL {
	if m.HasACLs {
		return m.Image.ACL(i)
	}
	return m.defaultACL
}

func (m placedImage) Counts(i int) (counter, version int32) {
	seen := m.Seen(i)
	return seen.Counter, seen.Version
}

// PlanCopy compares the image with what is at its place now.
func (j Job) PlanCopy(ctx context.Context, img *image.Image, placement Placement) (*Copy, error) {
	us, err := j.identify(ctx)
	if err != nil {
		return nil, err
	}
	p := &Copy{Placement: placement, img: img, sourceACLs: map[int][]znode.ACL{}}
	p.placing = placing{
		job: j, us: us, wanted: placedImage{img, p.Root, p.DefaultACL.List},
		keep: p.Keep, setsACLs: img.HasACLs, oldACLs: map[int][]znode.ACL{},
		estimates: !img.HasCounters, hasVersions: img.HasEmptyVersions,
	}
	for i := range img.Len() {
		// The server's own subtrees start just below /.
		if img.ParentOf(i) == 0 && j.IsSystem(p.wanted.Path(i)) {
			return nil, fmt.Errorf("%s belongs to the server; nothing was written", p.wanted.Path(i))
		}
	}
	missing, err := j.Missing(ctx, p.Root)
	if err != nil {
		return nil, err
	}
	if len(missing) > 0 {
		p.parents = List{Job: j, Steps: MakeEach(missing[:len(missing)-1], p.DefaultACL)}
		p.targets = make([]target, img.Len())
	} else if err := p.survey(ctx); err != nil {
		return nil, err
	}
	p.finishPlanning()
	return p, p.checkQuotas(ctx)
}

// Actions implements Plan.
func (p *Copy) Actions(ctx context.Context, visit func(Action) error) error {
	if err := p.parents.Actions(ctx, visit); err != nil {
		return err
	}
	err := p.visitActions(p.amend, visit)
	for i := p.img.Len() - 1; i >= 0 && p.Moves && err == nil; i-- {
		err = visit(p.source(i).action())
	}
	return err
}

func (p *Copy) amend(i int, action *Action) {
	if action.Verb == Update && !p.mayReplace(i) {
		action.Verb = Conflict
	}
	if p.img.HasACLs {
		return
	}
	action.ACLSource = p.DefaultACL.Source
	action.WasPrivate = p.img.WasPrivate[i]
	// An image whose ACLs are to be ignored may still hold them.
	action.SourceACL = p.img.ACL(i)
	if list, known := p.sourceACLs[i]; known {
		action.SourceACL = list
	}
}

// Conflicts returns how many nodes differ and may not be replaced, and the first of them.
func (p *Copy) Conflicts() (count int, first Action) {
	for i := len(p.targets) - 1; i >= 0; i-- {
		t := &p.targets[i]
		if t.differs() && !p.mayReplace(i) {
			count++
			first = Action{Verb: Conflict, Path: p.wanted.Path(i), Aspects: image.Aspects{Value: t.newValue, ACL: t.newACL}}
		}
	}
	return count, first
}

// Pruned counts the nodes that are deleted at the target.
func (p *Copy) Pruned() int { return len(p.surplus) }

// FirstUnverified returns one of the nodes that Unverified counts.
func (p *Copy) FirstUnverified() string {
	return p.wanted.Path(slices.IndexFunc(p.targets, func(t target) bool { return t.unverified }))
}

// FitsBetterAt returns a node that would be pruned, although it has more of the image's top nodes than Root has, and at least half of them.
// That is the sign of a restore at the wrong level where no recorded root shows it, as under another chroot.
func (p *Copy) FitsBetterAt() (path string, found bool) {
	names := map[string]bool{}
	atRoot := 0
	for i := 1; i < p.img.Len(); i++ {
		if p.img.ParentOf(i) != 0 {
			continue
		}
		names[p.img.Name(i)] = true
		if p.targets[i].exists {
			atRoot++
		}
	}
	fits := map[string]int{}
	for _, node := range p.surplus {
		parent := zpath.Parent(node.path)
		if _, stays := p.wanted.Find(parent); stays || !names[zpath.Base(node.path)] {
			continue
		}
		fits[parent]++
		if fits[parent] > fits[path] {
			path = parent
		}
	}
	return path, fits[path] > atRoot && 2*fits[path] >= len(names)
}

// HasUpdatesLeft reports whether a node that exists still lacks its value or its ACL.
func (p *Copy) HasUpdatesLeft() bool {
	return slices.ContainsFunc(p.targets, func(t target) bool { return t.differs() })
}

// mayReplace decides whether a node that differs from the image is overwritten.
func (p *Copy) mayReplace(i int) bool {
	t := &p.targets[i]
	if t.leftUnfinished() {
		return true
	}
	switch p.Replace {
	case ReplaceAll:
		return true
	case ReplaceUnlessCopyIsNewer:
		return !t.isNewerCopyOf(p.img.Seen(i))
	case ReplaceStaleCopies:
		return t.isStaleCopyOf(p.img.Seen(i))
	}
	return false
}

// written reports whether the node's value has been set since it was made.
func (t *target) written() bool { return t.seen.Mzxid != t.seen.Czxid }

// leftUnfinished reports whether an interrupted run of the same copy left the node as it is.
func (t *target) leftUnfinished() bool {
	if t.newACL {
		return false
	}
	wasAtWork := t.hasTemporaryEntry && t.unreadable
	awaitsItsValue := t.valueApart && t.size == 0 && !t.written() && !t.statHidden()
	return wasAtWork || awaitsItsValue
}

// isNewerCopyOf reports whether the node may be a copy that somebody has written to since the source last changed.
func (t *target) isNewerCopyOf(source image.Revision) bool {
	madeAfterSource := t.seen.Czxid >= source.Czxid
	writtenAfterSource := t.written() && t.seen.Mzxid >= source.Mzxid
	return t.newValue && madeAfterSource && writtenAfterSource
}

// isStaleCopyOf reports whether the node is a copy that differs only because the source has changed since.
func (t *target) isStaleCopyOf(source image.Revision) bool {
	madeAfterSource := t.seen.Czxid > source.Czxid
	if t.unreadable || !madeAfterSource {
		return false
	}
	onlySourceWasWritten := !t.written() && t.seen.Mzxid < source.Mzxid
	if t.newValue && !onlySourceWasWritten {
		return false
	}
	onlySourceGotAnACL := t.seen.ACLVersion == 0 && source.ACLVersion > 0
	return !t.newACL || onlySourceGotAnACL
}

// Apply implements Plan.
func (p *Copy) Apply(ctx context.Context, w znode.Writer) (Outcome, error) {
	if p.Moves {
		return p.move(ctx, w)
	}
	e := p.start(w)
	err := inTurn(ctx, e.probe, p.makeParents(e), e.write, e.prune, e.setFinalACLs)
	return e.Outcome, err
}

func (p *Copy) makeParents(e *execution) phase {
	return func(ctx context.Context) error {
		made, err := p.parents.Apply(ctx, e.writer)
		e.Created += made.Created
		return err
	}
}
