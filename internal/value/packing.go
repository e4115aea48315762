package value

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io"
)

// MaxUnpacked is the most bytes that a compressed value is unpacked to.
const MaxUnpacked = 64 << 20

// ErrTooLarge reports a value that unpacks to more than MaxUnpacked.
var ErrTooLarge = fmt.Errorf("it holds more than the limit of %d MiB", MaxUnpacked>>20)

// Packing is how a value is compressed, with all that is needed to compress a new text in the same way.
type Packing struct {
	// header is the first two bytes. Solr knows a compressed value by them.
	header string
	// solr means that Solr's trailer, which holds the text's size, follows the compressed data.
	solr bool
	// Rest holds any other bytes that follow the compressed data.
	Rest string
}

// None is the packing of a value that is not compressed, and Gzip that of one in gzip with nothing after it.
var (
	None = Packing{}
	Gzip = Packing{header: "\x1f\x8b"}
)

// zlibLevels gives for each zlib header a level that writes it.
var zlibLevels = map[string]int{"\x78\x01": zlib.BestSpeed, "\x78\x5e": 5, "\x78\x9c": zlib.DefaultCompression, "\x78\xda": zlib.BestCompression}

func (p Packing) String() string {
	if p.solr {
		return p.method() + " (Solr)"
	}
	return p.method()
}

func (p Packing) method() string {
	switch {
	case p == None:
		return "none"
	case p.header == Gzip.header:
		return "gzip"
	}
	return "zlib"
}

// DescribeRest gives the size and the start of Rest.
func (p Packing) DescribeRest() string {
	const shown = 16
	switch size := len(p.Rest); {
	case size == 1:
		return fmt.Sprintf("1 byte after its end: %x", p.Rest)
	case size > shown:
		return fmt.Sprintf("%d bytes after its end: % x %s", size, p.Rest[:shown], ellipsis)
	default:
		return fmt.Sprintf("%d bytes after its end: % x", size, p.Rest)
	}
}

// Decoded is a value with its compression undone. Everything that shows, searches or edits a value starts from it.
type Decoded struct {
	// Plain is the unpacked value, or the stored bytes if Err is set. It is nil for a null value.
	Plain   []byte
	Packing Packing
	// Err says why a value that looks compressed could not be unpacked whole.
	Err error
}

// Decode undoes one layer of compression. A value that is not compressed costs nothing.
func Decode(data []byte) Decoded {
	packing := packingOf(data)
	if packing == None {
		return Decoded{Plain: data}
	}
	plain, rest, err := inflate(data, packing)
	switch {
	case err != nil && bytes.HasPrefix(data, []byte("x^")) && IsText(data):
		return Decoded{Plain: data} // the one zlib header that is also plain text
	case err != nil:
		return Decoded{Plain: data, Err: fmt.Errorf("cannot unpack the %s value: %w", packing, err)}
	case packing != Gzip && bytes.Equal(rest, solrTrailer(plain)):
		packing.solr = true
	default:
		packing.Rest = string(rest)
	}
	return Decoded{Plain: plain, Packing: packing}
}

func packingOf(data []byte) Packing {
	header := string(data[:min(2, len(data))])
	if _, isZlib := zlibLevels[header]; isZlib || header == Gzip.header {
		return Packing{header: header}
	}
	return None
}

func inflate(data []byte, packing Packing) (plain, rest []byte, err error) {
	packed := bytes.NewBuffer(data) // an io.ByteReader, so nothing past the stream is consumed
	var out bytes.Buffer
	read := func(stream io.Reader) error {
		_, err := out.ReadFrom(io.LimitReader(stream, int64(MaxUnpacked+1-out.Len())))
		if out.Len() > MaxUnpacked {
			return ErrTooLarge
		}
		return err
	}
	if packing != Gzip {
		stream, err := zlib.NewReader(packed)
		if err == nil {
			err = read(stream)
		}
		return out.Bytes(), packed.Bytes(), err
	}
	// Several gzip members in a row are one value.
	var member gzip.Reader
	for err == nil && packingOf(packed.Bytes()) == Gzip {
		err = member.Reset(packed)
		if err == nil {
			member.Multistream(false)
			err = read(&member)
		}
	}
	return out.Bytes(), packed.Bytes(), err
}

// Pack compresses plain, as the inverse of Decode.
func (p Packing) Pack(plain []byte) []byte {
	var out bytes.Buffer
	var stream io.WriteCloser
	// Nothing here can fail: the level is valid and the output is memory.
	switch p.header {
	case None.header:
		return plain
	case Gzip.header:
		stream = gzip.NewWriter(&out)
	default:
		stream, _ = zlib.NewWriterLevel(&out, zlibLevels[p.header])
	}
	_, _ = stream.Write(plain)
	_ = stream.Close()
	if p.solr {
		out.Write(solrTrailer(plain))
	}
	return append(out.Bytes(), p.Rest...)
}

func solrTrailer(plain []byte) []byte {
	const solrMagic = 2018370979
	size := uint32(len(plain))
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, size), size^solrMagic)
}
