package commands

import (
	"context"
	"slices"
	"strings"

	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/session"
	"zksh/internal/watch"
)

func init() {
	declare(command.Command{
		Name: "ls", Family: command.Nodes,
		Summary: "list a node's children",
		Flags: slices.Concat([]command.Flag{statFlag}, watchFlags, []command.Flag{
			{Short: "R", Help: "list the full path of every node below"},
		}),
		Args:     []command.Arg{command.OptionalPath, legacyWatchArg},
		Examples: []string{"ls /app", "ls -w /app/workers", "ls -R /app"},
		Run:      runLs,
	})
}

func runLs(ctx context.Context, call *command.Call) error {
	path := call.Path(0)
	switch {
	case call.Has("R"):
		return listRecursively(ctx, call, path)
	case wantsWatch(call):
		return readAndWatch(ctx, call, flaggedSpec(call, path, watch.Children), func(state watch.State) error {
			return showChildren(call, path, state.Children, state.Stat)
		})
	}
	node, err := call.Session().Children(ctx, path)
	if err != nil {
		return err
	}
	return showChildren(call, path, node.Children, node.Stat)
}

func showChildren(call *command.Call, path string, children []string, stat session.Stat) error {
	record := childrenRecord{Path: path, Children: append([]string{}, children...)}
	if call.Has("s") {
		record.Stat = new(statOf(stat))
	}
	return call.Out.Emit(record)
}

type childrenRecord struct {
	Path     string      `json:"path"`
	Children []string    `json:"children"`
	Stat     *statRecord `json:"stat,omitempty"`
}

func (c childrenRecord) Render(page *output.Page) {
	switch {
	case !page.Terminal:
		page.Line("[" + strings.Join(c.Children, ", ") + "]")
	case len(c.Children) == 0:
		page.Put(output.Faint, "(no children)").End()
	default:
		page.Columns(c.Children)
	}
	if c.Stat != nil {
		c.Stat.Render(page)
	}
}
