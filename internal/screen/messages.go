package screen

import (
	"cmp"
	"slices"
	"time"

	"zksh/internal/command"
	"zksh/internal/output"
)

// messageLife is how long a message stays.
const messageLife = 8 * time.Second

// message is shown above the footer.
type message struct {
	// heading names the command that printed the lines, if one did.
	heading line
	lines   []line
}

// say shows a message for a while, in place of the one before.
func (f *frame) say(style output.Style, s string) { f.post(&message{lines: []line{text(style, s)}}) }

// sayError is say for an error.
func (f *frame) sayError(err error) {
	f.post(&message{lines: output.Lines(command.Explain(err), f.width)})
}

func (f *frame) post(m *message) {
	f.message = m
	f.after(messageLife, func() {
		if f.message == m {
			f.message = nil
		}
	})
}

// announce takes a notice from any goroutine. The shell also prints it, once the view is left.
func (f *frame) announce(record output.Record) {
	notice, isNotice := record.(output.Notice)
	_, isFailure := record.(*command.Failure)
	if !isNotice && !isFailure { // such as a line of --trace
		return
	}
	f.queue(func() {
		lines := output.Lines(record, f.width)
		if isFailure || notice.Style == output.Bad {
			f.message = nil
			f.alarms = append(f.alarms, lines...)
		} else {
			f.post(&message{lines: lines})
		}
	})
}

func (f *frame) hasMessages() bool { return f.message != nil || len(f.alarms) > 0 }

// drawMessages uses at most half of the screen. Alarms come first.
func (f *frame) drawMessages() []line {
	if !f.hasMessages() {
		return nil
	}
	m := cmp.Or(f.message, &message{})
	alarms, others := wrapAll(f.alarms, f.width), wrapAll(m.lines, f.width)
	heading := text(output.Faint, "Esc closes")
	if len(alarms) > 0 {
		heading = text(output.Bad, "Attention").Add(output.Faint, " · ").Join(heading)
	} else if m.heading != nil {
		heading = m.heading.Clip(f.width*2/3).Add(output.Faint, " · ").Join(heading)
	}
	room := max(f.height/2, 2)
	alarms = lastRows(alarms, max(room-len(others), room/2))
	return slices.Concat([]line{rule(heading, f.width)}, alarms, lastRows(others, room-len(alarms)))
}

// lastRows keeps the end of a long message, and says where the rest is.
func lastRows(rows []line, room int) []line {
	if len(rows) <= room {
		return rows
	}
	cut := len(rows) - max(room-1, 0)
	return append([]line{text(output.Faint, "… "+output.Count(cut, "earlier line", "earlier lines")+"; all is printed when you leave")}, rows[cut:]...)
}
