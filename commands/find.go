package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"zksh/internal/command"
	"zksh/internal/datadir"
	"zksh/internal/output"
	"zksh/internal/tree"
	"zksh/internal/znode"
)

func init() {
	glob := command.Value{Name: "GLOB"}
	age := command.Value{Name: "AGE"}
	when := command.Value{Name: "WHEN"}
	declareWriter(writer{
		Command: command.Command{
			Name: "find", Family: command.Trees,
			Summary: "list or delete the nodes that pass every test",
			Detail: "An amount is N for exactly, +N for more than, or -N for less than. A size may end in k or M, for 1024 and 1024². " +
				"An age is such as 90s, 2h or 7d, and counts from the last write of the value. WHEN is an age, or such as 03:12 or '2026-12-26 03:12'. " +
				"With --delete, a match stays if it changes meanwhile, keeps a child, or is old but may have had a child lately. " +
				"Ephemerals stay unless --ephemeral or --owner asks for them.",
			Flags: []command.Flag{
				{Long: "name", Takes: glob, Help: "the name matches a pattern with *, ?, [...] and {a,b}"},
				{Long: "iname", Takes: glob, Help: "the same, whatever the letter case"},
				{Long: "ephemeral", Needs: znode.Ephemerals, Help: "it belongs to a session"},
				{Long: "persistent", Help: "it does not"},
				{Long: "container", Needs: znode.History, Help: "it is a container, which only data files tell"},
				{Long: "ttl", Needs: znode.History, Help: "it has a TTL, likewise"},
				{Long: "owner", Needs: znode.Ephemerals, Takes: command.Value{Name: "SESSION", Lookup: sessionIDs}, Help: "it belongs to that session, such as 0x1000a2b3c4d0001"},
				{Long: "size", Takes: command.Value{Name: "AMOUNT"}, Repeats: true, Help: "its value has that many bytes"},
				{Long: "children", Takes: command.Value{Name: "AMOUNT"}, Repeats: true, Help: "it has that many children"},
				{Long: "older", Needs: znode.Times, Takes: age, Help: "it is older than AGE"},
				{Long: "newer", Needs: znode.Times, Takes: age, Help: "it is younger than AGE"},
				{Long: "since", Needs: znode.Times, Takes: when, Help: "it was last written at WHEN or later"},
				{Long: "until", Needs: znode.Times, Takes: when, Help: "it was last written at WHEN or earlier"},
				{Long: "created", Help: "test the time of the node's creation instead"},
				{Long: "acl", Needs: znode.ACLs, Takes: command.Value{Name: "ACL", Kind: command.ACL}, Repeats: true, Help: "it grants at least SCHEME:ID:PERMS; * is any id"},
				{Short: "L", Long: "depth", Takes: countValue, Help: "go at most N levels down"},
				{Long: "min-depth", Takes: countValue, Help: "it is at least N levels down; 1 leaves PATH out"},
				{Short: "l", Help: "show the size, children, age and owner too"},
				{Long: "sort", Takes: command.Value{Name: "KEY", Choices: tree.SortKeys}, Help: "order the nodes, the least first"},
				{Long: "delete", Writes: true, Help: "delete the matches, children first"},
				{Long: "dry-run", With: "delete", Rehearses: true, Help: "list what --delete would delete"},
				excludeFlag, rateFlag,
			},
			Exclusive: [][]string{{"ephemeral", "persistent"}, {"owner", "persistent"}},
			Args:      []command.Arg{command.OptionalPath},
			Examples: []string{
				"find /app --name 'worker-*'", "find / --ephemeral -l", "find / --size +100k --sort size", "find /app --since 10m",
				"find /app --acl world:anyone:w", "find /app --min-depth 1 --older 30d --delete --dry-run",
			},
			Patterns: &command.Patterns{Subtree: always},
			Run:      runFind,
		},
		Plan:  planFindDelete,
		NoTxn: true,
	})
}

func runFind(ctx context.Context, call *command.Call) error {
	search := tree.Search{Scope: depthScope(call, call.Path(0), tree.Names)}
	if _, err := addTests(ctx, call, &search); err != nil {
		return err
	}
	key := call.Text("sort")
	long, created := call.Has("l"), call.Has("created")
	showsStat := long || call.Out.JSON
	switch {
	case (key == "mtime" || key == "ctime") && call.Reader().Lacks().Has(znode.Times):
		return command.Refuse("Unavailable", "", "find --sort "+key+" needs times, which an export does not hold.")
	case showsStat || key != "" && key != "name":
		search.Detail = max(search.Detail, tree.Stats)
	}
	return withTree(call, func(w *treeWork) error {
		var toSort []tree.Match
		show := func(match tree.Match) error {
			found := foundNode{Path: match.Path, long: long, created: created}
			if match.Stat != nil && showsStat {
				found.Stat = new(statOf(*match.Stat))
				found.nodeKind = kindOf(znode.Node{Kind: match.Kind, TTL: match.TTL})
			}
			return w.emit(found, len(match.Path))
		}
		err := w.walkEach(ctx, search.Scope, func(node *tree.Node) error {
			if !search.Matches(node) {
				return nil
			}
			match := tree.Match{Path: node.Path, Kind: node.Kind, TTL: node.TTL}
			if search.Detail > tree.Names && node.Err == nil {
				match.Stat = new(node.Stat)
			}
			if key == "" {
				return show(match)
			}
			toSort = append(toSort, match)
			return nil
		})
		if err != nil {
			return err
		}
		tree.SortMatches(toSort, key)
		for _, match := range toSort {
			if err := show(match); err != nil {
				return err
			}
		}
		return nil
	})
}

