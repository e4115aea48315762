package value

import (
	"bytes"
	"encoding/binary"
)

// Kind is what a value turned out to be, once unwrapped.
type Kind int

// The kinds. JSON is an object or an array; a bare number or string is Text.
const (
	Null Kind = iota
	Empty
	Text
	JSON
	Protobuf
	Binary
	Java
)

// content is what is left of a value without its compression and HBase's header.
type content struct {
	kind  Kind
	data  []byte
	hbase bool
}

// content recognises the format. It is the only place that does.
func (d Decoded) content() content {
	c := content{kind: Binary, data: d.Plain}
	if d.Err != nil {
		return c
	}
	if payload, found := cutHBaseHeader(d.Plain); found {
		c.data, c.hbase = payload, true
	}
	switch {
	case c.data == nil && d.Packing == None:
		c.kind = Null
	case len(c.data) == 0:
		c.kind = Empty
	case IsJSON(c.data):
		c.kind = JSON
	case bytes.HasPrefix(c.data, []byte(javaMagic)):
		c.kind = Java
	case isProtobuf(c.data):
		c.kind = Protobuf
	case IsText(c.data):
		c.kind = Text
	}
	return c
}

// isText reports whether the content is shown as it is written.
func (c content) isText() bool { return c.kind == Empty || c.kind == Text || c.kind == JSON }

// number reads 4 or 8 bytes as Java writes an int or a long. Ordinary text, such as "true", is no number.
func (c content) number() (n int64, ok bool) {
	switch {
	case c.kind == Java || IsText(c.data) && countControls(c.data) == 0:
		return 0, false
	case len(c.data) == 4:
		return int64(int32(binary.BigEndian.Uint32(c.data))), true
	case len(c.data) == 8:
		return int64(binary.BigEndian.Uint64(c.data)), true
	}
	return 0, false
}

// cutHBaseHeader removes ff, a length, and that many bytes naming the writer.
func cutHBaseHeader(data []byte) (payload []byte, found bool) {
	const fixed, minID, maxID = 5, 8, 512
	if len(data) < fixed || data[0] != 0xff {
		return nil, false
	}
	id := binary.BigEndian.Uint32(data[1:])
	if id < minID || id > maxID || fixed+int(id) >= len(data) {
		return nil, false
	}
	return data[fixed+id:], true
}
