package commands

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"zksh/internal/command"
	"zksh/internal/ensemble"
	"zksh/internal/output"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// listWatchers is watches with a PATH.
func listWatchers(ctx context.Context, call *command.Call) error {
	if call.Reader().Lacks().Has(znode.Live) {
		return command.Refuse("Unavailable", "", "watches PATH needs a live server, since files hold no watches. connect goes back to a server.")
	}
	live := call.Session()
	var survey ensemble.Survey
	if err := askServers(ctx, call, func() { survey = ensemble.AskMembers(ctx, live) }); err != nil {
		return err
	}
	if err := confirmManyWatches(ctx, call, survey); err != nil {
		return err
	}
	var list ensemble.WatchList
	var clients ensemble.ClientList
	err := askServers(ctx, call, func() {
		list = survey.ListWatches(ctx, live, math.MaxInt64)
		clients = survey.ListClients(ctx, live.Config())
	})
	if err != nil {
		return err
	}
	if !list.AnyAnswered {
		return showAnswers(call, "wchp", list.Failures)
	}

	path := call.Path(0)
	var table watcherTable
	for _, watch := range list.Watches {
		if watch.Path == path || call.Has("recursive") && zpath.Within(watch.Path, path) {
			table = append(table, watcherOf(watch, clients, live.Status().ID))
		}
	}
	if err := output.TableToStdout(call.Out, table); err != nil {
		return err
	}
	call.Out.InfoToStderr(output.Normal, table.summary(ctx, call))
	noteUnlistedWatches(call, list)
	if slices.ContainsFunc(table, func(w watcherRecord) bool { return w.Client == nil }) && clients.Err() != nil {
		reason, _, _ := strings.Cut(clients.Err().Error(), "\n")
		call.Out.WarnToStderr("Some clients are not known: " + reason + ".")
	}
	if list.Partial != nil {
		call.Out.WarnToStderr(list.Partial.Error() + ".")
	}
	return showAnswers(call, "wchp", list.Unanswered())
}

// confirmManyWatches refuses where nobody can be asked, since the request can harm the server's clients.
func confirmManyWatches(ctx context.Context, call *command.Call, survey ensemble.Survey) error {
	server, count := survey.MostWatches()
	if count <= ensemble.ManyWatches || call.SaidYes() {
		return nil
	}
	cost := fmt.Sprintf("%s has %s watches. It can only list them all, and its clients may have to wait meanwhile.", server, output.Comma(count))
	if call.Asks() {
		return call.Confirm(ctx, cost+" Go on?")
	}
	return command.WithHint(command.Refuse("TooManyWatches", "", cost), "Add --yes to ask for the list.")
}

// noteUnlistedWatches says who else may see a change.
func noteUnlistedWatches(call *command.Call, list ensemble.WatchList) {
	var ancestors []string
	for path := call.Path(0); path != zpath.Root; {
		path = zpath.Parent(path)
		if watches := list.On(path); len(watches) > 0 {
			ancestors = append(ancestors, fmt.Sprintf("%d on %s", len(watches), path))
		}
	}
	if len(list.AboveChroot) > 0 {
		ancestors = append(ancestors, fmt.Sprintf("%d above the chroot", len(list.AboveChroot)))
	}
	if len(ancestors) > 0 {
		call.Out.InfoToStderr(output.Caution, "Watches further up see it too if they are recursive, which servers do not tell: "+strings.Join(ancestors, ", ")+".")
	}
	call.Out.InfoToStderr(output.Faint, "Servers do not list watches on children, such as ls -w sets.")
}

type watcherRecord struct {
	Path    string     `json:"path"`
	Session output.Hex `json:"session"`
	// Client is nil if the servers do not tell it.
	Client *string `json:"client"`
	Server string  `json:"server"`
	Ours   bool    `json:"ours"`
}

func watcherOf(watch ensemble.Watch, clients ensemble.ClientList, ourSession int64) watcherRecord {
	record := watcherRecord{Path: watch.Path, Session: output.Hex(watch.SessionID), Server: watch.Server, Ours: watch.SessionID == ourSession}
	if client, _ := clients.Find(watch.SessionID); client != nil {
		record.Client = &client.Address
	}
	return record
}

func (w watcherRecord) fields() []string {
	client := "-"
	if w.Client != nil {
		client = *w.Client
	}
	return []string{w.Path, w.Session.String(), client, w.Server}
}

func (w watcherRecord) Render(page *output.Page) { page.Row(w.fields()...) }

type watcherTable []watcherRecord

func (t watcherTable) Render(page *output.Page) {
	if len(t) == 0 {
		return
	}
	var rows [][]output.Cell
	for _, w := range t {
		row := output.Cells(w.fields()...)
		if w.Ours {
			row = append(row, output.Cell{Text: "ours", Style: output.Faint})
		}
		rows = append(rows, row)
	}
	page.Table([]string{"PATH", "SESSION", "CLIENT", "SERVER"}, rows)
}

// summary also tells a mistyped path from a node that nobody watches.
func (t watcherTable) summary(ctx context.Context, call *command.Call) string {
	path := call.Path(0)
	place := "on " + path
	if call.Has("recursive") {
		place = "at or below " + path
	}
	if len(t) > 0 {
		sessions := map[output.Hex]bool{}
		for _, w := range t {
			sessions[w.Session] = true
		}
		return output.Count(len(sessions), "session has", "sessions have") + " a watch " + place + "."
	}
	summary := "No watch is listed " + place + "."
	if _, err := call.Session().Read(ctx, znode.ReadStat, path); errors.Is(err, znode.NoNode) {
		summary += " That node does not exist."
	}
	return summary
}
