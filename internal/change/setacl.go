package change

import (
	"context"
	"errors"
	"slices"

	"zksh/internal/image"
	"zksh/internal/tree"
	"zksh/internal/znode"
)

// ACLSweep is the plan to give every node of some subtrees one list. A node whose ACL has another version is passed over.
type ACLSweep struct {
	Job     Job
	Roots   []string
	List    []znode.ACL
	Version int32
}

func (s ACLSweep) action(path string) Action {
	return Action{Verb: Update, Path: path, Aspects: image.Aspects{ACL: true}, After: State{ACL: s.List}, ACLSource: Given}
}

// First implements Sweep.
func (s ACLSweep) First() Action { return s.action(s.Roots[0]) }

// Actions implements Plan.
func (s ACLSweep) Actions(ctx context.Context, visit func(Action) error) error {
	detail := tree.ACLs
	if s.Job.Reader.Lacks().Has(znode.ACLs) {
		detail = tree.Stats
	}
	actionFor := func(node *tree.Node) Action {
		action := s.action(node.Path)
		action.Size, action.SizeKnown = int(node.Stat.DataLength), true
		if node.Err == nil {
			action.Before = &znode.Node{ACL: node.ACL, Stat: node.Stat}
		}
		return action
	}
	return s.Job.sweepActions(ctx, s.Roots, detail, actionFor, visit)
}

// Apply implements Plan. It lists a whole tree first and then works upwards, so the new list cannot lock it out halfway.
func (s ACLSweep) Apply(ctx context.Context, w znode.Writer) (Outcome, error) {
	setter := aclSetter{applying: applying{s.Job, w}, list: s.List, version: s.Version, young: map[string]int64{}, refused: pathSet{}}
	err := s.Job.eachRoot(ctx, s.Roots, func(root string) error { return setter.cover(ctx, root, false) })
	return Outcome{Updated: setter.changed}, err
}

type aclSetter struct {
	applying
	list    []znode.ACL
	version int32
	changed int
	// young has the czxid of each node that was made during the work and has the list already.
	young   map[string]int64
	refused pathSet
}

// cover sets the list on a subtree, whose root may have it already.
func (s *aclSetter) cover(ctx context.Context, root string, rootDone bool) error {
	began, err := s.Session.Zxid(ctx)
	if err != nil {
		return err
	}
	var paths []string
	unreadable := pathSet{}
	err = s.Walk(ctx, tree.Scope{Root: root}, func(node *tree.Node) error {
		if node.Depth == 0 && rootDone {
			s.nameUnlisted(node, "It has the new ACL, but any nodes below it could not be listed.")
			return nil
		}
		paths = append(paths, node.Path)
		if node.Err != nil {
			unreadable[node.Path] = true
		}
		return nil
	})
	if err != nil {
		return err
	}
	// The new list may open a node that was unreadable, and a node may have gained children since it was listed.
	var opened, grown []string
	w := s.newSeparateBatcher(ctx, func(_ []znode.Step, results []znode.StepResult) {
		s.changed++
		s.Progress("changed", s.changed)
		path, stat := results[0].Path, results[0].Stat
		if stat.Czxid > began {
			s.young[path] = stat.Czxid
		}
		if unreadable[path] && stat.NumChildren > 0 {
			opened = append(opened, path)
		} else if stat.Pzxid > began && stat.NumChildren > 0 {
			grown = append(grown, path)
		}
	})
	w.refused = s.passOver
	for i := len(paths) - 1; i >= 0 && err == nil; i-- {
		err = w.add(znode.SetACLStep(paths[i], s.list, s.version))
	}
	if err = w.finish(err); err != nil {
		return err
	}
	missed, err := s.madeSince(ctx, grown, began)
	for i, path := range slices.Concat(opened, missed) {
		if err == nil {
			err = unlessGone(s.cover(ctx, path, i < len(opened)))
		}
	}
	return err
}

func (s *aclSetter) passOver(step znode.Step, err error) error {
	if !errors.Is(err, znode.NoAuth) && !errors.Is(err, znode.BadVersion) {
		return unlessGone(err)
	}
	s.refused[step.Node.Path] = true
	s.Problem(err)
	return nil
}

func (s *aclSetter) nameUnlisted(node *tree.Node, detail string) {
	if node.Err != nil {
		s.Problem(znode.WithDetail(node.Err, detail))
	}
}

// madeSince returns the children of the parents that are newer than a zxid and still lack the list.
func (s *aclSetter) madeSince(ctx context.Context, parents []string, zxid int64) (paths []string, err error) {
	for i := 0; i < len(parents) && err == nil; i++ {
		err = unlessGone(s.Walk(ctx, tree.Scope{Root: parents[i], Detail: tree.Stats, Levels: 2}, func(node *tree.Node) error {
			switch {
			case node.Depth == 0:
				s.nameUnlisted(node, "Its children changed meanwhile, and the new ACL hides them from us. A new child may lack that ACL.")
			case s.refused[node.Path]:
			case node.Err != nil, node.Stat.Czxid > max(zxid, s.young[node.Path]):
				paths = append(paths, node.Path)
			}
			return nil
		}))
	}
	return paths, err
}

// unlessGone passes over the error for a node that another client has deleted.
func unlessGone(err error) error {
	if errors.Is(err, znode.NoNode) {
		return nil
	}
	return err
}
