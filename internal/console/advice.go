package console

import (
	"strings"

	"zksh/internal/output"
)

// maxAdvisedBytes is the longest line that gets advice, which is worked out anew for each key.
const maxAdvisedBytes = 16 << 10

// Advice is what is shown on and after the line while it is typed.
type Advice struct {
	// Marks are in the order of the line, and do not overlap.
	Marks []Mark
	// Suggestion could follow the line. It is no part of the line until a key takes it.
	Suggestion string
	// Hint names what is still missing after the line and its Suggestion. No key takes it.
	Hint string
}

// Mark colours the line between two byte offsets.
type Mark struct {
	Start, End int
	Style      output.Style
}

func (e *editor) advice() Advice {
	l := e.engine.line
	if e.Advise == nil || l.size() > maxAdvisedBytes {
		return Advice{}
	}
	advice := e.Advise(l.before, l.after)
	// After Up, a habitual End must not turn the recalled command into a longer one.
	if l.after != "" || e.menu != nil || l.before == e.recalled {
		return Advice{Marks: advice.Marks}
	}
	return advice
}

// takeSuggestion reports whether the key took any of the suggestion. Only one that was painted can be taken.
func (e *editor) takeSuggestion(code keyCode) bool {
	l := e.engine.line
	rest, agrees := strings.CutPrefix(e.shown.before+e.shown.Suggestion, l.before)
	if !agrees || rest == "" || l.after != "" || !strings.HasPrefix(l.before, e.shown.before) {
		return false
	}
	switch code {
	case keyRight, keyEnd:
		e.engine.insert(rest)
	case keyWordRight:
		e.engine.insert(firstWord(rest))
	default:
		return false
	}
	return true
}
