//go:build unix

package commands_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/termtest"
)

// asking is a prompt whose questions a test answers.
type asking struct {
	shelltest.Prompt
	t *testing.T
}

// answer types a line on a clear screen, and replies once the question stands below all the texts.
func (a asking) answer(line, question, reply string, texts ...string) {
	a.t.Helper()
	a.Type("\x0c" + line + "\r")
	a.WaitForLine(question + " [y/N]")
	for _, text := range texts {
		if screen := a.Screen(); !strings.Contains(screen, text) {
			a.t.Errorf("%s: the question lacks %q:\n%s", line, text, screen)
		}
	}
	a.Type(reply + "\r")
	a.WaitForPrompt()
}

func TestThePromptAsksByTheSizeOfThePlan(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Env = append(sh.Env, "ZKSH_AUTH=digest:ops:tulip")
	sh.Pipe("create -p /t/a old-a\ncreate /t/secret old-secret auth::cdrwa\ncreate /one 1\ncreate /leaf\nmkdir /wide")
	sh.Must("cp", "-R", "/t", "/u")
	for i := range 100 {
		writeFile(t, sh, fmt.Sprint("n", i), "")
	}
	before := valuesAndACLs(sh)
	p := asking{sh.Prompt(), t}

	p.answer("setAcl -R /t world:anyone:cdrwa", "Set the ACL of 3 nodes?", "n", "update /t/secret (ACL)", "ACL digest:ops:", "ACL world:anyone:cdrwa", "More people could read 1 node, such as /t/secret.")
	p.answer("set /t/* new", "Update 2 nodes?", "n", "old-a", "old-secret", "new")
	p.answer("mv /t /moved", "Move /t to /moved: create 3 nodes, delete 3?", "n", "delete /t/a")
	p.answer("import /wide/all --dir .", "At /wide/all: create 101 nodes?", "n", "and 96 more")
	p.Enter("txn")
	p.Enter("set /t/a 1")
	p.Enter("delete /leaf")
	p.answer("commit", "Commit 2 steps: update 1 node, delete 1?", "n", "old-a")
	p.Enter("abort")
	if after := valuesAndACLs(sh); after != before {
		t.Errorf("after no to every question the tree is\n%s", after)
	}

	sh.Pipe("create -p /hidden/below\nsetAcl /hidden world:anyone:a")
	p.answer("setAcl -R /hidden world:anyone:cdrwa", "Set the ACL of 1 node?", "n", "further down are not counted")

	// One node, or a few new ones, need no question.
	for _, line := range []string{"deleteall /leaf", "cp --overwrite /one /u/a", "cp -R /u /v", "setAcl /one world:anyone:ra"} {
		p.Enter(line)
	}
	wantOutcome(t, sh.Run("get", "/v/a"), 0, "1")
}

func TestAYesHoldsOnlyForWhatTheQuestionShowed(t *testing.T) {
	t.Parallel()
	const changed, added = "changed it since the question was asked", "Another client has made /t/"
	for _, c := range []struct{ line, meanwhile, refusal string }{
		{"set /t/* 2", "set /t/a theirs", changed},
		{"set /t/* 2", "set /t/b theirs", changed}, // it shares its diff with /t/a
		{"deleteall /t", "create /t/b/new theirs", added},
		{"deleteall /t/*", "delete /t/a\ncreate /t/b/new theirs", added},
		{"setAcl -R /t world:anyone:ra", "create /t/new theirs", added},
	} {
		t.Run(c.line, func(t *testing.T) {
			t.Parallel()
			sh := shelltest.New(t)
			sh.Pipe("create -p /t/a 1\ncreate /t/b 1")
			p := sh.Prompt()
			p.Type(c.line + "\r")
			p.WaitForLine("[y/N]")
			sh.Pipe(c.meanwhile)
			before := valuesAndACLs(sh)
			p.Type("y\r")
			p.WaitForPrompt()
			if after := valuesAndACLs(sh); after != before {
				t.Fatalf("after %q, yes left\n%s", c.meanwhile, after)
			}
			p.WaitFor(c.refusal)
		})
	}
}

