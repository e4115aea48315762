package console

import (
	"slices"
	"strings"

	"zksh/internal/syntax"
)

// recallOlder is Up. It walks through the lines that start with what has been typed.
func (e *editor) recallOlder() {
	typed := e.engine.line.text()
	switch {
	case e.walking && (typed == e.recalled || e.screen.appendOnly):
	case e.screen.appendOnly:
		e.engine.setHistory(e.History)
	default:
		e.engine.setHistory(linesAfter(typed, e.History))
	}
	e.walking = true
	e.engine.recall("\x1b[A")
	e.recalled = e.engine.line.text()
}

func (e *editor) recallNewer() {
	if e.walking {
		e.engine.recall("\x1b[B")
		e.recalled = e.engine.line.text()
	}
}

// linesAfter returns the lines that continue prefix. Of equal ones it keeps the latest.
func linesAfter(prefix string, lines []string) []string {
	if prefix == "" {
		return lines
	}
	var found []string
	seen := map[string]bool{prefix: true}
	for _, line := range slices.Backward(lines) {
		if strings.HasPrefix(line, prefix) && !seen[line] {
			seen[line] = true
			found = append(found, line)
		}
	}
	slices.Reverse(found)
	return found
}

// lastWord is the state of Alt-. between one press and the next.
type lastWord struct {
	// unvisited are the lines that are older than the one that gave inserted.
	unvisited []string
	inserted  string
}

// insertLastWord inserts the last word of the previous line, as it was typed. Repeated, it goes further back.
func (e *editor) insertLastWord() {
	if e.previous != keyLastWord {
		e.lastWord = lastWord{unvisited: e.History}
	}
	for i, earlier := range slices.Backward(e.lastWord.unvisited) {
		words, _ := syntax.Split(earlier) // a line with a bad escape has words too
		if len(words) == 0 {
			continue
		}
		last := words[len(words)-1]
		word := earlier[last.Start:last.End]
		before := strings.TrimSuffix(e.engine.line.before, e.lastWord.inserted)
		e.engine.setLine(line{before + word, e.engine.line.after})
		e.lastWord = lastWord{unvisited: e.lastWord.unvisited[:i], inserted: word}
		return
	}
}
