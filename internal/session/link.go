package session

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/go-zookeeper/zk"

	"zksh/internal/crash"
	"zksh/internal/wire"
	"zksh/internal/znode"
)

// lateReply is how long a request that is being given up still waits for its reply,
// since a definite answer is worth more than "unknown".
const lateReply = 100 * time.Millisecond

// Link is one connection to one server. Its requests neither wait for a reconnect nor are
// retried, and the watches set through it end with it.
type Link struct {
	conn       *wire.Conn
	generation *generation
	server     string
	address    Address
	sizes      *replySizes
	// resumed means that the session was made on an earlier connection.
	resumed bool
}

// Same reports whether both are the same connection. Either may be nil.
func (l *Link) Same(other *Link) bool {
	return l != nil && other != nil && l.conn == other.conn
}

// LastZxid is the newest transaction that a reply on this connection has shown.
func (l *Link) LastZxid() int64 { return l.conn.Session().LastZxid }

// SteadySince is when the server was heard again after a ping's answer was last overdue, or zero.
func (l *Link) SteadySince() time.Time { return l.conn.SteadySince() }

// Leave drops the connection, so that the session moves to another server. It does nothing if there is no other.
func (l *Link) Leave(reason error) {
	if len(l.generation.session.hosts.all()) > 1 {
		l.conn.Drop(reason)
	}
}

// Unrooted returns the same connection without the chroot.
func (l *Link) Unrooted() *Link { return l.under(Address{Hosts: l.address.Hosts}) }

func (l *Link) under(address Address) *Link {
	view := *l
	view.address = address
	return &view
}

// callLibrary runs one call of go-zookeeper/zk, which takes no context, and types its error.
func callLibrary[T any](ctx context.Context, l *Link, path string, call func(*zk.Conn) (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	var nothing T
	finished := l.generation.calls.Start()
	// Counted first: either the next link waits for this call, or this one is seen to be dead.
	if l.conn.Err() != nil {
		finished()
		return nothing, l.lost(path)
	}
	done := make(chan outcome, 1)
	crash.Go(func() {
		defer finished()
		value, err := call(l.generation.client)
		done <- outcome{value, l.explain(libraryError(err, path))}
	})
	select {
	case result := <-done:
		return result.value, result.err
	case <-ctx.Done():
	case <-l.conn.Done():
	}
	select {
	case result := <-done:
		return result.value, result.err
	case <-time.After(lateReply):
	}
	if ctx.Err() != nil {
		return nothing, context.Cause(ctx)
	}
	return nothing, l.lost(path)
}

// call sends one of wire's requests and types its error.
func (l *Link) call(ctx context.Context, path string, request wire.Request) (wire.Reply, error) {
	reply, err := l.conn.Call(ctx, request)
	if err != nil {
		return reply, err
	}
	return reply, l.explain(codeError(reply.Code, path))
}

func (l *Link) lost(path string) error {
	return l.explain(&znode.Error{Code: znode.ConnectionLoss, Path: path})
}

// explain adds the reason to a ConnectionLoss.
func (l *Link) explain(err error) error {
	var failure *znode.Error
	if errors.As(err, &failure) && failure.Code == znode.ConnectionLoss && l.conn.Err() != nil {
		failure.Detail = "The connection to " + l.server + " was lost: " + l.conn.Err().Error() + "."
	}
	return err
}

// LocalAddr is our end of the connection. Behind a proxy or NAT the server sees another.
func (l *Link) LocalAddr() net.Addr { return l.conn.LocalAddr() }

// RemoteAddr is the server's end of the connection.
func (l *Link) RemoteAddr() net.Addr { return l.conn.RemoteAddr() }
