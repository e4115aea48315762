package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"zksh/internal/change"
	"zksh/internal/command"
	"zksh/internal/journal"
	"zksh/internal/output"
	"zksh/internal/znode"
)

// undoing is the plan that takes back one entry. Its actions have paths as the operator sees them.
type undoing struct {
	w     *treeWork
	entry journal.Entry
	undo  *journal.Undo
	edits *change.Edits
}

func undoHeader(id int) journal.Header {
	return journal.Header{Undoes: id, Command: "undo " + strconv.Itoa(id)}
}

func planUndo(ctx context.Context, w *treeWork) (*write, error) {
	call := w.call
	if !w.Live() {
		return nil, command.Refuse("Unavailable", "", "undo needs a live server, and files are open. connect goes back to a server.")
	}
	entry, later, err := chooseEntry(ctx, call)
	if err != nil {
		return nil, err
	}
	call.Out.InfoToStderr(output.Strong, fmt.Sprintf("Command %d, %s ago: %s", entry.ID, output.Age(time.Since(entry.Time)), entry.Command))
	u := &undoing{w: w, entry: entry}
	if entry.Irreversible != "" {
		return nil, u.giveUp(ctx, entry.Irreversible)
	}
	if err := u.prepare(ctx, later); err != nil {
		return nil, err
	}
	u.warnOfLosses()
	hasLosses := len(u.undo.Lost)+len(u.undo.Foreign) > 0 || entry.Gap != ""
	if hasLosses && len(u.edits.OverBudget) == 0 {
		if review, err := change.ReviewOf(ctx, u, nil); err == nil && review.Empty() {
			return nil, u.giveUp(ctx, "none of what it replaced can be brought back")
		}
	}
	return &write{
		Plan: u, through: w.Session.Unrooted(), values: copiedValues,
		undoes: entry.ID, shown: true, insists: !call.HasArg(0),
		question: func(changes string, _ *change.Review) string { return "Undo it: " + changes + "?" },
		explain:  func(err error, done change.Outcome) error { return unfinished(err, done, "Run it again to finish.") },
		report:   u.report, preview: u.preview,
	}, nil
}

// prepare compares the entry with the ensemble, and plans the edits.
func (u *undoing) prepare(ctx context.Context, later []journal.Entry) (err error) {
	call := u.w.call
	// The journal's paths include the chroot, since a quota lies outside it.
	job := u.w.Job
	job.Session = job.Session.Unrooted()
	job.Reader = job.Session
	job.Problem = func(err error) { u.w.reportProblem(u.inChroot(err)) }
	if !call.Has("dry-run") {
		if err := job.Session.AwaitCommits(ctx); err != nil {
			return err
		}
	}
	u.undo, err = journal.Prepare(ctx, job, u.entry, later, call.Connection().DefaultACL)
	if errors.Is(err, journal.ErrBusy) {
		return refuseUndo("Command %d cannot be taken back yet: %v.", u.entry.ID, err)
	} else if err != nil {
		return err
	}
	u.w.atEnd(u.undo.Close)
	if err := u.settleConflicts(); err != nil {
		return err
	}
	u.edits, err = change.Job{Job: job}.PlanEdits(ctx, u.undo.Edits, keepOf(call))
	return err
}

// settleConflicts names the nodes that have changed since, and refuses unless a flag says what is to become of them.
func (u *undoing) settleConflicts() error {
	call, conflicts := u.w.call, u.undo.Conflicts
	listed := len(conflicts)
	if !call.Has("dry-run") && !call.Has("keep-changed") {
		listed = min(listed, shownActions)
	}
	for _, conflict := range conflicts[:listed] {
		record := plannedAction{Action: change.Conflict, Path: u.clientPath(conflict.Path), Reason: conflict.Text}
		_ = u.w.emit(record, len(record.Path)) // print returns its error
	}
	if err := u.w.print(); err != nil {
		return err
	}
	if more := len(conflicts) - listed; more > 0 {
		call.Out.InfoToStderr(output.Faint, "And "+output.Comma(more)+" more, which --dry-run lists.")
	}
	switch {
	case len(conflicts) == 0, call.Has("overwrite"):
		return nil
	case call.Has("keep-changed"):
		u.undo.KeepChanged()
		return nil
	}
	message := output.Count(len(conflicts), "node has", "nodes have") + " changed since. Nothing was written."
	hint := fmt.Sprintf("--keep-changed takes back only the rest. To replace that too: undo --overwrite %d", u.entry.ID)
	return command.WithHint(command.Refuse("Conflict", u.clientPath(conflicts[0].Path), message), hint)
}

