//go:build unix

package commands_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

// wideExport is an export of a node with that many children.
func wideExport(children int) string {
	var text strings.Builder
	text.WriteString(`{"format":"zksh-export","version":1,"root":"/wide","acls":false}` + "\n" + `{"path":"/wide","data":null}` + "\n")
	for i := range children {
		fmt.Fprintf(&text, `{"path":"/wide/%d","data":"x"}`+"\n", i)
	}
	fmt.Fprintf(&text, `{"end":{"nodes":%d}}`, children+1)
	return text.String()
}

func importWide(t *testing.T, sh *shelltest.Shell, children int) {
	t.Helper()
	wantOutcome(t, sh.Pipe(wideExport(children), "import", "/wide", "--file", "-"), 0)
}

func TestTreeCommandsAskAtThePrompt(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	importWide(t, sh, 1200)
	sh.Must("create", "/json", "{}")
	sh.Env = append(sh.Env, "EDITOR=echo broken >", "TMPDIR="+t.TempDir())
	p := sh.Prompt()
	answer := func(line, question, reply, outcome string) {
		p.Type(line + "\r")
		p.WaitForLine(question + " [y/N]")
		p.Type(reply + "\r")
		p.WaitFor(outcome)
		p.WaitForPrompt()
	}
	answer("deleteall /wide", "Delete /wide (1,201 nodes)?", "n", "Nothing was changed.")
	answer("cp -R --overwrite --prune /json /wide", "At /wide: update 1 node, delete 1,200?", "n", "Nothing was changed.")
	p.Enter("cp --overwrite /json /wide/7")
	p.WaitFor("/wide/7: updated 1 node.")
	answer("edit /json", "Write it anyway?", "y", "Wrote version 1 of /json")
	answer("rmr /wide", "Delete /wide (1,201 nodes)?", "y", "Deleted 1,201 nodes.")
	wantOutcome(t, sh.Run("ls", "/"), 0, "[json]")
}

func TestATerminalGetsTreesDecodedAndEscaped(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Must("create", "/a%3A%2F%2Fb", "red\x1b[31m")
	p := sh.Prompt()
	p.Enter("tree /")
	p.WaitFor("└── a%3A%2F%2Fb (decoded: a://b)")
	p.Enter("grep red /")
	p.WaitFor(`/a%3A%2F%2Fb:red\x1b[31m`)
}

func TestLongWorkShowsProgressAndStopsOnCtrlC(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	importWide(t, sh, 5000)
	p := sh.Prompt()
	p.Type("deleteall --yes --rate 50 /wide\r")
	p.WaitFor("nodes deleted")
	p.Type("\x03")
	p.WaitFor("Stopped after deleting")
	p.WaitForPrompt()
	deleted, _ := strconv.Atoi(regexp.MustCompile(`after deleting (\d+)`).FindStringSubmatch(p.Screen())[1])
	if left := strings.Count(sh.Must("ls", "-R", "/wide"), "\n"); deleted+left != 5001 && !strings.Contains(p.Screen(), "unknown") {
		t.Errorf("%d nodes are left:\n%s", left, p.Screen())
	}
}

func TestInterruptedImportSaysSoAndCanBeRunAgain(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	if err := os.WriteFile(filepath.Join(sh.Home, "wide"), []byte(wideExport(5000)), 0o600); err != nil {
		t.Fatal(err)
	}
	slow := sh.Start("import", "/wide", "--file", "wide", "--rate", "50")
	zktest.Eventually(t, "the first nodes", func() bool { return sh.Run("stat", "/wide/0").Status == 0 })
	slow.Signal(os.Interrupt)
	wantOutcome(t, slow.Wait(), 130, "Interrupted\nStopped part way: created ", "Run it again to finish.")
	wantOutcome(t, sh.Run("import", "/wide", "--file", "wide"), 0, "unchanged")
	sh.Must("diff", "/wide", "--file", "wide")
}

func TestImportFromAQuietPipeCanBeInterrupted(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	waiting := sh.Start("import", "/wide", "--file", "-")
	// More than a pipe holds, so that the write returns only once zksh is reading.
	waiting.Send(strings.Split(wideExport(20000), `{"end"`)[0])
	waiting.Signal(os.Interrupt)
	wantOutcome(t, waiting.Wait(), 130, "Nothing was written.")
	wantOutcome(t, sh.Run("ls", "/"), 0, "[]")
}

