package datadir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// replay is the state after some transaction.
type replay struct {
	*state
	zxid Zxid
	time int64
	// sum is the checksum of the record at zxid, or 0 if the logs lack it.
	sum uint32
	// logged is the digest that the logs give for this tree, if they give one.
	logged    uint64
	hasLogged bool
	// checked means that a digest vouches for this tree, in that charset.
	checked bool
	charset int

	// agreed means that some digest in the logs has matched since the snapshot.
	// agreedOnCharset means that one has matched while the charset mattered.
	agreed, agreedOnCharset bool
	// skew is by how much the logs' digests differ, while they are accepted as those of another tree.
	skew uint64
	// hadDigests says whether the snapshot had one.
	hadDigests bool
}

// pass moves to a record that has been applied.
func (p *replay) pass(r *record) {
	p.zxid = r.zxid
	p.time = r.time
	p.sum = r.sum
	if r.hasDigest || r.mayChangeNodes() {
		p.logged = r.digest
		p.hasLogged = r.hasDigest && !r.overflows()
		p.checked = false
	}
}

// matches reports whether the tree has a digest, and if so marks it as checked.
func (p *replay) matches(digest uint64) bool {
	charset := p.digest.charsetOf(digest)
	if charset < 0 {
		return false
	}
	p.checked = true
	p.charset = charset
	p.agreedOnCharset = p.agreedOnCharset || len(p.digest.nonASCII) > 0
	return true
}

func (p *replay) matchesLog() bool {
	if !p.hasLogged || !p.matches(p.logged) {
		return false
	}
	p.agreed = true
	p.skew = 0
	return true
}

// noteSkew accepts the logs' digest as that of another tree, if it is not this one's.
func (p *replay) noteSkew() {
	if p.hasLogged && p.digest.charsetOf(p.logged) < 0 {
		p.skew = p.logged - p.digest.sums[charsetUTF8]
	}
}

// mayBeForeign reports whether a record's digest can differ although no transaction is missing.
//
// A follower logs its leader's digests, and their trees can differ for good: 3.4 could give a node another pzxid on each member.
// That shows from the start of a replay, or from an upgrade on. Where it begins later, it cannot be told from a hole.
func (p *replay) mayBeForeign(s *segment, r *record, previous Zxid) bool {
	if !p.agreedOnCharset && slices.ContainsFunc(r.steps, func(st step) bool { return !isASCII(st.path) }) {
		return true
	}
	if r.zxid == previous+1 {
		return p.skew != 0 || !p.agreed && r.zxid.epoch() > 0
	}
	if p.skew != 0 {
		return r.digest-p.digest.sums[charsetUTF8] == p.skew
	}
	if before := s.runs.of(previous); before != nil {
		return !before.digests
	}
	return !p.hadDigests && previous > 0
}

// errOvershot means that a replay had to go past its goal to judge a digest. The next one will not have to.
var errOvershot = errors.New("the replay went too far")

// wrongDigests is a range of records, with both ends, whose digests the server got wrong.
type wrongDigests struct{ first, last Zxid }

func (f *Files) isExcused(zxid Zxid) bool {
	return slices.ContainsFunc(f.excused, func(w wrongDigests) bool { return w.first <= zxid && zxid <= w.last })
}

// advance replays to a zxid and checks each record. After an error the replay is not at that zxid.
//
// A server works out a record's digest ahead of its tree. Under concurrent writes it sometimes gets that wrong, until its
// queue is next empty. So a mismatch is excused if a later digest matches again, and all records in between fit the tree.
func (f *Files) advance(ctx context.Context, s *segment, p *replay, to Zxid) error {
	var suspect *Problem
	final := false // no later record can excuse the suspect
	err := s.runs.each(ctx, p.zxid+1, s.last, func(r *record) bool {
		if suspect == nil && r.zxid > to {
			return false
		}
		previous := p.zxid
		misfit := p.apply(r)
		p.pass(r)
		hasDigest := r.hasDigest && p.hasLogged
		switch {
		case hasDigest && p.matchesLog():
			if suspect != nil {
				f.excused = append(f.excused, wrongDigests{suspect.at(), previous})
				suspect = nil
			}
		case hasDigest && f.isExcused(r.zxid):
			p.checked = true
		case hasDigest && suspect == nil && misfit == nil && p.mayBeForeign(s, r, previous):
			p.noteSkew()
		case hasDigest:
			if suspect == nil {
				suspect = s.mismatchAt(r.zxid, previous, "the replay differs from the server's digest")
			}
			final = misfit != nil || r.zxid.counter() == 1 // nothing is queued before the first record of an epoch
		case misfit != nil:
			cause := fmt.Sprintf("the %s of %s does not fit the tree", misfit.op, misfit.path)
			suspect = cmp.Or(suspect, s.mismatchAt(r.zxid, previous, cause))
			final = true
		}
		return !final
	})
	switch {
	case err != nil:
		return err
	case suspect != nil:
		// A running server has had no time yet to write the record that would match.
		age := time.Since(s.runs.moment(ctx, suspect.at()).Time)
		suspect.recent = !final && s.last == f.timeline.last() && age < writeTimeout
		return suspect
	case p.zxid > to:
		return errOvershot
	}
	return nil
}

func (s *segment) mismatchAt(zxid, previous Zxid, cause string) *Problem {
	return s.fileAt(zxid).problem(Mismatch, previous, zxid+1, "at %v %s: transactions are missing, or the tree was replaced", zxid, cause)
}

// advanceToSnapshot replays to where a later snapshot becomes exact, and compares the two trees there.
func (f *Files) advanceToSnapshot(ctx context.Context, s *segment, p *replay, later *snapshotFile) error {
	if err := f.advance(ctx, s, p, later.exact.Zxid); err != nil {
		return err
	}
	if p.agreed && p.checked && later.exact.Checked || later.outline == p.outline() {
		return nil
	}
	return later.problem(Mismatch, later.zxid-1, later.zxid+1, "at %v this snapshot and the logs before it give different trees", p.zxid)
}

// noteMismatch keeps a mismatch that is new.
func (f *Files) noteMismatch(found *Problem) {
	if !slices.ContainsFunc(f.mismatches, func(known *Problem) bool { return known.Before == found.Before }) {
		f.mismatches = append(f.mismatches, found)
	}
}

// lastMismatch returns the segment's last known mismatch up to a zxid, or nil.
func (f *Files) lastMismatch(s *segment, limit Zxid) *Problem {
	var last *Problem
	for _, mismatch := range f.mismatches {
		within := s.first <= mismatch.at() && mismatch.at() <= limit
		if within && (last == nil || mismatch.Before > last.Before) {
			last = mismatch
		}
	}
	return last
}
