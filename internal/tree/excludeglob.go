package tree

import (
	"fmt"
	"slices"
	"strings"

	"zksh/internal/zpath"
)

// Glob is one pattern of an Exclusion, with its braces resolved.
type Glob struct {
	text   string
	anchor anchor
	// parts are as in a zpath.Pattern.
	parts []string
	// seen is nil unless the glob was typed, and could have been anchored at the wrong level.
	seen *sightings
}

// anchor says where a glob counts from.
type anchor int

const (
	anyDepth  anchor = iota // it has no slash, and matches a name
	belowRoot               // it has a slash, but not at its start
	wholePath               // it starts with a slash
)

// String spells the glob without braces or a last **, which is the form that every release reads alike.
func (g Glob) String() string { return g.text }

func (g Glob) matchesName(name string) bool { return zpath.MatchName(g.parts[len(g.parts)-1], name) }

// ParseGlobs reads a typed pattern. Each way to resolve its braces is a glob with an anchor of its own.
func ParseGlobs(typed string) ([]Glob, error) {
	alternatives, err := zpath.Alternatives(typed)
	if err != nil {
		return nil, err
	}
	globs := make([]Glob, len(alternatives))
	for i, text := range alternatives {
		if globs[i], err = parseGlob(text); err != nil {
			return nil, err
		}
		if globs[i].anchor != anyDepth {
			globs[i].seen = new(sightings)
		}
	}
	return globs, nil
}

func parseGlob(typed string) (Glob, error) {
	glob := Glob{text: strings.TrimRight(typed, "/")}
	path := glob.text
	switch strings.IndexByte(path, '/') {
	case -1:
		path = "/" + path
	case 0:
		glob.anchor = wholePath
	default:
		glob.anchor = belowRoot
		path = "/" + strings.TrimPrefix(path, "./")
	}
	if path == zpath.Root || zpath.Validate(path) != nil {
		return Glob{}, fmt.Errorf("%q cannot match a node below the root", typed)
	}
	pattern, err := zpath.ParsePattern(path)
	if err != nil {
		return Glob{}, fmt.Errorf("%q is not a valid pattern", typed)
	}
	glob.parts = pattern[0]
	if glob.anchor == anyDepth {
		glob.parts = glob.parts[len(glob.parts)-1:]
	} else if strings.HasSuffix(glob.text, "/"+zpath.AnyLevels) {
		glob.text += "/*"
	}
	return glob, nil
}

// RecordedGlobs reads the patterns that an export was made with. Braces and a last ** are from an
// earlier release, and keep the meaning that they had when it chose what to leave out.
func RecordedGlobs(recorded []string) (globs []Glob, _ error) {
	for _, whole := range recorded {
		texts, err := zpath.Alternatives(whole)
		if err != nil {
			return nil, fmt.Errorf(`bad "exclude": %w`, err)
		}
		hasBraces := texts[0] != whole
		for _, text := range texts {
			if hasBraces && strings.IndexByte(whole, '/') > 0 {
				text = "./" + strings.TrimPrefix(text, "./")
			}
			glob, err := parseGlob(text)
			if err != nil && hasBraces {
				continue // that choice matched nothing
			}
			if err != nil {
				return nil, fmt.Errorf(`bad "exclude": %w`, err)
			}
			globs = append(globs, glob)
			if strings.HasSuffix(text, "/"+zpath.AnyLevels) && len(glob.parts) > 2 {
				globs = append(globs, globOf(glob.anchor, glob.parts[:len(glob.parts)-2]))
			}
		}
	}
	return globs, nil
}

func globOf(from anchor, parts []string) Glob {
	text := "/" + strings.Join(parts, "/")
	if from == belowRoot {
		text = "." + text
	}
	return Glob{text: text, anchor: from, parts: parts}
}

// GlobTexts spells globs as an export records them.
func GlobTexts(globs []Glob) (texts []string) {
	for _, glob := range globs {
		texts = append(texts, glob.text)
	}
	return texts
}

// GlobsBelow turns the globs of work on root into those that leave the same nodes out of work on a branch of it.
// They count from the branch, so they also hold where that is put at another path.
func GlobsBelow(globs []Glob, root, branch string) (below []Glob) {
	for _, glob := range globs {
		way := zpath.Names(branch)
		switch glob.anchor {
		case anyDepth:
			below = append(below, glob)
			continue
		case belowRoot:
			way = zpath.Names(branch[len(root):])
		}
		rests := zpath.Pattern{glob.parts}
		for _, name := range way {
			rests = rests.After(name)
		}
		for _, rest := range rests {
			if len(rest) > 0 {
				below = append(below, globOf(belowRoot, rest))
			}
		}
	}
	return below
}

// GlobsAbove turns the globs of work on root into those for a tree that holds root's subtree at those names.
func GlobsAbove(globs []Glob, root string, names []string) (above []Glob) {
	var way []string
	for _, name := range names {
		way = append(way, zpath.EscapePattern(name))
	}
	for _, glob := range GlobsBelow(globs, root, root) {
		if glob.anchor == anyDepth {
			glob.parts = slices.Concat([]string{zpath.AnyLevels}, glob.parts)
		}
		above = append(above, globOf(belowRoot, slices.Concat(way, glob.parts)))
	}
	return above
}
