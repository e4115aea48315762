package datadir

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// WhenKind is the way in which a moment is asked for.
type WhenKind int

const (
	// Latest is the last moment that the files give exactly.
	Latest WhenKind = iota
	AfterZxid
	BeforeZxid
	AtTime
	// Fuzzy is the newest snapshot as it was saved, which may be a state that never existed.
	Fuzzy
)

// When asks for a moment.
type When struct {
	Kind WhenKind
	Zxid Zxid
	Time time.Time
}

// After is the moment just after a transaction.
func After(zxid Zxid) When { return When{Kind: AfterZxid, Zxid: zxid} }

// Before is the moment just before a transaction.
func Before(zxid Zxid) When { return When{Kind: BeforeZxid, Zxid: zxid} }

const timeLayout = "2006-01-02 15:04:05.000"

func (w When) String() string {
	switch w.Kind {
	case AfterZxid:
		return w.Zxid.String()
	case BeforeZxid:
		return w.Zxid.String() + "^"
	case AtTime:
		return w.Time.Local().Format(timeLayout)
	case Fuzzy:
		return "fuzzy"
	}
	return "latest"
}

// Moment is a point in the history.
type Moment struct {
	// Zxid is the last transaction that has taken effect, and Time its time. That is zero for a new server.
	Zxid Zxid
	Time time.Time
	// Checked means that the tree matches the server's digest.
	Checked bool
	// Fuzzy means that the tree is a snapshot as it was saved.
	Fuzzy bool
	// Tail means that this is the last record of an ensemble's member, which may not have committed.
	Tail bool
	// Incomplete means that the latest moment was asked for, and that the files hold or have lost later transactions.
	Incomplete bool
	// Unchecked means that the replay may have passed holes and mismatches.
	Unchecked bool
	// ForeignDigests means that the logs have digests, but of a tree that differs from this one.
	ForeignDigests bool
	// Asked is the time that led here, if one did.
	Asked time.Time
	// ClockFault, if set, says that transactions are out of order around the time that was asked for.
	ClockFault string
}

func timeAt(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

func (m Moment) String() string {
	if m.Time.IsZero() {
		return m.Zxid.String()
	}
	return m.Zxid.String() + " (" + m.Time.Format(timeLayout) + ")"
}

// NotCovered is the error for a moment that the files cannot give exactly.
type NotCovered struct {
	When   When
	Reason string
	// Nearest holds the nearest exact moments on either side, as far as there are any.
	Nearest []Moment
	// HasFuzzy means that a snapshot can at least be shown as it was saved.
	HasFuzzy bool
	// Flawed means that a hole, damage or a mismatch is in the way.
	Flawed bool

	// around is the zxid to which Nearest is near.
	around Zxid
}

func (e *NotCovered) Error() string {
	if e.When.Kind == Latest {
		return "The files give no moment exactly: " + e.Reason + "."
	}
	return fmt.Sprintf("The files cannot give %v exactly: %s.", e.When, e.Reason)
}

// refuse returns a NotCovered that explain has yet to complete.
func refuse(around Zxid, reason string) error { return &NotCovered{Reason: reason, around: around} }

func isRefusal(err error) bool {
	_, refused := err.(*NotCovered)
	return refused
}

// resolveZxid finds the zxid of a moment that is asked for by zxid.
func (f *Files) resolveZxid(ctx context.Context, when When) (Zxid, error) {
	t := f.timeline
	// A snapshot without logs can be exact at a later zxid than its name.
	for _, s := range slices.Backward(t.segments) {
		if s.first > when.Zxid {
			continue
		}
		if len(s.runs) == 0 {
			if _, err := f.findExact(ctx, s, s.snapshots[0]); err != nil {
				return 0, err
			}
		}
		break
	}
	s := t.segmentOf(when.Zxid)
	switch {
	case t.last() == noZxid:
		return 0, refuse(when.Zxid, "they hold no sound transaction")
	case s == nil && when.Zxid > t.last():
		return 0, t.refuseFlawed(when.Zxid, "they end at "+t.last().String())
	case s == nil:
		return 0, t.refuseFlawed(when.Zxid, "they hold no transaction with that zxid")
	case when.Kind == AfterZxid:
		return when.Zxid, nil
	case s.before(when.Zxid) == noZxid:
		return 0, t.refuseFlawed(when.Zxid-1, "they lack what came before it")
	}
	return s.before(when.Zxid), nil
}

// refuseFlawed gives as its reason the problem at a zxid, if there is one.
func (t *timeline) refuseFlawed(zxid Zxid, otherwise string) error {
	for _, problem := range t.problems {
		if problem.between(zxid, zxid) {
			return refuse(zxid, problem.Message)
		}
	}
	return refuse(zxid, otherwise)
}

// explain adds to a refusal what the files can give instead.
func (f *Files) explain(ctx context.Context, when When, err error) error {
	failure, ok := err.(*NotCovered)
	if !ok {
		return err
	}
	spans, err := f.spans(ctx)
	if err != nil {
		return err
	}
	failure.When = when
	next := slices.IndexFunc(spans, func(s Span) bool { return s.First.Zxid >= failure.around })
	if next < 0 {
		next = len(spans)
	}
	if next > 0 {
		nearest := spans[next-1].Last
		if nearest.Zxid > failure.around { // between two epochs
			s := f.timeline.segmentOf(nearest.Zxid)
			nearest = s.runs.moment(ctx, s.before(failure.around))
		}
		failure.Nearest = append(failure.Nearest, nearest)
	}
	if next < len(spans) {
		failure.Nearest = append(failure.Nearest, spans[next].First)
	}
	failure.HasFuzzy = len(spans) == 0 && slices.ContainsFunc(f.snapshots, func(s *snapshotFile) bool { return s.summary != nil })
	isLogged := f.timeline.runs.of(failure.around) != nil
	failure.Flawed = isLogged && slices.ContainsFunc(f.problems(), func(p Problem) bool { return p.Message == failure.Reason })
	return failure
}
