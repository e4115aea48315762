package change

import (
	"context"
	"errors"
	"fmt"
	"time"

	"zksh/internal/session"
	"zksh/internal/tree"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

const (
	// A tree that others keep adding to is swept again for sweepFor, and at least minSweeps times.
	sweepFor  = 5 * time.Second
	minSweeps = 3
)

// ErrRemains means that a tree could not be deleted whole. Problem has heard why.
var ErrRemains = errors.New("some nodes remain")

var errNoLeaf = errors.New("a node that was taken for a leaf may have children")

// Protected reports whether path is the root, or one of the nodes that the server cannot do without.
func (j Job) Protected(path string) bool {
	switch j.ServerPath(path) {
	case zpath.System, zpath.System + "/quota", session.ConfigPath:
		return true
	}
	return path == zpath.Root || j.IsSystem(path) && zpath.Within(j.ServerPath(path), tree.KeeperSystem)
}

// Deletion is the plan to remove subtrees, whatever they hold by then.
type Deletion struct {
	Job   Job
	Roots []string
}

// First implements Sweep.
func (d Deletion) First() Action { return Action{Verb: Delete, Path: d.Roots[0]} }

// Actions implements Plan.
func (d Deletion) Actions(ctx context.Context, visit func(Action) error) error {
	actionFor := func(node *tree.Node) Action { return removalOf(node.Path, node.Stat).action() }
	return d.Job.sweepActions(ctx, d.Roots, tree.Stats, actionFor, visit)
}

// Apply implements Plan. With one root, it succeeds only if that is gone.
func (d Deletion) Apply(ctx context.Context, w znode.Writer) (done Outcome, _ error) {
	err := d.Job.eachRoot(ctx, d.Roots, func(root string) error {
		one := deletion{applying: applying{d.Job, w}, root: root, blocked: pathSet{}}
		one.guesser = &leafGuesser{Reader: d.Job.Reader, parents: pathSet{}}
		err := one.sweepUntilGone(ctx)
		done.Deleted += one.deleted
		if errors.Is(err, ErrRemains) && len(d.Roots) > 1 {
			return &znode.Error{Code: znode.NotEmpty, Path: root, Detail: "It remains."}
		}
		return err
	})
	return done, err
}

// deletion removes one root and all below it.
type deletion struct {
	applying
	root string
	// guesser spares most reads of a wide tree. It is nil once it has been wrong.
	guesser *leafGuesser

	deleted  int
	rootGone bool
	// blocked holds the nodes that were refused for a reason that another sweep would not cure.
	blocked pathSet
	// unreadable nodes are tried all the same, since they may have no children.
	unreadable map[string]error
}

func (d *deletion) sweepUntilGone(ctx context.Context) error {
	var giveUp time.Time
	for sweeps := 1; ; sweeps++ {
		err := d.sweep(ctx)
		if errors.Is(err, errNoLeaf) {
			d.guesser = nil
			err = d.sweep(ctx)
		}
		wasThereBefore := sweeps > 1 || d.guesser == nil
		switch {
		case d.rootGone, wasThereBefore && errors.Is(err, znode.NoNode):
			if sweeps > 1 {
				d.Warn(fmt.Sprintf("Another client added nodes below %s meanwhile. They are gone too.", d.root))
			}
			return nil
		case err != nil:
			return err
		case len(d.blocked) > 0:
			return ErrRemains
		case sweeps == 1:
			giveUp = time.Now().Add(sweepFor)
		case sweeps >= minSweeps && time.Now().After(giveUp):
			d.Problem(&znode.Error{Code: znode.NotEmpty, Path: d.root, Detail: fmt.Sprintf("Another client kept adding nodes through %d sweeps.", sweeps)})
			return ErrRemains
		}
	}
}

// sweep deletes the nodes as a walk leaves them behind, which puts children before parents.
func (d *deletion) sweep(ctx context.Context) error {
	d.unreadable = map[string]error{}
	w := d.newBatcher(ctx, d.landed)
	w.refused = d.refused
	var entered []string
	leaveTo := func(depth int) (err error) {
		for ; len(entered) > depth && err == nil; entered = entered[:len(entered)-1] {
			err = w.add(znode.DeleteStep(entered[len(entered)-1], znode.AnyVersion))
		}
		return err
	}
	reader := d.Job
	reader.Progress = func(string, int) {}
	if d.guesser != nil {
		reader.Reader = d.guesser
	}
	err := reader.Walk(ctx, tree.Scope{Root: d.root}, func(node *tree.Node) error {
		if node.Err != nil {
			d.unreadable[node.Path] = node.Err
		}
		err := leaveTo(node.Depth)
		entered = append(entered, node.Path)
		return err
	})
	if err == nil {
		err = leaveTo(0)
	}
	return w.finish(err)
}

func (d *deletion) landed(steps []znode.Step, _ []znode.StepResult) {
	d.deleted += len(steps)
	d.rootGone = d.rootGone || steps[len(steps)-1].Node.Path == d.root
	d.Progress("deleted", d.deleted)
}

func (d *deletion) refused(step znode.Step, err error) error {
	path := step.Node.Path
	if !errors.Is(err, znode.NoNode) && d.guesser != nil && d.guesser.guessed(path) {
		return errNoLeaf
	}
	if errors.Is(err, znode.NotEmpty) {
		// Otherwise either a child is new, which the next sweep finds, or it has been named already.
		err = d.unreadable[path]
	}
	switch {
	case errors.Is(err, znode.NoNode):
		d.rootGone = d.rootGone || path == d.root
	case err != nil && !d.blocked[path]:
		d.blocked[path] = true
		d.Problem(err)
	}
	return nil
}
