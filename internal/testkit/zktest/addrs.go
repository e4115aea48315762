package zktest

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"

	"zksh/internal/crash"
)

// DeadAddr returns a loopback address that refuses connections until the test ends.
func DeadAddr(t testing.TB) string {
	t.Helper()
	// The near end of an open connection holds its port without listening on it.
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.DialContext(t.Context(), "tcp", MuteAddr(t))
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().String()
}

// MuteAddr returns a loopback address that accepts connections and never answers.
func MuteAddr(t testing.TB) string {
	t.Helper()
	return fixedReplyAddr(t, "")
}

// NotZooKeeperAddr returns a loopback address that answers at once with an HTTP error.
func NotZooKeeperAddr(t testing.TB) string {
	t.Helper()
	return fixedReplyAddr(t, "HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
}

// HangingUpAddr returns a loopback address that resets each connection at once.
// A client meets that in its dial, its first write or its first read, whichever is slower than the reset.
func HangingUpAddr(t testing.TB) string {
	t.Helper()
	return Serve(t, func(conn net.Conn) {
		_ = conn.(*net.TCPConn).SetLinger(0) // fails only if the client has gone
	})
}

// fixedReplyAddr sends each caller the greeting and then only listens: closing first could send a reset that discards the greeting.
func fixedReplyAddr(t testing.TB, greeting string) string {
	t.Helper()
	return Serve(t, func(conn net.Conn) {
		if _, err := io.WriteString(conn, greeting); err == nil {
			_, _ = io.Copy(io.Discard, conn)
		}
	})
}

// Serve handles each connection to a new loopback address. When the test
// ends it closes them all and waits for the handlers.
func Serve(t testing.TB, handle func(net.Conn)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	// Not t.Context, which ends before cleanups run: clients must be able to close their sessions in theirs.
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		defer crash.Guard()
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer crash.Guard()
				defer conn.Close()
				defer context.AfterFunc(ctx, func() { conn.Close() })()
				handle(conn)
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		cancel()
		running.Wait()
	})
	return listener.Addr().String()
}
