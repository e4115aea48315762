//go:build unix

package docs_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

// raceFlag builds as this test was built, so that the packages need not be compiled again.
func raceFlag() string {
	info, _ := debug.ReadBuildInfo()
	return fmt.Sprint("-race=", slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
}

// The test builds zksh with the examples as its only extra files.
func TestTheExampleCommandsWork(t *testing.T) {
	t.Parallel()
	examples := regexp.MustCompile("(?ms)^```go\n(package commands.*?)^```").FindAllStringSubmatch(read(t, "../CONTRIBUTING.md"), -1)
	if len(examples) != 2 {
		t.Fatalf("CONTRIBUTING.md has %d example commands", len(examples))
	}
	dir := t.TempDir()
	write := func(name, text string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	overlay := write("overlay.json", fmt.Sprintf(`{"Replace": {"../commands/size.go": %q, "../commands/upper.go": %q}}`,
		write("size.go", examples[0][1]), write("upper.go", examples[1][1])))
	binary := filepath.Join(dir, "zksh")
	if output, err := exec.Command("go", "build", raceFlag(), "-buildvcs=false", "-overlay", overlay, "-o", binary, "..").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	requireSize := func(t *testing.T, sh *shelltest.Shell, options ...string) {
		if printed := sh.As(binary).Must(append(options, "size", "/app")...); printed != "5\n" {
			t.Errorf("size printed %q", printed)
		}
		if printed := sh.As(binary).Must(append(options, "size", "--json", "/app")...); printed != `{"bytes":5}`+"\n" {
			t.Errorf("size --json printed %q", printed)
		}
	}
	t.Run("export", func(t *testing.T) {
		export := write("app.jsonl", `{"format":"zksh-export","version":1,"root":"/app","acls":false}
{"path":"/app","data":"hello"}
{"end":{"nodes":1,"ephemeral":0,"system":0,"unreadable":0}}
`)
		requireSize(t, shelltest.At(t, zktest.DeadAddr(t)), "--open", export)
	})
	t.Run("live", func(t *testing.T) {
		sh := shelltest.New(t)
		sh.Must("create", "/app", "hello")
		requireSize(t, sh)
	})
	t.Run("writer", func(t *testing.T) { tryUpper(t, shelltest.New(t).As(binary)) })
}

func tryUpper(t *testing.T, sh *shelltest.Shell) {
	sh.Pipe("create -p /m/a one\ncreate /m/b two")
	values := func(after, want string) {
		t.Helper()
		if got := sh.Pipe("get /m/a\nget /m/b").Stdout; got != want {
			t.Errorf("after %s the values are %q", after, got)
		}
	}
	if listed := sh.Must("upper", "--glob", "/m/*", "--dry-run"); listed != "/m/a\n/m/b\n" {
		t.Errorf("the dry run listed %q", listed)
	}
	sh.Pipe("txn\nupper /m/a\nabort")
	values("a dry run and an aborted step", "one\ntwo\n")
	if summary := sh.Must("--journal", "upper", "--glob", "/m/*", "--json"); !strings.Contains(summary, `"updated":2`) {
		t.Errorf("the summary is %q", summary)
	}
	values("a pattern", "ONE\nTWO\n")
	sh.Must("undo")
	values("undo", "one\ntwo\n")
	sh.Pipe("txn\nset /m/a three\nupper /m/a\ncommit")
	values("a transaction", "THREE\ntwo\n")
	if question := firstQuestion(sh, "upper /m/*"); !strings.Contains(question, "Update 2 nodes? [y/N]") {
		t.Errorf("the prompt showed\n%s", question)
	}
}

func firstQuestion(sh *shelltest.Shell, line string) string {
	p := sh.Prompt()
	p.Type(line + "\r")
	p.WaitForLine("[y/N]")
	return p.Screen()
}
