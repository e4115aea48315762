package grep

import (
	"bytes"
	"iter"
	"slices"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"

	"zksh/internal/value"
)

const (
	maxExcerpts = 20
	leastRoom   = 32
)

// Excerpt is a short part of a line.
type Excerpt struct {
	// Key is the path of the JSON value that the excerpt is from, if the line has keys.
	Key string
	// Start and End are offsets in the line. CutBefore and CutAfter say that the line, or the key's value, goes on.
	Start, End          int
	CutBefore, CutAfter bool
}

// WithKeys gives the lines of a JSON document the key of each match.
func WithKeys(document []byte, lines iter.Seq[Line]) iter.Seq[Line] {
	const linesPerPass = 10_000 // bounds the memory
	return func(yield func(Line) bool) {
		var batch []Line
		flush := func() bool {
			findKeys(document, batch)
			stopped := slices.ContainsFunc(batch, func(line Line) bool { return !yield(line) })
			batch = nil
			return !stopped
		}
		for line := range lines {
			batch = append(batch, line)
			if len(batch) == linesPerPass && !flush() {
				return
			}
		}
		flush()
	}
}

func findKeys(document []byte, lines []Line) {
	const keysPerLine = 50 * maxExcerpts // one excerpt may take several matches
	var offsets []int
	for _, line := range lines {
		for _, match := range line.Matches[:min(len(line.Matches), keysPerLine)] {
			// The spacing before a key belongs to the object around it.
			rest := bytes.TrimLeft(line.Text[match[0]:], " \t")
			offsets = append(offsets, line.offset+len(line.Text)-len(rest))
		}
	}
	entries := value.EntriesAt(document, offsets)
	for i := range lines {
		count := min(len(lines[i].Matches), keysPerLine)
		lines[i].keys, entries = entries[:count], entries[count:]
	}
}

// HasKeys reports whether the line's excerpts have keys.
func (l Line) HasKeys() bool { return len(l.keys) > 0 }

// Excerpts returns the surroundings of the first matches, each about width cells with its key, and
// counts the matches that are left out. For a line without a match it returns the start.
func (l Line) Excerpts(width int) (excerpts []Excerpt, more int) {
	matches := l.Matches
	if len(matches) == 0 {
		matches = [][]int{{0, 0}}
	}
	for i, match := range matches {
		around := value.Entry{Start: l.offset, End: l.offset + len(l.Text)}
		if i < len(l.keys) {
			around = l.keys[i]
		}
		last := len(excerpts) - 1
		switch {
		case last >= 0 && match[1] <= excerpts[last].End && around.Path() == excerpts[last].Key:
		case len(excerpts) == maxExcerpts, l.HasKeys() && i >= len(l.keys):
			more++
		default:
			excerpts = append(excerpts, l.excerpt(match, around, width))
		}
	}
	return excerpts, more
}

func (l Line) excerpt(match []int, around value.Entry, width int) Excerpt {
	valueStart, valueEnd := around.Start-l.offset, around.End-l.offset
	// A value may span lines, and a match may span values.
	from := min(max(valueStart, 0), len(l.Text))
	to := min(max(valueEnd, match[1]), len(l.Text))
	room := max(width-runewidth.StringWidth(around.Path()+": ……"), leastRoom)
	margin := max(room-(match[1]-match[0]), 0) / 2
	start := max(min(match[0]-margin, to-room), from)
	end := l.runeStart(min(start+room, to))
	start = l.runeStart(start)
	return Excerpt{Key: around.Path(), Start: start, End: end, CutBefore: start > valueStart, CutAfter: end < max(valueEnd, to)}
}

func (l Line) runeStart(offset int) int {
	for n := 1; n < utf8.UTFMax && offset > 0 && offset < len(l.Text) && !utf8.RuneStart(l.Text[offset]); n++ {
		offset--
	}
	return offset
}