func (u *undoing) warnOfLosses() {
	losses := slices.Concat(u.undo.Lost, u.undo.Foreign)
	for i, lost := range losses {
		if i == shownActions && !u.w.call.Has("dry-run") {
			u.w.warn(fmt.Sprintf("Nor can %d more, which undo --dry-run lists.", len(losses)-i))
			break
		}
		u.w.warn(u.clientPath(lost.Path) + " cannot be brought back as it was: " + lost.Text + ".")
	}
	if u.entry.Gap != "" {
		u.w.warn(fmt.Sprintf("Some of its writes were not saved: the journal has only %s. %s.", countNodes(u.entry.Nodes), u.entry.Gap))
	}
}

// giveUp is for a command that cannot be taken back. It must not block the way to those before it.
func (u *undoing) giveUp(ctx context.Context, why string) error {
	failure := command.Refuse("Irreversible", "", fmt.Sprintf("Command %d cannot be taken back: %s.", u.entry.ID, why))
	header := undoHeader(u.entry.ID)
	header.GaveUp = true
	if u.w.call.Has("dry-run") || u.w.noteInJournal(ctx, u.w.Session, header) == 0 {
		return failure
	}
	return command.WithHint(failure, "Nothing was written. The next undo goes to the command before it.")
}

func (u *undoing) clientPath(path string) string { return u.entry.Ensemble.ClientPath(path) }

// inChroot respells the path of a server's refusal as the operator sees it.
func (u *undoing) inChroot(err error) error {
	if refusal, ok := errors.AsType[*znode.Error](err); ok {
		refusal.Path = u.clientPath(refusal.Path)
	}
	return err
}

// Actions implements change.Plan.
func (u *undoing) Actions(ctx context.Context, visit func(change.Action) error) error {
	err := u.edits.Actions(ctx, func(action change.Action) error {
		action.Path = u.clientPath(action.Path)
		return visit(action)
	})
	for i := 0; i < len(u.undo.Ephemerals) && err == nil; i++ {
		err = visit(change.Action{Verb: change.Create, Path: u.clientPath(u.undo.Ephemerals[i].Path)})
	}
	return err
}

// Apply implements change.Plan. It fails unless the entry can count as taken back.
func (u *undoing) Apply(ctx context.Context, w znode.Writer) (change.Outcome, error) {
	done, err := u.edits.Apply(ctx, w)
	for i := 0; i < len(u.undo.Ephemerals) && err == nil; i++ {
		if _, err = znode.Write(ctx, w, znode.CreateStep(u.undo.Ephemerals[i])); err == nil {
			done.Created++
		}
	}
	switch {
	case err != nil:
		return done, u.inChroot(err)
	case u.w.problem != nil:
		return done, command.Refuse("Incomplete", "", "Not all of it was taken back.")
	}
	return done, u.nameLowCounters()
}

func (u *undoing) nameLowCounters() error {
	short := slices.Clone(u.edits.OverBudget)
	for i := range short {
		short[i].Path = u.clientPath(short[i].Path)
	}
	return u.w.nameLowCounters(short, fmt.Sprint("undo --exact ", u.entry.ID))
}

func (u *undoing) printSummary(summary planSummary) error {
	summary.Path = ""
	record := undoSummary{ID: summary.entry, Undone: u.entry.ID, planSummary: summary}
	if u.w.call.Has("keep-changed") {
		record.Kept = len(u.undo.Conflicts)
	}
	return u.w.call.Out.SummaryToStderr(record)
}

func (u *undoing) preview(summary planSummary) error {
	if err := u.printSummary(summary); err != nil {
		return err
	}
	return u.nameLowCounters()
}

func (u *undoing) report(summary planSummary) error {
	if err := u.printSummary(summary); err != nil || len(u.undo.Lost) == 0 && u.entry.Gap == "" {
		return err
	}
	return command.Refuse("Incomplete", "", "Not all of it could be brought back.")
}

type undoSummary struct {
	// ID is the undo's own.
	ID     int `json:"id,omitempty"`
	Undone int `json:"undone"`
	planSummary
	// Kept counts the nodes that have changed since, and stay so.
	Kept int `json:"kept,omitempty"`
}

func (s undoSummary) Render(page *output.Page) {
	if s.DryRun {
		page.Linef("Command %d: %s.", s.Undone, cmp.Or(s.changes(), "nothing to change"))
	} else {
		page.Linef("Took back command %d: %s.", s.Undone, cmp.Or(s.changes(), "nothing had to change"))
	}
	s.renderRaised(page)
	if s.Kept > 0 {
		page.Put(output.Caution, "Left alone: "+output.Count(s.Kept, "node that has", "nodes that have")+" changed since.").End()
		page.Put(output.Faint, fmt.Sprintf("To replace that too: undo --overwrite %d", s.Undone)).End()
	}
	if page.Terminal && s.ID != 0 && s.Created+s.Updated+s.Deleted > 0 {
		page.Put(output.Faint, fmt.Sprintf("To redo it: undo %d", s.ID)).End()
	}
}
