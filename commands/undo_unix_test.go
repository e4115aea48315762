//go:build unix

package commands_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/termtest"
	"zksh/internal/testkit/zktest"
)

func TestASlipAtThePromptIsTakenBack(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Pipe(`create /config {"pool":10}` + "\ncreate /secret old world:anyone:w")
	p := sh.Prompt()
	answer := func(line, question, reply, outcome string) {
		t.Helper()
		p.Type("\x0c" + line + "\r")
		p.WaitForLine(question + " [y/N]")
		p.Type(reply + "\r")
		p.WaitFor(outcome)
		p.WaitForPrompt()
	}
	p.Enter(`set /config {"pool":20}`)
	p.WaitFor("+pool: 20")
	answer(`set /config {"pool":`, "Write it anyway?", "n", "no longer valid JSON")
	p.Enter("txn")
	answer("set /config broken", "Write it anyway?", "n", "no longer valid JSON")
	p.Enter("commit")
	answer("set /secret new", "Go on all the same?", "n", "That write was not sent.")
	p.Enter("delete /config")
	p.WaitFor("undo takes this back.")
	answer("undo", "Undo it: create 1 node?", "n", "Nothing was changed.")
	answer("undo", "Undo it: create 1 node?", "y", "Took back command 2: created 1 node.")
	answer("undo", "Undo it: update 1 node?", "y", "+pool: 10")
	wantOutcome(t, sh.Run("get", "/config"), 0, `{"pool":10}`)

	folder := filepath.Join(sh.Home, ".local", "state", "zksh", "journal")
	for name, mode := range map[string]os.FileMode{folder: 0o700, filepath.Join(folder, "1.jsonl"): 0o600} {
		if info, err := os.Stat(name); err != nil || info.Mode().Perm() != mode {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
}

func TestOneCommandOnATerminalIsJournalled(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	for _, words := range [][]string{{"create", "/saved"}, {"--no-journal", "create", "/unsaved"}, {"--zkcli", "create", "/scripted"}} {
		if status := termtest.Start(t, sh.Command(words...), 80, 24).Wait(); status != 0 {
			t.Fatalf("%v ended with %d", words, status)
		}
	}
	sh.Must("undo")
	wantOutcome(t, sh.Run("ls", "/"), 0, "[scripted, unsaved]")
}

func TestSetDoesNotPointToUndoWithoutAJournal(t *testing.T) {
	t.Parallel()
	const opSetData = 5
	direct := shelltest.New(t)
	direct.Must("create", "/raced")
	racer := zktest.Client(t, zktest.Server(t))
	proxy := zktest.NewInterceptor(t, zktest.Server(t), func(opcode int32) bool {
		if opcode == opSetData {
			if _, err := racer.Set(direct.Root+"/raced", nil, -1); err != nil {
				t.Error(err)
			}
		}
		return true
	})
	p := shelltest.At(t, proxy.Addr()+direct.Root).Prompt("--no-journal")
	p.Enter("set /raced ours")
	p.WaitFor("Another client wrote to /raced")
	if screen := p.Screen(); strings.Contains(screen, "undo") {
		t.Errorf("the screen shows\n%s", screen)
	}
}
