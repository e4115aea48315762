package change

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"zksh/internal/tree"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// rewriteLimit is how long a rewrite tries to get in between other clients' writes.
const rewriteLimit = 30 * time.Second

// Step is one write of a List, with what the operator may have to be told of it.
type Step struct {
	znode.Step
	// Before is the node that the step was worked out from, or nil.
	Before    *znode.Node
	ACLSource ACLSource
	// IfMissing marks a create that is also done if the node exists, and Implied that of a parent which nobody has named.
	IfMissing, Implied bool
}

// List is a plan of steps that are all known beforehand. They are sent in order, without waiting for answers.
type List struct {
	Job   Job
	Steps []Step
	// Together makes the steps one transaction.
	Together bool
	// Independent names a node that refuses its step, and goes on. Otherwise the first refusal is the error.
	Independent bool
	// Instead, if set, may answer a refusal with another step to try. It returns the refusal if there is none.
	Instead func(ctx context.Context, refused Step, refusal error) (Step, error)

	// Done has the steps that were carried out, once the plan has been applied.
	Done []Done
}

// Done is a step with the server's answer.
type Done struct {
	Step
	Result znode.StepResult
}

// Actions implements Plan.
func (l *List) Actions(_ context.Context, visit func(Action) error) error {
	for _, step := range l.Steps {
		if step.Kind == znode.StepCheck {
			continue
		}
		if err := visit(step.action()); err != nil {
			return err
		}
	}
	return nil
}

func (s Step) action() Action {
	action := Action{Path: s.Node.Path, Before: s.Before, After: State{Value: s.Node.Data, ACL: s.Node.ACL}, ACLSource: s.ACLSource}
	if s.Before != nil {
		action.Size, action.SizeKnown = int(s.Before.Stat.DataLength), true
	}
	switch s.Kind {
	case znode.StepCreate:
		action.Verb = Create
	case znode.StepSet:
		action.Verb, action.Value = Update, true
	case znode.StepSetACL:
		action.Verb, action.ACL = Update, true
	case znode.StepDelete:
		action.Verb = Delete
	}
	return action
}

// Apply implements Plan.
func (l *List) Apply(ctx context.Context, w znode.Writer) (done Outcome, err error) {
	if l.Together {
		err = l.applyTogether(ctx, w)
	} else {
		err = l.applyEach(ctx, applying{l.Job, w})
	}
	for _, step := range l.Done {
		done.count(step.action())
	}
	return done, err
}

func (l *List) applyTogether(ctx context.Context, w znode.Writer) error {
	steps := make([]znode.Step, len(l.Steps))
	for i, step := range l.Steps {
		steps[i] = step.Step
	}
	results, err := znode.Write(ctx, w, steps...)
	for i, result := range results {
		l.Done = append(l.Done, Done{l.Steps[i], result})
	}
	return err
}

func (l *List) applyEach(ctx context.Context, a applying) error {
	for steps := l.Steps; len(steps) > 0; {
		byPath := make(map[string]Step, len(steps))
		var again []Step
		b := a.newSeparateBatcher(ctx, func(sent []znode.Step, results []znode.StepResult) {
			l.Done = append(l.Done, Done{byPath[sent[0].Node.Path], results[0]})
			a.Progress("written", len(l.Done))
		})
		if len(l.Steps) == 1 {
			b.sending = ctx // with nothing to count, an interrupt need not wait for the answer
		}
		b.batchSteps, b.maxInFlight = a.batchSteps(), BatchSteps
		b.refused = func(refused znode.Step, refusal error) error {
			step := byPath[refused.Node.Path]
			if step.IfMissing && errors.Is(refusal, znode.NodeExists) {
				return nil
			}
			if l.Instead == nil {
				return l.passOver(refusal)
			}
			other, err := l.Instead(ctx, step, refusal)
			if err != nil {
				return l.passOver(err)
			}
			again = append(again, other)
			return nil
		}
		var err error
		for i := 0; i < len(steps) && err == nil; i++ {
			byPath[steps[i].Node.Path] = steps[i]
			err = b.add(steps[i].Step)
		}
		if err := b.finish(err); err != nil {
			return err
		}
		steps = again
	}
	return nil
}

func (l *List) passOver(err error) error {
	if !l.Independent || !tree.ConcernsOneNode(err) {
		return err
	}
	l.Job.Problem(err)
	return nil
}

// Rewriter works out a node's step from what the node holds. The step's version is filled in.
type Rewriter func(path string, node znode.Node) (znode.Step, error)

// Rewrite plans to change nodes according to their values, or with ReadACL their lists.
// Each write is tied to the version that was read, and after a race the node is read again.
// An error for any node fails the whole plan.
func (j Job) Rewrite(ctx context.Context, kind znode.ReadKind, paths []string, rewrite Rewriter) (*List, error) {
	stepFor := func(path string, node znode.Node) (Step, error) {
		step, err := rewrite(path, node)
		step.Version = node.Stat.Version
		if kind == znode.ReadACL {
			step.Version = node.Stat.Aversion
		}
		return Step{Step: step, Before: &node, ACLSource: Given}, err
	}
	l := &List{Job: j, Independent: len(paths) > 1}
	err := j.readAll(ctx, kind, paths, func(i int, node znode.Node, err error) error {
		if err != nil {
			return l.passOver(err)
		}
		step, err := stepFor(paths[i], node)
		l.Steps = append(l.Steps, step)
		return err
	})
	var giveUp time.Time
	l.Instead = func(ctx context.Context, refused Step, refusal error) (Step, error) {
		if giveUp.IsZero() {
			giveUp = time.Now().Add(rewriteLimit)
		}
		if !errors.Is(refusal, znode.BadVersion) || time.Now().After(giveUp) {
			return Step{}, refusal
		}
		node, err := j.Reader.Read(ctx, kind, refused.Node.Path)
		if err != nil {
			return Step{}, err
		}
		return stepFor(refused.Node.Path, node)
	}
	return l, err
}

// Missing returns those of the paths and their ancestors that do not exist, each parent before its children.
func (j Job) Missing(ctx context.Context, paths ...string) ([]string, error) {
	all := pathSet{}
	for _, path := range paths {
		all.addWithAncestors(path)
	}
	sorted := slices.SortedFunc(maps.Keys(all), zpath.Compare)
	var missing []string
	err := j.readAll(ctx, znode.ReadStat, sorted, func(i int, _ znode.Node, err error) error {
		switch {
		case errors.Is(err, znode.NoAuth): // only a node that exists can deny us its stat
			return nil
		case !errors.Is(err, znode.NoNode):
			return err
		case sorted[i] == zpath.Root:
			return znode.WithDetail(err, "The chroot does not exist.")
		}
		missing = append(missing, sorted[i])
		return nil
	})
	return missing, err
}

// MakeEach returns the steps that make nodes with null values, unless another client is quicker.
func MakeEach(paths []string, list DefaultACL) []Step {
	steps := make([]Step, len(paths))
	for i, path := range paths {
		create := znode.CreateStep(znode.NewNode{Path: path, ACL: list.List})
		steps[i] = Step{Step: create, ACLSource: list.Source, IfMissing: true, Implied: true}
	}
	return steps
}
