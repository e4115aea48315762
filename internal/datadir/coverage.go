package datadir

import (
	"context"
	"maps"
	"slices"
	"time"
)

// Span is a range of the history, with both ends.
type Span struct{ First, Last Moment }

// Coverage says what the files hold.
type Coverage struct {
	// Exact are the moments whose tree the files give. Logged are the transactions that they list.
	Exact, Logged   []Span
	Snapshots, Logs int
	Transactions    int
	// Digests says whether the logs have any, or without logs the snapshots.
	Digests bool
	// Excused counts the transactions, as far as they were replayed, whose digest differs although those on either side match.
	Excused  int
	Problems []Problem
}

// Coverage checks all logs, and as few snapshots as it can. So a later replay may still find a mismatch.
func (f *Files) Coverage(ctx context.Context) (c Coverage, err error) {
	err = f.withAllFiles(ctx, func() error {
		c, err = f.coverage(ctx)
		return err
	})
	return c, err
}

func (f *Files) coverage(ctx context.Context) (Coverage, error) {
	exact, err := f.spans(ctx)
	c := Coverage{Exact: exact, Snapshots: len(f.snapshots), Logs: len(f.logs), Problems: f.problems()}
	c.Digests = f.timeline.runs.hasDigests() || slices.ContainsFunc(exact, func(s Span) bool { return s.First.Checked })
	for _, s := range f.timeline.segments {
		if len(s.runs) > 0 {
			c.Logged = append(c.Logged, s.runs.span(ctx))
		}
	}
	for _, r := range f.timeline.runs {
		c.Transactions += int(r.last-r.first) + 1
	}
	for _, wrong := range f.excused {
		c.Excused += int(wrong.last-wrong.first) + 1
	}
	return c, err
}

// spans lists the exact moments.
func (f *Files) spans(ctx context.Context) ([]Span, error) {
	var spans []Span
	for _, s := range f.timeline.segments {
		from := noZxid // the lowest zxid of a snapshot that adds a span
		for _, snapshot := range s.snapshots {
			if snapshot.zxid < from {
				continue
			}
			usable, err := f.findExact(ctx, s, snapshot)
			if err != nil {
				return nil, err
			}
			if !usable {
				continue
			}
			first := *snapshot.exact
			last := s.sure
			from = endOfTime
			for _, mismatch := range f.mismatches {
				if at := mismatch.at(); snapshot.zxid < at && at <= last {
					last = s.before(at)
					from = at
				}
			}
			if last > first.Zxid {
				spans = append(spans, Span{first, s.runs.moment(ctx, last)})
			} else if from > first.Zxid {
				spans = append(spans, Span{first, first})
			}
		}
	}
	return spans, context.Cause(ctx)
}

// Report is what Verify has found.
type Report struct {
	Coverage
	// Latest is the latest moment that the files give, or nil.
	Latest *Moment
	// NoStart is nil if a server would start from the files with every node.
	NoStart *Problem
	// NeedsTrust means that there are logs and no snapshot, which only servers before 3.5.5 accept unasked.
	NeedsTrust bool
}

// Causes counts the problems, apart from each hole or mismatch that begins at some damage and so only follows from it.
func (r Report) Causes() (count int) {
	for _, problem := range r.Problems {
		isCause := func(p Problem) bool { return p.Kind == Damage && !p.harmless && p.After == problem.After }
		mayFollow := (problem.Kind == Hole || problem.Kind == Mismatch) && problem.After != 0
		if !mayFollow || !slices.ContainsFunc(r.Problems, isCause) {
			count++
		}
	}
	return count
}

// Verify checks every snapshot, replays every record, and works out what a server would make of the files.
// maxBuffer is that server's jute.maxbuffer, or 0 for the default.
func (f *Files) Verify(ctx context.Context, maxBuffer int) (report Report, err error) {
	err = f.withAllFiles(ctx, func() error {
		report, err = f.verify(ctx, maxBuffer)
		if err != nil || !slices.ContainsFunc(f.mismatches, isRecent) {
			return err
		}
		time.Sleep(writeTimeout) // the next records may excuse the very latest digests
		if err := f.refresh(ctx); err != nil {
			return err
		}
		report, err = f.verify(ctx, maxBuffer)
		return err
	})
	return report, err
}

func (f *Files) verify(ctx context.Context, maxBuffer int) (report Report, err error) {
	for _, s := range f.timeline.segments {
		if err := f.verifySegment(ctx, s); err != nil {
			return report, err
		}
	}
	var want outline
	var orphans []Problem
	p, err := f.seekLatest(ctx, nil)
	if err != nil && !isRefusal(err) {
		return report, err
	}
	if err == nil {
		report.Latest = new(f.momentOf(p, When{Kind: Latest}))
		report.Latest.Incomplete = f.endsBeforeFiles(p) // also where the files are unchecked
		want = p.outline()
		orphans = f.orphans(p)
	}
	if report.Coverage, err = f.coverage(ctx); err != nil {
		return report, err
	}
	report.Problems = append(report.Problems, orphans...)
	server := f.newServer(maxBuffer)
	report.NoStart, err = server.start(ctx, report.Latest, want)
	report.NeedsTrust = report.NoStart == nil && server.snapshot.builtIn != nil
	return report, err
}

// verifySegment replays from each snapshot to the next, as a move would, and compares the two there.
// It goes backwards, so that each is loaded once and only one tree is in memory.
func (f *Files) verifySegment(ctx context.Context, s *segment) error {
	var next *snapshotFile
	for _, from := range slices.Backward(s.snapshots) {
		p, err := f.start(ctx, s, from)
		if isUnusable(err) {
			continue
		}
		if err != nil {
			return err
		}
		from.outline = p.outline()
		switch {
		case next == nil:
			err = f.advance(ctx, s, p, s.sure)
		case p.zxid <= next.exact.Zxid:
			err = f.advanceToSnapshot(ctx, s, p, next)
		default:
			continue // it is still fuzzy where the next is exact
		}
		if mismatch := asMismatch(err); mismatch != nil {
			f.noteMismatch(mismatch)
		} else if err != nil && err != errOvershot {
			return err
		}
		next = from
	}
	slices.SortFunc(f.mismatches, func(a, b *Problem) int { return int(a.Before - b.Before) })
	return nil
}

// orphans names the ephemeral nodes whose session is gone.
func (f *Files) orphans(p *replay) []Problem {
	file := f.timeline.segmentOf(p.zxid).fileAt(p.zxid)
	var problems []Problem
	for _, session := range slices.Sorted(maps.Keys(p.ephemerals)) {
		if _, open := p.sessions[session]; open {
			continue
		}
		for _, path := range slices.Sorted(maps.Keys(p.ephemerals[session])) {
			problem := file.problem(Orphan, 0, 0, "at %v the ephemeral node %s has outlived its session %#x, so it will never go away", p.zxid, path, uint64(session))
			problem.Repair = "Delete that node on the running server."
			problems = append(problems, *problem)
		}
	}
	return problems
}
