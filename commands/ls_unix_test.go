//go:build unix

package commands_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"zksh/internal/testkit/shelltest"
)

func TestOnlyATerminalOrdersChildrenByTheirNumbers(t *testing.T) {
	t.Parallel()
	const byName, byNumber = "a-0000000001 z-0000000000 zz", "zz z-0000000000 a-0000000001"
	order := func(text string) string {
		return strings.Join(regexp.MustCompile(`[az]-\d{10}|zz`).FindAllString(text, -1), " ")
	}
	sh := shelltest.New(t)
	sh.Pipe("create /q\ncreate -s /q/z-\ncreate -s /q/a-\ncreate /q/zz")
	for _, line := range []string{"ls -l /q", "tree /q"} {
		if got := order(sh.Must(strings.Fields(line)...)); got != byName {
			t.Errorf("%s in a pipe: %s", line, got)
		}
		prompt := sh.Prompt()
		prompt.Enter(line)
		prompt.WaitUntil(func(screen string) bool { return strings.HasSuffix(order(screen), byNumber) })
	}
}

func TestOnlyATerminalSortsNumbersByValue(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Pipe("mkdir /ids/n10 /ids/n2 /ids/n1")
	order := func(text string) string {
		return strings.Join(regexp.MustCompile(`n\d+`).FindAllString(text, -1), " ")
	}
	for _, line := range []string{"ls /ids", "ls -1 /ids", "ls -l /ids", "ls -R /ids", "ls -lR /ids", "tree /ids", "find /ids", "get --glob /ids/*"} {
		words := strings.Fields(line)
		if got := order(sh.Must(words...)); got != "n1 n10 n2" {
			t.Errorf("%s in a pipe: %s", line, got)
		}
		if got := order(onTerminal(t, sh, 0, words...)); got != "n1 n2 n10" {
			t.Errorf("%s on a terminal: %s", line, got)
		}
	}
}

func TestALongListingFitsAndKeepsNamesWhole(t *testing.T) {
	t.Parallel()
	const contender = "_c_0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0-lock-0000000000"
	wide := strings.Repeat("語", 30)
	p := shelltest.New(t).Prompt()
	p.Enter("mkdir /lock /wide/" + wide)
	p.Enter("create -e /lock/" + contender)
	p.Enter("create /lock/short")
	p.Enter("ls -l /wide")
	p.WaitFor("SIZE  AGE  NAME\n")
	p.WaitFor("s  " + wide + "\n")
	p.Enter("ls -l /lock")
	p.WaitFor("  short\n")
	p.WaitFor("\n  └ " + contender + "\n")
	p.WaitFor("OWNER")
}

func TestThePromptTakesSeveralPaths(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Pipe("create -p /ids/0 zero\ncreate /ids/1 one\ncreate -p /日本/a x")
	p := sh.Prompt()
	p.Enter("get /ids/0 /ids/7 /日本/*")
	p.WaitFor("\n/ids/0: zero\nNode does not exist: /ids/7\n/ids has only 0, 1.\n/日本/a: x\n")
	p.Enter("cd /ids")
	p.Enter("get 0 1")
	p.WaitFor("\n/ids/0: zero\n/ids/1: one\n")
	p.Enter("ls . /日本")
	p.WaitFor("\n/ids: 0  1\n/日本: a\n")
	p.Enter("stat 0 1")
	p.WaitFor("\n/ids/1:\ncZxid")
	p.Enter("get --raw 0 1")
	p.WaitFor("--raw takes one path")
	p.Enter("get /ids/0 1")
	p.WaitFor("1 watch]")
	if got := sh.Run("get", "/ids/0", "/ids/1"); got.Status != 1 || got.Stdout != "" {
		t.Errorf("away from the prompt: %+v", got)
	}
}

func TestOnlyATerminalIsToldTheNearestPaths(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Pipe("mkdir /app/config /app/flags /cdc.shop.table_04 '/a b'")
	for typed, want := range map[string]string{
		"/app/confg":    "Did you mean /app/config?",
		"/APP/config":   "Did you mean /app/config?",
		"/apq/nothing":  "Did you mean /app?",
		"/table_04":     "Did you mean /cdc.shop.table_04?",
		"/a_b":          "Did you mean '/a b'?",
		"/app/zzz":      "/app has only config, flags.",
		"/app/flags/on": "/app/flags exists, and has no children.",
	} {
		lines := strings.Split(strings.TrimSpace(onTerminal(t, sh, 1, "get", typed)), "\n")
		if !slices.Equal(lines, []string{"Node does not exist: " + typed, want}) {
			t.Errorf("%s: got %q", typed, lines)
		}
	}
	if got := sh.Run("get", "/app/confg").Stderr + onTerminal(t, sh, 1, "--zkcli", "get", "/app/confg"); strings.Contains(got, "mean") {
		t.Errorf("a program got %q", got)
	}
	p := sh.Prompt()
	p.Enter("cd /app")
	p.Enter("set /flags x")
	p.WaitFor("Did you mean /app/flags?")
}

// A watch on a mistyped path would stay silent through the whole deploy.
func TestAWatchOfAMissingNodeNamesTheNearestPaths(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Must("create", "-p", "/app/config")
	for _, words := range [][]string{{"watch"}, {"watch", "-R"}, {"watch", "--children"}} {
		got := onTerminal(t, sh, 0, append(words, "--count", "0", "/app/confg")...)
		if !strings.Contains(got, "Did you mean /app/config?") {
			t.Errorf("%q printed %q", words, got)
		}
	}
	got := sh.Run("watch", "--count", "0", "/app/confg").Stderr
	got += onTerminal(t, sh, 0, "watch", "--count", "0", "/app/config")
	got += onTerminal(t, sh, 0, "watch", "--glob", "--count", "0", "/app/confi?")
	if strings.Contains(got, "mean") {
		t.Errorf("a needless hint: %q", got)
	}
}

func TestATreeOfLockNodesFitsTheTerminal(t *testing.T) {
	t.Parallel()
	const contender = "_c_0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0-lock-000000000"
	p := shelltest.New(t).Prompt()
	p.Enter("mkdir /locks/orders")
	p.Enter("create -e /locks/orders/" + contender + "0 192.0.2.1")
	p.Enter("create -e /locks/orders/" + contender + "1")
	p.Enter("create /locks/語語語語語語 " + strings.Repeat("x", 61))
	p.Enter("tree -v /locks")
	p.WaitFor("├── orders\n" +
		"│   ├── " + contender + "0\n" +
		`│   │     (ephemeral) = "192.0.2.1"` + "\n" +
		"│   └── " + contender + "1 (ephemeral)\n" +
		`└── 語語語語語語 = "` + strings.Repeat("x", 51) + `"… (61 B)` + "\n")
}
