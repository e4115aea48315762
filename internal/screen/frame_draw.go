package screen

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"zksh/internal/output"
	"zksh/internal/session"
)

var commonKeys = []binding{
	{keys: "Esc", help: "close the message, if one is shown"},
	{keys: "Ctrl-Z", help: "suspend"},
	{keys: "?", hint: "keys", help: "this list"},
	{keys: "q", hint: "quit", help: "leave"},
}

// drawBelow returns the rows under the view's, and how many that leaves the view.
func (f *frame) drawBelow() (below []line, bodyHeight int) {
	below = append(f.drawMessages(), f.drawFooter()...)
	below = below[max(len(below)-max(f.height-1, 1), 0):]
	return below, max(f.height-1-len(below), 0)
}

// View implements tea.Model.
func (f *frame) View() tea.View {
	below, height := f.drawBelow()

	var body []line
	switch {
	case height == 0:
	case f.showingKeys:
		body = f.drawKeys(height)
	default:
		body = f.view.draw(f.width, height)
	}
	rows := make([]line, 1+height, f.height+1)
	rows[0] = f.drawTitle()
	copy(rows[1:], body)
	rows = append(rows, below...)

	encoded := make([]string, len(rows))
	for i, row := range rows {
		encoded[i] = row.Clip(f.width).Encode(f.color)
	}
	drawn := tea.NewView(strings.Join(encoded, "\n"))
	drawn.AltScreen = true
	drawn.DisableBracketedPasteMode = true // the console has turned it on
	if f.input != nil {
		drawn.Cursor = tea.NewCursor(rows[len(rows)-1].Width(), len(rows)-1)
	}
	return drawn
}

// stale reports whether the connection is down, so that what was read through it may be out of date.
func (f *frame) stale() bool {
	connection := f.call.Connection()
	return connection.Files == nil && connection.Session.Status().Link == nil
}

func (f *frame) drawTitle() line {
	connection := f.call.Connection()
	right := text(connection.NameStyle, connection.Name).Clip(f.width / 3)
	if connection.Files == nil {
		switch state := connection.Session.Status().State; {
		case f.stale():
			right = text(output.Bad, " STALE: "+state.String()+" ").Reversed().Join(output.Spaces(1), right)
		case state == session.ReadOnly:
			right = text(output.Caution, " may be STALE: read-only ").Reversed().Join(output.Spaces(1), right)
		}
	}
	return spread(f.view.title(), right, f.width)
}

func (f *frame) drawFooter() []line {
	switch {
	case f.input != nil:
		return f.input.draw(f.width, f.height)
	case f.running != nil:
		return []line{spread(text(output.Caution, f.running.status), text(output.Faint, "Ctrl-C stops it"), f.width)}
	case f.showingKeys:
		return []line{text(output.Faint, "↑ ↓ scroll; any other key goes back")}
	}
	right := drawHints(commonKeys, f.width)
	return []line{spread(drawHints(f.view.keys(), f.width-right.Width()-2), right, f.width)}
}

// drawHints leaves out the hints that do not fit.
func drawHints(bindings []binding, width int) (hints line) {
	for _, b := range bindings {
		hint := text(output.Accent, b.keys).Add(output.Faint, " "+b.hint)
		if len(hints) > 0 {
			hint = output.Spaces(2).Join(hint)
		}
		if b.hint != "" && hints.Width()+hint.Width() <= width {
			hints = hints.Join(hint)
		}
	}
	return hints
}

func (f *frame) drawKeys(height int) []line {
	const keysWidth = 16
	var rows []line
	for _, b := range slices.Concat(f.view.keys(), commonKeys) {
		rows = append(rows, text(output.Accent, b.keys).AlignRight(keysWidth).Add(output.Normal, "  "+b.help))
	}
	f.keysScroll = max(min(f.keysScroll, len(rows)+1-height), 0)
	return append([]line{rule(text(output.Strong, "Keys"), f.width)}, rows[f.keysScroll:]...)
}
