package output

import (
	"strings"

	"github.com/mattn/go-runewidth"

	"zksh/internal/value"
)

const columnGap = 2

// Cell is one field of a table.
type Cell struct {
	Text  string
	Style Style
	Right bool // aligned to the right, as numbers are
	// Below, on a row's last cell, is what stands before it if it must go on a line of its own to fit the width.
	Below string
}

// Cells makes plain cells.
func Cells(texts ...string) []Cell {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i].Text = text
	}
	return cells
}

// CellWidth is how many columns a text takes once it is escaped.
func CellWidth(text string) int { return runewidth.StringWidth(value.Escape(text)) }

// Row adds one row of a table as a pipe gets it: the fields, escaped, between tabs.
func (p *Page) Row(fields ...string) {
	for i, field := range fields {
		if i > 0 {
			p.add(Normal, "\t")
		}
		p.add(Normal, value.Escape(field))
	}
	p.End()
}

// Table aligns the rows under the headings. For a pipe it leaves the headings
// out and separates the fields, escaped, by tabs.
func (p *Page) Table(headings []string, rows [][]Cell) {
	if !p.Terminal {
		for _, row := range rows {
			fields := make([]string, len(row))
			for i, cell := range row {
				fields[i] = cell.Text
			}
			p.Row(fields...)
		}
		return
	}
	if len(rows) > 0 && len(headings) > 0 {
		top := make([]Cell, len(headings))
		for i, heading := range headings {
			top[i] = Cell{Text: heading, Style: Faint, Right: rows[0][i].Right}
		}
		rows = append([][]Cell{top}, rows...)
	}
	p.Align(rows)
}

// TableWidth is how many columns Table needs to give each row one line.
func TableWidth(headings []string, rows [][]Cell) int {
	total := -columnGap
	for _, width := range columnWidths(append([][]Cell{Cells(headings...)}, rows...)) {
		total += width + columnGap
	}
	return total
}

func columnWidths(rows [][]Cell) []int {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], CellWidth(cell.Text))
		}
	}
	return widths
}

// Align pads the rows' cells into columns, for a terminal and a pipe alike.
func (p *Page) Align(rows [][]Cell) {
	widths := columnWidths(rows)
	for _, row := range rows {
		room := p.Width
		owed := 0 // padding waits for more text, so that no line ends in spaces
		for i, cell := range row {
			width := CellWidth(cell.Text)
			slack := widths[i] - width
			if cell.Right {
				owed += slack
				slack = 0
			}
			if cell.Below != "" && width > room {
				p.End()
				owed = 0
				if CellWidth(cell.Below)+width <= p.Width {
					p.Put(Faint, cell.Below)
				}
			}
			if cell.Text != "" {
				p.Put(Normal, strings.Repeat(" ", owed)).Put(cell.Style, cell.Text)
				owed = 0
			}
			owed += slack + columnGap
			room -= widths[i] + columnGap
		}
		p.End()
	}
}

// Columns lays names out down and then across, as ls does.
func (p *Page) Columns(names []string) {
	widest := 0
	for _, name := range names {
		widest = max(widest, CellWidth(name))
	}
	across := max((p.Width+columnGap)/(widest+columnGap), 1)
	rows := make([][]Cell, (len(names)+across-1)/across)
	for i, name := range names {
		rows[i%len(rows)] = append(rows[i%len(rows)], Cell{Text: name})
	}
	p.Align(rows)
}

// Paragraph wraps prose to the width, each line after indent.
func (p *Page) Paragraph(indent, text string) {
	const readableWidth = 100
	for _, line := range Fill(strings.Fields(text), min(p.Width, readableWidth)-len(indent)-1) {
		p.Line(indent + line)
	}
}

// Fill joins words into lines of up to that width. It returns at least one.
func Fill(words []string, width int) []string {
	lines := []string{""}
	for _, word := range words {
		last := &lines[len(lines)-1]
		if *last == "" || CellWidth(*last+" "+word) <= width {
			*last = strings.TrimPrefix(*last+" "+word, " ")
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
