package doctor

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"zksh/internal/output"
	"zksh/internal/syntax"
	"zksh/internal/tree"
	"zksh/internal/znode"
)

func init() {
	register(check{code: "counter-near-end", needs: znode.Counters, visit: counterNearEnd})
}

// counterNearEnd finds a sequence counter that nears its end.
func counterNearEnd(r *run, node *tree.Node) {
	const limit int64 = math.MaxInt32
	counter := int64(node.Stat.Counter())
	if slices.ContainsFunc(node.Children, func(name string) bool { return showsWrap(name, counter) }) {
		counter = limit
	}
	if !nears(counter, limit) {
		return
	}
	r.found(Finding{
		Severity: criticalIf(counter == limit), Path: node.Path, Figure: counter, Limit: new(limit),
		Message: fmt.Sprintf("The sequence counter of %s has reached %s, %s of its end (%s). "+
			"There, sequential children get repeated or negative numbers, so locks and queues fail or lose their order. "+
			"The counter starts again if the node is deleted and made anew, while nobody uses it.",
			node.Path, output.Comma(counter), percent(counter, limit), output.Comma(limit)),
		Next: "ls -l " + syntax.Quote(node.Path),
	})
}

// showsWrap reports a child's number that only a counter past its end can have given. Newer servers stop at the end.
// ZooKeeper 3.4 goes on from -2147483648, and a stat then shows only how far it has come since.
func showsWrap(name string, counter int64) bool {
	const width = 10
	if len(name) <= width || name[len(name)-width-1] != '-' {
		return false
	}
	digits, err := strconv.ParseInt(name[len(name)-width:], 10, 64)
	sinceEnd := math.MaxInt32 - digits
	return err == nil && digits > counter && sinceEnd >= -1 && sinceEnd <= counter
}
