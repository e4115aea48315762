package datadir

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
)

const (
	// maxSettling is how many records a replay reads, past a snapshot's known reach, in search of a matching digest.
	maxSettling = 10_000
	// maxNameCheck is how many records before a snapshot's name are looked for in it.
	maxNameCheck = 10_000
)

// errFuzzy means that the logs end before a snapshot's content does.
var errFuzzy = errors.New("the snapshot is fuzzy")

// loadFuzzy reads a snapshot as it is.
func loadFuzzy(ctx context.Context, from *snapshotFile) (*replay, error) {
	p := &replay{state: newState(), zxid: from.zxid}
	if err := from.load(ctx, p.addSaved); err != nil {
		return nil, err
	}
	maps.Copy(p.sessions, from.summary.sessions)
	p.time = from.summary.latest
	p.hadDigests = from.summary.hasDigest
	return p, nil
}

// isUnusable reports whether an error of start is about that snapshot alone, so that another may do.
func isUnusable(err error) bool {
	_, isProblem := err.(*Problem)
	return isProblem || err == errFuzzy
}

// start loads a snapshot and replays to the first moment that is exact.
func (f *Files) start(ctx context.Context, s *segment, from *snapshotFile) (*replay, error) {
	if known := cmp.Or(from.damage, from.mismatch); known != nil {
		return nil, known
	}
	p, err := loadFuzzy(ctx, from)
	if err != nil {
		return nil, err
	}
	if from.namedTooLate() {
		return nil, from.reject("it is named for %v, but the server finished it at %v", from.zxid, from.summary.endZxid)
	}
	if len(s.runs) == 0 {
		err = f.startWithoutLogs(ctx, p, from)
	} else {
		err = f.startWithLogs(ctx, s, p, from)
	}
	if err == errForeignDigests {
		from.foreignDigests = true
		return f.start(ctx, s, from)
	}
	if err != nil {
		return nil, err
	}
	if from.exact == nil || from.exact.Zxid != p.zxid {
		from.exact = &Moment{Zxid: p.zxid, Time: timeAt(p.time), Checked: p.checked}
		if !p.checked {
			from.outline = p.outline()
		}
	}
	return p, nil
}

// findExact reports whether a replay from the snapshot becomes exact.
func (f *Files) findExact(ctx context.Context, s *segment, from *snapshotFile) (bool, error) {
	if from.exact != nil {
		return from.mismatch == nil, nil
	}
	_, err := f.start(ctx, s, from)
	if isUnusable(err) {
		return false, nil
	}
	return err == nil, err
}

func (s *snapshotFile) reject(format string, operands ...any) *Problem {
	s.mismatch = s.problem(Mismatch, 0, 0, format, operands...)
	return s.mismatch
}

// startWithoutLogs accepts a snapshot only if it shows by itself that nothing changed while it was written.
func (f *Files) startWithoutLogs(ctx context.Context, p *replay, from *snapshotFile) error {
	saved := from.summary
	if saved.digestZxid != 0 && saved.digestZxid == saved.reach {
		if !p.matchesSaved(saved) {
			return errFuzzy
		}
		p.zxid = saved.reach
		return nil
	}
	if saved.reach > from.zxid && saved.reach.counter() != 0 {
		return errFuzzy
	}
	if p.matchesSaved(saved) {
		return nil
	}
	// No write flows at the start of an epoch. Otherwise the logs would show one, if there are any.
	quiet := saved.bySave || saved.hasDigest || from.zxid.counter() == 0
	if !quiet && (len(f.logs) == 0 || from.unnamed) {
		return errFuzzy
	}
	return f.checkName(ctx, p, from)
}

// matchesSaved checks the tree against a snapshot's own digest.
func (p *replay) matchesSaved(saved *summary) bool {
	return saved.digestZxid != 0 && p.matches(saved.digest)
}

func (f *Files) startWithLogs(ctx context.Context, s *segment, p *replay, from *snapshotFile) error {
	saved := from.summary
	reach := saved.reach
	if reach.counter() == 0 && reach > from.zxid {
		reach = s.before(reach) // the start of an epoch is no transaction
	}
	if reach > s.sure {
		return errFuzzy
	}
	reach = max(reach, s.first) // for a snapshot that bridges a gap
	if !saved.hasDigest || from.foreignDigests {
		if err := f.checkName(ctx, p, from); err != nil {
			return err
		}
	}
	if err := p.replayFuzzy(ctx, s.runs, reach); err != nil {
		return err
	}
	ownApplies := saved.digestZxid == reach || reach.counter() == 0
	if p.matchesLog() || ownApplies && p.matchesSaved(saved) {
		p.noteSkew()
		return nil
	}
	// Only a digest can show that the records before the replay's first one have left nothing undone.
	lacksStart := from.zxid < s.first || from.unnamed
	// A server that has applied nothing since it loaded its tree writes that tree as it is.
	restarted := saved.hasDigest && saved.digestZxid == 0 && reach == from.zxid
	hasDigest := p.hasLogged || saved.digestZxid == reach && reach > 0
	switch {
	case restarted:
		if err := f.checkName(ctx, p, from); err != nil {
			return err
		}
	case lacksStart || hasDigest && !from.foreignDigests:
		return s.settle(ctx, p, from, lacksStart)
	}
	if from.zxid > 0 && !saved.bySave {
		traceless, err := s.lastTraceless(ctx, p, from)
		if err != nil {
			return err
		}
		if err := p.replayFuzzy(ctx, s.runs, traceless); err != nil {
			return err
		}
	}
	p.matchesLog()
	p.noteSkew()
	return nil
}

