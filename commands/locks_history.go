package commands

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"zksh/internal/command"
	"zksh/internal/datadir"
	"zksh/internal/lock"
	"zksh/internal/output"
	"zksh/internal/value"
	"zksh/internal/zpath"
)

// showLockHistory is locks --since.
func showLockHistory(ctx context.Context, call *command.Call) error {
	if !call.HasArg(0) && !call.Has("R") {
		return call.Missing("PATH")
	}
	pattern, err := loggedPattern(ctx, call)
	if err != nil {
		return err
	}
	scope := lock.Scope{Root: call.Path(0), Recursive: call.Has("R")}
	if pattern != "" {
		parsed, err := zpath.ParsePattern(pattern)
		if err != nil {
			return err
		}
		scope.Root, scope.Match = parsed.Root(), parsed.Matches
	}
	within, err := command.ReadRange(ctx, call)
	if err != nil {
		return err
	}
	history := lock.History{Files: call.DataFiles().Files, Scope: scope, Range: within, Warn: call.Out.WarnToStderr}
	var digest turnDigest
	ranks := turnRanking{byData: call.Text("by") == "data", rows: map[string]*turnRank{}}
	list := turnList{withPath: scope.Recursive || pattern != "", work: &treeWork{call: call}}
	ranked := call.Has("by")
	err = history.Turns(ctx, func(turn *lock.Turn) error {
		digest.add(turn)
		if ranked {
			ranks.add(turn)
			return nil
		}
		return list.add(turn)
	})
	if err != nil {
		return err
	}
	if err := list.work.print(); err != nil {
		return err
	}
	if ranked {
		if err := output.TableToStdout(call.Out, ranks.sorted()); err != nil {
			return err
		}
	}
	if err := digest.showTimeline(call.Out, ranked); err != nil {
		return err
	}
	status := command.ReportRange(call.Out, within)
	if digest.turns == 0 && status == nil {
		return explainNoTurns(ctx, call, scope)
	}
	digest.conclude(call.Out)
	return status
}

// explainNoTurns fails for a path that the files have never had, since that is likely a typo.
func explainNoTurns(ctx context.Context, call *command.Call, scope lock.Scope) error {
	known, err := call.DataFiles().Knows(ctx, datadir.Query{Path: scope.Root, Recursive: true})
	if err != nil {
		return err
	}
	if !known {
		return command.Refuse("NoNode", scope.Root, "The files have no trace of "+scope.Root+".")
	}
	message := "Nobody held or awaited a lock at " + call.Path(0) + " in that time."
	if !scope.Recursive {
		message += " -R covers the locks further down."
	}
	call.Out.InfoToStderr(output.Normal, message)
	return nil
}

type turnRecord struct {
	Path     string          `json:"path"`
	Node     string          `json:"node"`
	Kind     lock.Kind       `json:"kind"`
	Recipe   lock.Recipe     `json:"recipe"`
	Session  *output.Hex     `json:"session"`
	Client   string          `json:"client,omitempty"`
	Data     *string         `json:"data"`
	Encoding output.Encoding `json:"encoding"`
	Queued   *output.Time    `json:"queued"`
	Granted  *output.Time    `json:"granted"`
	Ended    *output.Time    `json:"ended"`
	WaitMs   *int64          `json:"waitMs"`
	HoldMs   *int64          `json:"holdMs"`
	End      *lock.Ending    `json:"end"`
	BrokenBy *output.Hex     `json:"brokenBy"`
	Held     bool            `json:"held"`
	Gap      lock.Gap        `json:"gap,omitempty"`
	Unsure   bool            `json:"unsure,omitempty"`
}

func turnRecordOf(t *lock.Turn) turnRecord {
	encoding := output.EncodingFor(t.Data)
	record := turnRecord{
		Path: t.Path, Node: t.Name, Kind: t.Kind, Recipe: t.Recipe, Session: sessionIfKnown(t.Session), Client: t.Client,
		Data: encoding.Encode(t.Data), Encoding: encoding,
		Queued: timeIfKnown(t.Queued), Granted: timeIfKnown(t.Granted), Ended: timeIfKnown(t.Ended),
		WaitMs: millisIfKnown(t.Wait()), HoldMs: millisIfKnown(t.Hold()),
		BrokenBy: sessionIfKnown(t.BrokenBy), Held: t.Held, Gap: t.Gap, Unsure: t.Unsure,
	}
	if t.End != "" {
		record.End = &t.End
	}
	return record
}

func sessionIfKnown(id int64) *output.Hex {
	if id == 0 {
		return nil
	}
	return new(output.Hex(id))
}

