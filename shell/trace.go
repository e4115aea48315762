package shell

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"zksh/internal/output"
	"zksh/internal/session"
	"zksh/internal/value"
)

// traceRecord is a line of --trace.
type traceRecord session.Trace

func (t traceRecord) milliseconds() float64 {
	return float64(t.Latency.Microseconds()) / float64(time.Millisecond/time.Microsecond)
}

func (t traceRecord) Render(page *output.Page) {
	line := fmt.Sprintf("trace: %s %s: %s, %.2f ms", t.Server, strings.TrimSpace(t.Request+" "+t.Path), t.Outcome, t.milliseconds())
	if t.Sent+t.Received > 0 {
		line += fmt.Sprintf(", %d B out, %d B in", t.Sent, t.Received)
	}
	page.Put(output.Faint, value.Escape(line)).End()
}

func (t traceRecord) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Request   string  `json:"trace"`
		Server    string  `json:"server"`
		Path      string  `json:"path,omitempty"`
		Outcome   string  `json:"outcome"`
		LatencyMs float64 `json:"latencyMs"`
		Sent      int     `json:"sent"`
		Received  int     `json:"received"`
	}{t.Request, t.Server, t.Path, t.Outcome, t.milliseconds(), t.Sent, t.Received})
}
