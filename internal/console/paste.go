package console

import (
	"slices"
	"strings"
)

// editorPaste numbers the lines that come from Ctrl-X Ctrl-E. The terminal's pastes count from 1.
const editorPaste = -1

// InPaste reports whether the line that was just read has more of a paste behind it.
func (c *Console) InPaste() bool {
	c.keys.mu.Lock()
	defer c.keys.mu.Unlock()
	q := c.keys
	if len(q.keys) == 0 {
		return false
	}
	return q.linesFollow || q.linePaste != 0 && q.keys[0].paste == q.linePaste
}

// DropPaste discards the rest of the paste that the latest line came in, and reports whether there was any.
func (c *Console) DropPaste() bool {
	stillArriving := false
	c.whileOpen(func() { stillArriving = c.input.readPending() })
	return c.keys.dropPaste(stillArriving)
}

// noteLineEnd is given the key that ended a line. Some terminals do not mark
// a paste, so whole lines that already wait behind this one count as a paste too.
func (q *keyQueue) noteLineEnd(k key) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.linePaste = k.paste
	q.linesFollow = k.paste == 0 && slices.ContainsFunc(q.keys, func(next key) bool { return next.code == keyEnter })
}

func (q *keyQueue) dropPaste(stillArriving bool) (dropped bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.linePaste == 0 && !q.linesFollow {
		return false
	}
	q.droppedPaste = q.linePaste
	if q.linesFollow && stillArriving {
		q.droppedPaste = q.lastPaste
	}
	dropped = stillArriving
	q.keys = slices.DeleteFunc(q.keys, func(k key) bool {
		belongs := q.linesFollow || k.paste == q.linePaste
		if belongs && strings.TrimSpace(k.text) != "" {
			dropped = true
		}
		return belongs
	})
	return dropped
}

// insertPaste puts lines before all other keys, each followed by Enter.
func (q *keyQueue) insertPaste(text string) {
	var keys []key
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		keys = append(keys, key{code: keyText, text: line, paste: editorPaste}, key{code: keyEnter, paste: editorPaste})
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.keys = append(keys, q.keys...)
}
