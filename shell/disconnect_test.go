//go:build unix

package shell

import (
	"context"
	"io"
	"testing"

	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/session"
	"zksh/internal/testkit/zktest"
	"zksh/watchview"
)

// connectedShell is a shell inside the test's process, so that the test can see its connections.
func connectedShell(t *testing.T) *shell {
	s := &shell{view: watchview.New(), env: new(command.Env)}
	s.alive, s.end = context.WithCancelCause(t.Context())
	s.running = s.alive
	s.announcer = &announcer{out: output.Printer{Stderr: output.Stream{Writer: io.Discard}}}
	var err error
	if s.options, err = parseOptions([]string{"-server", zktest.Server(t)}); err != nil {
		t.Fatal(err)
	}
	if err := s.Connect(""); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Disconnect)
	return s
}

func TestAStuckTaskStaysWithItsConnection(t *testing.T) {
	t.Parallel()
	s := connectedShell(t)
	stuck := s.env.Connection().Tasks.Start()
	defer stuck()
	if err := s.Connect(""); err != nil {
		t.Fatal(err)
	}
	done := s.env.Connection().Tasks.Start()
	go done()
	if !waitBriefly(func() { <-s.env.Connection().Tasks.Idle() }) {
		t.Error("the new connection waits for a task of the old one")
	}
}

// Shutdown stops waiting for a stuck command, which may then resume in the middle of it.
func TestACommandThatResumesDuringShutdownLeavesNoSession(t *testing.T) {
	t.Parallel()
	for range 10 {
		s := connectedShell(t)
		s.running = t.Context() // as if it had passed its last check before the shell ended
		resumed := make(chan struct{})
		go func() {
			defer close(resumed)
			_ = s.Connect("") // it may come before the end, or after it
			s.env.Connection().Tasks.Start()()
		}()
		s.end(nil)
		s.closeConnection()
		<-resumed
		if state := s.env.Session().Status().State; state != session.Closed {
			t.Fatalf("a session is %v after shutdown", state)
		}
	}
}
