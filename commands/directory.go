package commands

import (
	"context"
	"errors"
	"strings"

	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

func init() {
	declare(command.Command{
		Name: "cd", Family: command.Nodes, StopsOnError: true,
		Summary:  "change the working directory",
		Detail:   "Paths without a leading slash start there. cd - goes back. At the prompt, cd alone goes to /.",
		Args:     []command.Arg{command.OptionalPath},
		Examples: []string{"cd /app/flags", "cd .."},
		Run:      runCd,
	})
	declare(command.Command{
		Name: "pwd", Family: command.Nodes,
		Summary:  "print the working directory",
		Examples: []string{"pwd"},
		Run: func(_ context.Context, call *command.Call) error {
			return call.Out.ToStdout(directoryRecord{call.Directory()})
		},
	})
}

func runCd(ctx context.Context, call *command.Call) error {
	to := command.Directory{Path: zpath.Root}
	switch {
	case !call.HasArg(0) && !call.AtPrompt():
		return call.Missing("PATH") // as an unset variable leaves it
	case !call.HasArg(0):
	case call.Typed(0) != "-":
		to = command.Directory{Path: call.Path(0), SuspectCd: unsafeCdPath(call)}
	case call.Previous == nil:
		return call.Usagef("there is no earlier directory; a node named - is ./-")
	default:
		to = *call.Previous
	}
	if call.HasArg(0) {
		// A node that we may not read can still have children that we may.
		if _, err := call.Reader().Read(ctx, znode.ReadStat, to.Path); err != nil && !errors.Is(err, znode.NoAuth) {
			return err
		}
	}
	from := &command.Directory{Path: call.Directory(), SuspectCd: call.SuspectCd}
	call.SetDirectory(to.Path)
	call.SuspectCd, call.Previous = to.SuspectCd, from
	return nil
}

// unsafeCdPath returns the path that makes the new directory unsafe for a script's relative writes, or "".
// Reads there do no harm, so cd itself goes ahead.
func unsafeCdPath(call *command.Call) string {
	typed := call.Typed(0)
	_, err := zpath.ResolveStrict(call.Directory(), typed)
	switch {
	case call.AtPrompt(): // the prompt shows where it has led
		return ""
	case err != nil:
		return typed
	case strings.HasPrefix(typed, "/"):
		return ""
	}
	return call.SuspectCd
}

type directoryRecord struct {
	Path string `json:"path"`
}

func (d directoryRecord) Render(page *output.Page) { page.Line(d.Path) }
