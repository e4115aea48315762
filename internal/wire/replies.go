package wire

import (
	"bytes"
	"errors"

	"zksh/internal/jute"
	"zksh/internal/znode"
)

// ErrMalformed means that a reply ended early or held an impossible length.
var ErrMalformed = errors.New("malformed reply from the server")

// malformed returns ErrMalformed if any field could not be read.
func malformed(d *jute.Decoder) error {
	if d.Err() != nil {
		return ErrMalformed
	}
	return nil
}

// Reply is the answer to a Request. Code 0 is success. ConnectionLoss and ReplyTooLarge are wire's own, and any other is the server's.
type Reply struct {
	Code znode.Code
	body []byte
}

// Size is the length of the reply's body in bytes.
func (r Reply) Size() int { return len(r.body) }

// Node is what a read found. Which fields are set depends on the Op.
type Node struct {
	Code     znode.Code
	Data     []byte
	Children []string
	ACL      []znode.ACL
	Stat     znode.Stat
}

// Node decodes the reply to a Read with the given op.
func (r Reply) Node(op Op) (Node, error) {
	if r.Code != 0 {
		return Node{Code: r.Code}, nil
	}
	d := jute.Decode(r.body)
	node := readNode(&d, op)
	return node, malformed(&d)
}

func readNode(d *jute.Decoder, op Op) Node {
	switch op {
	case OpGetData:
		// A copy, so that one value kept for long does not hold a whole batch in memory.
		return Node{Data: bytes.Clone(d.Bytes()), Stat: d.Stat()}
	case OpGetChildren:
		return Node{Children: d.Texts()}
	case OpGetChildren2:
		return Node{Children: d.Texts(), Stat: d.Stat()}
	case OpExists:
		return Node{Stat: d.Stat()}
	case OpGetACL:
		return Node{ACL: OpenIfEmpty(d.ACL()), Stat: d.Stat()}
	case opMultiEndMarker:
		return Node{Code: znode.Code(d.Int())}
	}
	d.Fail(ErrMalformed)
	return Node{}
}

// OpenIfEmpty spells out an empty ACL, which lets anyone do anything. ClickHouse Keeper stores open nodes so.
func OpenIfEmpty(list []znode.ACL) []znode.ACL {
	if len(list) == 0 {
		return znode.OpenACL()
	}
	return list
}

// EachNode decodes the reply to a MultiRead of count items, one at a time, until visit fails.
func (r Reply) EachNode(count int, visit func(index int, node Node) error) error {
	d := jute.Decode(r.body)
	for i := range count {
		op := Op(d.Int())
		done := d.Bool()
		node := Node{Code: znode.Code(d.Int())}
		// ZooKeeper repeats a failed read's code in a result of its own. ClickHouse Keeper sends only the header.
		if node.Code == 0 || op == opMultiEndMarker {
			node = readNode(&d, op)
		}
		if done || d.Err() != nil {
			return ErrMalformed
		}
		if err := visit(i, node); err != nil {
			return err
		}
	}
	return nil
}

// Paths decodes the reply to Ephemerals.
func (r Reply) Paths() ([]string, error) {
	d := jute.Decode(r.body)
	paths := d.Texts()
	return paths, malformed(&d)
}

// Count decodes the reply to Descendants.
func (r Reply) Count() (int, error) {
	d := jute.Decode(r.body)
	count := d.Int()
	return int(count), malformed(&d)
}

// Identity is who the server takes a connection to be, under one scheme.
type Identity struct {
	Scheme string `json:"scheme"`
	User   string `json:"user"`
}

// Identities decodes the reply to WhoAmI.
func (r Reply) Identities() ([]Identity, error) {
	d := jute.Decode(r.body)
	identities := make([]Identity, d.Count())
	for i := range identities {
		identities[i] = Identity{Scheme: d.Text(), User: d.Text()}
	}
	return identities, malformed(&d)
}

// Event is a watch notification.
type Event struct {
	Type int32
	Path string
}

func decodeEvent(body []byte) (Event, error) {
	d := jute.Decode(body)
	kind := d.Int()
	d.Int() // the state, which is always "connected"
	path := d.Text()
	return Event{Type: kind, Path: path}, malformed(&d)
}

// Token decodes the reply to SASL. It is nil where the server has nothing to say.
func (r Reply) Token() ([]byte, error) {
	d := jute.Decode(r.body)
	token := d.Bytes()
	return token, malformed(&d)
}
