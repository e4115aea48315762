package console

import (
	"fmt"
	"strings"

	"zksh/internal/value"
)

// maxUndoBytes bounds the earlier states of a line, each of which is a whole copy.
const maxUndoBytes = 4 << 20

// undoList holds what Ctrl-_ goes back to.
type undoList struct {
	earlier []line
	bytes   int
	current line
	// typing means that the latest change was typed text, which more text joins.
	typing bool
}

// note records a change of the line, if there was one.
func (u *undoList) note(now line, typed bool) {
	if now == u.current {
		return
	}
	if now.text() != u.current.text() && !(typed && u.typing) {
		u.earlier = append(u.earlier, u.current)
		u.bytes += u.current.size()
	}
	for u.bytes > maxUndoBytes && len(u.earlier) > 1 {
		u.bytes -= u.earlier[0].size()
		u.earlier[0] = line{}
		u.earlier = u.earlier[1:]
	}
	u.current = now
	u.typing = typed
}

// undo returns the line as it was before the latest change.
func (u *undoList) undo() line {
	if last := len(u.earlier) - 1; last >= 0 {
		u.current = u.earlier[last]
		u.earlier = u.earlier[:last]
		u.bytes -= u.current.size()
		u.typing = false
	}
	return u.current
}

// cut deletes text and keeps it for Ctrl-Y. Cuts in a row add up.
func (e *editor) cut(code keyCode) {
	old := e.engine.line
	e.engine.edit(cuts[code])
	left := strings.TrimPrefix(old.before, e.engine.line.before)
	right := strings.TrimSuffix(old.after, e.engine.line.after)
	switch {
	case e.secret, left == "" && right == "":
	case cuts[e.previous] != nil:
		e.clipboard = left + e.clipboard + right
	default:
		e.clipboard = left + right
	}
}

// useEditor is Ctrl-X Ctrl-E. What the editor saved runs like a paste. If it fails, the line stays.
func (e *editor) useEditor() {
	if e.Edit == nil {
		return
	}
	text, err := e.Edit(e.engine.line.text())
	if err != nil {
		_, _ = e.screen.write(fmt.Appendln(nil, value.Escape(err.Error()))) // a lost terminal shows at the next read
		return
	}
	e.engine.setLine(line{})
	e.keys.insertPaste(text)
}
