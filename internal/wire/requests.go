package wire

import (
	"github.com/go-zookeeper/zk"

	"zksh/internal/jute"
)

// Op is a ZooKeeper opcode.
type Op int32

const (
	OpExists       Op = 3
	OpGetData      Op = 4
	OpGetACL       Op = 6
	OpGetChildren  Op = 8
	OpGetChildren2 Op = 12 // children with the node's stat

	opPing            Op = 11
	opReconfig        Op = 16
	opRemoveWatches   Op = 18
	opCreateContainer Op = 19
	opCreateTTL       Op = 21
	opMultiRead       Op = 22
	opAuth            Op = 100
	opSASL            Op = 102
	opGetEphemerals   Op = 103
	opDescendants     Op = 104
	opSetWatches2     Op = 105
	opWhoAmI          Op = 107
	opCloseSession    Op = -11
	opMultiEndMarker  Op = -1
)

// Request is one request that go-zookeeper/zk cannot send, or cannot send safely.
type Request struct {
	Op   Op
	body jute.Encoder
	// ReplyLimit, when set, is a lower cap than MaxReply for this request's reply.
	ReplyLimit int
}

// Read asks for a node's stat, value or children. The library's own watching reads are
// never used: it would put their watches back after a reconnect, even removed ones.
func Read(op Op, path string, watch bool) Request {
	return Request{Op: op, body: jute.Encoder(nil).Text(path).Bool(watch)}
}

// GetACL asks for a node's access list and stat. The library has it too, but a walk needs many of them in flight, in order.
func GetACL(path string) Request { return Request{Op: OpGetACL, body: jute.Encoder(nil).Text(path)} }

// ReadItem is one part of a multiRead: OpGetData or OpGetChildren.
type ReadItem struct {
	Op   Op
	Path string
}

// MultiRead asks for many nodes at once (ZooKeeper 3.6). It cannot set watches.
func MultiRead(items []ReadItem) Request {
	const fixedFields = 14
	size := fixedFields
	for _, item := range items {
		size += fixedFields + len(item.Path)
	}
	body := make(jute.Encoder, 0, size)
	for _, item := range items {
		body = body.Int(int32(item.Op)).Bool(false).Int(-1).Text(item.Path).Bool(false)
	}
	return Request{Op: opMultiRead, body: body.Int(int32(opMultiEndMarker)).Bool(true).Int(-1)}
}

// AddWatches sets persistent watches (ZooKeeper 3.6). It uses setWatches2, which takes
// many paths in one packet where addWatch takes one.
func AddWatches(persistent, recursive []string) Request {
	body := jute.Encoder(nil).Long(0).Texts(nil).Texts(nil).Texts(nil)
	return Request{Op: opSetWatches2, body: body.Texts(persistent).Texts(recursive)}
}

// WatchType selects what RemoveWatches removes.
type WatchType int32

const (
	ChildWatches WatchType = 1
	DataWatches  WatchType = 2
	AllWatches   WatchType = 3 // the only type that removes a persistent watch on every version
)

// RemoveWatches removes this connection's watches on a path (ZooKeeper 3.5).
func RemoveWatches(path string, which WatchType) Request {
	return Request{Op: opRemoveWatches, body: jute.Encoder(nil).Text(path).Int(int32(which))}
}

// Auth adds a credential to the connection.
func Auth(scheme, secret string) Request {
	return Request{Op: opAuth, body: jute.Encoder(nil).Int(0).Text(scheme).Text(secret)}
}

// SASL carries one token of a SASL exchange.
func SASL(token []byte) Request {
	return Request{Op: opSASL, body: jute.Encoder(nil).Text(string(token))}
}

// WhoAmI asks for the connection's identities (ZooKeeper 3.7).
func WhoAmI() Request { return Request{Op: opWhoAmI} }

// Ephemerals asks for the session's ephemeral nodes whose paths start with prefix (ZooKeeper 3.6).
func Ephemerals(prefix string) Request {
	return Request{Op: opGetEphemerals, body: jute.Encoder(nil).Text(prefix)}
}

// Descendants asks how many nodes lie below path (ZooKeeper 3.6).
func Descendants(path string) Request {
	return Request{Op: opDescendants, body: jute.Encoder(nil).Text(path)}
}

// Reconfig changes the ensemble's membership (ZooKeeper 3.5). Unlike the library's call it
// sends unused lists as null and keeps the new configuration, which the reply carries as a value.
func Reconfig(joining, leaving, members string, version int64) Request {
	var body jute.Encoder
	for _, list := range []string{joining, leaving, members} {
		if list == "" {
			body = body.Bytes(nil)
		} else {
			body = body.Text(list)
		}
	}
	return Request{Op: opReconfig, body: body.Long(version)}
}

// CreateRootAsContainer always fails, since the root exists. Its error tells whether a server has containers.
func CreateRootAsContainer() Request {
	return Request{Op: opCreateContainer, body: createRoot(zk.FlagContainer)}
}

// CreateRootWithTTL is CreateRootAsContainer for TTL nodes.
func CreateRootWithTTL() Request {
	return Request{Op: opCreateTTL, body: createRoot(zk.FlagTTL).Long(1)}
}

func createRoot(flags int32) jute.Encoder {
	return jute.Encoder(nil).Text("/").Bytes(nil).Int(1).Int(zk.PermAll).Text("world").Text("anyone").Int(flags)
}

// CloseSession ends the session, and with it its ephemeral nodes.
func CloseSession() Request { return Request{Op: opCloseSession} }
