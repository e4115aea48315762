// Package wire is the connection under go-zookeeper/zk. It does the handshake, passes the
// library's frames through, and sends the requests that the library lacks on the same session.
package wire

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"zksh/internal/crash"
	"zksh/internal/jute"
	"zksh/internal/znode"
)

// Our xids lie in the upper half of the positive range; the library counts up from 1.
const firstXid = 1 << 30

// Conn is one TCP connection with a session on it.
type Conn struct {
	socket  net.Conn
	granted SessionInfo
	onEvent func(Event)

	alive context.Context
	fail  context.CancelCauseFunc
	// finished is closed after the last callback has run.
	finished chan struct{}

	lastZxid    atomic.Int64
	lastHeard   atomic.Pointer[time.Time]
	steadySince atomic.Pointer[time.Time]
	library     *libraryEnd
	tracer      atomic.Pointer[tracer]

	mu       sync.Mutex
	sent     int32
	pending  map[int32]pendingRequest // nil once the connection has failed
	outbox   []byte
	outboxed chan struct{}
}

type pendingRequest struct {
	limit    int
	answered func(Reply)
}

func start(socket net.Conn, granted SessionInfo, onEvent func(Event)) *Conn {
	c := &Conn{
		socket:   socket,
		granted:  granted,
		onEvent:  onEvent,
		finished: make(chan struct{}),
		pending:  map[int32]pendingRequest{},
		outboxed: make(chan struct{}, 1),
	}
	c.alive, c.fail = context.WithCancelCause(context.Background())
	c.library = newLibraryEnd(c)
	c.lastZxid.Store(granted.LastZxid)
	c.steadySince.Store(&time.Time{})
	c.noteReceived()
	context.AfterFunc(c.alive, func() { socket.Close() })
	crash.Go(c.transmit)
	crash.Go(c.receive)
	return c
}

// Session returns what is needed to resume the session on another connection.
func (c *Conn) Session() SessionInfo {
	info := c.granted
	info.LastZxid = c.lastZxid.Load()
	return info
}

// Saw raises the session's LastZxid to a transaction that the server has shown.
func (c *Conn) Saw(zxid int64) {
	for last := c.lastZxid.Load(); zxid > last; last = c.lastZxid.Load() {
		c.lastZxid.CompareAndSwap(last, zxid)
	}
}

// LastHeard is when the server last sent anything.
func (c *Conn) LastHeard() time.Time { return *c.lastHeard.Load() }

// SteadySince is when data last arrived after a ping's answer was overdue. It is zero if none has been.
func (c *Conn) SteadySince() time.Time { return *c.steadySince.Load() }

// LocalAddr is our end of the connection.
func (c *Conn) LocalAddr() net.Addr { return c.socket.LocalAddr() }

// RemoteAddr is the server's end of the connection.
func (c *Conn) RemoteAddr() net.Addr { return c.socket.RemoteAddr() }

// AfterEnd runs f when the connection ends, unless stop is called first.
func (c *Conn) AfterEnd(f func()) (stop func() bool) { return context.AfterFunc(c.alive, f) }

// Done is closed once the connection has ended and every pending request has been failed.
func (c *Conn) Done() <-chan struct{} { return c.finished }

// Err says why the connection ended, or is nil while it lasts.
func (c *Conn) Err() error { return context.Cause(c.alive) }

// Close drops the connection. The session lives on.
func (c *Conn) Close() { c.Drop(net.ErrClosed) }

// Drop is Close with a reason for Err.
func (c *Conn) Drop(reason error) { c.fail(reason) }

// Send queues a request without waiting. answered is called exactly once: as a rule on the
// receiving goroutine, in order with events, so it must not block.
func (c *Conn) Send(request Request, answered func(Reply)) {
	c.mu.Lock()
	if c.pending == nil {
		c.mu.Unlock()
		answered(Reply{Code: znode.ConnectionLoss})
		return
	}
	c.sent = (c.sent + 1) % firstXid
	xid := firstXid + c.sent
	c.pending[xid] = pendingRequest{limit: request.ReplyLimit, answered: answered}
	c.tracer.Load().begin(xid, request.Op, request.body)
	header := jute.Encoder(c.outbox).Int(int32(8 + len(request.body))).Int(xid).Int(int32(request.Op))
	c.outbox = append(header, request.body...)
	c.mu.Unlock()
	c.wakeTransmitter()
}

// Call sends a request and waits for its reply. The only error is the context's.
func (c *Conn) Call(ctx context.Context, request Request) (Reply, error) {
	replies := make(chan Reply, 1)
	c.Send(request, func(reply Reply) { replies <- reply })
	select {
	case reply := <-replies:
		return reply, nil
	case <-ctx.Done():
		return Reply{}, context.Cause(ctx)
	}
}

func (c *Conn) forward(frame []byte) {
	c.mu.Lock()
	c.outbox = append(c.outbox, frame...)
	c.mu.Unlock()
	c.wakeTransmitter()
}

func (c *Conn) wakeTransmitter() {
	select {
	case c.outboxed <- struct{}{}:
	default:
	}
}

func (c *Conn) transmit() {
	var frames []byte
	for {
		select {
		case <-c.outboxed:
		case <-c.alive.Done():
			return
		}
		c.mu.Lock()
		frames, c.outbox = c.outbox, frames[:0]
		c.mu.Unlock()
		if _, err := c.socket.Write(frames); err != nil {
			c.fail(err)
			return
		}
	}
}