func TestAYesStillHoldsIfNodesHaveOnlyGone(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Must("mkdir", "/t/a", "/t/b")
	p := sh.Prompt()
	p.Type("deleteall /t\r")
	p.WaitForLine("[y/N]")
	sh.Must("delete", "/t/a")
	p.Type("y\r")
	p.WaitFor("Deleted 2 nodes.")
}

func TestAYesToAKeyLeavesTheMatchesThatWereNotShown(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Pipe(`create -p /t/a {"n":1}` + "\n" + `create /t/b {"n":1}` + "\n" + `create /t/c {"n":2}`)
	p := sh.Prompt()
	p.Type("set --key n /t/* 2\r")
	p.WaitForLine("Set n in 2 nodes? [y/N]")
	sh.Must("set", "--key", "n", "/t/c", "3")
	p.Type("y\r")
	p.WaitForPrompt()
	wantOutcome(t, sh.Run("get", "--glob", "--key", "n", "/t/*"), 0, "/t/a\t2\n/t/b\t2\n/t/c\t3\n")
}

func TestAVersionIsComparedBeforeTheQuestion(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Pipe("create -p /t/a 1\ncreate /t/b 1\ncreate /t/c 1\nset /t/b 1\ncreate /json {}")
	p := asking{sh.Prompt(), t}
	p.answer("set -v 0 /t/* 2", "Update 2 nodes?", "n", "version No is not valid : /t/b")
	for line, path := range map[string]string{"set -v 7 /t/* 2": "/t/a", "delete -v 7 /t/*": "/t/c", "set -v 7 /json {": "/json"} {
		p.Enter("\x0c" + line)
		p.WaitFor("version No is not valid : " + path)
	}
	wantOutcome(t, sh.Run("get", "--glob", "/t/*"), 0, "/t/a\t1\n/t/b\t1\n/t/c\t1\n")
}

func TestAnUndoOfManyNodesFitsTheScreen(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	var script strings.Builder
	for i := range 40 {
		fmt.Fprintf(&script, "create -p /t/n%d 1\n", i)
	}
	sh.Pipe(script.String())
	p := asking{sh.Prompt(), t}
	p.Enter("set /t/* 2 --yes")
	p.answer("undo", "40 nodes?", "n", "Command 1,", "and 37 more with the same change")
}

func TestAHiddenDigestIsSpelledAsTheServerDoes(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Must("create", "-p", "/t/a", "", "world:anyone:cdrwa,digest:ops:x:r", "--allow", "clear-password")
	asking{sh.Prompt(), t}.answer("setAcl -R /t world:anyone:ra", "2 nodes?", "n", "digest:ops:x:r")
}

func TestConfirmAsksBeforeEveryWrite(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	folder := filepath.Join(sh.Home, ".config", "zksh")
	profile := fmt.Sprintf("[profiles.prod]\nhosts = %q\nconfirm = true\n", sh.Server)
	if err := errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, "config.toml"), []byte(profile), 0o600)); err != nil {
		t.Fatal(err)
	}
	sh.Must("--profile", "prod", "create", "/a", "1") // a script is not asked
	p := asking{sh.Prompt("--profile", "prod"), t}
	p.answer("set /a 2", "Update 1 node?", "n", `-"1"`, `+"2"`)
	p.answer("create /b", "Create 1 node?", "n")
	p.answer("lock /c", "Lock /c?", "n")
	elsewhere := asking{sh.Prompt(), t}
	elsewhere.answer("cp --to prod /a /d", "create 1 node?", "n")
	wantOutcome(t, sh.Run("ls", "/"), 0, "[a]")
}

