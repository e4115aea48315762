//go:build soak

package doctor_test

import (
	"context"
	"encoding/binary"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"zksh/internal/sandbox"
	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

func zkCliWorks(t *testing.T, sh *shelltest.Shell, args ...string) bool {
	return zktest.ZkCli(t, append([]string{"-server", sh.Server}, args...)...).Run() == nil
}

func TestSoakTheWarningComesBeforeZkCliCannotList(t *testing.T) {
	sh := shelltest.New(t)
	client := zktest.Client(t, zktest.Server(t))
	sh.Must("create", "/wide")
	made := 0
	for _, stage := range []struct {
		children int
		finding  string
		works    bool
	}{{16_000, "warning /wide", true}, {19_416, "warning /wide", true}, {19_418, "critical /wide", false}} {
		makeChildren(t, client, sh.Root+"/wide", made, stage.children, 50, 0)
		made = stage.children
		examine(t, sh, "doctor").want("wide-parent", stage.finding)
		if works := zkCliWorks(t, sh, "ls", "/wide"); works != stage.works {
			t.Errorf("with %d children, zkCli's ls works: %t", made, works)
		}
	}
}

func TestSoakTheWarningComesBeforeZkCliCannotGet(t *testing.T) {
	sh := shelltest.New(t)
	const largestReadable = 1<<20 - 1 - 88
	sh.Must("create", "/v")
	for size, finding := range map[int]string{largestReadable: "warning /v", largestReadable + 1: "critical /v"} {
		sh.Pipe(strings.Repeat("x", size), "set", "/v", "--file", "-")
		examine(t, sh, "doctor").want("large-value", finding)
		if works := zkCliWorks(t, sh, "get", "/v"); works != (size == largestReadable) {
			t.Errorf("with %d bytes, zkCli's get works: %t", size, works)
		}
	}
}

func TestSoakTheWarningComesBeforeAServerCannotRestart(t *testing.T) {
	server := zktest.Start(t, sandbox.Options{}).Members()[0]
	sh := shelltest.At(t, server.Addr())
	restartsAfter := func(ephemerals int, finding string) bool {
		client := zktest.Client(t, server.Addr())
		makeChildren(t, client, "", 0, ephemerals, 1000, zk.FlagEphemeral)
		examine(t, sh, "doctor").want("large-session", finding)
		client.Close()
		zktest.Eventually(t, "the session's end", func() bool { return sh.Must("ls", "/") == "[zookeeper]\n" })
		server.Stop()
		return server.Start(t.Context()) == nil
	}
	if !restartsAfter(900, "warning") || !restartsAfter(1100, "critical") {
		t.Fatal("the server failed sooner than doctor says")
	}
	// As the finding says, only servers from 3.6 on log the paths.
	if restarts := restartsAfter(2200, "critical"); restarts == zktest.Since(t, "3.6") {
		t.Errorf("after paths of twice jute.maxbuffer, the server starts: %t", restarts)
	}
}

func TestSoakAnEnsembleNearTheEndOfItsZxidsAndVoters(t *testing.T) {
	servers := zktest.Start(t, sandbox.Options{Members: 3, JVMFlags: []string{"-Dzookeeper.testingonly.initialZxid=4000000000"}})
	sh := shelltest.At(t, servers.Hosts())
	sh.Must("create", "/first")
	r := examine(t, sh, "doctor")
	if found := r.want("zxid-near-end", "warning"); found.Server != zktest.Leader(t, servers).Addr() {
		t.Errorf("got %+v", found)
	}
	r.want("quorum")
	r.wantUnchecked("quorum", "")

	stopped := zktest.Follower(t, servers)
	// The first zxid is a hole in its log. A snapshot from the leader closes that.
	must(t, stopped.Wipe())
	must(t, stopped.Start(t.Context()))
	must(t, servers.AwaitService(t.Context()))
	shelltest.At(t, stopped.Addr()).Must("create", "/second")
	stopped.Stop()
	if found := examine(t, sh, "doctor").want("quorum", "warning"); found.Server != stopped.Addr() {
		t.Errorf("got %+v", found)
	}
	examine(t, sh, "--open", stopped.DataDir(), "doctor").want("zxid-near-end", "warning")

	zktest.Follower(t, servers).Stop()
	zktest.Eventually(t, "the loss of the quorum", func() bool { return strings.Contains(sh.Run("ensemble").Stdout, "no-quorum") })
	r = examine(t, sh, "--connect-timeout", "2s", "doctor")
	r.want("quorum", "critical")
	r.wantUnchecked("wide-parent", "could not be read")
}

func TestSoakAFollowerWithAnOrphan(t *testing.T) {
	servers := zktest.Start(t, sandbox.Options{Members: 3})
	follower := zktest.Follower(t, servers)
	sh := shelltest.At(t, follower.Addr())
	sh.Must("create", "/orphan")
	damage(t, follower, func(recordOf func(string) []byte) { binary.BigEndian.PutUint64(recordOf("/orphan")[ownerAt:], 0x1234) })
	must(t, follower.Start(t.Context()))
	must(t, servers.AwaitService(t.Context()))
	_, err := zktest.Client(t, follower.Addr()).Create("/owned", nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll))
	must(t, err)
	examine(t, sh, "doctor").want("orphan-ephemeral", "critical /orphan")
}

// A server that is frozen inside an fsync takes that for a slow disk.
func TestSoakASlowDisk(t *testing.T) {
	server := zktest.Start(t, sandbox.Options{Config: []string{"forceSync=yes"}}).Members()[0]
	sh := shelltest.At(t, server.Addr())
	if !zktest.Since(t, "3.6") {
		r := examine(t, sh, "doctor")
		r.want("slow-fsync")
		r.wantUnchecked("slow-fsync", "does not tell its slowest fsync, which needs ZooKeeper 3.6")
		return
	}
	client := zktest.Client(t, server.Addr())
	writing, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		for value := make([]byte, 50_000); writing.Err() == nil; {
			_, _ = client.Set("/", value, -1) // only the load matters
		}
	}()
	zktest.Eventually(t, "a pause inside an fsync", func() bool {
		must(t, server.Pause())
		time.Sleep(1200 * time.Millisecond)
		must(t, server.Resume())
		return len(examine(t, sh, "doctor").findings("slow-fsync")) > 0
	})
	if found := examine(t, sh, "doctor").want("slow-fsync", "critical"); found.Figure < 1200 {
		t.Errorf("got %+v", found)
	}
}

func TestSoakFilesThatAreNeverPurged(t *testing.T) {
	server := zktest.Start(t, sandbox.Options{Config: []string{"snapCount=4", "preAllocSize=16"}}).Members()[0]
	client := zktest.Client(t, server.Addr())
	zktest.Eventually(t, "50 snapshots", func() bool {
		_, err := client.Set("/", nil, -1)
		must(t, err)
		snapshots, _ := filepath.Glob(server.DataDir() + "/version-2/snapshot.*")
		return len(snapshots) > 51
	})
	examine(t, shelltest.At(t, server.Addr()), "--open", server.DataDir(), "doctor").want("no-purge", "warning")
}
