package change

import (
	"bytes"
	"runtime"

	"zksh/internal/image"
	"zksh/internal/tree"

	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"zksh/internal/acl"
	"zksh/internal/testkit/imagetest"
	. "zksh/internal/testkit/treetest"
	"zksh/internal/testkit/zktest"
	"zksh/internal/znode"
)

func actions(plan Plan) string {
	var lines []string
	_ = plan.Actions(context.Background(), func(action Action) error {
		line := string(action.Verb) + " " + action.Path
		if action.Value {
			line += " value"
		}
		if action.ACL {
			line += " acl"
		}
		lines = append(lines, line)
		return nil
	})
	return strings.Join(lines, ", ")
}

func TestVersion1ComesBackByteForByte(t *testing.T) {
	// A server knows x509 only if it is configured for TLS, and 3.4 refuses networks.
	file := strings.NewReplacer(`,"x509:CN=ops,O=Example:r"`, "", ".0/24", ".1").Replace(imagetest.Fixture(t, 1))
	img, err := imagetest.Parse(t, file)
	Check(t, err)
	f := newFixture(t)
	Want(t, "outcome", f.apply(f.plan(img, "/app", false)), Outcome{Created: 5})
	f.MakeEphemeral("/app/ephemeral")
	f.Make(nil, "/app/hidden", "/app/hidden/below")
	f.SetACL("/app/hidden", "world:anyone:w")
	_, nodes, _ := strings.Cut(file, "\n")
	_, exported, _ := strings.Cut(f.export("/app"), "\n")
	Want(t, "export after its header", exported, nodes)
	f.WantProblems("NoAuth /app/hidden")
}

func TestPlanAndPrune(t *testing.T) {
	f := newFixture(t)
	f.Make(nil, "/t", "/t/acl", "/t/gone", "/t/hidden", "/t/null", "/t/same", "/t/value")
	f.Set("/t/null", "")
	f.SetACL("/t/hidden", "world:anyone:a")
	img := f.load("/t")
	f.WantProblems("NoAuth /t/hidden")

	f.SetACL("/t/hidden", "world:anyone:cdrwa")
	f.SetACL("/t/acl", "world:anyone:ra")
	f.Set("/t/value", "other")
	_, err := f.Session.Write(t.Context(), znode.SetStep("/t/null", nil, znode.AnyVersion))
	Check(t, err)
	Check(t, f.Session.Delete(t.Context(), "/t/gone", znode.AnyVersion))
	f.Make(nil, "/t/extra", "/t/extra/deep", "/t/hidden/unknown", "/t/live", "/t/live/stale")
	f.MakeEphemeral("/t/live/member")

	plan := f.plan(img, "/t", true)
	Want(t, "plan", actions(plan), "update /t/acl acl, create /t/gone, update /t/null value, update /t/value value, delete /t/live/stale, delete /t/extra/deep, delete /t/extra")
	Want(t, "unchanged and spared", [2]int{plan.Unchanged, plan.Spared}, [2]int{2, 1})
	Want(t, "outcome", f.apply(plan), Outcome{Created: 1, Updated: 3, Deleted: 3})
	Want(t, "second plan", actions(f.plan(img, "/t", true)), "")
	Want(t, "tree", f.Paths("/t"), "/t /t/acl /t/gone /t/hidden /t/hidden/unknown /t/live /t/live/member /t/null /t/same /t/value")
}

func TestApplyLeavesWhatChangedSinceThePlan(t *testing.T) {
	f := newFixture(t)
	f.Make(nil, "/t", "/t/a")
	img := f.load("/t")
	f.Make(nil, "/t/extra", "/t/extra/busy", "/t/extra/idle")
	plan := f.plan(img, "/t", true)
	f.Set("/t/extra/busy", "theirs")
	Want(t, "outcome", f.apply(plan), Outcome{Deleted: 1})
	f.WantProblems("BadVersion /t/extra/busy")

	f.Set("/t/a", "ours to replace")
	plan = f.plan(img, "/t", false)
	f.Set("/t/a", "theirs")
	_, err := plan.Apply(t.Context(), f.Session)
	WantError(t, err, znode.BadVersion)
}

func TestWhatTheServerWouldRefuseIsFoundBeforeTheFirstWrite(t *testing.T) {
	for code, last := range map[znode.Code]znode.Node{
		znode.InvalidACL: {ACL: ParseACL("nosuch:scheme:r")},
		znode.TooLarge:   {ACL: znode.OpenACL(), Data: make([]byte, 2<<20)},
	} {
		f, img := newFixture(t), image.New("/t", true)
		for _, path := range Fan("/t", 1500) {
			imagetest.Add(t, img, path, znode.Node{ACL: znode.OpenACL()})
		}
		imagetest.Add(t, img, "/t/z", last)
		_, err := f.plan(img, "/missing/t", false).Apply(t.Context(), f.Session)
		WantError(t, err, code)
		Want(t, "outcome unknown", znode.Uncertain(err), false)
		Want(t, "tree", f.Paths("/"), "/")
	}
}

