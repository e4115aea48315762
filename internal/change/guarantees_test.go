package change

import (
	"zksh/internal/image"
	"zksh/internal/tree"

	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-zookeeper/zk"

	"zksh/internal/acl"
	"zksh/internal/sandbox"
	"zksh/internal/session"
	"zksh/internal/testkit/imagetest"
	. "zksh/internal/testkit/treetest"
	"zksh/internal/testkit/zktest"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// These tests hold every bulk writer to the guarantees in docs/trees.md. One stops it at each of its
// requests in turn, and one has another client write just before each.

var guaranteeSeeds = flag.Int("seeds", 1, "how many trees to try each bulk writer on")

const (
	superUser = "super:secret"
	operator  = "operator:secret"
)

func digestOf(secret string) string {
	user, password, _ := strings.Cut(secret, ":")
	return "digest:" + zk.DigestACL(0, user, password)[0].ID
}

// nodeState is all that the tests compare of a node.
type nodeState struct {
	value, acl       string
	counter, version int32
}

type treeState map[string]nodeState

// bulkWriter is one way to write, and what it must leave.
type bulkWriter struct {
	name string
	// hasTarget gives /dst a tree of its own beforehand. closedACLs adds lists that let us neither create nor write.
	hasTarget, closedACLs bool
	// run calls planned once it has compared the two trees.
	run func(ctx context.Context, j Job, again bool, planned func()) error
	// expect turns the trees before into those after.
	expect func(state treeState)
}

func copying(placement Placement) func(context.Context, Job, bool, func()) error {
	placement.Root, placement.DefaultACL = "/dst", OpenByDefault()
	return func(ctx context.Context, j Job, again bool, planned func()) error {
		placement := placement
		if again && placement.Moves {
			if _, err := j.Session.Read(ctx, znode.ReadStat, "/src"); errors.Is(err, znode.NoNode) {
				return nil // only the last answer was lost
			}
			placement.Replace = cmp.Or(placement.Replace, ReplaceStaleCopies)
		}
		img, err := image.Load(ctx, j.Job, tree.Scope{Root: "/src", Detail: tree.ACLs})
		if err != nil {
			return err
		}
		defer img.Close()
		plan, err := j.PlanCopy(ctx, img, placement)
		if err != nil {
			return err
		}
		if count, first := plan.Conflicts(); count > 0 {
			return fmt.Errorf("a conflict at %s", first.Path)
		}
		planned()
		done, err := plan.Apply(ctx, j.Session)
		if err == nil && placement.Moves && done.Deleted < img.Census.Nodes {
			return ErrRemains
		}
		return err
	}
}

func copied(state treeState) {
	for path, node := range maps.Clone(state) {
		if zpath.Within(path, "/src") {
			state[zpath.Rebase(path, "/src", "/dst")] = node
		}
	}
}

func removed(root string) func(treeState) {
	return func(state treeState) {
		maps.DeleteFunc(state, func(path string, _ nodeState) bool { return zpath.Within(path, root) })
	}
}

func inBatches(run func(context.Context, Job, bool, func()) error) func(context.Context, Job, bool, func()) error {
	return func(ctx context.Context, j Job, again bool, planned func()) error {
		j.Batch = 3
		return run(ctx, j, again, planned)
	}
}

var (
	moved       = func(state treeState) { copied(state); removed("/src")(state) }
	newACL      = digestOf(operator) + ":ra"
	bulkWriters = []bulkWriter{
		{name: "cp", closedACLs: true, run: inBatches(copying(Placement{Keep: image.KeepVersions})), expect: copied},
		{
			name: "cp over a tree", hasTarget: true, closedACLs: true,
			run:    inBatches(copying(Placement{Replace: ReplaceAll, Prune: true})),
			expect: func(state treeState) { removed("/dst")(state); copied(state) },
		},
		{name: "mv at once", run: copying(Placement{Moves: true}), expect: moved},
		{name: "mv", run: inBatches(copying(Placement{Moves: true})), expect: moved},
		{name: "mv over a tree", hasTarget: true, run: inBatches(copying(Placement{Moves: true, Replace: ReplaceAll})), expect: moved},
		{
			name: "deleteall", expect: removed("/src"),
			run: inBatches(func(ctx context.Context, j Job, again bool, _ func()) error {
				_, err := Deletion{Job: j, Roots: []string{"/src"}}.Apply(ctx, j.Session)
				if again {
					return unlessGone(err)
				}
				return err
			}),
		},
		{
			name: "setAcl",
			run: func(ctx context.Context, j Job, _ bool, _ func()) error {
				_, err := ACLSweep{Job: j, Roots: []string{"/src"}, List: ParseACL(newACL), Version: znode.AnyVersion}.Apply(ctx, j.Session)
				return err
			},
			expect: func(state treeState) {
				for path, node := range state {
					node.acl = newACL
					state[path] = node
				}
			},
		},
	}
)

// stage is where one writer's trials run, one after the other. They share what sessions they can,
// because the race detector is slow to set up a session's buffers.
type stage struct {
	*testing.T
	bulkWriter
	server, chroot string
	// admin sees and changes everything. rerunner finishes what a stopped writer left.
	admin, rerunner Job
}

// trial is one run of a writer on new trees.
type trial struct {
	*stage
	label  string
	before treeState
}

func newStage(t *testing.T, server string, writer bulkWriter) *stage {
	s := &stage{T: t, bulkWriter: writer, server: server, chroot: "/" + strings.ReplaceAll(writer.name, " ", "-")}
	s.admin = openJob(t, server+s.chroot, superUser, func(message string) { t.Error(message) })
	t.Cleanup(func() { s.admin.Session.Close() })
	s.rerunner = openJob(t, server+s.chroot, operator, func(message string) { t.Error(message) })
	t.Cleanup(func() { s.rerunner.Session.Close() })
	_, err := s.admin.Session.Write(t.Context(), znode.CreateStep(znode.NewNode{Path: "/", ACL: znode.OpenACL()}))
	Check(t, err)
	return s
}

// emptying returns the steps that delete what the last trial left.
func (s *stage) emptying() (steps []znode.Step) {
	paths := slices.Sorted(maps.Keys(stateOf(s.T, s.admin)))
	for _, path := range slices.Backward(paths) {
		steps = append(steps, znode.DeleteStep(path, znode.AnyVersion))
	}
	return steps
}

func openJob(t *testing.T, hosts, secret string, report func(string)) Job {
	address, err := session.ParseAddress(hosts)
	Check(t, err)
	s := session.Open(session.Config{Address: address, ConnectTimeout: session.DefaultTimeout, Credentials: []session.Credential{{Scheme: "digest", Secret: secret}}})
	return Job{Job: tree.Job{
		Reader: s, Session: s, Progress: func(string, int) {}, Warn: report, Problem: func(err error) { report(err.Error()) },
	}}
}

// seededTree returns the steps that make a small tree with its own values, counters and versions, and then its ACLs.
func seededTree(random *rand.Rand, root string, closedACLs bool) (steps, acls []znode.Step) {
	us, alice, bob := digestOf(operator), digestOf("alice:a"), digestOf("bob:b")
	lists := []string{"world:anyone:cdrwa", us + ":cdrwa," + alice + ":r", us + ":cdrwa," + bob + ":cdrwa"}
	paths := []string{root}
	for _, name := range []string{"a", "a/x", "a/y", "b", "b/x", "c"} {
		if path := zpath.Child(root, name); slices.Contains(paths, zpath.Parent(path)) && (root == "/src" || random.IntN(5) > 0) {
			paths = append(paths, path)
		}
	}
	if root == "/dst" {
		paths = append(paths, "/dst/extra", "/dst/extra/below")
	}
	for _, path := range paths {
		value := []byte("value of " + path)
		steps = append(steps, znode.CreateStep(znode.NewNode{Path: path, Data: value, ACL: znode.OpenACL()}))
		for range random.IntN(5) - 2 {
			steps = append(append(steps, counterStep(path, "gone")...), znode.SetStep(path, value, znode.AnyVersion))
		}
		choices := lists
		if closedACLs && !strings.Contains(path, "extra") {
			choices = append(choices, us+":ra,"+alice+":cdrwa")
		}
		acls = append(acls, znode.SetACLStep(path, ParseACL(choices[random.IntN(len(choices))]), znode.AnyVersion))
	}
	return steps, acls
}

func (s *stage) newTrial(seed, request int) *trial {
	t, writer := s.T, s.bulkWriter
	r := &trial{stage: s, label: fmt.Sprintf("seed %d, request %d", seed, request)}
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	steps, acls := seededTree(random, "/src", writer.closedACLs)
	if writer.hasTarget {
		moreSteps, moreACLs := seededTree(random, "/dst", writer.closedACLs)
		steps, acls = append(steps, moreSteps...), append(acls, moreACLs...)
	}
	_, err := r.admin.Session.Write(t.Context(), append(s.emptying(), steps...)...)
	Check(t, err)
	w := applying{r.admin, r.admin.Session}.newSeparateBatcher(t.Context(), func([]znode.Step, []znode.StepResult) {})
	for _, step := range acls {
		Check(t, w.add(step))
	}
	Check(t, w.finish(nil))
	r.before = stateOf(t, r.admin)
	return r
}

func stateOf(t *testing.T, j Job) treeState {
	state := treeState{}
	Check(t, j.Walk(t.Context(), tree.Scope{Root: "/", Detail: tree.ACLs}, func(node *tree.Node) error {
		if node.Depth > 0 {
			state[node.Path] = nodeState{string(node.Data), acl.Format(node.ACL), node.Stat.Counter(), node.Stat.Version}
		}
		return node.Err
	}))
	return state
}

func (s treeState) has(value string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s)), func(node nodeState) bool { return node.value == value })
}

