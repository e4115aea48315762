package output

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"zksh/internal/value"
)

const (
	ellipsis     = "…"
	reverseCodes = "\x1b[7m"
	resetCodes   = "\x1b[m"
)

// Span is escaped text in one style.
type Span struct {
	Style    Style
	Text     string
	Reversed bool
}

// Line is a row of styled text without its line end. Text gets into it only escaped, so names and values cannot
// steer the terminal. Its methods leave the line as it is.
type Line []Span

// Add returns the line with more text.
func (l Line) Add(style Style, text string) Line {
	return append(slices.Clip(l), Span{Style: style, Text: value.Escape(text)})
}

// Join returns the line followed by others.
func (l Line) Join(others ...Line) Line { return append(slices.Clip(l), slices.Concat(others...)...) }

// Spaces returns a blank line of that width.
func Spaces(count int) Line { return Line{{Text: strings.Repeat(" ", max(count, 0))}} }

// WithoutTabs returns a line of a value or a diff with spaces for its tabs, so that its width is known.
func (l Line) WithoutTabs() Line {
	var plain Line
	for _, span := range l {
		plain = append(plain, Span{Style: span.Style, Text: value.Escape(strings.ReplaceAll(span.Text, "\t", "    "))})
	}
	return plain
}

// Reversed marks the line as selected. Without colour this shows nothing, so a selected line also needs a sign.
func (l Line) Reversed() Line {
	l = slices.Clone(l)
	for i := range l {
		l[i].Reversed = true
	}
	return l
}

// Restyled returns the same text in one style.
func (l Line) Restyled(style Style) Line { return Line{{Style: style, Text: l.String()}} }

// String returns the text without styles.
func (l Line) String() string { return l.Encode(false) }

// Encode returns the text for a terminal.
func (l Line) Encode(color bool) string {
	var out strings.Builder
	for _, span := range l {
		switch {
		case !color || span.Text == "":
			out.WriteString(span.Text)
		case span.Reversed:
			out.WriteString(reverseCodes + span.Style.Paint(span.Text) + resetCodes)
		default:
			out.WriteString(span.Style.Paint(span.Text))
		}
	}
	return out.String()
}

// Width counts cells as the screens' renderer does.
func (l Line) Width() (cells int) {
	for _, span := range l {
		cells += ansi.StringWidthWc(span.Text)
	}
	return cells
}

func (s Span) withText(text string) Span {
	s.Text = text
	return s
}

// Split cuts the line after at most that many cells. Its cost does not depend on the length of the rest.
func (l Line) Split(cells int) (head, rest Line) {
	for i, span := range l {
		for at, r := range span.Text {
			cells -= ansi.StringWidthWc(string(r))
			if cells < 0 {
				head = append(slices.Clone(l[:i]), span.withText(span.Text[:at]))
				rest = append(Line{span.withText(span.Text[at:])}, l[i+1:]...)
				return head, rest
			}
		}
	}
	return l, nil
}

// Clip shortens the line to width, with an ellipsis.
func (l Line) Clip(width int) Line {
	if width <= 0 {
		return nil
	}
	if _, rest := l.Split(width); rest == nil {
		return l
	}
	head, rest := l.Split(width - 1)
	return append(head, rest[0].withText(ellipsis))
}

// ClipStart is Clip that keeps the end, for paths and typed text.
func (l Line) ClipStart(width int) Line {
	over := l.Width() - width
	if over <= 0 || width <= 0 {
		return l.Clip(width)
	}
	_, rest := l.Split(over + 1)
	if rest.Width() >= width { // a wide character stood across the cut
		_, rest = l.Split(over + 2)
	}
	return Line{{Style: Faint, Text: ellipsis}}.Join(rest)
}

// ClipMiddle is Clip that keeps so many cells of the start, and the end, where names in one list often differ.
func (l Line) ClipMiddle(width, start int) Line {
	if l.Width() <= width {
		return l
	}
	head, _ := l.Split(start)
	return head.Join(l.ClipStart(width - head.Width()))
}

// Fit clips or pads the line to exactly that width.
func (l Line) Fit(width int) Line {
	l = l.Clip(width)
	return l.Join(Spaces(width - l.Width()))
}

// AlignRight is Fit with the padding in front.
func (l Line) AlignRight(width int) Line {
	l = l.Clip(width)
	return Spaces(width - l.Width()).Join(l)
}

// Wrap breaks the line into rows, after a space where there is one in the second half of a row. No character is dropped.
func (l Line) Wrap(width int) []Line {
	width = max(width, 2)
	var rows []Line
	for {
		head, rest := l.Split(width)
		if rest == nil {
			return append(rows, l)
		}
		row := head.String()
		wholeWords := row[:strings.LastIndexByte(row, ' ')+1]
		if cells := ansi.StringWidthWc(wholeWords); cells > width/2 {
			head, rest = l.Split(cells)
		}
		rows = append(rows, head)
		l = rest
	}
}
