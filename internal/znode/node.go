// Package znode holds the words that every part shares: nodes, reads, writes and their errors.
package znode

import "time"

// Unknown stands for a field of a Stat that its reader does not have.
const Unknown = -1

// Stat is a node's metadata, as a client sees it.
type Stat struct {
	Czxid          int64
	Mzxid          int64
	Ctime          int64 // milliseconds since 1970
	Mtime          int64
	Version        int32
	Cversion       int32
	Aversion       int32
	EphemeralOwner int64
	DataLength     int32
	NumChildren    int32
	Pzxid          int64
}

// Partial reports whether the stat comes from an export. Then it tells only the number
// of children, the counter, and unless they are Unknown the length and the data version.
func (s Stat) Partial() bool { return s.Czxid == Unknown }

// Counter returns the sequence counter, which counts the children ever made. A client's cversion
// counts the deletes too. It overflows first, and unsigned arithmetic undoes that.
func (s Stat) Counter() int32 { return int32(uint32(s.Cversion+s.NumChildren) / 2) }

// ACL is one entry of a node's access list. The journal stores it under these keys.
type ACL struct {
	Perms  int32  `json:"perms"`
	Scheme string `json:"scheme"`
	ID     string `json:"id"`
}

// OpenACL lets anyone do anything.
func OpenACL() []ACL { return []ACL{{Perms: 0b11111, Scheme: "world", ID: "anyone"}} }

// Kind is what a stat does not tell about a node.
type Kind uint8

const (
	// Plain is persistent or ephemeral. A live server shows every node so.
	Plain Kind = iota
	Container
	TTL
	// AboveExport is on the way to an export's root. Nothing else is known of it.
	AboveExport
)

// Node is what a read found. Data is nil for a null value. Children are sorted.
// The slices may be the reader's own, and must not be changed.
type Node struct {
	Data     []byte
	Children []string
	ACL      []ACL
	Stat     Stat
	Kind     Kind
	// TTL is set for that kind.
	TTL time.Duration
}