func (f *fixture) compare(img *image.Image, root string, visit func(image.Difference) error) {
	f.T.Helper()
	_, err := image.Compare(f.T.Context(), f.Job, img, tree.Scope{Root: root, Detail: tree.ACLs}, visit)
	Check(f.T, err)
}

func onlyVersionsDiffer(d image.Difference) error {
	if d.Aspects == (image.Aspects{Version: true}) {
		return nil
	}
	return fmt.Errorf("differs: %+v %+v", d.Old, d.New)
}

// closedTree is an image whose nodes only their owner may read or add to.
func closedTree(owner *fixture) (img *image.Image, paths []string, closed string) {
	paths = Fan("/source", 6, 6, 6)
	owner.Make(nil, paths...)
	_, err := owner.setACLs(owner.T.Context(), "/source", ParseACL("auth::cdrwa"), znode.AnyVersion)
	Check(owner.T, err)
	return owner.load("/source"), paths, owner.ACLOf("/source")
}

func TestTemporaryEntriesGiveNobodyTheRightToReadAndGoAgain(t *testing.T) {
	for scheme, secrets := range map[string][]string{"ip:127.0.0.1": nil, "digest:importer": {"importer:secret"}} {
		owner := newFixture(t, "owner:secret")
		img, paths, closed := closedTree(owner)
		importer := owner.other(secrets...)

		ctx, interrupt := context.WithCancel(t.Context())
		importer.Rate, importer.Progress = 300, func(string, int) { interrupt() }
		outcome, err := importer.plan(img, "/copy", false).Apply(ctx, importer.Session)
		WantError(t, err, context.Canceled)
		Want(t, "part way", outcome.TemporaryACLs && outcome.Created > 0 && outcome.Created < len(paths), true)
		temporaryEntries := 0
		Check(t, owner.Walk(t.Context(), tree.Scope{Root: "/copy", Detail: tree.ACLs}, func(node *tree.Node) error {
			for _, entry := range without(node.ACL, ParseACL(closed)) {
				temporaryEntries++
				Want(t, "whose entry", strings.HasPrefix(acl.Format([]znode.ACL{entry}), scheme+":"), true)
				Want(t, "its permissions", acl.Letters(entry.Perms), "ca")
			}
			return nil
		}))
		Want(t, "temporaryEntries seen", temporaryEntries > 0, true)

		importer.Rate, importer.Progress = 0, func(string, int) {}
		plan := importer.plan(img, "/copy", false)
		Want(t, "conflicts", strings.Contains(actions(plan), string(Update)), false)
		Want(t, "unverified", plan.Unverified == outcome.Created || znode.Uncertain(err), true)
		Want(t, "the rest", importer.apply(plan), Outcome{Created: len(paths) - plan.Unverified})
		owner.compare(img, "/copy", onlyVersionsDiffer)
	}
}

func TestNoTemporaryEntryWhereTheACLLetsUsIn(t *testing.T) {
	owner := newFixture(t, "owner:secret")
	img, _, _ := closedTree(owner)
	before := owner.Proxy.Requests(OpSetACL)
	owner.apply(owner.plan(img, "/copy", false))
	Want(t, "setACL requests", owner.Proxy.Requests(OpSetACL), before)
}

func TestOverwriteClosesANodeBeforeItWritesTheSecret(t *testing.T) {
	owner := newFixture(t, "owner:secret")
	img, _, closed := closedTree(owner)
	importer := owner.other()
	importer.Make(nil, "/copy")
	importer.Set("/copy", "/public") // as long as the secret, so that no stat tells them apart
	plan := importer.plan(img, "/copy", false)
	importer.Proxy.DropReply(OpSetACL)
	_, err := plan.Apply(t.Context(), importer.Session)
	WantError(t, err, znode.ConnectionLoss)
	node, err := owner.Session.Read(t.Context(), znode.ReadData, "/copy")
	Check(t, err)
	Want(t, "value when the ACL had just been set", string(node.Data), "/public")
	Want(t, "ACL then", owner.ACLOf("/copy"), closed+",ip:127.0.0.1:cwa")

	// The old value is unreadable now, but our temporary entry shows that it was to be replaced.
	importer.apply(importer.plan(img, "/copy", false))
	owner.compare(img, "/copy", onlyVersionsDiffer)
}

