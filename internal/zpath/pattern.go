package zpath

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	// AnyLevels is the part of a pattern that stands for any number of names.
	AnyLevels = "**"

	maxPatternBytes = 4096
	maxAlternatives = 1000
)

// LooksLikePattern reports whether a path has a character that starts a wildcard.
func LooksLikePattern(p string) bool { return strings.ContainsAny(p, "*?[{") }

var patternEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)

// EscapePattern returns the pattern that matches only p.
func EscapePattern(p string) string { return patternEscaper.Replace(p) }

// Pattern has a list of parts for each way to resolve its braces. A part matches one name, unless it is AnyLevels.
type Pattern [][]string

// ResolvePattern makes a typed pattern absolute against the working directory.
// It refuses .. after a wildcard, which would cancel the wildcard or widen what it chose.
func ResolvePattern(directory, typed string) (string, error) {
	afterWildcard := false
	for part := range strings.SplitSeq(typed, "/") {
		if part == ".." && afterWildcard {
			return "", Error(fmt.Sprintf("The pattern %s has .. after a wildcard. Name the nodes without it", typed))
		}
		afterWildcard = afterWildcard || LooksLikePattern(part)
	}
	return Resolve(EscapePattern(directory), typed)
}

// ParsePattern reads an absolute path with *, ?, [...], {a,b} and **.
func ParsePattern(text string) (Pattern, error) {
	alternatives, err := Alternatives(text)
	if err != nil {
		return nil, err
	}
	var pattern Pattern
	for _, alternative := range alternatives {
		// An empty choice must not turn /app/{a,} into /app.
		if Validate(alternative) != nil {
			return nil, Error(fmt.Sprintf("The pattern %s stands for %s, which is not a valid path", text, alternative))
		}
		parts := Names(alternative)
		if !allValid(parts) {
			return nil, unpaired(text)
		}
		parts = slices.CompactFunc(parts, func(a, b string) bool { return a == AnyLevels && b == AnyLevels })
		// A last ** is what lies below a node, without the node.
		if len(parts) > 0 && parts[len(parts)-1] == AnyLevels {
			parts = append(parts, "*")
		}
		pattern = append(pattern, parts)
	}
	return pattern, nil
}

func allValid(parts []string) bool {
	for _, part := range parts {
		if !doublestar.ValidatePattern(part) {
			return false
		}
	}
	return true
}

func unpaired(text string) error {
	return Error(fmt.Sprintf("The pattern %s has an unpaired bracket or brace, or a backslash that ends a name", text))
}

// Alternatives returns the text once for each way to resolve its braces.
// This comes before matching, because a choice may span levels, and a plain name needs no listing.
func Alternatives(text string) ([]string, error) {
	if len(text) > maxPatternBytes {
		return nil, Error(fmt.Sprintf("The pattern is longer than the limit of %d bytes", maxPatternBytes))
	}
	var resolved []string
	for pending := []string{text}; len(pending) > 0; pending = pending[1:] {
		if len(resolved)+len(pending) > maxAlternatives {
			return nil, Error(fmt.Sprintf("The pattern's braces make more than the limit of %d paths", maxAlternatives))
		}
		choices := resolveBraces(pending[0])
		if choices == nil {
			resolved = append(resolved, pending[0])
		}
		pending = append(pending, choices...)
	}
	return resolved, nil
}

// resolveBraces returns the text with each choice in the place of its first pair of braces, or nil if there is none.
func resolveBraces(text string) (choices []string) {
	var open, start, depth int
	inClass := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case inClass || c == '[':
			inClass = c != ']'
		case c == '{':
			depth++
			if depth == 1 {
				open = i
				start = i + 1
			}
		case c == '}' && depth > 1:
			depth--
		case c == ',' && depth == 1:
			choices = append(choices, text[start:i])
			start = i + 1
		case c == '}' && depth == 1:
			choices = append(choices, text[start:i])
			for n, choice := range choices {
				choices[n] = text[:open] + choice + text[i+1:]
			}
			return choices
		}
	}
	return nil
}

// Matches reports whether the pattern matches a path.
func (p Pattern) Matches(path string) bool {
	return slices.ContainsFunc(p, func(parts []string) bool { return matchParts(parts, path) })
}

// matchParts goes back only to the latest AnyLevels, which is enough and keeps the time polynomial.
func matchParts(parts []string, path string) bool {
	rest := strings.TrimPrefix(path, "/")
	var retryParts []string
	retryRest := ""
	for rest != "" {
		name, below, _ := strings.Cut(rest, "/")
		switch {
		case len(parts) > 0 && parts[0] == AnyLevels:
			parts = parts[1:]
			retryParts, retryRest = parts, rest
		case len(parts) > 0 && MatchName(parts[0], name):
			parts, rest = parts[1:], below
		case retryRest == "":
			return false
		default:
			_, retryRest, _ = strings.Cut(retryRest, "/")
			parts, rest = retryParts, retryRest
		}
	}
	return len(parts) == 0
}

// Covers reports whether the pattern matches a path, or one above it.
func (p Pattern) Covers(path string) bool {
	return p.Matches(path) || path != Root && p.Covers(Parent(path))
}

// After returns what is still to be matched once a name has been. An empty list of parts makes that node a match.
func (p Pattern) After(name string) (rests Pattern) {
	add := func(rest []string) {
		if !slices.ContainsFunc(rests, func(other []string) bool { return slices.Equal(other, rest) }) {
			rests = append(rests, rest)
		}
	}
	for _, parts := range p {
		for len(parts) > 0 && parts[0] == AnyLevels {
			add(parts)
			parts = parts[1:]
		}
		if len(parts) > 0 && MatchName(parts[0], name) {
			add(parts[1:])
		}
	}
	return rests
}

// MatchesBelow reports whether the pattern can match a path that lies below this one.
func (p Pattern) MatchesBelow(path string) bool {
	names := Names(path)
	return slices.ContainsFunc(p, func(parts []string) bool {
		for i, part := range parts {
			if part == AnyLevels || i == len(names) {
				return true
			}
			if !MatchName(part, names[i]) {
				return false
			}
		}
		return false
	})
}

// Root returns the deepest path that every match lies within.
func (p Pattern) Root() string {
	root := Root
	for level, part := range p[0] {
		differs := func(parts []string) bool { return len(parts) <= level || parts[level] != part }
		if !IsPlainName(part) || slices.ContainsFunc(p, differs) {
			break
		}
		root = Child(root, part)
	}
	return root
}

// NamePattern is a pattern for one name. It has a part for each way to resolve its braces.
type NamePattern []string

// ParseNamePattern reads a pattern that has no slash.
func ParseNamePattern(text string) (NamePattern, error) {
	parts, err := Alternatives(text)
	switch {
	case err != nil:
		return nil, err
	case strings.Contains(text, "/"):
		return nil, Error(fmt.Sprintf("The pattern %s is matched against a node's own name, which has no slash", text))
	case !allValid(parts):
		return nil, unpaired(text)
	}
	return parts, nil
}

// Matches reports whether the pattern matches a name.
func (p NamePattern) Matches(name string) bool {
	return slices.ContainsFunc(p, func(part string) bool { return MatchName(part, name) })
}

// IsPlainName reports whether a part of a pattern matches only the name that it spells.
func IsPlainName(part string) bool { return !strings.ContainsAny(part, `*?[\`) }

// MatchName reports whether a part of a pattern matches a name.
func MatchName(part, name string) bool { return doublestar.MatchUnvalidated(part, name) }
