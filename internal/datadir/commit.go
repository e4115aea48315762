package datadir

import (
	"context"
	"fmt"
	"slices"
	"time"
)

const (
	// maxInFlight is how many records at the end of an epoch are compared with a later snapshot.
	maxInFlight = 10_000
	// maxCommitDelay is far above any syncLimit, after which a leader that cannot commit gives up.
	maxCommitDelay = 10 * time.Minute
)

// endEpoch looks at a segment whose last record may be the last of its epoch. Such records can be uncommitted:
// a server that rejoins through its leader's snapshot keeps them in its log. It reports whether the segment must end here.
// The runs and snapshots are those that come later.
func (t *timeline) endEpoch(ctx context.Context, s *segment, runs runList, snapshots []*snapshotFile) (closed bool, err error) {
	epoch := s.last.epoch()
	if len(runs) > 0 && (runs[0].first == s.last+1 || runs[0].first.epoch() == epoch) {
		return false, nil
	}
	if len(snapshots) == 0 || snapshots[0].zxid.epoch() == epoch {
		return false, nil
	}
	// With no snapshot in between, the server continued from these very records, unless a log file is missing.
	continued := len(runs) > 0 && runs[0].first.follows(s.last) && snapshots[0].zxid >= runs[0].first
	if continued && runs[0].log == s.runs[len(s.runs)-1].log {
		return false, nil
	}
	sound := slices.IndexFunc(snapshots, func(f *snapshotFile) bool { return f.sound(ctx) })
	if continued {
		return sound >= 0 && snapshots[sound].summary.highestBefore(runs[0].first) > s.last, nil
	}
	return true, t.checkCommitted(ctx, s, snapshots[max(sound, 0)])
}

// lateStep is a step of a record that no later snapshot proves.
type lateStep struct {
	zxid    Zxid
	op      Op
	subject string
	version int32
}

// checkCommitted cuts from a segment the records that a later snapshot disproves, and marks those that it does not prove.
func (t *timeline) checkCommitted(ctx context.Context, s *segment, later *snapshotFile) error {
	proven, err := s.lastProven(ctx, later)
	if err != nil {
		return err
	}
	doubtful := endOfTime
	var steps []lateStep
	err = s.runs.each(ctx, proven+1, s.last, func(r *record) bool {
		if r.mayChangeNodes() {
			doubtful = min(doubtful, r.zxid)
		}
		if r.zxid > s.last-maxInFlight {
			for _, st := range r.steps {
				steps = append(steps, lateStep{r.zxid, st.op, string(st.subject()), st.version})
			}
		}
		return true
	})
	if err != nil || doubtful == endOfTime {
		return err
	}
	log := s.fileAt(s.last)
	end := s.last
	disproved := endOfTime
	if later.summary != nil {
		if later.judged != end {
			if later.disproved, err = firstDisproved(ctx, steps, later); err != nil {
				return err
			}
			later.judged = end
		}
		disproved = later.disproved
		startsNextEpoch := later.zxid == Zxid((end.epoch()+1)<<32)
		if startsNextEpoch && later.summary.reach == later.zxid {
			doubtful = disproved // no later write can have hidden what these records did
		}
	}
	if disproved <= end {
		s.cutFrom(disproved)
		t.note(log.problem(Uncommitted, disproved-1, end+1, "%s never committed, and left out", spellRange(disproved, end)))
	}
	if doubtful <= s.last {
		s.sure = s.before(doubtful)
		records := spellRange(doubtful, s.last)
		t.note(log.problem(Unconfirmed, doubtful-1, s.last+1, "%s logged just before a change of leader, and perhaps never committed", records))
	}
	if s.last == noZxid {
		t.segments = t.segments[:len(t.segments)-1]
	}
	return nil
}

// lastProven returns the last record of the segment that is known to have committed.
func (s *segment) lastProven(ctx context.Context, later *snapshotFile) (Zxid, error) {
	proven := Zxid(s.last.epoch() << 32)
	if later.summary != nil {
		proven = max(proven, later.summary.highest[s.last.epoch()])
	}
	for _, earlier := range s.snapshots {
		proven = max(proven, earlier.zxid)
	}
	certainBy := s.runs.moment(ctx, s.last).Time.Add(-maxCommitDelay).UnixMilli()
	// started holds the start of each session that has not written yet.
	started := map[int64]Zxid{}
	err := s.runs.each(ctx, proven+1, s.last, func(r *record) bool {
		switch {
		case r.time < certainBy:
			proven = r.zxid
		case r.kind == typeCreateSession:
			started[r.session] = r.zxid
		case r.kind == typeCloseSession || r.mayUpgradeSession():
			delete(started, r.session)
		default: // a client writes only once the start of its session has committed
			proven = max(proven, started[r.session])
		}
		return true
	})
	return proven, err
}

// mayUpgradeSession reports whether the record may be the first ephemeral create of a local session.
// A server logs that session's start just before it, without waiting for the commit.
func (r *record) mayUpgradeSession() bool {
	return r.failed || slices.ContainsFunc(r.steps, func(st step) bool { return st.ephemeral })
}

// cutFrom drops a record and all after it.
func (s *segment) cutFrom(zxid Zxid) {
	s.last = s.before(zxid)
	s.sure = s.last
	s.runs = slices.DeleteFunc(s.runs, func(r run) bool { return r.first >= zxid })
	if len(s.runs) > 0 {
		s.runs[len(s.runs)-1].last = s.last
	}
}

func spellRange(first, last Zxid) string {
	if first == last {
		return fmt.Sprintf("transaction %v was", first)
	}
	return fmt.Sprintf("transactions %v to %v were", first, last)
}

// evidence is what a snapshot holds of a step's subject.
type evidence struct {
	node
	found bool
	// births holds the czxids of the children that are no older than the first step.
	births []Zxid
}

// firstDisproved returns the zxid of the first step whose effect a later snapshot would have to show, but does not.
func firstDisproved(ctx context.Context, steps []lateStep, later *snapshotFile) (Zxid, error) {
	subjects := map[string]*evidence{}
	for _, st := range steps {
		subjects[st.subject] = &evidence{}
	}
	err := later.load(ctx, func(n *savedNode) bool {
		if e := subjects[string(n.path)]; e != nil {
			e.node = n.node
			e.found = true
		}
		if e := subjects[string(parentOf(n.path))]; e != nil && n.czxid >= steps[0].zxid {
			e.births = append(e.births, n.czxid)
		}
		return true
	})
	if err != nil {
		return endOfTime, err
	}
	for _, st := range steps {
		if subjects[st.subject].disproves(st) {
			return st.zxid, nil
		}
	}
	return endOfTime, nil
}

func (e *evidence) disproves(st lateStep) bool {
	if !e.found || e.czxid >= st.zxid || st.subject == configPath {
		return false
	}
	switch st.op {
	case Create:
		// The parent counts its creates. If its later children account for them all, this one did not happen.
		younger := 0
		for _, czxid := range e.births {
			if czxid > st.zxid {
				younger++
			}
		}
		return int(e.counter)-younger < int(st.version)
	case Set:
		return e.mzxid < st.zxid || e.mzxid > st.zxid && e.version <= st.version
	case SetACL:
		return e.aversion < st.version
	}
	return true // a delete, of a node that is still there
}