// attempt runs the writer through a proxy that calls at just before one of its requests. It returns
// what the writer reported, and whether it came to that request.
func (r *trial) attempt(request int, at func(planned bool) (goOn bool)) (reports []string, reached bool) {
	var planned atomic.Bool
	proxy := newInterrupter(r.T, r.server, func() bool { return at(planned.Load()) })
	proxy.start(request)
	j := openJob(r.T, proxy.Addr()+r.chroot, operator, func(message string) { reports = append(reports, message) })
	if err := r.run(proxy.ctx, j, false, func() { planned.Store(true) }); err != nil {
		reports = append(reports, err.Error())
	}
	reached = proxy.finish()
	j.Session.Close()
	return reports, reached
}

// readers are those whom a list lets read, or give themselves that right.
func readers(text string) (ids []string) {
	for _, entry := range ParseACL(text) {
		if entry.Perms&(acl.Read|acl.Admin) != 0 {
			ids = append(ids, entry.Scheme+":"+entry.ID)
		}
	}
	return ids
}

// checkSafe checks what must hold at every moment.
func (r *trial) checkSafe(now treeState, spared ...string) {
	after := maps.Clone(r.before)
	r.expect(after)
	ownACL := map[string]string{}
	for path, node := range r.before {
		ownACL[node.value] = node.acl
		if after.has(node.value) && !now.has(node.value) && !slices.Contains(spared, path) {
			r.Errorf("%s: the value of %s is nowhere", r.label, path)
		}
	}
	for path, node := range now {
		if strings.Contains(path, "zksh-") {
			r.Errorf("%s: the scratch node %s is left", r.label, path)
		}
		own, known := ownACL[node.value]
		for _, reader := range readers(node.acl) {
			if known && !slices.Contains(readers(own), reader) && !slices.Contains(readers(own), "world:anyone") {
				r.Errorf("%s: %s can read the %s at %s", r.label, reader, node.value, path)
			}
		}
	}
}

