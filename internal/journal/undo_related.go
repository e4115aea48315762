package journal

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"zksh/internal/change"
	"zksh/internal/tree"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// This file adds the nodes that an entry did not write to, but that its undo depends on.

// addChildren covers what others have made below the nodes that are to go.
func (u *Undo) addChildren(ctx context.Context) error {
	going, children := map[string]bool{}, map[string]int32{}
	for _, edit := range u.Edits {
		if edit.After == nil {
			going[edit.Path] = true
			children[zpath.Parent(edit.Path)]++
		}
	}
	for _, edit := range u.Edits {
		if edit.After != nil || edit.Before.Stat.NumChildren <= children[edit.Path] {
			continue
		}
		u.Conflicts = append(u.Conflicts, Remark{edit.Path, "it has gained children since"})
		err := u.job.Walk(ctx, tree.Scope{Root: edit.Path, Detail: tree.ACLs}, func(node *tree.Node) error {
			// An ephemeral could not be brought back, so it stays, and with it those above.
			if !going[node.Path] && node.Err == nil && !node.Ephemeral() {
				going[node.Path] = true
				u.Edits = append(u.Edits, change.Edit{Path: node.Path, Before: &znode.Node{Stat: node.Stat, ACL: node.ACL}})
				u.gained[node.Path] = true
			}
			return nil
		})
		if err != nil && !errors.Is(err, znode.NoNode) {
			return err
		}
	}
	return nil
}

// addTemporaryACLs removes the entries that an earlier run, which stopped part way, has left on parents.
func (u *Undo) addTemporaryACLs(ctx context.Context, parents map[string]parentACL) error {
	for _, edit := range u.Edits {
		delete(parents, edit.Path)
	}
	paths := slices.Sorted(maps.Keys(parents))
	if err := u.readNodes(ctx, paths, func(string) bool { return true }); err != nil {
		return err
	}
	for _, path := range paths {
		now, own := u.now[path], parents[path].own
		if now != nil && now.Stat.Aversion <= parents[path].lastVersion && change.AddsTemporaryEntries(now.ACL, own) {
			u.Edits = append(u.Edits, change.Edit{Path: path, Before: &now.Node, After: &change.State{ACL: own}, NewACL: true})
		}
	}
	return nil
}

// addParents adds those of the nodes that are made or deleted, since their ACLs decide. Missing ones are made.
func (u *Undo) addParents(ctx context.Context, defaultACL []znode.ACL) error {
	listed := make(map[string]bool, len(u.Edits))
	for _, edit := range u.Edits {
		listed[edit.Path] = true
	}
	for done := 0; done < len(u.Edits); {
		var parents []string
		for _, edit := range u.Edits[done:] {
			if parent := zpath.Parent(edit.Path); (edit.Before == nil || edit.After == nil) && !listed[parent] {
				parents = append(parents, parent)
				listed[parent] = true
			}
		}
		done = len(u.Edits)
		if err := u.readNodes(ctx, parents, func(string) bool { return true }); err != nil {
			return err
		}
		for _, path := range parents {
			edit := change.Edit{Path: path, After: &change.State{ACL: defaultACL}}
			if now := u.now[path]; now != nil {
				edit.Before = &now.Node
			} else if !slices.ContainsFunc(u.Lost, func(lost Remark) bool { return lost.Path == path }) {
				u.Conflicts = append(u.Conflicts, Remark{path, "this parent has been deleted since"})
			}
			u.Edits = append(u.Edits, edit)
		}
	}
	slices.SortStableFunc(u.Conflicts, func(a, b Remark) int { return cmp.Compare(a.Path, b.Path) })
	return nil
}

// KeepChanged leaves the conflicts out of the edits, with whatever cannot be done without them.
func (u *Undo) KeepChanged() {
	// staying holds the nodes that exist and must not be deleted. absent holds those that must not be made.
	changed := map[string]bool{}
	staying := map[string]bool{}
	absent := map[string]bool{}
	for _, conflict := range u.Conflicts {
		changed[conflict.Path] = true
	}
	slices.SortFunc(u.Edits, func(a, b change.Edit) int { return zpath.Compare(a.Path, b.Path) })
	for _, edit := range slices.Backward(u.Edits) {
		if edit.Before != nil && (changed[edit.Path] || u.gained[edit.Path] || staying[edit.Path]) {
			staying[edit.Path], staying[zpath.Parent(edit.Path)] = true, true
		}
	}
	kept := u.Edits[:0]
	for _, edit := range u.Edits {
		switch {
		case edit.Before == nil && (changed[edit.Path] || absent[zpath.Parent(edit.Path)]):
			absent[edit.Path] = true
			continue
		case changed[edit.Path], edit.After == nil && staying[edit.Path]:
			edit = change.Edit{Path: edit.Path, Before: edit.Before, After: &change.State{}}
		}
		kept = append(kept, edit)
	}
	u.Edits = kept
	u.Ephemerals = slices.DeleteFunc(u.Ephemerals, func(node znode.NewNode) bool { return absent[zpath.Parent(node.Path)] })
}
