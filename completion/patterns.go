package completion

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"zksh/internal/console"
	"zksh/internal/tree"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// matchPattern finishes a word with wildcards. After a wildcard it offers the names below any of its matches,
// and for a last name that has one it shows the matches. It does not follow **, which would read a whole subtree.
func (c *Completer) matchPattern(typed string) matches {
	directory, stem := path.Split(typed)
	parents, err := zpath.Resolve(zpath.EscapePattern(c.env.Directory()), directory)
	if err != nil || strings.Contains(typed, zpath.AnyLevels) {
		return matches{}
	}
	last := "*"
	if zpath.LooksLikePattern(stem) {
		last = strings.TrimSuffix(stem, "*") + "*"
		stem = ""
	}
	pattern := zpath.Child(parents, last)
	reader := c.env.Reader()
	l := c.known.patterns.get(&c.loader, pattern, false, func(ctx context.Context) listing {
		return listPattern(ctx, reader, pattern)
	})
	all := l.startingWith(stem)
	found := matches{total: len(all)}
	if len(all) == 0 {
		return found
	}
	for _, name := range l.firstStartingWith(stem, console.MaxCandidates) {
		m := c.childMatch(name, l.statOf(name))
		m.text = directory + zpath.EscapePattern(m.text)
		found.list = append(found.list, m)
	}
	// What the matches have in common must not replace a wildcard.
	common := directory + zpath.EscapePattern(commonPrefix(all[0], all[len(all)-1]))
	if strings.HasPrefix(common, typed) {
		found.common = common
	}
	return found
}

// listPattern lists the distinct last names of a pattern's matches. For the first of them it adds up the children.
func listPattern(ctx context.Context, reader znode.Reader, text string) listing {
	pattern, err := zpath.ParsePattern(text)
	if err != nil {
		return listing{}
	}
	job := tree.Job{Reader: reader, Problem: func(error) {}, Progress: func(string, int) {}}
	paths, _ := job.Glob(ctx, pattern) // a failure offers nothing; running the command will explain it
	stats := map[string]childStat{}
	for _, path := range paths {
		stats[zpath.Base(path)] = childStat{}
	}
	reads := znode.ReadsOf(znode.ReadStat, paths[:min(len(paths), console.MaxCandidates)])
	_ = reader.ReadEach(ctx, reads, func(i int, node znode.Node, _ error) error {
		name := zpath.Base(paths[i])
		sum := stats[name]
		sum.NumChildren += node.Stat.NumChildren
		stats[name] = sum
		return nil
	})
	sorted := slices.Sorted(maps.Keys(stats))
	return listing{sorted: sorted, names: zpath.IndexNames(sorted), stats: stats}
}
