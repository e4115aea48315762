package commands

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"zksh/internal/command"
	"zksh/internal/ensemble"
	"zksh/internal/output"
	"zksh/internal/znode"
)

func init() {
	declare(command.Command{
		Name: "ensemble", Family: command.Servers, Needs: znode.Live,
		Summary: "show each server's role and load, and judge the quorum",
		Detail: "Asks all members at once, those that -server leaves out included. It needs only the word srvr, and works without a quorum. " +
			"It opens and closes a session on each, to see a write commit. " +
			"The status is 0 if every server serves, 1 if the ensemble is degraded or its state is unknown, and 69 if none takes writes. " +
			"With --check it is that of a monitoring plugin: 0 healthy, 1 degraded, unknown or past a threshold, 2 no quorum or no answer, 3 wrong usage.",
		Flags: []command.Flag{
			{Long: "listed", Help: "ask only the hosts of -server"},
			{Long: "verify", Help: "read every member's tree, and name the nodes that differ"},
			{Long: "rate", With: "verify", Takes: positiveValue, Help: "with --verify, compare at most N nodes a second"},
			{Long: "check", Help: "print one line with performance data, for a monitor"},
			{Long: "max-lag", With: "check", Takes: countValue, Help: "with --check, warn if a server is more transactions behind"},
			{Long: "max-latency", With: "check", Takes: command.Value{Name: "D", Kind: command.Duration}, Help: "with --check, warn if a server's average latency is longer"},
			{Long: "max-queued", With: "check", Takes: countValue, Help: "with --check, warn if a server has more requests waiting"},
		},
		Exclusive: [][]string{{"verify", "check"}},
		Examples:  []string{"ensemble", "ensemble --json", "ensemble --verify", "ensemble --check --max-lag 1000 --max-latency 50ms"},
		Run:       runEnsemble,
	})
}

// verdicts holds the status of each verdict, without and with --check.
// A plugin's status 3 is kept for wrong usage, so a state that is not known is a warning.
var verdicts = map[ensemble.Verdict]struct{ status, checkStatus int }{
	ensemble.Healthy:   {0, 0},
	ensemble.Degraded:  {command.StatusRefused, 1},
	ensemble.Undecided: {command.StatusRefused, 1},
	ensemble.NoQuorum:  {command.StatusUnavailable, 2},
	ensemble.NoAnswer:  {command.StatusUnavailable, 2},
}

func runEnsemble(ctx context.Context, call *command.Call) error {
	var survey ensemble.Survey
	err := askServers(ctx, call, func() {
		if call.Has("listed") {
			survey = ensemble.AskListed(ctx, call.Session().Config())
		} else {
			survey = ensemble.AskMembers(ctx, call.Session())
		}
		if !call.Has("verify") {
			survey.CheckWrites(ctx, call.Session())
		}
	})
	switch {
	case err != nil:
		return err
	case call.Has("check"):
		return checkEnsemble(ctx, call, survey)
	case call.Has("verify"):
		return verifyEnsemble(ctx, call, survey)
	}
	record := healthOf(survey)
	return printWithStatus(call, record, verdicts[record.Verdict].status)
}

// printWithStatus prints a record that gives the reason for the status.
func printWithStatus(call *command.Call, record output.Record, status int) error {
	if err := call.Out.ToStdout(record); err != nil || status == 0 {
		return err
	}
	return command.Exit(status)
}

// askServers runs ask, whose servers each report their own failure. After an
// interruption they would all look unreachable, so the answers must then be dropped.
func askServers(ctx context.Context, call *command.Call, ask func()) error {
	call.Terminal.Status("Asking the servers…")
	defer call.Terminal.Status("")
	ask()
	return context.Cause(ctx)
}

type healthRecord struct {
	Verdict ensemble.Verdict `json:"verdict"`
	Reason  string           `json:"reason"`
	Spare   *int             `json:"spare"`
	Servers []serverHealth   `json:"servers"`
}

