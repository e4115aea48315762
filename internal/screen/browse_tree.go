package screen

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"zksh/internal/output"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// namesPerChange is how many added or removed names a change keeps.
const namesPerChange = 50

// outline is the part of the tree that is open, and the selection in it. It has no list of rows:
// it steps from a path to its neighbours, so a parent's size does not slow a key.
type outline struct {
	root     string
	selected string
	// selectedRow is where the selection stands on the screen. It stays there while other nodes come and go.
	selectedRow int
	nodes       map[string]*treeNode
}

// treeNode is what is known of a node that is open or on the screen.
type treeNode struct {
	open bool

	// stat is the latest one, or zero if err is set. statAsked is when it was asked for, and zero before the first answer.
	stat      znode.Stat
	err       error
	statAsked time.Time

	// content holds the value, and list the children. Each is nil until it has been read.
	content *content
	list    *childList
	// filter narrows the list to the names in shown.
	filter string
	shown  []string

	// mark is the sign of the latest change, which was seen at markedAt.
	mark     changeMark
	markedAt time.Time
	change   *nodeChange
}

// content is the answer to one read of a value.
type content struct {
	znode.Node
	err error
}

// childList is the answer to one listing.
type childList struct {
	zpath.NameList
	err error
}

// findName returns where a name is, or would be, in a list of children.
func findName(names []string, name string) (index int, found bool) {
	return slices.BinarySearchFunc(names, name, zpath.CompareNatural)
}

type changeMark string

const (
	markCreated changeMark = "+"
	markChanged changeMark = "~"
	markDeleted changeMark = "-"
)

// nodeChange is the last change to a node: to its value, or else to its children.
type nodeChange struct {
	at time.Time
	// summary is a few words for the heading, and notes are shown above the diff.
	summary string
	notes   []line
	// before and after hold the values. Each is nil where there was none, or it is not known.
	before, after *content
}

// compareLists returns nil if the two sorted lists are equal.
func compareLists(before, after []string) *nodeChange {
	var added, removed []string
	for len(before) > 0 || len(after) > 0 {
		switch {
		case len(before) == 0 || len(after) > 0 && zpath.CompareNatural(after[0], before[0]) < 0:
			added = append(added, after[0])
			after = after[1:]
		case len(after) == 0 || before[0] != after[0]:
			removed = append(removed, before[0])
			before = before[1:]
		default:
			before, after = before[1:], after[1:]
		}
	}
	if len(added)+len(removed) == 0 {
		return nil
	}
	return &nodeChange{
		at: time.Now(), summary: fmt.Sprintf("children +%d -%d", len(added), len(removed)),
		notes: append(listNames(removed, output.Bad, "- "), listNames(added, output.Good, "+ ")...),
	}
}

func listNames(names []string, style output.Style, sign string) (lines []line) {
	for _, name := range names[:min(len(names), namesPerChange)] {
		lines = append(lines, text(style, sign+name))
	}
	if more := len(names) - namesPerChange; more > 0 {
		lines = append(lines, text(style, sign+"and "+output.Count(more, "other", "others")))
	}
	return lines
}

func newOutline(root string) *outline {
	return &outline{root: root, selected: root, nodes: map[string]*treeNode{root: {open: true}}}
}

func (o *outline) node(path string) *treeNode {
	n := o.nodes[path]
	if n == nil {
		n = &treeNode{}
		o.nodes[path] = n
	}
	return n
}

// children returns the names that are shown below a path.
func (o *outline) children(path string) []string {
	if n := o.nodes[path]; n != nil && n.open {
		return n.shown
	}
	return nil
}

// next returns the row below path, which need not exist any more.
func (o *outline) next(path string) (_ string, found bool) {
	if names := o.children(path); len(names) > 0 {
		return zpath.Child(path, names[0]), true
	}
	for ; path != o.root; path = zpath.Parent(path) {
		siblings := o.children(zpath.Parent(path))
		i, listed := findName(siblings, zpath.Base(path))
		if listed {
			i++
		}
		if i < len(siblings) {
			return zpath.Child(zpath.Parent(path), siblings[i]), true
		}
	}
	return "", false
}

// previous returns the row above path, which need not exist any more.
func (o *outline) previous(path string) (_ string, found bool) {
	if path == o.root {
		return "", false
	}
	parent := zpath.Parent(path)
	siblings := o.children(parent)
	if i, _ := findName(siblings, zpath.Base(path)); i > 0 {
		return o.lastRow(zpath.Child(parent, siblings[i-1])), true
	}
	return parent, true
}

