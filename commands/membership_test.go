package commands_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"zksh/internal/sandbox"
	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

func TestReconfig(t *testing.T) {
	t.Parallel()
	superUser := "-Dzookeeper.DigestAuthenticationProvider.superDigest=" + zk.DigestACL(zk.PermAll, "super", "secret")[0].ID
	servers := zktest.Start(t, sandbox.Options{Members: 3, JVMFlags: []string{superUser}})
	leader := zktest.Leader(t, servers)
	sh := shelltest.At(t, leader.Addr()+"/elsewhere")
	if !zktest.Since(t, "3.5") {
		wantOutcome(t, sh.Run("reconfig", "-remove", "1"), 1, "reconfig needs ZooKeeper 3.5 or later")
		return
	}
	original := sh.Must("config")
	lines := strings.Fields(original)
	version := strings.TrimPrefix(lines[3], "version=")
	if got, want := sh.Must("config", "-c"), version+" "+servers.Hosts()+"\n"; got != want {
		t.Errorf("config -c = %q, want %q", got, want)
	}
	if theirs, err := zktest.ZkCli(t, "-server", leader.Addr(), "config").Output(); err != nil || !strings.HasSuffix(string(theirs), "\n"+original) {
		t.Errorf("zkCli ended with %v and printed:\n%s\nzksh printed:\n%s", err, theirs, original)
	}

	followers := slices.Delete([]string{"1", "2", "3"}, leader.ID-1, leader.ID)
	line := func(id string) string { return lines[id[0]-'1'] }
	wantOutcome(t, sh.Run("reconfig", "-remove", followers[0]), 1, "Insufficient permission", "only the super user")
	admin := zktest.Client(t, leader.Addr())
	if err := admin.AddAuth("digest", []byte("super:secret")); err != nil {
		t.Fatal(err)
	}
	if _, err := admin.SetACL("/zookeeper/config", zk.WorldACL(zk.PermAll), -1); err != nil {
		t.Fatal(err)
	}
	wantOutcome(t, sh.Run("reconfig", "-v", "1", "-remove", followers[0]), 1, "version No is not valid", `"config" shows it`)
	wantOutcome(t, sh.Run("reconfig", "-remove", "1", "-remove", "2,3"), 1, "Arguments are not valid")
	if now := sh.Must("config"); now != original {
		t.Fatalf("a refused change left:\n%s", now)
	}

	permanent, once := sh.Start("--json", "config", "-W"), sh.Start()
	permanent.WaitFor(`"event":"initial"`)
	once.Send("config -w")
	once.WaitFor("version=")
	// commit repeats a change while the servers still settle after the one before.
	commit := func(count int, args ...string) (result shelltest.Result) {
		t.Helper()
		zktest.Eventually(t, strings.Join(args, " "), func() bool {
			result = sh.Run(append([]string{"reconfig"}, args...)...)
			return !strings.Contains(result.Stderr, "No quorum of new config") && !strings.Contains(result.Stderr, "in progress")
		})
		wantOutcome(t, result, 0, "Committed new configuration:\nserver.")
		if now := sh.Must("config"); strings.Count(now, "server.") != count || !strings.Contains(result.Stdout, now) {
			t.Fatalf("reconfig %q printed:\n%s\nand left:\n%s", args, result.Stdout, now)
		}
		permanent.WaitFor(strings.Fields(result.Stdout)[3+count])
		return result
	}

	wantOutcome(t, commit(2, "-s", "-v", version, "-remove", followers[0], "-remove", "9"), 0, "\nmZxid = 0x", "Server 9 was not a member")
	once.WaitFor("WatchedEvent state:SyncConnected type:NodeDataChanged path:/zookeeper/config\n")
	wantOutcome(t, sh.Run("ensemble"), 0, "2 of 2 servers serve; the quorum has no voter to spare")

	commit(3, "-add", strings.ToUpper(strings.Replace(line(followers[0]), "participant", "observer", 1)))
	zktest.Eventually(t, "an observer that is no spare voter", func() bool {
		health := sh.Run("ensemble").Stdout
		return strings.Contains(health, "\tobserver\t") && strings.Contains(health, "healthy: 3 of 3 servers serve; the quorum has no voter to spare")
	})
	commit(2, "-members", lines[leader.ID-1]+", "+line(followers[1]))
	saved := "\ufeff# before the change, for the record\r\n\r\n" + strings.ReplaceAll(original, "\n", " \r\n")
	if err := os.WriteFile(filepath.Join(sh.Home, "zoo.cfg.dynamic"), []byte(saved), 0o600); err != nil {
		t.Fatal(err)
	}
	wantOutcome(t, commit(3, "-file", "zoo.cfg.dynamic"), 0, lines[:3]...)
	awaitVerdict(t, sh, "healthy: 3 of 3")
	if events := permanent.Stdout(); strings.Count(events, `"event":"changed"`) != 4 || strings.Contains(events, `"event":"deleted"`) {
		t.Errorf("four changes were reported as:\n%s", events)
	}
}

func TestStandaloneServerIsNotTakenForAnOldOneAfterReconfig(t *testing.T) {
	t.Parallel()
	server := zktest.Start(t, sandbox.Options{Config: []string{"reconfigEnabled=true"}})
	result := shelltest.At(t, server.Hosts()).Pipe("reconfig -remove 1")
	if zktest.Since(t, "3.5") {
		wantOutcome(t, result, 1, "Reconfig is disabled", "It needs an ensemble")
	} else {
		wantOutcome(t, result, 1, "needs ZooKeeper 3.5")
	}
}
