package value

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
)

// maxKeyBytes bounds a typed key. Finding it takes a pass over the document for each of its steps.
const maxKeyBytes = 1024

// Key names one value inside a JSON document, as diffs print it: pool.max, shards[0].state, labels."app.kind".
type Key struct {
	text string
	// steps is empty for a path that was printed shortened, which is found by its text alone.
	steps []step
}

// step is a key of an object or, if isIndex, a place in an array.
type step struct {
	name    string
	index   int
	isIndex bool
	// path is the key up to and including this step.
	path string
}

// The reasons for which a key cannot be read or written. The names are those of JSON errors.
const (
	NotJSON     = "NotJSON"
	NoKey       = "NoKey"
	RepeatedKey = "RepeatedKey"
	BadValue    = "BadValue"
)

// KeyError says why a key cannot be read or written.
type KeyError struct {
	Reason  string
	message string
	// document is set if it lacks the key.
	document []byte
	key      string
	// object is set if only the key's last name is missing, and could be added there.
	object *Entry
}

func (e *KeyError) Error() string { return e.message }

func keyErrorf(reason, format string, operands ...any) *KeyError {
	return &KeyError{Reason: reason, message: Escape(fmt.Sprintf(format, operands...))}
}

// Nearest returns the few keys of the document that look most like the missing one.
func (e *KeyError) Nearest() []string {
	const shown = 5
	type candidate struct {
		path     string
		likeness int
	}
	wanted := []byte(strings.ToLower(e.key))
	var best []candidate
	for entry := range walk(e.document) {
		path := entry.Path()
		head, tail := commonEnds([]byte(strings.ToLower(path)), wanted, sameByte)
		best = append(best, candidate{path, head + tail})
		slices.SortStableFunc(best, func(a, b candidate) int {
			return cmp.Or(cmp.Compare(b.likeness, a.likeness), cmp.Compare(len(a.path), len(b.path)))
		})
		best = best[:min(len(best), shown)]
	}
	var paths []string
	for _, c := range best {
		if 2*c.likeness >= best[0].likeness {
			paths = append(paths, c.path)
		}
	}
	return paths
}

// ParseKey reads a key. It may start with a dot, as in jq.
func ParseKey(text string) (Key, error) {
	key := Key{text: strings.TrimPrefix(text, ".")}
	switch {
	case key.text == "":
		return Key{}, errors.New("the key is empty")
	case len(text) > maxKeyBytes:
		return Key{}, fmt.Errorf("the key is longer than the limit of %d bytes", maxKeyBytes)
	case !IsText([]byte(text)):
		return Key{}, errors.New("the key is not UTF-8 text")
	case strings.HasPrefix(text, ellipsis):
		return key, nil
	}
	rest := key.text
	if rest[0] != '[' {
		rest = "." + rest
	}
	for rest != "" {
		next, after, err := cutStep(rest)
		if err != nil {
			return Key{}, fmt.Errorf(`%s is not a key such as pool.max, shards[0].state or labels."app.kind": %w`, Escape(text), err)
		}
		next.path = key.text[:len(key.text)-len(after)]
		key.steps = append(key.steps, next)
		rest = after
	}
	return key, nil
}

// cutStep reads the .name, ."name" or [index] at the start of text.
func cutStep(text string) (_ step, rest string, _ error) {
	switch {
	case text[0] == '[':
		digits, rest, closed := strings.Cut(text[1:], "]")
		index, err := strconv.ParseUint(digits, 10, 31)
		if !closed || err != nil {
			return step{}, "", errors.New("brackets must hold a number from 0 up")
		}
		return step{index: int(index), isIndex: true}, rest, nil
	case text[0] != '.':
		return step{}, "", errors.New("a dot is missing")
	case strings.HasPrefix(text, `."`):
		end := min(closingQuote(text, 1)+1, len(text))
		var name string
		if json.Unmarshal([]byte(text[1:end]), &name) != nil {
			return step{}, "", errors.New("a name in quotes must be a whole JSON string")
		}
		return step{name: name}, text[end:], nil
	}
	name := text[1:]
	if end := strings.IndexAny(name, ".["); end >= 0 {
		name = name[:end]
	}
	switch {
	case name == "":
		return step{}, "", errors.New("a name is missing")
	case strings.ContainsAny(name, `"]`):
		return step{}, "", errors.New("a quote or a bracket is out of place")
	}
	return step{name: name}, text[1+len(name):], nil
}

func (k Key) String() string { return k.text }

// Field is the value of a key, as the document spells it.
type Field []byte

// IsString reports whether the field is a JSON string.
func (f Field) IsString() bool { return bytes.HasPrefix(f, []byte(`"`)) }

