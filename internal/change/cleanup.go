package change

import (
	"context"
	"slices"

	"zksh/internal/tree"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Cleanup is the plan to delete a search's matches.
type Cleanup struct {
	// Matches are the nodes to delete, in the order of the walk.
	Matches []tree.Match
	// Staying counts the matches that are not to be deleted. Problem has heard why.
	Staying int
	// Spared counts the ephemerals that match, but that the search did not ask for.
	Spared int

	job Job
}

// PlanCleanup searches below each root, and names the matches that have to stay.
// / and the server's own nodes never match. Ephemerals go only if the search asks for them: one may be a lock.
//
// A stat has a zxid for the last change of a node's children, but no time. So under a test for old nodes,
// a match that has had children goes only if some node shows that its zxid is old too.
func (j Job) PlanCleanup(ctx context.Context, search tree.Search, roots []string, withEphemerals bool) (*Cleanup, error) {
	search.Detail = max(search.Detail, tree.Stats)
	cutoff, asksForOld := search.Cutoff(j.Reader.Now())
	c := &Cleanup{job: j}
	var newestOldZxid int64
	var matches []tree.Match
	aboveSpared := pathSet{}
	err := j.eachRoot(ctx, roots, func(root string) error {
		search.Root = root
		return j.Walk(ctx, search.Scope, func(node *tree.Node) error {
			if node.Err != nil {
				j.Problem(node.Err)
				return nil
			}
			if node.Stat.Mtime <= cutoff.UnixMilli() {
				newestOldZxid = max(newestOldZxid, node.Stat.Mzxid)
			} else if node.Stat.Ctime <= cutoff.UnixMilli() {
				newestOldZxid = max(newestOldZxid, node.Stat.Czxid)
			}
			switch {
			case !search.Matches(node), node.Path == zpath.Root, j.IsSystem(node.Path):
			case node.Ephemeral() && !withEphemerals:
				c.Spared++
				aboveSpared.addWithAncestors(zpath.Parent(node.Path))
			default:
				matches = append(matches, tree.Match{Path: node.Path, Stat: new(node.Stat)})
			}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	matches = slices.DeleteFunc(matches, func(match tree.Match) bool { return aboveSpared[match.Path] })
	c.Matches = make([]tree.Match, 0, len(matches))
	childrenGoing := map[string]int32{}
	for _, match := range slices.Backward(matches) {
		stat := match.Stat
		switch {
		case stat.NumChildren > childrenGoing[match.Path]:
			j.Problem(keepsChild(match.Path))
		case asksForOld && stat.Pzxid > max(newestOldZxid, stat.Czxid):
			j.Problem(&znode.Error{Code: znode.NotEmpty, Path: match.Path, Detail: "It stays: it has had a child, and nothing that was read shows that this was long enough ago."})
		default:
			childrenGoing[zpath.Parent(match.Path)]++
			c.Matches = append(c.Matches, match)
		}
	}
	slices.Reverse(c.Matches)
	c.Staying = len(matches) - len(c.Matches)
	return c, nil
}

func keepsChild(path string) error {
	return &znode.Error{Code: znode.NotEmpty, Path: path, Detail: "It matches, but stays because a node below it stays."}
}

// Actions implements Plan.
func (c *Cleanup) Actions(_ context.Context, visit func(Action) error) error {
	for _, match := range c.Matches {
		if err := visit(removalOf(match.Path, *match.Stat).action()); err != nil {
			return err
		}
	}
	return nil
}

// Apply implements Plan. It deletes children first. A match that has changed since it was tested stays, and is added to Staying.
func (c *Cleanup) Apply(ctx context.Context, w znode.Writer) (done Outcome, _ error) {
	nodes := make([]removal, 0, len(c.Matches))
	for _, match := range slices.Backward(c.Matches) {
		nodes = append(nodes, removalOf(match.Path, *match.Stat))
	}
	r := applying{c.job, w}.newRemover(func(nodes int) {
		done.Deleted += nodes
		c.job.Progress("deleted", done.Deleted)
	})
	err := r.removeAll(ctx, nodes)

	// The remover names a node that has changed, but not the nodes above it.
	above := pathSet{}
	for path := range r.staying {
		above[zpath.Parent(path)] = true
	}
	for _, node := range nodes {
		if r.staying[node.path] {
			c.Staying++
		}
		if above[node.path] {
			c.job.Problem(keepsChild(node.path))
		}
	}
	return done, err
}