// checkDone checks what must hold after a run that reported nothing.
func (r *trial) checkDone(now treeState) {
	after := maps.Clone(r.before)
	r.expect(after)
	for path, node := range now {
		wanted := after[path]
		if r.hasTarget { // it may have been ahead, and nothing lowers a counter
			node.counter = min(node.counter, wanted.counter)
		}
		if r.name != "cp" {
			node.version = wanted.version
		}
		Want(r, r.label+": "+path, node, wanted)
	}
	Want(r, r.label+": nodes", len(now), len(after))
}

func (r *trial) stopAt(request int) (reached bool) {
	reports, reached := r.attempt(request, func(bool) bool { return false })
	now := stateOf(r.T, r.admin)
	if r.checkSafe(now); len(reports) == 0 {
		r.checkDone(now)
	} else if !reached {
		r.Errorf("%s: an undisturbed run reported %q", r.label, reports)
	}
	again := r.rerunner
	again.Warn = func(message string) { r.Errorf("%s: the second run reported: %s", r.label, message) }
	again.Problem = func(err error) { again.Warn(err.Error()) }
	if err := r.run(r.Context(), again, true, func() {}); err != nil {
		r.Errorf("%s: the second run failed: %v", r.label, err)
	}
	r.checkDone(stateOf(r.T, r.admin))
	return reached
}

