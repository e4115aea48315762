package datadir

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/klauspost/compress/snappy"

	"zksh/internal/jute"
)

const (
	gzipMagic   = "\x1f\x8b"
	snappyMagic = "\x82SNAPPY\x00"
	// A compressed file may unpack to freeUnpacked bytes, or to maxRatio times its size if that is more.
	freeUnpacked = 256 << 20
	maxRatio     = 200
	// maxBlock bounds a snappy block. Servers write 32 KiB.
	maxBlock = 4 << 20
)

var errUnpacksTooFar = fmt.Errorf("it unpacks to more than %d MiB and %d times its size; unpack it first if you trust it", freeUnpacked>>20, maxRatio)

// packingOf returns the end of the name under which a server unpacks a file.
func packingOf(file io.ReaderAt) string {
	start := make([]byte, len(snappyMagic))
	count, _ := file.ReadAt(start, 0) // the next read meets any error again
	switch {
	case string(start[:count]) == snappyMagic:
		return ".snappy"
	case bytes.HasPrefix(start, []byte(gzipMagic)):
		return ".gz"
	}
	return ""
}

// unpack returns the uncompressed bytes of a file.
func unpack(file io.ReaderAt, size int64) io.Reader {
	whole := io.NewSectionReader(file, 0, size)
	limit := max(freeUnpacked, maxRatio*size)
	switch packingOf(file) {
	case ".snappy":
		blocks := &snappyReader{}
		blocks.packed.Reset(whole, 0)
		blocks.packed.Take(len(snappyMagic) + 8) // two version numbers
		return &limitedReader{source: blocks, left: limit}
	case ".gz":
		unpacked := &gzip.Reader{}
		_ = unpacked.Reset(bufio.NewReaderSize(whole, jute.BufferSize)) // Read returns the same error
		return &limitedReader{source: unpacked, left: limit}
	}
	return whole
}

type limitedReader struct {
	source io.Reader
	left   int64
}

func (l *limitedReader) Read(into []byte) (int, error) {
	if l.left < 0 {
		return 0, errUnpacksTooFar
	}
	count, err := l.source.Read(into)
	l.left -= int64(count)
	return count, err
}

// snappyReader reads the framing of snappy-java a block at a time. Go's libraries unpack it only as a whole.
type snappyReader struct {
	packed       jute.Decoder
	block, ready []byte
}

func (s *snappyReader) Read(into []byte) (int, error) {
	for len(s.ready) == 0 {
		if !s.packed.Has(1) && s.packed.Err() == nil {
			return 0, io.EOF
		}
		packed := s.packed.Bytes()
		if s.packed.Err() != nil {
			return 0, s.packed.Err()
		}
		size, err := snappy.DecodedLen(packed)
		if err == nil && size <= maxBlock {
			s.block, err = snappy.Decode(s.block[:cap(s.block)], packed)
		}
		if err != nil || size > maxBlock {
			return 0, errors.New("a compressed block is damaged")
		}
		s.ready = s.block
	}
	count := copy(into, s.ready)
	s.ready = s.ready[count:]
	return count, nil
}

// unpackedLog is a compressed log in memory, since records are read by offset. Its padding takes no room.
type unpackedLog struct {
	info  fs.FileInfo // of the file as it was unpacked
	pages [][]byte
	size  int64
	end   error // what a read past size returns
}

const pageSize = int64(len(zeros))

func unpackLog(file *dataFile) *unpackedLog {
	u := &unpackedLog{info: file.info}
	source := unpack(file, file.info.Size())
	var filling bytes.Buffer
	for u.end == nil {
		filling.Reset()
		_, u.end = io.CopyN(&filling, source, pageSize)
		page := zeros[:filling.Len()]
		if !isZero(filling.Bytes()) {
			page = bytes.Clone(filling.Bytes())
		}
		u.pages = append(u.pages, page)
		u.size += int64(len(page))
	}
	return u
}

func (u *unpackedLog) ReadAt(into []byte, offset int64) (int, error) {
	count := 0
	for count < len(into) {
		at := offset + int64(count)
		if at >= u.size {
			return count, u.end
		}
		count += copy(into[count:], u.pages[at/pageSize][at%pageSize:])
	}
	return count, nil
}