type serverHealth struct {
	ID      *int64        `json:"id"`
	Address string        `json:"server"`
	Role    ensemble.Role `json:"role"`
	Error   string        `json:"error,omitempty"`
	*ensemble.Stats
}

func healthOf(survey ensemble.Survey) healthRecord {
	var record healthRecord
	record.Verdict, record.Reason = survey.Judge()
	if spare, known := survey.Spare(); known {
		record.Spare = &spare
	}
	for _, server := range survey.Servers {
		record.Servers = append(record.Servers, serverHealthOf(server))
	}
	return record
}

func serverHealthOf(server ensemble.Server) serverHealth {
	health := serverHealth{Address: server.Address, Role: server.Role, Stats: server.Stats}
	if server.Member != nil {
		health.ID = &server.Member.ID
	}
	if server.Err != nil {
		health.Error = server.Err.Error()
	}
	return health
}

// Render gives a terminal two tables, since one would not fit 80 columns.
func (h healthRecord) Render(page *output.Page) {
	var states, loads [][]output.Cell
	for _, server := range h.Servers {
		state := server.stateCells(page)
		load := server.loadCells(page)
		if !page.Terminal {
			state = slices.Concat(state, load, output.Cells(server.Error))
		} else if server.Stats != nil {
			loads = append(loads, slices.Concat(state[:2], load))
		}
		states = append(states, state)
	}
	page.Table([]string{"ID", "SERVER", "ROLE", "ZXID", "LAG", "VERSION"}, states)
	if page.Terminal {
		page.End()
		if len(loads) > 0 {
			page.Table([]string{"ID", "SERVER", "AVG MS", "MAX MS", "QUEUED", "CONNS", "NODES", "WATCHES"}, loads)
			page.End()
		}
		h.renderNotes(page)
	}
	page.Put(h.Verdict.Style(), string(h.Verdict)).Line(": " + h.Reason)
}

func (h healthRecord) renderNotes(page *output.Page) {
	uncounted := false
	for _, server := range h.Servers {
		if server.Stats == nil {
			page.Line(server.Address + ": " + server.Error)
		} else if server.Watches == nil {
			uncounted = true
		}
	}
	if uncounted {
		page.Put(output.Faint, "To count watches, use --admin, or add mntr to 4lw.commands.whitelist.").End()
	}
}

func (s serverHealth) stateCells(page *output.Page) []output.Cell {
	cells := []output.Cell{figureCell(page, s.ID), {Text: s.Address}, roleCell(s.Role)}
	if s.Stats == nil {
		return append(cells, output.Cell{Text: "-"}, figureCell(page, nil), output.Cell{Text: "-"})
	}
	return append(cells, output.Cell{Text: s.Zxid.String()}, figureCell(page, s.Lag), output.Cell{Text: s.Version})
}

func (s serverHealth) loadCells(page *output.Page) []output.Cell {
	if s.Stats == nil {
		return slices.Repeat([]output.Cell{figureCell(page, nil)}, 6)
	}
	return []output.Cell{
		{Text: fmt.Sprintf("%.1f", s.Latency.Average), Right: true}, {Text: fmt.Sprintf("%.0f", s.Latency.Max), Right: true},
		figureCell(page, &s.Outstanding), figureCell(page, s.Connections), figureCell(page, &s.Nodes), figureCell(page, s.Watches),
	}
}

func roleCell(role ensemble.Role) output.Cell {
	return output.Cell{Text: string(role), Style: role.Style()}
}

// figureCell shows a dash for a figure that is not known.
func figureCell(page *output.Page, figure *int64) output.Cell {
	cell := output.Cell{Text: "-", Right: true}
	if figure != nil && page.Terminal {
		cell.Text = output.Comma(*figure)
	} else if figure != nil {
		cell.Text = strconv.FormatInt(*figure, 10)
	}
	return cell
}
