package output

import (
	"strings"

	"zksh/internal/lazy"
	"zksh/internal/value"
)

// sentenceEnd tells prose from a command, which has no full stop.
var sentenceEnd = lazy.Regexp(`[^ ./]\.$`)

// Message adds a message and ends the line. A terminal gets it wrapped at words, but never inside a command
// to copy: one that follows a colon, one in double quotes, or an indented line.
func (p *Page) Message(style Style, text string) {
	text = value.Escape(text)
	if !p.Terminal || strings.HasPrefix(text, " ") || CellWidth(text) <= p.Width {
		p.Put(style, text).End()
		return
	}
	start, end := 0, 0 // of the line so far
	for end < len(text) {
		next := len(text) - len(strings.TrimLeft(text[end:], " "))
		nextEnd := next + p.unbreakable(text[next:], strings.HasSuffix(text[:end], ":"))
		if end > start && CellWidth(text[start:nextEnd]) > p.Width {
			p.Put(style, text[start:end]).End()
			start = next
		}
		end = nextEnd
	}
	p.Put(style, text[start:]).End()
}

// unbreakable returns the length of the start of text that must stay on one line.
func (p *Page) unbreakable(text string, afterColon bool) int {
	wordEnd := func(from int) int {
		word, _, _ := strings.Cut(text[from:], " ")
		return from + len(word)
	}
	end := wordEnd(0)
	word := strings.TrimPrefix(text[:end], "(")
	name, quoted := strings.CutPrefix(word, `"`)
	switch {
	case name != "zksh" && (p.isCommand == nil || !p.isCommand(name)):
	case quoted:
		end = wordEnd(end + max(strings.IndexByte(text[end:], '"'), 0))
	case afterColon && !sentenceEnd().MatchString(text):
		end = len(text)
	default: // a command inside a sentence keeps its flags and paths
		for strings.HasPrefix(text[end:], " -") || strings.HasPrefix(text[end:], " /") {
			end = wordEnd(end + 1)
		}
	}
	return end
}
