package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"zksh/internal/output"
	"zksh/internal/tree"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

func init() {
	register(check{code: "large-session", needs: znode.Ephemerals, visit: countOwned, finish: largeSession})
}

// endRecordBytes is what the log's record of a session's end holds beside the paths: a header, their count and a digest.
const endRecordBytes = 32 + lengthBytes + 12

// ownedNodes are the ephemeral nodes of one session.
type ownedNodes struct {
	first string
	count int
	// bytes is what their paths take in a record.
	bytes int64
}

func countOwned(r *run, node *tree.Node) {
	if node.Ephemeral() {
		owned := r.owners[node.Stat.EphemeralOwner]
		owned.first = cmp.Or(owned.first, node.Path)
		owned.count++
		owned.bytes += lengthBytes + int64(len(r.Job.ServerPath(node.Path)))
		r.owners[node.Stat.EphemeralOwner] = owned
	}
}

// largeSession finds a session whose end would stop the servers.
func largeSession(_ context.Context, r *run) error {
	if len(r.owners) == 0 || r.Job.Session.OnKeeper() { // Keeper logs no paths with a session's end
		return nil
	}
	limit := r.serverBuffer()
	for _, id := range slices.Sorted(maps.Keys(r.owners)) {
		record := endRecordBytes + r.owners[id].bytes
		if !nears(record, limit) {
			continue
		}
		r.found(Finding{
			Severity: criticalIf(record > limit), Session: output.Hex(id), Figure: record, Limit: new(limit),
			Message: fmt.Sprintf("Session %s owns %s ephemeral nodes. Its end will be logged as one record of %s bytes, %s of jute.maxbuffer (%s). "+
				"From ZooKeeper 3.6 on, a record of twice that limit stops the followers, and no server can start from its log. "+
				"Have the client delete its nodes before you stop it.%s",
				output.Hex(id), output.Comma(r.owners[id].count), output.Comma(record), percent(record, limit), output.Comma(limit), r.bufferHint()),
			Next: "session " + output.Hex(id).String(),
		})
	}
	if root := r.Job.ServerPath(r.Root); root != zpath.Root {
		return partial("Only the nodes below " + root + " were counted, and a session may own more. Run doctor on /, without a chroot.")
	}
	return nil
}