// Text returns a string without its quotes and escapes, and anything else as it is stored.
func (f Field) Text() []byte {
	if !f.IsString() {
		return f
	}
	if !bytes.Contains(f, []byte(`\`)) {
		return f[1 : len(f)-1]
	}
	var text string
	_ = json.Unmarshal(f, &text) // it is known to be valid
	return []byte(text)
}

// Equal reports whether two fields, which may be nil, differ at most in spacing and in a string's escapes.
func (f Field) Equal(other Field) bool {
	if f.IsString() && other.IsString() {
		return bytes.Equal(f.Text(), other.Text())
	}
	return bytes.Equal(f.compact(), other.compact())
}

// Is reports whether the field is the string text, or is other JSON that text spells.
func (f Field) Is(text []byte) bool {
	if f.IsString() {
		return bytes.Equal(f.Text(), text)
	}
	return f.Equal(bytes.Trim(text, jsonSpace))
}

func (f Field) compact() []byte {
	if compact, isContainer := compactJSON(f); isContainer {
		return compact
	}
	return f
}

// Brief returns the field, which may be nil, as JSON on one line of at most width cells.
func (f Field) Brief(width int) string {
	if f == nil {
		return "(missing)"
	}
	text := f.compact()
	text = text[:min(len(text), utf8.UTFMax*(max(width, 0)+1))]
	return runewidth.Truncate(Escape(strings.ToValidUTF8(string(text), "")), width, ellipsis)
}

// Get returns the key's value in a stored value. Every error of a Key's methods is a *KeyError.
func (k Key) Get(data []byte) (Field, error) {
	document, _, err := unpackJSON(data)
	if err != nil {
		return nil, err
	}
	entry, problem := k.find(document)
	if problem != nil {
		return nil, problem
	}
	return entry.value, nil
}

func unpackJSON(data []byte) ([]byte, Packing, error) {
	decoded := Decode(data)
	if IsJSON(decoded.Plain) {
		return decoded.Plain, decoded.Packing, nil
	}
	return nil, None, keyErrorf(NotJSON, "the value has no keys: %s", decoded.whyNotJSON())
}

// whyNotJSON is for a value that is no JSON object or array.
func (d Decoded) whyNotJSON() string {
	c := d.content()
	switch {
	case d.Err != nil:
		return d.Err.Error()
	case c.hbase:
		return "it has HBase's header"
	case c.kind == Null:
		return "it is null"
	case c.kind == Empty:
		return "it is empty"
	case c.kind != Text:
		return "it is binary, not JSON"
	case bytes.HasPrefix(c.data, []byte("\ufeff")):
		return "it starts with a byte order mark, which JSON does not allow"
	case startsLikeJSON(c.data):
		return "it is not valid JSON: " + SyntaxProblem(c.data)
	}
	return "it is not a JSON object or array"
}

// find follows the key's steps. Failing that it takes the one entry that is printed as the key
// was typed, but for quotes: a shell removes those from a pasted labels."app.kind".
func (k Key) find(document []byte) (Entry, *KeyError) {
	found, problem := k.follow(document)
	if problem == nil || problem.Reason != NoKey {
		return found, problem
	}
	var alike []Entry
	for entry := range walk(document) {
		if path := entry.Path(); path == k.text || strings.ReplaceAll(path, `"`, "") == k.text {
			alike = append(alike, entry)
		}
		if len(alike) > 1 {
			return Entry{}, keyErrorf(RepeatedKey, "%s could mean more than one key; give it in full, with its quotes", k.text)
		}
	}
	if len(alike) == 1 {
		return alike[0], nil
	}
	problem.document, problem.key = document, k.text
	return Entry{}, problem
}

func (k Key) follow(document []byte) (Entry, *KeyError) {
	if len(k.steps) == 0 {
		return Entry{}, keyErrorf(NoKey, "no key %s", k.text)
	}
	entry := wholeDocument(document)
	above := "the value"
	for i, step := range k.steps {
		parent := entry
		switch {
		case step.isIndex && parent.value[0] != '[':
			return Entry{}, keyErrorf(NoKey, "no key %s: %s is not an array", k.text, above)
		case !step.isIndex && parent.value[0] != '{':
			return Entry{}, keyErrorf(NoKey, "no key %s: %s is not an object", k.text, above)
		}
		var length, matches int
		for child := range parent.children() {
			length++
			if step.leadsTo(child) {
				entry = child
				matches++
			}
		}
		switch {
		case matches > 1:
			return Entry{}, keyErrorf(RepeatedKey, "the key %s appears %d times, and programs differ in which one they read", step.path, matches)
		case matches == 0 && step.isIndex:
			return Entry{}, keyErrorf(NoKey, "%s is past the end: %s has length %d", step.path, above, length)
		case matches == 0:
			missing := keyErrorf(NoKey, "no key %s", step.path)
			if i == len(k.steps)-1 {
				missing.object = &parent
			}
			return Entry{}, missing
		}
		above = step.path
	}
	return entry, nil
}

func (s step) leadsTo(child Entry) bool {
	if s.isIndex {
		return child.number == s.index+1
	}
	return string(child.key.Text()) == s.name
}

// KeyChoice is a key that completes a half-typed one.
type KeyChoice struct {
	Key   string
	Value Field
	// Opens is "." or "[" if there are keys below it, and otherwise "".
	Opens string
}

// CompleteKey returns the keys of a stored value that start with typed, without those a level further down.
// They come in the order of the document. A value that is not JSON has none.
func CompleteKey(data []byte, typed string) []KeyChoice {
	document, _, err := unpackJSON(data)
	if err != nil {
		return nil
	}
	var choices []KeyChoice
	for entry := range walk(document) {
		parentIsTyped := entry.parentPath == "" || len(entry.parentPath) < len(typed)
		if !parentIsTyped || !strings.HasPrefix(entry.Path(), typed) {
			continue
		}
		choice := KeyChoice{Key: entry.Path(), Value: entry.value}
		for child := range entry.children() {
			choice.Opens = "."
			if child.key == nil {
				choice.Opens = "["
			}
			break
		}
		choices = append(choices, choice)
	}
	return choices
}
