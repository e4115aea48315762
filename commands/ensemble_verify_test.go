package commands_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/adler32"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-zookeeper/zk"

	"zksh/internal/sandbox"
	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

// repeatUntilStopped runs step again and again until the test ends.
func repeatUntilStopped(t *testing.T, step func(round int)) {
	ctx := t.Context()
	var running sync.WaitGroup
	running.Go(func() {
		for round := 0; ctx.Err() == nil; round++ {
			step(round)
		}
	})
	t.Cleanup(running.Wait)
}

// alterLog stops a member and replaces texts in its transaction log by others of the same length, with fitting checksums.
func alterLog(t *testing.T, member *sandbox.Member, lastWritten string, replacer *strings.Replacer) {
	t.Helper()
	folder := regexp.MustCompile(`(?m)^dataLogDir=(.*)$`).FindStringSubmatch(zktest.FourLetter(t, member.Addr(), "conf"))[1]
	var file string
	var log []byte
	zktest.Eventually(t, "the member to log the writes", func() bool {
		files, _ := filepath.Glob(filepath.Join(folder, "log.*"))
		return slices.ContainsFunc(files, func(name string) bool {
			file = name
			log, _ = os.ReadFile(name)
			return bytes.Contains(log, []byte(lastWritten))
		})
	})
	member.Stop()
	log, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	// After a header, each record is a checksum, a length, the transaction and one closing byte.
	for rest := log[16:]; len(rest) > 12 && binary.BigEndian.Uint32(rest[8:]) > 0; {
		body := rest[12 : 12+binary.BigEndian.Uint32(rest[8:])]
		copy(body, replacer.Replace(string(body)))
		binary.BigEndian.PutUint64(rest, uint64(adler32.Checksum(body)))
		rest = rest[12+len(body)+1:]
	}
	if err := os.WriteFile(file, log, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestVerifyAndCheck(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	servers := zktest.Start(t, sandbox.Options{Members: 3, Tune: func(member int, config *sandbox.MemberConfig) {
		config.Config = append(config.Config, fmt.Sprintf("dataLogDir=%s/%d", filepath.ToSlash(data), member))
	}})
	sh := shelltest.At(t, servers.Hosts())
	odd := zktest.Follower(t, servers)
	leader := zktest.Leader(t, servers).Addr()
	wantOutcome(t, sh.Pipe("create /app\ncreate /app/same kept\ncreate /app/value AAAA\ncreate /app/acl x ip:10.1.1.1:r,world:anyone:r\ncreate /busy\ncreate /busy/hot\nsetquota -n 100000 /busy"), 0)
	owner := ownEphemerals(t, leader, "/app/worker-a")

	alterLog(t, odd, "worker-a", strings.NewReplacer("AAAA", "BBBB", "10.1.1.1", "10.2.2.2", "worker-a", "worker-b"))
	awaitVerdict(t, sh, "degraded: 2 of 3")
	wantOutcome(t, sh.Run("ensemble", "--verify"), 69, odd.Addr()+" was not compared: connection refused\nincomplete: 2 of 3 servers hold the same")
	wantOutcome(t, sh.Run("ensemble", "--check"), 1, "ZOOKEEPER WARNING - degraded: 2 of 3", odd.Addr()+" is unreachable | serving=2 ")
	if err := odd.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	awaitVerdict(t, sh, "healthy")

	// Every kind of write goes on meanwhile, and none of them may be reported.
	for _, member := range servers.Members() {
		writer, open := zktest.Client(t, member.Addr()), zk.WorldACL(zk.PermAll)
		repeatUntilStopped(t, func(round int) {
			path := fmt.Sprintf("/busy/n%d-%d", member.ID, round%4)
			if _, err := writer.Create(path, []byte{byte(round)}, int32(round%2*zk.FlagEphemeral), open); err != nil {
				_ = writer.Delete(path, -1) // a failed write only makes for less load
			}
			_, _ = writer.Set("/busy/hot", fmt.Append(nil, round), -1)
			_, _ = writer.SetACL("/busy/hot", append(open, zk.ACL{Perms: 1, Scheme: "ip", ID: fmt.Sprint("10.0.0.", round%200)}), -1)
		})
	}
	for range 5 {
		wantOutcome(t, shelltest.At(t, servers.Hosts()+"/busy").Run("ensemble", "--verify"), 0, "same: 3 of 3 servers hold the same")
	}
	wantOutcome(t, sh.Run("ensemble", "--verify"), 1, "/app/worker-b\tmissing\t", "present on "+odd.Addr()+";", "ephemeral, of session "+owner, "different: 4 of ")

	var report struct {
		Differences []struct {
			Path, Difference string
			Sides            []struct{ Servers []string }
		}
	}
	if err := json.Unmarshal([]byte(sh.Run("ensemble", "--verify", "--json", "--rate", "5000").Stdout), &report); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, d := range report.Differences {
		got = append(got, d.Path+" "+d.Difference)
		if len(d.Sides) != 2 || !slices.ContainsFunc(d.Sides, func(side struct{ Servers []string }) bool { return slices.Equal(side.Servers, []string{odd.Addr()}) }) {
			t.Errorf("%s does not stand alone in %+v", odd.Addr(), d)
		}
	}
	if want := []string{"/app/acl acl", "/app/value value", "/app/worker-a missing", "/app/worker-b missing"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	sh.Must("create", "/busy/secret", "x", "world:anyone:c")
	wantOutcome(t, shelltest.At(t, servers.Hosts()+"/busy").Run("ensemble", "--verify"), 1, "/secret\tunreadable\nincomplete: ")
	wantOutcome(t, sh.Run("ensemble", "--check", "--max-lag", "100000"), 0, "ZOOKEEPER OK - healthy: 3 of 3", ";100000 ")
	wantOutcome(t, sh.Run("ensemble", "--check", "--max-latency", "1ns"), 1, "ZOOKEEPER WARNING - latency is ", "ms;0.000001 ")
}

func TestCheckWithoutAnAnswer(t *testing.T) {
	t.Parallel()
	sh := shelltest.At(t, zktest.DeadAddr(t))
	result := sh.Run("ensemble", "--check")
	wantOutcome(t, result, 2, "ZOOKEEPER CRITICAL - no-answer", "| serving=0\n")
	if strings.Count(result.Stdout, "\n") != 1 {
		t.Errorf("not one line: %q", result.Stdout)
	}
	wantOutcome(t, sh.Run("ensemble", "--verify"), 69, "nothing was compared")
	wantOutcome(t, sh.Run("top"), 69, "connection refused")
	for _, words := range []string{
		"ensemble --check --max-lag many", "ensemble --check --max-queued -1", "ensemble --check --max-latency", "ensemble --nonsense --check",
		"ensemble --check surplus", "ensemble --check --verify", "ensemble --max-lag 5", "--nonsense ensemble --check", "-server 127.0.0.1:0 ensemble --check",
	} {
		if result := sh.Run(strings.Fields(words)...); result.Status != 3 || result.Stderr == "" {
			t.Errorf("%s: %+v", words, result)
		}
	}
	wantOutcome(t, sh.Run("ensemble", "--nonsense"), 1, "unknown flag")
}
