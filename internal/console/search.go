package console

import (
	"strings"
	"unicode/utf8"

	"zksh/internal/output"
)

// search is the state of Ctrl-R.
type search struct {
	history []string
	query   string
	// found indexes the line shown, and is len(history) before the first match.
	found  int
	failed bool
}

func (e *editor) startSearch() {
	if len(e.History) > 0 {
		e.search = &search{history: e.History, found: len(e.History)}
	}
}

// handleInSearch reports whether the search consumed the key. Any other key
// takes the match as the line, and then has its usual effect.
func (e *editor) handleInSearch(k key) bool {
	s := e.search
	switch k.code {
	case keyText:
		s.query += k.text
		s.findFrom(s.found, "")
	case keyBackspace:
		_, length := utf8.DecodeLastRuneInString(s.query)
		s.query = s.query[:len(s.query)-length]
		s.findFrom(len(s.history), "")
	case keySearch:
		s.findFrom(s.found-1, s.match())
	case keyAbort:
		e.search = nil
	default:
		e.search = nil
		// Enter must not run a line that does not hold what was searched for,
		// nor the line that the search was hiding.
		if s.match() == "" || !strings.Contains(s.match(), s.query) {
			return true
		}
		e.engine.setLine(line{before: s.match()})
		e.recalled = s.match()
		e.walking = false
		return false
	}
	return true
}

// findFrom looks backwards from the index newest, past any repeats of skip.
func (s *search) findFrom(newest int, skip string) {
	for i := min(newest, len(s.history)-1); i >= 0; i-- {
		if s.history[i] != skip && strings.Contains(s.history[i], s.query) {
			s.found, s.failed = i, false
			return
		}
	}
	s.failed = true
}

func (s *search) match() string {
	if s.found == len(s.history) {
		return ""
	}
	return s.history[s.found]
}

func (s *search) frame() frame {
	title := "(reverse-i-search)"
	if s.failed {
		title = "(failed reverse-i-search)"
	}
	match := s.match()
	cursor := max(0, strings.LastIndex(match, s.query))
	return frame{prefix: shown(output.Normal, title+"'"+s.query+"': "), line: line{match[:cursor], match[cursor:]}}
}
