package lock

import (
	"context"
	"errors"
	"maps"
	"slices"

	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Finder picks the locks out of a walk over a tree.
type Finder struct {
	roots map[string]bool
	// candidates holds the paths that may be locks.
	candidates map[string]bool
	// ephemerals counts the ephemeral nodes by their parents.
	ephemerals map[string]int
}

// Found is the result of a search.
type Found struct {
	// Queues are the locks that have a contender of a known recipe, in the order of their paths.
	Queues []Queue
	// OtherEphemerals counts the ephemeral nodes that are in none of the queues. OtherParents are their parents, sorted.
	OtherEphemerals int
	OtherParents    []string
}

// NewFinder returns a finder for the walks that start at roots. It does not look above those.
func NewFinder(roots ...string) *Finder {
	f := &Finder{roots: map[string]bool{}, candidates: map[string]bool{}, ephemerals: map[string]int{}}
	for _, root := range roots {
		f.roots[root] = true
	}
	return f
}

// Visit takes one node of the walk.
func (f *Finder) Visit(path string, ephemeral bool) {
	if f.roots[path] {
		if ephemeral {
			f.candidates[path] = true
		}
		return
	}
	parent, name := zpath.Parent(path), zpath.Base(path)
	if ephemeral {
		f.ephemerals[parent]++
	}
	contends := IsContender(name) || ephemeral && (MayContend(name) || isKazooLease(name))
	if !contends {
		return
	}
	f.candidates[parent] = true
	if isCuratorFolder(parent) && !f.roots[parent] {
		f.candidates[zpath.Parent(parent)] = true // it may be a semaphore
	}
}

// Result reads the locks that the walk has met.
func (f *Finder) Result(ctx context.Context, r znode.Reader) (Found, error) {
	queues, err := inspectAll(ctx, r, slices.SortedFunc(maps.Keys(f.candidates), zpath.Compare))
	if err != nil {
		return Found{}, err
	}
	for _, queue := range queues {
		for _, folder := range queue.folders {
			delete(f.ephemerals, folder)
		}
	}
	found := Found{Queues: queues, OtherParents: slices.Sorted(maps.Keys(f.ephemerals))}
	for _, count := range f.ephemerals {
		found.OtherEphemerals += count
	}
	return found, nil
}

// inspectAll returns the locks of known recipes among paths, each once. A parent must come before its children.
// It passes over a path that we may not read.
func inspectAll(ctx context.Context, r znode.Reader, paths []string) ([]Queue, error) {
	listings, err := list(ctx, r, paths)
	if err != nil {
		return nil, err
	}
	var locks []listing
	semaphores := map[string]Recipe{}
	for _, l := range listings {
		inSemaphore := isCuratorFolder(l.path) && semaphores[zpath.Parent(l.path)] == CuratorSemaphore
		switch {
		case errors.Is(l.err, znode.NoNode), errors.Is(l.err, znode.NoAuth):
		case l.err != nil:
			return nil, l.err
		case !inSemaphore && semaphores[l.path] == "":
			locks = append(locks, l)
			if l.semaphore != "" {
				semaphores[l.path] = l.semaphore
			}
		}
	}
	queues, err := readQueues(ctx, r, locks)
	return slices.DeleteFunc(queues, func(q Queue) bool { return !q.Recognised() }), err
}
