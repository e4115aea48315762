package screen

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"zksh/internal/acl"
	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/value"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

const (
	// markLife is how long a changed row stays lit.
	markLife = 3 * time.Second
	// narrowWidth is the width below which the tree and the details take turns.
	narrowWidth = 60
	// sectionRows is how much of a queue or a diff is shown beside the tree, so that the value stays in sight.
	sectionRows = 6
	fieldWidth  = len("modified ")
)

var markStyles = map[changeMark]output.Style{markCreated: output.Good, markChanged: output.Caution, markDeleted: output.Bad}

// widths gives zero for a pane that is hidden.
func (b *browser) widths(width int) (tree, details int) {
	switch {
	case b.zoomed:
		return 0, width
	case width < narrowWidth:
		return width, 0
	}
	tree = min(width*2/5, 64)
	return tree, width - tree - 2
}

func (b *browser) title() line {
	path := text(output.Strong, b.tree.selected)
	if b.source.reader.Lacks().Has(znode.History) {
		return path.ClipStart(b.frame.width * 2 / 3)
	}
	moment := text(output.Caution, "  at "+b.source.reader.Now().Format(time.DateTime))
	return path.ClipStart(b.frame.width*2/3 - moment.Width() - 1).Join(moment)
}

func (b *browser) draw(width, height int) []line {
	treeWidth, detailsWidth := b.widths(width)
	var left, right []line
	if treeWidth > 0 {
		left = b.drawTree(treeWidth)
	}
	if detailsWidth > 0 {
		right = b.drawDetails(detailsWidth, height)
	}
	rows := make([]line, height)
	for i := range rows {
		if i < len(left) {
			rows[i] = left[i]
		}
		if treeWidth > 0 && detailsWidth > 0 {
			rows[i] = rows[i].Fit(treeWidth).Add(output.Faint, "│ ")
		}
		if i < len(right) {
			rows[i] = rows[i].Join(right[i])
		}
		if b.frame.stale() {
			rows[i] = rows[i].Restyled(output.Faint)
		}
	}
	return rows
}

func (b *browser) drawTree(width int) []line {
	depths := make([]int, len(b.source.rows))
	for i, path := range b.source.rows {
		depths[i] = b.tree.depth(path)
	}
	// Deep in a tree, the names need the room: the shared indentation goes first, then half of the rest.
	shared, step := 0, 2
	if step*slices.Max(depths) > width/3 {
		shared = slices.Min(depths)
	}
	if step*(slices.Max(depths)-shared) > width/3 {
		step = 1
	}
	rows := []line{rule(b.treeHeading(), width)}
	for i, path := range b.source.rows {
		rows = append(rows, b.drawRow(path, min(step*(depths[i]-shared), width/2), width))
	}
	return rows
}

// treeHeading says where the selection is among its siblings, and what a filter hides.
func (b *browser) treeHeading() line {
	heading := text(output.Strong, "Tree")
	if path, filtered := b.nearestFilter(); filtered {
		n := b.tree.node(path)
		return text(output.Caution, "/"+n.filter).Add(output.Faint, " "+output.Count(len(n.shown), "match", "matches"))
	}
	if path := b.tree.selected; path != b.tree.root {
		siblings := b.tree.children(zpath.Parent(path))
		if i, found := findName(siblings, zpath.Base(path)); found {
			return heading.Add(output.Faint, " "+output.Comma(i+1)+" of "+output.Comma(len(siblings)))
		}
	}
	return heading
}

func (b *browser) drawRow(path string, indent, width int) line {
	n := b.tree.node(path)
	name := zpath.Base(path)
	style := output.Normal
	fold := "  "
	var note line
	if path == b.tree.root {
		name = path
	}
	if count := n.childCount(); count > 0 {
		style = output.Accent
		fold = "▸ "
		note = text(output.Faint, output.Comma(count))
		if n.open {
			fold = "▾ "
		}
	}
	switch {
	case n.gone():
		style, note = output.Bad, text(output.Bad, "gone")
	case errors.Is(n.err, znode.NoAuth), n.list != nil && errors.Is(n.list.err, znode.NoAuth):
		note = text(output.Caution, "no access")
	case n.open && n.list != nil && n.list.err != nil:
		note = text(output.Bad, "error")
	case n.open && n.list == nil && n.childCount() > 0:
		note = text(output.Faint, "reading…")
	case n.filter != "":
		note = text(output.Caution, output.Comma(len(n.shown))+"/").Join(note)
	case n.stat.EphemeralOwner != 0:
		note = text(output.Faint, "eph")
	}
	cursor, mark := " ", " "
	if time.Since(n.markedAt) < markLife {
		mark, style = string(n.mark), markStyles[n.mark]
	}
	if path == b.tree.selected {
		cursor = ">"
	}
	row := text(output.Normal, cursor).Add(style, mark).Join(output.Spaces(indent)).Add(output.Faint, fold)
	room := width - row.Width() - note.Width() - 2
	row = spread(row.Join(text(style, name).ClipMiddle(room, (room-1)/3)), note, width-1).Join(output.Spaces(1))
	if path == b.tree.selected {
		return row.Restyled(style).Reversed()
	}
	return row
}

// drawDetails shows the rows from the scroll position on.
func (b *browser) drawDetails(width, height int) []line {
	n := b.tree.node(b.tree.selected)
	layout := b.details.layout.result
	top := slices.Concat(b.drawStat(n, width), b.drawQueue(width), b.drawChange(width), b.drawValueHeading(n, width))
	if n.gone() {
		layout.value = nil
	}
	total := len(top) + len(layout.value)
	b.details.scroll = max(min(b.details.scroll, total-height), 0)

	var rows []line
	for i := b.details.scroll; i < min(b.details.scroll+height, total); i++ {
		if i < len(top) {
			rows = append(rows, top[i])
		} else {
			rows = append(rows, layout.value[i-len(top)])
		}
	}
	if below := total - b.details.scroll - height; below > 0 && height > 1 {
		rows[height-1] = text(output.Faint, "↓ "+output.Count(below+1, "more line", "more lines")+": J, K or Tab")
	}
	return rows
}

