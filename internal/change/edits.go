package change

import (
	"cmp"
	"context"
	"slices"

	"zksh/internal/acl"
	"zksh/internal/image"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Edit is what is to become of one node.
type Edit struct {
	Path string
	// Before is the node as it was just read, with its ACL if that is known. It is nil for one that is to be made.
	// The node must still be so when it is written.
	Before *znode.Node
	// After is nil for a node that is to be deleted.
	After *State
	// NewValue and NewACL say what an existing node takes from After. With neither, it stays as it is.
	NewValue, NewACL bool
	// Unreadable lets a node be deleted although it cannot be read again first.
	Unreadable bool
}

// Edits is a plan of changes to nodes that need not form a tree.
type Edits struct {
	placing
	edits editList
}

// editList has the edits whose nodes stay or are made, and those of parents that go.
type editList struct {
	list    []Edit
	indexes map[string]int
}

func (l editList) Path(i int) string { return l.list[i].Path }

func (l editList) Find(path string) (int, bool) {
	index, found := l.indexes[path]
	return index, found
}

func (l editList) Parent(i int) (int, bool) { return l.Find(zpath.Parent(l.list[i].Path)) }

func (l editList) Value(i int) ([]byte, error) { return l.list[i].After.Value, nil }

func (l editList) Size(i int) int { return len(l.list[i].After.Value) }

func (l editList) ACL(i int) []znode.ACL {
	if edit := &l.list[i]; edit.Before != nil && !edit.NewACL {
		return edit.Before.ACL
	}
	return l.list[i].After.ACL
}

func (l editList) Counts(i int) (counter, version int32) {
	return l.list[i].After.Counter, l.list[i].After.Version
}

// PlanEdits plans the edits, which must include the parent of each node that is made or deleted.
// It sorts them, and keeps the slice.
func (j Job) PlanEdits(ctx context.Context, edits []Edit, keep image.Keep) (_ *Edits, err error) {
	slices.SortFunc(edits, func(a, b Edit) int { return zpath.Compare(a.Path, b.Path) })
	p := &Edits{placing: placing{job: j, keep: keep, setsACLs: true, oldACLs: map[int][]znode.ACL{}}}
	p.edits = editList{list: edits[:0], indexes: map[string]int{}}
	for _, edit := range edits {
		if edit.After == nil {
			p.surplus = append(p.surplus, removalOf(edit.Path, edit.Before.Stat))
			p.surplus[len(p.surplus)-1].unreadable = edit.Unreadable
		}
		// A parent is a target even if it is to go, since it may need a temporary ACL entry first.
		if edit.After != nil || edit.Before.Stat.NumChildren > 0 {
			p.addTarget(edit)
		}
	}
	slices.Reverse(p.surplus)
	p.wanted = p.edits
	p.us = &acl.Us{}
	if !p.allOpen() {
		if p.us, err = j.identify(ctx); err != nil {
			return nil, err
		}
	}
	p.finishPlanning()
	return p, nil
}

func (p *Edits) addTarget(edit Edit) {
	edit.After = cmp.Or(edit.After, &State{})
	index := len(p.targets)
	p.edits.list = append(p.edits.list, edit)
	p.edits.indexes[edit.Path] = index
	if edit.Before == nil {
		p.targets = append(p.targets, target{})
		return
	}
	t := target{exists: true, seen: image.RevisionOf(edit.Before.Stat), size: edit.Before.Stat.DataLength, newValue: edit.NewValue, newACL: edit.NewACL}
	t.unverified = edit.After.Version <= t.seen.Version // so that its version is left alone
	p.targets = append(p.targets, t)
	if t.newACL && t.newValue {
		p.oldACLs[index] = edit.Before.ACL
	}
}

// allOpen reports whether anybody may carry out the plan. Then the server need not be asked who we are.
func (p *Edits) allOpen() bool {
	for i := range p.targets {
		if !acl.Same(p.wanted.ACL(i), znode.OpenACL()) {
			return false
		}
	}
	return len(p.oldACLs) == 0
}

// Actions implements Plan.
func (p *Edits) Actions(_ context.Context, visit func(Action) error) error {
	amend := func(i int, action *Action) { action.Before = p.edits.list[i].Before }
	return p.visitActions(amend, visit)
}

// Apply implements Plan. It takes one transaction if the plan fits in one, sets no ACL and raises nothing.
func (p *Edits) Apply(ctx context.Context, w znode.Writer) (Outcome, error) {
	e := p.start(w)
	var steps []znode.Step
	if len(p.surplus) > 0 && p.writesOnlyValues() {
		steps, _ = e.oneTransaction(nil, p.surplus) // the values are in memory, so nothing can fail
	}
	if steps == nil {
		err := inTurn(ctx, e.probe, e.write, e.prune, e.setFinalACLs)
		return e.Outcome, err
	}
	err := e.checkUnchanged(ctx, e.indexes(func(t *target) bool { return t.newValue }), e.aclChanged)
	if err == nil {
		err = e.newRemover().removeAtOnce(ctx, steps, p.surplus, e.landed)
	}
	return e.Outcome, err
}

func (p *Edits) writesOnlyValues() bool {
	for i, t := range p.targets {
		_, temporary := p.workingACL(i)
		if temporary || t.newACL || t.counterSteps > 0 || t.versionSteps > 0 {
			return false
		}
	}
	return true
}