// lastRow returns the lowest row of the subtree at path.
func (o *outline) lastRow(path string) string {
	for names := o.children(path); len(names) > 0; names = o.children(path) {
		path = zpath.Child(path, names[len(names)-1])
	}
	return path
}

// walkRows returns up to count rows on one side of path, nearest first.
func walkRows(path string, count int, step func(string) (string, bool)) (rows []string) {
	for len(rows) < count {
		next, found := step(path)
		if !found {
			break
		}
		path = next
		rows = append(rows, path)
	}
	return rows
}

// move takes the selection down by that many rows, or up if it is negative.
func (o *outline) move(rows int) {
	step, direction := o.next, 1
	if rows < 0 {
		step, direction = o.previous, -1
	}
	if passed := walkRows(o.selected, rows*direction, step); len(passed) > 0 {
		o.selected = passed[len(passed)-1]
		o.selectedRow += direction * len(passed)
	}
}

// rows returns the paths that fill the screen. The selected one is among them even if its node has gone,
// so that a key never acts on a node that the operator did not choose.
func (o *outline) rows(height int) []string {
	margin := min(2, (height-1)/2)
	above := walkRows(o.selected, height-1, o.previous)
	below := walkRows(o.selected, height-1, o.next)
	row := min(max(o.selectedRow, margin), height-1-margin)
	o.selectedRow = min(max(row, height-1-len(below)), len(above))
	above = above[:o.selectedRow]
	slices.Reverse(above)
	return slices.Concat(above, []string{o.selected}, below[:min(len(below), height-1-len(above))])
}

// around returns the rows within that distance of the selection, in no order.
func (o *outline) around(distance int) []string {
	return append(walkRows(o.selected, distance, o.previous), walkRows(o.selected, distance, o.next)...)
}

// reveal selects a path, opens what is above it, and moves the root up if it must.
func (o *outline) reveal(path string) {
	for !zpath.Within(path, o.root) {
		o.root = zpath.Parent(o.root)
	}
	for o.selected = path; path != o.root; {
		path = zpath.Parent(path)
		o.node(path).open = true
	}
}

// close folds a node, and forgets what was open below it.
func (o *outline) close(path string) {
	for below := range o.nodes {
		if below != path && zpath.Within(below, path) {
			delete(o.nodes, below)
		}
	}
	n := o.node(path)
	n.open = false
	n.setFilter("")
}

func (o *outline) depth(path string) int {
	levels := func(path string) int { return strings.Count(strings.TrimSuffix(path, "/"), "/") }
	return levels(path) - levels(o.root)
}

// setFilter keeps the children whose names hold the text, in any letter case.
func (n *treeNode) setFilter(filter string) {
	n.filter, n.shown = filter, nil
	if n.list != nil {
		n.shown = n.list.Containing(filter)
	}
}

func (n *treeNode) known() bool { return !n.statAsked.IsZero() }
func (n *treeNode) gone() bool  { return errors.Is(n.err, znode.NoNode) }

// childCount prefers the stat, which is read more often than a long list.
func (n *treeNode) childCount() int {
	if n.known() && n.err == nil || n.list == nil {
		return int(n.stat.NumChildren)
	}
	return len(n.list.Natural)
}

// takeStat ignores an answer that a later request has overtaken.
func (n *treeNode) takeStat(stat znode.Stat, err error, asked time.Time) {
	if asked.Before(n.statAsked) {
		return
	}
	before := n.stat
	wasKnown := n.known()
	wasGone := n.gone()
	hadStat := n.err == nil
	n.stat = stat
	n.err = err
	n.statAsked = asked
	switch {
	case !wasKnown:
	case n.gone() && !wasGone:
		n.markAs(markDeleted)
	case !n.gone() && wasGone, hadStat && err == nil && stat.Czxid != before.Czxid:
		n.markAs(markCreated)
	case hadStat && err == nil && stat != before:
		n.markAs(markChanged)
	}
}

func (n *treeNode) markAs(mark changeMark) { n.mark, n.markedAt = mark, time.Now() }

func (n *treeNode) takeContent(after *content) {
	before := n.content
	n.content = after
	if before == nil {
		return
	}
	change := &nodeChange{at: time.Now(), before: before, after: after}
	switch {
	case !before.tellsStat() || !after.tellsStat() || before.err != nil && after.err != nil:
		return
	case before.err != nil:
		change.summary, change.before = "created", nil
	case after.err != nil:
		change.summary, change.after = "deleted", nil
	case before.Stat.Czxid != after.Stat.Czxid:
		change.summary = "created again"
	case before.Stat.Mzxid != after.Stat.Mzxid:
		change.summary = fmt.Sprintf("v%d → v%d", before.Stat.Version, after.Stat.Version)
	default:
		return
	}
	n.change = change
}
