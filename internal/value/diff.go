package value

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
)

// maxDiffPieces bounds the lines, or JSON commas, of a value that is compared piece by piece. Each
// takes some hundred bytes, and a small compressed value can hold tens of millions.
const maxDiffPieces = 500_000

// Op is the part that a line plays in a diff.
type Op int

// The parts. A Hunk line is about the diff: a position, or a remark.
const (
	Context Op = iota
	Removed
	Added
	Hunk
)

// Change is one line of a diff. Text has no leading "+" or "-".
type Change struct {
	Op   Op
	Text string
}

// Same reports whether two values are equal. A null value is not an empty one.
func Same(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }

// briefWidth is the room for a value that a diff shows on one line.
const briefWidth = 75

// Diff shows how two values differ once decoded: by key for JSON, by line for text, protobuf and Java
// serialization, and by byte where nothing else would show it. It returns nil only for the same value.
func Diff(old, new []byte) []Change {
	if Same(old, new) {
		return nil
	}
	before, after := Decode(old), Decode(new)
	var changes []Change
	switch from, to := before.content(), after.content(); {
	case from.kind != to.kind || !bytes.Equal(from.data, to.data):
		changes = diffContent(from, to)
		if !showsDifference(changes) {
			changes = diffBytes(from.data, to.data)
		}
		if (before.Packing == None) != (after.Packing == None) {
			changes = append(changes, Change{Hunk, fmt.Sprintf("compression: %s → %s", before.Packing, after.Packing)})
		}
	case !bytes.Equal(before.Plain, after.Plain):
		changes = append([]Change{{Hunk, "same content, with another HBase header"}}, diffBytes(before.Plain, after.Plain)...)
	case before.Packing.Rest == after.Packing.Rest:
		return []Change{{Hunk, "same content, compressed differently"}}
	}
	return append(changes, diffRest(before.Packing, after.Packing)...)
}

// DiffStored is the form of Diff for a pipe. It looks through compression if both values have it, and decodes
// nothing else unless the two sides would look the same. A value shown whole takes at most width cells.
func DiffStored(old, new []byte, width int) []Change {
	var changes []Change
	before, after := Decode(old), Decode(new)
	switch {
	case before.Packing == None || after.Packing == None:
		changes = diffText(old, new, false)
	case bytes.Equal(before.Plain, after.Plain):
		return Diff(old, new)
	default:
		changes = diffText(before.Plain, after.Plain, true)
		if changes != nil {
			changes = append(changes, diffRest(before.Packing, after.Packing)...)
		}
	}
	if changes == nil {
		changes = []Change{{Removed, BriefStored(old, width)}, {Added, BriefStored(new, width)}}
	}
	if !showsDifference(changes) {
		return Diff(old, new)
	}
	return changes
}

// DiffWhole shows a value that came or went. One line of text is quoted, as in a Diff.
func DiffWhole(op Op, data []byte) []Change {
	c := Decode(data).content()
	switch {
	case len(data) == 0:
		return nil
	case c.kind == Binary:
		return []Change{{op, Brief(data, briefWidth)}}
	case c.kind == Text && !isMultiLine(c.data):
		return []Change{{op, quote(string(c.data))}}
	}
	var changes []Change
	for line := range strings.Lines(Describe(data).Text) {
		changes = append(changes, Change{op, Escape(strings.TrimSuffix(line, "\n"))})
	}
	return changes
}

// IsSmallChange reports whether a Brief of each value, side by side, says as much as their Diff.
func IsSmallChange(old, new []byte) bool {
	const numberBytes = 8
	hasLines := func(data []byte) bool { return IsText(data) && isMultiLine(data) }
	small := func(data []byte) bool { return len(data) <= numberBytes || IsText(data) && isShort(data) }
	if hasLines(old) || hasLines(new) {
		return false
	}
	if len(old) == 0 || len(new) == 0 {
		return true
	}
	return small(old) && small(new) && diffJSON(old, new) == nil
}

func diffContent(from, to content) []Change {
	const briefBytes = 16
	_, fromNumber := from.number()
	_, toNumber := to.number()
	switch {
	case fromNumber && toNumber:
	case from.isText() && to.isText():
		bothJSON := from.kind == JSON && to.kind == JSON // brief would hide a change of spacing
		if changes := diffText(from.data, to.data, bothJSON); changes != nil {
			return changes
		}
	case from.kind == Binary && to.kind == Binary && max(len(from.data), len(to.data)) > briefBytes:
		return nil
	case from.kind == to.kind && from.kind != Binary:
		old, new := from.text(), to.text()
		if max(strings.Count(old, "\n"), strings.Count(new, "\n")) <= maxDiffPieces {
			return diffLines(old+"\n", new+"\n")
		}
		return nil
	}
	return []Change{{Removed, from.brief(briefWidth)}, {Added, to.brief(briefWidth)}}
}

func diffRest(old, new Packing) []Change {
	if old.Rest == new.Rest {
		return nil
	}
	before, after := excerpts([]byte(old.Rest), []byte(new.Rest), quote)
	return []Change{{Hunk, "after the compressed data"}, {Removed, before}, {Added, after}}
}

