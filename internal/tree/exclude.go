package tree

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"zksh/internal/zpath"
)

// Exclusion says which nodes to leave out, each with all that is below it. The root of the work is never left out.
type Exclusion struct {
	Globs []Glob
	// Roots are those of both sides of a copy or a comparison. A whole path may name a node on either,
	// so that the same nodes are left out of both.
	Roots []string
	// Aliases are paths that a user could mistake the root for, such as the one with its chroot.
	Aliases []string
}

// Matches tests the node itself, which lies below root, and not those above it.
func (x Exclusion) Matches(path, root string) bool {
	matched := false
	for _, glob := range x.Globs {
		if x.matchesGlob(glob, path, root) {
			glob.seen.noteMatch()
			matched = true
		}
	}
	if !matched {
		x.noteNearMisses(path, root)
	}
	return matched
}

func (x Exclusion) matchesGlob(glob Glob, path, root string) bool {
	switch {
	case !glob.matchesName(zpath.Base(path)):
		return false
	case glob.anchor == anyDepth:
		return true
	case glob.anchor == belowRoot:
		return zpath.Pattern{glob.parts}.Matches(path[len(root):])
	}
	return matchesUnderAny(zpath.Pattern{glob.parts}, path, root, x.Roots)
}

// matchesUnderAny tries the path itself, and the same place below each of the other roots.
func matchesUnderAny(pattern zpath.Pattern, path, root string, others []string) bool {
	return pattern.Matches(path) || slices.ContainsFunc(others, func(other string) bool {
		return other != root && pattern.Matches(zpath.Rebase(path, root, other))
	})
}

// Covers reports whether the node, or one between it and root, is left out.
func (x Exclusion) Covers(path, root string) bool {
	for ; len(x.Globs) > 0 && path != root; path = zpath.Parent(path) {
		if x.Matches(path, root) {
			return true
		}
	}
	return false
}

// kept returns the children of parent that are not left out.
func (x Exclusion) kept(children []string, parent, root string) []string {
	if len(x.Globs) == 0 {
		return children
	}
	return slices.DeleteFunc(slices.Clone(children), func(name string) bool { return x.Matches(zpath.Child(parent, name), root) })
}

// CanMatch reports whether a glob can match anything below one of the roots.
func (x Exclusion) CanMatch(glob Glob) bool {
	return glob.anchor != wholePath || slices.ContainsFunc(x.Roots, zpath.Pattern{glob.parts}.MatchesBelow)
}

// sightings are what a typed glob with a slash has met so far. A walk tests names on a goroutine of its own.
type sightings struct {
	matched atomic.Bool
	// nearMiss is the first node that was not left out, but whose path ends as the glob does.
	nearMiss atomic.Pointer[string]
}

func (s *sightings) noteMatch() {
	if s != nil {
		s.matched.Store(true)
	}
}

func (g Glob) awaitsMatch() bool { return g.seen != nil && !g.seen.matched.Load() }

func (x Exclusion) noteNearMisses(path, root string) {
	for _, glob := range x.Globs {
		if !glob.awaitsMatch() || glob.seen.nearMiss.Load() != nil || !glob.matchesName(zpath.Base(path)) {
			continue
		}
		anywhere := zpath.Pattern{slices.Concat([]string{zpath.AnyLevels}, glob.parts)}
		if matchesUnderAny(anywhere, path, root, slices.Concat(x.Roots, x.Aliases)) {
			glob.seen.nearMiss.CompareAndSwap(nil, new(path))
		}
	}
}

// Misanchored returns a typed glob that has matched none of the nodes that were tested,
// and a node that it would have matched if it counted from another level.
func (x Exclusion) Misanchored() (glob Glob, nearMiss string, found bool) {
	for _, glob := range x.Globs {
		if glob.awaitsMatch() && glob.seen.nearMiss.Load() != nil {
			return glob, *glob.seen.nearMiss.Load(), true
		}
	}
	return Glob{}, "", false
}

// NamesRoot returns a glob that names the root itself, or a node above it, and so cannot do what it seems to.
func (x Exclusion) NamesRoot(root string) (Glob, bool) {
	for _, glob := range x.Globs {
		isItsName := glob.anchor == anyDepth && glob.text == zpath.Base(root)
		isItsPath := glob.anchor == wholePath && glob.awaitsMatch() && zpath.Pattern{glob.parts}.Covers(root)
		if isItsName || isItsPath {
			return glob, true
		}
	}
	return Glob{}, false
}

var errAllMatched = errors.New("every glob has matched")

// TryExclusion reads as many names as Misanchored needs. It is for work that must know before its own walk.
func (j Job) TryExclusion(ctx context.Context, root string) error {
	awaited := func() bool { return slices.ContainsFunc(j.Exclude.Globs, Glob.awaitsMatch) }
	if !awaited() {
		return nil
	}
	err := j.Walk(ctx, Scope{Root: root}, func(*Node) error {
		if !awaited() {
			return errAllMatched
		}
		return nil
	})
	if errors.Is(err, errAllMatched) {
		return nil
	}
	return err
}
