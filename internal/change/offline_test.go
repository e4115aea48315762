package change

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"

	"zksh/internal/image"
	"zksh/internal/testkit/imagetest"
	. "zksh/internal/testkit/treetest"
	"zksh/internal/znode"
)

// Planning needs only a Reader, so the tests in this file need no server.

func inMemory(t *testing.T, nodes Memory) *fixture { return &fixture{Fixture: Offline(t, nodes)} }

func withACL(node znode.Node, list string) znode.Node {
	node.ACL = ParseACL(list)
	return node
}

func reviewOf(t *testing.T, plan Plan) *Review {
	review, err := ReviewOf(t.Context(), plan, nil)
	Check(t, err)
	return review
}

func TestWhatAMoveMayOverwrite(t *testing.T) {
	// The source was made by transaction 10, and last written by 20.
	for _, c := range []struct {
		name              string
		target            znode.Node
		resume, overwrite Verb
	}{
		{"a copy that the source has left behind", Written("old", 15, 15), Update, Update},
		{"a copy that was written before the source was", Written("theirs", 15, 18), Conflict, Update},
		{"a copy that was written after the source was", Written("theirs", 15, 25), Conflict, Conflict},
		{"a node that was made after the source's last write", Written("theirs", 25, 25), Conflict, Update},
		{"a node that is older than the source", Written("theirs", 5, 25), Conflict, Update},
		{"a copy with somebody else's ACL", withACL(Written("new", 15, 15), "world:anyone:r"), Conflict, Update},
	} {
		f := inMemory(t, Memory{"/src": Written("new", 10, 20), "/dst": c.target})
		for replace, want := range map[Replace]Verb{ReplaceStaleCopies: c.resume, ReplaceUnlessCopyIsNewer: c.overwrite, ReplaceNone: Conflict, ReplaceAll: Update} {
			plan, err := f.job().PlanCopy(t.Context(), f.load("/src"), Placement{Root: "/dst", Replace: replace, Moves: true})
			Check(t, err)
			Want(t, fmt.Sprint(c.name, ", by rule ", replace), reviewOf(t, plan).Sample[0].Verb, want)
		}
	}
}

func TestMissingListsEachParentOnce(t *testing.T) {
	f := inMemory(t, Memory{"/a": {}, "/a/hidden": withACL(znode.Node{}, "world:anyone:c")})
	missing, err := f.job().Missing(t.Context(), "/a/b/c", "/a/hidden/x", "/a/b/d", "/a")
	Check(t, err)
	Want(t, "missing", strings.Join(missing, " "), "/a/b /a/b/c /a/b/d /a/hidden/x")
}

func TestEditsNeedNoPlaceholders(t *testing.T) {
	parent, old := withACL(Written("", 1, 1), "world:anyone:cdrwa"), withACL(Written("old", 2, 2), "world:anyone:cdrwa")
	plan, err := inMemory(t, nil).job().PlanEdits(t.Context(), []Edit{
		{Path: "/far/below/new", After: &State{ACL: znode.OpenACL(), Counter: 2}},
		{Path: "/far/below", Before: &parent, After: &State{}},
		{Path: "/other/gone", Before: &old},
		{Path: "/other/set", Before: &old, After: &State{Value: []byte("new")}, NewValue: true},
	}, image.KeepCounters)
	Check(t, err)
	Want(t, "plan", actions(plan), "create /far/below/new, update /other/set value, raise /far/below/new, delete /other/gone")
}

func TestALargePlanReplacesSeveralNodesOrMakesMany(t *testing.T) {
	for outcome, large := range map[Outcome]bool{
		{Created: 100, Deleted: 1}: false, {Created: 101}: true, {Updated: 1}: false, {Updated: 1, Deleted: 1}: true,
	} {
		Want(t, fmt.Sprint(outcome), (&Review{Outcome: outcome}).Large(), large)
	}
}