func (b *browser) drawStat(n *treeNode, width int) []line {
	heading := text(output.Strong, "Node")
	if b.frame.stale() {
		heading = heading.Add(output.Bad, " as last read")
	}
	rows := []line{rule(heading, width)}
	field := func(name string, l line) {
		for _, row := range l.Wrap(width - fieldWidth) {
			rows = append(rows, text(output.Faint, name).Fit(fieldWidth).Join(row))
			name = ""
		}
	}
	name := zpath.Base(b.tree.selected)
	if decoded, encoded := value.DecodeName(name); encoded {
		field("decoded", text(output.Normal, decoded))
	} else if b.tree.selected != zpath.Root && text(output.Normal, name).Width() > b.frame.width/2 {
		field("name", text(output.Normal, name))
	}

	stat := n.shownStat()
	switch {
	case !n.known():
		return append(rows, text(output.Faint, "reading…"))
	case n.gone():
		return append(rows, text(output.Bad, "This node does not exist now."))
	case n.err != nil:
		field("stat", describeFailure(n.err))
	case stat.Partial():
		if stat.Version != znode.Unknown {
			field("version", text(output.Normal, strconv.Itoa(int(stat.Version))))
		}
	default:
		now := b.source.now()
		field("modified", describeTime(stat.Mtime, now))
		field("created", describeTime(stat.Ctime, now))
		field("versions", labelled("data ", stat.Version).Join(labelled("  children ", stat.Cversion), labelled("  ACL ", stat.Aversion)))
		field("zxids", labelled("c:", output.Hex(stat.Czxid)).Join(labelled(" m:", output.Hex(stat.Mzxid)), labelled(" p:", output.Hex(stat.Pzxid))))
		if stat.EphemeralOwner != 0 {
			field("owner", text(output.Normal, output.Hex(stat.EphemeralOwner).String()).Add(output.Faint, " (ephemeral)"))
		}
	}
	if c := n.content; c != nil && c.Kind == znode.Container {
		field("kind", text(output.Normal, "container"))
	} else if c != nil && c.Kind == znode.TTL {
		field("kind", text(output.Normal, "TTL of "+c.TTL.String()))
	}
	if n.open && n.list != nil && n.list.err != nil {
		field("children", describeFailure(n.list.err))
	}

	switch answer := b.details.acl.result; {
	case b.source.reader.Lacks().Has(znode.ACLs):
		field("ACL", text(output.Faint, "not in this export"))
	case answer.err != nil:
		field("ACL", describeFailure(answer.err))
	case !b.details.acl.ready:
		field("ACL", nil)
	}
	label := "ACL"
	for _, entry := range b.details.acl.result.ACL {
		field(label, text(output.Normal, acl.Format([]znode.ACL{entry})))
		label = ""
	}
	return rows
}

// shownStat describes the value that is on the screen, even when a poll has already seen a newer one.
func (n *treeNode) shownStat() znode.Stat {
	if c := n.content; c != nil && c.err == nil && c.Stat.Mzxid != n.stat.Mzxid {
		return c.Stat
	}
	return n.stat
}

func labelled[T int32 | output.Hex](label string, number T) line {
	return text(output.Faint, label).Add(output.Normal, fmt.Sprint(number))
}

func describeTime(millis int64, now time.Time) line {
	if millis == 0 { // the server's own nodes have no times
		return text(output.Faint, "-")
	}
	at := time.UnixMilli(millis)
	return text(output.Normal, at.Format(time.DateTime)).Add(output.Faint, " "+output.Age(now.Sub(at))+" ago")
}

func describeFailure(err error) line {
	if errors.Is(err, znode.NoAuth) {
		return text(output.Caution, "no permission to read it")
	}
	failure := command.Explain(err)
	return text(output.Caution, cmp.Or(failure.Hint, failure.Message))
}

// shorten cuts a section of total rows, unless the details have the whole screen.
func (b *browser) shorten(rows []line, total int) []line {
	if b.zoomed || total <= sectionRows {
		return rows
	}
	return append(rows[:sectionRows-1:sectionRows-1], text(output.Faint, "… "+output.Comma(total-sectionRows+1)+" more: Tab"))
}

func (b *browser) drawChange(width int) []line {
	change, diff := b.details.layout.from.change, b.details.layout.result.diff
	if change == nil {
		return nil
	}
	heading := text(output.Strong, "Last change").Add(output.Faint, " "+change.summary)
	if !change.at.IsZero() {
		heading = heading.Add(output.Faint, ", "+change.at.Format(time.TimeOnly))
	}
	return append([]line{rule(heading, width)}, b.shorten(diff, len(diff))...)
}

func (b *browser) drawValueHeading(n *treeNode, width int) []line {
	heading := text(output.Strong, "Value")
	switch c := b.details.layout.from.content; {
	case n.gone():
		return nil
	case c == nil:
		return []line{rule(heading, width)}
	case c.err != nil:
		return append([]line{rule(heading, width)}, describeFailure(c.err).Wrap(width)...)
	default:
		about := append([]string{value.Size(len(c.Data))}, b.details.layout.result.steps...)
		return []line{rule(heading.Add(output.Faint, " "+strings.Join(about, ", ")), width)}
	}
}
