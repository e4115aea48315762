package watch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"zksh/internal/output"
	"zksh/internal/session"
	"zksh/internal/tree"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

const (
	// readChunk is how many nodes are read before their events are reported.
	readChunk = 4096
	// The subtrees of a pattern's watch are shared among about patternWalks walks, of at least leastWalk each.
	patternWalks, leastWalk = 8, 16
)

// firstRead arms a new watch and records the state that later events are compared with.
func (g *group) firstRead(ctx context.Context, w *Watch) error {
	return g.session.Retry(ctx, w.Path, func(link *session.Link) error {
		g.mu.Lock()
		conn := g.connection
		w.stale, w.gapAt = false, noGap
		g.mu.Unlock()
		if conn == nil || !conn.link.Same(link) {
			return &znode.Error{Code: znode.ConnectionLoss, Path: w.Path}
		}
		if w.Kind == Subtree && w.Only == nil {
			// Where the server cannot count, the walk stops at the limit instead.
			if below, err := conn.link.Descendants(ctx, w.root); err == nil && below >= g.limits.subtree {
				return g.tooLarge(w)
			}
		}
		if err := g.arm(ctx, conn, []*Watch{w}); err != nil {
			return err
		}
		w.startZxid = conn.link.LastZxid()
		clear(w.nodes)
		return g.observe(ctx, conn, []nodeKey{{w, w.root}}, true, func(o *observation) error {
			if !o.selected {
				w.applyToUnselected(o)
			} else if o.state.Exists {
				w.remember(o)
			}
			return g.failureAfter(o)
		})
	})
}

// failureAfter returns the error that ends the watch after an observation, if there is one.
func (g *group) failureAfter(o *observation) error {
	if len(o.watch.nodes) > g.limits.subtree {
		return g.tooLarge(o.watch)
	}
	return o.failure
}

func (g *group) tooLarge(w *Watch) error {
	return fmt.Errorf("%s has more than %s nodes, the limit for a watched subtree", w.Path, output.Comma(g.limits.subtree))
}

// observe reads the nodes, in batches that all watches share. Then it walks into the children that
// subtree watches find: all of them in a scan, otherwise only those not yet known.
func (g *group) observe(ctx context.Context, conn *connection, keys []nodeKey, scan bool, found func(*observation) error) error {
	listings, err := g.list(ctx, conn, keys, scan, found)
	if err != nil {
		return err
	}
	starts := map[*Watch][]string{}
	for i, listing := range listings {
		if len(listing.Children) > 0 {
			w := keys[i].watch
			parent := strings.TrimPrefix(zpath.Child(keys[i].path, ""), zpath.Child(w.root, ""))
			for j, name := range listing.Children {
				listing.Children[j] = parent + name
			}
			starts[w] = append(starts[w], listing.Children...)
		}
	}
	for _, w := range slices.SortedFunc(maps.Keys(starts), byID) {
		// A pattern keeps few of the nodes, so the names that a walk holds are most of its memory.
		size := len(starts[w])
		if w.HasPattern() {
			size = max(size/patternWalks, leastWalk)
		}
		for part := range slices.Chunk(starts[w], size) {
			if err := g.walk(ctx, conn, w, part, scan, found); err != nil {
				return err
			}
		}
	}
	return nil
}

// walk observes the subtrees at some paths, which are relative to the watch's root.
func (g *group) walk(ctx context.Context, conn *connection, w *Watch, starts []string, scan bool, found func(*observation) error) error {
	list := func(ctx context.Context, paths []string) ([]tree.Listing, error) {
		if len(paths) == 1 && paths[0] == w.root {
			return []tree.Listing{{Children: starts}}, nil
		}
		keys := make([]nodeKey, len(paths))
		for i, path := range paths {
			keys[i] = nodeKey{w, path}
		}
		return g.list(ctx, conn, keys, scan, found)
	}
	job := tree.Job{Reader: g.session, Progress: func(string, int) {}}
	return job.Walk(ctx, tree.Scope{Root: w.root, Round: readChunk, List: list}, func(*tree.Node) error { return nil })
}

// list reads the nodes, gives each result to found, and returns for each node the children to walk into.
func (g *group) list(ctx context.Context, conn *connection, keys []nodeKey, scan bool, found func(*observation) error) ([]tree.Listing, error) {
	listings := make([]tree.Listing, len(keys))
	observations := make([]observation, 0, min(len(keys), readChunk))
	for first := 0; first < len(keys); first += readChunk {
		observations = observations[:0]
		for i, key := range keys[first:min(first+readChunk, len(keys))] {
			if key.watch.alive.Err() == nil && !key.watch.finished {
				observations = append(observations, observation{nodeKey: key, selected: key.watch.selects(key.path), scan: scan, below: &listings[first+i]})
			}
		}
		if err := g.read(ctx, conn, observations); err != nil {
			return nil, err
		}
		for i := range observations {
			observations[i].moveChildren()
			if err := found(&observations[i]); err != nil {
				return nil, err
			}
		}
	}
	return listings, nil
}

// moveChildren hands a subtree watch's children to the walk. The watch itself keeps only values.
func (o *observation) moveChildren() {
	w := o.watch
	if w.Kind != Subtree {
		return
	}
	o.below.Children = slices.DeleteFunc(o.state.Children, func(name string) bool {
		if o.scan && w.Only == nil {
			return false
		}
		path := zpath.Child(o.path, name)
		known := !o.scan && w.nodes[path] != nil
		return known || !w.selects(path) && !w.selectsBelow(path)
	})
	o.state.Children = nil
}

// rescan arms the watches again and reads all that they cover.
func (g *group) rescan(ctx context.Context, conn *connection, watches []*Watch, found func(*observation) error) error {
	if err := g.arm(ctx, conn, watches); err != nil {
		return err
	}
	watches = g.withoutTallies(conn, watches)
	roots := make([]nodeKey, len(watches))
	for i, w := range watches {
		roots[i] = nodeKey{w, w.root}
		w.scans++
		if conn.link.LastZxid() < w.startZxid {
			w.startZxid = 0 // the server has been wiped
		}
	}
	if err := g.observe(ctx, conn, roots, true, found); err != nil {
		return err
	}
	// A node that the walk did not visit may be gone, or only hidden by an unreadable parent.
	var unvisited []nodeKey
	for _, w := range watches {
		var paths []string
		for path, known := range w.nodes {
			if known.scan != w.scans {
				paths = append(paths, path)
			}
		}
		slices.Sort(paths)
		for _, path := range slices.Backward(paths) {
			unvisited = append(unvisited, nodeKey{w, path})
		}
	}
	return g.observe(ctx, conn, unvisited, false, func(o *observation) error {
		o.scan = true
		return found(o)
	})
}
