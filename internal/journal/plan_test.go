package journal

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"zksh/internal/change"
	"zksh/internal/image"
	"zksh/internal/testkit/treetest"
	"zksh/internal/znode"
)

// Planning an undo needs only a Reader, so the tests in this file need no server.

// planOf spells the undo of an entry of the fixture, against made-up nodes.
func planOf(t *testing.T, id int, nodes treetest.Memory, keepChanged bool) string {
	entries, err := version1(t).List()
	check(t, err)
	entry := entries[slices.IndexFunc(entries, func(entry Entry) bool { return entry.ID == id })]
	job := treetest.Offline(t, nodes).Job
	undo, err := Prepare(t.Context(), job, entry, nil, znode.OpenACL())
	check(t, err)
	defer undo.Close()
	var lines []string
	for _, conflict := range undo.Conflicts {
		lines = append(lines, conflict.Path+": "+conflict.Text)
	}
	if keepChanged {
		undo.KeepChanged()
	}
	plan, err := change.Job{Job: job}.PlanEdits(t.Context(), undo.Edits, image.KeepCounters)
	check(t, err)
	check(t, plan.Actions(t.Context(), func(action change.Action) error {
		lines = append(lines, fmt.Sprintf("%s %s %.10s", action.Verb, action.Path, action.After.Value))
		return nil
	}))
	return strings.Join(lines, "; ")
}

func TestWhatAnUndoPlans(t *testing.T) {
	app, written := treetest.Written("", 2, 2), treetest.Written
	const set, create, deleteall = 1, 2, 4
	const job = "/app/q-0000000004"
	for _, c := range []struct {
		id          int
		nodes       treetest.Memory
		keepChanged bool
		want        string
	}{
		{set, treetest.Memory{"/app/config": written(`{"pool":3}`, 2, 5)}, false, `update /app/config {"pool":10`},
		{set, treetest.Memory{"/app/config": written(`{"pool":3}`, 2, 6)}, false, `/app/config: it has changed since; update /app/config {"pool":10`},
		{set, treetest.Memory{"/app/config": written("theirs", 2, 6)}, true, "/app/config: it has changed since"},
		{set, treetest.Memory{"/app": app}, false, `/app/config: it has been deleted since; create /app/config {"pool":10`},
		{create, treetest.Memory{"/app": app, job: written("job", 6, 6)}, false, "delete " + job + " "},
		{create, treetest.Memory{"/app": app}, false, ""},
		{
			create, treetest.Memory{"/app": app, job: written("job", 6, 6), job + "/x": written("", 9, 9)}, false,
			job + ": it has gained children since; delete " + job + "/x ; delete " + job + " ",
		},
		{create, treetest.Memory{"/app": app, job: written("job", 6, 6), job + "/x": written("", 9, 9)}, true, job + ": it has gained children since"},
		{deleteall, treetest.Memory{"/app": app}, false, "create /app/flags ; create /app/flags/maintenance off; create /app/flags/rollout 25%"},
		{deleteall, treetest.Memory{}, true, "/app: this parent has been deleted since"},
		{
			deleteall, treetest.Memory{"/app": app, "/app/flags": written("theirs", 20, 20)}, true,
			"/app/flags: it has been made again since; create /app/flags/maintenance off; create /app/flags/rollout 25%",
		},
	} {
		if got := planOf(t, c.id, c.nodes, c.keepChanged); got != c.want {
			t.Errorf("entry %d: got %q, want %q", c.id, got, c.want)
		}
	}
}

func TestOnlyProofMakesAnEnsembleTheSame(t *testing.T) {
	entries, err := version1(t).List()
	check(t, err)
	entry := entries[len(entries)-1] // set /app/config, by transaction 5
	then := entry.Ensemble
	made := func(czxid, ctime int64) znode.Node { return znode.Node{Stat: znode.Stat{Czxid: czxid, Ctime: ctime}} }
	top, written := made(then.Top.Czxid, then.Top.Ctime), treetest.Written("", 2, 5)
	const otherServer = 1 << 30
	for name, c := range map[string]struct {
		zxid, session int64
		nodes         treetest.Memory
		want          Verdict
	}{
		"the same server":               {99, then.Session + 7, nil, Same},
		"another member":                {99, then.Session + otherServer, treetest.Memory{"/app": top, "/app/config": written}, Same},
		"a missing node":                {99, then.Session + otherServer, nil, Unproven},
		"a node that was made again":    {99, then.Session + otherServer, treetest.Memory{"/app": made(50, then.Top.Ctime+1)}, Unproven},
		"a node from another time":      {99, then.Session + 7, treetest.Memory{"/app": made(then.Top.Czxid, 1)}, Other},
		"a server that is behind":       {3, then.Session + 7, treetest.Memory{"/app": top}, Other},
		"a clone that missed the write": {99, then.Session + otherServer, treetest.Memory{"/app": top, "/app/config": treetest.Written("", 2, 2)}, Other},
	} {
		l := Locator{reader: c.nodes, now: Ensemble{Hosts: then.Hosts, Zxid: c.zxid, Session: c.session}, stats: map[string]*znode.Stat{}}
		if got, err := l.Judge(t.Context(), entry); err != nil || got != c.want {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	if znode.FromOneServer(5, 6) {
		t.Error("the small ids of ClickHouse Keeper prove nothing")
	}
}
