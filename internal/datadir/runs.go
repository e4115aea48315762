package datadir

import (
	"context"
	"slices"
	"sort"
)

const (
	// A block ends after so many records or bytes, which bounds the reading to find one record.
	recordsPerBlock = 512
	bytesPerBlock   = 1 << 20
)

// run is a series of records that lie side by side in one file and have consecutive zxids.
type run struct {
	log         *logFile
	first, last Zxid
	blocks      []block
	// digests says whether any record has a digest.
	digests bool
	// listed and unlisted say whether any ends a session with a list of its nodes, and without one.
	listed, unlisted bool
}

// block is a part of a run at which reading can start.
type block struct {
	first, last      Zxid
	offset           int64
	earliest, latest int64 // the times of its records
}

func (r *run) add(next *record, offset int64) {
	if len(r.blocks) == 0 || r.blocks[len(r.blocks)-1].endsBefore(next.zxid, offset) {
		r.blocks = append(r.blocks, block{first: next.zxid, offset: offset, earliest: next.time})
	}
	b := &r.blocks[len(r.blocks)-1]
	b.last = next.zxid
	b.earliest = min(b.earliest, next.time)
	b.latest = max(b.latest, next.time)
	r.last = next.zxid
	r.digests = r.digests || next.hasDigest
	r.unlisted = r.unlisted || next.unlisted
	r.listed = r.listed || next.kind == typeCloseSession && !next.unlisted
}

func (b *block) endsBefore(zxid Zxid, offset int64) bool {
	return zxid-b.first >= recordsPerBlock || offset-b.offset >= bytesPerBlock
}

// runList is in order of zxid, and its runs do not overlap. All reading of indexed records goes through it.
type runList []run

// of returns the run that holds a zxid, or nil.
func (l runList) of(zxid Zxid) *run {
	i := sort.Search(len(l), func(i int) bool { return l[i].last >= zxid })
	if i < len(l) && l[i].first <= zxid {
		return &l[i]
	}
	return nil
}

// last returns the zxid of the last record, or 0.
func (l runList) last() Zxid {
	if len(l) == 0 {
		return 0
	}
	return l[len(l)-1].last
}

func (l runList) hasDigests() bool {
	return slices.ContainsFunc(l, func(r run) bool { return r.digests })
}

func (l runList) hasDigestsAt(zxid Zxid) bool {
	r := l.of(zxid)
	return r != nil && r.digests
}

// each visits the records from first to last, until visit returns false. A record lasts only for the call.
func (l runList) each(ctx context.Context, first, last Zxid, visit func(*record) bool) error {
	var reader logReader
	for _, r := range l {
		from, to := max(first, r.first), min(last, r.last)
		if from > to {
			continue
		}
		after := sort.Search(len(r.blocks), func(i int) bool { return r.blocks[i].first > from })
		start := &r.blocks[after-1]
		reader.seek(r.log.content(), start.offset)
		for zxid := start.first; zxid <= to; zxid++ {
			err := reader.next()
			switch {
			case ctx.Err() != nil:
				return context.Cause(ctx)
			case err != nil && isOpenError(err):
				return err
			case err != nil || reader.record.zxid != zxid:
				return r.log.damaged(reader.start, errChanged)
			case zxid >= from && !visit(&reader.record):
				return nil
			}
		}
	}
	return nil
}

// record reads one record. It returns nil if the runs lack it.
func (l runList) record(ctx context.Context, zxid Zxid) (found *record, err error) {
	err = l.each(ctx, zxid, zxid, func(r *record) bool {
		found = r // nothing is read after it
		return false
	})
	return found, err
}

// moment gives a zxid its time, if the runs have that record.
func (l runList) moment(ctx context.Context, zxid Zxid) Moment {
	if found, _ := l.record(ctx, zxid); found != nil {
		return found.moment()
	}
	return Moment{Zxid: zxid}
}

// span returns the first and the last record. There must be one.
func (l runList) span(ctx context.Context) Span {
	return Span{l.moment(ctx, l[0].first), l.moment(ctx, l.last())}
}
