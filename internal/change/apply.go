package change

import (
	"context"
	"errors"
	"maps"
	"slices"

	"zksh/internal/acl"
	"zksh/internal/znode"
)

// execution is a placing being carried out. It keeps each target's revision up to date as the writes land.
type execution struct {
	*placing
	applying
	Outcome
	// temporary holds, by index, the targets that still have to get their final ACLs.
	temporary map[int]bool
	// short holds the targets whose counters the server would not raise.
	short map[int]bool
}

func (p *placing) start(w znode.Writer) *execution {
	return &execution{placing: p, applying: applying{p.job, w}, temporary: map[int]bool{}, short: map[int]bool{}}
}

// phase is a part of the work. Each has its answers before the next begins,
// so no write depends on one that may yet be refused.
type phase func(context.Context) error

func inTurn(ctx context.Context, phases ...phase) error {
	for _, run := range phases {
		if err := run(ctx); err != nil {
			return err
		}
	}
	return nil
}

// write does all but the deletes and the final ACLs.
func (e *execution) write(ctx context.Context) error {
	return inTurn(ctx, e.setWorkingACLs, e.writeNodes, e.writeLargeValues, e.raiseCounters, e.raiseVersions)
}

// writeEach has add queue the writes for each target, just after checkUnchanged.
func (e *execution) writeEach(ctx context.Context, w *batcher, indexes []int, changed func(*target, znode.Stat) bool, add func(index int) error) (err error) {
	for chunk := range slices.Chunk(indexes, e.job.batchSteps()) {
		err = e.checkUnchanged(ctx, chunk, changed)
		for i := 0; i < len(chunk) && err == nil; i++ {
			err = add(chunk[i])
		}
		if err != nil {
			break
		}
	}
	return w.finish(err)
}

// checkUnchanged reads the targets again, since a version does not show that a node was deleted
// and made anew. changed tests the version that the write does not.
func (e *execution) checkUnchanged(ctx context.Context, indexes []int, changed func(*target, znode.Stat) bool) error {
	known := slices.DeleteFunc(slices.Clone(indexes), func(i int) bool { return e.targets[i].seen.Czxid == 0 })
	reads := make([]znode.Read, len(known))
	for n, i := range known {
		reads[n] = znode.Read{Kind: znode.ReadData, Path: e.wanted.Path(i)}
	}
	return e.writer.ReadEach(ctx, reads, func(i int, node znode.Node, err error) error {
		t := &e.targets[known[i]]
		if node.Stat.Czxid > t.seen.Czxid {
			return &znode.Error{Code: znode.BadVersion, Path: e.wanted.Path(known[i]), Detail: "Another client has made it anew since it was compared."}
		}
		if err == nil && changed != nil && changed(t, node.Stat) {
			return &znode.Error{Code: znode.BadVersion, Path: e.wanted.Path(known[i]), Detail: "Another client has changed it since it was compared."}
		}
		return nil
	})
}

// aclChanged keeps a value from being written under an ACL that was not compared.
func (e *execution) aclChanged(t *target, now znode.Stat) bool {
	return e.setsACLs && now.Aversion != t.seen.ACLVersion
}

// valueChanged keeps a new ACL from showing a value that was not compared.
func valueChanged(t *target, now znode.Stat) bool { return t.newACL && now.Version != t.seen.Version }

// version returns a version of the target to write against, unless its stat is hidden from us.
func (t *target) version(seen int32) int32 {
	if t.statHidden() {
		return znode.AnyVersion
	}
	return seen
}

// landed counts the writes, and notes what they made of each target.
func (e *execution) landed(steps []znode.Step, results []znode.StepResult) {
	for n, step := range steps {
		if step.Kind == znode.StepCreate {
			e.Created++
		}
		if i, isTarget := e.wanted.Find(step.Node.Path); isTarget {
			e.track(i, step.Kind, results[n])
		}
	}
	e.showProgress()
}

func (e *execution) track(i int, kind znode.StepKind, result znode.StepResult) {
	t := &e.targets[i]
	switch {
	case kind == znode.StepCreate:
		t.seen.Czxid = result.Zxid
		return
	case t.seen.Czxid != 0 && result.Stat.Czxid > t.seen.Czxid:
		e.job.Problem(&znode.Error{Code: znode.BadVersion, Path: e.wanted.Path(i), Detail: "Another client made it anew in the moment before we wrote. What that client wrote has been replaced. Check the node's value and ACL."})
	}
	unknown := t.seen.Czxid == 0
	t.seen.Czxid = result.Stat.Czxid
	if kind == znode.StepSet || unknown {
		t.seen.Version = result.Stat.Version
	}
	if kind == znode.StepSetACL || unknown {
		t.seen.ACLVersion = result.Stat.Aversion
	}
	// A node that gets both counts once, with its value.
	gotValue := kind == znode.StepSet && t.newValue
	gotOnlyACL := kind == znode.StepSetACL && t.newACL && !t.newValue
	if t.exists && (gotValue || gotOnlyACL) {
		e.Updated++
		t.newValue, t.newACL = false, false
	}
}

func (e *execution) showProgress() { e.job.Progress("written", e.Nodes()) }

func (e *execution) markTemporary(i int) { e.temporary[i], e.TemporaryACLs = true, true }

