package wire

import "github.com/go-zookeeper/zk"

// The library has these requests too, but keeps no order between calls that are under way together.
const (
	OpCreate  Op = 1
	OpDelete  Op = 2
	OpSetData Op = 5
	OpGetACL  Op = 6
	OpCheck   Op = 13

	opTransaction Op = 14
)

// GetACL asks for a node's access list and stat.
func GetACL(path string) Request { return Request{Op: OpGetACL, body: encoder(nil).string(path)} }

// Write is one part of a Multi. OpCreate makes a persistent node.
type Write struct {
	Op      Op
	Path    string
	Data    []byte
	ACL     []zk.ACL
	Version int32
}

// Multi carries out all the writes or none. size is an estimate of their bytes.
func Multi(writes []Write, size int) Request {
	const endMarker = 9
	body := make(encoder, 0, size+endMarker)
	for _, write := range writes {
		body = body.int(int32(write.Op)).bool(false).int(-1).string(write.Path)
		switch write.Op {
		case OpCreate:
			body = body.bytes(write.Data).int(int32(len(write.ACL)))
			for _, entry := range write.ACL {
				body = body.int(entry.Perms).string(entry.Scheme).string(entry.ID)
			}
			body = body.int(zk.FlagPersistent)
		case OpSetData:
			body = body.bytes(write.Data).int(write.Version)
		default:
			body = body.int(write.Version)
		}
	}
	return Request{Op: opTransaction, body: body.int(int32(opMultiEndMarker)).bool(true).int(-1)}
}

// FailedWrite decodes the reply to a Multi of count writes. The code is 0 if it names no failure.
func (r Reply) FailedWrite(count int) (index int, code int32) {
	d := decoder{rest: r.body}
	for index = range count {
		// After a failure every result is a bare code, and those before the culprit are 0.
		if op, _, _ := Op(d.int()), d.bool(), d.int(); op != opMultiEndMarker {
			break
		}
		if code = d.int(); code != 0 {
			return index, code
		}
	}
	return 0, 0
}
