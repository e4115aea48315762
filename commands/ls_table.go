package commands

import (
	"cmp"
	"slices"

	"zksh/internal/output"
)

func (d childDetail) Render(page *output.Page) { detailTable{d}.Render(page) }

// detailTable is the text of "ls -l".
type detailTable []childDetail

var detailHeadings = []string{"KIND", "SIZE", "CHILDREN", "AGE", "OWNER", "NAME"}

// usualDetails are the texts that say nothing new. If the names need the room, a column that has no others is left out.
var usualDetails = map[string][]string{
	"KIND":     {"persistent", "ephemeral"}, // the owner tells these apart
	"CHILDREN": {"0"},
	"OWNER":    {"-"},
}

// cells never cut a name, since it may be copied. One that is too long goes on a line of its own.
func (d childDetail) cells(page *output.Page) []output.Cell {
	name := output.Cell{Text: cmp.Or(d.Path, d.Name), Style: output.Strong, Below: "  └ "}
	if d.Stat == nil {
		unknown := output.Cell{Text: "-", Right: true}
		return []output.Cell{{Text: d.Kind}, unknown, unknown, unknown, {Text: "-"}, name}
	}
	size, children, age, owner := d.Stat.columns(page, d.Stat.Mtime)
	return []output.Cell{{Text: d.Kind}, {Text: size, Right: true}, {Text: children, Right: true}, {Text: age, Right: true}, {Text: owner}, name}
}

func (t detailTable) Render(page *output.Page) {
	rows := make([][]output.Cell, len(t))
	for i, d := range t {
		rows[i] = d.cells(page)
	}
	headings := slices.Clone(detailHeadings)
	if page.Terminal && output.TableWidth(headings, rows) > page.Width {
		for column, heading := range slices.Backward(detailHeadings) {
			isUnusual := func(row []output.Cell) bool { return !slices.Contains(usualDetails[heading], row[column].Text) }
			if slices.ContainsFunc(rows, isUnusual) {
				continue
			}
			headings = slices.Delete(headings, column, column+1)
			for i, row := range rows {
				rows[i] = slices.Delete(row, column, column+1)
			}
		}
	}
	page.Table(headings, rows)
}
