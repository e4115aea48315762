package value

import (
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
)

const (
	nullText  = "(null)"
	emptyText = "(empty)"
	ellipsis  = "…"
)

// Brief returns data, decoded, on one line of at most width cells: text in quotes, and JSON without.
// Only the words for null and empty, and the size of a value that is cut, may overflow that.
func Brief(data []byte, width int) string {
	d := Decode(data)
	c := d.content()
	if d.Packing != None {
		label := "(" + d.Packing.method() + ") "
		if rest := c.brief(width - len(label)); len(label)+runewidth.StringWidth(rest) <= width {
			return label + rest
		}
		return BriefStored(data, width)
	}
	return c.brief(width)
}

func (c content) brief(width int) string {
	const leastShown = 8
	stored := BriefStored(c.data, width)
	if n, ok := c.number(); ok {
		for _, text := range []string{fmt.Sprintf("%s = %d", stored, n), fmt.Sprintf("(int%d) %d", 8*len(c.data), n)} {
			if runewidth.StringWidth(text) <= width {
				return text
			}
		}
	}
	switch {
	case c.kind == Empty:
		return emptyText
	case c.kind == JSON:
		return briefText(Field(c.data).compact(), len(c.data), width, Escape)
	case c.kind != Protobuf && c.kind != Java || width < leastShown:
		return stored
	}
	var line string
	for text := range strings.Lines(c.text()) {
		text = strings.TrimSpace(text)
		class, _, _ := strings.Cut(text, " ")
		isJavaClass := line == "" && c.kind == Java && !strings.HasPrefix(text, `"`)
		if isJavaClass && len(class) > width/2 {
			text = text[strings.LastIndexByte(class, '.')+1:] // the package would leave no room
		}
		line = strings.TrimPrefix(line+" "+text, " ")
		if len(line) > utf8.UTFMax*width {
			return runewidth.Truncate(strings.ToValidUTF8(line[:utf8.UTFMax*width], "")+ellipsis, width, ellipsis)
		}
	}
	return runewidth.Truncate(line, width, ellipsis)
}

// BriefStored is Brief without decoding, which is the form for a pipe.
func BriefStored(data []byte, width int) string {
	switch {
	case data == nil:
		return nullText
	case len(data) == 0:
		return emptyText
	case IsText(data):
		return briefText(data, len(data), width, quote)
	}
	return briefBinary(data, width)
}

// briefText spells as much of text as fits, and if that is not all, the size of the value.
func briefText(text []byte, valueSize, width int, spell func(string) string) string {
	room := width - len(spell(""))
	if fitting(text, room) == len(text) {
		return spell(string(text))
	}
	size := "(" + Size(valueSize) + ")"
	suffix := ellipsis + " " + size
	shown := fitting(text, room-runewidth.StringWidth(suffix))
	if shown == 0 {
		return size
	}
	return spell(string(text[:shown])) + suffix
}

// fitting returns how many bytes of text fit in so many cells once quoted.
func fitting(text []byte, cells int) int {
	for i := 0; i < len(text); {
		_, size := utf8.DecodeRune(text[i:])
		// Combining marks count too, or any number of them would fit.
		cells -= max(runewidth.StringWidth(quote(string(text[i:i+size])))-len(`""`), 1)
		if cells < 0 {
			return i
		}
		i += size
	}
	return len(text)
}

func briefBinary(data []byte, width int) string {
	const maxShown, cellsPerByte = 16, len(" ff")
	label := "(binary, " + Size(len(data)) + ")"
	room := width - len(label)
	if len(data) <= min(maxShown, room/cellsPerByte) {
		return fmt.Sprintf("%s % x", label, data)
	}
	shown := min(maxShown, (room-runewidth.StringWidth(ellipsis))/cellsPerByte)
	if shown <= 0 {
		return "(" + Size(len(data)) + ")"
	}
	return fmt.Sprintf("%s % x%s", label, data[:shown], ellipsis)
}

// DecodeName undoes the percent-encoding of a child name, also when it was
// applied several times, and says whether there was any. The result is escaped.
func DecodeName(name string) (string, bool) {
	const maxLayers = 16
	decoded := name
	for range maxLayers {
		inner, err := url.PathUnescape(decoded)
		if err != nil || inner == decoded {
			break
		}
		decoded = inner
	}
	return Escape(decoded), decoded != name
}