// walkEach walks the scope from each of the call's paths. A match of a pattern may be gone by its turn.
func (w *treeWork) walkEach(ctx context.Context, scope tree.Scope, visit func(*tree.Node) error) error {
	for _, root := range w.keptPaths() {
		scope.Root = root
		err := w.walk(ctx, scope, visit)
		vanished := w.call.Matches != nil && errors.Is(err, znode.NoNode)
		if err != nil && !vanished {
			return err
		}
	}
	return nil
}

// addTests adds the tests that the flags ask for, and counts those that look at more than the depth.
func addTests(ctx context.Context, call *command.Call, search *tree.Search) (count int, err error) {
	now, created := call.Reader().Now(), call.Has("created")
	ago := func(text string, now time.Time) (time.Time, error) {
		age, err := command.ParseAge(text)
		return now.Add(-age), err
	}
	timeTest := func(parse func(string, time.Time) (time.Time, error), test func(time.Time, bool) tree.Test) func(string) (tree.Test, error) {
		return func(text string) (tree.Test, error) {
			moment, err := parse(text, now)
			return test(moment, created), err
		}
	}
	sinceTest := timeTest(command.ParseWhen, tree.SinceTest)
	untilTest := timeTest(command.ParseWhen, tree.UntilTest)
	if call.DataFiles() != nil {
		since, until, err := command.ParseRange(ctx, call)
		if err != nil {
			return 0, err
		}
		sinceTest = func(string) (tree.Test, error) { return momentTest(*since, true, created), nil }
		untilTest = func(string) (tree.Test, error) { return momentTest(*until, false, created), nil }
	}
	for _, maker := range []struct {
		flag string
		make func(text string) (tree.Test, error)
	}{
		{"name", func(glob string) (tree.Test, error) { return tree.NameTest(glob, false) }},
		{"iname", func(glob string) (tree.Test, error) { return tree.NameTest(glob, true) }},
		{"ephemeral", func(string) (tree.Test, error) { return tree.EphemeralTest(true), nil }},
		{"persistent", func(string) (tree.Test, error) { return tree.EphemeralTest(false), nil }},
		{"container", func(string) (tree.Test, error) { return tree.KindTest(znode.Container), nil }},
		{"ttl", func(string) (tree.Test, error) { return tree.KindTest(znode.TTL), nil }},
		{"owner", tree.OwnerTest}, {"size", tree.SizeTest}, {"children", tree.ChildrenTest}, {"acl", tree.ACLTest},
		{"older", timeTest(ago, tree.UntilTest)}, {"until", untilTest},
		{"newer", timeTest(ago, tree.SinceTest)}, {"since", sinceTest},
	} {
		for _, text := range call.Texts(maker.flag) {
			test, err := maker.make(text)
			if err != nil {
				return 0, call.Usagef("--%s: %v", maker.flag, err)
			}
			search.Add(test)
			count++
		}
	}
	search.Add(tree.MinDepthTest(call.Number("min-depth", 0)))
	return count, nil
}

// momentTest tests for a write after a moment of data files, or up to it.
func momentTest(when datadir.When, after, created bool) tree.Test {
	switch {
	case when.Kind == datadir.AtTime && after:
		return tree.SinceTest(when.Time, created)
	case when.Kind == datadir.AtTime:
		return tree.UntilTest(when.Time, created)
	case when.Kind == datadir.AfterZxid:
		return tree.ZxidTest(int64(when.Zxid), after, created)
	case when.Kind == datadir.BeforeZxid:
		return tree.ZxidTest(int64(when.Zxid)-1, after, created)
	}
	return tree.ZxidTest(math.MaxInt64, after, created)
}

type foundNode struct {
	Path string      `json:"path"`
	Stat *statRecord `json:"stat,omitempty"`
	nodeKind

	long, created bool
}

// Render has fixed widths, since the lines are printed as they are found.
func (f foundNode) Render(page *output.Page) {
	if !f.long {
		page.Line(f.Path)
		return
	}
	layout := "%s\t%s\t%s\t%s\t"
	if page.Terminal {
		layout = "%7s B %6s ch %8s  %-17s "
	}
	if f.Stat == nil {
		page.Put(output.Faint, fmt.Sprintf(layout, "?", "?", "?", "?")).Line(f.Path)
		return
	}
	since := f.Stat.Mtime
	if f.created {
		since = f.Stat.Ctime
	}
	size, children, age, owner := f.Stat.columns(page, since)
	page.Put(output.Faint, fmt.Sprintf(layout, size, children, age, cmp.Or(f.Kind, owner))).Line(f.Path)
}