func TestMaskedDigestsAreNotExported(t *testing.T) {
	f := newFixture(t)
	f.Make(nil, "/t", "/t/literal", "/t/masked", "/t/masked/below")
	f.SetACL("/t/literal", "world:anyone:ra,digest:ops:x:r")
	f.SetACL("/t/masked", "world:anyone:r,digest:ops:Y2hlY2tzdW0gb2YgMjAgYnl0ZXM=:cdrwa")
	export := f.export("/t")
	Want(t, "a literal x is kept", strings.Contains(export, "digest:ops:x:r"), true)
	Want(t, "a masked digest is written", strings.Contains(export, "digest:ops:x:cdrwa"), false)
	if len(f.Problems) > 0 || zktest.Since(t, "3.5") {
		f.WantProblems("NoAuth /t/masked")
		Want(t, "the node below is written", strings.Contains(export, "below"), false)
	}
}

func (f *fixture) planMove(source, target string) *Copy {
	f.T.Helper()
	img, err := f.job().LoadToMove(f.T.Context(), source)
	Check(f.T, err)
	f.T.Cleanup(img.Close)
	plan, err := f.job().PlanCopy(f.T.Context(), img, Placement{Root: target, DefaultACL: OpenByDefault(), Replace: ReplaceStaleCopies, Moves: true})
	Check(f.T, err)
	return plan
}

func TestSmallMoveIsAllOrNothing(t *testing.T) {
	f := newFixture(t)
	f.Make(nil, Fan("/t", 2, 2)...)
	plan := f.planMove("/t", "/moved")
	f.Set("/t/n00001/n00000", "newer")
	_, err := plan.Apply(t.Context(), f.Session)
	WantError(t, err, znode.BadVersion)
	Want(t, "tree", f.Paths("/"), "/ "+strings.Join(Fan("/t", 2, 2), " "))

	before := f.Proxy.Requests(OpMulti)
	plan = f.planMove("/t", "/moved")
	moved, err := plan.Apply(t.Context(), f.Session)
	Check(t, err)
	Want(t, "outcome", moved, Outcome{Created: 7, Deleted: 7})
	Want(t, "atomic", plan.Atomic, true)
	Want(t, "transactions", f.Proxy.Requests(OpMulti)-before, 1)
	Want(t, "tree", f.Paths("/"), "/ "+strings.Join(Fan("/moved", 2, 2), " "))
}

func TestLargeMoveRemovesOnlyWhatIsUnchanged(t *testing.T) {
	f := newFixture(t)
	f.Make(nil, Fan("/t", 5, 1)...)
	f.Make(Bulky(BatchBytes), "/t/large")
	plan := f.planMove("/t", "/moved")
	f.Set("/t/n00000/n00000", "written")
	f.SetACL("/t/n00001/n00000", "world:anyone:ra")
	f.Make(nil, "/t/n00002/new")
	Check(t, f.Session.Delete(t.Context(), "/t/n00003/n00000", znode.AnyVersion))
	f.Make(nil, "/t/n00003/n00000")

	moved, err := plan.Apply(t.Context(), f.Session)
	Check(t, err)
	Want(t, "outcome", moved, Outcome{Created: 12, Deleted: 4})
	Want(t, "atomic", plan.Atomic, false)
	f.WantProblems("BadVersion /t/n00000/n00000", "BadVersion /t/n00001/n00000", "BadVersion /t/n00003/n00000", "NotEmpty /t/n00002")
	stayed := slices.Concat(Fan("/t", 2, 1), []string{"/t/n00002", "/t/n00002/new", "/t/n00003", "/t/n00003/n00000"})
	Want(t, "source", f.Paths("/t"), strings.Join(stayed, " "))

	_, err = f.planMove("/t", "/moved").Apply(t.Context(), f.Session)
	Check(t, err)
	Want(t, "source exists", f.Exists("/t"), false)
	Want(t, "the later write was moved", strings.Contains(f.export("/moved"), "written"), true)
}

func TestAMoveKeepsTheSourceOfADeletedCopy(t *testing.T) {
	f := newFixture(t)
	other := f.other()
	f.Make(nil, Fan("/t", 3, 3)...)
	f.Batch, f.Progress = 4, func(_ string, written int) {
		if written == 13 && other.Exists("/moved/n00002/n00002") {
			_, err := other.delete(t.Context(), "/moved")
			Check(t, err)
		}
	}
	plan := f.planMove("/t", "/moved")
	moved, err := plan.Apply(t.Context(), f.Session)
	Check(t, err)
	Want(t, "outcome", moved, Outcome{Created: 13})
	Want(t, "atomic", plan.Atomic, false)
	f.WantProblems("NoNode /moved")
	Want(t, "source", f.Paths("/t"), strings.Join(Fan("/t", 3, 3), " "))
}

