package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"zksh/internal/await"
	"zksh/internal/command"
	"zksh/internal/localfile"
	"zksh/internal/output"
	"zksh/internal/syntax"
)

// maxSourceDepth stops a script that sources itself.
const maxSourceDepth = 16

// runPiped goes on after an error, and returns the last command's error.
func (s *shell) runPiped(stdin io.Reader) error {
	reader := syntax.NewReader(stdin)
	lostLock := s.lockGuard()
	var last error
	for {
		switch err := s.runNext(s.alive, s.out, reader, "", lostLock); {
		case err == io.EOF, errors.Is(err, command.ErrQuit):
			return cmp.Or(s.dropOpenTxn(), last)
		case err != nil && (command.Explain(err).Stops || s.alive.Err() != nil):
			return err
		default:
			last = err
		}
	}
}

// Source implements command.Host.
func (s *shell) Source(ctx context.Context, from *command.Call, file string) error {
	if s.env.Sourced == maxSourceDepth {
		return fmt.Errorf("scripts source each other more than %d deep", maxSourceDepth)
	}
	s.env.Sourced++
	defer func() { s.env.Sourced-- }()
	return s.runFile(ctx, from.Out, file)
}

func (s *shell) runFile(ctx context.Context, out output.Printer, name string) error {
	file, err := localfile.Open(ctx, name)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.RefuseTerminal(); err != nil && s.env.HasPrompt() {
		return err
	}
	return s.runScript(ctx, out, name, file)
}

// runScript stops at the first error. quit ends the script, not a prompt that sourced it.
func (s *shell) runScript(ctx context.Context, out output.Printer, name string, script io.Reader) error {
	outerWhere, outerTxn := s.where, s.env.Txn
	defer func() { s.where = outerWhere }()
	reader := syntax.NewReader(script)
	lostLock := s.lockGuard()
	var err error
	for err == nil {
		err = s.runNext(ctx, out, reader, name, lostLock)
	}
	if err == io.EOF || errors.Is(err, command.ErrQuit) {
		err = nil
	}
	if s.env.Txn != outerTxn {
		return cmp.Or(err, s.dropOpenTxn())
	}
	return err
}

// runNext reads one statement and runs it. name is the script's file name, or "" for piped input.
func (s *shell) runNext(ctx context.Context, out output.Printer, reader *syntax.Reader, name string, lostLock func() error) error {
	statement, err := await.Call(ctx, reader.Next) // a signal or a lost lock ends the wait for a pipe's next line
	err = cmp.Or(context.Cause(ctx), err)
	var malformed *syntax.Error
	if errors.As(err, &malformed) {
		statement.Line = malformed.Line
	} else if err != nil {
		return cmp.Or(lostLock(), err)
	}
	if name != "" {
		s.where = fmt.Sprintf("%s:%d", name, statement.Line)
	}
	if malformed != nil {
		if name != "" {
			err = malformed.Err
		}
		failure := command.Refuse("Syntax", "", err.Error())
		failure.Stops = malformed.Fatal
		return s.fail(out, firstWord(statement), failure)
	}
	if err := lostLock(); err != nil {
		failure := command.Explain(err)
		failure.Stops = true
		return s.fail(out, "", failure)
	}
	s.remember(statement)
	return s.execute(ctx, out, statement.Texts())
}

func firstWord(statement syntax.Statement) string {
	if len(statement.Words) == 0 {
		return ""
	}
	return statement.Words[0].Text
}

// remember numbers a command for history and redo, and returns it without its secrets.
func (s *shell) remember(statement syntax.Statement) string {
	shown := s.env.Table.Redact(statement)
	if s.env.Sourced == 0 {
		s.env.History.Add(command.HistoryEntry{Shown: shown, Text: statement.Text})
	}
	return shown
}