// checkName makes sure that a snapshot which no digest vouches for has the effects of the records before its name.
func (f *Files) checkName(ctx context.Context, p *replay, from *snapshotFile) error {
	epochStart := Zxid(from.zxid.epoch() << 32)
	missing := noZxid
	err := f.timeline.runs.each(ctx, max(from.zxid-maxNameCheck, epochStart), from.zxid, func(r *record) bool {
		if !r.mayBeHalfIn(from.zxid) && p.lacks(r) {
			missing = r.zxid
		}
		return missing == noZxid
	})
	if missing != noZxid {
		return from.reject("it is named for %v, but lacks transaction %v", from.zxid, missing)
	}
	return err
}

// mayBeHalfIn reports whether a snapshot of that name can hold a part of the record.
// Before 3.6 a server counts a transaction as applied after its first step.
func (r *record) mayBeHalfIn(name Zxid) bool {
	return r.zxid == name && r.kind == typeMulti && !r.hasDigest
}

// replayFuzzy applies records without checking them.
func (p *replay) replayFuzzy(ctx context.Context, runs runList, limit Zxid) error {
	start := p.zxid
	return runs.each(ctx, start, limit, func(r *record) bool {
		if r.zxid > start || p.sum == 0 && r.mayBeHalfIn(start) {
			p.apply(r)
		}
		p.pass(r)
		return true
	})
}

// errForeignDigests asks for a new start that does not wait for a matching digest.
var errForeignDigests = errors.New("the digests are of another tree")

// settle replays until a digest matches.
func (s *segment) settle(ctx context.Context, p *replay, from *snapshotFile, lacksStart bool) error {
	// A follower logs its leader's digests, and a charset may be one that is not tried here.
	mayBeForeign := p.zxid.epoch() > 0 || len(p.digest.nonASCII) > 0
	replayed := 0
	err := s.runs.each(ctx, p.zxid+1, s.sure, func(r *record) bool {
		p.apply(r)
		p.pass(r)
		replayed++
		return !p.matchesLog() && replayed < maxSettling
	})
	switch {
	case err != nil || p.checked:
		return err
	case from.zxid < s.first:
		return from.reject("it lacks the transactions between %v and %v, and so do the logs", from.zxid, s.first)
	case lacksStart || replayed == 0: // it may hold a part of the next record
		return errFuzzy
	case mayBeForeign:
		return errForeignDigests
	}
	return from.reject("a replay from this snapshot at %v never matches the digests", from.zxid)
}

// lastTraceless finds the last transaction that the snapshot may already hold although no stat shows it:
// a delete, a change of an access list, or the start or end of a session.
func (s *segment) lastTraceless(ctx context.Context, p *replay, from *snapshotFile) (Zxid, error) {
	limit := s.sure
	if i := slices.IndexFunc(s.snapshots, func(f *snapshotFile) bool { return f.zxid > p.zxid }); i >= 0 {
		limit = s.snapshots[i].zxid // a server writes one snapshot at a time
	}
	// Where a session's nodes are not listed, only time bounds the writing: 5 s, and 1 s for each MB.
	written := p.time + 5000 + from.info.Size()/1000
	last := p.zxid
	made := map[string]bool{}
	err := s.runs.each(ctx, p.zxid+1, limit, func(r *record) bool {
		_, open := p.sessions[r.session]
		_, saved := from.summary.sessions[r.session]
		if r.kind == typeCreateSession && open || r.unlisted && saved && r.time <= written {
			last = r.zxid
		}
		for _, st := range r.steps {
			switch n := p.nodes[string(st.path)]; {
			case st.op == Create:
				made[string(st.path)] = true
			case made[string(st.path)]:
			case st.op == Delete && n == nil, st.op == SetACL && n != nil && n.aversion >= st.version:
				last = r.zxid
			}
		}
		return true
	})
	return last, err
}
