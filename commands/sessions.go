package commands

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"zksh/internal/command"
	"zksh/internal/ensemble"
	"zksh/internal/output"
	"zksh/internal/znode"
)

func init() {
	declare(command.Command{
		Name: "sessions", Family: command.Servers, Needs: znode.Ephemerals,
		Summary: "list every client of every member",
		Detail: "It needs --admin, or cons in the servers' 4lw.commands.whitelist, and wchp there to count watches. " +
			"If a member's clients cannot be known, the others are still listed, and the status is not 0. " +
			"On data files it lists the sessions that are open at that moment.",
		Flags:    sessionRangeFlags,
		Examples: []string{"sessions", "sessions --json", "sessions --since 03:10"},
		Run:      runSessions,
	})
}

// clientSurvey is what the members say about their clients.
type clientSurvey struct {
	ensemble.Survey
	clients ensemble.ClientList
	watches ensemble.WatchList
}

func askForClients(ctx context.Context, call *command.Call) (clientSurvey, error) {
	var told clientSurvey
	live := call.Session()
	err := askServers(ctx, call, func() {
		told.Survey = ensemble.AskMembers(ctx, live)
		told.clients = told.ListClients(ctx, live.Config())
		if len(told.clients.Clients) > 0 {
			told.watches = told.ListWatches(ctx, live, ensemble.ManyWatches)
		}
	})
	if err == nil && errors.Is(told.watches.Err(), ensemble.ErrTooManyWatches) {
		call.Out.InfoToStderr(output.Faint, "Watches are not counted on a server that has over 100,000, since that would hold up its clients.")
	}
	return told, err
}

func runSessions(ctx context.Context, call *command.Call) error {
	if call.DataFiles() != nil {
		return listSavedSessions(ctx, call)
	}
	told, err := askForClients(ctx, call)
	if err != nil {
		return err
	}
	var table sessionTable
	for _, client := range told.clients.Clients {
		record := listedSession{Requests: client.Requests, Queued: client.Queued, LastOperation: client.LastOperation}
		record.ID = output.Hex(client.SessionID)
		record.Ours = client.SessionID == call.Session().Status().ID
		record.setClient(client, told.watches)
		table = append(table, record)
	}
	if err := output.TableToStdout(call.Out, table); err != nil {
		return err
	}
	failures := told.clients.Unanswered()
	if len(failures) == 0 && told.clients.Partial != nil {
		call.Out.WarnToStderr(told.clients.Partial.Error() + ".")
	}
	return showAnswers(call, "cons", failures)
}

type listedSession struct {
	clientSession
	Requests      int64  `json:"requests"`
	Queued        int64  `json:"queued"`
	LastOperation string `json:"lastOp,omitempty"`
}

func (s listedSession) Render(page *output.Page) {
	page.Row(s.ID.String(), s.Client, s.Server, s.Since.String(), formatMillis(s.Timeout),
		strconv.FormatInt(s.Requests, 10), figureCell(page, s.Watches).Text)
}

type sessionTable []listedSession

func (t sessionTable) Render(page *output.Page) {
	if len(t) == 0 {
		return
	}
	headings := []string{"SESSION", "CLIENT", "SERVER", "SINCE", "REQS"}
	withWatches := slices.ContainsFunc(t, func(s listedSession) bool { return s.Watches != nil })
	if withWatches {
		headings = append(headings, "WATCHES")
	}
	var rows [][]output.Cell
	for _, s := range t {
		row := output.Cells(s.ID.String(), s.Client, s.Server)
		row = append(row, output.Cell{Text: page.Age(s.Since), Right: true}, figureCell(page, &s.Requests))
		if withWatches {
			row = append(row, figureCell(page, s.Watches))
		}
		if s.Ours {
			row[0].Style = output.Accent
			row = append(row, output.Cell{Text: "ours", Style: output.Faint})
		}
		rows = append(rows, row)
	}
	page.Table(headings, rows)
}
