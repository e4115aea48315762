package console

import (
	"slices"
	"strings"

	prompt "github.com/c-bata/go-prompt"
)

// MaxCandidates is more than anyone pages through. Typing on narrows them.
const MaxCandidates = 500

// Candidate is one way to finish a word.
type Candidate struct {
	// Insert replaces the word, and carries its own quoting and trailing space or slash.
	Insert string
	// Closing goes right of the cursor, so that typing goes on inside a quote.
	Closing string
	// Label and Detail are what the menu shows.
	Label, Detail string
}

// Completion describes the word that ends at the cursor.
type Completion struct {
	// Start is the byte offset of the word.
	Start int
	// Closing is the part of the word right of the cursor, which is replaced with it.
	Closing string
	// Candidates are the first MaxCandidates of Total.
	Candidates []Candidate
	Total      int
	// Common replaces the word when several candidates match, unless it is empty.
	Common Candidate
	// Loading means that Refresh will be called. A Tab pressed now is then replayed.
	Loading bool
	// Preview, if set, describes the candidate with that index. It must not block.
	Preview func(index int) Preview
}

// Preview is shown below the menu for the selected candidate. Text may have several lines.
type Preview struct{ Title, Text string }

// menu is an open list of candidates. go-prompt keeps the selection.
type menu struct {
	Completion
	manager *prompt.CompletionManager
}

func newMenu(completion Completion) *menu {
	m := &menu{Completion: completion}
	var rows []prompt.Suggest
	for _, candidate := range completion.Candidates {
		rows = append(rows, prompt.Suggest{Text: candidate.Insert})
	}
	// The rows never change, since go-prompt panics if they shrink under a selection.
	m.manager = prompt.NewCompletionManager(func(prompt.Document) []prompt.Suggest { return rows }, MaxCandidates)
	m.manager.Reset()
	return m
}

// selected returns the index of the selected candidate, or -1. The menu may be nil.
func (m *menu) selected() int {
	if m == nil {
		return -1
	}
	row, found := m.manager.GetSelectedSuggestion()
	if !found {
		return -1
	}
	return slices.IndexFunc(m.Candidates, func(c Candidate) bool { return c.Insert == row.Text })
}

// moveTo selects the candidate with that index, or the nearest that exists.
func (m *menu) moveTo(index int) {
	index = min(max(index, 0), len(m.Candidates)-1)
	m.manager.Reset()
	for range index + 1 {
		m.manager.Next()
	}
}

func (m *menu) view() menuView {
	view := menuView{Completion: m.Completion, selected: m.selected()}
	if view.selected >= 0 && m.Preview != nil {
		view.preview = m.Preview(view.selected)
	}
	return view
}

// tab inserts the text that all candidates share, and otherwise opens the menu or moves down it.
func (e *editor) tab() {
	completion := e.completionAtCursor()
	word := e.engine.line.before[completion.Start:]
	switch {
	case completion.Loading:
		e.tabPending = true
	case len(completion.Candidates) == 0:
		e.menu = nil
	case len(completion.Candidates) == 1:
		e.finishWord(completion, completion.Candidates[0])
	case completion.Common.Insert != "" && completion.Common.Insert != word:
		e.finishWord(completion, completion.Common)
	case e.menu == nil:
		e.menu = newMenu(completion)
	default:
		e.menu = newMenu(completion)
		e.menu.manager.Next()
	}
}

func (e *editor) completionAtCursor() Completion {
	return e.Complete(e.engine.line.before, e.engine.line.after)
}

// handleInMenu reports whether the open menu consumed the key.
func (e *editor) handleInMenu(k key) bool {
	if k.code != keyText && k.code != keyEnter {
		e.insertTyped()
		if e.menu == nil {
			return false
		}
	}
	index := e.menu.selected()
	selected := index >= 0
	columnHeight := e.screen.menuColumnHeight()
	switch {
	case k.code == keyDown || k.code == keyTab && selected:
		e.menu.manager.Next()
	case k.code == keyUp || k.code == keyBackTab:
		e.menu.manager.Previous()
	case k.code == keyRight && selected && columnHeight > 0:
		e.menu.moveTo(index + columnHeight)
	case k.code == keyLeft && selected && columnHeight > 0:
		e.menu.moveTo(index - columnHeight)
	case k.code == keyEscape || k.code == keyAbort:
		e.menu = nil
	case selected:
		return e.acceptBy(k, e.menu.Candidates[index])
	case k.code == keyText || k.code == keyBackspace || k.code == keyTab:
		return false
	default:
		e.menu = nil
		return false
	}
	return true
}

// acceptBy takes the selected candidate, and reports whether that is all the key does.
func (e *editor) acceptBy(k key, candidate Candidate) bool {
	e.finishWord(e.menu.Completion, candidate)
	// If the candidate ends in a space or slash, typing that again adds nothing.
	for _, ending := range []string{" ", "/"} {
		rest, typed := strings.CutPrefix(k.text, ending)
		if typed && k.paste == 0 && strings.HasSuffix(candidate.Insert, ending) {
			e.bufferText(rest)
			return true
		}
	}
	return k.code == keyEnter
}

// refreshCompletion leaves a menu with a selected row alone, so that the row
// cannot change while the user chooses it.
func (e *editor) refreshCompletion() {
	if e.menu.selected() >= 0 {
		return
	}
	if !e.tabPending {
		e.filterMenu()
		return
	}
	e.tabPending = false
	e.tab()
}

// filterMenu follows the line, and closes the menu once its word is finished.
func (e *editor) filterMenu() {
	if e.menu == nil {
		return
	}
	completion := e.completionAtCursor()
	switch {
	case completion.Start != e.menu.Start:
		e.menu = nil
	case len(completion.Candidates) > 0:
		e.menu = newMenu(completion)
	case !completion.Loading: // until then the old rows stay, or the menu would flicker
		e.menu = nil
	}
}

func (e *editor) finishWord(completion Completion, candidate Candidate) {
	e.menu = nil
	e.engine.setLine(e.lineWith(completion, candidate))
}

// lineWith returns the line with the candidate in the place of the word.
func (e *editor) lineWith(completion Completion, candidate Candidate) line {
	return line{
		before: e.engine.line.before[:completion.Start] + candidate.Insert,
		after:  candidate.Closing + strings.TrimPrefix(e.engine.line.after, completion.Closing),
	}
}
