package tree

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"zksh/internal/acl"
	"zksh/internal/session"
	"zksh/internal/zpath"
)

// Outcome counts the nodes that have been written, also when the work failed.
type Outcome struct {
	Created, Updated, Deleted int
	// Footholds means that some nodes may still have our temporary ACL entry.
	Footholds bool
}

// execution is a plan being carried out.
type execution struct {
	*Plan
	Outcome
	pacer pacer
	// closing gives the nodes with a foothold their final lists.
	closing []aclChange
}

// Apply carries out the plan. An existing node gets its ACL before its value, and a new one has both
// from the start, so no value is ever readable by more people than its final ACL allows.
func (p *Plan) Apply(ctx context.Context) (Outcome, error) {
	e := p.start()
	err := e.inTurn(ctx, e.probe, e.makeParents, e.openExisting, e.writeNodes, e.prune, e.removeFootholds)
	return e.Outcome, err
}

func (p *Plan) start() *execution { return &execution{Plan: p, pacer: pacer{rate: p.job.Rate}} }

func (e *execution) inTurn(ctx context.Context, phases ...func(context.Context) error) error {
	for _, phase := range phases {
		if err := phase(ctx); err != nil {
			return err
		}
	}
	return nil
}

// probe has the server judge each ACL and the largest value before anything is written,
// in transactions that cannot succeed.
func (e *execution) probe(ctx context.Context) error {
	var probes []session.Step
	var largest session.Step
	tried := map[string]bool{acl.Format(session.OpenACL()): true}
	largestSize := session.DefaultMaxBuffer
	var previous []session.ACL
	for i, t := range e.targets {
		if list := e.finalACL(i); (!t.exists || t.newACL) && !slices.Equal(list, previous) {
			if text := acl.Format(list); !tried[text] {
				tried[text] = true
				probes = append(probes, session.CreateStep(session.NewNode{Path: t.path, ACL: list}))
			}
			previous = list
		}
		if size := e.image.nodes[i].size(); (!t.exists || t.newValue) && size > largestSize {
			largest, largestSize = session.SetStep(t.path, nil, session.AnyVersion), size
		}
	}
	for burst := range slices.Chunk(probes, e.job.burst(aclsInFlight)) {
		if err := e.tryInVain(ctx, burst); err != nil {
			return err
		}
	}
	if largest.Node.Path == "" {
		return nil
	}
	largest.Node.Data = make([]byte, largestSize)
	return e.tryInVain(ctx, []session.Step{largest})
}

func (e *execution) tryInVain(ctx context.Context, steps []session.Step) error {
	if err := e.pacer.admit(ctx, len(steps)); err != nil {
		return err
	}
	waits := make([]func() error, len(steps))
	for i, step := range steps {
		waits[i] = e.job.Session.StartMulti(ctx, []session.Step{step, session.CheckStep(zpath.Root, 0), session.CheckStep(zpath.Root, 1)})
	}
	for i, wait := range waits {
		err := wait()
		_, refused := errors.AsType[*session.StepError](err)
		switch {
		case errors.Is(err, session.InvalidACL):
			return withDetail(err, "This server does not accept "+acl.Format(steps[i].Node.ACL)+". Nothing was written.")
		case errors.Is(err, session.TooLarge):
			return withDetail(err, fmt.Sprintf("The server hung up on its value of %d bytes, as it does above its jute.maxbuffer. Nothing was written.", len(steps[i].Node.Data)))
		case session.Uncertain(err):
			return errors.Join(withDetail(err, "Nothing was written."), context.Cause(ctx))
		case !refused:
			return err
		}
	}
	return nil
}

func (e *execution) makeParents(ctx context.Context) error {
	if len(e.parents) == 0 {
		return nil
	}
	made, err := e.job.Session.CreateParents(ctx, e.Root, session.NewNode{ACL: e.DefaultACL})
	e.Created += len(made)
	return err
}

// workingACL is the list that a node has while the plan runs.
func (e *execution) workingACL(i int) (list []session.ACL, hasFoothold bool) {
	list = e.finalACL(i)
	if lacking := e.us.lacks(list, e.targets[i].needs); lacking != 0 {
		return e.us.withFoothold(list, lacking), true
	}
	return list, false
}

