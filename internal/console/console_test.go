//go:build unix

package console_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

// inBothModes runs a test with the full editor and in plain mode.
func inBothModes(t *testing.T, test func(*testing.T, session)) {
	for _, name := range []string{"xterm", "dumb"} {
		t.Run(name, func(t *testing.T) { test(t, start(t, 80, 24, "TERM="+name)) })
	}
}

func TestEventsPrintAboveTheLine(t *testing.T) {
	s := start(t, 80, 24)
	s.Type("get /x" + left + left)
	s.cursorAt(8, 0)
	s.order("event changed")
	s.shows("changed", "zk> get /x")
	s.cursorAt(8, 1)
}

func TestFloodArrivesInOrderWhileTyping(t *testing.T) {
	s := start(t, 20, 6)
	const events, line = 2000, "a line long enough to wrap"
	s.order(fmt.Sprint("flood ", events))
	for _, r := range line {
		s.Type(string(r))
	}
	var want strings.Builder
	for i := range events {
		fmt.Fprintln(&want, "event", i)
	}
	want.WriteString("zk> a line long enou\ngh to wrap")
	s.WaitFor("event 1999\nzk> a line long enou\ngh to wrap")
	if got := s.Transcript(); got != want.String() {
		t.Errorf("transcript:\n%s", got)
	}
}

func TestUnfinishedOutputKeepsItsRow(t *testing.T) {
	inBothModes(t, func(t *testing.T, s session) {
		s.Type("partial\r")
		s.shows("zk> partial", "no newline", "zk>")
	})
}

func TestStatusIsTransientAndClipped(t *testing.T) {
	s := start(t, 12, 24)
	s.Type("wait\r")
	s.WaitFor("waiting")
	s.order("status 12345678901234567890")
	s.order("event copied")
	s.shows("zk> wait", "waiting", "copied", "12345678901")
	s.order("status ")
	s.shows("zk> wait", "waiting", "copied")
}

func TestCtrlCCancelsTheLineOrTheCommand(t *testing.T) {
	inBothModes(t, func(t *testing.T, s session) {
		s.Type("half\x03")
		s.WaitFor("error: interrupted\nzk>")
		s.Type("wait\r")
		s.WaitFor("waiting")
		s.Type("dropped\r\x03")
		s.WaitFor("cancelled: context canceled")
		s.Type("alive\r")
		s.got("alive")
		if strings.Count(s.Screen(), "got ") != 1 {
			t.Errorf("typeahead from before Ctrl-C ran:\n%s", s.Screen())
		}
	})
}

func TestCtrlCTypedAheadCancelsTheCommand(t *testing.T) {
	s := start(t, 80, 24)
	s.Type("wait\r\x03")
	s.WaitFor("cancelled: context canceled")
}

func TestTypeaheadDoesNotAnswerAQuestion(t *testing.T) {
	s := start(t, 80, 24)
	s.Type("wait ask\ryes\rye")
	answerAfterTypeahead(s)
}

func TestTypeaheadDoesNotAnswerAPlainQuestion(t *testing.T) {
	s := start(t, 80, 24, "TERM=dumb")
	s.Type("wait ask\r")
	s.WaitFor("waiting")
	s.Type("yes\rye")
	s.WaitFor("yes\nye")
	answerAfterTypeahead(s)
}

func answerAfterTypeahead(s session) {
	s.t.Helper()
	s.WaitFor("waiting")
	s.order("proceed")
	s.WaitFor("sure?")
	s.Type("no\r")
	s.WaitFor(`answer "no" <nil>`)
	s.got("yes")
	s.WaitFor("\"\nzk> ye")
	s.Type("t\r")
	s.got("yet")
}

func TestPasteUnderWayDoesNotAnswerAQuestion(t *testing.T) {
	s := start(t, 80, 24)
	s.Type("\x1b[200~wait ask\r")
	s.order("proceed")
	s.WaitFor("sure?")
	s.Type("yes\r\x1b[201~no\r")
	s.WaitFor(`answer "no" <nil>`)
	s.got("yes")
}

