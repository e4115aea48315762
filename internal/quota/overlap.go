package quota

import (
	"context"
	"errors"
	"slices"

	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Limited is a subtree that has a quota.
type Limited struct {
	// ServerPath includes the chroot, since a quota may lie above it.
	ServerPath string
	Quota
}

// Overlapping returns the quotas that count any node of the subtree.
func (t Subtree) Overlapping(ctx context.Context) (found []Limited, _ error) {
	mirrors, listErr := t.limitedMirrors(ctx, root)
	for _, mirror := range mirrors {
		q, err := Subtree{reader: t.reader, mirror: mirror}.Read(ctx)
		if err == nil {
			found = append(found, Limited{zpath.Rebase(mirror, root, zpath.Root), q})
		} else if !errors.Is(err, ErrNone) {
			return found, err
		}
	}
	return found, listErr
}

// limitedMirrors returns the nodes from mirror down that have limits, and lie above, at or below the subtree's own.
func (t Subtree) limitedMirrors(ctx context.Context, mirror string) (found []string, _ error) {
	node, err := t.reader.Read(ctx, znode.ReadNames, mirror)
	if errors.Is(err, znode.NoNode) {
		return nil, nil
	}
	if slices.Contains(node.Children, limitsNode) {
		return []string{mirror}, nil // quotas cannot nest, so there are none further down
	}
	for _, name := range node.Children {
		below := zpath.Child(mirror, name)
		if !zpath.Within(t.mirror, below) && !zpath.Within(below, t.mirror) {
			continue
		}
		more, err := t.limitedMirrors(ctx, below)
		found = append(found, more...)
		if err != nil {
			return found, err
		}
	}
	return found, err
}
