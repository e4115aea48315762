package console

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"zksh/internal/output"
)

// maxShownBytes of a line, on either side of the cursor, are laid out.
const maxShownBytes = 64 << 10

// frame is what the prompt area shows.
type frame struct {
	prefix output.Line
	line
	Advice
	menu menuView
}

// look is how the prompt area is drawn.
type look struct {
	// appendOnly is as in Options.
	colored, appendOnly bool
}

// drawing is the prompt area, ready to print from the start of a row.
type drawing struct {
	text   string
	window size
	// lead holds the rows up to and including the cursor's cell. Wrapped anew, they
	// tell how far up the area starts after a resize has reflowed it.
	lead string
	// growable means that text ends at the cursor, so more of the line can simply follow it.
	growable bool
	// columnHeight is that of the menu, if it has several columns.
	columnHeight int
}

func (d drawing) rowsAboveCursor(columns int) int {
	return len(wrap(output.Line{{Text: d.lead}}, columns)) - 1
}

// flat gives the frame up to the cursor, as text for the terminal to wrap.
func (f frame) flat(look look) string {
	return f.beforeCursor().Encode(look.colored)
}

func (f frame) beforeCursor() output.Line {
	before := f.before
	if len(before) > maxShownBytes {
		before = "..." + before[len(before)-maxShownBytes:]
	}
	return f.prefix.Join(f.marked(before, 0))
}

// fromCursor gives the rest of the line, or else its suggestion. It is never empty.
func (f frame) fromCursor(look look) output.Line {
	switch {
	case len(f.after) > maxShownBytes:
		return f.marked(f.after[:maxShownBytes]+"...", len(f.before))
	case f.after != "":
		return f.marked(f.after, len(f.before))
	case f.Suggestion == "":
		return output.Spaces(1) // forces the wrap when the last row is exactly full
	case look.colored:
		return shown(output.Grey, f.Suggestion)
	}
	// Without colour it stands apart, so that it does not pass for typed text.
	return shown(output.Normal, "   [Right adds: "+f.Suggestion+"]")
}

// marked colours text, which starts at that offset in the line.
func (f frame) marked(text string, offset int) output.Line {
	var spans output.Line
	done := 0
	for _, mark := range f.Marks {
		start := max(mark.Start-offset, done)
		end := min(mark.End-offset, len(text))
		if start < end {
			spans = spans.Join(shown(output.Normal, text[done:start]), shown(mark.Style, text[start:end]))
			done = end
		}
	}
	return spans.Join(shown(output.Normal, text[done:]))
}

// withHint adds the hint to the line's last row, if there is room. It never adds a row.
func (f frame) withHint(row output.Line, columns int, look look) output.Line {
	const leastRoom = 6
	room := columns - 1 - row.Width()
	if f.Hint == "" || room < leastRoom {
		return row
	}
	hint := f.Hint
	if !look.colored {
		hint = "  (then " + hint + ")"
	}
	if f.Suggestion != "" {
		hint = " " + hint
	} else if strings.HasSuffix(f.before, " ") && look.colored {
		row, _ = row.Split(row.Width() - 1) // the hint starts under the cursor, where its word will
	}
	return row.Join(shown(output.Faint, hint).Clip(room))
}

// draw lays the frame out. If it is taller than the window, the rows around
// the cursor and around the selection are kept.
func (f frame) draw(window size, look look) drawing {
	before, after := f.beforeCursor(), f.fromCursor(look)
	rows := wrap(before.Join(after), window.columns)
	last := len(rows) - 1
	rows[last] = f.withHint(rows[last], window.columns, look)

	next, _ := utf8.DecodeRuneInString(after.String())
	underCursor := output.Line{{Text: string(next)}}
	lead := wrap(before.Join(underCursor), window.columns)
	cursorRow := len(lead) - 1
	cursorColumn := lead[cursorRow].Width() - underCursor.Width()

	menu, columnHeight := f.menu.draw(window, window.rows-min(len(rows), (window.rows+1)/2), look)
	height := min(len(rows), window.rows-len(menu))
	top := max(0, min(cursorRow-height/2, len(rows)-height))

	text := output.Line{}.Join(rows[top : top+height]...).Encode(look.colored)
	for _, row := range menu {
		text += "\r\n" + clip(row, window.columns).Encode(look.colored)
	}
	rowsBelowCursor := top + height - 1 - cursorRow + len(menu)
	return drawing{
		text:         text + "\r" + moveCursor(rowsBelowCursor, up) + moveCursor(cursorColumn, right),
		window:       window,
		lead:         output.Line{}.Join(lead[top:]...).String(),
		growable:     f.after == "" && len(menu) == 0 && height == len(rows) && cursorColumn > 0,
		columnHeight: columnHeight,
	}
}

// wrap breaks text into rows as a terminal does. The gap left by a wide character that does not fit becomes a real space.
func wrap(text output.Line, columns int) []output.Line {
	var rows []output.Line
	for {
		row, rest := text.Split(max(columns, 2))
		if rest == nil {
			return append(rows, row)
		}
		gap := output.Spaces(columns - row.Width()).Restyled(rest[0].Style)
		rows = append(rows, row.Join(gap))
		text = rest
	}
}

// clip keeps a row clear of the last column, where terminals differ.
func clip(row output.Line, columns int) output.Line {
	row, _ = row.Split(columns - 1)
	return row
}

const up, right = 'A', 'C'

// moveCursor gives nothing for 0, which a terminal would take as 1.
func moveCursor(count int, direction rune) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%d%c", count, direction)
}
