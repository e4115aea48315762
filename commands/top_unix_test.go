//go:build unix

package commands_test

import (
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"zksh/internal/sandbox"
	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/termtest"
	"zksh/internal/testkit/zktest"
)

func TestTopOnATerminal(t *testing.T) {
	root, server := zktest.Root(t), zktest.Server(t)
	direct, proxy := shelltest.At(t, server+root), zktest.NewRawProxy(t, server)
	direct.Must("create", "/app")
	// ZooKeeper allows this name, and a terminal would show its end backwards.
	id := ownEphemerals(t, server, root+"/app/worker\u202e1")

	sh := shelltest.At(t, proxy.Addr()+root)
	sh.Env = append(sh.Env, "NO_COLOR=1")
	tm := sh.Prompt()
	var colored atomic.Bool
	color := regexp.MustCompile(`\x1b\[[0-9;]*3[1-6]m|\x{202e}`)
	tm.OnOutput(func(output []byte) { colored.CompareAndSwap(false, color.Match(output)) })
	tm.Type("top --interval 100ms /app\r")
	tm.WaitFor("standalone")
	if zktest.Since(t, "3.6") {
		tm.WaitFor("none yet")
		direct.Must("create", "/app/new")
		tm.WaitFor("1  /app/new")
		tm.Type("g")
		tm.WaitFor("1  /app/*")
		tm.WaitFor("Clients by host")
		tm.Type("g")
	}

	tm.Type("/" + id + "\rj")
	tm.WaitFor("Session " + id + "  1 ephemeral node")
	tm.WaitFor("\n>")
	tm.WaitFor("  /app/worker")
	tm.Type(" ")
	tm.WaitFor("PAUSED")
	tm.Type(" ")
	for _, size := range [][2]int{{20, 5}, {1, 1}, {150, 40}} {
		tm.Resize(size[0], size[1])
	}
	tm.WaitUntil(func(screen string) bool {
		rows := strings.Split(screen, "\n")
		return len(rows) == 40 && strings.HasSuffix(rows[39], "q quit") && strings.Contains(screen, "Session "+id)
	})
	tm.Resize(80, 24)

	proxy.Refuse()
	tm.WaitFor("STALE")
	tm.WaitFor("unreachable")
	tm.WaitUntil(regexp.MustCompile(`> +stale .*` + id).MatchString)
	proxy.Heal()
	tm.WaitUntil(func(screen string) bool {
		return strings.Contains(screen, "healthy") && !strings.Contains(strings.ToLower(screen), "stale")
	})

	tm.Type("q")
	tm.WaitForPrompt()
	if colored.Load() {
		t.Error("a colour or a raw name was sent")
	}
	if watches := zktest.FourLetter(t, server, "wchp"); strings.Contains(watches, root) {
		t.Errorf("a watch is left:\n%s", watches)
	}
}

func TestTopRestoresTheTerminal(t *testing.T) {
	sh := shelltest.New(t)
	for name, test := range map[string]struct {
		leave  func(*termtest.Terminal)
		status int
	}{
		"q":       {func(tm *termtest.Terminal) { tm.Type("q") }, 0},
		"Ctrl-C":  {func(tm *termtest.Terminal) { tm.Type("\x03") }, 130},
		"SIGTERM": {func(tm *termtest.Terminal) { tm.Signal(syscall.SIGTERM) }, 143},
	} {
		tm := termtest.Start(t, sh.Command("top"), 80, 24)
		tm.WaitFor("REQUESTS/S")
		test.leave(tm)
		if status := tm.Wait(); status != test.status || !tm.Restored() || strings.Contains(tm.Screen(), "REQUESTS/S") {
			t.Errorf("%s: status %d, restored %v:\n%s", name, status, tm.Restored(), tm.Screen())
		}
	}
	tm := termtest.Start(t, sh.Command("top", "--count", "2", "--interval", "50ms"), 80, 24)
	if status := tm.Wait(); status != 0 || !tm.Restored() || !strings.Contains(tm.Transcript(), "standalone") {
		t.Errorf("--count: status %d:\n%s", status, tm.Transcript())
	}
}

func TestTopWithOnlySrvrAndALostLock(t *testing.T) {
	t.Parallel()
	servers := zktest.Start(t, sandbox.Options{Config: []string{"4lw.commands.whitelist=srvr"}})
	tm := shelltest.At(t, servers.Hosts()).Prompt()
	tm.Enter("lock /job")
	tm.Type("top --interval 100ms\r")
	tm.WaitFor("AVERAGE MS")
	tm.WaitFor("transactions/s")
	tm.WaitFor("4lw.commands.whitelist")

	shelltest.At(t, servers.Hosts()).Must("unlock", "--force", "/job")
	tm.WaitUntil(func(screen string) bool {
		return strings.Contains(screen, "Attention") && strings.Contains(screen, "/job") && strings.Contains(screen, "REQUESTS/S")
	})

	if err := servers.Members()[0].Pause(); err != nil {
		t.Fatal(err)
	}
	tm.WaitUntil(regexp.MustCompile("stale: no answer yet|unreachable").MatchString)
	if screen := tm.Screen(); strings.Contains(screen, "healthy") {
		t.Errorf("a silent server counts as healthy:\n%s", screen)
	}
	tm.Type("q")
	tm.WaitForPrompt()
}
