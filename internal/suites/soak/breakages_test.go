//go:build unix

package soak

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// breakage is a bug that a soak must find: one edit to a copy of a file under internal.
type breakage struct {
	name, file, right, wrong string
	verdict                  verdict
}

var breakages = []breakage{
	{
		name: "lease renewed by a read", file: "lock/lease.go", verdict: overlapped,
		right: "c.session.Write(c.claimCtx, check...)", wrong: "c.session.Read(c.claimCtx, znode.ReadStat, check[0].Node.Path)",
	},
	{
		name: "watches not armed again", file: "watch/walk.go", verdict: misreported,
		right: "if err := g.arm(ctx, conn, watches); err != nil {",
		wrong: "for _, w := range watches { conn.armed[w.root] = w.mode() }; if err := g.arm(ctx, conn, watches); err != nil {",
	},
	{
		name: "gaps not reported", file: "watch/notify.go", verdict: misreported,
		right: "w.gapAt = now", wrong: "_ = now",
	},
	{
		name: "lost create sent again", file: "lock/own_node.go", verdict: hung,
		right: "c.createUnanswered = znode.Uncertain(err)", wrong: "",
	},
	{
		name: "removed watch kept on the server", file: "watch/arming.go", verdict: leftBehind,
		right: "if unneeded != 0 {", wrong: "if unneeded < 0 {",
	},
	{
		name: "goroutine kept per claim", file: "lock/claim.go", verdict: grew,
		right: "defer c.endSessionCtx()", wrong: "",
	},
	{
		name: "memory kept per connection", file: "watch/notify.go", verdict: grew,
		right: "func (g *group) onStatus(status session.Status) {",
		wrong: "var kept []*session.Link; func (g *group) onStatus(status session.Status) { defer func() { g.mu.Lock(); kept = append(kept, status.Link); g.mu.Unlock() }()",
	},
	{
		name: "unanswered write taken for done", file: "change/copy.go", verdict: spoiled,
		right: "err := inTurn(ctx, e.probe, p.makeParents(e), e.write, e.prune, e.setFinalACLs)",
		wrong: "err := inTurn(ctx, e.probe, p.makeParents(e), e.write, e.prune, e.setFinalACLs); if znode.Uncertain(err) { err = nil }",
	},
	{
		name: "unanswered write not undone", file: "journal/replay.go", verdict: notUndone,
		right: "r.add(w, c)", wrong: "if w.zxid != 0 { r.add(w, c) }",
	},
	{
		name: "new ACL set over the old value", file: "change/placing.go", verdict: exposed,
		right: "safeForBoth(old, list); !acl.Same(safe, list) {", wrong: "safeForBoth(old, list); false {",
	},
	{
		name: "hook run with a stale change", file: "hook/hook.go", verdict: hookMisled,
		right: "r.waiting[event.Path] = next", wrong: "if _, queued := r.waiting[event.Path]; !queued { r.waiting[event.Path] = next }",
	},
	{
		name: "new ACL not replayed", file: "datadir/state.go", verdict: replayDiffers,
		right: "n.acl = s.acls.decode(st.acl)", wrong: "",
	},
}

// source returns the file's path and its text with the bug.
func (b breakage) source(t *testing.T) (path, broken string) {
	path, err := filepath.Abs(filepath.Join("..", "..", b.file))
	if err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(path)
	if err != nil || strings.Count(string(text), b.right) != 1 {
		t.Fatalf("bring the breakage %q up to date: %s must have %q once (%v)", b.name, b.file, b.right, err)
	}
	return path, strings.Replace(string(text), b.right, b.wrong, 1)
}

func TestBreakagesStillApply(t *testing.T) {
	for _, b := range breakages {
		b.source(t)
	}
}
