package datadir

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// timeline is the history that the files hold. It does not change: a refresh makes a new one.
type timeline struct {
	segments []*segment
	// runs are those of all segments.
	runs runList
	// problems are those of the logs.
	problems []Problem
}

// segment is a part of the history in which no transaction is missing. A replay never crosses into the next.
type segment struct {
	runs runList
	// snapshots, in order, are those from which a replay can start. Without any, only the changes are known.
	snapshots []*snapshotFile
	// first and last are the zxids of the first and last record or snapshot.
	first, last Zxid
	// sure is the last zxid that is not in doubt. It is below last only if some records are Unconfirmed.
	sure Zxid
}

// has reports whether a record or a snapshot has that zxid.
func (s *segment) has(zxid Zxid) bool {
	return s.runs.of(zxid) != nil || slices.ContainsFunc(s.snapshots, func(f *snapshotFile) bool {
		return f.zxid == zxid || f.exact != nil && f.exact.Zxid == zxid
	})
}

// before returns the moment before a zxid, or noZxid if the segment has none.
func (s *segment) before(zxid Zxid) Zxid {
	previous := noZxid
	if s.first < zxid {
		previous = s.first
	}
	for _, r := range s.runs {
		if r.first < zxid {
			previous = min(r.last, zxid-1)
		}
	}
	return previous
}

// fileAt returns the file that holds a zxid of the segment.
func (s *segment) fileAt(zxid Zxid) *dataFile {
	if r := s.runs.of(zxid); r != nil {
		return &r.log.dataFile
	}
	return &s.snapshots[0].dataFile
}

func (t *timeline) segmentOf(zxid Zxid) *segment {
	for _, s := range t.segments {
		if s.has(zxid) {
			return s
		}
	}
	return nil
}

func (t *timeline) last() Zxid {
	if len(t.segments) == 0 {
		return noZxid
	}
	return t.segments[len(t.segments)-1].last
}

// newTimeline orders the records, leaves out those that never committed, and finds the holes.
// oldest says that the files include the oldest ones.
func newTimeline(ctx context.Context, logs []*logFile, snapshots []*snapshotFile, oldest bool) (*timeline, error) {
	t := &timeline{}
	runs, err := t.orderRuns(ctx, logs)
	if err != nil {
		return nil, err
	}
	if oldest && needsEmptyTree(ctx, runs, snapshots) {
		snapshots = slices.Insert(slices.Clone(snapshots), 0, emptyTree(runs[0].digests))
	}
	var current *segment // the segment that can still grow
	for len(runs) > 0 || len(snapshots) > 0 {
		if len(runs) == 0 || len(snapshots) > 0 && snapshots[0].zxid < runs[0].first {
			// A snapshot between records came from a leader, or the records around it are gone.
			if current == nil || current.last != snapshots[0].zxid {
				current = t.begin(snapshots[0].zxid)
			}
			current.snapshots = append(current.snapshots, snapshots[0])
			snapshots = snapshots[1:]
			continue
		}
		next := runs[0]
		runs = runs[1:]
		if current == nil || !t.continues(current, next) {
			bridge := t.takeBridge(ctx, current, next)
			current = t.begin(next.first)
			current.snapshots = bridge
		}
		current.runs = append(current.runs, next)
		current.last = next.last
		current.sure = next.last
		for len(snapshots) > 0 && snapshots[0].zxid <= next.last {
			current.snapshots = append(current.snapshots, snapshots[0])
			snapshots = snapshots[1:]
		}
		closed, err := t.endEpoch(ctx, current, runs, snapshots)
		if err != nil {
			return nil, err
		}
		if closed {
			current = nil
		}
	}
	for _, s := range t.segments {
		t.runs = append(t.runs, s.runs...)
	}
	t.findHoles(ctx)
	return t, context.Cause(ctx)
}

// orderRuns sorts the runs by zxid, and notes the logs' damage. Where two runs overlap, the one that starts first counts.
func (t *timeline) orderRuns(ctx context.Context, logs []*logFile) (runList, error) {
	var all []run
	for _, log := range logs {
		all = append(all, log.runs...)
	}
	slices.SortStableFunc(all, func(a, b run) int { return cmp.Compare(a.first, b.first) })
	for _, log := range logs {
		for _, damage := range log.damage {
			t.problems = append(t.problems, placeDamage(damage, all))
		}
	}
	var ordered runList
	for _, next := range all {
		if end := ordered.last(); next.first <= end {
			conflict, err := findConflict(ctx, ordered, next, min(next.last, end))
			if err != nil {
				return nil, err
			}
			if conflict != nil {
				t.note(conflict)
				continue
			}
			next.first = end + 1
		}
		if next.first <= next.last {
			ordered = append(ordered, next)
		}
	}
	return ordered, nil
}

// placeDamage adds the next sound record to some damage, and whether any can be missing before it.
func placeDamage(damage Problem, runs []run) Problem {
	for _, r := range runs {
		if r.last > damage.After {
			damage.Before = max(r.first, damage.After+1)
			// A server that was killed in the middle of a record goes on without it.
			recovered := damage.cause == errIncomplete && damage.Before.follows(damage.After)
			damage.harmless = recovered || damage.Before == damage.After+1
			break
		}
	}
	return damage
}

