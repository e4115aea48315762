package commands

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/syntax"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

const (
	// nearestTimeout bounds the reads that look for a missing node, so that they do not hold up the error.
	nearestTimeout = 2 * time.Second
	// maxNearestDepth and maxNearestSiblings keep those reads few and small.
	maxNearestDepth    = 32
	maxNearestSiblings = 5000
	maxNearestPaths    = 3
)

// nameNearestPaths tells a person what a missing node may have been meant as. It passes any other error on.
func nameNearestPaths(ctx context.Context, call *command.Call, err error) error {
	missing, isRequest := errors.AsType[*znode.Error](err)
	if !isRequest || missing.Code != znode.NoNode || zpath.Validate(missing.Path) != nil {
		return err
	}
	if hint := nearestHint(ctx, call, missing.Path); hint != "" {
		return command.WithHint(err, hint)
	}
	return err
}

// nearestHint returns "" unless a person reads it.
func nearestHint(ctx context.Context, call *command.Call, missing string) string {
	// A command that runs others has printed their errors.
	if !call.Out.Stderr.Readable() || call.Out.JSON || call.ZkCli || call.Command.RunsOthers || call.NamesServer() {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, nearestTimeout)
	defer cancel()
	return describeNearest(ctx, call.Reader(), missing, call.Directory())
}

// describeNearest returns "" if it has nothing sure to say.
func describeNearest(ctx context.Context, reader znode.Reader, missing, directory string) string {
	lineage := []string{missing}
	for node := missing; node != zpath.Root && len(lineage) < maxNearestDepth; {
		node = zpath.Parent(node)
		lineage = append(lineage, node)
	}
	// A leading slash too many, or one too few.
	misplaced := []string{path.Join(directory, missing)}
	if zpath.Within(missing, directory) && missing != directory {
		misplaced = append(misplaced, zpath.Rebase(missing, directory, zpath.Root))
	}
	found := statsOf(ctx, reader, slices.Concat(lineage, misplaced))
	exists := func(node string) bool { return found[node] != nil }
	deepest := slices.IndexFunc(lineage, exists)
	if deepest <= 0 {
		return ""
	}
	if i := slices.IndexFunc(misplaced, exists); i >= 0 {
		return didYouMean(misplaced[i : i+1])
	}

	parent, wrong := lineage[deepest], lineage[deepest-1]
	count := int(found[parent].NumChildren)
	summary := syntax.Quote(parent) + " exists, and has " + output.Count(count, "child", "children") + "."
	if count == 0 {
		return syntax.Quote(parent) + " exists, and has no children."
	}
	if count > maxNearestSiblings {
		return summary
	}
	node, err := reader.Read(ctx, znode.ReadNames, parent)
	if err != nil {
		return summary
	}
	siblings := slices.SortedFunc(slices.Values(node.Children), zpath.CompareNatural)
	near := command.NearestNames(zpath.Base(wrong), siblings, maxNearestPaths)
	if len(near) > 0 {
		return didYouMean(repairedPaths(ctx, reader, parent, near, strings.TrimPrefix(missing, wrong)))
	}
	const fewNames, shortList = 6, 60
	list := strings.Join(quoted(siblings), ", ")
	if len(siblings) <= fewNames && len(list) <= shortList {
		return syntax.Quote(parent) + " has only " + list + "."
	}
	return summary
}

// repairedPaths puts each name in the place of the wrong one. If the rest of the path exists below some, it returns those whole.
func repairedPaths(ctx context.Context, reader znode.Reader, parent string, names []string, rest string) []string {
	var starts, whole []string
	for _, name := range names {
		starts = append(starts, zpath.Child(parent, name))
		whole = append(whole, zpath.Child(parent, name)+rest)
	}
	if rest == "" {
		return starts
	}
	found := statsOf(ctx, reader, whole)
	whole = slices.DeleteFunc(whole, func(node string) bool { return found[node] == nil })
	if len(whole) > 0 {
		return whole
	}
	return starts
}

// statsOf returns the stats of those nodes that exist, or nil if that is not known of all.
func statsOf(ctx context.Context, reader znode.Reader, paths []string) map[string]*znode.Stat {
	reads := znode.ReadsOf(znode.ReadStat, paths)
	stats := map[string]*znode.Stat{}
	err := reader.ReadEach(ctx, reads, func(i int, node znode.Node, err error) error {
		if errors.Is(err, znode.NoNode) {
			return nil
		}
		stats[paths[i]] = new(node.Stat)
		return err
	})
	if err != nil {
		return nil
	}
	return stats
}

func didYouMean(paths []string) string {
	return "Did you mean " + strings.Join(quoted(paths), " or ") + "?"
}

func quoted(words []string) []string {
	spelled := make([]string, len(words))
	for i, word := range words {
		spelled[i] = syntax.Quote(word)
	}
	return spelled
}
