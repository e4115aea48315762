package doctor

import (
	"fmt"

	"zksh/internal/syntax"
	"zksh/internal/tree"
	"zksh/internal/value"
)

func init() {
	register(check{code: "large-value", visit: largeValue})
}

// largeValue finds a value that nears jute.maxbuffer.
func largeValue(r *run, node *tree.Node) {
	limit := r.clientBuffer()
	reply := replyBytes + int64(node.Stat.DataLength)
	if !nears(reply, limit) {
		return
	}
	r.found(Finding{
		Severity: criticalIf(reply > limit), Path: node.Path, Figure: reply, Limit: new(limit),
		Message: fmt.Sprintf("The value of %s has %s. That makes %s. Past the limit, Java clients lose their connection when they read or write it.%s",
			node.Path, value.Size(node.Stat.DataLength), r.ofClientBuffer(reply), r.bufferHint()),
		Next: "du --largest 10 " + syntax.Quote(r.Root),
	})
}
