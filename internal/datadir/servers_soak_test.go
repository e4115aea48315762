//go:build soak

package datadir

import (
	"slices"
	"testing"

	"zksh/internal/sandbox"
	"zksh/internal/testkit/zktest"
	"zksh/internal/znode"
)

func TestSoakFilesEqualAStandaloneServer(t *testing.T) { compareWithStandaloneServers(t, 800, 8) }

func TestSoakFilesEqualAnEnsembleAcrossLeaderChanges(t *testing.T) {
	extended := zktest.Since(t, "3.5")
	// Without its logs to draw on, a leader sends a snapshot to a member that is 500 transactions behind.
	ensemble := zktest.Start(t, sandbox.Options{Members: 3, Config: []string{"snapCount=300"}, JVMFlags: []string{"-Dzookeeper.snapshotSizeFactor=-1"}})
	seen := pictures{}
	work := func(rounds, writes int) (leader *sandbox.Member) {
		check(t, ensemble.AwaitService(t.Context()))
		leader = zktest.Leader(t, ensemble)
		l := newLoad(t, leader.Addr(), extended)
		for range rounds {
			l.round(writes)
			seen.add(t, leader, l.clients[0])
		}
		for _, client := range l.clients {
			client.Close()
		}
		return leader
	}
	first := work(2, 150)
	first.Stop()
	work(2, 100)
	check(t, first.Start(t.Context()))
	second := work(2, 100)

	// The leader logs a create that no follower sees.
	client := connect(t, second.Addr())
	beforeGhost := seen.add(t, second, client)
	followers := slices.DeleteFunc(ensemble.Members(), func(m *sandbox.Member) bool { return m == second })
	for _, follower := range followers {
		zktest.Eventually(t, "the follower's log", func() bool { return open(t, follower.DataDir()).timeline.last() >= beforeGhost })
		check(t, follower.Pause())
	}
	client.StartWrite(t.Context(), znode.CreateStep(znode.NewNode{Path: "/zookeeper/ghost", ACL: znode.OpenACL()}))
	var ghost []Change
	zktest.Eventually(t, "the uncommitted record", func() bool {
		ghost = changesOf(t, open(t, second.DataDir()).Files, Query{Path: "/zookeeper/ghost"})
		return len(ghost) > 0
	})
	for _, member := range ensemble.Members() {
		member.Stop()
	}
	for _, follower := range followers {
		check(t, follower.Start(t.Context()))
	}
	work(2, 300)
	check(t, second.Start(t.Context()))
	last := zxidOf(t, work(1, 100))
	for _, member := range ensemble.Members() {
		zktest.Eventually(t, "the member's log", func() bool { return open(t, member.DataDir()).timeline.last() >= last })
		waitForSnapshots(t, member)
	}

	for _, member := range ensemble.Members() {
		member.Stop()
		reader := open(t, member.DataDir())
		coverage, err := reader.Verify(t.Context(), 0)
		check(t, err)
		kinds := map[ProblemKind]bool{}
		for _, problem := range coverage.Problems {
			kinds[problem.Kind] = true
		}
		covered := seen.compare(t, member.DataDir())
		t.Logf("member %d covers %d of %d moments: %+v", member.ID, covered, len(seen), coverage.Problems)
		switch {
		case kinds[Damage] || kinds[Mismatch], covered < 3, covered < len(seen) && !kinds[Hole]:
			t.Errorf("member %d has the wrong problems, or covers too little", member.ID)
		case member == second && !(kinds[Hole] && kinds[Uncommitted]):
			t.Errorf("the hole and the uncommitted record of member %d are not reported", member.ID)
		}
		if found := changesOf(t, reader.Files, Query{Path: "/zookeeper/ghost"}); len(found) > 0 {
			t.Errorf("member %d lists %+v", member.ID, found)
		}
		if _, err := reader.Move(t.Context(), After(ghost[0].Zxid)); err == nil {
			t.Errorf("member %d gives the uncommitted %v", member.ID, ghost[0].Zxid)
		}
	}
}
