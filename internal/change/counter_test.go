package change

import (
	"zksh/internal/image"
	"zksh/internal/tree"

	"bytes"
	"fmt"
	"strings"
	"testing"

	"zksh/internal/session"
	"zksh/internal/testkit/imagetest"
	. "zksh/internal/testkit/treetest"
	"zksh/internal/znode"
)

func (f *fixture) exportKeeping(root string, keep image.Keep) string {
	f.T.Helper()
	var out bytes.Buffer
	_, err := image.Export(f.T.Context(), f.Job, tree.Scope{Root: root, Detail: tree.ACLs}, keep, &out)
	Check(f.T, err)
	return out.String()
}

func (f *fixture) planKeeping(img *image.Image, root string, keep image.Keep) *Copy {
	f.T.Helper()
	plan, err := f.job().PlanCopy(f.T.Context(), img, Placement{Root: root, DefaultACL: OpenByDefault(), Keep: keep})
	Check(f.T, err)
	return plan
}

func (f *fixture) nextName(prefix string) string {
	f.T.Helper()
	path, err := f.Session.Create(f.T.Context(), znode.NewNode{Path: prefix, Sequential: true, ACL: znode.OpenACL()})
	Check(f.T, err)
	return path
}

func TestVersion2ComesBackByteForByte(t *testing.T) {
	file := imagetest.Fixture(t, 2)
	img, err := imagetest.Parse(t, file)
	Check(t, err)
	f := newFixture(t)
	Want(t, "outcome", f.apply(f.planKeeping(img, "/app", image.KeepVersions)), Outcome{Created: 5, Counters: 2, Versions: 2})
	Want(t, "export", f.exportKeeping("/app", image.KeepVersions), file)
	Want(t, "second plan", actions(f.planKeeping(img, "/app", image.KeepVersions)), "")
	Want(t, "versions without KeepVersions", strings.Contains(f.exportKeeping("/app", image.KeepCounters), "dataVersion"), false)
	Want(t, "next name", f.nextName("/app/queue/n-"), "/app/queue/n-0000000005")

	f.Set("/app/queue", "q")
	Want(t, "nodes that are ahead", f.planKeeping(img, "/app", image.KeepVersions).Ahead, 1)
}

func TestACounterIsExportedWhereTheChildrenDoNotGiveIt(t *testing.T) {
	f := newFixture(t)
	f.Make(nil, "/t", "/t/hidden", "/t/hidden/child", "/t/members", "/t/plain", "/t/plain/child")
	f.MakeEphemeral("/t/members/one")
	f.SetACL("/t/hidden/child", "world:anyone:a")
	var counters []string
	for line := range strings.Lines(f.exportKeeping("/t", image.KeepCounters)) {
		if before, after, found := strings.Cut(line, `,"counter":`); found {
			counters = append(counters, strings.Split(before, `"`)[3]+" "+strings.TrimSpace(after))
		}
	}
	Want(t, "counters", strings.Join(counters, ", "), "/t/hidden 1}, /t/members 1}")
}

func TestVersion1GivesACounterPastItsSequentialChildren(t *testing.T) {
	img, err := imagetest.Parse(t, `{"format":"zksh-export","version":1,"root":"/q","acls":false}
{"path":"/q","data":null}
{"path":"/q/n-0000000002","data":null}
{"path":"/q/n-0000000004","data":null}
{"path":"/q/n-9999999999","data":null}
{"end":{"nodes":4}}`)
	Check(t, err)
	f := newFixture(t)
	f.apply(f.planKeeping(img, "/q", image.KeepCounters))
	Want(t, "next name", f.nextName("/q/n-"), "/q/n-0000000005")
	f.apply(f.planKeeping(img, "/plain", image.KeepValues))
	Want(t, "next name without counters", f.nextName("/plain/m-"), "/plain/m-0000000003")
}

func TestTheBudgetGoesToTheSmallestCounters(t *testing.T) {
	img := image.New("/t", false)
	for i, counter := range []int32{3, CounterBudget, 10, CounterBudget - 10} {
		img.SetCounts(imagetest.Add(t, img, Fan("/t", 3)[i], znode.Node{}), counter, 0)
	}
	f := newFixture(t)
	Want(t, "left behind", fmt.Sprint(f.planKeeping(img, "/t", image.KeepCounters).OverBudget), "[{/t/n00000 250000 false}]")
	Want(t, "left behind with KeepVersions", len(f.planKeeping(img, "/t", image.KeepVersions).OverBudget), 0)
}

func TestACounterThatCannotBeRaisedIsNamed(t *testing.T) {
	f := newFixture(t)
	f.Make(nil, "/t", "/t/closed", "/t/open")
	f.SetACL("/t/closed", "world:anyone:r")
	img := image.New("/t", false)
	for _, path := range []string{"/t", "/t/closed", "/t/open"} {
		img.SetCounts(imagetest.Add(t, img, path, znode.Node{Data: []byte(path)}), 1200, 0)
	}
	Want(t, "outcome", f.apply(f.planKeeping(img, "/t", image.KeepCounters)), Outcome{Counters: 2})
	f.WantProblems("NoAuth /t/closed")
	Want(t, "next name", f.nextName("/t/open/n-"), "/t/open/n-0000001200")
}

func TestTheLargestValueThatASetTakesIsRestored(t *testing.T) {
	f := newFixture(t)
	f.Make(nil, "/t")
	size := session.DefaultMaxBuffer - f.Session.RequestSize(znode.SetStep("/t", nil, 0))
	f.Set("/t", strings.Repeat("x", size))
	img := f.load("/t")
	// An interrupted run has made the node, and not come to its value.
	f.Make(func(string) []byte { return nil }, "/v")
	for _, root := range []string{"/u", "/v"} {
		plan := f.planKeeping(img, root, image.KeepCounters)
		Want(t, "conflicts", strings.Contains(actions(plan), string(Conflict)), false)
		f.apply(plan)
		node, err := f.Session.Read(t.Context(), znode.ReadData, root)
		Check(t, err)
		Want(t, "size", len(node.Data), size)
	}
	_, err := f.planKeeping(img, "/a/longer/path", image.KeepCounters).Apply(t.Context(), f.Session)
	WantError(t, err, znode.TooLarge)
	Want(t, "parents made", f.Exists("/a"), false)
}

func TestAChangeDuringTheWalkIsMentioned(t *testing.T) {
	f := newFixture(t)
	f.Make(nil, Fan("/t", 40)...)
	f.load("/t")
	Want(t, "warnings about a quiet tree", len(f.Warnings), 0)
	f.Rate, f.Progress = 100, func(string, int) {
		f.Set("/t/n00039", "newer")
	}
	f.load("/t")
	Want(t, "warnings", strings.Join(f.Warnings, ""), "/t/n00039 changed while the tree was read, so the result may mix older and newer states.")
}
