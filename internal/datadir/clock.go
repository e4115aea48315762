package datadir

import (
	"context"
	"fmt"
	"time"
)

// timeGrace allows for a time that was rounded up, or noted just after the last write.
const timeGrace = time.Minute

// timeCut is where a time falls among the records. Clocks can go back, zxids cannot.
type timeCut struct {
	// next is the first record that is later than the time, or endOfTime. last is the record before it, or noZxid.
	last, next Zxid
	// behind is the last record after next that is not later than the time, or 0. clockFault then says so.
	behind     Zxid
	clockFault string
}

// note takes in a record. They must come in order.
func (c *timeCut) note(zxid Zxid, isLater bool) {
	switch {
	case isLater:
		c.next = min(c.next, zxid)
	case c.next == endOfTime:
		c.last = zxid
	default:
		c.behind = zxid
	}
}

// cutAt reads only the blocks that have records on both sides of the time.
func (t *timeline) cutAt(ctx context.Context, moment time.Time) (timeCut, error) {
	millis := moment.UnixMilli()
	cut := timeCut{last: noZxid, next: endOfTime}
	for _, r := range t.runs {
		for _, b := range r.blocks {
			first, last := max(b.first, r.first), min(b.last, r.last)
			switch {
			case first > last: // its records are left out
			case b.latest <= millis:
				cut.note(last, false)
			case b.earliest > millis:
				cut.note(first, true)
			default:
				err := t.runs.each(ctx, first, last, func(found *record) bool {
					cut.note(found.zxid, found.time > millis)
					return true
				})
				if err != nil {
					return cut, err
				}
			}
		}
	}
	if cut.behind != 0 {
		cut.clockFault = fmt.Sprintf("The clock went back: %v comes before %v. A time stops at the first; name a zxid to pass it.",
			t.runs.moment(ctx, cut.next), t.runs.moment(ctx, cut.behind))
	}
	return cut, nil
}

// resolveTime returns the zxid of the state at a time, if the logs show that no other transaction came before it.
func (t *timeline) resolveTime(ctx context.Context, moment time.Time, cut timeCut) (Zxid, error) {
	switch {
	case cut.last == noZxid && cut.next == endOfTime:
		return 0, refuse(endOfTime, "only transaction logs tell the time, and none is open")
	case cut.last == noZxid:
		return 0, refuse(-1, "the logs begin later")
	}
	s := t.segmentOf(cut.last)
	logged := s.runs.moment(ctx, cut.last).Time
	if cut.last != s.last || !moment.Truncate(time.Millisecond).After(logged) {
		return cut.last, nil
	}
	for _, problem := range t.problems {
		if problem.Kind != Uncommitted && problem.between(cut.last+1, cut.next) && problem.After >= cut.last {
			return 0, refuse(cut.last+1, problem.Message)
		}
	}
	if cut.next == endOfTime && moment.After(logged.Add(timeGrace)) {
		return 0, refuse(endOfTime, "they end earlier, and what happened since is not known")
	}
	return cut.last, nil
}

// TimeOf returns the time of a moment, or zero if the logs do not tell it.
func (f *Files) TimeOf(ctx context.Context, when When) time.Time {
	if when.Kind == AtTime {
		return when.Time
	}
	var logged Moment
	_ = f.withAllFiles(ctx, func() error { // whatever reads the logs next meets the same error
		if when.Kind == Latest {
			when.Zxid = f.timeline.last()
		}
		logged = f.timeline.runs.moment(ctx, when.Zxid)
		return nil
	})
	return logged.Time
}
