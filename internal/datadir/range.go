package datadir

import (
	"context"
	"errors"
	"slices"
	"time"
)

// Range is a part of the history, with all that the logs cannot vouch for in it.
// Whatever answers from the logs takes its holes and cautions from here.
type Range struct {
	// Since and Until are the moments that were asked for, or nil.
	Since, Until *When
	// First and Last bound its transactions, both included. They need not be in the logs.
	First, Last Zxid
	// Logged is the first and the last transaction of all logs. It is zero if there is none.
	Logged Span
	// FromBirth means that the logs begin with the server's first transaction.
	FromBirth bool
	// StartsEarlier and EndsLater mean that a moment which was asked for lies outside the logs.
	StartsEarlier, EndsLater bool
	// Gaps are the problems that may hide a transaction, or make one doubtful. An answer is then incomplete.
	Gaps []Problem
	// Cautions are about what leaves the answer whole.
	Cautions []string
	// Tail means that it has the last record of an ensemble's member, which may not have committed.
	Tail bool
	// Reached means that the files reach its end, so that nothing more can come.
	Reached bool
	// Unchecked means that gaps are to be accepted.
	Unchecked bool
}

// Range works out the transactions that lead from one moment to another. Either may be nil.
func (f *Files) Range(ctx context.Context, since, until *When) (within Range, err error) {
	err = f.withAllFiles(ctx, func() error {
		within, err = f.rangeOf(ctx, since, until)
		return err
	})
	return within, err
}

func (f *Files) rangeOf(ctx context.Context, since, until *When) (Range, error) {
	t := f.timeline
	r := Range{Since: since, Until: until, Last: endOfTime, Unchecked: f.Unchecked}
	if len(t.runs) > 0 {
		r.Logged = t.runs.span(ctx)
		r.FromBirth = t.segments[0].first == 0 && len(t.segments[0].runs) > 0
	}
	if err := errors.Join(r.resolveSince(ctx, t), r.resolveUntil(ctx, t)); err != nil {
		return r, err
	}
	end := r.Logged.Last.Zxid
	r.Tail = end == t.last() && end.epoch() > 0 && r.First <= end && end <= r.Last
	r.Reached = r.Last <= t.last()

	hidden, err := t.hiddenHoles(ctx, r.First, r.Last)
	for _, problem := range slices.Concat(t.problems, hidden) {
		touches := problem.After < r.Last && (problem.Before == 0 || problem.Before > r.First)
		switch {
		case !touches:
		case problem.harmless || problem.Kind == Uncommitted:
			r.Cautions = append(r.Cautions, problem.Message)
		default:
			r.Gaps = append(r.Gaps, problem)
		}
	}
	return r, err
}

func (r *Range) resolveSince(ctx context.Context, t *timeline) error {
	if r.Since == nil {
		return nil
	}
	switch r.Since.Kind {
	case AfterZxid:
		r.First = r.Since.Zxid + 1
	case BeforeZxid:
		r.First = r.Since.Zxid
	case AtTime:
		// A change at that very time counts.
		cut, err := t.cutAt(ctx, r.Since.Time.Add(-time.Nanosecond))
		r.First = cut.last + 1
		r.StartsEarlier = r.Since.Time.Before(r.Logged.First.Time) && !r.FromBirth
		r.noteClock(cut)
		return err
	default:
		// The moment stays where it is as the logs grow.
		r.Since = new(After(t.last()))
		r.First = t.last() + 1
	}
	r.StartsEarlier = r.First < r.Logged.First.Zxid && !r.FromBirth
	return nil
}

func (r *Range) resolveUntil(ctx context.Context, t *timeline) error {
	if r.Until == nil {
		return nil
	}
	switch r.Until.Kind {
	case AfterZxid:
		r.Last = r.Until.Zxid
	case BeforeZxid:
		r.Last = r.Until.Zxid - 1
	case AtTime:
		// A hole before the next record may hold transactions of that time.
		cut, err := t.cutAt(ctx, r.Until.Time)
		r.Last = cut.next - 1
		r.EndsLater = cut.next == endOfTime && r.Until.Time.After(r.Logged.Last.Time)
		r.noteClock(cut)
		return err
	default:
		r.Last = t.last()
		return nil
	}
	r.EndsLater = r.Last > r.Logged.Last.Zxid
	return nil
}

func (r *Range) noteClock(cut timeCut) {
	if cut.clockFault != "" && !slices.Contains(r.Cautions, cut.clockFault) {
		r.Cautions = append(r.Cautions, cut.clockFault)
	}
}

// hiddenHoles finds, without a tree, where a missing log leaves the zxids in order: before the first record of an epoch.
// If that record changes no node, it must have the digest of the one before it.
func (t *timeline) hiddenHoles(ctx context.Context, first, last Zxid) ([]Problem, error) {
	var holes []Problem
	for _, s := range t.segments {
		for i := 1; i < len(s.runs); i++ {
			before, next := s.runs[i-1], s.runs[i]
			if next.first == before.last+1 || !before.digests || next.first <= first || before.last >= last {
				continue
			}
			old, err := s.runs.record(ctx, before.last)
			if err != nil {
				return nil, err
			}
			young, err := s.runs.record(ctx, next.first)
			if err != nil {
				return nil, err
			}
			comparable := old.hasDigest && young.hasDigest && !young.mayChangeNodes()
			if comparable && old.digest != young.digest {
				holes = append(holes, *next.log.problem(Hole, before.last, next.first,
					"hole: the digests show that the tree changed between %v and %v", before.last, next.first))
			}
		}
	}
	return holes, nil
}

// Reversed reports whether the range ends before it begins.
func (r Range) Reversed() bool {
	if r.Since == nil || r.Until == nil {
		return false
	}
	if r.Since.Kind == AtTime && r.Until.Kind == AtTime {
		return r.Until.Time.Before(r.Since.Time)
	}
	return r.Last < r.First-1
}

// OutsideLogs reports whether the logs hold nothing of the range, and no gap says why.
func (r Range) OutsideLogs() bool {
	first, last := r.Logged.First, r.Logged.Last
	tooLate := r.First > last.Zxid+1
	if r.Since != nil && r.Since.Kind == AtTime {
		tooLate = r.First > last.Zxid
	}
	tooEarly := r.Last < first.Zxid
	if r.Until != nil && r.Until.Kind != AtTime && r.FromBirth {
		tooEarly = false
	}
	return len(r.Gaps) == 0 && (last.Zxid == 0 || tooEarly || tooLate)
}