func TestARiskAsksOnAnyTerminal(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Env = append(sh.Env, "ZKSH_AUTH=digest:ops:tulip")
	sh.Pipe("create /config on\ncreate /private '' auth::cdrwa")
	for reply, status := range map[string]int{"n\r": 1, "\x04": 1, "\x03": 130} {
		terminal := termtest.Start(t, sh.Command("set", "/config", "--file", os.DevNull), 80, 24)
		terminal.WaitFor("Write it anyway? [y/N]")
		terminal.Type(reply)
		if got := terminal.Wait(); got != status || !strings.Contains(terminal.Transcript(), "Risk bad-value") {
			t.Errorf("%q: status %d\n%s", reply, got, terminal.Transcript())
		}
	}
	wantOutcome(t, sh.Run("get", "/config"), 0, "on")
	terminal := termtest.Start(t, sh.Command("set", "/config", "--file", os.DevNull), 80, 24)
	terminal.WaitFor("[y/N]")
	terminal.Type("y\r")
	if status := terminal.Wait(); status != 0 || sh.Must("get", "--raw", "/config") != "" {
		t.Errorf("after yes: status %d\n%s", status, terminal.Transcript())
	}

	// zkCli's own forms meet a risk only at the prompt.
	onTerminal(t, sh, 0, "create", "/private/by-one-command", "x")
	p := asking{sh.Prompt(), t}
	p.answer("create /private/typed x", "Write it anyway?", "n", "Risk open-acl")
	p.Type("setAcl /config world:anyone:a,digest:ops:tulip:r\r")
	p.WaitForLine("Hash it for you? [y/N]")
	p.Type("y\r")
	p.WaitForPrompt()
	wantOutcome(t, sh.Run("getAcl", "/config"), 0, "ops:JfkFfkCxesWjk8z/dD7AXxhjrYQ=")
}

func TestCommitAsksIfALineWasRefused(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Pipe("create /a 1\ncreate /b 1")
	for _, slip := range []string{`set /b {"sum": 100}`, "chek /b 0"} {
		p := asking{sh.Prompt(), t}
		p.Enter("txn")
		p.Enter("set /a 0")
		p.Enter(slip)
		p.answer("commit", "Commit 1 step: update 1 node?", "n", "A line was refused")
		p.Enter("commit --yes")
		p.WaitFor("Nothing was written: a command failed")
	}
	wantOutcome(t, sh.Run("get", "/a"), 0, "1")
}

// limited runs zksh with files of at most so many blocks of 512 bytes, which stands for a full disk.
func limited(sh *shelltest.Shell, blocks int, words string) shelltest.Result {
	return sh.As("sh").Run("-c", fmt.Sprintf("ulimit -f %d; exec zksh --journal %s", blocks, words))
}

func TestAFullDiskIsARiskAndUndoSaysWhatWasNotSaved(t *testing.T) {
	t.Parallel()
	// One of these sizes leaves room for a line about the gap, and one does not.
	for _, size := range []int{300, 700, 730, 760, 790} {
		sh := shelltest.New(t)
		sh.Pipe("create -p /t/a " + strings.Repeat("a", size) + "\ncreate /t/b " + strings.Repeat("b", 3000))
		wantOutcome(t, limited(sh, 4, "set --glob '/t/*' new"), 1, "Risk no-undo", "--allow no-undo")
		wantOutcome(t, sh.Run("get", "/t/b"), 0, "bbb")

		wantOutcome(t, limited(sh, 4, "deleteall -b 1 /t"), 0, "The journal cannot take more")
		wantOutcome(t, sh.Run("undo", "--overwrite"), 1, "Some of its writes were not saved")
	}
}

func TestUndoWithoutAnIDAsksOrNeedsARecentEntry(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Must("create", "/config", "old")
	sh.Must("--journal", "set", "/config", "good")
	terminal := termtest.Start(t, sh.Command("undo"), 80, 24)
	terminal.WaitFor("Undo it: update 1 node? [y/N]")
	terminal.Type("\r")
	if status := terminal.Wait(); status != 1 {
		t.Errorf("status %d\n%s", status, terminal.Transcript())
	}

	entry := filepath.Join(sh.Home, ".local", "state", "zksh", "journal", "1.jsonl")
	text, err := os.ReadFile(entry)
	if err != nil {
		t.Fatal(err)
	}
	earlier := `"time":"` + time.Now().Add(-61*time.Minute).UTC().Format(time.RFC3339) + `"`
	if err := os.WriteFile(entry, regexp.MustCompile(`"time":"[^"]+"`).ReplaceAllLiteral(text, []byte(earlier)), 0o600); err != nil {
		t.Fatal(err)
	}
	wantOutcome(t, sh.Run("undo"), 1, "To take it back: undo 1")
	wantOutcome(t, sh.Run("get", "/config"), 0, "good")
	onTerminal(t, sh, 0, "undo", "1")
	wantOutcome(t, sh.Run("get", "/config"), 0, "old")
}
