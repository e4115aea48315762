package change

import (
	"context"

	"zksh/internal/tree"
)

// eachRoot works on one subtree after another. If there are several, one that fails is named and the others go on.
func (j Job) eachRoot(ctx context.Context, roots []string, work func(root string) error) error {
	return j.Each(ctx, roots, func(root string) error {
		err := work(root)
		if len(roots) > 1 && tree.ConcernsOneNode(err) {
			j.Problem(err)
			return nil
		}
		return err
	})
}

// sweepActions visits an action for each node of the subtrees. What lies below an unreadable node cannot be listed.
func (j Job) sweepActions(ctx context.Context, roots []string, detail tree.Detail, actionFor func(*tree.Node) Action, visit func(Action) error) error {
	return j.Each(ctx, roots, func(root string) error {
		err := j.Walk(ctx, tree.Scope{Root: root, Detail: detail}, func(node *tree.Node) error {
			action := actionFor(node)
			action.czxid = node.Stat.Czxid
			if node.Err != nil {
				action.Note = "unreadable"
				action.Unread = node.Err
			}
			return visit(action)
		})
		if len(roots) > 1 {
			return unlessGone(err)
		}
		return err
	})
}
