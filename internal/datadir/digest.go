package datadir

import (
	"encoding/binary"
	"hash/crc32"
	"hash/maphash"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// A server hashes a path in its JVM's default charset, which writes "?" for a character that it lacks.
const (
	charsetUTF8 = iota
	charsetASCII
	charsetLatin1
	charsetCp1252
	charsets
)

var codePages = [charsets]*charmap.Charmap{charsetLatin1: charmap.ISO8859_1, charsetCp1252: charmap.Windows1252}

func encodePath(path []byte, charset int) []byte {
	if charset == charsetUTF8 {
		return path
	}
	var encoded []byte
	for _, r := range string(path) {
		code, known := byte(r), r < utf8.RuneSelf
		if charset != charsetASCII {
			code, known = codePages[charset].EncodeRune(r)
		}
		if !known {
			code = '?'
		}
		encoded = append(encoded, code)
	}
	return encoded
}

func isASCII(path []byte) bool { return utf8.RuneCount(path) == len(path) }

// treeDigest is the sum of the nodes' checksums, in each charset.
type treeDigest struct {
	sums [charsets]uint64
	// nonASCII holds the checksums of the nodes for which the charset matters. The others keep theirs in crc.
	nonASCII map[*node][charsets]uint32
	stat     []byte
}

// charsetOf returns the first charset in which the tree has a digest, or -1.
func (d *treeDigest) charsetOf(digest uint64) int { return slices.Index(d.sums[:], digest) }

// renew replaces a node's share.
func (d *treeDigest) renew(path []byte, n *node) {
	d.remove(n)
	if isBelowSystem(path) {
		return
	}
	if len(path) == 1 {
		path = nil
	}
	stat := d.stat[:0]
	for _, field := range [...]int64{int64(n.czxid), int64(n.mzxid), int64(n.pzxid), n.ctime, n.mtime} {
		stat = binary.BigEndian.AppendUint64(stat, uint64(field))
	}
	for _, field := range [...]int32{n.version, n.counter, n.aversion} {
		stat = binary.BigEndian.AppendUint32(stat, uint32(field))
	}
	d.stat = binary.BigEndian.AppendUint64(stat, uint64(n.owner))
	if isASCII(path) {
		n.crc = d.checksum(path, n)
		for charset := range d.sums {
			d.sums[charset] += uint64(n.crc)
		}
		return
	}
	var shares [charsets]uint32
	for charset := range shares {
		shares[charset] = d.checksum(encodePath(path, charset), n)
		d.sums[charset] += uint64(shares[charset])
	}
	d.nonASCII[n] = shares
}

func (d *treeDigest) checksum(path []byte, n *node) uint32 {
	sum := crc32.ChecksumIEEE(path)
	sum = crc32.Update(sum, crc32.IEEETable, n.data)
	return crc32.Update(sum, crc32.IEEETable, d.stat)
}

func (d *treeDigest) remove(n *node) {
	shares := d.nonASCII[n]
	delete(d.nonASCII, n)
	for charset, share := range shares {
		d.sums[charset] -= uint64(n.crc) + uint64(share)
	}
	n.crc = 0
}

var contentSeed = maphash.MakeSeed()

// outline is enough of a tree to compare it with another, where no digest does that.
type outline struct {
	nodes int
	sum   uint64
}

// outline leaves out pzxid, which a replay of unlisted deletes can leave too low.
func (s *state) outline() (o outline) {
	type content struct {
		path              string
		data              uint64
		czxid, mzxid      Zxid
		version, aversion int32
	}
	for path, n := range s.nodes {
		if !isSystemPath([]byte(path)) {
			data := maphash.Bytes(contentSeed, n.data)
			o.nodes++
			o.sum += maphash.Comparable(contentSeed, content{path, data, n.czxid, n.mzxid, n.version, n.aversion})
		}
	}
	o.nodes-- // the root
	return o
}
