package session

import (
	"time"

	"zksh/internal/wire"
)

// Trace is one request or connection attempt that has ended. It holds no value and no credential.
type Trace struct {
	Request   string  `json:"trace"` // ZooKeeper's name for it, "connect", or "probe" and a name
	Server    string  `json:"server"`
	Path      string  `json:"path,omitempty"` // as the server sees it, chroot included
	Outcome   string  `json:"outcome"`        // "ok", the name of a Code, or why an attempt failed
	LatencyMs float64 `json:"latencyMs"`
	// Sent and Received are in bytes, without the frames' headers.
	Sent     int `json:"sent"`
	Received int `json:"received"`
}

func milliseconds(latency time.Duration) float64 { return float64(latency.Microseconds()) / 1000 }

func (s *core) traceAttempt(host, request string, start time.Time, err error) {
	if s.config.Trace == nil {
		return
	}
	trace := Trace{Server: host, Request: request, Outcome: "ok", LatencyMs: milliseconds(time.Since(start))}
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
		trace := Trace{Server: host, Request: e.Op.String(), Path: e.Path, Outcome: "ok", LatencyMs: milliseconds(e.Latency), Sent: e.Sent, Received: e.Received}
		if e.Code != 0 {
			trace.Outcome = e.Code.Error()
		}
		s.config.Trace(trace)
	})
}