// setWorkingACLs prepares the nodes that exist already.
func (e *execution) setWorkingACLs(ctx context.Context) error {
	var changing []int
	for i, t := range e.targets {
		if !t.exists || !e.setsACLs {
			continue
		}
		list, temporary := e.workingACL(i)
		if old, known := e.oldACLs[i]; known && acl.Same(old, list) {
			e.markTemporary(i)
		} else if temporary || t.newACL || t.hasTemporaryEntry {
			changing = append(changing, i)
		}
	}
	w := e.newSeparateBatcher(ctx, e.landed)
	w.refused = func(step znode.Step, err error) error {
		i, _ := e.wanted.Find(step.Node.Path)
		delete(e.temporary, i)
		e.TemporaryACLs = len(e.temporary) > 0
		if t := &e.targets[i]; errors.Is(err, znode.NoAuth) && !t.newACL && !t.hasTemporaryEntry {
			return nil // we may have the permission in a way that cannot be seen from here
		}
		return err
	}
	return e.writeEach(ctx, w, changing, valueChanged, func(i int) error {
		list, temporary := e.workingACL(i)
		if temporary {
			e.markTemporary(i)
		}
		t := &e.targets[i]
		return w.add(znode.SetACLStep(e.wanted.Path(i), list, t.version(t.seen.ACLVersion)))
	})
}

// valueStep makes a node, or replaces its value.
func (e *execution) valueStep(i int) (znode.Step, error) {
	t := &e.targets[i]
	data, err := e.wanted.Value(i)
	if t.exists {
		return znode.SetStep(e.wanted.Path(i), data, t.version(t.seen.Version)), err
	}
	list, temporary := e.workingACL(i)
	if temporary {
		e.markTemporary(i)
	}
	if t.valueApart {
		data = nil
	}
	return znode.CreateStep(znode.NewNode{Path: e.wanted.Path(i), Data: data, ACL: list}), err
}

// oneTransaction returns the first steps and those for the targets, if the deletes fit beside them. Otherwise it returns none.
func (e *execution) oneTransaction(first []Step, deletes []removal) (steps []znode.Step, _ error) {
	r, scratch := e.newRemover(), scratchName()
	size := 0
	for n := 0; n < len(deletes) && size <= BatchBytes; n++ {
		size += r.sizeOf(deletes[n])
	}
	fits := func(more ...znode.Step) bool {
		steps = append(steps, more...)
		size += e.Session.LoggedSize(more...)
		return size <= BatchBytes && (e.Batch == 0 || len(steps) <= e.Batch)
	}
	for _, step := range first {
		fits(step.Step)
	}
	for i, t := range e.targets {
		if !t.getsValue() {
			continue
		}
		step, err := e.valueStep(i)
		if err != nil || t.valueApart || !fits(step) {
			return nil, err
		}
		for range t.counterSteps {
			if !fits(counterStep(e.wanted.Path(i), scratch)...) {
				return nil, nil
			}
		}
		for sets := range e.versionSteps(i, step.Node.Data) {
			if !fits(sets...) {
				return nil, nil
			}
		}
	}
	return steps, nil
}

func (e *execution) writeNodes(ctx context.Context) error {
	w := e.newBatcher(ctx, e.landed)
	return e.writeEach(ctx, w, e.indexes((*target).getsValue), e.aclChanged, func(i int) error {
		step, err := e.valueStep(i)
		if err != nil {
			return err
		}
		return w.add(step)
	})
}

func (e *execution) writeLargeValues(ctx context.Context) error {
	w := e.newBatcher(ctx, e.landed)
	return e.writeEach(ctx, w, e.indexes(func(t *target) bool { return !t.exists && t.valueApart }), e.aclChanged, func(i int) error {
		data, err := e.wanted.Value(i)
		if err != nil {
			return err
		}
		return w.add(znode.SetStep(e.wanted.Path(i), data, 0))
	})
}

func (e *execution) prune(ctx context.Context) error {
	for n := range e.surplus {
		// A parent that is to go may have been given a temporary entry since it was read.
		if i, isTarget := e.wanted.Find(e.surplus[n].path); isTarget {
			e.surplus[n].seen.ACLVersion = e.targets[i].seen.ACLVersion
		}
	}
	return e.newRemover().removeAll(ctx, e.surplus)
}

func (e *execution) newRemover() *remover {
	return e.applying.newRemover(func(nodes int) {
		e.Deleted += nodes
		e.showProgress()
	})
}

// setFinalACLs goes from the leaves up, so a parent that has its final ACL has nothing unfinished below it.
func (e *execution) setFinalACLs(ctx context.Context) error {
	indexes := slices.Sorted(maps.Keys(e.temporary))
	slices.Reverse(indexes)
	w := e.newSeparateBatcher(ctx, e.landed)
	w.refused = func(_ znode.Step, err error) error { return unlessGone(err) }
	err := e.writeEach(ctx, w, indexes, nil, func(i int) error {
		t := &e.targets[i]
		return w.add(znode.SetACLStep(e.wanted.Path(i), e.wanted.ACL(i), t.version(t.seen.ACLVersion)))
	})
	e.TemporaryACLs = e.TemporaryACLs && err != nil
	return err
}
