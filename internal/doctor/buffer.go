package doctor

import (
	"cmp"
	"slices"
	"strconv"

	"zksh/internal/output"
	"zksh/internal/session"
)

// The sizes of what a reply holds beside a value or names.
const (
	lengthBytes = 4
	replyBytes  = 16 + lengthBytes + 68 // the header, the length or count, and the stat
)

// clientBuffer is the jute.maxbuffer of Java clients. No server knows it.
func (e *exam) clientBuffer() int64 { return cmp.Or(e.MaxBuffer, session.DefaultMaxBuffer) }

// serverBuffer is the lowest jute.maxbuffer among the servers. Only an AdminServer tells it.
func (e *exam) serverBuffer() int64 {
	if e.MaxBuffer != 0 || len(e.survey.Servers) == 0 {
		return e.clientBuffer()
	}
	var limits []int64
	for _, server := range e.survey.Servers {
		// Java takes the default in the place of what is no int, such as 4M or 2147483648.
		limit, err := strconv.ParseInt(server.Startup["jute.maxbuffer"], 0, 32)
		if err != nil || limit == 0 {
			limit = session.DefaultMaxBuffer
		}
		limits = append(limits, limit)
	}
	return slices.Min(limits)
}

// ofClientBuffer compares a reply with what Java clients take.
func (e *exam) ofClientBuffer(reply int64) string {
	limit := "jute.maxbuffer"
	if e.MaxBuffer == 0 {
		limit = "the default jute.maxbuffer"
	}
	return "a reply of " + output.Comma(reply) + " bytes, " + percent(reply, e.clientBuffer()) + " of " + limit + " (" + output.Comma(e.clientBuffer()) + ")"
}

// bufferHint is for operators who have raised the limit.
func (e *exam) bufferHint() string {
	if e.MaxBuffer != 0 {
		return ""
	}
	return " If your limit is higher, give --max-buffer."
}
