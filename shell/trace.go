package shell

import (
	"fmt"
	"strings"

	"zksh/internal/output"
	"zksh/internal/session"
	"zksh/internal/value"
)

// traceRecord is a line of --trace.
type traceRecord session.Trace

func (t traceRecord) Render(page *output.Page) {
	line := fmt.Sprintf("trace: %s %s: %s, %.2f ms", t.Server, strings.TrimSpace(t.Request+" "+t.Path), t.Outcome, t.LatencyMs)
	if t.Sent+t.Received > 0 {
		line += fmt.Sprintf(", %d B out, %d B in", t.Sent, t.Received)
	}
	page.Put(output.Faint, value.Escape(line)).End()
}
