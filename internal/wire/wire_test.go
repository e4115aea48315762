package wire

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"net"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"zksh/internal/jute"
	"zksh/internal/znode"
)

// Property tests repeat from run to run. -rapid.seed chooses other cases.
func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

func appendStat(e jute.Encoder, s znode.Stat) jute.Encoder {
	e = e.Long(s.Czxid).Long(s.Mzxid).Long(s.Ctime).Long(s.Mtime).Int(s.Version).Int(s.Cversion).Int(s.Aversion)
	return e.Long(s.EphemeralOwner).Int(s.DataLength).Int(s.NumChildren).Long(s.Pzxid)
}

func multiReply(nodes []Node) (body jute.Encoder) {
	for _, node := range nodes {
		switch {
		case node.Code != 0:
			body = body.Int(int32(opMultiEndMarker)).Bool(false).Int(int32(node.Code)).Int(int32(node.Code))
		case node.Children != nil:
			body = body.Int(int32(OpGetChildren)).Bool(false).Int(0).Texts(node.Children)
		default:
			body = appendStat(body.Int(int32(OpGetData)).Bool(false).Int(0).Bytes(node.Data), node.Stat)
		}
	}
	return body
}

func anyNode(t *rapid.T) Node {
	switch rapid.IntRange(0, 3).Draw(t, "kind") {
	case 0:
		return Node{Code: znode.Code(rapid.Int32Range(-127, -1).Draw(t, "code"))}
	case 1:
		return Node{Children: append([]string{}, rapid.SliceOf(rapid.String()).Draw(t, "children")...)}
	case 2:
		return Node{Stat: rapid.Make[znode.Stat]().Draw(t, "stat")}
	}
	return Node{Data: append([]byte{}, rapid.SliceOf(rapid.Byte()).Draw(t, "data")...)}
}

func TestRepliesDecodeWholeOrNotAtAll(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := rapid.SliceOfN(rapid.Custom(anyNode), 1, 8).Draw(t, "nodes")
		body := multiReply(nodes)
		if got, err := allNodes(Reply{body: body}, len(nodes)); err != nil || !reflect.DeepEqual(got, nodes) {
			t.Fatalf("got %#v, %v", got, err)
		}
		cut := body[:rapid.IntRange(0, len(body)-1).Draw(t, "cut")]
		if _, err := allNodes(Reply{body: cut}, len(nodes)); !errors.Is(err, ErrMalformed) {
			t.Fatalf("a short reply gave %v", err)
		}
	})
}

func FuzzReply(f *testing.F) {
	f.Add([]byte(multiReply([]Node{{Data: []byte("a")}, {Children: []string{"b"}}, {Code: -101}})))
	f.Add([]byte(jute.Encoder(nil).Int(1<<31 - 1)))
	f.Fuzz(func(t *testing.T, body []byte) {
		reply := Reply{body: body}
		paths, pathsErr := reply.Paths()
		identities, identitiesErr := reply.Identities()
		token, tokenErr := reply.Token()
		data, dataErr := reply.Node(OpGetData)
		children, childrenErr := reply.Node(OpGetChildren2)
		_, nodesErr := allNodes(reply, 3)
		event, eventErr := decodeEvent(body)
		if max(len(paths), len(identities), len(token), len(data.Data), len(children.Children), len(event.Path)) > len(body) {
			t.Error("more came out than went in")
		}
		for _, err := range []error{pathsErr, identitiesErr, tokenErr, dataErr, childrenErr, nodesErr, eventErr} {
			if err != nil && !errors.Is(err, ErrMalformed) {
				t.Error(err)
			}
		}
	})
}

// canned is a peer that says its piece and hangs up.
type canned struct {
	net.Conn
	io.Reader
}

func (c canned) Read(p []byte) (int, error)    { return c.Reader.Read(p) }
func (canned) Write(p []byte) (int, error)     { return len(p), nil }
func (canned) Close() error                    { return nil }
func (canned) SetReadDeadline(time.Time) error { return nil }

func welcome(id int64) []byte {
	return appendSession(jute.Encoder(nil).Int(0), SessionInfo{ID: id, Timeout: time.Second, Password: make([]byte, passwordLength)}).Frame()
}

func TestHandshakeNamesWhatCameInstead(t *testing.T) {
	for answer, want := range map[string]error{
		"": ErrHungUp,
		string(appendSession(jute.Encoder(nil).Int(keeperRejection), SessionInfo{}).Frame()): ErrNoLeader,
		"HTTP/1.1 400":                   ErrNotZooKeeper,
		"\x00\x00\x00\x02hi":             ErrNotZooKeeper,
		string(welcome(7)[:20]):          ErrHungUp,
		string(welcome(0)):               ErrExpired,
		string(welcome(7)):               nil,
		string(replyFrame(0, -119, nil)): RefusedError(-119),
	} {
		if _, err := exchangeHandshake(canned{Reader: bytes.NewReader([]byte(answer))}, SessionInfo{}); !errors.Is(err, want) {
			t.Errorf("%q gave %v, want %v", answer, err, want)
		}
	}
}

func replyFrame(xid, code int32, body []byte) []byte {
	return append(jute.Encoder(nil).Int(xid).Long(0).Int(code), body...).Frame()
}

// FuzzStream requires that whatever a peer sends, a request gets exactly one answer and the connection ends.
func FuzzStream(f *testing.F) {
	f.Add(append(welcome(7), replyFrame(firstXid+1, 0, []byte("body"))...))
	f.Add(append(welcome(7), replyFrame(eventXid, 0, jute.Encoder(nil).Int(1).Int(3).Text("/a"))...))
	f.Add(append(welcome(7), jute.Encoder(nil).Int(1<<31-1).Int(5).Long(0).Int(0)...))
	f.Fuzz(func(t *testing.T, stream []byte) {
		conn, err := Handshake(t.Context(), canned{Reader: bytes.NewReader(stream)}, SessionInfo{}, func(Event) {})
		if err != nil {
			return
		}
		answers := make(chan Reply, 2)
		conn.Trace(func(Exchange) {})
		conn.Send(WhoAmI(), func(reply Reply) { answers <- reply })
		_, _ = io.Copy(io.Discard, conn.Library()) // ends with the connection
		<-conn.Done()
		if len(answers) != 1 || conn.Err() == nil {
			t.Errorf("%d answers, and the end was %v", len(answers), conn.Err())
		}
	})
}

func allNodes(reply Reply, count int) ([]Node, error) {
	nodes := make([]Node, count)
	return nodes, reply.EachNode(count, func(i int, node Node) error {
		nodes[i] = node
		return nil
	})
}
