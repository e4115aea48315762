package console

import (
	"fmt"
	"strings"

	"zksh/internal/output"
)

const (
	// shortMenuRows are filled before a second column is begun.
	shortMenuRows = 8
	// keptRows of a tall window are left to the line and the events above it. So the menu stays still when a selection wraps the line.
	keptRows = 4
	// A long menu leaves previewRows for the preview. Below a short one, it may take up to maxPreviewRows.
	previewRows    = 6
	maxPreviewRows = 12
	menuIndent     = "  "
	// leastDetail is what a long label leaves of a detail.
	leastDetail = len("ephemeral")
)

// menuItem is a candidate as it is shown.
type menuItem struct{ label, detail output.Line }

func newMenuItem(candidate Candidate) menuItem {
	return menuItem{shown(output.Normal, candidate.Label), shown(output.Faint, candidate.Detail)}
}

type menuView struct {
	items []menuItem
	// selected is -1 when no item is.
	selected int
	// total also counts the matches that are not among the items.
	total       int
	hasPreviews bool
	preview     Preview
}

// grid is how the items are laid out: down and then across, a page at a time.
type grid struct {
	labelWidth, detailWidth int
	across, down            int
	// counted means that a row below says which items these are.
	counted bool
}

func (g grid) cellWidth() int {
	width := len(menuIndent) + g.labelWidth
	if g.detailWidth > 0 {
		width += len(menuIndent) + g.detailWidth
	}
	return width
}

// fit lays the items out in so many columns and rows. A short menu has one column of few rows.
func (m menuView) fit(columns, room int, short bool) grid {
	var g grid
	for _, item := range m.items {
		g.labelWidth = max(g.labelWidth, item.label.Width())
		g.detailWidth = max(g.detailWidth, item.detail.Width())
	}
	usable := columns - 1 // terminals differ in the last column
	if excess := g.cellWidth() - usable; excess > 0 {
		g.detailWidth = max(g.detailWidth-excess, min(g.detailWidth, leastDetail))
		g.labelWidth -= max(g.cellWidth()-usable, 0)
		g.labelWidth = max(g.labelWidth, 1)
	}
	g.across = 1
	g.down = min(len(m.items), shortMenuRows)
	if !short {
		g.across = max(columns/(g.cellWidth()+len(" ")), 1)
		g.down = max((len(m.items)+g.across-1)/g.across, g.down)
	}
	g.down = min(g.down, room)
	g.counted = g.across*g.down < m.total && room > 1
	if g.counted {
		g.down = min(g.down, room-1)
	}
	return g
}

// draw returns the menu's rows. columnHeight is 0 unless it has several columns.
func (m menuView) draw(window size, room int, look look) (rows []output.Line, columnHeight int) {
	if len(m.items) == 0 || room <= 0 {
		return nil, 0
	}
	if window.rows >= shortMenuRows+keptRows {
		room = min(room, window.rows-keptRows)
	}
	reserved := 0
	if m.hasPreviews && room >= shortMenuRows {
		reserved = min(room/3, previewRows)
	}
	g := m.fit(window.columns, room-reserved, look.appendOnly)
	pageSize := g.across * g.down
	first := max(m.selected, 0) / pageSize * pageSize
	end := min(first+pageSize, len(m.items))

	for top := first; top < min(first+g.down, end); top++ {
		var row output.Line
		for i := top; i < end; i += g.down {
			column := (i - top) / g.down * (g.cellWidth() + len(" "))
			row = row.Fit(column).Join(g.drawItem(m.items[i], i == m.selected))
		}
		rows = append(rows, row)
	}
	if g.counted {
		rows = append(rows, shown(output.Faint, menuIndent+m.count(first, end)))
	}
	rows = append(rows, m.preview.draw(window.columns, min(room-len(rows), maxPreviewRows))...)
	if len(m.items) > g.down && g.across > 1 {
		columnHeight = g.down
	}
	return rows, columnHeight
}

func (m menuView) count(first, end int) string {
	if end == len(m.items) && m.total > end {
		return fmt.Sprintf("(%d-%d of %s; type to narrow)", first+1, end, output.Comma(m.total))
	}
	return fmt.Sprintf("(%d-%d of %s)", first+1, end, output.Comma(m.total))
}

func (g grid) drawItem(item menuItem, selected bool) output.Line {
	cell := item.label.ClipMiddle(g.labelWidth, g.labelWidth/2)
	if item.detail.Width() > 0 {
		cell = cell.Fit(g.labelWidth + len(menuIndent)).Join(item.detail.Clip(g.detailWidth))
	}
	if selected {
		return shown(output.Accent, "> "+cell.String()).Fit(g.cellWidth()).Reversed()
	}
	return shown(output.Normal, menuIndent).Join(cell)
}

// draw keeps the text's own lines if they fit, and otherwise runs them together.
func (p Preview) draw(columns, room int) []output.Line {
	bar := shown(output.Faint, menuIndent+"│ ")
	width := columns - bar.Width() - 1
	if p.Title == "" || room < 2 || width < 2 {
		return nil
	}
	rows := wrapText(p.Text, width)
	if len(rows) >= room {
		rows = wrapText(strings.Join(output.Fill(strings.Fields(p.Text), width), "\n"), width)
	}
	if len(rows) >= room {
		rows = rows[:room-1]
		rows[room-2] = clip(rows[room-2], width).Add(output.Normal, "…")
	}
	drawn := []output.Line{bar.Join(shown(output.Faint, p.Title).Clip(width))}
	for _, row := range rows {
		drawn = append(drawn, bar.Join(row))
	}
	return drawn
}

func wrapText(text string, width int) []output.Line {
	var rows []output.Line
	for line := range strings.Lines(strings.ReplaceAll(text, "\t", "  ")) {
		rows = append(rows, wrap(shown(output.Normal, strings.TrimSuffix(line, "\n")), width)...)
	}
	return rows
}