// The writes of the other client.
const (
	theySet = iota
	theyAddAChild
	theyRemake
	theyDelete
)

func (r *trial) raceAtRandom(request int, root string, random *rand.Rand) (reached bool) {
	names := []string{"", "/a", "/a/x", "/a/y", "/b/x", "/c", "/extra/below"}
	return r.raceAt(request, root, names[random.IntN(len(names))], random.IntN(theyDelete+1))
}

// unwrittenLeaf returns a node that has the same version when it is made anew.
func (r *trial) unwrittenLeaf() string {
	for _, name := range []string{"/a/x", "/a/y", "/b/x", "/c"} {
		if r.before["/src"+name].version == 0 {
			return name
		}
	}
	return "/c"
}

func (r *trial) raceAt(request int, root, name string, kind int) (reached bool) {
	const theirs = "their value"
	path, open := root+name, znode.OpenACL()
	create := func(path string) znode.Step {
		return znode.CreateStep(znode.NewNode{Path: path, Data: []byte(theirs), ACL: open})
	}
	deletion := znode.DeleteStep(path, znode.AnyVersion)
	steps := [][]znode.Step{{znode.SetStep(path, []byte(theirs), znode.AnyVersion)}, {create(path + "/new")}, {deletion, create(path)}, {deletion}}[kind]
	var wrote, beforePlan, parentWasDone, sourceWasThere atomic.Bool
	done := make(chan struct{})
	reports, reached := r.attempt(request, func(planned bool) bool {
		defer close(done)
		_, err := r.admin.Session.Write(r.Context(), steps...)
		parent, _ := r.admin.Session.Read(r.Context(), znode.ReadACL, zpath.Parent(steps[len(steps)-1].Node.Path))
		_, missing := r.admin.Session.Read(r.Context(), znode.ReadStat, "/src"+name)
		sourceWasThere.Store(missing == nil)
		wrote.Store(err == nil)
		beforePlan.Store(!planned)
		parentWasDone.Store(acl.Format(parent.ACL) == newACL)
		return true
	})
	if reached {
		<-done
	}
	r.label += fmt.Sprintf(", write %d to %s", kind, path)
	now := stateOf(r.T, r.admin)
	if !wrote.Load() {
		Want(r, r.label+": reports", strings.Join(reports, "; "), "")
		r.checkDone(now)
		return reached
	}
	// Their write may take the value with it, unless it hit only a copy. A copy that is made anew passes the check of its version.
	spared := "/src" + name
	if root == "/dst" && sourceWasThere.Load() && kind != theyRemake {
		spared = ""
	}
	r.checkSafe(now, spared, path)
	if len(reports) > 0 {
		return reached
	}
	_, sourceRemains := now["/src"]
	_, resurrected := now[zpath.Rebase(path, root, "/dst")]
	switch askedToReplace := r.name == "deleteall" || r.hasTarget && root == "/dst" && beforePlan.Load(); {
	case kind != theyDelete && !now.has(theirs) && !askedToReplace:
		r.Errorf("%s: their write was undone, and nothing was reported", r.label)
	case sourceRemains && (r.name == "deleteall" || strings.HasPrefix(r.name, "mv")):
		r.Errorf("%s: the source remains, and nothing was reported", r.label)
	case kind == theyDelete && root == "/src" && resurrected && strings.HasPrefix(r.name, "mv") && !r.hasTarget:
		r.Errorf("%s: the node that they deleted is back, and nothing was reported", r.label)
	case r.name == "setAcl" && kind != theyDelete && !parentWasDone.Load():
		Want(r, r.label+": ACL", now[steps[len(steps)-1].Node.Path].acl, newACL)
	}
	return reached
}

