package tree

import (
	"context"
	"errors"
	"slices"

	"zksh/internal/session"
)

// SetACL gives root and every node below it the list, and returns how many nodes it changed.
// It lists the whole tree first and then works upwards, so the new list cannot lock it out halfway.
// A node whose ACL has another version is passed over.
func (j Job) SetACL(ctx context.Context, root string, list []session.ACL, version int32) (changed int, err error) {
	s := aclSetter{Job: j, list: list, version: version, pacer: pacer{rate: j.Rate}}
	err = s.cover(ctx, root, false)
	return s.changed, err
}

type aclSetter struct {
	Job
	list    []session.ACL
	version int32
	pacer   pacer
	changed int
}

// cover sets the list on a subtree, whose root may have it already.
func (s *aclSetter) cover(ctx context.Context, root string, rootDone bool) error {
	var levels [][]aclChange
	unreadable := map[string]bool{}
	err := s.Walk(ctx, Scope{Root: root}, func(node *Node) error {
		if node.Depth == len(levels) {
			levels = append(levels, nil)
		}
		if node.Depth == 0 && rootDone {
			if node.Err != nil {
				s.Problem(withDetail(node.Err, "It has the new ACL, but any nodes below it could not be listed."))
			}
			return nil
		}
		if node.Err != nil {
			unreadable[node.Path] = true
		}
		levels[node.Depth] = append(levels[node.Depth], aclChange{node.Path, s.list, s.version})
		return nil
	})
	if err != nil {
		return err
	}
	// The new list may be what opens a node that was unreadable.
	var opened []string
	for _, level := range slices.Backward(levels) {
		err := s.setACLs(ctx, &s.pacer, level, func(change aclChange, err error) error {
			switch {
			case err == nil:
				s.changed++
				s.Progress("changed", s.changed)
				if unreadable[change.path] {
					opened = append(opened, change.path)
				}
			case errors.Is(err, session.NoAuth), errors.Is(err, session.BadVersion):
				s.Problem(err)
			case !errors.Is(err, session.NoNode):
				return err
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, path := range opened {
		if err := s.cover(ctx, path, true); err != nil && !errors.Is(err, session.NoNode) {
			return err
		}
	}
	return nil
}

// withDetail adds an explanation to one of the server's refusals.
func withDetail(err error, detail string) error {
	if refusal, ok := errors.AsType[*session.Error](err); ok {
		return &session.Error{Code: refusal.Code, Path: refusal.Path, Detail: detail}
	}
	return err
}
