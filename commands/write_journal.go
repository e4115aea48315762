package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"zksh/internal/change"
	"zksh/internal/command"
	"zksh/internal/history"
	"zksh/internal/journal"
	"zksh/internal/output"
	"zksh/internal/session"
	"zksh/internal/znode"
)

func openJournal() (journal.Journal, error) {
	dir, err := history.StatePath("journal")
	return journal.Journal{Dir: dir}, err
}

// savedEntry is what the journal has of a write. Its id is 0 if that is nothing.
type savedEntry struct {
	id int
	// hasDeleted means that undo can bring back a deleted node.
	hasDeleted bool
}

// isJournalled reports whether what the write replaces is saved. An undo always is.
func (r *runner) isJournalled() bool {
	return r.call.Command.Irreversible == "" && (r.call.Connection().Journal || r.undoes != 0)
}

// apply carries out the plan, through the journal if that is on.
func (r *runner) apply(ctx context.Context) (saved savedEntry, err error) {
	s := cmp.Or(r.through, r.site.Session)
	if !r.isJournalled() {
		r.done, err = r.Apply(ctx, s)
		if r.call.Connection().Journal && (err == nil || znode.Uncertain(err) || r.done != change.Outcome{}) {
			// An entry keeps a later undo from passing over the command in silence.
			r.noteInJournal(ctx, s, journal.Header{Command: r.call.Spelled(), Irreversible: r.call.Command.Irreversible})
		}
		return saved, err
	}
	header := journal.Header{Command: r.call.Spelled()}
	if r.undoes != 0 {
		header = undoHeader(r.undoes)
	}
	defer r.site.AllowBorrowing()()
	j, _ := openJournal() // without a folder, the first write says that nothing can be saved
	recorder := j.Record(s, header, r.allowUnsaved)
	r.done, err = r.Apply(ctx, recorder)
	if err == nil && r.undoes != 0 {
		r.warnUnlessNoted(ctx, recorder.Note(ctx))
	}
	saved.id, saved.hasDeleted = recorder.Close(ctx, err == nil)
	return saved, err
}

// noteInJournal makes an entry that has no writes.
func (w *treeWork) noteInJournal(ctx context.Context, s *session.Session, header journal.Header) (id int) {
	j, _ := openJournal() // Note says if there is no folder
	recorder := j.Record(s, header, nil)
	w.warnUnlessNoted(ctx, recorder.Note(ctx))
	id, _ = recorder.Close(ctx, true)
	return id
}

func (w *treeWork) warnUnlessNoted(ctx context.Context, err error) {
	if err != nil && !znode.Unreachable(err) && ctx.Err() == nil {
		w.warn(strings.TrimSuffix(err.Error(), ".") + ".")
	}
}

// findNoUndo returns the risk NoUndo if the old values are more than an entry takes.
func (r *runner) findNoUndo(ctx context.Context) (*change.Risk, error) {
	if r.shown {
		return nil, nil // an undo replaces about as much as its entry holds, and allowUnsaved stands behind this
	}
	if err := r.reviewAll(ctx); err != nil {
		return nil, err
	}
	replaced := r.review.Updated + r.review.Deleted
	room := journal.Room(r.review.Nodes())
	bytes, err := r.job.OldBytes(ctx, r.review, room)
	if err != nil || bytes <= room || replaced == 0 {
		return nil, err
	}
	return &change.Risk{
		Name: change.NoUndo, Path: r.call.Arg(0),
		Reason: fmt.Sprintf("The journal has no room for the %s that this replaces, so undo could not bring it back.", countNodes(replaced)),
		Advice: "export saves a tree of any size first.",
	}, nil
}

// allowUnsaved decides on a write whose old state turns out not to be saved. The prompt asks, and elsewhere there is a warning.
// A full journal is a risk, unless that has been accepted.
func (r *runner) allowUnsaved(ctx context.Context, reason journal.Reason) (err error) {
	r.progress.Done()
	replaces := r.outline.Updated+r.outline.Deleted > 0
	switch {
	case reason.NoRoom() && (r.acceptedNoUndo || allows(r.call, change.NoUndo)):
		r.warn(reason.Text)
	case reason.NoRoom() && replaces && r.judges(change.NoUndo):
		err = r.acceptRisks(ctx, change.Risk{Name: change.NoUndo, Path: r.call.Arg(0), Reason: reason.Text})
	default:
		r.warn(reason.Text)
		err = r.call.Confirm(ctx, "Go on all the same?")
	}
	// Earlier writes of the command may have been sent.
	if failure, ok := errors.AsType[*command.Failure](err); ok && failure.Name == "Declined" {
		failure.Message = "That write was not sent."
	} else if ok && failure.Name == "Risk" {
		failure.Hint = "That write was not sent. If it is meant, add --allow no-undo."
	}
	return err
}

func (r *runner) pointToUndo(saved savedEntry) {
	if !saved.hasDeleted || !r.call.AtPrompt() || r.undoes != 0 {
		return
	}
	hint := "undo takes this back."
	if r.site.name != "" {
		hint = fmt.Sprintf("After connect %s, undo %d takes this back.", r.site.name, saved.id)
	}
	r.call.Out.InfoToStderr(output.Faint, hint)
}
