package commands

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"zksh/internal/command"
	"zksh/internal/crash"
	"zksh/internal/output"
	"zksh/internal/tree"
	"zksh/internal/watch"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// list prints a node's part of "ls -R". As in zkCli, all of its children come before any of theirs.
func (w *treeWork) list(node *tree.Node) error {
	if node.Err != nil {
		return nil
	}
	path, children := node.Path, node.Children
	isRoot := node.Depth == 0
	emit := func(children []string) error {
		return w.emit(subtreeListing{path, children, isRoot}, (len(children)+1)*(len(path)+1))
	}
	if w.call.Out.JSON || isRoot && len(children) == 0 {
		return emit(append([]string{}, children...))
	}
	// Print in pieces, so that the paths of a million children are not all in memory at once.
	const piece = 1024
	for some := range slices.Chunk(children, piece) {
		if err := emit(some); err != nil {
			return err
		}
		isRoot = false
	}
	return nil
}

type subtreeListing struct {
	Path     string   `json:"path"`
	Children []string `json:"children"`
	isRoot   bool
}

func (l subtreeListing) Render(page *output.Page) {
	if l.isRoot {
		page.Line(l.Path)
	}
	prefix := zpath.Child(l.Path, "")
	for _, name := range l.Children {
		page.Put(output.Normal, prefix).Line(name)
	}
}

// listAndWatch sets zkCli's watches: on the root's value, and on every node's children. The walk takes each
// list from the request that sets the node's watch, so that no change can fall between the two.
func listAndWatch(ctx context.Context, call *command.Call, root string) error {
	rootWatch, _, err := call.Watches().Add(ctx, flaggedSpec(call, root, watch.Data), backgroundSink(call))
	if err != nil {
		return err
	}
	watches := []*watch.Watch{rootWatch}
	defer func() {
		for _, w := range watches {
			startWatch(call, w)
		}
	}()
	watchEach := func(ctx context.Context, paths []string) ([]tree.Listing, error) {
		const atOnce = 64
		listings, added := make([]tree.Listing, len(paths)), make([]*watch.Watch, len(paths))
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(atOnce)
		for i, path := range paths {
			spec, sink := flaggedSpec(call, path, watch.Children), backgroundSink(call)
			group.Go(func() error {
				defer crash.Guard()
				w, state, err := call.Watches().Add(ctx, spec, sink)
				added[i], listings[i] = w, tree.Listing{Children: state.Children, Err: cmp.Or(err, state.Err(path))}
				if errors.Is(err, znode.NoNode) || errors.Is(err, znode.NoAuth) {
					return nil
				}
				return err
			})
		}
		err := group.Wait()
		watches = append(watches, slices.DeleteFunc(added, func(w *watch.Watch) bool { return w == nil })...)
		return listings, err
	}
	return withTree(call, func(w *treeWork) error {
		err := w.Walk(ctx, tree.Scope{Root: root, List: watchEach}, func(node *tree.Node) error {
			if node.Err != nil {
				w.reportProblem(node.Err)
			}
			return w.list(node)
		})
		return stoppedAfter(err, "watching", len(watches)-1)
	})
}