// openExisting gives the nodes that exist already their working lists.
func (e *execution) openExisting(ctx context.Context) error {
	if !e.image.HasACLs {
		return nil
	}
	var changes []aclChange
	for i, t := range e.targets {
		if list, hasFoothold := e.workingACL(i); t.exists && (hasFoothold || t.newACL || t.hasFoothold) {
			changes = append(changes, aclChange{t.path, list, t.aclVersion})
		}
	}
	return e.job.setACLs(ctx, &e.pacer, changes, func(change aclChange, err error) error {
		i := e.image.byPath[zpath.Rebase(change.path, e.Root, e.image.Root)]
		t := e.targets[i]
		_, hasFoothold := e.workingACL(i)
		switch {
		case errors.Is(err, session.NoAuth) && !t.newACL && !t.hasFoothold:
			return nil // we may have the permission in a way that cannot be seen from here
		case err != nil:
			e.Footholds = e.Footholds || hasFoothold && session.Uncertain(err)
			return err
		case t.newACL && !t.newValue:
			e.Updated++
			e.showProgress()
		}
		if hasFoothold {
			e.closeLater(i, nextVersion(t.aclVersion))
		}
		return nil
	})
}

func nextVersion(version int32) int32 {
	if version == session.AnyVersion {
		return version
	}
	return version + 1
}

func (e *execution) closeLater(i int, aclVersion int32) {
	e.Footholds = true
	e.closing = append(e.closing, aclChange{e.targets[i].path, e.finalACL(i), aclVersion})
}

// eachStep gives add the creates and sets, parents first.
func (e *execution) eachStep(add func(session.Step) error) error {
	for i, t := range e.targets {
		if t.exists && !t.newValue {
			continue
		}
		data, err := e.image.value(i)
		if err != nil {
			return err
		}
		step := session.SetStep(t.path, data, t.version)
		if !t.exists {
			list, hasFoothold := e.workingACL(i)
			if hasFoothold {
				e.closeLater(i, 0)
			}
			step = session.CreateStep(session.NewNode{Path: t.path, Data: data, ACL: list})
		}
		if err := add(step); err != nil {
			return err
		}
	}
	return nil
}

func (e *execution) writeNodes(ctx context.Context) error {
	w := e.job.newWriter(ctx, BatchSteps, e.landed)
	return w.finish(e.eachStep(w.add))
}

func (e *execution) landed(steps []session.Step) {
	for _, step := range steps {
		switch step.Kind {
		case session.StepCreate:
			e.Created++
		case session.StepSet:
			e.Updated++
		case session.StepDelete:
			e.Deleted++
		}
	}
	e.showProgress()
}

func (e *execution) showProgress() { e.job.Progress("written", e.Created+e.Updated+e.Deleted) }

func (e *execution) prune(ctx context.Context) error { return e.deleteUnchanged(ctx, e.surplus) }

// deleteUnchanged carries out deletes, children first. A node that has changed since it was read
// is named and stays, and so do those above it.
func (e *execution) deleteUnchanged(ctx context.Context, steps []session.Step) error {
	staying := pathSet{}
	w := e.job.newWriter(ctx, BatchSteps, e.landed)
	w.refused = func(step session.Step, err error) {
		if path := step.Node.Path; !errors.Is(err, session.NoNode) && !staying[path] {
			staying.addWithAncestors(path)
			e.job.Problem(withDetail(err, "It was not deleted."))
		}
	}
	var err error
	for i := 0; i < len(steps) && err == nil; i++ {
		err = w.add(steps[i])
	}
	return w.finish(err)
}

func (e *execution) removeFootholds(ctx context.Context) error {
	closed := 0
	err := e.job.setACLs(ctx, &e.pacer, e.closing, func(_ aclChange, err error) error {
		closed++
		e.job.Progress("given their final ACLs", closed)
		if errors.Is(err, session.NoNode) {
			return nil
		}
		return err
	})
	e.Footholds = err != nil
	return err
}