// findConflict compares one record that a run shares with earlier ones.
func findConflict(ctx context.Context, earlier runList, next run, shared Zxid) (*Problem, error) {
	ours, err := earlier.record(ctx, shared)
	if err != nil || ours == nil {
		return nil, err
	}
	theirs, err := runList{next}.record(ctx, shared)
	if err != nil || ours.sum == theirs.sum {
		return nil, err
	}
	cause := fmt.Errorf("its records %v to %v differ from those in %s, and are left out", next.first, next.last, earlier.of(shared).log.name())
	conflict := next.log.damaged(next.blocks[0].offset, cause)
	conflict.After = next.first - 1
	return conflict, nil
}

// needsEmptyTree reports whether the logs begin with a new server whose first snapshot is not there. 3.4 writes none.
func needsEmptyTree(ctx context.Context, runs runList, snapshots []*snapshotFile) bool {
	const firstOfEnsemble = 1<<32 | 1
	if len(runs) == 0 {
		return false
	}
	first := runs[0].first
	if first != 1 && first != firstOfEnsemble {
		return false
	}
	if len(snapshots) > 0 && snapshots[0].zxid < first && (snapshots[0].zxid != 0 || snapshots[0].sound(ctx)) {
		return false
	}
	if first == 1 {
		return true
	}
	// An ensemble's first epoch may follow the life of a standalone server, in epoch 0.
	if len(snapshots) > 0 && snapshots[0].sound(ctx) && snapshots[0].summary.highest[0] > 0 {
		return false
	}
	return beginsWithFirstNode(ctx, runs)
}

// beginsWithFirstNode reports whether the first change below the root is the root's first create.
func beginsWithFirstNode(ctx context.Context, runs runList) bool {
	isNew := true
	err := runs.each(ctx, 0, endOfTime, func(r *record) bool {
		for _, st := range r.steps {
			if len(st.path) > 1 && !isSystemPath(st.path) {
				isNew = st.op == Create && len(parentOf(st.path)) == 1 && st.version <= 1
				return false
			}
		}
		return true
	})
	return isNew && err == nil
}

func (t *timeline) note(problem *Problem) { t.problems = append(t.problems, *problem) }

func (t *timeline) begin(first Zxid) *segment {
	s := &segment{first: first, last: first, sure: first}
	t.segments = append(t.segments, s)
	return s
}

// continues reports whether a run can be the next of a segment.
func (t *timeline) continues(s *segment, next run) bool {
	if next.first == s.last+1 {
		return true
	}
	// Only digests could show that damage at the end of an epoch hides nothing.
	hides := func(p Problem) bool {
		return p.Kind == Damage && !p.harmless && p.After >= s.last && p.Before == next.first
	}
	return next.first.follows(s.last) && (next.digests || !slices.ContainsFunc(t.problems, hides))
}

// takeBridge removes from a segment its last snapshot, if that may hold the records that are missing before a run.
// A server starts a new log as it starts a snapshot, and the last record of the old log is often not applied by then.
// So the snapshot is named for an earlier zxid. The digests decide whether it has that record's effect.
func (t *timeline) takeBridge(ctx context.Context, s *segment, next run) []*snapshotFile {
	if s == nil || len(s.snapshots) == 0 || !next.digests {
		return nil
	}
	kept := len(s.snapshots) - 1
	snapshot := s.snapshots[kept]
	if snapshot.zxid.epoch() != next.first.epoch() || !snapshot.sound(ctx) {
		return nil
	}
	spansGap := snapshot.summary.reach >= next.first-1
	oneMissing := len(s.runs) == 0 && next.first == snapshot.zxid+2
	if !spansGap && !oneMissing {
		return nil
	}
	s.snapshots = s.snapshots[:kept]
	if len(s.runs) == 0 && kept == 0 {
		t.segments = t.segments[:len(t.segments)-1]
	}
	return []*snapshotFile{snapshot}
}

// findHoles reports what is missing before each segment.
func (t *timeline) findHoles(ctx context.Context) {
	logged := false
	for i := 1; i < len(t.segments); i++ {
		s, previous := t.segments[i], t.segments[i-1]
		after := previous.last
		logged = logged || len(previous.runs) > 0
		switch {
		case after == 0:
			// A new member was sent a snapshot, or the first logs were purged: the history only begins later.
		case len(s.runs) > 0 && s.runs[0].first == s.first:
			t.note(s.runs[0].log.problem(Hole, after, s.first, "hole: the logs lack the transactions between %v and %v", after, s.first))
		case !logged && !s.snapshots[0].sound(ctx):
		case s.first.counter() == 0 && s.snapshots[0].sound(ctx) && s.snapshots[0].summary.highestBefore(s.first) <= after:
			// A snapshot named for the start of an epoch has no transaction of its own, and this one shows none that is missing.
		default:
			t.note(s.snapshots[0].problem(Hole, after, s.first+1, "hole: the logs lack the transactions after %v, up to this snapshot at %v", after, s.first))
		}
	}
}
