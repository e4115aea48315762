package doctor

import (
	"fmt"

	"zksh/internal/output"
	"zksh/internal/syntax"
	"zksh/internal/tree"
)

func init() {
	register(check{code: "wide-parent", visit: wideParent})
}

// wideParent finds a list of children that nears jute.maxbuffer.
func wideParent(r *run, node *tree.Node) {
	limit := r.clientBuffer()
	reply := int64(replyBytes)
	for _, name := range node.Children {
		reply += lengthBytes + int64(len(name))
	}
	if len(node.Children) == 0 || !nears(reply, limit) {
		return
	}
	r.found(Finding{
		Severity: criticalIf(reply > limit), Path: node.Path, Figure: reply, Limit: new(limit),
		Message: fmt.Sprintf("%s has %s. Their names make %s. Past the limit, Java clients lose their connection when they list them, though zksh still can.%s",
			node.Path, output.Count(len(node.Children), "child", "children"), r.ofClientBuffer(reply), r.bufferHint()),
		Next: "ls -l " + syntax.Quote(node.Path),
	})
}
