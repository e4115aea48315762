//go:build unix

package commands_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"zksh/internal/sandbox"
	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/termtest"
	"zksh/internal/testkit/zktest"
)

// stubborn says when it gets SIGTERM but goes on, as does the descendant that writes "first" to the file work.
const stubborn = `(trap '' TERM; while :; do echo first >>work; sleep 0.01; done) &
trap 'echo terminated' TERM; echo working; while :; do wait; done`

// successor leaves a survivor of stubborn the time to write after it.
const successor = `echo second >>work; sleep 0.3`

func requireNoOverlap(t *testing.T, sh *shelltest.Shell) {
	t.Helper()
	work, err := os.ReadFile(filepath.Join(sh.Home, "work"))
	if err != nil || !strings.HasSuffix(string(work), "first\nsecond\n") {
		t.Errorf("the work ends in %q, %v", work[max(len(work)-60, 0):], err)
	}
}

func requireEnd(t *testing.T, result shelltest.Result, status int, stderr string) {
	t.Helper()
	if result.Status != status || stderr != "" && strings.Count(result.Stderr, stderr) != 1 {
		t.Errorf("want status %d and once %q, got %+v", status, stderr, result)
	}
}

func TestLockGivesTheProgramItsNodeAndToken(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	result := sh.Pipe("input\n", "lock", "/job", "--", "sh", "-c", `cat; echo $ZKSH_LOCK_TOKEN; zksh stat $ZKSH_LOCK_NODE; exit 7`)
	lines := strings.Split(result.Stdout, "\n")
	if result.Status != 7 || result.Stderr != "" || len(lines) < 3 || lines[0] != "input" {
		t.Fatalf("%+v", result)
	}
	if token, err := strconv.ParseInt(lines[1], 10, 64); err != nil || lines[2] != fmt.Sprintf("cZxid = %#x", token) {
		t.Errorf("the token is %s, with %s", lines[1], lines[2])
	}
	requireEnd(t, sh.Run("lock", "--try", "/job", "--", "sh", "-c", "kill -KILL $$"), 137, "")
}

func TestLockForwardsSignals(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	const program = `trap 'echo caught; exit 0' INT TERM HUP QUIT; echo working; while :; do sleep 0.01; done`
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		p := sh.Start("lock", "--try", "/job", "--", "sh", "-c", program)
		p.WaitFor("working")
		p.Signal(signal)
		if result := p.Wait(); result.Status != 0 || result.Stdout != "working\ncaught\n" {
			t.Errorf("%v: %+v", signal, result)
		}
	}

	// The signal was meant for the script too.
	script := sh.Start()
	script.Send(`lock /job -- sh -c "` + program + `"` + "\ncreate /after")
	script.WaitFor("working")
	script.Signal(syscall.SIGTERM)
	requireEnd(t, script.Wait(), 143, "")
	requireEnd(t, sh.Run("stat", "/after"), 1, "does not exist")
}

func TestLockStopsTheProgramWhenItsNodeIsDeleted(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	holder := sh.Start("lock", "/job", "--", "sh", "-c", stubborn)
	holder.WaitFor("working")
	sh.Must("unlock", "--force", "/job")
	holder.WaitFor("terminated")
	// This returns only when every process that has the holder's stdout is gone.
	requireEnd(t, holder.Wait(), 125, "Lock /job is lost: its node was deleted")
}

func TestLockTakesTheProgramAlongWhenKilled(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	holder := sh.Start("lock", "/job", "--", "sh", "-c", stubborn)
	holder.WaitFor("working")
	holder.Signal(syscall.SIGKILL)
	requireEnd(t, holder.Wait(), -1, "")
}

func TestLockStopsTheProgramWhenItsServerLosesTheLeader(t *testing.T) {
	t.Parallel()
	// The follower is to go on answering for the whole test.
	ensemble := zktest.StartPartitionable(t, sandbox.Options{Config: []string{"syncLimit=400"}})
	follower, leader := zktest.Follower(t, ensemble.Ensemble), zktest.Leader(t, ensemble.Ensemble)
	sh := shelltest.At(t, leader.Addr())
	holder := sh.Start("-server", follower.Addr(), "-timeout", "5s", "lock", "/job", "--", "sh", "-c", stubborn)
	holder.WaitFor("working")
	next := sh.Start("lock", "/job", "--", "sh", "-c", successor)
	next.WaitFor("Waiting for /job")
	reader := zktest.Client(t, follower.Addr())

	ensemble.Isolate(follower)
	requireEnd(t, next.Wait(), 0, "Locked /job")
	if zktest.Since(t, "3.6") { // before that, one stuck write holds up everybody's reads
		if nodes, _, err := reader.Children("/job"); err != nil || len(nodes) != 2 {
			t.Errorf("the follower does not answer with its stale queue: %v, %v", nodes, err)
		}
	}
	result := holder.Wait()
	requireEnd(t, result, 125, "Lock /job is lost: its lease ran out")
	if !strings.Contains(result.Stdout, "terminated") || !strings.Contains(result.Stderr, "in doubt") {
		t.Errorf("%+v", result)
	}
	requireNoOverlap(t, sh)
}

func TestLockLendsTheTerminal(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	const program = `echo asking >&2; read answer </dev/tty; echo "got $answer" >&2; exec sleep 600`
	// In a pipeline the program gets the terminal only when it reads from it.
	for _, rest := range []string{"", "| cat"} {
		system := sh.Command()
		system.Path, system.Args = "/bin/sh", []string{"sh", "-c", `zksh lock /job -- sh -c "$0" ` + rest + `; echo back; read line; echo "then $line"`, program}
		terminal := termtest.Start(t, system, 80, 24)
		terminal.WaitFor("asking")
		terminal.Type("yes\r")
		terminal.WaitFor("got yes")
		terminal.Type("\x1a\x03") // Ctrl-Z changes nothing
		terminal.WaitFor("back")
		terminal.Type("more\r")
		terminal.WaitFor("then more")
	}
}

func TestLockLendsThePromptsTerminal(t *testing.T) {
	t.Parallel()
	prompt := shelltest.New(t).Prompt()
	prompt.Type(`lock /job -- sh -c 'echo ask""ing; read a; echo got $a; exec sleep 600'` + "\r")
	prompt.WaitFor("asking")
	prompt.Type("yes\r")
	prompt.WaitFor("got yes")
	prompt.Type("\x03")
	prompt.WaitFor("sh ended with status 130")
	prompt.WaitForPrompt()
	prompt.Enter("locks")
	prompt.WaitFor("(no locks)")
}