func TestExportFileIsPrivateAndWholeOrAbsent(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	importWide(t, sh, 5000)
	backup := filepath.Join(sh.Home, "backup")
	if err := os.WriteFile(backup, []byte("earlier"), 0o644); err != nil {
		t.Fatal(err)
	}
	drafts := func() []string {
		names, _ := filepath.Glob(filepath.Join(sh.Home, ".zksh-export-*"))
		return names
	}
	slow := sh.Start("export", "/wide", "--file", "backup", "--rate", "50")
	zktest.Eventually(t, "the draft", func() bool { return len(drafts()) > 0 })
	slow.Signal(os.Interrupt)
	wantOutcome(t, slow.Wait(), 130, "backup was not written.")
	if text, _ := os.ReadFile(backup); string(text) != "earlier" || len(drafts()) > 0 {
		t.Errorf("the file holds %.40q, beside the drafts %q", text, drafts())
	}

	sh.Must("export", "/wide", "--no-acl", "--file", "backup")
	if info, err := os.Stat(backup); err != nil || info.Mode() != 0o600 {
		t.Errorf("the file: %v, %v", info, err)
	}
}

func TestExportOfTheRootSkipsTheServersOwnNodes(t *testing.T) {
	t.Parallel()
	result := shelltest.At(t, zktest.DeadAddr(t)).Run("--sandbox", "export", "/")
	wantOutcome(t, result, 0, `{"path":"/app/config",`, "nodes of /zookeeper.")
	if strings.Contains(result.Stdout, `"/zookeeper`) {
		t.Error(result.Stdout)
	}
}

// A busy machine can only make this slower, so the bound holds.
func TestRateLimitHoldsReadsAndWritesBack(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	importWide(t, sh, 599)
	for _, args := range [][]string{{"ls", "-R", "/wide"}, {"cp", "-R", "--no-acl", "/wide", "/copy"}, {"setAcl", "-R", "/copy", "world:anyone:ra"}} {
		least := map[bool]time.Duration{true: 500 * time.Millisecond, false: time.Second}[args[0] == "ls"]
		start := time.Now()
		sh.Must(append(args, "--rate", "1000")...)
		if took := time.Since(start); took < least {
			t.Errorf("%s took only %v", args[0], took)
		}
	}
}

func makeTooWideForOneTransaction(t *testing.T, sh *shelltest.Shell) {
	t.Helper()
	export := strings.ReplaceAll(wideExport(100), `"x"`, `"`+strings.Repeat("x", 6000)+`"`)
	wantOutcome(t, sh.Pipe(export, "import", "/wide", "--file", "-"), 0)
}

func TestTheRestOfAMoveDoesNotUndoAWriteToTheTarget(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	makeTooWideForOneTransaction(t, sh)
	sh.Must("cp", "-R", "/wide", "/target") // as a move that stopped leaves it
	sh.Must("set", "/wide/1", "newer source")
	sh.Must("set", "/target/2", "newer target")
	wantOutcome(t, sh.Run("mv", "/wide", "/target"), 1, "--resume finishes a move that stopped")
	for _, flag := range []string{"--resume", "--overwrite"} {
		wantOutcome(t, sh.Run("mv", flag, "/wide", "/target"), 1, "Node already exists: /target/2", "1 node differs")
	}
	sh.Must("set", "/wide/2", "newer target")
	wantOutcome(t, sh.Run("mv", "--resume", "/wide", "/target"), 0, "Moved 101 nodes", "Overwrote 1 node there.")
	wantOutcome(t, sh.Run("get", "/target/1"), 0, "newer source")
}

func TestOfTwoMovesOneWins(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	makeTooWideForOneTransaction(t, sh)
	moves := []*shelltest.Process{sh.Start("mv", "--rate", "100", "/wide", "/one"), sh.Start("mv", "--rate", "100", "/wide", "/two")}
	winners := 0
	for _, moving := range moves {
		if moving.Wait().Status == 0 {
			winners++
		}
	}
	if left := sh.Run("ls", "/wide"); winners != 1 || left.Status == 0 {
		t.Errorf("%d moves succeeded, and /wide has %s", winners, left.Stdout)
	}
}
