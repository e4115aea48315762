package change

import (
	"context"
	"errors"

	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Rehearse drops the steps that the server would refuse for what the tree holds now, and names them as Apply would.
// It is for a dry run or a question, and does not judge permissions.
func (l *List) Rehearse(ctx context.Context) error {
	var paths []string
	for _, step := range l.Steps {
		if step.Kind == znode.StepCreate {
			paths = append(paths, parentOfNew(step.Node.Path))
		}
		if !step.Node.Sequential {
			paths = append(paths, step.Node.Path)
		}
	}
	nodes := rehearsal{}
	err := l.Job.readAll(ctx, znode.ReadStat, paths, func(i int, node znode.Node, err error) error {
		switch {
		case err == nil:
			nodes[paths[i]] = &node.Stat
		case errors.Is(err, znode.NoAuth):
			nodes[paths[i]] = &znode.Stat{Version: znode.Unknown, Aversion: znode.Unknown}
		}
		return unlessUnseen(err)
	})
	if err != nil {
		return err
	}
	var possible []Step
	for _, step := range l.Steps {
		if refusal := nodes.take(step); refusal == nil {
			possible = append(possible, step)
		} else if err := l.passOver(refusal); err != nil {
			return err
		}
	}
	l.Steps = possible
	return nil
}

// rehearsal has the stats of the nodes that exist after the steps so far.
type rehearsal map[string]*znode.Stat

// take carries out a step, or returns its refusal.
func (r rehearsal) take(step Step) error {
	path := step.Node.Path
	refuse := func(code znode.Code) error { return &znode.Error{Code: code, Path: path} }
	stat := r[path]
	if step.Kind == znode.StepCreate {
		switch {
		case r[parentOfNew(path)] == nil:
			return refuse(znode.NoNode)
		case stat != nil && !step.IfMissing && !step.Node.Sequential:
			return refuse(znode.NodeExists)
		}
		r[path] = &znode.Stat{}
		return nil
	}
	if stat == nil {
		return refuse(znode.NoNode)
	}
	version := stat.Version
	if step.Kind == znode.StepSetACL {
		version = stat.Aversion
	}
	switch {
	case step.Version != znode.AnyVersion && version != znode.Unknown && step.Version != version:
		return refuse(znode.BadVersion)
	case step.Kind == znode.StepDelete && stat.NumChildren > 0:
		return refuse(znode.NotEmpty)
	}
	if parent := r[zpath.Parent(path)]; parent != nil && step.Kind == znode.StepDelete {
		parent.NumChildren--
	}
	return nil
}
