package completion

import (
	"cmp"
	"strings"

	"zksh/internal/console"
	"zksh/internal/syntax"
)

// match is one word that could stand at the cursor, unquoted.
type match struct {
	text          string
	label, detail string
	// open means that more may follow in the same word.
	open bool
	// path and stat are set for a node.
	path string
	stat childStat
}

type matches struct {
	// list has the first of total.
	list  []match
	total int
	// common starts every match, also those that are not listed.
	common string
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

func (f *matches) add(m match) {
	f.total++
	if len(f.list) < console.MaxCandidates {
		f.list = append(f.list, m)
	}
}

// among offers the matches that start with the typed word, or else those that hold its last part.
func among(q query, part string, all []match) matches {
	found := startingWith(q.typed, all)
	if found.total == 0 && q.loose {
		return containing(part, all)
	}
	return found
}

func startingWith(typed string, all []match) matches {
	var found matches
	for _, m := range all {
		if !strings.HasPrefix(m.text, typed) {
			continue
		}
		if found.total == 0 {
			found.common = m.text
		}
		found.common = commonPrefix(found.common, m.text)
		found.add(m)
	}
	return found
}

func containing(part string, all []match) matches {
	part = strings.ToLower(part)
	var found matches
	for _, m := range all {
		if strings.Contains(strings.ToLower(cmp.Or(m.label, m.text)), part) {
			found.add(m)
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
