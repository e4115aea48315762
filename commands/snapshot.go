package commands

import (
	"context"
	"errors"

	"zksh/internal/command"
	"zksh/internal/datadir"
	"zksh/internal/output"
	"zksh/internal/znode"
)

func init() {
	declare(command.Command{
		Name: "snapshot", Family: command.Past, Needs: znode.History,
		Summary: "write this moment as a new dataDir",
		Detail: "A server that starts from DIR has this tree, with its stats, ACLs and sessions. DIR must be new or empty. " +
			"It makes a backup beside a running server, and repairs most folders that a server refuses.",
		Args:     []command.Arg{{Value: command.Value{Name: "DIR", Kind: command.File}}},
		Examples: []string{"snapshot /tmp/rewound"},
		Run:      runSnapshot,
	})
}

func runSnapshot(ctx context.Context, call *command.Call) error {
	done := whileReading(call)
	saved, err := call.DataFiles().Save(ctx, call.Arg(0))
	done()
	if errors.Is(err, datadir.ErrIncomplete) {
		moment, _ := call.DataFiles().Moment()
		refusal := command.Refuse("NotCovered", "", "Nothing was written: "+err.Error()+".")
		return command.WithHint(refusal, "To accept that, run "+snapshotAt(call.Env, moment.Zxid)+".")
	}
	if err != nil {
		return err
	}
	return call.Out.SummaryToStderr(savedSnapshot{saved.File, momentOf(saved.Moment), saved.Nodes, saved.Sessions})
}

// snapshotAt spells a snapshot of that moment as it is typed here. --at is only for the command line.
func snapshotAt(env *command.Env, zxid datadir.Zxid) string {
	if env.IsOneCommand() {
		return `"--at ` + zxid.String() + ` snapshot DIR"`
	}
	return `"at ` + zxid.String() + `" and then "snapshot DIR"`
}

type savedSnapshot struct {
	File string `json:"file"`
	momentRecord
	Nodes    int `json:"nodes"`
	Sessions int `json:"sessions"`
}

func (s savedSnapshot) Render(page *output.Page) {
	sessions := output.Count(s.Sessions, "session", "sessions")
	page.Message(output.Normal, "Wrote "+s.File+": "+countNodes(s.Nodes)+" and "+sessions+" at "+s.momentRecord.String()+".")
	page.Line("To use it, start the server without its old logs, and restart its clients.")
}
