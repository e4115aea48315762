package shell

import (
	"context"
	"errors"
	"io"
	"syscall"

	"zksh/completion"
	"zksh/internal/command"
	"zksh/internal/console"
	"zksh/internal/history"
	"zksh/internal/output"
	"zksh/internal/syntax"
)

// prompt is what only the interactive form has.
type prompt struct {
	console   *console.Console
	completer *completion.Completer
	history   *history.File
	// unsaved means that the history's failure has been mentioned.
	unsaved bool
	// lostLock fails once a lock has been lost during the paste that is running. It is nil outside one.
	lostLock func() error
}

// openPrompt takes over the terminal, and sends all that is printed on it through the console.
func (s *shell) openPrompt() {
	p := &prompt{history: new(history.File)}
	options := console.Options{In: s.env.Stdin, Out: s.env.Stdout, AppendOnly: s.env.ZkCli, Color: s.out.Stdout.Color}
	if !s.out.Stdout.Terminal {
		// Whatever reads stdout may print on this terminal too, behind the editor's back.
		options.Out = s.env.Stderr
		options.Plain = true
		options.Color = s.out.Stderr.Color
	}
	p.console = console.Open(options)
	p.completer = completion.New(s.env, p.console.Refresh)
	p.completer.History = func() ([]history.Entry, history.Place) { return p.history.Entries(), s.historyPlace() }
	p.completer.ReadsOnlyOnTab = s.options.trace // the trace is to show the commands' requests
	for _, stream := range []*output.Stream{&s.out.Stdout, &s.out.Stderr} {
		if stream.Terminal {
			stream.Writer = p.console
		}
	}
	s.prompt = p
	s.env.Terminal = p.console
	s.env.Stdin = nil

	path, err := history.StatePath("history")
	if err == nil {
		p.history, err = history.Load(path)
	}
	s.noteUnsaved(err)
	s.env.History.Saved = p.history.Entries
}

// endOnCtrlC lets Ctrl-C end a slow start. The console has the keys by then, so the terminal sends no signal.
func (s *shell) endOnCtrlC() (stop func()) {
	if s.prompt == nil {
		return func() {}
	}
	keys, release := s.prompt.console.Interruptible(context.Background())
	forget := context.AfterFunc(keys, func() { s.end(killedBy(syscall.SIGINT)) })
	return func() {
		forget()
		release()
	}
}

func (s *shell) refreshPrompt() {
	if s.prompt != nil {
		s.prompt.console.Refresh()
	}
}

// runPrompt ends with status 0 when the operator leaves, whatever the last command did.
// In zkCli mode it ends with the last command's status, as zkCli does.
func (s *shell) runPrompt() error {
	if !s.env.ZkCli {
		s.out.InfoToStderr(output.Faint, `Type "help" for the commands. Tab completes; Ctrl-D leaves.`)
	}
	var last error
	for {
		statement, err := s.readTyped()
		switch {
		case errors.Is(err, io.EOF), s.alive.Err() != nil:
			err = command.ErrQuit
		case errors.Is(err, console.ErrInterrupted), err == nil && len(statement.Words) == 0:
			continue
		case err != nil:
			failure := command.Refuse("Syntax", "", err.Error())
			failure.Stops = len(statement.Words) == 0 // past a limit, so it is unknown what the line was
			err = s.fail(s.out, firstWord(statement), failure)
		default:
			err = s.runTyped(statement)
		}
		if errors.Is(err, command.ErrQuit) {
			if err := s.dropOpenTxn(); err != nil {
				s.out.WarnToStderr(err.Error())
			}
			return last
		}
		if s.env.ZkCli {
			last = err
		} else {
			s.checkPaste(err)
		}
	}
}

// checkPaste follows a line that ended with err. It stops a paste where piped input would stop.
func (s *shell) checkPaste(err error) {
	p := s.prompt
	stops := err != nil && command.Explain(err).Stops
	lockIsLost := p.lostLock != nil && p.lostLock() != nil
	if (stops || lockIsLost) && p.console.DropPaste() {
		reason := "it may rely on the line that failed"
		if !stops {
			reason = "a lock has been lost"
		}
		s.out.WarnToStderr("The rest of the paste was not run: " + reason + ".")
	}
	if !p.console.InPaste() {
		p.lostLock = nil
	}
}

// readTyped reads a line, and further ones while a quote is open.
func (s *shell) readTyped() (syntax.Statement, error) {
	var lines syntax.Lines
	p := s.prompt
	asked := console.Prompt{Prefix: s.prefix, Complete: p.completer.Complete, History: p.history.Lines(), Edit: s.editLine}
	if !s.env.ZkCli {
		asked.Advise = p.completer.Advise
	}
	for {
		line, err := p.console.ReadLine(s.alive, asked)
		p.completer.Forget()
		if errors.Is(err, io.EOF) && lines.Pending() {
			err = syntax.ErrIncomplete
		}
		if err != nil {
			return syntax.Statement{}, err
		}
		statement, err := lines.Add(line)
		if !errors.Is(err, syntax.ErrIncomplete) {
			if len(statement.Words) > 0 {
				s.saveToHistory(s.remember(statement))
			}
			return statement, err
		}
		asked = console.Labelled("> ")
	}
}

// runTyped runs a command that Ctrl-C cancels.
func (s *shell) runTyped(statement syntax.Statement) error {
	if s.prompt.lostLock == nil && s.prompt.console.InPaste() {
		s.prompt.lostLock = s.lockGuard()
	}
	ctx, stop := s.prompt.console.Interruptible(s.alive)
	defer stop()
	return s.runLine(ctx, s.out, statement)
}

// runLine runs a line that was typed, and so may end in a redirection.
func (s *shell) runLine(ctx context.Context, out output.Printer, statement syntax.Statement) error {
	if s.env.ZkCli { // to zkCli, | and > are data
		return s.execute(ctx, out, statement.Texts())
	}
	outer := s.env.TypedWords
	s.env.TypedWords = statement.Words
	defer func() { s.env.TypedWords = outer }()
	words, target, err := s.splitRedirect(statement)
	switch {
	case err != nil:
		return s.fail(out, "", err)
	case target != nil:
		return s.runRedirected(ctx, out, words, target)
	}
	return s.execute(ctx, out, words)
}
