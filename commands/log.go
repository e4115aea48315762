package commands

import (
	"cmp"
	"context"
	"time"

	"zksh/internal/await"
	"zksh/internal/command"
	"zksh/internal/datadir"
	"zksh/internal/output"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// followInterval is how often log -W looks at the files.
const followInterval = 100 * time.Millisecond

func init() {
	declare(command.Command{
		Name: "log", Family: command.Past, LoadsNoTree: true,
		Summary: "list the changes in the data files, or those that our watches have seen",
		Detail: "It lists the changes to PATH, or to all nodes, oldest first. On a live server it knows only the values that this shell's watches have seen. " +
			"After open it reads the server's logs: failed writes are left out, and at does not limit the list. " +
			"Each change names its session, and also its client and user if an audit log is open. The status is 1 if the range has a hole or damage, if the logs do not reach it, or if the files have no trace of PATH.",
		Flags: []command.Flag{
			{Short: "R", Long: "recursive", Help: "the changes below PATH too"},
			{Short: "p", Long: "patch", Help: "show how each value differs from the one before"},
			{Short: "W", Long: "follow", Needs: znode.History, Help: "go on as the server writes more"},
			{Long: "since", Needs: znode.History, Takes: command.MomentValue, Help: "only the changes after that moment"},
			{Long: "until", Needs: znode.History, Takes: command.MomentValue, Help: "only the changes up to that moment"},
			{Long: "session", Needs: znode.History, Takes: command.Value{Name: "ID", Lookup: sessionIDs}, Help: "only the changes by that session"},
			{Long: "by", Needs: znode.History, Takes: command.Value{Name: "KEY", Choices: []string{"path", "session"}}, Help: "rank instead of listing, most writes first"},
		},
		Exclusive: [][]string{{"by", "p"}, {"by", "W"}},
		Args:      []command.Arg{{Value: command.Value{Name: "PATH", Kind: command.Path, MayBeMissing: true}, Optional: true}},
		Patterns:  &command.Patterns{Own: true},
		Examples:  []string{"log -p /app/config", "log -R --since 03:10 --until 03:15 /app", "log --by session --since 10m"},
		Run:       runLog,
	})
}

func runLog(ctx context.Context, call *command.Call) error {
	if call.Reader().Lacks().Has(znode.History) {
		return runWatchedLog(ctx, call)
	}
	query, err := logQuery(ctx, call)
	if err != nil {
		return err
	}
	within, err := command.ReadRange(ctx, call)
	if err != nil {
		return err
	}
	query.Since = within.Since
	query.Until = within.Until
	changes := call.DataFiles().Changes(query)
	if call.Has("W") {
		return followChanges(ctx, call, changes)
	}
	show := listChanges
	if call.Has("by") {
		show = rankChanges
	}
	within, found, err := show(ctx, call, changes)
	if err != nil {
		return err
	}
	status := command.ReportRange(call.Out, within)
	if !found && status == nil {
		return explainNoChanges(ctx, call, query, within)
	}
	return status
}

func logQuery(ctx context.Context, call *command.Call) (datadir.Query, error) {
	query := datadir.Query{Path: call.Path(0), Recursive: call.Has("R"), Old: call.Has("p")}
	if !call.HasArg(0) && !query.Recursive {
		query.Path = zpath.Root
		query.Recursive = true
	}
	if call.Has("session") {
		id, err := znode.ParseSessionID(call.Text("session"))
		if err != nil {
			return query, call.Usagef("--session: %v", err)
		}
		query.Session = &id
	}
	text, err := loggedPattern(ctx, call)
	if err != nil || text == "" {
		return query, err
	}
	pattern, err := zpath.ParsePattern(text)
	if err != nil {
		return query, err
	}
	query.Match = pattern.Matches
	if query.Recursive {
		query.Match = pattern.Covers
	}
	query.Path = pattern.Root()
	query.Recursive = true
	return query, nil
}

// loggedPattern returns the pattern that PATH spells, or "". Without --glob it is one only if no node ever had that name.
func loggedPattern(ctx context.Context, call *command.Call) (string, error) {
	if !call.HasArg(0) {
		return "", nil
	}
	if !call.Has("glob") {
		if !zpath.LooksLikePattern(call.Typed(0)) {
			return "", nil
		}
		known, err := call.DataFiles().Knows(ctx, datadir.Query{Path: call.Path(0)})
		if known || err != nil {
			return "", err
		}
	}
	return zpath.ResolvePattern(call.Directory(), call.Typed(0))
}

// explainNoChanges tells a quiet node from a wrong path.
func explainNoChanges(ctx context.Context, call *command.Call, query datadir.Query, within datadir.Range) error {
	known, err := call.DataFiles().Knows(ctx, query)
	if err != nil {
		return err
	}
	logs := describeLogs(within)
	if !known && call.HasArg(0) {
		return command.WithHint(command.Refuse("NoNode", call.Path(0), "The files have no trace of "+call.Path(0)+"."), logs)
	}
	if call.Out.Readable() {
		call.Out.InfoToStderr(output.Faint, "No such changes. "+logs)
	}
	return nil
}

func describeLogs(within datadir.Range) string {
	return "The logs begin at " + within.Logged.First.String() + " and end at " + within.Logged.Last.String() + "."
}

// followChanges reads until the range ends. It prints each notice once, when it first applies.
func followChanges(ctx context.Context, call *command.Call, changes *datadir.Changes) error {
	files := call.DataFiles()
	printed := map[output.Notice]bool{}
	var status error
	for {
		within, _, err := listChanges(ctx, call, changes)
		if err != nil {
			return err
		}
		within.EndsLater = false
		for _, notice := range command.RangeNotices(within) {
			if !printed[notice] {
				call.Out.ToStderr(notice)
				printed[notice] = true
			}
		}
		status = cmp.Or(status, command.RangeStatus(within))
		if within.Reached {
			return status
		}
		if err := await.Sleep(ctx, followInterval); err != nil {
			return err
		}
		if err := files.Refresh(ctx); err != nil {
			return err
		}
		// A server writes the audit line of a transaction only after it has logged that.
		if files.HasAuditLog() {
			if err := await.Sleep(ctx, followInterval); err != nil {
				return err
			}
		}
	}
}
