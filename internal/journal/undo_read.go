package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"zksh/internal/tree"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// current is a node as it is now. Its value is dropped unless it is to be replaced.
type current struct {
	znode.Node
	// hash is nil if the value cannot be read.
	hash []byte
}

// findUnnamed looks for the sequential nodes of a write whose answer was lost.
func (u *Undo) findUnnamed(ctx context.Context, r *replay) error {
	for _, c := range r.unnamed {
		var found []string
		err := u.job.Walk(ctx, tree.Scope{Root: zpath.Parent(c.Path + "0"), Detail: tree.Values, Levels: 2}, func(node *tree.Node) error {
			named := len(node.Path) == len(c.Path)+sequenceDigits && strings.HasPrefix(node.Path, c.Path)
			if named && node.Err == nil && node.Stat.Czxid > u.entry.Ensemble.Zxid && bytes.Equal(hashOf(node.Data), c.After.Hash) {
				found = append(found, node.Path)
			}
			return nil
		})
		switch {
		case err != nil && !errors.Is(err, znode.NoNode):
			return err
		case len(found) == 1:
			r.add(&write{}, nodeChange{Path: found[0], After: c.After})
		case len(found) > 1:
			u.Lost = append(u.Lost, Remark{c.Path, fmt.Sprintf("the answer was lost, and any of %d such nodes may be ours", len(found))})
		}
	}
	return nil
}

func (u *Undo) read(ctx context.Context, r *replay) error {
	paths := make([]string, len(r.nodes))
	for i, n := range r.nodes {
		paths[i] = n.path
	}
	return u.readNodes(ctx, paths, func(path string) bool { return r.byPath[path].before != nil })
}

// readNodes fills in now. It keeps the value and reads the ACL of the nodes that stay, and the ACL of parents too.
func (u *Undo) readNodes(ctx context.Context, paths []string, stays func(path string) bool) error {
	// A few ACLs share the values' round trip. Of many, only those are read that turn out to be needed.
	const few = 100
	reads := znode.ReadsOf(znode.ReadData, paths)
	if len(paths) <= few {
		return u.takeIn(ctx, append(reads, znode.ReadsOf(znode.ReadACL, paths)...), stays)
	}
	if err := u.takeIn(ctx, reads, stays); err != nil {
		return err
	}
	needACL := slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		found := u.now[path]
		return found == nil || !stays(path) && found.hash != nil && found.Stat.NumChildren == 0
	})
	defer u.job.AllowBorrowing()()
	return u.takeIn(ctx, znode.ReadsOf(znode.ReadACL, needACL), stays)
}

// takeIn adds the answers to now. A node's value must be read before its ACL.
func (u *Undo) takeIn(ctx context.Context, reads []znode.Read, stays func(path string) bool) error {
	readAt := func(i int) znode.Read { return reads[i] }
	return u.job.ReadPaths(ctx, len(reads), readAt, func(i int, node znode.Node, err error) error {
		u.job.Progress("compared", len(u.now))
		read := reads[i]
		denied := errors.Is(err, znode.NoAuth)
		found := u.now[read.Path]
		switch {
		case errors.Is(err, znode.NoNode):
		case err != nil && !denied:
			return err
		case read.Kind == znode.ReadData:
			found = &current{Node: node}
			if !denied {
				found.hash = hashOf(node.Data)
			}
			if !stays(read.Path) {
				found.Data = nil
			}
			u.now[read.Path] = found
		case found != nil && !denied:
			found.ACL = node.ACL
			if found.hash == nil {
				found.Stat = node.Stat // an admin gets the stat without the value
			}
		}
		return nil
	})
}
