package shell

import (
	"context"
	"errors"
	"fmt"

	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/syntax"
)

// reported wraps a failure that has been printed, so that outer commands such as source do not print it again.
type reported struct{ *command.Failure }

func (r reported) Unwrap() error { return r.Failure }

func wasReported(err error) bool { return errors.As(err, new(reported)) }

// Run implements command.Host.
func (s *shell) Run(ctx context.Context, from *command.Call, words []string) error {
	return s.execute(ctx, from.Out, words)
}

// Replay implements command.Host.
func (s *shell) Replay(ctx context.Context, from *command.Call, line syntax.Statement) error {
	if s.env.HasPrompt() {
		return s.runLine(ctx, from.Out, line)
	}
	return s.Run(ctx, from, line.Texts())
}

// execute runs one command and prints its error.
func (s *shell) execute(ctx context.Context, out output.Printer, words []string) error {
	declared, err := s.env.Table.Lookup(words[0])
	if err != nil {
		return s.fail(out, words[0], err)
	}
	call, err := s.env.NewCall(declared, out, words[1:])
	if err == nil {
		err = s.runCall(ctx, call)
	}
	if s.env.ZkCli && errors.Is(err, command.ErrQuit) && s.env.Sourced == 0 {
		s.Disconnect() // for its Closed event, which the end of input does not give
	}
	s.announcer.flush()
	if err != nil && !errors.Is(err, command.ErrQuit) {
		err = s.fail(call.Out, words[0], s.asPluginFailure(words, err))
	}
	if !s.env.AtPrompt() {
		s.env.Watches().Flush(ctx)
		s.view.Flush()
	}
	return err
}

// fail prints the error of the named command, fails an open transaction, and says whether a script must stop.
func (s *shell) fail(out output.Printer, name string, err error) error {
	if s.env.Txn != nil {
		s.env.Txn.Failed = true
	}
	if wasReported(err) {
		return err
	}
	failure := command.Explain(err)
	// A mistyped name counts too: the later lines rely on the command that was meant.
	if s.env.Table.StopsOnError(name) {
		failure.Stops = true
	}
	failure.Where = s.where
	if failure.Message == "" && s.where != "" && s.alive.Err() == nil {
		failure.Name, failure.Message = "Failed", fmt.Sprintf("%s ended with status %d", name, failure.Status)
	}
	if failure.Message != "" {
		out.ToStderr(failure)
	}
	return reported{failure}
}

// dropOpenTxn drops a transaction that its script left open.
func (s *shell) dropOpenTxn() error {
	if s.env.Txn == nil {
		return nil
	}
	s.env.Txn = nil
	failure := command.Refuse("Uncommitted", "", "The transaction was not committed; none of its steps was written.")
	failure.Stops = true // the lines after a source may have been meant as its steps
	return failure
}
