package wire

import (
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"zksh/internal/jute"
	"zksh/internal/znode"
)

// libraryBacklog is how many replies may wait for the library, whose reader never blocks.
const libraryBacklog = 256

// Library returns the connection as go-zookeeper/zk's dialer must hand it over.
func (c *Conn) Library() net.Conn { return c.library }

// Admit lets the library's requests through. Until then they are failed without being sent:
// the library keeps requests queued across a reconnect, and a write that was reported as
// lost must not be carried out later.
func (c *Conn) Admit() { c.library.admitted.Store(true) }

// TakeWriteTurn keeps writes in order, which the library does not do for calls that are under way
// together. The caller makes one writing call of the library, and then calls release. queued runs as
// soon as that request is on its way, and from then on the next caller can take its turn.
func (c *Conn) TakeWriteTurn(queued func()) (release func()) {
	c.library.writeTurn.Lock()
	release = sync.OnceFunc(func() {
		c.library.onWrite.Store(nil)
		c.library.writeTurn.Unlock()
		queued()
	})
	c.library.onWrite.Store(&release)
	return release
}

// libraryEnd relies on the library writing one whole frame per Write, its connect request first.
// It ignores deadlines, because the library sees only part of the traffic; Conn keeps its own.
type libraryEnd struct {
	conn     *Conn
	replies  chan []byte
	unread   []byte
	greeted  bool
	admitted atomic.Bool

	writeTurn sync.Mutex
	onWrite   atomic.Pointer[func()]
}

func newLibraryEnd(conn *Conn) *libraryEnd {
	greeting := appendSession(jute.Encoder(nil).Int(0), conn.granted).Frame()
	return &libraryEnd{conn: conn, replies: make(chan []byte, libraryBacklog), unread: greeting}
}

func (l *libraryEnd) deliver(xid int32, reply Reply) {
	frame := make(jute.Encoder, 0, 4+replyHeaderLength+len(reply.body))
	frame = frame.Int(int32(replyHeaderLength + len(reply.body))).Int(xid).Long(0).Int(int32(reply.Code))
	select {
	case l.replies <- append(frame, reply.body...):
	case <-l.conn.alive.Done():
	}
}

func (l *libraryEnd) Read(p []byte) (int, error) {
	if len(l.unread) == 0 {
		select {
		case l.unread = <-l.replies:
		case <-l.conn.finished:
			// Replies that arrived before the end still count.
			if len(l.replies) == 0 {
				return 0, io.EOF
			}
			l.unread = <-l.replies
		}
	}
	n := copy(p, l.unread)
	l.unread = l.unread[n:]
	return n, nil
}

func (l *libraryEnd) Write(frame []byte) (int, error) {
	if !l.greeted {
		l.greeted = true
		return len(frame), nil
	}
	if err := l.conn.Err(); err != nil {
		return 0, err
	}
	d := jute.Decode(frame)
	d.Int() // the length
	xid := d.Int()
	op := Op(d.Int())
	if op == opPing || l.admitted.Load() {
		l.conn.tracer.Load().begin(xid, op, d.Rest())
		l.conn.forward(frame)
		if onWrite := l.onWrite.Load(); onWrite != nil && op.writes() {
			(*onWrite)()
		}
	} else {
		l.deliver(xid, Reply{Code: znode.ConnectionLoss})
	}
	return len(frame), nil
}

func (o Op) writes() bool {
	const create, remove, setData, setACL, multi, createContainer, createTTL = 1, 2, 5, 7, 14, 19, 21
	return slices.Contains([]Op{create, remove, setData, setACL, multi, createContainer, createTTL}, o)
}

func (l *libraryEnd) Close() error {
	l.conn.Close()
	return nil
}

func (l *libraryEnd) LocalAddr() net.Addr              { return l.conn.socket.LocalAddr() }
func (l *libraryEnd) RemoteAddr() net.Addr             { return l.conn.socket.RemoteAddr() }
func (l *libraryEnd) SetDeadline(time.Time) error      { return nil }
func (l *libraryEnd) SetReadDeadline(time.Time) error  { return nil }
func (l *libraryEnd) SetWriteDeadline(time.Time) error { return nil }
