package lock

import (
	"context"
	"slices"

	"zksh/internal/session"
	"zksh/internal/zpath"
)

// Finder picks the locks out of a walk over a tree.
type Finder struct {
	listings []listing
	// semaphores holds the index of each listing that may turn out to be one.
	semaphores map[string]int
}

// Visit takes a node's children. Parents must come before their children.
func (f *Finder) Visit(path string, children []string) {
	if parent, found := f.semaphores[zpath.Parent(path)]; found {
		switch zpath.Base(path) {
		case leasesFolder:
			f.listings[parent].leases = children
		case mutexFolder:
			f.listings[parent].gate = children
		}
	}
	if slices.Contains(children, leasesFolder) {
		if f.semaphores == nil {
			f.semaphores = map[string]int{}
		}
		f.semaphores[path] = len(f.listings)
	} else if !slices.ContainsFunc(children, IsContender) {
		return
	}
	f.listings = append(f.listings, listing{path: path, children: children})
}

// Queues reads the locks that were found and still have a contender.
func (f *Finder) Queues(ctx context.Context, s *session.Session) ([]Queue, error) {
	locks := slices.DeleteFunc(slices.Clone(f.listings), func(l listing) bool {
		parent, found := f.semaphores[zpath.Parent(l.path)]
		return found && isFolder(l.path) && isSemaphore(f.listings[parent].children, f.listings[parent].leases)
	})
	queues, err := inspectAll(ctx, s, locks)
	return slices.DeleteFunc(queues, func(q Queue) bool { return len(q.Contenders) == 0 }), err
}

func isFolder(path string) bool {
	return zpath.Base(path) == leasesFolder || zpath.Base(path) == mutexFolder
}

// InspectAround reads the queue that a contender's node belongs to, or did before it was deleted.
func InspectAround(ctx context.Context, s *session.Session, node string) (Queue, error) {
	path := zpath.Parent(node)
	if isFolder(path) {
		if queue, err := Inspect(ctx, s, zpath.Parent(path)); err == nil && queue.Semaphore {
			return queue, nil
		}
	}
	return Inspect(ctx, s, path)
}
