package commands

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/tree"
	"zksh/internal/value"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

const (
	// maxStatReads is how many children are read by their stats alone. Beyond it they are read in
	// batches, which is far quicker but also transfers their values.
	maxStatReads = 1000
	// rowsAtOnce is how many rows of a long listing are spelled out in memory.
	rowsAtOnce = 4096
)

// listedChild is what a listing knows of one child. It is small and has no pointers, since there may be millions.
type listedChild struct {
	stat             znode.Stat
	ttl              time.Duration
	name             int32 // an index into the names
	kind             znode.Kind
	gone, unreadable bool
}

type listing struct {
	parent   string
	names    []string
	children []listedChild
}

func readListing(ctx context.Context, call *command.Call, parent string, names []string) (*listing, error) {
	l := &listing{parent: parent, names: names, children: make([]listedChild, len(names))}
	progress := call.Progress()
	defer progress.Done()
	job := tree.Job{Reader: call.Reader()}
	kind := znode.ReadStat
	if len(names) > maxStatReads {
		kind = znode.ReadData
	}
	var denied []int
	readAt := func(i int) znode.Read { return znode.Read{Kind: kind, Path: zpath.Child(parent, names[i])} }
	err := job.ReadPaths(ctx, len(names), readAt, func(i int, node znode.Node, err error) error {
		progress.Show(func() string { return fmt.Sprintf("Reading %d of %d children", i+1, len(names)) })
		if errors.Is(err, znode.NoAuth) {
			denied = append(denied, i)
		}
		return l.take(i, node, err)
	})
	if err != nil || kind == znode.ReadStat {
		return l, err
	}
	// Before 3.9, the stat of an unreadable value can still be read.
	kind = znode.ReadStat
	readAgain := func(i int) znode.Read { return readAt(denied[i]) }
	return l, job.ReadPaths(ctx, len(denied), readAgain, func(i int, node znode.Node, err error) error {
		return l.take(denied[i], node, err)
	})
}

func (l *listing) take(i int, node znode.Node, err error) error {
	gone, unreadable := errors.Is(err, znode.NoNode), errors.Is(err, znode.NoAuth)
	l.children[i] = listedChild{node.Stat, node.TTL, int32(i), node.Kind, gone, unreadable}
	if gone || unreadable {
		return nil
	}
	return err
}

// arrange drops the children that have gone since they were listed, and orders the others as the flags say.
func (l *listing) arrange(call *command.Call) {
	l.children = slices.DeleteFunc(l.children, func(c listedChild) bool { return c.gone })
	switch {
	case call.Has("t"):
		slices.SortFunc(l.children, func(a, b listedChild) int {
			return cmp.Or(cmp.Compare(b.stat.Mtime, a.stat.Mtime), cmp.Compare(b.stat.Mzxid, a.stat.Mzxid), cmp.Compare(a.name, b.name))
		})
	case call.Has("S"):
		slices.SortFunc(l.children, func(a, b listedChild) int {
			return cmp.Or(cmp.Compare(b.stat.DataLength, a.stat.DataLength), cmp.Compare(a.name, b.name))
		})
	case call.Out.Readable():
		slices.SortFunc(l.children, func(a, b listedChild) int { return zpath.CompareBySequence(l.names[a.name], l.names[b.name]) })
	}
	if call.Has("r") {
		slices.Reverse(l.children)
	}
}

func (l *listing) namesOf(children []listedChild) []string {
	names := make([]string, len(children))
	for i, c := range children {
		names[i] = l.names[c.name]
	}
	return names
}

// marks returns what a terminal shows after each name.
func (l *listing) marks() []string {
	marks := make([]string, len(l.children))
	for i, c := range l.children {
		if c.stat.NumChildren > 0 {
			marks[i] = "/"
		} else if c.stat.EphemeralOwner != 0 {
			marks[i] = " (ephemeral)"
		}
	}
	return marks
}