func TestAMoveThatMayNotDeleteWritesNothing(t *testing.T) {
	f := newFixture(t)
	f.Make(nil, Fan("/t", 3, 3)...)
	f.SetACL("/t/n00001", "world:anyone:cra")
	f.Batch = 4
	_, err := f.planMove("/t", "/moved").Apply(t.Context(), f.Session)
	WantError(t, err, znode.NoAuth)
	Want(t, "the target exists", f.Exists("/moved"), false)
}

func TestPlanAgainstAnExport(t *testing.T) {
	wanted := imagetest.Of(t, "/t=", "/t/acl=1", "/t/new=1", "/t/new/below=1", "/t/same=1", "/t/value=1")
	present := imagetest.Of(t, "/t=", "/t/acl=1", "/t/extra=1", "/t/extra/deep=1", "/t/same=1", "/t/value=2")
	f := &fixture{Fixture: imagetest.Reading(t, present)}
	f.Reader = &TappedReader{Reader: f.Reader, Tap: func(read znode.Read, node *znode.Node) {
		if read.Path == "/t/acl" {
			node.ACL = ParseACL("world:anyone:ra")
		}
	}}

	const changes = "update /t/acl acl, create /t/new, create /t/new/below, update /t/value value"
	plan := f.plan(wanted, "/t", false)
	Want(t, "plan", actions(plan), changes)
	Want(t, "unchanged", plan.Unchanged, 2)
	Want(t, "with pruning", actions(f.plan(wanted, "/t", true)), changes+", delete /t/extra/deep, delete /t/extra")
	Want(t, "against itself, but for the ACL", actions(f.plan(present, "/t", true)), "update /t/acl acl")
	Want(t, "below missing parents", actions(f.plan(imagetest.Of(t, "/s", "/s/a"), "/t/x/y", false)), "create /t/x, create /t/x/y, create /t/x/y/a")
	f.WantProblems()
}

// Each large node has a child, so that it has to wait for its turn.
func TestLargeValuesNeitherPileUpNorDropTheConnection(t *testing.T) {
	const size, count = 1_000_000, 120
	f := newFixture(t)
	f.Make(nil, Fan("/t", 300)...) // small ones first, so that the batches have grown
	f.Make(nil, "/t/z")
	for _, path := range Fan("/t/z", count)[1:] {
		f.Make(Bulky(size), path)
		f.Make(nil, path+"/child")
	}
	link := f.Session.Status().Link
	large, peak := 0, uint64(0)
	Check(t, f.Walk(t.Context(), tree.Scope{Root: "/t", Detail: tree.Values}, func(node *tree.Node) error {
		if len(node.Data) < size {
			Want(t, "value", string(node.Data), node.Path)
			return nil
		}
		Want(t, "large value", bytes.Equal(node.Data, Bulky(size)(node.Path)), true)
		if large++; large%10 == 1 {
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			peak = max(peak, memory.HeapAlloc)
		}
		return nil
	}))
	Want(t, "large values", large, count)
	if peak > 100e6 {
		t.Errorf("%d bytes were live at once", peak)
	}

	img := f.load("/t")
	runtime.GC()
	var loaded runtime.MemStats
	runtime.ReadMemStats(&loaded)
	Want(t, "the image spilled", loaded.HeapAlloc < 100e6, true)
	f.apply(f.plan(img, "/copy", false))
	f.compare(img, "/copy", func(d image.Difference) error { return fmt.Errorf("%s differs", d.Old.Path) })
	Want(t, "same connection", f.Session.Status().Link.Same(link), true)
	for _, root := range []string{"/t", "/copy"} {
		_, err := f.delete(t.Context(), root)
		Check(t, err)
	}
}

func TestLongNamesStayWithinTheRequestLimit(t *testing.T) {
	f := newFixture(t)
	root := "/" + strings.Repeat("long", 2000)
	paths := Fan(root, 400)
	f.Make(nil, paths...)
	f.apply(f.plan(f.load(root), root+"2", false))
	f.Batch = 1_000_000
	deleted, err := f.delete(t.Context(), root+"2")
	Check(t, err)
	Want(t, "deleted", deleted, len(paths))
	Want(t, "largest request within bounds", f.Proxy.LargestRequest() <= BatchBytes+1024, true)
}