// diffBytes shows the row of bytes in which two values first differ.
func diffBytes(old, new []byte) []Change {
	const perRow = 16
	first, last := commonEnds(old, new, sameByte)
	start := first - first%perRow
	row := func(data []byte) string {
		if len(data) == start {
			return "(the value ends here)"
		}
		_, text, _ := strings.Cut(hexDump(data[start:min(start+perRow, len(data))]), "  ")
		return text
	}
	remark := fmt.Sprintf("bytes from offset %d, of %d → %d", start, len(old), len(new))
	if max(len(old), len(new))-last > start+perRow {
		remark += "; later ones differ too"
	}
	return []Change{{Hunk, remark}, {Removed, row(old)}, {Added, row(new)}}
}

// showsDifference reports whether the two sides of a diff read differently.
func showsDifference(changes []Change) bool {
	var old, new []string
	var op Op
	for _, change := range changes {
		if change.Op != Hunk || !strings.HasPrefix(change.Text, `\`) { // "\ No newline" belongs to the line before it
			op = change.Op
		}
		if op == Context || op == Removed {
			old = append(old, change.Text)
		}
		if op == Context || op == Added {
			new = append(new, change.Text)
		}
	}
	return !slices.Equal(old, new)
}

// diffText compares two values that differ. It returns nil if they are binary, or short without evenIfShort.
func diffText(old, new []byte, evenIfShort bool) []Change {
	if !IsText(old) || !IsText(new) {
		return nil
	}
	tooMany := func(separator string) bool {
		return max(bytes.Count(old, []byte(separator)), bytes.Count(new, []byte(separator))) > maxDiffPieces
	}
	if !tooMany(",") {
		if changes := diffJSON(old, new); changes != nil {
			return changes
		}
	}
	if tooMany("\n") {
		before, after := excerpts(old, new, quote)
		remark := fmt.Sprintf("more than %d lines: only the first and last difference are shown", maxDiffPieces)
		return []Change{{Hunk, remark}, {Removed, before}, {Added, after}}
	}
	if isMultiLine(old) || isMultiLine(new) {
		return diffLines(string(old), string(new))
	}
	if !evenIfShort && (len(old) == 0 || len(new) == 0 || isShort(old) && isShort(new)) {
		return nil
	}
	before, after := excerpts(old, new, quote)
	return []Change{{Removed, before}, {Added, after}}
}

func isMultiLine(text []byte) bool {
	_, rest, _ := bytes.Cut(text, []byte("\n"))
	return len(rest) > 0
}

func isShort(text []byte) bool {
	const cells = 24
	return fitting(text, cells) == len(text)
}

// diffLines is quick on any input: udiff bounds its search, and past the bound
// gives a diff that is right but not the shortest.
func diffLines(old, new string) []Change {
	var changes []Change
	const fileNames = "--- \n+++ \n"
	for line := range strings.Lines(strings.TrimPrefix(udiff.Unified("", "", old, new), fileNames)) {
		line = Escape(strings.TrimSuffix(line, "\n"))
		switch line[0] {
		case ' ':
			changes = append(changes, Change{Context, line[1:]})
		case '-':
			changes = append(changes, Change{Removed, line[1:]})
		case '+':
			changes = append(changes, Change{Added, line[1:]})
		default:
			changes = append(changes, Change{Hunk, line})
		}
	}
	return changes
}

// excerpts cuts two texts down to where they first and last differ, and spells each piece.
func excerpts(old, new []byte, spell func(string) string) (before, after string) {
	const margin = 24
	head, tail := commonEnds(old, new, sameByte)
	excerpt := func(text []byte) string {
		if len(text) <= 4*margin {
			return spell(string(text))
		}
		// around keeps an offset inside the text and off the middle of a character.
		around := func(offset int) int {
			offset = min(max(offset, 0), len(text))
			for offset < len(text) && !utf8.RuneStart(text[offset]) {
				offset++
			}
			return offset
		}
		start, gapStart := around(head-margin), around(head+margin)
		gapEnd, end := around(len(text)-tail-margin), around(len(text)-tail+margin)
		var out string
		if start > 0 {
			out = ellipsis
		}
		if gapStart < gapEnd {
			out += spell(string(text[start:gapStart])) + ellipsis
			start = gapEnd
		}
		out += spell(string(text[start:end]))
		if end < len(text) {
			out += ellipsis
		}
		return out
	}
	return excerpt(old), excerpt(new)
}

// commonEnds counts the equal elements at the start and, of the rest, at the end.
func commonEnds[T any](a, b []T, equal func(T, T) bool) (head, tail int) {
	shorter := min(len(a), len(b))
	for head < shorter && equal(a[head], b[head]) {
		head++
	}
	for head+tail < shorter && equal(a[len(a)-1-tail], b[len(b)-1-tail]) {
		tail++
	}
	return head, tail
}

func sameByte(a, b byte) bool { return a == b }
