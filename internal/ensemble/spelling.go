package ensemble

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// usesOwnCharset reports a server from before 3.7, which answers words in the charset of its JVM.
// In a container that is often ASCII, and /café then arrives as /caf?.
func (s Server) usesOwnCharset() bool {
	if s.Stats == nil {
		return false
	}
	var major, minor int
	_, err := fmt.Sscanf(s.Stats.Version, "%d.%d", &major, &minor)
	return err == nil && major == 3 && minor < 7
}

func mayBeGarbled(path string) bool { return strings.Contains(path, "?") || !utf8.ValidString(path) }

// garble gives one form to a name and to what ASCII or Latin-1 has made of it.
func garble(name string) string {
	return strings.Map(func(char rune) rune {
		if char >= utf8.RuneSelf {
			return '?'
		}
		return char
	}, name)
}

// speller finds the nodes that a garbled path may stand for. Its paths are without a chroot.
type speller struct {
	reader znode.Reader
	// names holds, for each parent that was listed, its children by their garbled form.
	names map[string]map[string][]string
}

// respell replaces each garbled path with the nodes that it may stand for. Where there are several, fits chooses among them.
func (p sessionPaths) respell(ctx context.Context, reader znode.Reader, fits func(id int64, path string) bool) error {
	speller := speller{reader: reader, names: map[string]map[string][]string{}}
	for id, paths := range p {
		var spelled []string
		for _, path := range paths {
			candidates, err := speller.spellings(ctx, path)
			if err != nil {
				return err
			}
			if len(candidates) > 1 {
				candidates = filter(candidates, func(candidate string) bool { return fits(id, candidate) })
			}
			spelled = append(spelled, candidates...)
		}
		slices.Sort(spelled)
		p[id] = slices.Compact(spelled)
	}
	return context.Cause(ctx)
}

// spellings keeps a name as it came if no node fits it.
func (s speller) spellings(ctx context.Context, path string) ([]string, error) {
	if !mayBeGarbled(path) || !strings.HasPrefix(path, zpath.Root) {
		return []string{path}, nil
	}
	parents, err := s.spellings(ctx, zpath.Parent(path))
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, parent := range parents {
		names, err := s.namesLike(ctx, parent, zpath.Base(path))
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			paths = append(paths, zpath.Child(parent, name))
		}
	}
	return paths, nil
}

func (s speller) namesLike(ctx context.Context, parent, name string) ([]string, error) {
	if !mayBeGarbled(name) || !utf8.ValidString(parent) {
		return []string{name}, nil
	}
	if s.names[parent] == nil {
		// A parent that is gone, or that we may not read, has no children here.
		node, err := s.reader.Read(ctx, znode.ReadChildren, parent)
		if ctx.Err() != nil || znode.Unreachable(err) {
			return nil, err
		}
		s.names[parent] = map[string][]string{}
		for _, child := range node.Children {
			form := garble(child)
			s.names[parent][form] = append(s.names[parent][form], child)
		}
	}
	if names := s.names[parent][garble(name)]; names != nil {
		return names, nil
	}
	return []string{name}, nil
}
