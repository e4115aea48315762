package lock

import (
	"context"
	"errors"
	"slices"
	"strings"

	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// A semaphore is a mutex that guards a set of leases. Curator keeps both in folders one level down.
// kazoo keeps the leases in the lock's own path, and the mutex beside it.
const (
	leasesFolder     = "leases"
	mutexFolder      = "locks"
	kazooMutexSuffix = "-__lock__"
)

// folder is one list of a lock's nodes.
type folder struct {
	path  string
	names []string
	// err is why it could not be listed.
	err                       error
	holdsLeases, holdsMutexes bool
}

// listing is the names that make up one lock: its own children, and those in the further folders of a semaphore.
type listing struct {
	folder
	stat znode.Stat
	// semaphore is the recipe of a semaphore, or "".
	semaphore Recipe
	further   []folder
}

func (l listing) folders() []folder { return append([]folder{l.folder}, l.further...) }

// nameIn returns the Name of a contender, which is its node's path from the lock's.
func nameIn(lock, node string) string {
	switch {
	case node == lock:
		return Self
	case zpath.Within(node, lock):
		return strings.TrimPrefix(node[len(lock):], "/")
	}
	return "../" + nameIn(zpath.Parent(lock), node)
}

func isCuratorSemaphore(children, leases []string) bool {
	if len(leases) == 0 {
		return slices.Equal(children, []string{leasesFolder, mutexFolder})
	}
	return slices.ContainsFunc(leases, func(name string) bool { return recognise(name).Recipe == CuratorSemaphore })
}

func isCuratorFolder(path string) bool {
	return zpath.Base(path) == leasesFolder || zpath.Base(path) == mutexFolder
}

// isKazooLease reports a name of 32 hex digits. It is a lease only if there is a mutex beside its parent.
func isKazooLease(name string) bool {
	return len(name) == 32 && strings.Trim(name, "0123456789abcdef") == ""
}

// kazooPool returns the semaphore that a path would be the mutex of.
func kazooPool(path string) (string, bool) {
	pool, found := strings.CutSuffix(path, kazooMutexSuffix)
	return pool, found && zpath.Validate(pool) == nil && pool != zpath.Root
}

// MayBeLock reports whether a node with these children is worth inspecting.
func MayBeLock(children []string) bool {
	return slices.ContainsFunc(children, func(name string) bool {
		return MayContend(name) || name == leasesFolder || isKazooLease(name)
	})
}

// list reads the names of the locks at paths. The mutex of a kazoo semaphore gives that semaphore.
func list(ctx context.Context, r znode.Reader, paths []string) ([]listing, error) {
	listings := make([]listing, len(paths))
	var further []string
	err := r.ReadEach(ctx, znode.ReadsOf(znode.ReadChildren, paths), func(i int, found znode.Node, err error) error {
		listings[i] = listing{folder: folder{path: paths[i], names: found.Children, err: err}, stat: found.Stat}
		further = append(further, listings[i].furtherFolders()...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	folders := make(map[string]folder, len(further))
	err = r.ReadEach(ctx, znode.ReadsOf(znode.ReadNames, further), func(i int, found znode.Node, err error) error {
		folders[further[i]] = folder{path: further[i], names: found.Children, err: err}
		return nil
	})
	for i, l := range listings {
		switch further := l.furtherFolders(); len(further) {
		case 1:
			listings[i].addKazooFolder(folders[further[0]])
		case 2:
			listings[i].addCuratorFolders(folders[further[0]], folders[further[1]])
		}
	}
	return listings, err
}

// furtherFolders returns the paths that would hold the rest of the lock, if it were a semaphore.
func (l *listing) furtherFolders() []string {
	pool, isMutex := kazooPool(l.path)
	switch {
	case l.err != nil || l.stat.EphemeralOwner != 0:
		return nil
	case slices.Contains(l.names, leasesFolder):
		return []string{zpath.Child(l.path, leasesFolder), zpath.Child(l.path, mutexFolder)}
	case isMutex:
		return []string{pool}
	case l.path != zpath.Root && (len(l.names) == 0 || slices.ContainsFunc(l.names, isKazooLease)):
		return []string{l.path + kazooMutexSuffix}
	}
	return nil
}

// addKazooFolder takes the mutex beside a pool of leases, or the pool beside a mutex.
func (l *listing) addKazooFolder(other folder) {
	if other.err != nil {
		return
	}
	leases, mutexes := l.folder, other
	if mutexes.path != leases.path+kazooMutexSuffix {
		leases, mutexes = mutexes, leases
		l.stat = znode.Stat{}
	}
	leases.holdsLeases, mutexes.holdsMutexes = true, true
	l.semaphore = KazooSemaphore
	l.folder, l.further = leases, []folder{mutexes}
}

func (l *listing) addCuratorFolders(leases, mutexes folder) {
	for _, err := range []error{leases.err, mutexes.err} {
		if err != nil && !errors.Is(err, znode.NoNode) {
			l.err = err
		}
	}
	if isCuratorSemaphore(l.names, leases.names) {
		leases.holdsLeases, mutexes.holdsMutexes = true, true
		l.semaphore, l.further = CuratorSemaphore, []folder{leases, mutexes}
	}
}
