package console

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	prompt "github.com/c-bata/go-prompt"
)

// burstBytes of text at once are treated as a paste, so the editor waits for more.
const burstBytes = 512

// edits and cuts are called directly. Sent to go-prompt as keys, they could meet its 10 ms sleep.
var edits = map[keyCode]prompt.KeyBindFunc{
	keyHome:        prompt.GoLineBeginning,
	keyEnd:         prompt.GoLineEnd,
	keyLeft:        prompt.GoLeftChar,
	keyRight:       prompt.GoRightChar,
	keyBackspace:   prompt.DeleteBeforeChar,
	keyDelete:      prompt.DeleteChar,
	keyDeleteOrEOF: prompt.DeleteChar,
	keyWordLeft:    func(b *prompt.Buffer) { b.CursorLeft(wordLeft(b)) },
	keyWordRight:   func(b *prompt.Buffer) { b.CursorRight(wordRight(b)) },
}

var cuts = map[keyCode]prompt.KeyBindFunc{
	keyCutToEnd:   func(b *prompt.Buffer) { b.Delete(utf8.RuneCountInString(b.Document().TextAfterCursor())) },
	keyCutToStart: func(b *prompt.Buffer) { b.DeleteBeforeCursor(utf8.RuneCountInString(b.Document().TextBeforeCursor())) },
	keyCutArgument: func(b *prompt.Buffer) {
		b.DeleteBeforeCursor(utf8.RuneCountInString(b.Document().GetWordBeforeCursorWithSpace()))
	},
	keyCutWordLeft:  func(b *prompt.Buffer) { b.DeleteBeforeCursor(wordLeft(b)) },
	keyCutWordRight: func(b *prompt.Buffer) { b.Delete(wordRight(b)) },
}

// editor reads one line.
type editor struct {
	*Console
	request

	// typed is text that belongs at the cursor. Each insertion copies the whole
	// buffer, so a paste is gathered here first.
	typed   strings.Builder
	tooLong bool
	// previous is the key before the one that is being handled.
	previous keyCode
	// shown is the frame that was last painted.
	shown frame

	// menu is nil while it is closed, and search outside Ctrl-R.
	menu       *menu
	search     *search
	tabPending bool

	changes  undoList
	lastWord lastWord
	// walking is set once Up has been pressed. recalled is the line that came from the history.
	walking  bool
	recalled string
}

func (e *editor) run(ctx context.Context) (string, error) {
	err := e.readKeys(ctx)
	if err == nil && e.tooLong {
		err = fmt.Errorf("%w: the limit is %d MiB", ErrLineTooLong, maxLineBytes>>20)
	}
	text := e.engine.line.before + e.typed.String() + e.engine.line.after
	e.engine.setLine(line{})

	echo := frame{prefix: e.Prefix()}
	if !e.secret {
		echo.before = text
	}
	if err == ErrInterrupted {
		echo.before += "^C"
	}
	e.screen.commit(echo)
	return text, err
}

// readKeys returns nil at Enter.
func (e *editor) readKeys(ctx context.Context) error {
	for ctx.Err() == nil {
		k, err := e.keys.take()
		if err != nil {
			return err
		}
		if k.code == keyUnknown {
			e.await(ctx)
			continue
		}
		done, err := e.handle(k)
		if done {
			if !e.question {
				e.keys.noteLineEnd(k)
			}
			return err
		}
		e.previous = k.code
		e.changes.note(e.engine.line, false)
	}
	return context.Cause(ctx)
}

// await paints when no keys are left, and waits for the next key or event.
func (e *editor) await(ctx context.Context) {
	if e.typed.Len() >= burstBytes {
		select {
		case <-e.keys.arrived:
			return
		case <-time.After(splitKeyWait):
		}
	}
	e.insertTyped()
	e.shown = e.frame()
	e.screen.show(e.shown)
	select {
	case <-ctx.Done():
	case <-e.keys.arrived:
	case <-e.screen.printed: // an event often changes the prefix
	case <-e.refreshes:
		e.refreshCompletion()
		e.changes.note(e.engine.line, false)
	}
}

