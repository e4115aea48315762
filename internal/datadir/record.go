package datadir

import (
	"encoding/binary"
	"fmt"

	"zksh/internal/jute"
)

// The types of log records.
const (
	typeCreateSession   = -10
	typeCloseSession    = -11
	typeError           = -1
	typeCreate          = 1
	typeDelete          = 2
	typeSetData         = 5
	typeSetACL          = 7
	typeCheck           = 13
	typeMulti           = 14
	typeCreate2         = 15
	typeReconfig        = 16
	typeCreateContainer = 19
	typeDeleteContainer = 20
	typeCreateTTL       = 21
)

// Op is what a change did to its node.
type Op string

const (
	Create   Op = "create"
	Set      Op = "set"
	Delete   Op = "delete"
	SetACL   Op = "setAcl"
	Reconfig Op = "reconfig"
)

// HasData reports whether the change writes a value.
func (o Op) HasData() bool { return o != Delete && o != SetACL }

// record is one transaction. Its slices point into the reader's buffer.
type record struct {
	session int64
	cxid    int32
	zxid    Zxid
	time    int64 // milliseconds since 1970
	kind    int32
	// steps is empty for a transaction that failed.
	steps   []step
	failed  bool
	timeout int32 // of a new session, in milliseconds
	// unlisted marks the end of a session whose ephemeral nodes the record does not name, as before 3.6.
	unlisted  bool
	digest    uint64 // of the tree after the record
	hasDigest bool
	sum       uint32 // the checksum in the log
}

// step is what a record does to one node.
type step struct {
	op              Op
	path, data, acl []byte
	owner           int64
	ephemeral       bool
	// version is the new version of the data or the access list. For a create it is the parent's counter.
	version int32
}

// unknownCounter is the version of a create from before 3.4.
const unknownCounter = -1

// subject returns the node whose stat shows that the step was applied.
func (s *step) subject() []byte {
	if s.op == Create {
		return parentOf(s.path)
	}
	return s.path
}

// expired reports whether the record ends a session that its client did not close.
func (r *record) expired() bool { return r.kind == typeCloseSession && r.cxid == 0 }

// overflows reports whether a create takes its parent's counter past the largest value.
// A server then keeps the old value, but logs a digest for the new one.
func (r *record) overflows() bool {
	for i := range r.steps {
		if r.steps[i].op == Create && r.steps[i].version < unknownCounter {
			return true
		}
	}
	return false
}

func (r *record) moment() Moment { return Moment{Zxid: r.zxid, Time: timeAt(r.time)} }

func (r *record) mayChangeNodes() bool { return len(r.steps) > 0 || r.unlisted }

// decode fills the record from a payload, and reuses its steps.
func (r *record) decode(payload []byte) error {
	const digestSize = 12
	d := jute.Decode(payload)
	*r = record{session: d.Long(), cxid: d.Int(), zxid: Zxid(d.Long()), time: d.Long(), kind: d.Int(), steps: r.steps[:0]}
	switch r.kind {
	case typeCreateSession:
		r.timeout = d.Int()
	case typeCloseSession:
		// A list of one short path has the size of a digest, but starts with 1.
		onlyDigest := len(d.Rest()) == digestSize && binary.BigEndian.Uint32(d.Rest()) == digestVersion
		r.unlisted = len(d.Rest()) == 0 || onlyDigest
		if !r.unlisted {
			for count := d.Count(); count > 0 && d.Err() == nil; count-- {
				r.steps = append(r.steps, step{op: Delete, path: readPath(&d)})
			}
		}
	case typeMulti:
		for count := d.Count(); count > 0 && d.Err() == nil; count-- {
			kind := d.Int()
			member := jute.Decode(d.Bytes())
			r.decodeStep(kind, &member)
			d.Fail(member.Err())
		}
		if r.failed {
			r.steps = r.steps[:0]
		}
	default:
		r.decodeStep(r.kind, &d)
	}
	if len(d.Rest()) >= digestSize && d.Int() == digestVersion {
		r.digest = uint64(d.Long())
		r.hasDigest = true
	}
	if r.zxid <= 0 {
		d.Fail(fmt.Errorf("impossible zxid %d", int64(r.zxid)))
	}
	return d.Err()
}

func (r *record) decodeStep(kind int32, d *jute.Decoder) {
	var s step
	switch kind {
	case typeCreate, typeCreate2:
		s = step{op: Create, path: readPath(d), data: d.Bytes(), acl: readRawACL(d), version: unknownCounter}
		s.ephemeral = d.Bool()
		if s.ephemeral {
			s.owner = r.session
		}
		if len(d.Rest()) > 0 { // absent before 3.4
			s.version = d.Int()
		}
	case typeCreateContainer:
		s = step{op: Create, path: readPath(d), data: d.Bytes(), acl: readRawACL(d), version: d.Int(), owner: containerOwner}
	case typeCreateTTL:
		s = step{op: Create, path: readPath(d), data: d.Bytes(), acl: readRawACL(d), version: d.Int(), owner: ttlOwner | d.Long()}
	case typeDelete, typeDeleteContainer:
		s = step{op: Delete, path: readPath(d)}
	case typeSetData:
		s = step{op: Set, path: readPath(d), data: d.Bytes(), version: d.Int()}
	case typeReconfig:
		s = step{op: Reconfig, path: readPath(d), data: d.Bytes(), version: d.Int()}
	case typeSetACL:
		s = step{op: SetACL, path: readPath(d), acl: readRawACL(d), version: d.Int()}
	case typeCheck:
		d.Bytes()
		d.Int()
		return
	case typeError:
		d.Int()
		r.failed = true
		return
	default:
		d.Fail(fmt.Errorf("unknown record type %d", kind))
	}
	if len(s.path) == 1 && (s.op == Create || s.op == Delete) {
		d.Fail(fmt.Errorf("a %s of the root", s.op))
	}
	r.steps = append(r.steps, s)
}
