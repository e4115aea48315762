package completion

import (
	"cmp"
	"os"
	"path"
	"strings"

	"zksh/internal/command"
	"zksh/internal/console"
	"zksh/internal/syntax"
)

// maxMatches is more than anyone pages through; typing on narrows them.
const maxMatches = 500

// match is one word that could stand at the cursor, unquoted.
type match struct {
	text          string
	label, detail string
	// open means that more may follow in the same word.
	open bool
}

type matches struct {
	list []match
	// common starts every match, also those past maxMatches.
	common  string
	loading bool
}

func (m match) candidate(style syntax.QuoteStyle) console.Candidate {
	candidate := console.Candidate{Label: cmp.Or(m.label, m.text), Detail: m.detail}
	whole := syntax.QuoteAs(m.text, style, false)
	if m.open {
		candidate.Insert = syntax.QuoteAs(m.text, style, true)
		candidate.Closing = whole[len(candidate.Insert):]
	} else {
		candidate.Insert = whole + " "
	}
	return candidate
}

func closingQuote(style syntax.QuoteStyle) string {
	if style == syntax.Double {
		return `"`
	}
	return "'"
}

func startingWith(typed string, all []match) matches {
	var found matches
	for _, m := range all {
		if !strings.HasPrefix(m.text, typed) {
			continue
		}
		if len(found.list) == 0 {
			found.common = m.text
		}
		found.common = commonPrefix(found.common, m.text)
		if len(found.list) < maxMatches {
			found.list = append(found.list, m)
		}
	}
	return found
}

// commonPrefix never ends inside a character.
func commonPrefix(a, b string) string {
	for i, r := range a {
		if !strings.HasPrefix(b[min(i, len(b)):], string(r)) {
			return a[:i]
		}
	}
	return a
}

func matchFiles(typed string) matches {
	directory, stem := path.Split(typed)
	entries, _ := os.ReadDir(cmp.Or(command.ExpandHome(directory), ".")) // unreadable is the same as empty here
	var all []match
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() {
			name += "/"
		}
		if stem != "" || name[0] != '.' {
			all = append(all, match{text: directory + name, label: name, open: entry.IsDir()})
		}
	}
	return startingWith(typed, all)
}