func (e *editor) frame() frame {
	if e.search != nil {
		return e.search.frame()
	}
	f := frame{prefix: e.Prefix()}
	if e.tooLong {
		f.before = "(line too long; Enter discards it)"
		return f
	}
	if e.secret {
		return f
	}
	if e.menu != nil {
		f.menu = e.menu.view()
	}
	if index := e.menu.selected(); index >= 0 {
		f.line = e.lineWith(e.menu.Completion, e.menu.Candidates[index])
		return f
	}
	f.line = e.engine.line
	f.Advice = e.advice()
	return f
}

func (e *editor) handle(k key) (done bool, err error) {
	if e.ignores(k.code) {
		return false, nil
	}
	e.tabPending = false
	if k.code == keyInterrupt {
		return true, ErrInterrupted
	}
	if e.tooLong {
		return k.code == keyEnter, nil
	}
	if k.code == keyClearScreen {
		e.screen.clear()
		return false, nil
	}
	if k.code == keyTab && e.Complete == nil {
		k = key{code: keyText, text: "\t"}
	}
	if e.search != nil && e.handleInSearch(k) {
		return false, nil
	}
	if e.menu != nil && e.handleInMenu(k) {
		return false, nil
	}
	switch k.code {
	case keyEnter:
		return true, nil
	case keyText:
		e.bufferText(k.text)
		return false, nil
	}
	e.insertTyped()
	if k.code == keyDeleteOrEOF && e.engine.line.size() == 0 {
		return true, io.EOF
	}
	e.edit(k.code)
	return false, nil
}

func (e *editor) ignores(code keyCode) bool {
	switch code {
	case keyPageUp, keyPageDown: // only a window uses them
		return true
	case keyYank, keyLastWord, keyUndo, keyEditor:
		return e.screen.appendOnly
	}
	return false
}

func (e *editor) edit(code keyCode) {
	switch code {
	case keyTab:
		e.tab()
	case keyUp:
		e.recallOlder()
	case keyDown:
		e.recallNewer()
	case keySearch:
		e.startSearch()
	case keyYank:
		e.bufferText(e.clipboard)
	case keyLastWord:
		e.insertLastWord()
	case keyUndo:
		e.engine.setLine(e.changes.undo())
	case keyEditor:
		e.useEditor()
	case keyCutToStart, keyCutToEnd, keyCutArgument, keyCutWordLeft, keyCutWordRight:
		e.cut(code)
	default:
		if !e.takeSuggestion(code) && edits[code] != nil {
			e.engine.edit(edits[code])
		}
		e.filterMenu()
	}
}

func (e *editor) bufferText(text string) {
	if e.engine.line.size()+e.typed.Len()+len(text) <= maxLineBytes {
		e.typed.WriteString(text)
		return
	}
	e.tooLong = true
	e.typed.Reset()
	e.menu = nil
	e.engine.setLine(line{})
}

func (e *editor) insertTyped() {
	if e.typed.Len() > 0 {
		e.engine.insert(e.typed.String())
		e.typed.Reset()
		e.changes.note(e.engine.line, e.previous == keyText)
		e.filterMenu()
	}
}

// wordLeft and wordRight count the runes to the edge of a word.
// go-prompt's own word motions mix bytes with runes, and can panic.
func wordLeft(buffer *prompt.Buffer) int {
	before := buffer.Document().TextBeforeCursor()
	rest := strings.TrimRightFunc(strings.TrimRightFunc(before, isGap), isWordPart)
	return utf8.RuneCountInString(before[len(rest):])
}

func wordRight(buffer *prompt.Buffer) int {
	return utf8.RuneCountInString(firstWord(buffer.Document().TextAfterCursor()))
}

// firstWord returns text up to the end of its first word.
func firstWord(text string) string {
	rest := strings.TrimLeftFunc(strings.TrimLeftFunc(text, isGap), isWordPart)
	return text[:len(text)-len(rest)]
}

func isWordPart(r rune) bool { return unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) }
func isGap(r rune) bool      { return !isWordPart(r) }
