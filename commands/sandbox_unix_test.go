//go:build unix

package commands_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"zksh/internal/sandbox"
	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

func TestFailoverAtTheSandboxPrompt(t *testing.T) {
	t.Parallel()
	prompt := shelltest.At(t, zktest.DeadAddr(t)).Prompt("--sandbox=3")
	says := func(line string, texts ...string) {
		t.Helper()
		prompt.Enter(line)
		for _, text := range texts {
			prompt.WaitUntil(func(string) bool {
				transcript := prompt.Transcript()
				return strings.Contains(transcript[strings.LastIndex(transcript, "> "+line):], text)
			})
		}
	}
	says("create -e /mine", "Created /mine")
	says("ensemble", "ID  SERVER           ROLE      ZXID", "CONNS  NODES  WATCHES\n", "healthy: 3 of 3")
	says("sandbox stop 4", "SERVER must be one of 1, 2, 3, leader")
	says("sandbox stop current", "Stopped server", "the session is intact")
	says("sandbox", "stopped", "leader", "current", "DATADIR", "/1/data")
	says("sandbox stop leader", ", leader).", " suspended]")
	says("session", "state    suspended")
	says("sandbox stop follower", "The sandbox has no follower now")
	says("sandbox stop all", "was not running", "Stopped server")
	says("sandbox start 1", "Started server 1", "There is no quorum until another one starts")
	says("sandbox start all", "Started server 2", "Started server 3")
	says("ensemble", "healthy: 3 of 3")
	says("get /app/flags/rollout", "25%")
}

func TestAServerThatDoesNotStartShowsItsLogInLines(t *testing.T) {
	t.Parallel()
	sh := shelltest.At(t, zktest.DeadAddr(t))
	zktest.NeedsJVM(t)
	installation, err := sandbox.Locate()
	if err != nil {
		t.Fatal(err)
	}
	// This java runs once, and then only fails.
	script := fmt.Sprintf("#!/bin/sh\nmkdir '%s/ran' 2>/dev/null && exec '%s' \"$@\"\nprintf 'first\\n\\tat a frame\\nsecond\\n'\n", sh.Home, installation.Java)
	if err := errors.Join(os.Mkdir(sh.Home+"/bin", 0o700), os.WriteFile(sh.Home+"/bin/java", []byte(script), 0o700)); err != nil {
		t.Fatal(err)
	}
	sh.Env = append(sh.Env, "JAVA_HOME="+sh.Home)
	const want = "server 1 did not start: it exited; its log ends:\nfirst\nsecond\n"
	wantOutcome(t, sh.Pipe("sandbox stop 1\nsandbox start 1", "--sandbox"), 1, want)
	wantOutcome(t, sh.Run("--sandbox", "ls", "/"), 1, want)
	wantOutcome(t, sh.Run("--sandbox", "--json", "ls", "/"), 1, `its log ends:\nfirst\nsecond"`)
}