func TestAFileSpoilsAValue(t *testing.T) {
	packed := func(text string) string {
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		_, _ = w.Write([]byte(text))
		Check(t, w.Close())
		return out.String()
	}
	for values, want := range map[[2]string]string{
		{"on", ""}:                    "is empty",
		{"", ""}:                      "",
		{"", "\n"}:                    "",
		{"on", "on\n"}:                "differs only in its line ends",
		{"a\r\nb", "a\nb"}:            "differs only in its line ends",
		{"a\nb", "a\r\nc"}:            "",
		{"{}", "{"}:                   "is no longer valid JSON",
		{"{}", "7"}:                   "",
		{"7", "seven"}:                "",
		{packed("{}"), packed("{")}:   "is no longer valid JSON",
		{packed("{}"), packed("[]")}:  "",
		{"a", "<<<<<<< x\n>>>>>>> y"}: "has the markers of a merge conflict",
		{"<<<<<<< x\n>>>>>>> y", "<<<<<<< z\n>>>>>>> y"}: "",
	} {
		got, _, _ := strings.Cut(SpoiltByFile([]byte(values[0]), []byte(values[1])), ":")
		Want(t, fmt.Sprintf("%q", values), got, want)
	}
}

func TestRaisingIsARiskPastAMillionWrites(t *testing.T) {
	for counter, risky := range map[int32]bool{maxRaisingWrites / 2: false, maxRaisingWrites/2 + 1: true} {
		img := imagetest.Of(t, "/q")
		img.SetCounts(0, counter, 0)
		plan, err := inMemory(t, nil).job().PlanCopy(t.Context(), img, Placement{Root: "/q", Keep: image.KeepVersions})
		Check(t, err)
		risk := reviewOf(t, plan).FindManyWrites()
		Want(t, fmt.Sprint("a counter of ", counter), risk != nil, risky)
	}
}

func TestOldBytesCountsWhatASweepOrAListReplaces(t *testing.T) {
	large := znode.Node{Data: make([]byte, 1000)}
	job := inMemory(t, Memory{"/t": {}, "/t/a": large, "/t/b": large}).job()
	list := &List{Steps: []Step{{Step: znode.DeleteStep("/t/a", 0)}, {Step: znode.SetStep("/t/b", nil, 0)}}}
	for plan, want := range map[Plan]int64{&Deletion{Job: job, Roots: []string{"/t"}}: 2010, list: 2008} {
		bytes, err := job.OldBytes(t.Context(), reviewOf(t, plan), 100)
		Check(t, err)
		Want(t, "bytes", bytes, want)
	}
}

func TestASweepSeesWhatItHasGained(t *testing.T) {
	hidden := withACL(znode.Node{}, "world:anyone:c")
	sweep := func(nodes Memory) *Review {
		nodes["/t"] = Written("", 1, 1)
		return reviewOf(t, Deletion{Job: inMemory(t, nodes).job(), Roots: []string{"/t"}})
	}
	shown := sweep(Memory{"/t/a": Written("", 5, 5)})
	for name, c := range map[string]struct {
		nodes Memory
		want  bool
	}{
		"a new value":                      {Memory{"/t/a": Written("", 5, 9)}, false},
		"fewer nodes":                      {Memory{}, false},
		"a node that was made anew":        {Memory{"/t/a": Written("", 9, 9)}, true},
		"a node that the walk missed":      {Memory{"/t/a": Written("", 5, 5), "/t/0": Written("", 4, 4)}, true},
		"a hidden node in another's place": {Memory{"/t/b": hidden}, true},
	} {
		_, gained := sweep(c.nodes).Gained(shown)
		Want(t, name, gained, c.want)
	}
}

func TestAStepOfATransactionSeesThoseBefore(t *testing.T) {
	f := inMemory(t, nil)
	f.Reader = After(Memory{"/a": Written("1", 1, 1)}, []znode.Step{znode.SetStep("/a", []byte("2"), 0)})
	list, err := f.job().Rewrite(t.Context(), znode.ReadData, []string{"/a"}, func(path string, node znode.Node) (znode.Step, error) {
		return znode.SetStep(path, append(node.Data, '+'), znode.AnyVersion), nil
	})
	Check(t, err)
	Want(t, "step", fmt.Sprintf("%s at %d", list.Steps[0].Node.Data, list.Steps[0].Version), "2+ at 1")
}
