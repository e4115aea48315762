package commands

import (
	"context"
	"strconv"

	"zksh/internal/command"
	"zksh/internal/datadir"
	"zksh/internal/output"
	"zksh/internal/znode"
)

// sessionRangeFlags make sessions read the logs.
var sessionRangeFlags = []command.Flag{
	{Long: "since", Needs: znode.History, LoadsNoTree: true, Takes: command.MomentValue, Help: "on data files: every session that was open at some time since then, and how it ended"},
	{Long: "until", With: "since", Takes: command.MomentValue, Help: "and only up to that moment"},
}

// listPastSessions is sessions --since.
func listPastSessions(ctx context.Context, call *command.Call) error {
	within, err := command.ReadRange(ctx, call)
	if err != nil {
		return err
	}
	done := whileReading(call)
	lives, err := call.DataFiles().Lives(ctx, within)
	done()
	if err != nil {
		return err
	}
	var table pastSessions
	for _, life := range lives {
		table = append(table, pastSessionOf(life))
	}
	if err := output.TableToStdout(call.Out, table); err != nil {
		return err
	}
	if len(table) == 0 && len(within.Gaps) == 0 && call.Out.Readable() {
		call.Out.InfoToStderr(output.Faint, "The logs show no session in that range.")
	}
	return command.ReportRange(call.Out, within)
}

// pastSession has null for what the logs do not show.
type pastSession struct {
	sessionInFiles
	Started *output.Time `json:"started"`
	Ended   *output.Time `json:"ended"`
	End     *string      `json:"end"`
	Writes  int          `json:"writes"`
	Refused int          `json:"refused"`
}

func pastSessionOf(life datadir.Life) pastSession {
	s := pastSession{
		sessionInFiles: sessionInFilesOf(life.Session),
		Started:        timeOfMoment(life.Start), Ended: timeOfMoment(life.End), Writes: life.Writes, Refused: life.Refused,
	}
	switch {
	case life.Expired:
		s.End = new("expired")
	case life.End != nil:
		s.End = new("closed")
	case life.GoneBy == 0:
		s.End = new("open")
	}
	return s
}

func timeOfMoment(moment *datadir.Moment) *output.Time {
	if moment == nil {
		return nil
	}
	return &output.Time{Time: moment.Time}
}

// spellLogged is a dash for a time that the logs lack.
func spellLogged(moment *output.Time, forPeople bool) string {
	switch {
	case moment == nil:
		return "-"
	case forPeople:
		return moment.Format("Jan 2 15:04:05")
	}
	return moment.String()
}

func (s pastSession) Render(page *output.Page) { pastSessions{s}.Render(page) }

type pastSessions []pastSession

func (t pastSessions) Render(page *output.Page) {
	var rows [][]output.Cell
	for _, s := range t {
		end := output.Cell{Text: "unknown"}
		if s.End != nil {
			end.Text = *s.End
		}
		if end.Text == "expired" {
			end.Style = output.Bad
		}
		rows = append(rows, []output.Cell{
			{Text: s.ID.String()}, {Text: spellLogged(s.Started, page.Terminal)}, {Text: spellLogged(s.Ended, page.Terminal)}, end,
			{Text: strconv.Itoa(s.Writes), Right: true}, {Text: strconv.Itoa(s.Refused), Right: true}, {Text: s.Client},
		})
	}
	page.Table([]string{"SESSION", "STARTED", "ENDED", "END", "WRITES", "REFUSED"}, rows)
}
