//go:build unix

package commands_test

import (
	"strings"
	"syscall"
	"testing"

	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

func TestLockStatesShowInThePrompt(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	proxy := zktest.NewProxy(t, zktest.Server(t))
	prompt := sh.Prompt("-server", proxy.Addr()+sh.Root)
	other := sh.Start("lock", "--data", "other", "/job")
	other.WaitFor("Locked /job")

	prompt.Type("lock /job\r")
	prompt.WaitFor(`Waiting for /job: place 2 of 2, held by "other"`)
	prompt.Type("\x03")
	prompt.WaitForPrompt()
	if queue := sh.Must("locks", "/job"); strings.Count(queue, "\n") != 1 {
		t.Fatalf("Ctrl-C left a node:\n%s", queue)
	}

	prompt.Enter("lock --background --data '' /job")
	prompt.WaitForLine("1 lock awaited] />")
	other.Signal(syscall.SIGINT)
	requireEnd(t, other.Wait(), 130, "")
	prompt.WaitFor("Locked /job")
	prompt.WaitForLine("1 lock] />")

	proxy.Refuse()
	prompt.WaitForLine("1 lock in doubt] />")
	proxy.Heal()
	prompt.WaitFor("Lock /job is still held.")
	prompt.WaitForLine("1 lock] />")

	sh.Must("unlock", "--revoke", "/job")
	prompt.WaitFor("somebody asks us to let go")
	sh.Must("unlock", "--force", "/job")
	prompt.WaitFor("Lock /job is lost: its node was deleted")
	prompt.WaitForLine("1 lock lost] />")
	prompt.Type("unlock \t")
	prompt.WaitForLine("unlock /job")
	prompt.Type("\r")
	prompt.WaitForLine("reconnected] />")
}

func TestUnlockForceDeletesOnlyTheNodeThatItShowed(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	first := sh.Start("lock", "--data", "first", "/job")
	first.WaitFor("Locked")
	second := sh.Start("lock", "--data", "second", "/job")
	second.WaitFor("Waiting")

	prompt := sh.Prompt()
	ask := func(holder string) {
		prompt.Type("unlock --force /job\r")
		prompt.WaitFor(`"` + holder + `"`)
		prompt.WaitForLine("Delete this node? [y/N]")
	}
	ask("first")
	first.Signal(syscall.SIGTERM)
	second.WaitFor("Locked")
	prompt.Type("y\r")
	prompt.WaitFor("has gone by itself")
	prompt.WaitForPrompt()

	ask("second")
	prompt.Type("n\r")
	prompt.WaitFor("Nothing was changed.")
	if queue := sh.Must("locks", "/job"); !strings.HasSuffix(queue, "\tsecond\n") || second.Exited() {
		t.Errorf("the second holder was disturbed: %q", queue)
	}
}

func TestALostLockStopsPipedInput(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	for _, rest := range []string{"", "sleep 10m\ncreate /after"} {
		p := sh.Start()
		p.Send("lock /job\n" + rest)
		p.WaitFor("Locked")
		sh.Must("unlock", "--force", "/job")
		requireEnd(t, p.Wait(), 125, "Lock /job is lost")
	}
	requireEnd(t, sh.Run("stat", "/after"), 1, "does not exist")
}

func TestALockInTheBackgroundTimesOut(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Start("lock", "/job").WaitFor("Locked")
	p := sh.Start()
	p.Send("lock --background --timeout 1s /job")
	p.WaitFor("Timed out after 1s waiting for the lock /job")
	if queue := sh.Must("locks", "/job"); strings.Count(queue, "\n") != 1 {
		t.Errorf("the timeout left a node:\n%s", queue)
	}
}

func TestLockWithoutAServer(t *testing.T) {
	t.Parallel()
	result := shelltest.At(t, zktest.DeadAddr(t)).Run("--connect-timeout", "100ms", "lock", "/job", "--", "echo", "ran")
	if result.Status != 69 || result.Stdout != "" {
		t.Errorf("%+v", result)
	}
}

func TestLocksFollowsAQueue(t *testing.T) {
	t.Parallel()
	for _, words := range [][]string{{"locks", "-W", "/app/job"}, {"locks", "-R", "-W", "/"}} {
		sh := shelltest.New(t)
		first := sh.Start("lock", "--data", "first", "/app/job")
		first.WaitFor("Locked")
		follower := sh.Start(words...)
		follower.WaitFor("/app/job: curator-mutex, 1 holder, 0 waiters")
		second := sh.Start("lock", "--data", "second", "/app/job")
		follower.WaitFor("1 holder, 1 waiter")
		first.Signal(syscall.SIGTERM)
		follower.WaitFor("-lock-0000000001\tholder")
		second.Signal(syscall.SIGTERM)
		follower.WaitFor("/app/job: no holder, nobody waiting")
		if shown := strings.Count(follower.Stdout(), "/app/job: "); shown != 4 {
			t.Errorf("%q showed the queue %d times:\n%s", words, shown, follower.Stdout())
		}
	}
}

func TestLocksFollowsTheLocksOfOtherPrograms(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		words        []string
		create, want string
	}{
		{[]string{"locks", "-W", "/app/leader"}, "create -e /app/leader", "/app/leader: ephemeral, 1 holder"},
		{[]string{"locks", "-R", "-W", "/app/leader"}, "create -e /app/leader", "/app/leader: ephemeral, 1 holder"},
		{[]string{"locks", "-W", "/app"}, "create -e /app/leader", "/app: unknown, 1 possible holder\n"},
		{[]string{"locks", "-R", "-W", "/"}, "create -e -s /app/n_", "/app: election, 1 holder"},
	} {
		sh := shelltest.New(t)
		sh.Must("create", "/app")
		first := sh.Start()
		first.Send(test.create)
		first.WaitFor("Created")
		follower := sh.Start(test.words...)
		follower.WaitFor(test.want)
		first.Signal(syscall.SIGTERM)
		follower.WaitFor("no holder, nobody waiting")
		sh.Start().Send(test.create + " second")
		follower.WaitFor("\tsecond\n")
	}
}

func TestLocksOnATerminalShowsHivesQueryAndPointsFurtherDown(t *testing.T) {
	t.Parallel()
	prompt := shelltest.New(t).Prompt()
	prompt.Enter("create -p /hive/db")
	prompt.Enter("create -e -s /hive/db/LOCK-SHARED- 'hive_20260101000000_0b6f4c0e-51d2-4a6b-9c1d-2f3a4b5c6d7e:1:IMPLICIT:select 42:192.0.2.1'")
	prompt.Enter("locks /hive/db")
	prompt.WaitFor(`"select 42"`)
	prompt.Enter("create -e -s /hive/db/host1-n_")
	prompt.Enter("locks /hive/db")
	prompt.WaitFor("  host1-n_0000000001  ")
	prompt.Enter("locks /hive")
	prompt.WaitFor("/hive: no contenders at this level")
	prompt.WaitFor("1 lock is further down: /hive/db.")
}

func TestLocksSaysWhenItsSearchIsIncomplete(t *testing.T) {
	t.Parallel()
	for _, setup := range []string{
		"create /app/a/secret x world:anyone:a",
		"txn\n" + strings.Repeat("create -s /app/a/\n", 10_000) + "commit",
	} {
		sh := shelltest.New(t)
		requireEnd(t, sh.Pipe("create -p /app/a\n"+setup), 0, "")
		requireEnd(t, sh.Run("locks", "/app"), 0, "Not every node further down was searched")
	}
}
