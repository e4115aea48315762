package console

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"zksh/internal/output"
)

// line is the text on each side of the cursor.
type line struct{ before, after string }

func (l line) text() string { return l.before + l.after }
func (l line) size() int    { return len(l.before) + len(l.after) }

// go-prompt's buffer would turn a byte that is not UTF-8 into U+FFFD, and its
// cursor cannot cross a newline. Such bytes are edited as private-use runes,
// counted from placeholderBase.
const placeholderBase = 0x10fe00

func isPlaceholder(r rune) bool {
	return r >= placeholderBase && r <= placeholderBase+0xff
}

// encodeLine gives the form in which go-prompt holds text. decodeLine undoes it exactly.
func encodeLine(text string) string {
	var encoded strings.Builder
	copied := 0
	for i := 0; i < len(text); {
		r, length := utf8.DecodeRuneInString(text[i:])
		if r == '\n' || isPlaceholder(r) || r == utf8.RuneError && length == 1 {
			encoded.WriteString(text[copied:i])
			encoded.WriteRune(placeholderBase + rune(text[i]))
			length, copied = 1, i+1
		}
		i += length
	}
	if copied == 0 {
		return text
	}
	encoded.WriteString(text[copied:])
	return encoded.String()
}

func decodeLine(encoded string) string {
	if !strings.ContainsFunc(encoded, isPlaceholder) {
		return encoded
	}
	var text strings.Builder
	for _, r := range encoded {
		if isPlaceholder(r) {
			text.WriteByte(byte(r - placeholderBase))
		} else {
			text.WriteRune(r)
		}
	}
	return text.String()
}

// shown escapes the characters that a terminal would interpret or hide. It uses no backslash, which could have been typed.
func shown(style output.Style, text string) output.Line {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return output.Line{{Style: style, Text: text}}
	}
	var escaped strings.Builder
	for i, r := range text {
		switch {
		case isInvalid(text[i:]):
			fmt.Fprintf(&escaped, "<%02X>", text[i])
		case isControl(r):
			escaped.WriteString("^" + string(r^0x40))
		case !unicode.IsGraphic(r):
			fmt.Fprintf(&escaped, "<%U>", r)
		default:
			escaped.WriteRune(r)
		}
	}
	return output.Line{{Style: style, Text: escaped.String()}}
}

// isInvalid reports whether text starts with a byte that is not UTF-8.
func isInvalid(text string) bool {
	r, length := utf8.DecodeRuneInString(text)
	return r == utf8.RuneError && length == 1
}
