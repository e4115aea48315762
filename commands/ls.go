package commands

import (
	"context"
	"runtime/debug"
	"slices"
	"strings"

	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/tree"
	"zksh/internal/value"
	"zksh/internal/watch"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

func init() {
	declare(command.Command{
		Name: "ls", Family: command.Nodes,
		Summary: "list a node's children",
		Detail: "-l shows each child's kind, size in bytes, number of children, time since its value was written, and owning session. " +
			"A terminal orders numbers by their value, and with -l lists sequential nodes last. " +
			"Without -l, a terminal marks parents with a slash and names ephemerals, for up to 1,000 children. " +
			"A live server reports container and TTL nodes as persistent; its data files tell them apart.",
		Flags: slices.Concat([]command.Flag{statFlag}, watchFlags, []command.Flag{
			{Short: "R", Long: "recursive", Help: "list the full path of every node below"},
			{Long: depthFlag.Long, Takes: positiveValue, Help: depthFlag.Help},
			{Short: "1", Help: "one name per line"},
			{Short: "l", Help: "one child per line, with its kind, size, age and owner"},
			{Short: "t", Needs: znode.Times, Help: "order by the last write, the newest first"},
			{Short: "S", Help: "order by size, the largest first"},
			{Short: "r", Help: "reverse -t or -S; without them, the same as -R"},
			rateFlag,
		}),
		Exclusive:    [][]string{{"R", "t", "S"}, {"depth", "t", "S"}},
		Patterns:     &command.Patterns{Reads: znode.ReadChildren, Subtree: listsSubtree},
		Args:         []command.Arg{command.OptionalPath, legacyWatchArg},
		Examples:     []string{"ls /app", "ls -w /app/workers", "ls -l /app/flags", "ls -lt /app", "ls -R /app", "ls /app/*"},
		SeveralPaths: true,
		Run:          runLs,
	})
	declare(command.Command{
		Name: "ls2", Family: command.Nodes, Implies: "s",
		Summary:  "ZooKeeper 3.4's name for ls -s",
		Flags:    watchFlags,
		Args:     []command.Arg{command.OptionalPath, legacyWatchArg},
		Examples: []string{"ls2 /app"},
		Run:      runLs,
	})
}

func listsSubtree(call *command.Call) bool {
	return isRecursive(call) || call.Has("r") && !call.Has("t") && !call.Has("S")
}

func runLs(ctx context.Context, call *command.Call) error {
	path := call.Path(0)
	switch {
	case listsSubtree(call) && wantsWatch(call) && (call.Has("l") || call.Has("depth")):
		return call.Usagef("a subtree cannot be watched with -l or --depth")
	case listsSubtree(call) && call.Has("l"):
		return listLongRecursively(ctx, call)
	case listsSubtree(call) && !wantsWatch(call):
		return listSubtree(ctx, call)
	case listsSubtree(call):
		return listAndWatch(ctx, call, path)
	case wantsWatch(call):
		return readAndWatch(ctx, call, flaggedSpec(call, path, watch.Children), func(state watch.State) error {
			return showChildren(ctx, call, path, state.Children, state.Stat)
		})
	}
	node, err := call.Reader().Read(ctx, znode.ReadChildren, path)
	if err != nil {
		return err
	}
	return showChildren(ctx, call, path, node.Children, node.Stat)
}

func listSubtree(ctx context.Context, call *command.Call) error {
	// The last level that is visited lists the one below it.
	scope := tree.Scope{Root: call.Path(0), Levels: call.Number("depth", 0)}
	if call.Out.Readable() {
		scope.Order = zpath.CompareNatural
	}
	return withTree(call, func(w *treeWork) error { return w.walk(ctx, scope, w.list) })
}

func showChildren(ctx context.Context, call *command.Call, path string, children []string, stat znode.Stat) error {
	if call.Out.Readable() {
		children = slices.SortedFunc(slices.Values(children), zpath.CompareNatural)
	}
	record := childrenRecord{Path: path, Children: children, onePerLine: call.Has("1")}
	if children == nil {
		record.Children = []string{}
	}
	if call.Has("s") {
		record.Stat = new(statOf(stat))
	}
	arranged := call.Has("l") || call.Has("t") || call.Has("S")
	marked := call.Out.Readable() && !record.onePerLine && len(children) <= maxStatReads
	if !arranged && !marked {
		return call.Out.ToStdout(record)
	}
	if len(children) > 100_000 {
		// The stats fill most of the heap, which by default would double between two collections.
		defer debug.SetGCPercent(debug.SetGCPercent(30))
	}
	l, err := readListing(ctx, call, path, children)
	if err != nil {
		return err
	}
	if arranged {
		l.arrange(call)
	}
	if call.Has("l") && (len(l.children) > 0 || !call.Out.Readable()) {
		return l.printLong(call.Out, record.Stat)
	}
	record.Children = l.namesOf(l.children)
	if marked {
		record.marks = l.marks()
	}
	return call.Out.ToStdout(record)
}

type childrenRecord struct {
	Path     string      `json:"path"`
	Children []string    `json:"children"`
	Stat     *statRecord `json:"stat,omitempty"`

	onePerLine bool
	// marks has what a terminal shows after each name, or is nil.
	marks []string
}

func (c childrenRecord) Render(page *output.Page) {
	shown := c.Children
	if c.marks != nil {
		shown = make([]string, len(c.marks))
		for i, mark := range c.marks {
			shown[i] = c.Children[i] + mark
		}
	}
	switch {
	case page.Terminal && len(c.Children) == 0:
		page.Put(output.Faint, "(no children)").End()
	case c.onePerLine:
		for _, name := range c.Children {
			page.Line(name)
		}
	case !page.Terminal:
		page.Line(javaList(c.Children))
	case slices.ContainsFunc(c.Children, isPercentEncoded):
		for i, name := range c.Children {
			page.Line(shown[i])
			if decoded, encoded := value.DecodeName(name); encoded {
				page.Put(output.Faint, "  decoded: ").Put(output.Accent, decoded).End()
			}
		}
	default:
		page.Columns(shown)
	}
	if page.Terminal && !c.onePerLine && len(c.Children) > maxStatReads {
		page.Put(output.Faint, "(too many to mark parents and ephemerals; ls -l shows them)").End()
	}
	if c.Stat != nil {
		c.Stat.Render(page)
	}
}

func isPercentEncoded(name string) bool {
	_, encoded := value.DecodeName(name)
	return encoded
}

// javaList is how zkCli prints a list.
func javaList(items []string) string { return "[" + strings.Join(items, ", ") + "]" }
