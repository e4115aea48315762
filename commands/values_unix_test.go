//go:build unix

package commands_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/termtest"
)

func hbaseValue(host string) string {
	return base64.StdEncoding.EncodeToString([]byte("\xff\x00\x00\x00\x0cpid:12345678PBUF\x0a\x03" + host + "\x10\x01"))
}

func onTerminal(t *testing.T, sh *shelltest.Shell, status int, args ...string) string {
	t.Helper()
	terminal := termtest.Start(t, sh.Command(args...), 80, 24)
	if got := terminal.Wait(); got != status {
		t.Fatalf("%q: status %d\n%s", args, got, terminal.Transcript())
	}
	return terminal.Transcript()
}

func TestATerminalGetsDecodedValuesAndExcerpts(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	state := `{"pad":"` + strings.Repeat("x", 5000) + `","shards":[{"state":"down"}]}`
	sh.Pipe("create -b /a " + hbaseValue("rs1") + "\ncreate -b /b " + hbaseValue("rs2") + "\ncreate /s '" + state + "'")
	for got, want := range map[string]string{
		onTerminal(t, sh, 1, "diff", "/a", "/b"):   "-1: \"rs1\"\n    +1: \"rs2\"",
		onTerminal(t, sh, 0, "tree", "-v", "/a"):   `/a = 1: "rs1" 2: 1`,
		onTerminal(t, sh, 0, "grep", "down", "/s"): `/s: shards[0].state: "down"`,
		sh.Run("diff", "/a", "/b").Stdout:          `+1: "rs2"`,
		sh.Must("tree", "-v", "/a"):                "/a = (binary, 28 B) ff 00",
		sh.Must("grep", "down", "/s"):              "/s:" + state + "\n",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got %.300s\nwant %.300s", got, want)
		}
	}
}

func TestWatchSkipsWritesOfTheSameValue(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Must("create", "/a", "one")
	all, changes := sh.Start("watch", "/a"), sh.Start("watch", "--skip-same", "--count", "1", "/a")
	all.WaitFor("initial")
	changes.WaitFor("initial")
	sh.Must("set", "/a", "one")
	all.WaitFor("version=1")
	sh.Must("set", "/a", "two")
	if got := changes.Wait().Stdout; strings.Contains(got, "version=1") || !strings.Contains(got, `data="two"`) {
		t.Errorf("got %s", got)
	}
}

func TestThePager(t *testing.T) {
	t.Parallel()
	var lines strings.Builder
	for i := range 20_000 {
		fmt.Fprintln(&lines, "line", i)
	}
	base := shelltest.New(t)
	base.Pipe("create /short one\ncreate /long '" + strings.Repeat("line\n", 30) + "last'\ncreate /vast '" + lines.String() + "'")
	with := func(pager string) *shelltest.Shell {
		sh := *base
		sh.Env = append(sh.Env[:len(sh.Env):len(sh.Env)], "PAGER="+pager)
		return &sh
	}
	// This pager shows three lines, outlives Ctrl-C as less does, and ends at Enter.
	script := filepath.Join(base.Home, "pager")
	if err := os.WriteFile(script, []byte("trap 'echo caught' INT\nhead -3\necho paging\nuntil read key </dev/tty; do :; done\n"), 0o600); err != nil {
		t.Fatal(err)
	}

	t.Run("takes only long output for a person", func(t *testing.T) {
		for words, paged := range map[string]bool{
			"get /long": true, "help --all": true, "get /short": false, "get --json /long": false, "--zkcli get /long": false, "get -w /long": false,
		} {
			if got := onTerminal(t, with("sed s/^/paged:/"), 0, strings.Fields(words)...); strings.Contains(got, "paged:") != paged {
				t.Errorf("%s gave %s", words, got)
			}
		}
	})
	t.Run("loses nothing if it is missing", func(t *testing.T) {
		got := onTerminal(t, with("./no-such-pager"), 0, "get", "/long")
		if strings.Count(got, "line\n") != 30 || !strings.Contains(got, "last") || !strings.Contains(got, "failed") {
			t.Errorf("got %s", got)
		}
	})
	t.Run("has Ctrl-C, and gives the prompt back", func(t *testing.T) {
		for _, pager := range []string{"sh " + script, "cat | sh " + script} {
			p := with(pager).Prompt()
			p.Type("get /vast\r")
			p.WaitFor("paging")
			p.Type("\x03")
			p.WaitFor("caught")
			p.Type("\r")
			p.WaitForPrompt()
			p.Enter("get /long > file")
			p.Enter("get /short")
			if got := p.Transcript(); !strings.Contains(got, "\none\n") || strings.Contains(got, "line 3") || strings.Count(got, "paging") != 1 {
				t.Errorf("got %s", got)
			}
		}
	})
	t.Run("ends with zksh", func(t *testing.T) {
		terminal := termtest.Start(t, with("sh "+script).Command("get", "/vast"), 80, 24)
		terminal.WaitFor("paging")
		if terminal.Signal(syscall.SIGTERM); terminal.Wait() != 128+int(syscall.SIGTERM) {
			t.Errorf("got %s", terminal.Transcript())
		}
	})
}
