package tree

import (
	"context"
	"errors"
	"slices"

	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// globNode is a node on the way to a match.
type globNode struct {
	path string
	// rests are the ends of the pattern that are still to be matched below it. An empty one makes it a match.
	rests zpath.Pattern
	// listed means that its parent's list had it. Otherwise it may not exist.
	listed bool
}

func (n *globNode) isMatch() bool {
	return slices.ContainsFunc(n.rests, func(rest []string) bool { return len(rest) == 0 })
}

func (n *globNode) needsListing() bool {
	return slices.ContainsFunc(n.rests, func(rest []string) bool { return len(rest) > 0 && !zpath.IsPlainName(rest[0]) })
}

// spelledNames returns the children that the pattern names without a wildcard.
func (n *globNode) spelledNames() (names []string) {
	for _, rest := range n.rests {
		if len(rest) > 0 && rest[0] == zpath.AnyLevels {
			rest = rest[1:]
		}
		if len(rest) > 0 && zpath.IsPlainName(rest[0]) && !slices.Contains(names, rest[0]) {
			names = append(names, rest[0])
		}
	}
	return names
}

// Glob returns the paths that match, in the order of a walk. It goes level by level, and lists only the nodes
// whose children a wildcard has to choose from. Problem hears of those that cannot be listed.
func (j Job) Glob(ctx context.Context, pattern zpath.Pattern) ([]string, error) {
	g := globber{Job: j, next: []*globNode{{path: zpath.Root, rests: pattern, listed: true}}}
	for len(g.next) > 0 {
		if err := g.descend(ctx); err != nil {
			return nil, err
		}
	}
	// Each match becomes the root of some work, which would not leave it out.
	top := pattern.Root()
	matches := slices.DeleteFunc(g.matches, func(path string) bool { return j.Exclude.Covers(path, top) })
	slices.SortFunc(matches, zpath.Compare)
	return matches, nil
}

type globber struct {
	Job
	// next is the level that is to be looked at.
	next    []*globNode
	matches []string
	read    int
}

// descend goes down one level.
func (g *globber) descend(ctx context.Context) error {
	level := g.next
	g.next = nil
	var toRead []*globNode
	for _, node := range level {
		if node.needsListing() || node.isMatch() && !node.listed {
			toRead = append(toRead, node)
		} else {
			g.pass(node, node.spelledNames(), false)
		}
	}
	readAt := func(i int) znode.Read {
		if toRead[i].needsListing() {
			return znode.Read{Kind: znode.ReadNames, Path: toRead[i].path}
		}
		return znode.Read{Kind: znode.ReadStat, Path: toRead[i].path}
	}
	return g.ReadPaths(ctx, len(toRead), readAt, func(i int, found znode.Node, err error) error {
		node := toRead[i]
		g.read++
		g.Progress("read", g.read)
		switch {
		case errors.Is(err, znode.NoNode):
			return nil
		case errors.Is(err, znode.NotSaved):
			g.Problem(err)
			return nil
		case err != nil && !errors.Is(err, znode.NoAuth): // only a node that exists can deny us
			return err
		case err != nil && node.needsListing():
			g.Problem(znode.WithDetail(err, "Any matches below it are left out."))
		case node.needsListing():
			g.pass(node, found.Children, true)
			return nil
		}
		g.pass(node, node.spelledNames(), false)
		return nil
	})
}

// pass takes a node that may exist, with the children to try. listed means that those exist.
func (g *globber) pass(node *globNode, names []string, listed bool) {
	for _, name := range names {
		if rests := node.rests.After(name); len(rests) > 0 {
			g.next = append(g.next, &globNode{zpath.Child(node.path, name), rests, listed})
		}
	}
	if node.isMatch() {
		g.matches = append(g.matches, node.path)
	}
}

// Topmost drops the paths that lie below another. The paths are in the order of a walk.
func Topmost(paths []string) (tops []string) {
	for _, path := range paths {
		if len(tops) == 0 || !zpath.Within(path, tops[len(tops)-1]) {
			tops = append(tops, path)
		}
	}
	return tops
}

// Each calls do for one path after another, within the rate, until it fails.
func (j Job) Each(ctx context.Context, paths []string, do func(path string) error) error {
	pacer := j.Pacer()
	for _, path := range paths {
		if err := pacer.Admit(ctx, 1); err != nil {
			return err
		}
		if err := do(path); err != nil {
			return err
		}
	}
	return nil
}
