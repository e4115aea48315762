package wire

import (
	"io"
	"net"
	"sync/atomic"
	"time"
)

// libraryBacklog is how many replies may wait for the library, whose reader never blocks.
const libraryBacklog = 256

// Library returns the connection as go-zookeeper/zk's dialer must hand it over.
func (c *Conn) Library() net.Conn { return c.library }

// Admit lets the library's requests through. Until then they are failed without being sent:
// the library keeps requests queued across a reconnect, and a write that was reported as
// lost must not be carried out later.
func (c *Conn) Admit() { c.library.admitted.Store(true) }

// libraryEnd relies on the library writing one whole frame per Write, its connect request first.
// It ignores deadlines, because the library sees only part of the traffic; Conn keeps its own.
type libraryEnd struct {
	conn     *Conn
	replies  chan []byte
	unread   []byte
	greeted  bool
	admitted atomic.Bool
}

func newLibraryEnd(conn *Conn) *libraryEnd {
	greeting := encoder(nil).int(0).session(conn.granted).frame()
	return &libraryEnd{conn: conn, replies: make(chan []byte, libraryBacklog), unread: greeting}
}

func (l *libraryEnd) deliver(xid int32, reply Reply) {
	frame := make(encoder, 0, 4+replyHeaderLength+len(reply.body))
	frame = frame.int(int32(replyHeaderLength + len(reply.body))).int(xid).long(0).int(reply.Code)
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
	d := decoder{rest: frame}
	_, xid, op := d.int(), d.int(), Op(d.int())
	if op == opPing || l.admitted.Load() {
		l.conn.tracer.Load().begin(xid, op, d.rest)
		l.conn.forward(frame)
	} else {
		l.deliver(xid, Reply{Code: CodeConnectionLoss})
	}
	return len(frame), nil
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
