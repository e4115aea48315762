package value

import (
	"bytes"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
)

const (
	jsonSpace = " \t\r\n"
	// maxPathBytes bounds a printed path, which is repeated for each value below it.
	maxPathBytes = 200
)

// Entry is a document, a member of an object or an element of an array.
type Entry struct {
	// Start and End are the offsets of the value in the document.
	Start, End int

	value Field
	// key has its quotes. In an array it is nil, and keyStart equals Start.
	key      Field
	keyStart int
	// number counts the entries of a container from 1. It is 0 for the document.
	number     int
	parentPath string
}

// wholeDocument returns the entry of valid JSON.
func wholeDocument(document []byte) Entry {
	value := bytes.Trim(document, jsonSpace)
	start := skipSpace(document, 0)
	return Entry{Start: start, End: start + len(value), value: value}
}

// Path is spelt as a Key, and is safe to show. The document's is empty.
func (e Entry) Path() string {
	switch {
	case e.number == 0:
		return e.parentPath
	case e.key == nil:
		return shorten(e.parentPath + "[" + strconv.Itoa(e.number-1) + "]")
	}
	// A key keeps its quotes where it could be misread without.
	key := EscapeJSON(string(e.key))
	bare := key[1 : len(key)-1]
	if bare != "" && !strings.ContainsAny(bare, `.[]: \`) && !strings.HasPrefix(bare, ellipsis) {
		key = bare
	}
	if e.parentPath == "" {
		return shorten(key)
	}
	return shorten(e.parentPath + "." + key)
}

func shorten(path string) string {
	if len(path) <= maxPathBytes {
		return path
	}
	return ellipsis + strings.ToValidUTF8(path[len(path)-maxPathBytes:], "")
}

// punctuation yields the offset and depth of each bracket, comma and colon
// outside the strings of valid JSON. The outermost brackets have depth 1.
func punctuation(document []byte) iter.Seq2[int, int] {
	return func(yield func(offset, depth int) bool) {
		depth := 0
		for i := 0; i < len(document); i++ {
			more := true
			switch document[i] {
			case '"':
				i = closingQuote(document, i)
			case '{', '[':
				depth++
				more = yield(i, depth)
			case '}', ']':
				more = yield(i, depth)
				depth--
			case ',', ':':
				more = yield(i, depth)
			}
			if !more {
				return
			}
		}
	}
}

// closingQuote returns where the string that opens at an offset ends, or len(text) if it does not.
func closingQuote[T string | []byte](text T, opening int) int {
	for i := opening + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i
		}
	}
	return len(text)
}

// skipSpace returns the offset of the next byte that is no spacing.
func skipSpace(text []byte, offset int) int {
	return len(text) - len(bytes.TrimLeft(text[offset:], jsonSpace))
}

// children yields the entries directly inside an object or array.
func (e Entry) children() iter.Seq[Entry] { return e.inside(1) }

// walk yields every entry inside a valid document.
func walk(document []byte) iter.Seq[Entry] { return wholeDocument(document).inside(math.MaxInt) }

// inside yields the entries down to so many levels in one pass, each after those inside it.
func (e Entry) inside(levels int) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		open := []Entry{e} // the entries that have begun and not ended
		for offset, depth := range punctuation(e.value) {
			if depth > levels {
				continue
			}
			entry := &open[len(open)-1]
			before := bytes.TrimRight(e.value[:offset], jsonSpace)
			next := e.Start + skipSpace(e.value, offset+1)
			switch e.value[offset] {
			case '{', '[':
				open = append(open, Entry{Start: next, keyStart: next, number: 1, parentPath: entry.Path()})
				continue
			case ':':
				entry.key = before[entry.keyStart-e.Start:]
				entry.Start = next
				continue
			}
			entry.End = e.Start + len(before)
			if entry.Start < entry.End { // a container may be empty
				entry.value = before[entry.Start-e.Start:]
				if !yield(*entry) {
					return
				}
			}
			if e.value[offset] == ',' {
				*entry = Entry{Start: next, keyStart: next, number: entry.number + 1, parentPath: entry.parentPath}
			} else {
				open = open[:len(open)-1]
			}
		}
	}
}

// EntriesAt returns, for each of some rising offsets in a valid document, the innermost entry that has
// it in its key or its value. Outside every entry that is the document itself, whose path is empty.
func EntriesAt(document []byte, offsets []int) []Entry {
	entries := slices.Repeat([]Entry{{End: len(document)}}, len(offsets))
	var passed []int // indexes of the offsets that the walk has passed without finding their entry
	next := 0
	for entry := range walk(document) {
		for ; next < len(offsets) && offsets[next] < entry.End; next++ {
			passed = append(passed, next)
		}
		for len(passed) > 0 && offsets[passed[len(passed)-1]] >= entry.keyStart {
			entries[passed[len(passed)-1]] = entry
			passed = passed[:len(passed)-1]
		}
		if next == len(offsets) && len(passed) == 0 {
			break
		}
	}
	return entries
}
