package datadir

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// seek returns the state after a transaction. It goes on from current if it can, which spoils that even after an error.
func (f *Files) seek(ctx context.Context, zxid Zxid, current *replay) (*replay, error) {
	s := f.timeline.segmentOf(zxid)
	if zxid > s.sure && zxid <= s.last {
		return nil, f.timeline.refuseFlawed(zxid, "it may not have committed")
	}
	if current != nil && current.zxid <= zxid && f.isPastMismatches(s, current.zxid, zxid) && s.holds(ctx, current) {
		// If this fails, a newer snapshot may still do.
		err := f.replayTo(ctx, s, current, zxid)
		if err != errOvershot && asMismatch(err) == nil {
			return current, err
		}
	}
	p, err := f.seekFromSnapshot(ctx, s, zxid)
	if err == errOvershot {
		return f.seekFromSnapshot(ctx, s, zxid)
	}
	return p, err
}

// isPastMismatches reports whether a replay can get from one zxid to another. After a mismatch, only a later start can be right.
func (f *Files) isPastMismatches(s *segment, from, to Zxid) bool {
	mismatch := f.lastMismatch(s, to)
	return mismatch == nil || from >= mismatch.at()
}

// holds reports whether a replay stands on a record or snapshot of the segment. A server can take records back.
func (s *segment) holds(ctx context.Context, p *replay) bool {
	if s.runs.of(p.zxid) == nil {
		return p.zxid == s.first && p.sum == 0
	}
	found, _ := s.runs.record(ctx, p.zxid)
	return found != nil && found.sum == p.sum
}

func (f *Files) seekFromSnapshot(ctx context.Context, s *segment, zxid Zxid) (*replay, error) {
	// Without digests the oldest snapshot is the safest start, since it is furthest from being fuzzy.
	candidates := slices.Clone(s.snapshots)
	if s.runs.hasDigestsAt(zxid) {
		slices.Reverse(candidates)
	}
	// The witness is loaded first, so that only one tree is in memory.
	if len(candidates) > 0 {
		if _, err := f.witness(ctx, s, candidates[0].zxid, zxid); err != nil {
			return nil, err
		}
	}
	reason := f.timeline.whyNoStart(s)
	for _, from := range candidates {
		if from.zxid > zxid || !f.isPastMismatches(s, from.zxid, zxid) {
			continue
		}
		p, err := f.startUntil(ctx, s, from, zxid)
		if err == errFuzzy {
			reason = from.name() + " was written while the tree changed, and may hold later changes in part"
			continue
		}
		if isUnusable(err) {
			reason = err.Error()
			continue
		}
		if err == nil {
			err = f.replayTo(ctx, s, p, zxid)
		}
		mismatch := asMismatch(err)
		if mismatch == nil {
			return p, err
		}
		f.noteMismatch(mismatch)
	}
	if mismatch := f.lastMismatch(s, zxid); mismatch != nil {
		reason = mismatch.Message
	}
	return nil, refuse(zxid, reason)
}

// startUntil is start for a snapshot that must be exact by a zxid.
func (f *Files) startUntil(ctx context.Context, s *segment, from *snapshotFile, zxid Zxid) (*replay, error) {
	if from.exact != nil && from.exact.Zxid > zxid {
		return nil, errFuzzy
	}
	p, err := f.start(ctx, s, from)
	if err == nil && p.zxid > zxid {
		return nil, errFuzzy
	}
	return p, err
}

// whyNoStart is the reason for refusing a moment of a segment that no snapshot reaches.
func (t *timeline) whyNoStart(s *segment) string {
	for _, problem := range t.problems {
		if !problem.harmless && problem.Before == s.first {
			return problem.Message
		}
	}
	return "no snapshot is old enough to start from"
}

// replayTo is advance, with a witness in the place of digests that are lacking.
func (f *Files) replayTo(ctx context.Context, s *segment, p *replay, zxid Zxid) error {
	witness, err := f.witness(ctx, s, p.zxid, zxid)
	if err == nil && witness != nil {
		err = f.advanceToSnapshot(ctx, s, p, witness)
	}
	if err != nil {
		return err
	}
	return f.advance(ctx, s, p, zxid)
}

