package wire

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"zksh/internal/jute"
	"zksh/internal/znode"
)

// MaxReply is the largest reply that is kept. A larger one is skipped and its request fails.
const MaxReply = 256 << 20

const (
	eventXid          = -1
	replyHeaderLength = 16
	readBufferSize    = 64 << 10
)

func (c *Conn) receive() {
	defer c.finish()
	frames := bufio.NewReaderSize(deadlineReader{c}, readBufferSize)
	for {
		if err := c.receiveFrame(frames); err != nil {
			c.fail(c.explain(err))
			return
		}
	}
}

// ErrServerClosed is a connection's Err after the other end has hung up.
var ErrServerClosed = errors.New("the server closed the connection")

func (c *Conn) explain(err error) error {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("the server was silent for %v", c.readTimeout().Round(time.Millisecond))
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return ErrServerClosed
	}
	return err
}

func (c *Conn) receiveFrame(frames *bufio.Reader) error {
	var header [4 + replyHeaderLength]byte
	if _, err := io.ReadFull(frames, header[:]); err != nil {
		return err
	}
	d := jute.Decode(header[:])
	size := int(d.Int()) - replyHeaderLength
	xid := d.Int()
	zxid := d.Long()
	code := znode.Code(d.Int())
	if size < 0 {
		return ErrMalformed
	}
	if xid > 0 {
		c.Saw(zxid)
	}

	c.mu.Lock()
	request, ours := c.pending[xid]
	c.mu.Unlock()
	reply, err := readBody(frames, size, cmp.Or(request.limit, MaxReply), code)
	if err != nil {
		return err
	}

	c.tracer.Load().end(xid, reply)
	switch {
	case ours:
		c.mu.Lock()
		delete(c.pending, xid)
		c.mu.Unlock()
		request.answered(reply)
	case xid == eventXid:
		event, err := decodeEvent(reply.body)
		if err != nil {
			return err
		}
		c.onEvent(event)
	case xid > 0:
		c.library.deliver(xid, reply)
	}
	return nil
}

func readBody(frames *bufio.Reader, size, limit int, code znode.Code) (Reply, error) {
	if size > limit {
		_, err := frames.Discard(size)
		return Reply{Code: znode.ReplyTooLarge}, err
	}
	body := make([]byte, size)
	_, err := io.ReadFull(frames, body)
	return Reply{Code: code, body: body}, err
}

func (c *Conn) finish() {
	c.mu.Lock()
	unanswered := c.pending
	c.pending = nil
	c.mu.Unlock()
	c.tracer.Load().abandon()
	for _, request := range unanswered {
		request.answered(Reply{Code: znode.ConnectionLoss})
	}
	close(c.finished)
}

// readTimeout is how long the server may be silent: two missed pings, as in the Java client.
func (c *Conn) readTimeout() time.Duration { return c.granted.Timeout * 2 / 3 }

func (c *Conn) noteReceived() {
	now := time.Now()
	// A ping goes every third of the timeout, and its round trip gets a little extra.
	if last := c.lastHeard.Swap(&now); last != nil && now.Sub(*last) > c.granted.Timeout*3/8 {
		c.steadySince.Store(&now)
	}
}

// deadlineReader renews the deadline with every byte, so a large reply on a slow link is no timeout.
type deadlineReader struct{ conn *Conn }

func (r deadlineReader) Read(p []byte) (int, error) {
	if err := r.conn.socket.SetReadDeadline(time.Now().Add(r.conn.readTimeout())); err != nil {
		return 0, err
	}
	n, err := r.conn.socket.Read(p)
	if n > 0 {
		r.conn.noteReceived()
	}
	return n, err
}
