package session

import (
	"time"

	"zksh/internal/wire"
)

// Trace is one request or connection attempt that has ended. It holds no value and no credential.
type Trace struct {
	Server  string
	Request string // ZooKeeper's name for it, "connect", or "probe" and a name
	Path    string // as the server sees it, chroot included
	Outcome string // "ok", the name of a Code, or why an attempt failed
	Latency time.Duration
	// Sent and Received are in bytes, without the frames' headers.
	Sent, Received int
}

func (s *core) traceAttempt(host, request string, start time.Time, err error) {
	if s.config.Trace == nil {
		return
	}
	trace := Trace{Server: host, Request: request, Outcome: "ok", Latency: time.Since(start)}
	if err != nil {
		trace.Outcome = s.config.Reason(err)
	}
	s.config.Trace(trace)
}

func (s *core) traceRequests(host string, conn *wire.Conn) {
	if s.config.Trace == nil {
		return
	}
	conn.Trace(func(e wire.Exchange) {
		trace := Trace{Server: host, Request: e.Op.String(), Path: e.Path, Outcome: "ok", Latency: e.Latency, Sent: e.Sent, Received: e.Received}
		if e.Code != 0 {
			trace.Outcome = e.Code.Error()
		}
		s.config.Trace(trace)
	})
}