// witness returns the last snapshot that is exact between two zxids, if no digest can check a replay there.
func (f *Files) witness(ctx context.Context, s *segment, after, until Zxid) (*snapshotFile, error) {
	if s.runs.hasDigestsAt(until) {
		return nil, nil
	}
	for _, snapshot := range slices.Backward(s.snapshots) {
		if snapshot.zxid <= after || snapshot.zxid > until {
			continue
		}
		exact, err := f.findExact(ctx, s, snapshot)
		if err != nil {
			return nil, err
		}
		if exact && !snapshot.exact.Checked && snapshot.exact.Zxid <= until {
			return snapshot, nil
		}
	}
	return nil, nil
}

// seekLatest returns the last state that is exact. It reads older files only if the newest leave a doubt.
func (f *Files) seekLatest(ctx context.Context, current *replay) (*replay, error) {
	for {
		p, err := f.seekLatestWithinDepth(ctx, current)
		if err != nil && !isRefusal(err) {
			return nil, err
		}
		sure := err == nil && !f.endsBeforeFiles(p) && (p.checked || f.depth > newestSnapshot)
		if sure || len(f.logs)+len(f.snapshots) == len(f.listed) {
			return p, err
		}
		if err := f.deepen(ctx, f.depth+1); err != nil {
			return nil, err
		}
		current = nil
	}
}

// endsBeforeFiles reports whether the files hold, or have lost, transactions after a state.
func (f *Files) endsBeforeFiles(p *replay) bool {
	if p.zxid < f.timeline.last() && !slices.ContainsFunc(f.mismatches, isRecent) {
		return true
	}
	return slices.ContainsFunc(f.timeline.problems, func(problem Problem) bool {
		return problem.Kind == Damage && problem.between(p.zxid+1, endOfTime)
	})
}

func (f *Files) seekLatestWithinDepth(ctx context.Context, current *replay) (*replay, error) {
	var first error
	for _, s := range slices.Backward(f.timeline.segments) {
		if len(s.runs) == 0 {
			// Such a snapshot can be exact at a later zxid than its name.
			for _, from := range s.snapshots {
				if p, err := f.start(ctx, s, from); !isUnusable(err) {
					return p, err
				}
			}
		}
		for target := s.sure; target != noZxid; {
			p, err := f.seek(ctx, target, current)
			if !isRefusal(err) {
				return p, err
			}
			first = cmp.Or(first, err)
			current = nil
			mismatch := f.lastMismatch(s, target)
			if mismatch == nil {
				break
			}
			target = s.before(mismatch.at())
		}
	}
	return nil, cmp.Or(first, refuse(0, "they hold no sound transaction"))
}

// seekFuzzy returns the newest snapshot that can be read.
func (f *Files) seekFuzzy(ctx context.Context) (*replay, error) {
	failure := errors.New("no snapshot is open")
	for _, from := range slices.Backward(f.snapshots) {
		p, err := loadFuzzy(ctx, from)
		if !isUnusable(err) {
			return p, err
		}
		failure = err
	}
	return nil, failure
}

// seekUnchecked applies every sound record up to a zxid to the newest snapshot before it, whatever is missing in between.
func (f *Files) seekUnchecked(ctx context.Context, zxid Zxid) (*replay, error) {
	for _, s := range slices.Backward(f.timeline.segments) {
		for _, from := range slices.Backward(s.snapshots) {
			if from.zxid > zxid || from.mismatch != nil && from.zxid >= s.first {
				continue
			}
			p, err := loadFuzzy(ctx, from)
			if isUnusable(err) {
				continue
			}
			if err != nil {
				return nil, err
			}
			return p, p.replayFuzzy(ctx, f.timeline.runs, zxid)
		}
	}
	return nil, refuse(zxid, "no snapshot is old enough to start from")
}
