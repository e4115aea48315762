package commands_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"zksh/commands"
	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

// tryingToWrite holds for each command the script that comes closest to a write. $HERE is the server itself.
var tryingToWrite = map[string]string{
	"create": "create -p /a/b/c", "mkdir": "mkdir /a/b/c", "set": "set /a 2", "delete": "delete /a/leaf", "deleteall": "deleteall /a", "edit": "edit /a",
	"setAcl": "setAcl -R /a world:anyone:cdra", "setquota": "setquota -n 5 /a", "delquota": "delquota /limited", "reconfig": "reconfig -remove 9",
	"lock": "lock /a/lock", "unlock": "unlock --force /held", "commit": "txn\nset /a 2\ncommit",
	"undo": "set /a 2\nundo", "revert": "get -W /a\nset /a 2\nrevert /a", "cp": "cp -R --to $HERE /a /b", "mv": "mv /a /b", "import": "import /b --file dump",

	"time": "time set /a 2", "source": "source writes", "redo": "set /a 2\nredo 0", "connect": "connect $HERE\nset /a 2", "close": "close\nconnect\nset /a 2",

	"cd": "cd /a", "pwd": "pwd", "exists": "exists /a", "get": "get -w /a", "ls": "ls -R /", "ls2": "ls2 /", "stat": "stat /a",
	"getAllChildrenNumber": "getAllChildrenNumber /", "getEphemerals": "getEphemerals", "sync": "sync /",
	"addWatch": "addWatch /a", "printwatches": "printwatches on", "removewatches": "get -w /a\nremovewatches /a", "unwatch": "unwatch --all",
	"wait": "wait /a --exists", "watch": "watch --timeout 50ms /absent", "watches": "watches", "watchmode": "watchmode permanent", "locks": "locks /held",
	"txn": "txn\nset /a 2", "abort": "txn\nset /a 2\nabort", "check": "txn\ncheck /a 0",
	"diff": "diff /a /held", "du": "du /", "export": "export /a", "find": "find /a --delete", "grep": "grep 1 /", "tree": "tree /", "open": "open dump",
	"addauth": "addauth digest ops:word", "getAcl": "getAcl /a", "listquota": "listquota /limited", "whoami": "whoami",
	"4lw": "4lw ruok", "doctor": "doctor", "config": "config", "ensemble": "ensemble", "sandbox": "sandbox", "session": "session",
	"browse": "browse", "top": "top --count 1 --interval 10ms /a", "at": "at", "log": "log", "snapshot": "snapshot new", "verify": "verify", "sessions": "sessions",
	"clear": "clear", "help": "help", "history": "history", "quit": "quit", "sleep": "sleep 0", "version": "version",
}

// writeOpcodes are all that change a server's tree or its membership.
var writeOpcodes = []int32{1, 2, 5, 7, 13, 14, 15, 16, 19, 20, 21}

func TestNoCommandGetsPastNoWrite(t *testing.T) {
	t.Parallel()
	for _, c := range commands.Table().All() {
		t.Run(c.Name, func(t *testing.T) {
			script, listed := tryingToWrite[c.Name]
			if !listed {
				t.Fatal("tryingToWrite has no script for this command")
			}
			direct := shelltest.New(t)
			direct.Pipe("create -p /a/leaf\ncreate /limited\nsetquota -n 5 /limited\ncreate -p -s /held/_c_0-lock-")
			proxy := zktest.NewProxy(t, zktest.Server(t))
			zksh := shelltest.At(t, proxy.Addr()+direct.Root)
			zksh.Env = append(zksh.Env, "EDITOR=cp writes")
			for name, text := range map[string]string{"writes": "set /a 2\n", "dump": direct.Must("export", "/a")} {
				if err := os.WriteFile(filepath.Join(zksh.Home, name), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			run := func(options ...string) (result shelltest.Result, writes int) {
				options = append(options, "--connect-timeout", "30s", "--journal")
				result = zksh.Pipe(strings.ReplaceAll(script, "$HERE", zksh.Server), options...)
				for _, opcode := range writeOpcodes {
					writes += proxy.Requests(opcode)
				}
				return result, writes
			}

			refused, writes := run("--no-write")
			if writes > 0 {
				t.Fatalf("%d writes were sent", writes)
			}
			// Left alone, the same script shows whether there was anything to stop.
			allowed, writes := run()
			if said := strings.Contains(refused.Stderr, "no-write"); c.Writes && !said || writes > 0 && (!said || refused.Status != 1) {
				t.Errorf("with --no-write: %+v", refused)
			}
			if c.Writes && writes == 0 && zktest.Since(t, "3.5") {
				t.Errorf("the script does not write: %+v", allowed)
			}
			if writes == 0 && !c.Writes && refused.Status != allowed.Status {
				t.Errorf("--no-write hinders a command that only reads: %+v; without it: %+v", refused, allowed)
			}
		})
	}
}

func TestTheHostsOfANoWriteProfileStayNoWrite(t *testing.T) {
	t.Parallel()
	zksh := shelltest.New(t)
	zksh.Must("create", "/a")
	server := zktest.Server(t)
	_, port, _ := strings.Cut(server, ":")
	other := zktest.NewProxy(t, server).Addr() // stands for another ensemble
	profiles := fmt.Sprintf("[profiles.prod]\nhosts = %q\nchroot = %q\nno-write = true\n[profiles.admin]\nhosts = %[1]q\nchroot = %[2]q\n", server, zksh.Root)
	folder := filepath.Join(zksh.Home, ".config", "zksh")
	if err := errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, "config.toml"), []byte(profiles), 0o600)); err != nil {
		t.Fatal(err)
	}
	expand := strings.NewReplacer("$HOST", server, "$PORT", port, "$OTHER", other, "$ROOT", zksh.Root).Replace
	for i, c := range []struct {
		options, script string
		refused         bool
	}{
		{"--profile prod", "connect $HOST$ROOT\ncreate $NEW", true},
		{"--profile prod", "cp --to $HOST$ROOT /a $NEW", true},
		{"--profile prod", "connect $HOST\ncreate $ROOT$NEW", true},
		{"--profile prod", "connect $OTHER,$HOST$ROOT\ncreate $NEW", true},
		{"--profile prod", "connect [::ffff:127.0.0.1]:0$PORT$ROOT\ncreate $NEW", true},
		{"--profile prod", "connect $HOST$ROOT\nclose\nconnect\ncreate $NEW", true},
		{"--profile prod", "connect $OTHER$ROOT\nconnect $HOST$ROOT\ncreate $NEW", true},
		{"--profile prod -server $OTHER", "connect $HOST$ROOT\ncreate $NEW", true},
		{"--profile prod -server $OTHER", "connect $OTHER$ROOT\ncreate $NEW", true},
		{"", "connect prod\ncp --to $HOST$ROOT /a $NEW", true},

		{"--profile prod", "connect $OTHER$ROOT\ncreate $NEW", false},
		{"--profile prod", "cp --to $OTHER$ROOT /a $NEW", false},
		{"--profile prod", "connect admin\ncreate $NEW", false},
		{"--profile admin", "connect $HOST$ROOT\ncreate $NEW", false},
	} {
		node := fmt.Sprintf("/new-%d", i)
		result := zksh.Pipe(strings.ReplaceAll(expand(c.script), "$NEW", node), strings.Fields(expand(c.options))...)
		written := zksh.Run("exists", node).Status == 0
		if explained := strings.Contains(result.Stderr, "no-write profile prod"); written == c.refused || explained != c.refused || (result.Status == 1) != c.refused {
			t.Errorf("%s %q: written: %v, %+v", c.options, c.script, written, result)
		}
	}
}
