package tree

import (
	"context"
	"fmt"
	"slices"

	"zksh/internal/acl"
	"zksh/internal/session"
	"zksh/internal/zpath"
)

// Moved is the outcome of a move. Deleted counts the nodes removed from the source.
type Moved struct {
	Outcome
	// Atomic means that one transaction did it all.
	Atomic bool
}

// LoadToMove is Load with ACLs, but refuses a tree of which any part would be left behind.
func (j Job) LoadToMove(ctx context.Context, root string) (*Image, error) {
	image, err := j.Load(ctx, Scope{Root: root, Detail: ACLs})
	switch {
	case err != nil:
		return nil, err
	case image.Census.Ephemeral > 0:
		err = fmt.Errorf("%s is ephemeral: it belongs to its session, and cannot be moved. Nothing was changed", image.firstEphemeral)
	case image.Census.Unreadable > 0:
		err = fmt.Errorf("not all of %s can be read. Nothing was changed", root)
	default:
		return image, nil
	}
	image.Close()
	return nil, err
}

// TargetExists reports whether the plan's root is there already.
func (p *Plan) TargetExists() bool { return p.targets[0].exists }

// Move carries out the plan and removes the nodes that its image was loaded from: in one transaction
// if that fits, and otherwise only those that it has copied and then found unchanged.
func (p *Plan) Move(ctx context.Context) (Moved, error) {
	e := p.start()
	for i := range e.targets {
		// The source goes, so a value that could not be compared has to be written.
		if t := &e.targets[i]; t.unverified {
			t.newValue, t.needs = true, t.needs|acl.Write
		}
	}
	if !e.TargetExists() && e.fitsOneTransaction() {
		err := e.inTurn(ctx, e.moveAtOnce, e.removeFootholds)
		return Moved{e.Outcome, true}, err
	}
	err := e.inTurn(ctx, e.probe, e.makeParents, e.openExisting, e.writeNodes, e.removeFootholds, e.removeSource)
	return Moved{e.Outcome, false}, err
}

func (e *execution) fitsOneTransaction() bool {
	size := 0
	for _, step := range e.parentCreates() {
		size += e.job.sizeOf(step)
	}
	for i, node := range e.image.nodes {
		list, _ := e.workingACL(i)
		create := session.CreateStep(session.NewNode{Path: e.targets[i].path, ACL: list})
		size += e.job.sizeOf(create) + node.size() + e.job.sizeOf(session.DeleteStep(node.path, 0))
	}
	return size <= BatchBytes
}

// parentCreates go into the move's transaction, so that a refused move leaves nothing behind.
func (e *execution) parentCreates() []session.Step {
	var steps []session.Step
	for _, path := range e.parents {
		steps = append(steps, session.CreateStep(session.NewNode{Path: path, ACL: e.DefaultACL}))
	}
	return steps
}

func (e *execution) moveAtOnce(ctx context.Context) error {
	steps := e.parentCreates()
	err := e.eachStep(func(step session.Step) error {
		steps = append(steps, step)
		return nil
	})
	if err != nil {
		return err
	}
	steps = append(steps, e.sourceDeletes(nil)...)
	if _, err = e.job.Session.Multi(ctx, steps); err != nil {
		e.Footholds = e.Footholds && session.Uncertain(err)
		return err
	}
	e.landed(steps)
	return nil
}

func (e *execution) sourceDeletes(staying pathSet) []session.Step {
	var steps []session.Step
	for _, node := range slices.Backward(e.image.nodes) {
		if !staying[node.path] {
			steps = append(steps, session.DeleteStep(node.path, node.seen.version))
		}
	}
	return steps
}

// removeSource looks at the source again, since a version does not show a new ACL or a node made anew.
func (e *execution) removeSource(ctx context.Context) error {
	staying := pathSet{}
	err := e.job.Walk(ctx, Scope{Root: e.image.Root, Detail: Stats}, func(node *Node) error {
		i, copied := e.image.byPath[node.Path]
		switch {
		case node.Err != nil:
			e.job.Problem(node.Err)
		case !copied:
			e.job.Problem(&session.Error{Code: session.NotEmpty, Path: zpath.Parent(node.Path), Detail: node.Path + " was made during the move. It was not copied, and stays."})
		case revisionOf(node.Stat) != e.image.nodes[i].seen:
			e.job.Problem(&session.Error{Code: session.BadVersion, Path: node.Path, Detail: "It changed after it was copied, and stays."})
		default:
			return nil
		}
		staying.addWithAncestors(node.Path)
		return nil
	})
	if err != nil {
		return err
	}
	return e.deleteUnchanged(ctx, e.sourceDeletes(staying))
}
