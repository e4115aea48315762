package value

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// MaxUnpacked is the most bytes that a compressed value is unpacked to.
const MaxUnpacked = 64 << 20

// ErrTooLarge reports a value that unpacks to more than MaxUnpacked.
var ErrTooLarge = fmt.Errorf("it holds more than the limit of %d MiB", MaxUnpacked>>20)

// Packing is how a value is compressed.
type Packing int

// The packings.
const (
	None Packing = iota
	Gzip
	Zlib
	SolrZlib // zlib, then Solr's trailer
)

func (p Packing) String() string {
	return [...]string{"none", "gzip", "zlib", "zlib (Solr)"}[p]
}

// Unpack undoes one layer of compression. Other data comes back as it is, with
// None. Data that looks compressed but cannot be unpacked whole is an error.
func Unpack(data []byte) (plain []byte, packing Packing, err error) {
	packing = packingOf(data)
	if packing == None {
		return data, None, nil
	}
	plain, trailer, err := inflate(data, packing)
	switch {
	case err == nil && len(trailer) == 0:
		return plain, packing, nil
	case err == nil && packing == Zlib && bytes.Equal(trailer, solrTrailer(plain)):
		return plain, SolrZlib, nil
	case err == nil:
		err = errors.New("other bytes follow its end")
	case bytes.HasPrefix(data, []byte("x^")) && IsText(data):
		return data, None, nil // the one zlib header that is also plain text
	}
	return nil, packing, fmt.Errorf("cannot unpack the %s value: %w", packing, err)
}

func packingOf(data []byte) Packing {
	switch string(data[:min(2, len(data))]) {
	case "\x1f\x8b":
		return Gzip
	case "\x78\x01", "\x78\x5e", "\x78\x9c", "\x78\xda":
		return Zlib
	}
	return None
}

func inflate(data []byte, packing Packing) (plain, trailer []byte, err error) {
	packed := bytes.NewBuffer(data) // an io.ByteReader, so nothing past the stream is consumed
	var stream io.Reader
	if packing == Gzip {
		stream, err = gzip.NewReader(packed)
	} else {
		stream, err = zlib.NewReader(packed)
	}
	if err != nil {
		return nil, nil, err
	}
	plain, err = io.ReadAll(io.LimitReader(stream, MaxUnpacked+1))
	if len(plain) > MaxUnpacked {
		return nil, nil, ErrTooLarge
	}
	return plain, packed.Bytes(), err
}

// Pack compresses plain, as the inverse of Unpack.
func (p Packing) Pack(plain []byte) []byte {
	var out bytes.Buffer
	var stream io.WriteCloser
	// Nothing here can fail: the level is valid and the output is memory.
	switch p {
	case Gzip:
		stream = gzip.NewWriter(&out)
	case Zlib:
		stream = zlib.NewWriter(&out)
	case SolrZlib:
		stream, _ = zlib.NewWriterLevel(&out, zlib.BestSpeed) // Solr looks for this level's header, 78 01
	default:
		return plain
	}
	_, _ = stream.Write(plain)
	_ = stream.Close()
	if p == SolrZlib {
		out.Write(solrTrailer(plain))
	}
	return out.Bytes()
}

func solrTrailer(plain []byte) []byte {
	const solrMagic = 2018370979
	size := uint32(len(plain))
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, size), size^solrMagic)
}
