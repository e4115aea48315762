package doctor

import (
	"context"
	"fmt"

	"zksh/internal/lazy"
	"zksh/internal/output"
	"zksh/internal/syntax"
	"zksh/internal/tree"
	"zksh/internal/zpath"
)

func init() {
	register(check{code: "empty-lock-parents", start: emptyLockParents})
}

// manyLockParents is no limit of ZooKeeper's. So many are more than the locks that a program is about to use again.
const manyLockParents = 1000

// lockWord does not match ClickHouse's "blocks".
var lockWord = lazy.Regexp(`(^|[^a-zA-Z])(?i:lock|mutex|latch)|Lock|Mutex|Latch`)

// lockBranch is a node that the walk is inside of.
type lockBranch struct {
	path string
	// aboutLocks means that its path has a lockWord.
	aboutLocks bool
	// named counts the empty nodes below it that have a lockWord in their path. emptied counts
	// its other empty children that have had children: many of those side by side are evidence too.
	named, emptied int64
}

// emptyLockParents finds thousands of lock paths that nobody uses.
func emptyLockParents(r *run) {
	var branches []lockBranch
	// leaveTo reports the deepest branch that has many, and otherwise adds to its parent's count.
	leaveTo := func(depth int) {
		for len(branches) > depth {
			left := branches[len(branches)-1]
			branches = branches[:len(branches)-1]
			if count := left.named + left.emptied; count >= manyLockParents {
				r.found(unusedLockPaths(left.path, count))
			} else if len(branches) > 0 {
				branches[len(branches)-1].named += left.named
			}
		}
	}
	r.visit = func(_ *run, node *tree.Node) {
		leaveTo(node.Depth)
		if node.Depth == 0 {
			branches = append(branches, lockBranch{path: node.Path, aboutLocks: lockWord().MatchString(r.Job.ServerPath(node.Path))})
			return
		}
		parent := &branches[len(branches)-1]
		aboutLocks := func() bool { return parent.aboutLocks || lockWord().MatchString(zpath.Base(node.Path)) }
		switch {
		case len(node.Children) > 0:
			branches = append(branches, lockBranch{path: node.Path, aboutLocks: aboutLocks()})
		case node.Stat.DataLength > 0 || node.Ephemeral():
		case parent.aboutLocks:
			parent.named++
		case node.Stat.Counter() == 0:
		case aboutLocks():
			parent.named++
		default:
			parent.emptied++
		}
	}
	r.finish = func(context.Context, *run) error {
		leaveTo(0)
		return nil
	}
}

func unusedLockPaths(path string, count int64) Finding {
	return Finding{
		Severity: Warning, Path: path, Figure: count,
		Message: fmt.Sprintf("%s holds %s empty nodes that look like the paths of locks that nobody holds. "+
			"Many clients never delete those. They fill every server's heap and snapshots, until a restart or an election takes too long.",
			path, output.Comma(count)),
		Next: "find " + syntax.Quote(path) + " --persistent --children 0 --size 0 -l",
	}
}
