//go:build unix

package commands_test

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

const setDataOpcode = 5

func TestThePromptAsksBeforeAResumedEditReplacesTheirValue(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Must("create", "/a", "one")
	sh.Env = append(sh.Env, "TMPDIR="+sh.Home, "EDITOR=zksh set /a theirs && echo ours >")
	resume := regexp.MustCompile(`edit --resume .*`).FindString(sh.Run("edit", "/a").Stderr)
	sh.Env = append(sh.Env, "EDITOR=true")
	p := sh.Prompt()
	for _, c := range []struct{ reply, outcome, value string }{{"n", "Nothing was changed.", "theirs"}, {"y", "Wrote version 2", "ours"}} {
		p.Type(resume + "\r")
		p.WaitForLine("Replace it? [y/N]")
		p.Type(c.reply + "\r")
		p.WaitFor(c.outcome)
		p.WaitForPrompt()
		wantOutcome(t, sh.Run("get", "/a"), 0, c.value)
	}
}

func TestAnEditWhoseReplyWasLostIsNotWrittenTwice(t *testing.T) {
	t.Parallel()
	direct := shelltest.New(t)
	direct.Must("create", "/a", "one")
	proxy := zktest.NewProxy(t, zktest.Server(t))
	sh := shelltest.At(t, proxy.Addr()+direct.Root)
	sh.Env = append(sh.Env, "TMPDIR="+sh.Home, "EDITOR=echo ours >")
	proxy.DropReply(setDataOpcode)
	lost := sh.Run("edit", "/a")
	wantOutcome(t, lost, 69, "The edit is kept")
	wantOutcome(t, sh.Pipe(regexp.MustCompile(`edit --resume .*`).FindString(lost.Stderr)), 0, "Nothing was changed")
	direct.Must("check", "/a", "1")
}

func TestEditAdmitsReplacingANodeThatWasJustMadeAgain(t *testing.T) {
	t.Parallel()
	direct := shelltest.New(t)
	// The node must be made again while the write is on its way. A slow machine needs a longer way.
	for delay := 100 * time.Millisecond; delay < 5*time.Second; delay *= 2 {
		path := fmt.Sprintf("/%d", delay)
		direct.Must("create", path, "one")
		proxy := zktest.NewProxy(t, zktest.Server(t))
		proxy.Delay(delay)
		sh := shelltest.At(t, proxy.Addr()+direct.Root)
		sh.Env = append(sh.Env, "TMPDIR="+sh.Home, "EDITOR=echo ours >")
		edit := sh.Start("edit", path)
		zktest.Eventually(t, "the write", func() bool { return proxy.Requests(setDataOpcode) == 1 })
		proxy.Mute()
		inTime := direct.Pipe(fmt.Sprintf("txn\ndelete -v 0 %s\ncreate %[1]s theirs\ncommit", path)).Status == 0
		proxy.Heal()
		if result := edit.Wait(); inTime {
			wantOutcome(t, result, 1, "Their value is lost")
			return
		}
	}
	t.Fatal("the write always arrived first")
}