func millisIfKnown(d time.Duration, known bool) *int64 {
	if !known {
		return nil
	}
	return new(d.Milliseconds())
}

// turnRow is a turn as it is printed.
type turnRow struct {
	// turnRecord is filled for JSON only.
	*turnRecord
	turn *lock.Turn
	// On a terminal, day goes above it with the headings, and then path. Each is "" unless it has changed.
	day, path string
}

func (r turnRow) Render(page *output.Page) {
	if page.Terminal {
		r.renderReadable(page)
		return
	}
	t := r.turn
	moment := func(at time.Time) string {
		if at.IsZero() {
			return "-"
		}
		return output.Time{Time: at}.String()
	}
	millis := func(d time.Duration, known bool) string {
		if !known {
			return "-"
		}
		return strconv.FormatInt(d.Milliseconds(), 10)
	}
	page.Row(t.Path, t.Name, sessionText(t.Session, "-"), moment(t.Queued), moment(t.Granted), moment(t.Ended), millis(t.Wait()), millis(t.Hold()),
		cmp.Or(string(t.End), "-"), sessionText(t.BrokenBy, "-"), cmp.Or(string(t.Gap), "-"), string(t.Data))
}

func sessionText(id int64, unknown string) string {
	if id == 0 {
		return unknown
	}
	return output.Hex(id).String()
}

// turnColumns have fixed widths, so that a long history is printed as it is read.
const turnColumns = "%-12s  %7s  %7s  "

var endingStyles = map[lock.Ending]output.Style{lock.Expired: output.Bad, lock.Broken: output.Bad, lock.Open: output.Caution, lock.GaveUp: output.Faint}

var gapNotes = map[lock.Gap]string{lock.BeforeLogs: "began before the logs", lock.Hole: "spans a hole in the logs"}

func (r turnRow) renderReadable(page *output.Page) {
	t := r.turn
	if r.day != "" {
		page.Put(output.Faint, fmt.Sprintf(turnColumns+"%-8s  %-18s  %s", r.day, "WAITED", "HELD", "END", "SESSION", "DATA")).End()
	}
	if r.path != "" {
		page.Put(output.Accent, r.path).End()
	}
	queued, wait := "?", "?"
	if !t.Queued.IsZero() {
		queued = t.Queued.Format(clockWithMillis)
	}
	if length, known := t.Wait(); known {
		wait = formatSpan(length)
	}
	page.Put(output.Normal, fmt.Sprintf(turnColumns, queued, wait, describeHold(t)))
	page.Put(endingStyles[t.End], fmt.Sprintf("%-8s  ", cmp.Or(string(t.End), "?")))
	page.Put(output.Normal, fmt.Sprintf("%-18s  ", sessionText(t.Session, "?")))
	if t.Kind == lock.Read || t.Kind == lock.Write {
		page.Put(output.Faint, string(t.Kind)+" ")
	}
	page.Put(output.Normal, briefTurnData(t, max(page.Width-60, 40)))
	page.End()
	var notes []string
	if t.BrokenBy != 0 {
		notes = append(notes, "broken by session "+output.Hex(t.BrokenBy).String())
	}
	if t.Gap != "" {
		notes = append(notes, gapNotes[t.Gap])
	}
	if len(notes) > 0 {
		page.Put(output.Caution, "  "+strings.Join(notes, "; ")).End()
	}
}

func describeHold(t *lock.Turn) string {
	text := "-"
	if length, known := t.Hold(); known {
		text = formatSpan(length)
	} else if t.Held {
		text = ">" + formatSpan(t.SeenHold())
	}
	if t.Unsure {
		text += "?"
	}
	return text
}

func briefTurnData(t *lock.Turn, width int) string {
	switch {
	case t.Queued.IsZero():
		return "?"
	case t.Summary() != "":
		return value.Brief([]byte(t.Summary()), width)
	}
	return value.Brief(t.Data, width)
}

// turnList prints turns in bulk.
type turnList struct {
	withPath bool
	work     *treeWork
	// day and path are those of the last headings on a terminal.
	day, path string
}

func (l *turnList) add(turn *lock.Turn) error {
	const rowBytes = 200
	out := l.work.call.Out
	row := turnRow{turn: turn}
	if out.JSON {
		row.turnRecord = new(turnRecordOf(turn))
	}
	if out.Readable() {
		day := "QUEUED"
		if !turn.Queued.IsZero() {
			day = turn.Queued.Format(time.DateOnly)
		}
		if day != l.day {
			l.day, row.day = day, day
		}
		if l.withPath && turn.Path != l.path {
			l.path, row.path = turn.Path, turn.Path
		}
	}
	return l.work.emit(row, rowBytes+len(turn.Data))
}
