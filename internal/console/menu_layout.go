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

// menuView is a menu as it stands at one moment.
type menuView struct {
	Completion
	// selected is -1 when no candidate is.
	selected int
	preview  Preview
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
	for _, item := range m.Candidates {
		g.labelWidth = max(g.labelWidth, shown(output.Normal, item.Label).Width())
		g.detailWidth = max(g.detailWidth, shown(output.Normal, item.Detail).Width())
	}
	usable := columns - 1 // terminals differ in the last column
	if excess := g.cellWidth() - usable; excess > 0 {
		g.detailWidth = max(g.detailWidth-excess, min(g.detailWidth, leastDetail))
		g.labelWidth -= max(g.cellWidth()-usable, 0)
		g.labelWidth = max(g.labelWidth, 1)
	}
	g.across = 1
	g.down = min(len(m.Candidates), shortMenuRows)
	if !short {
		g.across = max(columns/(g.cellWidth()+len(" ")), 1)
		g.down = max((len(m.Candidates)+g.across-1)/g.across, g.down)
	}
	g.down = min(g.down, room)
	g.counted = g.across*g.down < m.Total && room > 1
	if g.counted {
		g.down = min(g.down, room-1)
	}
	return g
}

// draw returns the menu's rows. columnHeight is 0 unless it has several columns.
func (m menuView) draw(window size, room int, look look) (rows []output.Line, columnHeight int) {
	if len(m.Candidates) == 0 || room <= 0 {
		return nil, 0
	}
	if window.rows >= shortMenuRows+keptRows {
		room = min(room, window.rows-keptRows)
	}
	reserved := 0
	if m.Preview != nil && room >= shortMenuRows {
		reserved = min(room/3, previewRows)
	}
	g := m.fit(window.columns, room-reserved, look.appendOnly)
	pageSize := g.across * g.down
	first := max(m.selected, 0) / pageSize * pageSize
	end := min(first+pageSize, len(m.Candidates))

	for top := first; top < min(first+g.down, end); top++ {
		var row output.Line
		for i := top; i < end; i += g.down {
			column := (i - top) / g.down * (g.cellWidth() + len(" "))
			row = row.Join(output.Spaces(column-row.Width()), g.drawItem(m.Candidates[i], i == m.selected))
		}
		rows = append(rows, row)
	}
	if g.counted {
		rows = append(rows, shown(output.Faint, menuIndent+m.count(first, end)))
	}
	rows = append(rows, m.preview.draw(window.columns, min(room-len(rows), maxPreviewRows))...)
	if len(m.Candidates) > g.down && g.across > 1 {
		columnHeight = g.down
	}
	return rows, columnHeight
}

func (m menuView) count(first, end int) string {
	if end == len(m.Candidates) && m.Total > end {
		return fmt.Sprintf("(%d-%d of %s; type to narrow)", first+1, end, output.Comma(m.Total))
	}
	return fmt.Sprintf("(%d-%d of %s)", first+1, end, output.Comma(m.Total))
}

func (g grid) drawItem(item Candidate, selected bool) output.Line {
	cell := shown(output.Normal, item.Label).ClipMiddle(g.labelWidth, g.labelWidth/2)
	if item.Detail != "" {
		cell = cell.Fit(g.labelWidth + len(menuIndent)).Join(shown(output.Faint, item.Detail).Clip(g.detailWidth))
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
