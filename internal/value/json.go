package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// JSON is handled as text and never decoded, which keeps the order of keys,
// duplicates, and the spelling of numbers and strings.

// IsJSON reports whether data is an object or an array.
func IsJSON(data []byte) bool {
	return startsLikeJSON(data) && IsText(bytes.TrimLeft(data, jsonSpace)) && json.Valid(data)
}

func startsLikeJSON(data []byte) bool {
	data = bytes.TrimLeft(data, jsonSpace)
	return len(data) > 0 && (data[0] == '{' || data[0] == '[')
}

// Marshal is json.Marshal without its escapes for HTML, for data that cannot fail to encode.
func Marshal(data any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(data)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// SyntaxProblem says where text stops being JSON. It is "" for valid JSON.
func SyntaxProblem(text []byte) string {
	malformed, invalid := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage)))
	if !invalid {
		return ""
	}
	line := 1 + bytes.Count(text[:max(malformed.Offset-1, 0)], []byte("\n"))
	return Escape(fmt.Sprintf("line %d: %v", line, malformed))
}

// Damage says how a write has spoilt a stored value: it has emptied it, or JSON is no longer valid.
// Both are judged unpacked. It is "" for any other change.
func Damage(old, new []byte) string {
	before, after := Decode(old), Decode(new)
	switch {
	case len(after.Plain) == 0 && len(before.Plain) > 0:
		return "is now empty"
	case !IsJSON(before.Plain):
		return ""
	case after.Err != nil:
		return "is no longer valid JSON: " + after.Err.Error()
	}
	if problem := SyntaxProblem(after.Plain); problem != "" {
		return "is no longer valid JSON: " + problem
	}
	return ""
}

// compactJSON returns data without its spacing, if it is an object or an array.
func compactJSON(data []byte) (document []byte, ok bool) {
	if !IsJSON(data) {
		return nil, false
	}
	var out bytes.Buffer
	_ = json.Compact(&out, data) // it is known to be valid
	return out.Bytes(), true
}

// Indent spreads JSON that is on one line over many, for an editor. It reports false for any other text.
func Indent(text []byte) (indented []byte, ok bool) {
	document, ok := compactJSON(text)
	if !ok || isMultiLine(text) {
		return text, false
	}
	indented = []byte(indentJSON(document) + "\n")
	if len(indented) > MaxUnpacked {
		return text, false
	}
	return indented, true
}

// Unindent is the inverse of Indent for an edit of original. It returns original itself if only the
// spacing has changed, and edited as it is if that is not JSON.
func Unindent(original, edited []byte) []byte {
	document, ok := compactJSON(edited)
	if !ok {
		return edited
	}
	if old, _ := compactJSON(original); bytes.Equal(old, document) {
		return original
	}
	return append(document, original[len(bytes.TrimRight(original, "\r\n")):]...)
}

// indentJSON indents a compact document, unless its nesting would bury it in spaces. Short arrays stay on one line.
func indentJSON(document []byte) string {
	limit := 64<<10 + 9*len(document)
	var out strings.Builder
	breakLine := func(depth int) { out.WriteString("\n" + strings.Repeat("  ", depth)) }
	copied := 0
	oneLine := false // the innermost container stays on one line
	for offset, depth := range punctuation(document) {
		out.Write(document[copied:offset])
		copied = offset + 1
		switch mark := document[offset]; {
		case mark == '{' || mark == '[':
			out.WriteByte(mark)
			oneLine = fitsOneLine(document[offset:])
			if !oneLine {
				breakLine(depth)
			}
		case mark == '}' || mark == ']':
			if !oneLine {
				breakLine(depth - 1)
			}
			out.WriteByte(mark)
			oneLine = false
		case mark == ':' || oneLine:
			out.WriteByte(mark)
			out.WriteByte(' ')
		default:
			out.WriteByte(mark)
			breakLine(depth)
		}
		if out.Len() > limit {
			return string(document)
		}
	}
	return out.String()
}

// fitsOneLine reports whether the container at the start of compact JSON is empty, or a short array with no container in it.
func fitsOneLine(text []byte) bool {
	const longest = 50
	if text[0] == '{' {
		return text[1] == '}'
	}
	for offset, depth := range punctuation(text[:min(len(text), longest)]) {
		if depth > 1 || text[offset] == ']' {
			return depth == 1
		}
	}
	return false
}
