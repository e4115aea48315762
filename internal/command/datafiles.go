package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"zksh/internal/datadir"
	"zksh/internal/output"
)

// MomentValue is a WHEN on data files.
var MomentValue = Value{Name: "WHEN", Suggest: func(*Env) []string { return []string{"latest"} }}

// UncommittedTail is the caution for the end of the log of an ensemble's member.
const UncommittedTail = "The last transactions of a member's log may be uncommitted if it had no quorum."

// DataFiles returns the reader over a server's data files, or nil if none are open.
func (e *Env) DataFiles() *datadir.Reader {
	if connection := e.Connection(); connection != nil {
		reader, _ := connection.Files.(*datadir.Reader)
		return reader
	}
	return nil
}

// LoadsNoTree reports whether the call can start before data files are replayed.
func (w *Words) LoadsNoTree() bool {
	return w.Command.LoadsNoTree || slices.ContainsFunc(w.flags, func(given givenFlag) bool { return given.LoadsNoTree })
}

// MoveTo moves a reader to a typed WHEN. A refusal names the nearest moments.
func MoveTo(ctx context.Context, reader *datadir.Reader, text string) (datadir.Moment, error) {
	when, err := ParseMoment(text, reader.End(ctx))
	if err != nil {
		return datadir.Moment{}, Refuse("Usage", "", err.Error())
	}
	moment, err := reader.Move(ctx, when)
	return moment, explainNotCovered(err)
}

func explainNotCovered(err error) error {
	refusal, ok := errors.AsType[*datadir.NotCovered](err)
	if !ok {
		return err
	}
	failure := Refuse("NotCovered", "", refusal.Error())
	var nearest []string
	for _, moment := range refusal.Nearest {
		nearest = append(nearest, moment.String())
	}
	switch {
	case len(nearest) > 0:
		failure.addHint("Nearest: " + strings.Join(nearest, " and ") + ".")
	case refusal.HasFuzzy:
		failure.addHint(`Open the logs too. Without them, "at fuzzy" shows the snapshot as it was saved.`)
	}
	if refusal.Flawed {
		failure.addHint(UncheckedHint)
	}
	return failure
}

// UncheckedHint is the way past damage.
const UncheckedHint = "To replay past the flaw, open the files with --unchecked."

const unchecked = "Unchecked: holes, damage and mismatches are passed over, so the server may never have had this state."

// SpellTime names the zone too, since the operator's may not be the server's.
func SpellTime(moment time.Time) string { return moment.Local().Format("2006-01-02 15:04:05 MST") }

// WarnOfMoment says what a time has led to, and what the files cannot vouch for at that moment.
func WarnOfMoment(out output.Printer, moment datadir.Moment) {
	if !moment.Asked.IsZero() {
		out.InfoToStderr(output.Faint, "At "+SpellTime(moment.Asked)+" the last transaction was "+moment.String()+".")
	}
	if moment.ClockFault != "" {
		out.WarnToStderr(moment.ClockFault)
	}
	switch {
	case moment.Fuzzy:
		out.WarnToStderr("This is the snapshot as it was saved. It may mix older and newer states.")
	case moment.Unchecked:
		out.WarnToStderr(unchecked)
	case moment.Checked || moment.Zxid == 0:
	case moment.ForeignDigests:
		out.InfoToStderr(output.Faint, "Not checked: "+ForeignDigests+".")
	default:
		out.InfoToStderr(output.Faint, "Not checked: the files have no digest for "+moment.Zxid.String()+".")
	}
	if moment.Tail {
		out.InfoToStderr(output.Faint, UncommittedTail)
	}
}

// ForeignDigests explains Moment.ForeignDigests.
const ForeignDigests = "the digests in the log are of a leader whose tree differs from this member's, or in an unknown charset"

