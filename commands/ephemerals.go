package commands

import (
	"context"
	"errors"
	"slices"
	"strings"

	"zksh/internal/command"
	"zksh/internal/ensemble"
	"zksh/internal/output"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

func init() {
	declare(command.Command{
		Name: "getEphemerals", Family: command.Nodes, Needs: znode.Live,
		Summary:  "list this session's ephemeral nodes",
		Detail:   "PREFIX is the start of a path, not a directory: /app/w matches /app/workers/a. Before ZooKeeper 3.6 it walks the tree to find them.",
		Args:     []command.Arg{{Value: command.Value{Name: "PREFIX", Kind: command.Path}, Optional: true}},
		Examples: []string{"getEphemerals", "getEphemerals /app/workers"},
		Run:      runGetEphemerals,
	})
}

func runGetEphemerals(ctx context.Context, call *command.Call) error {
	prefix := zpath.Root
	if call.HasArg(0) {
		prefix = call.Arg(0)
	}
	paths, err := call.Session().Ephemerals(ctx, prefix)
	if errors.Is(err, znode.Unimplemented) {
		err = withTree(call, func(w *treeWork) error {
			found, err := ensemble.SearchEphemerals(ctx, w.Job, prefix)
			for _, path := range found.Unreadable {
				call.Out.WarnToStderr("Ephemeral nodes below " + path + " are left out, since it could not be listed.")
			}
			paths = found.Paths[call.Session().Status().ID]
			return err
		})
	}
	if err != nil {
		return err
	}
	// A resolved path has lost its slash, and "/app/" must not match /apple.
	if call.HasArg(0) && strings.HasSuffix(call.Typed(0), "/") {
		paths = slices.DeleteFunc(paths, func(path string) bool { return !strings.HasPrefix(path, zpath.Child(prefix, "")) })
	}
	return call.Out.ToStdout(ephemeralsRecord{append([]string{}, paths...)})
}

type ephemeralsRecord struct {
	Paths []string `json:"ephemerals"`
}

func (e ephemeralsRecord) Render(page *output.Page) {
	switch {
	case !page.Terminal:
		page.Line(javaList(e.Paths))
	case len(e.Paths) == 0:
		page.Put(output.Faint, "(none)").End()
	default:
		for _, path := range e.Paths {
			page.Line(path)
		}
	}
}