func TestSecret(t *testing.T) {
	inBothModes(t, func(t *testing.T, s session) {
		s.Type("secret\r")
		s.WaitFor("password:")
		s.Type("hunter3\x7f2\r")
		s.shows("zk> secret", "password:", `answer "hunter2" <nil>`, "zk>")
		s.Type("secret\r")
		s.WaitFor("zk> secret\npassword:\nanswer \"hunter2\" <nil>\nzk> secret\npassword:")
		s.Type("x\x03")
		s.WaitFor("answer \"\" context canceled\nzk>")
		s.Type("next\r")
		s.got("next")
	})
}

func TestLend(t *testing.T) {
	inBothModes(t, func(t *testing.T, s session) {
		s.Type(`lend echo ready; read x; echo "read $x"` + "\r")
		s.WaitFor("\nready")
		if !s.Restored() {
			t.Error("the child got a raw terminal")
		}
		s.Type("mine\r")
		s.WaitFor("ready\nmine\nread mine\nheld\nchild: <nil> command: <nil>\nzk>")
	})
}

func TestCtrlCInAChildSparesTheShell(t *testing.T) {
	s := start(t, 80, 24)
	s.Type("lend echo ready; read x\r")
	s.WaitFor("\nready")
	s.Type("\x03")
	s.WaitFor("^C\nheld\nchild: signal: interrupt command: <nil>\nzk>")
}

func TestCtrlZWithoutJobControlCarriesOn(t *testing.T) {
	s := start(t, 80, 24)
	released := make(chan struct{}, 1)
	s.OnOutput(func(output []byte) {
		if strings.Contains(string(output), "\x1b[?2004l") {
			released <- struct{}{}
		}
	})
	s.Type("one\x1a")
	s.WaitUntil(func(string) bool { return len(released) > 0 && s.CursorLine() == "zk> one" })
	s.Type("two\r")
	s.got("onetwo")
}

func TestTerminalIsRestored(t *testing.T) {
	for name, test := range map[string]struct {
		end   func(session)
		shown string
		code  int
	}{
		"ctrl-d":  {func(s session) { s.Type("\x04") }, "\nend: EOF", 0},
		"sigterm": {func(s session) { s.Signal(syscall.SIGTERM) }, "\nend: context canceled", 0},
		"sighup":  {func(s session) { s.Signal(syscall.SIGHUP) }, "\nend: context canceled", 0},
		"panic":   {func(s session) { s.order("panic") }, "\npanic: on purpose", 2},
		"sigterm in search": {func(s session) {
			s.Type("\x12get")
			s.WaitFor("gamma")
			s.Signal(syscall.SIGTERM)
		}, "\nend: context canceled", 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, 80, 60)
			if s.Restored() {
				t.Fatal("the terminal is not raw at the prompt")
			}
			test.end(s)
			if code := s.Wait(); code != test.code || !s.Restored() || !strings.Contains(s.Transcript(), test.shown) {
				t.Errorf("exit code %d, restored %v:\n%s", code, s.Restored(), s.Transcript())
			}
		})
	}
}

func TestHangUpEndsTheProgram(t *testing.T) {
	inBothModes(t, func(t *testing.T, s session) {
		s.HangUp()
		if code := s.Wait(); code != 0 {
			t.Errorf("exit code %d", code)
		}
	})
}

func TestPlainMode(t *testing.T) {
	s := start(t, 80, 24, "TERM=dumb")
	if !s.Restored() {
		t.Error("plain mode changed the terminal")
	}
	s.order("status hidden")
	s.order("event changed")
	s.shows("zk>", "changed", "zk>")
	s.Type("one\r")
	s.shows("zk>", "changed", "zk> one", `got "one"`, "zk>")
	s.Type("\x04")
	s.WaitFor("zk>\nend: EOF")
}
