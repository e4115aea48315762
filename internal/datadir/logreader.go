package datadir

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"
	"io"
	"math"

	"zksh/internal/jute"
)

const (
	logMagic   = "ZKLG"
	headerSize = 16
	// A record is a checksum and a length, a payload, and an end mark.
	prefixSize      = 12
	smallestPayload = 32
	endMark         = 'B'
)

var (
	errIncomplete = errors.New("a record is incomplete")
	errCut        = errors.New("the file ends inside a record")
	errChecksum   = errors.New("a record has a wrong checksum")
	errEmptyLog   = errors.New("the file is empty")
)

// isUnfinished reports whether a record that failed may be one that the server has not written yet.
func isUnfinished(err error) bool { return err == errIncomplete || err == errCut }

// logReader reads the records of a log file in order.
type logReader struct {
	file   io.ReaderAt
	stream jute.Decoder
	record record
	// start is the offset of the record that was last read, or that failed.
	start int64
	// length is what that record gives as its length.
	length int
}

// seek drops what was read ahead, which a running server may have overwritten since.
func (l *logReader) seek(file io.ReaderAt, offset int64) {
	l.file = file
	l.stream.Reset(io.NewSectionReader(file, offset, math.MaxInt64-offset), offset)
}

// next reads a record. It returns io.EOF at the end of the file or at the zeros that pad it.
func (l *logReader) next() error {
	d := &l.stream
	l.start = d.Offset()
	l.length = 0
	whole := d.Has(prefixSize)
	if d.Err() != nil {
		return d.Err()
	}
	if isZero(d.Rest()[:min(prefixSize, len(d.Rest()))]) {
		return io.EOF
	}
	if !whole {
		return errCut
	}
	sum := uint64(d.Long())
	length := int(d.Int())
	l.length = length
	switch {
	case length == 0:
		return errIncomplete
	case length < smallestPayload || length > jute.MaxField:
		return fmt.Errorf("a record has the impossible length %d", length)
	case length > jute.BufferSize:
		// The padding makes a file large enough for a damaged length, so check before allocating.
		if err := checkRecord(l.file, l.start, sum, length); err != nil {
			return err
		}
	}
	body := d.Take(length + 1)
	if body == nil && !errors.Is(d.Err(), jute.ErrEndsEarly) {
		return d.Err()
	}
	if body == nil {
		return errCut
	}
	if body[length] != endMark {
		return errIncomplete
	}
	if uint64(adler32.Checksum(body[:length])) != sum {
		return errChecksum
	}
	if err := l.record.decode(body[:length]); err != nil {
		return fmt.Errorf("a record cannot be decoded: %w", err)
	}
	l.record.sum = uint32(sum)
	return nil
}

// checkRecord checks the record at an offset without holding it in memory.
func checkRecord(file io.ReaderAt, offset int64, sum uint64, length int) error {
	var mark [1]byte
	_, err := file.ReadAt(mark[:], offset+prefixSize+int64(length))
	switch {
	case err == io.EOF:
		return errCut
	case err != nil:
		return err
	case mark[0] != endMark:
		return errIncomplete
	}
	hash := adler32.New()
	if _, err := io.Copy(hash, io.NewSectionReader(file, offset+prefixSize, int64(length))); err != nil {
		return err
	}
	if uint64(hash.Sum32()) != sum {
		return errChecksum
	}
	return nil
}

var zeros [jute.BufferSize]byte

// isZero takes up to one buffer.
func isZero(data []byte) bool { return bytes.Equal(data, zeros[:len(data)]) }

// findRecord searches from an offset for a sound record with a zxid above after. It returns its offset or -1,
// and whether it passed anything but zeros.
func findRecord(ctx context.Context, file io.ReaderAt, from int64, after Zxid) (offset int64, dirty bool) {
	const overlap = prefixSize + smallestPayload
	budget := 4 * jute.MaxField // bytes to spend on false candidates
	buffer := make([]byte, jute.BufferSize)
	for ; ctx.Err() == nil; from += jute.BufferSize - overlap {
		count, _ := file.ReadAt(buffer, from)
		padding := isZero(buffer[:count])
		dirty = dirty || !padding
		for i := 0; !padding && i+overlap < count && budget > 0; i++ {
			sum, length, plausible := guessRecord(buffer[i:], after)
			if !plausible {
				continue
			}
			switch checkRecord(file, from+int64(i), sum, length) {
			case nil:
				return from + int64(i), true
			case errChecksum:
				budget -= length
			}
		}
		if count < len(buffer) {
			break
		}
	}
	return -1, dirty
}

// guessRecord reads some bytes as the start of a record.
func guessRecord(start []byte, after Zxid) (sum uint64, length int, plausible bool) {
	const zxidOffset = prefixSize + 12
	sum = binary.BigEndian.Uint64(start)
	length = int(int32(binary.BigEndian.Uint32(start[8:])))
	zxid := Zxid(binary.BigEndian.Uint64(start[zxidOffset:]))
	isChecksum := sum != 0 && sum <= math.MaxUint32
	isLength := length >= smallestPayload && length <= jute.MaxField
	return sum, length, isChecksum && isLength && zxid > after
}
