package commands

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"zksh/internal/command"
	"zksh/internal/datadir"
	"zksh/internal/output"
)

// sessionInFiles is what every record of a session in data files begins with.
type sessionInFiles struct {
	ID output.Hex `json:"session"`
	// ServerID is the myid of the server that gave out the session.
	ServerID int    `json:"serverId"`
	Timeout  int64  `json:"timeoutMs,omitempty"`
	Client   string `json:"client,omitempty"`
	User     string `json:"user,omitempty"`
}

func sessionInFilesOf(s datadir.Session) sessionInFiles {
	return sessionInFiles{output.Hex(s.ID), s.Server(), s.Timeout.Milliseconds(), strings.Join(s.Clients, " "), strings.Join(s.Users, " ")}
}

type savedSession struct {
	sessionInFiles
	Ephemerals []string `json:"ephemerals"`
}

func (s savedSession) Render(page *output.Page) { savedSessions{s}.Render(page) }

type savedSessions []savedSession

func (t savedSessions) Render(page *output.Page) {
	var rows [][]output.Cell
	for _, s := range t {
		example := ""
		if len(s.Ephemerals) > 0 {
			example = s.Ephemerals[0]
		}
		rows = append(rows, []output.Cell{
			{Text: s.ID.String()}, {Text: strconv.Itoa(s.ServerID), Right: true}, {Text: formatMillis(s.Timeout), Right: true},
			{Text: strconv.Itoa(len(s.Ephemerals)), Right: true}, {Text: example}, {Text: s.Client},
		})
	}
	page.Table([]string{"SESSION", "SERVER", "TIMEOUT", "NODES", "FIRST NODE"}, rows)
}

// listSavedSessions is sessions on data files.
func listSavedSessions(ctx context.Context, call *command.Call) error {
	if call.Has("since") {
		return listPastSessions(ctx, call)
	}
	sessions, err := call.DataFiles().Sessions(ctx)
	if err != nil {
		return err
	}
	var records savedSessions
	for _, s := range sessions {
		records = append(records, savedSession{sessionInFilesOf(s), append([]string{}, s.Ephemerals...)})
	}
	if len(records) == 0 && call.Out.Readable() {
		call.Out.InfoToStderr(output.Faint, "No session is open at this moment.")
	}
	return output.TableToStdout(call.Out, records)
}

// showLife is session on data files.
func showLife(ctx context.Context, call *command.Call) error {
	if !call.HasArg(0) {
		return call.Usagef("on data files it needs ID or PATH; sessions lists the ids")
	}
	asked, err := sessionArg(ctx, call)
	if err != nil {
		return err
	}
	trace, err := call.DataFiles().Trace(ctx, int64(asked.ID))
	if err != nil {
		return err
	}
	within, err := rangeOfSession(ctx, call.DataFiles(), trace)
	if err != nil {
		return err
	}
	if trace == nil {
		_ = command.ReportRange(call.Out, within) // the status is 1 anyway
		refusal := command.Refuse("NoSession", asked.Path, fmt.Sprintf("The files have no trace of session %v.", asked.ID))
		if within.Logged.Last.Zxid == 0 {
			return refusal
		}
		return command.WithHint(refusal, describeLogs(within))
	}
	record := sessionLifeOf(trace, asked.Path)
	record.Partial = len(within.Gaps) > 0 || within.StartsEarlier
	record.sessionLocks, err = readSessionLocks(ctx, call, int64(asked.ID), trace.Ephemerals)
	if err != nil {
		return err
	}
	if err := call.Out.ToStdout(record); err != nil {
		return err
	}
	if trace.Orphaned {
		call.Out.WarnToStderr("The session is gone, but its ephemeral nodes are still there. They will stay until somebody deletes them.")
	}
	if record.Client == "" && call.Out.Readable() {
		hint := "Only an audit log has the client's address."
		if trace.Open {
			hint += ` If it is still connected, "session ID" on the live ensemble shows it.`
		}
		call.Out.InfoToStderr(output.Faint, hint)
	}
	if moment, _ := call.DataFiles().Moment(); moment.Tail {
		within.Tail = false // the shell has said so for its own moment
	}
	return command.ReportRange(call.Out, within)
}

// rangeOfSession is the part of the history in which a session may have written.
func rangeOfSession(ctx context.Context, files *datadir.Reader, trace *datadir.Trace) (datadir.Range, error) {
	if trace == nil {
		return files.Range(ctx, nil, nil)
	}
	var since, until *datadir.When
	if trace.Start != nil {
		since = new(datadir.Before(trace.Start.Zxid))
	}
	if trace.End != nil {
		until = new(datadir.After(trace.End.Zxid))
	} else if trace.GoneBy != 0 {
		until = new(datadir.After(trace.GoneBy))
	}
	within, err := files.Range(ctx, since, until)
	within.StartsEarlier = trace.Start == nil && !within.FromBirth && within.Logged.First.Zxid != 0
	within.EndsLater = false
	return within, err
}

func sessionLifeOf(trace *datadir.Trace, path string) sessionLife {
	record := sessionLife{
		sessionInFiles: sessionInFilesOf(trace.Session), Ephemerals: append([]string{}, trace.Held...), Path: path,
		Open: trace.Open, Expired: trace.Expired, Orphaned: trace.Orphaned, Writes: trace.Writes, Refused: trace.Refused,
		now: trace.Ephemerals,
	}
	if trace.Start != nil {
		record.Start = new(momentOf(*trace.Start))
	}
	if trace.End != nil {
		record.End = new(momentOf(*trace.End))
	}
	return record
}

type sessionLife struct {
	sessionInFiles
	// Ephemerals are all that it ever had.
	Ephemerals []string      `json:"ephemerals"`
	Path       string        `json:"path,omitempty"`
	Open       bool          `json:"open"`
	Start      *momentRecord `json:"start,omitempty"`
	End        *momentRecord `json:"end,omitempty"`
	Expired    bool          `json:"expired,omitempty"`
	// Orphaned means that its ephemeral nodes have outlived it.
	Orphaned bool `json:"orphaned,omitempty"`
	Writes   int  `json:"writes"`
	Refused  int  `json:"refused"`
	sessionLocks
	// Partial means that the logs lack a part of its life.
	Partial bool `json:"partial,omitempty"`

	now []string // the ephemerals at this moment
}

func (s sessionLife) Render(page *output.Page) {
	var facts factList
	facts.add("session", s.ID.String())
	facts.add("path", s.Path)
	facts.add("server", "id "+strconv.Itoa(s.ServerID))
	facts.add("client", s.Client)
	facts.add("user", s.User)
	if s.Timeout != 0 {
		facts.add("timeout", formatMillis(s.Timeout))
	}
	if s.Start != nil {
		facts.add("started", s.Start.String())
	} else {
		facts.add("started", "not in the logs")
	}
	switch {
	case s.End == nil:
		facts.add("ended", "not in the logs")
	case s.Expired:
		facts.add("ended", s.End.String()+", expired")
	default:
		facts.add("ended", s.End.String()+", closed by its client")
	}
	if s.Partial {
		facts.add("writes", "at least "+strconv.Itoa(s.Writes))
	} else {
		facts.add("writes", strconv.Itoa(s.Writes))
	}
	if s.Refused > 0 {
		facts.add("refused", strconv.Itoa(s.Refused))
	}
	for _, path := range s.Ephemerals {
		if _, held := slices.BinarySearch(s.now, path); held {
			facts.add("ephemeral", path)
		} else {
			facts.add("other times", path)
		}
	}
	page.Table(nil, append(facts, s.lockFacts...))
}