// eachRequest runs a trial for each of the writer's requests, until try says that there are no more.
func (s *stage) eachRequest(seed int, try func(r *trial, request int) (reached bool)) {
	request := 0
	for reached := true; reached && !s.Failed(); {
		request++
		reached = try(s.newTrial(seed, request), request)
	}
	s.Logf("seed %d: %d requests", seed, request-1)
}

func TestBulkWritersKeepTheirGuarantees(t *testing.T) {
	ensemble := zktest.Start(t, sandbox.Options{JVMFlags: []string{
		"-Dzookeeper.DigestAuthenticationProvider.superDigest=" + strings.TrimPrefix(digestOf(superUser), "digest:"),
	}})
	server := ensemble.Hosts()
	t.Run("all", func(t *testing.T) {
		for _, writer := range bulkWriters {
			t.Run(writer.name, func(t *testing.T) {
				t.Parallel()
				s := newStage(t, server, writer)
				for seed := range *guaranteeSeeds {
					s.eachRequest(seed, (*trial).stopAt)
					for _, root := range []string{"/src", "/dst"} {
						random := rand.New(rand.NewPCG(uint64(seed), 1))
						if root == "/src" || strings.HasPrefix(writer.name, "cp") || strings.HasPrefix(writer.name, "mv") {
							s.eachRequest(seed, func(r *trial, request int) bool { return r.raceAtRandom(request, root, random) })
						}
					}
					// These two matter only in the moment before one request, which a random choice would seldom hit.
					if strings.HasPrefix(writer.name, "mv") && !writer.hasTarget {
						s.eachRequest(seed, func(r *trial, request int) bool { return r.raceAt(request, "/src", r.unwrittenLeaf(), theyRemake) })
						s.eachRequest(seed, func(r *trial, request int) bool { return r.raceAt(request, "/dst", "/a/x", theyDelete) })
					}
				}
			})
		}
	})

	// The server logs each of our identities in the place of "auth", and must be able to read that back.
	admin := openJob(t, server, superUser, func(message string) { t.Error(message) })
	defer admin.Session.Close()
	for i := range 32 {
		Check(t, admin.Session.AddAuth(t.Context(), session.Credential{Scheme: "digest", Secret: fmt.Sprintf("service-account-%02d-of-the-storage-team:secret", i)}))
	}
	img := image.New("/wide", false)
	for _, path := range Fan("/wide", 1000) {
		imagetest.Add(t, img, path, znode.Node{Data: make([]byte, 450)})
	}
	plan, err := admin.PlanCopy(t.Context(), img, Placement{Root: "/wide", DefaultACL: DefaultACL{ParseACL("auth::cdrwa"), Given}})
	Check(t, err)
	_, err = plan.Apply(t.Context(), admin.Session)
	Check(t, err)

	fingerprint := func() string {
		var all strings.Builder
		_, err := image.Export(t.Context(), admin.Job, tree.Scope{Root: "/", Detail: tree.Values}, image.KeepVersions, &all)
		Check(t, err)
		return all.String()
	}
	before := fingerprint()
	ensemble.Members()[0].Stop()
	Check(t, ensemble.Members()[0].Start(t.Context()))
	Want(t, "the trees are the same after a restart", fingerprint() == before, true)
}