func (l *listing) details(children []listedChild) detailTable {
	details := make(detailTable, len(children))
	for i, c := range children {
		details[i] = detailOf(l.names[c.name], znode.Node{Stat: c.stat, Kind: c.kind, TTL: c.ttl}, c.unreadable)
	}
	return details
}

// printLong is "ls -l". It prints a long list in pieces.
func (l *listing) printLong(out output.Printer, stat *statRecord) error {
	if out.JSON {
		return l.printJSON(out.Stdout, stat)
	}
	for some := range slices.Chunk(l.children, rowsAtOnce) {
		if err := out.ToStdout(l.details(some)); err != nil {
			return err
		}
	}
	if stat == nil {
		return nil
	}
	return out.ToStdout(stat)
}

// printJSON writes a childrenRecord with its details, as one line that is never whole in memory.
func (l *listing) printJSON(stdout output.Stream, stat *statRecord) error {
	line := bufio.NewWriterSize(stdout.Writer, 1<<20) // it keeps its first error for Flush
	spell := func(field any) string {
		if stdout.Terminal {
			return value.EscapeJSON(string(value.Marshal(field)))
		}
		return string(value.Marshal(field))
	}
	putList := func(key string, listOf func([]listedChild) any) {
		line.WriteString(`,"` + key + `":[`)
		separator := ""
		for some := range slices.Chunk(l.children, rowsAtOnce) {
			list := spell(listOf(some))
			withoutBrackets := list[1 : len(list)-1]
			if _, err := line.WriteString(separator + withoutBrackets); err != nil {
				return
			}
			separator = ","
		}
		line.WriteString("]")
	}
	line.WriteString(`{"path":` + spell(l.parent))
	putList("children", func(some []listedChild) any { return l.namesOf(some) })
	if stat != nil {
		line.WriteString(`,"stat":` + spell(stat))
	}
	putList("details", func(some []listedChild) any { return l.details(some) })
	line.WriteString("}\n")
	return line.Flush()
}

// childDetail is a row of "ls -l". From 3.9 on, an unreadable node hides its stat too.
type childDetail struct {
	Path string      `json:"path,omitempty"` // only with -R
	Name string      `json:"name"`
	Kind string      `json:"kind"` // persistent, ephemeral or unreadable; in data files also container or ttl
	TTL  int64       `json:"ttlMs,omitempty"`
	Stat *statRecord `json:"stat,omitempty"`
}

func detailOf(name string, node znode.Node, unreadable bool) childDetail {
	switch {
	case unreadable:
		return childDetail{Name: name, Kind: "unreadable"}
	case node.Stat.EphemeralOwner != 0:
		return childDetail{Name: name, Kind: "ephemeral", Stat: new(statOf(node.Stat))}
	}
	kind := kindOf(node)
	return childDetail{Name: name, Kind: cmp.Or(kind.Kind, "persistent"), TTL: kind.TTL, Stat: new(statOf(node.Stat))}
}

// listLongRecursively is "ls -lR": a row for each node of the subtree, with its whole path.
func listLongRecursively(ctx context.Context, call *command.Call) error {
	scope := depthScope(call, call.Path(0), tree.Stats)
	if call.Out.Readable() {
		scope.Order = zpath.CompareBySequence
	}
	return withTree(call, func(w *treeWork) error {
		var rows detailTable // a terminal aligns many rows at a time
		err := w.walk(ctx, scope, func(node *tree.Node) error {
			row := detailOf(zpath.Base(node.Path), node.Node, node.Err != nil)
			row.Path = node.Path
			if !call.Out.Readable() {
				return w.emit(row, len(row.Path))
			}
			rows = append(rows, row)
			if len(rows) < rowsAtOnce {
				return nil
			}
			full := rows
			rows = nil
			return w.emit(full, printBytes)
		})
		if len(rows) > 0 {
			err = cmp.Or(err, w.emit(rows, printBytes))
		}
		return err
	})
}