// ReadRange is ParseRange for an answer from the logs. It refuses a range that is reversed, or that they do not reach.
// With --follow they may reach it later.
func ReadRange(ctx context.Context, call *Call) (datadir.Range, error) {
	files := call.DataFiles()
	if err := files.Refresh(ctx); err != nil {
		return datadir.Range{}, err
	}
	since, until, err := ParseRange(ctx, call)
	if err != nil {
		return datadir.Range{}, err
	}
	within, err := files.Range(ctx, since, until)
	if err != nil {
		return within, err
	}
	if within.Reversed() {
		return within, call.Usagef("--until %s comes before --since %s", call.Text("until"), call.Text("since"))
	}
	logged := within.Logged
	mayBeReached := call.Has("follow") && within.Last > logged.Last.Zxid
	switch {
	case mayBeReached || !within.OutsideLogs():
		return within, nil
	case logged.Last.Zxid == 0:
		return within, WithHint(Refuse("NoLog", "", "The open files hold no transactions."), "If the server has a dataLogDir, open that too.")
	}
	return within, Refuse("NotCovered", "", fmt.Sprintf("The logs do not reach that range. They begin at %v and end at %v.", logged.First, logged.Last))
}

// ParseRange reads --since and --until, and says what their times have led to. A flag that is not given is nil.
func ParseRange(ctx context.Context, call *Call) (since, until *datadir.When, err error) {
	files := call.DataFiles()
	end := files.End(ctx)
	dayStart := end.Add(-12 * time.Hour)
	if since, err = parseBound(call, "since", end, dayStart); err != nil {
		return nil, nil, err
	}
	if since != nil && call.Has("until") {
		if start := files.TimeOf(ctx, *since); !start.IsZero() {
			dayStart = start.Add(-time.Nanosecond)
		}
	}
	if until, err = parseBound(call, "until", end, dayStart); err != nil {
		return nil, nil, err
	}
	isTime := func(when *datadir.When) bool { return when != nil && when.Kind == datadir.AtTime }
	switch {
	case isTime(since) && isTime(until):
		call.Out.InfoToStderr(output.Faint, "From "+SpellTime(since.Time)+" to "+SpellTime(until.Time)+".")
	case isTime(since):
		call.Out.InfoToStderr(output.Faint, "From "+SpellTime(since.Time)+".")
	case isTime(until):
		call.Out.InfoToStderr(output.Faint, "Up to "+SpellTime(until.Time)+".")
	}
	return since, until, nil
}

func parseBound(call *Call, flag string, end, dayStart time.Time) (*datadir.When, error) {
	if !call.Has(flag) {
		return nil, nil
	}
	when, err := ParseMomentAfter(call.Text(flag), end, dayStart)
	if err != nil {
		return nil, call.Usagef("--%s: %v", flag, err)
	}
	if when.Kind == datadir.Fuzzy {
		return nil, call.Usagef("--%s needs an exact moment", flag)
	}
	return &when, nil
}

// RangeNotices lists what the logs cannot vouch for in a range.
func RangeNotices(within datadir.Range) []output.Notice {
	var notices []output.Notice
	warn := func(message string) {
		notices = append(notices, output.Notice{Kind: "warning", Message: message, Style: output.Caution})
	}
	inform := func(message string) {
		notices = append(notices, output.Notice{Kind: "info", Message: message, Style: output.Faint})
	}
	if within.StartsEarlier {
		warn("The logs begin only at " + within.Logged.First.String() + ".")
	}
	for _, gap := range within.Gaps {
		warn(gap.Message)
	}
	for _, caution := range within.Cautions {
		warn(caution)
	}
	if within.Unchecked {
		warn(unchecked)
	}
	if within.EndsLater {
		inform("The logs end at " + within.Logged.Last.String() + ".")
	}
	if within.Tail {
		inform(UncommittedTail)
	}
	return notices
}

// ReportRange ends an answer from the logs. It prints the range's notices, and returns its status.
func ReportRange(out output.Printer, within datadir.Range) error {
	for _, notice := range RangeNotices(within) {
		out.ToStderr(notice)
	}
	return RangeStatus(within)
}

// RangeStatus is 1 if a gap may hide a part of the answer.
func RangeStatus(within datadir.Range) error {
	if len(within.Gaps) > 0 && !within.Unchecked {
		return Exit(StatusRefused)
	}
	return nil
}
