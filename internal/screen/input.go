package screen

import (
	"strings"
	"unicode/utf8"

	"zksh/internal/console"
	"zksh/internal/output"
)

// input is a line that is typed in the footer.
type input struct {
	// above is shown over the label.
	above []line
	label string
	typed string
	// changed may be nil.
	changed func(typed string)
	// done is called at Enter, or with accepted false at Esc or Ctrl-C.
	done func(typed string, accepted bool)
}

// ask gives the keys to an input until it is done.
func (f *frame) ask(in *input) {
	if f.input != nil {
		f.finishInput(false)
	}
	f.input, f.showingKeys = in, false
}

func (f *frame) finishInput(accepted bool) {
	in := f.input
	f.input = nil
	in.done(in.typed, accepted)
}

func (f *frame) edit(key console.Key) {
	in := f.input
	switch name := key.Name; {
	case key.Pasted || utf8.RuneCountInString(name) == 1:
		in.typed += name
	case name == "backspace":
		_, length := utf8.DecodeLastRuneInString(in.typed)
		in.typed = in.typed[:len(in.typed)-length]
	case name == "ctrl+u":
		in.typed = ""
	case name == "ctrl+w":
		in.typed = in.typed[:strings.LastIndexAny(strings.TrimRight(in.typed, " /"), " /")+1]
	case name == "enter" || name == "esc" || name == "ctrl+c":
		f.finishInput(name == "enter")
		return
	default:
		return
	}
	if in.changed != nil {
		in.changed(in.typed)
	}
}

// draw shows the whole label, which may be a long question, and the end of what is typed.
func (in *input) draw(width, height int) []line {
	const leastRoom = 8
	rows := lastRows(wrapAll(in.above, width), height*2/3)
	for label := range strings.SplitSeq(in.label, "\n") {
		rows = append(rows, text(output.Strong, label).Wrap(width)...)
	}
	if width-rows[len(rows)-1].Width() < leastRoom {
		rows = append(rows, nil)
	}
	last := &rows[len(rows)-1]
	*last = last.Join(text(output.Normal, in.typed).ClipStart(width - last.Width() - 1))
	return rows
}
