package change

import (
	"context"
	"fmt"
	"slices"

	"zksh/internal/image"
	"zksh/internal/tree"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// LoadToMove is Load with ACLs, but refuses a tree of which any part would be left behind.
func (j Job) LoadToMove(ctx context.Context, root string) (*image.Image, error) {
	img, err := image.Load(ctx, j.Job, tree.Scope{Root: root, Detail: tree.ACLs})
	switch {
	case err != nil:
		return nil, err
	case img.Census.Ephemeral > 0:
		err = fmt.Errorf("%s is ephemeral: it belongs to its session, and cannot be moved. Nothing was changed", img.FirstEphemeral)
	case img.Census.Unreadable > 0:
		err = fmt.Errorf("not all of %s can be read. Nothing was changed", root)
	default:
		return img, nil
	}
	img.Close()
	return nil, err
}

// move is the execution of a copy that also removes the nodes that its image was loaded from.
type move struct {
	*execution
	plan *Copy
}

// move takes one transaction if that fits. Otherwise it copies, and then removes each node in a transaction
// that checks its copy. What has changed meanwhile is named and stays.
func (p *Copy) move(ctx context.Context, w znode.Writer) (Outcome, error) {
	p.job.warnOfQuotasLeft(ctx, p.img.Root)
	m := move{p.start(w), p}
	if !p.targets[0].exists && len(p.OverBudget) == 0 {
		// Missing parents are among the steps, so that a refused move leaves nothing behind.
		steps, err := m.oneTransaction(p.parents.Steps, p.sources(false))
		if err != nil {
			return Outcome{}, err
		}
		if steps != nil {
			p.Atomic = true
			if err = m.moveAtOnce(ctx, steps); err == nil {
				err = m.setFinalACLs(ctx)
			}
			return m.Outcome, err
		}
	}
	m = move{p.start(w), p}
	probeDeletes := func(ctx context.Context) error { return m.sendProbes(ctx, p.deleteProbes()) }
	err := inTurn(ctx, m.probe, probeDeletes, p.makeParents(m.execution), m.write, m.setFinalACLs, m.removeSource)
	return m.Outcome, err
}

func (p *Copy) source(i int) removal {
	return removal{path: p.img.Path(i), seen: p.img.Seen(i), size: int32(p.img.Size(i))}
}

// sources lists the nodes to remove, children first.
func (p *Copy) sources(checkCopies bool) []removal {
	nodes := make([]removal, 0, len(p.targets))
	for i := range slices.Backward(p.targets) {
		node := p.source(i)
		if checkCopies {
			node.copy = p.wanted.Path(i)
		}
		nodes = append(nodes, node)
	}
	return nodes
}

func (m move) newRemover() *remover {
	r := m.execution.newRemover()
	r.moving = m.plan
	return r
}

func (m move) moveAtOnce(ctx context.Context, steps []znode.Step) error {
	err := m.newRemover().removeAtOnce(ctx, steps, m.plan.sources(false), m.countAllAsCopied)
	mayHaveLanded := m.Created > 0 || znode.Uncertain(err)
	m.TemporaryACLs = m.TemporaryACLs && mayHaveLanded
	return err
}

func (m move) countAllAsCopied(_ []znode.Step, results []znode.StepResult) {
	m.Created = len(m.plan.parents.Steps) + len(m.targets)
	for i := range m.targets {
		t := &m.targets[i]
		t.seen.Czxid = results[0].Zxid
		if t.counterSteps > 0 {
			m.Counters++
		}
		if t.versionSteps > 0 {
			m.Versions++
		}
	}
}

// removeSource keeps the nodes whose counters the copy lacks, so that a later run can still raise those.
func (m move) removeSource(ctx context.Context) error {
	r := m.newRemover()
	for _, short := range m.OverBudget {
		r.staying.addWithAncestors(zpath.Rebase(short.Path, m.plan.Root, m.plan.img.Root))
	}
	for i := range m.short {
		r.staying.addWithAncestors(m.plan.img.Path(i))
	}
	return r.removeAll(ctx, m.plan.sources(true))
}
