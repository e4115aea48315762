package datadir

import (
	"context"
	"io"
	"sync/atomic"
)

// logFile is a transaction log, with an index of its sound records.
type logFile struct {
	dataFile
	// packed marks a compressed log. unpacked is shared by all logs, and holds the one that was read last.
	packed   bool
	unpacked *atomic.Pointer[unpackedLog]
	// finished means that no server was writing it at the last look.
	finished bool
	logIndex
}

type logIndex struct {
	runs   runList
	damage []Problem
	// badTail means that the last damage comes after the last sound record.
	badTail bool
	// end is the offset after the last sound record, or 0 before the header is read.
	end int64
	// lastStart and lastSum show later whether the server has cut the file.
	lastStart int64
	lastSum   uint32
	largest   recordSize
}

type recordSize struct {
	bytes   int
	zxid    Zxid
	session int64
	kind    int32
}

func (l *logFile) content() io.ReaderAt {
	if !l.packed {
		return &l.dataFile
	}
	held := l.unpacked.Load()
	if held == nil || held.info != l.info {
		held = unpackLog(&l.dataFile)
		l.unpacked.Store(held)
	}
	return held
}

// add indexes the record that the reader has just read.
func (l *logFile) add(reader *logReader) {
	r := &reader.record
	if len(l.runs) == 0 || r.zxid != l.runs.last()+1 || reader.start != l.end {
		l.runs = append(l.runs, run{log: l, first: r.zxid})
	}
	l.runs[len(l.runs)-1].add(r, reader.start)
	l.end = reader.stream.Offset()
	l.lastStart = reader.start
	l.lastSum = r.sum
	if l.badTail { // the server has finished that record after all
		l.damage = l.damage[:len(l.damage)-1]
		l.badTail = false
	}
	if reader.length > l.largest.bytes {
		l.largest = recordSize{reader.length, r.zxid, r.session, r.kind}
	}
}

// update indexes what is new. If the server has cut the file, it starts again.
// next is the zxid in the name of the following log, or noZxid for the newest, which a server may be writing.
func (l *logFile) update(ctx context.Context, reader *logReader, next Zxid) error {
	isWhole := len(l.runs) > 0 && next == l.runs.last()+1
	if isWhole || l.finished && !l.changed() {
		return nil
	}
	l.finished = false
	if err := l.stat(); err != nil {
		return err
	}
	if l.isAsIndexed(reader) {
		_ = l.addRecords(ctx, reader) // a record that is half written is read next time
	} else if err := l.index(ctx, reader, next); err != nil {
		l.logIndex = logIndex{}
		return err
	}
	lacksHeader := l.end == 0
	l.finished = ctx.Err() == nil && (next != noZxid || l.packed || lacksHeader)
	return context.Cause(ctx)
}

// isAsIndexed reports whether the last record is still there, and leaves the reader after it.
func (l *logFile) isAsIndexed(reader *logReader) bool {
	if len(l.runs) == 0 || l.packed {
		return false
	}
	reader.seek(l.content(), l.lastStart)
	return reader.next() == nil && reader.record.sum == l.lastSum
}

// index reads the whole file.
func (l *logFile) index(ctx context.Context, reader *logReader, next Zxid) error {
	l.logIndex = logIndex{}
	l.packed = packingOf(&l.dataFile) != ""
	mayGrow := next == noZxid && !l.packed
	if err := l.indexHeader(ctx, reader, mayGrow); err != nil || l.badTail {
		return err
	}
	file := l.content()
	for {
		cause := l.addRecords(ctx, reader)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if isOpenError(cause) {
			return cause
		}
		if cause == io.EOF && next == l.runs.last()+1 {
			return nil
		}
		failedAt := reader.start
		resume, dirty := findRecord(ctx, file, failedAt+1, l.runs.last())
		if cause == io.EOF && !dirty {
			return context.Cause(ctx)
		}
		isSoundNow := func() bool {
			reader.seek(file, failedAt)
			return reader.next() == nil
		}
		mayBeUnderWay := mayGrow && resume < 0 && isUnfinished(cause)
		if isSoundNow() || mayBeUnderWay && l.awaitServer(ctx, isSoundNow) {
			// The server has written it meanwhile, so the next record that fails is only not finished.
			l.add(reader)
			_ = l.addRecords(ctx, reader)
			return context.Cause(ctx)
		}
		l.addDamage(failedAt, reader.length, cause)
		if resume < 0 {
			l.badTail = true
			return context.Cause(ctx)
		}
		reader.seek(file, resume)
	}
}

func (l *logFile) indexHeader(ctx context.Context, reader *logReader, mayGrow bool) error {
	d := &reader.stream
	if mayGrow {
		// The padding can reach the file before the header does.
		l.awaitServer(ctx, func() bool {
			reader.seek(l.content(), 0)
			return d.Has(headerSize) && !isZero(d.Rest()[:headerSize]) || d.Err() != nil
		})
	}
	reader.seek(l.content(), 0)
	readHeader(d, logMagic, "transaction log")
	err := d.Err()
	if err == nil || isOpenError(err) {
		l.end = headerSize
		return err
	}
	if l.info.Size() == 0 {
		err = errEmptyLog
	}
	l.addDamage(0, 0, err)
	l.badTail = true
	return nil
}

// addRecords indexes records until one fails.
func (l *logFile) addRecords(ctx context.Context, reader *logReader) error {
	for ctx.Err() == nil {
		if err := reader.next(); err != nil {
			return err
		}
		l.add(reader)
	}
	return context.Cause(ctx)
}

// addDamage notes what cannot be read at an offset. length is what the record there gives as its length.
func (l *logFile) addDamage(offset int64, length int, cause error) {
	if cause == io.EOF {
		cause = errZeros
	}
	problem := l.damaged(offset, cause)
	problem.length = length
	problem.After = max(l.zxid-1, 0)
	if len(l.runs) > 0 {
		problem.After = l.runs.last()
		problem.Message += ", after zxid " + problem.After.String()
	}
	l.damage = append(l.damage, *problem)
}
