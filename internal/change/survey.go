package change

import (
	"context"
	"errors"
	"slices"

	"zksh/internal/acl"
	"zksh/internal/image"
	"zksh/internal/tree"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// survey reads the targets by name, since an ACL may hide a node's list of children but not the children.
func (p *Copy) survey(ctx context.Context) error {
	// The walk comes first, so that it and the targets are not in memory together.
	if p.Prune {
		if err := p.findSurplus(ctx); err != nil {
			return err
		}
	}
	p.targets = make([]target, p.img.Len())
	err := p.readTargets(ctx, znode.ReadData, func(*target) bool { return true }, p.compareValue)
	if err == nil {
		err = p.readTargets(ctx, znode.ReadStat, func(t *target) bool { return t.unreadable }, p.compareSize)
	}
	if err == nil && p.img.HasACLs {
		defer p.job.AllowBorrowing()()
		err = p.readTargets(ctx, znode.ReadACL, func(t *target) bool { return t.exists }, p.compareACL)
	}
	return err
}

func (p *Copy) readTargets(ctx context.Context, kind znode.ReadKind, wanted func(*target) bool, visit znode.Visit) error {
	indexes := p.indexes(wanted)
	readAt := func(n int) znode.Read { return znode.Read{Kind: kind, Path: p.wanted.Path(indexes[n])} }
	return p.job.ReadPaths(ctx, len(indexes), readAt, func(n int, node znode.Node, err error) error {
		p.job.Progress("compared", n+1)
		i := indexes[n]
		t := &p.targets[i]
		switch {
		case errors.Is(err, znode.NoNode):
			*t = target{}
			return nil
		case err != nil && !errors.Is(err, znode.NoAuth):
			return err
		case node.Stat.EphemeralOwner != 0:
			return &znode.Error{Code: znode.NodeExists, Path: p.wanted.Path(i), Detail: "It is ephemeral, and cannot be overwritten. Nothing was written."}
		case err == nil && t.seen.Czxid == 0:
			t.seen, t.size = image.RevisionOf(node.Stat), node.Stat.DataLength
		}
		return visit(i, node, err)
	})
}

func (p *Copy) compareValue(i int, found znode.Node, denied error) error {
	t := &p.targets[i]
	t.exists = true
	if p.img.AllowsAnyValue(i) {
		return nil
	}
	t.unreadable = denied != nil
	if t.unreadable {
		// If the final ACL would let us read, this node is not of an earlier run's making.
		// And a move removes the source, so it has to write what it cannot compare.
		lacking := p.us.Lacks(p.wanted.ACL(i), acl.Read|acl.Write)
		hiddenByItsOwnACL := lacking&acl.Read != 0
		mayWriteBlindly := p.Replace == ReplaceAll && lacking&acl.Write == 0
		t.unverified = hiddenByItsOwnACL && !p.Moves && !mayWriteBlindly
		t.newValue = !t.unverified
		return nil
	}
	same, err := p.img.HasValue(i, found.Data)
	t.newValue = !same
	return err
}

// compareSize does what can be done for a value that we may not read. From 3.9 on that is nothing.
func (p *Copy) compareSize(i int, found znode.Node, denied error) error {
	t := &p.targets[i]
	if denied == nil && int(found.Stat.DataLength) != p.img.Size(i) {
		t.newValue, t.unverified = true, false
	}
	return nil
}

func (p *Copy) compareACL(i int, found znode.Node, denied error) error {
	t, final := &p.targets[i], p.wanted.ACL(i)
	if denied != nil {
		t.newACL = p.us.Lacks(final, acl.Read|acl.Admin) != acl.Read|acl.Admin
	} else {
		t.seen.ACLVersion = found.Stat.Aversion
		if slices.ContainsFunc(found.ACL, acl.LooksMasked) && p.us.Lacks(found.ACL, acl.Admin) != 0 {
			final = acl.Masked(final)
		}
		extra := without(found.ACL, final)
		lacksEntries := len(without(final, found.ACL)) > 0
		hasOtherEntries := slices.ContainsFunc(extra, func(entry znode.ACL) bool { return !isTemporaryEntry(entry, p.us) })
		t.newACL = lacksEntries || hasOtherEntries
		t.hasTemporaryEntry = !t.newACL && len(extra) > 0
		// An unknown value must not come under another ACL. And an entry that lets us
		// write was for a value that the earlier run may not have come to.
		valueWasDue := slices.ContainsFunc(extra, func(entry znode.ACL) bool { return entry.Perms&acl.Write != 0 })
		if t.unverified && (t.newACL || valueWasDue) {
			t.newValue, t.unverified = true, false
		}
	}
	if t.newACL && t.newValue {
		p.oldACLs[i] = found.ACL
	}
	return nil
}

// findSurplus spares ephemerals, what is excluded, whatever could not be read on either side, and the nodes above those.
func (p *Copy) findSurplus(ctx context.Context) error {
	spared := pathSet{}
	err := p.job.Walk(ctx, tree.Scope{Root: p.Root, Detail: tree.Stats}, func(node *tree.Node) error {
		inImage := zpath.Rebase(node.Path, p.Root, p.img.Root)
		if node.HasExcluded {
			spared.addWithAncestors(node.Path)
		}
		switch {
		case p.job.IsSystem(node.Path), p.img.Unknown(inImage):
			spared.addWithAncestors(node.Path)
		case node.Err != nil:
			p.job.Problem(znode.WithDetail(node.Err, "Neither it nor anything below it is pruned."))
			spared.addWithAncestors(node.Path)
		case node.Ephemeral():
			p.Spared++
			spared.addWithAncestors(node.Path)
		case !p.img.Has(inImage):
			p.surplus = append(p.surplus, removalOf(node.Path, node.Stat))
		}
		return nil
	})
	p.surplus = slices.DeleteFunc(p.surplus, func(node removal) bool { return spared[node.path] })
	slices.Reverse(p.surplus)
	return err
}
