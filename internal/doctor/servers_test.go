package doctor_test

import (
	"encoding/binary"
	"math"
	"os"
	"strings"
	"testing"

	"zksh/internal/sandbox"
	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

func TestAServerWithDefaultSettings(t *testing.T) {
	t.Parallel()
	servers, port := zktest.StartWithAdmin(t, sandbox.Options{Config: []string{"maxClientCnxns=30"}})
	sh := shelltest.At(t, servers.Hosts())
	r := examine(t, sh, "doctor")
	for _, code := range []string{"connections", "slow-fsync", "digest-mismatch", "no-purge"} {
		r.wantUnchecked(code, "--admin")
	}
	r.wantUnchecked("quorum", "")
	if !zktest.Since(t, "3.6") {
		return
	}

	r = examine(t, sh, "--admin", port, "--connect-timeout", "1m", "doctor")
	if next := sh.Pipe(r.want("no-purge", "warning").Next); next.Status != 0 {
		t.Errorf("the next command gave %+v", next)
	}
	if len(r.records) != 1 {
		t.Errorf("got %+v", r.records)
	}
	for range 23 {
		zktest.Client(t, servers.Hosts())
	}
	examine(t, sh, "--admin", port, "--connect-timeout", "1m", "doctor").want("connections", "warning")
}

func TestAServerWithADamagedTree(t *testing.T) {
	t.Parallel()
	server := zktest.Start(t, sandbox.Options{}).Members()[0]
	sh := shelltest.At(t, server.Addr())
	sh.Pipe("create /queue\ncreate /orphan\ncreate /limited\nsetquota -n 1 /limited")
	damage(t, server, func(recordOf func(string) []byte) {
		binary.BigEndian.PutUint32(recordOf("/queue")[counterAt:], math.MaxInt32-2)
		binary.BigEndian.PutUint64(recordOf("/orphan")[ownerAt:], 0x1234)
	})

	inFiles := examine(t, sh, "--open", server.DataDir(), "--at", "fuzzy", "doctor")
	// A standalone server deletes an orphan as it starts. The soak shows one on a follower.
	if orphan := inFiles.want("orphan-ephemeral", "critical /orphan"); orphan.Session != "0x1234" {
		t.Errorf("got %+v", orphan)
	}
	must(t, server.Start(t.Context()))
	live := examine(t, sh, "doctor")
	for _, r := range []report{inFiles, live} {
		r.want("counter-near-end", "warning /queue")
		r.want("quota", "warning /limited")
	}
	if zktest.Since(t, "3.6") {
		live.want("digest-mismatch", "critical")
	}

	for range 3 {
		sh.Must("create", "-s", "/queue/job-")
	}
	examine(t, sh, "doctor").want("counter-near-end", "critical /queue")
	if result := sh.Run("create", "-s", "/queue/job-"); result.Status == 0 && !strings.Contains(result.Stderr, "job--") {
		t.Errorf("the counter went on past its end: %+v", result)
	}
}

func TestFilesWhoseSnapshotDoesNotFitTheLog(t *testing.T) {
	t.Parallel()
	server := zktest.Start(t, sandbox.Options{}).Members()[0]
	sh := shelltest.At(t, server.Addr())
	sh.Must("create", "/early")
	early := t.TempDir()
	sh.Must("--open", server.DataDir(), "snapshot", early)
	sh.Pipe("create /lost\ncreate /kept\ncreate /last")
	server.Stop()
	sound := examine(t, sh, "--open", server.DataDir(), "doctor")
	sound.want("digest-mismatch")
	if zktest.Since(t, "3.6") {
		sound.wantUnchecked("digest-mismatch", "")
	} else {
		sound.wantUnchecked("digest-mismatch", "Servers write them from ZooKeeper 3.6 on")
	}

	// Under a later name, the snapshot makes a server pass over the first of those nodes. That shows without digests too.
	must(t, os.Rename(early+"/version-2/snapshot.3", server.DataDir()+"/version-2/snapshot.5"))
	examine(t, sh, "--open", server.DataDir(), "doctor").want("digest-mismatch", "critical")
}
