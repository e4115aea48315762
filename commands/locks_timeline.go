package commands

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"zksh/internal/lock"
	"zksh/internal/output"
)

// timelineRows is the most turns that a timeline shows.
const timelineRows = 12

// turnDigest keeps what the end of a history says, however many turns there are.
type turnDigest struct {
	turns  int
	unsure bool
	// first are the first turns, which are all of a short history.
	first []*lock.Turn
	// worst caused the most waiting, or else held longest. behind are the first who came to its lock while it was there.
	worst  *lock.Turn
	behind []*lock.Turn
}

func (d *turnDigest) add(turn *lock.Turn) {
	d.turns++
	d.unsure = d.unsure || turn.Unsure
	if len(d.first) < timelineRows {
		d.first = append(d.first, turn)
	}
	switch {
	case turn.Held && (d.worst == nil || isWorse(turn, d.worst)):
		d.worst, d.behind = turn, nil
	case d.worst == nil || len(d.behind) == timelineRows-1:
	case turn.Path == d.worst.Path && turn.Queued.Before(d.worst.SeenUntil):
		d.behind = append(d.behind, turn)
	}
}

func isWorse(a, b *lock.Turn) bool {
	// The standby members of an election wait all the time, and that is no trouble.
	if (a.Kind == lock.Leader) != (b.Kind == lock.Leader) {
		return b.Kind == lock.Leader
	}
	if a.CausedWait != b.CausedWait {
		return a.CausedWait > b.CausedWait
	}
	return a.SeenHold() > b.SeenHold()
}

// showTimeline draws the lock of the worst turn: all of a short history, or else that turn and those behind it.
func (d *turnDigest) showTimeline(out output.Printer, ranked bool) error {
	if !out.Readable() || ranked || d.worst == nil {
		return nil
	}
	drawn := append(timeline{d.worst}, d.behind...)
	if d.turns <= timelineRows {
		drawn = slices.DeleteFunc(d.first, func(t *lock.Turn) bool { return t.Path != d.worst.Path })
	}
	if len(drawn) < 2 {
		return nil
	}
	return out.ToStdout(drawn)
}

func (d *turnDigest) conclude(out output.Printer) {
	if out.Readable() && d.unsure {
		out.InfoToStderr(output.Faint, `A hold with "?" follows the usual order, but the logs cannot show that its program did.`)
	}
	if worst := d.worst; worst != nil && worst.CausedWait > 0 {
		finding := lock.Finding{Kind: "longest-blocker", Path: worst.Path, Session: output.Hex(worst.Session), Message: describeWorst(worst)}
		if worst.Session != 0 {
			finding.Next = "session " + finding.Session.String()
		}
		out.ToStderr(findingRecordOf(finding))
	}
}

var endingPhrases = map[lock.Ending]string{
	lock.Released: "released it", lock.Closed: "closed its session", lock.Expired: "lost it when its session expired",
	lock.Broken: "had it broken", lock.Open: "still held it at the end", "": "ended in a way that the logs do not show",
}

func describeWorst(t *lock.Turn) string {
	length := formatSpan(t.SeenHold())
	if _, known := t.Hold(); !known {
		length = "at least " + length
	}
	return fmt.Sprintf("The turn that caused the most waiting, %s in all: %s held %s for %s from %s, and %s.",
		formatSpan(t.CausedWait), t.Label(), t.Path, length, t.HeldFrom.Format(time.DateTime), endingPhrases[t.End])
}

// timeline draws each turn as its wait and its hold, on one axis.
type timeline []*lock.Turn

func (l timeline) Render(page *output.Page) {
	const labelWidth, waitMark, holdMark = 20, "·", "█"
	width := min(max(page.Width-labelWidth-3, 30), 100)
	start, end := seenFrom(l[0]), l[0].SeenUntil
	for _, t := range l {
		if seenFrom(t).Before(start) {
			start = seenFrom(t)
		}
		if t.SeenUntil.After(end) {
			end = t.SeenUntil
		}
	}
	column := func(at time.Time) int {
		share := float64(at.Sub(start)) / float64(max(end.Sub(start), 1))
		return min(max(int(share*float64(width)), 0), width-1)
	}
	page.End()
	page.Put(output.Accent, l[0].Path).End()
	for _, t := range l {
		label := briefTurnData(t, labelWidth)
		if len(t.Data) == 0 {
			label = sessionText(t.Session, "?")
		}
		came, left := column(seenFrom(t)), column(t.SeenUntil)
		waited, held := max(left-came, 0)+1, 0
		if t.Held {
			waited, held = max(column(t.HeldFrom)-came, 0), max(left-column(t.HeldFrom), 1)
		}
		page.Put(output.Normal, runewidth.FillRight(label, labelWidth+2)+strings.Repeat(" ", came))
		page.Put(output.Caution, strings.Repeat(waitMark, waited)).Put(output.Good, strings.Repeat(holdMark, held)).End()
	}
	legend := runewidth.FillRight(waitMark+" waits "+holdMark+" holds", labelWidth+2)
	page.Put(output.Faint, fmt.Sprintf("%s%-*s%s", legend, width-len(clockWithMillis), start.Format(clockWithMillis), end.Format(clockWithMillis))).End()
}

// seenFrom is the first time that is known of a turn.
func seenFrom(t *lock.Turn) time.Time {
	switch {
	case !t.Queued.IsZero():
		return t.Queued
	case t.Held:
		return t.HeldFrom
	}
	return t.SeenUntil
}
