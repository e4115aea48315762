// Package shell is the zksh program: launch options, the prompt, one command, and scripts.
package shell

import (
	"context"
	"errors"
	"flag"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"zksh/commands"
	"zksh/internal/command"
	"zksh/internal/crash"
	"zksh/internal/output"
	"zksh/watchview"
)

// stopTimeout is how long a command may take to stop once the shell is ending.
// One that is stuck on a stalled reader must not keep the session open.
const stopTimeout = 3 * time.Second

// shell is one run of the program.
type shell struct {
	options options
	// target is what the current connection was opened to.
	target target
	// switching is held while a connection is opened or closed. Shutdown may close one beside a stuck command.
	switching    sync.Mutex
	usedProfiles []usedProfile

	env  *command.Env
	out  output.Printer
	view *watchview.View

	// alive is cancelled when the shell must end. Its cause is a Failure that holds the exit status.
	alive context.Context
	end   context.CancelCauseFunc
	// running is the context of the running command, which Ctrl-C cancels, and otherwise alive.
	running context.Context

	announcer *announcer
	// diverted is the channel of a command that handles signals itself, or nil.
	diverted atomic.Pointer[chan os.Signal]
	// prompt is nil unless commands are typed on a terminal.
	prompt *prompt
	zkCli  zkCliOutput

	// where is the FILE:LINE of the script's running command.
	where string
}

// RunAs runs zksh under the program's name, which may be zkCli's or Kafka's, and returns its exit status.
// It handles the process's signals while it runs.
func RunAs(program string, args []string, stdin, stdout, stderr *os.File) int {
	defer crash.Guard()
	s := &shell{view: watchview.New()}
	s.alive, s.end = context.WithCancelCause(context.Background())
	defer s.end(nil)
	s.running = s.alive
	s.env = &command.Env{
		Table: commands.Table(), Host: s,
		// Until a form is chosen there is no prompt.
		Input:   command.Input{Form: command.OneCommand, StdinIsTerminal: isTerminal(stdin)},
		Streams: command.Streams{Stdin: stdin, ChildStdin: stdin, Stdout: stdout, Stderr: stderr, Refresh: s.refreshPrompt, Events: s.view.Sink},
	}

	var err error
	s.options, err = parseOptionsAs(program, args)
	s.env.ZkCli = s.options.zkCli
	s.env.SetDirectory(s.options.firstDirectory())
	s.useStandardStreams()
	switch {
	case errors.Is(err, flag.ErrHelp):
		return s.statusOf(s.out.ToStdout(usage{s.env.Table}))
	case err != nil:
		return s.statusOf(s.asPluginFailure(args, command.Refuse("Usage", "", err.Error())))
	case s.options.version:
		return s.statusOf(s.out.ToStdout(commands.ThisBuild()))
	}
	if len(s.options.words) > 0 {
		if found, err := s.runTool(s.options.words[0], s.options.words[1:]); found {
			return s.statusOf(err)
		}
	}
	if err := checkOptionPlace(s.env.Table, s.options.words); err != nil {
		return s.statusOf(s.asPluginFailure(args, err))
	}
	return s.statusOf(s.asPluginFailure(s.options.words, s.serve()))
}

// serve opens what the shell needs, runs the chosen form, and closes everything in the opposite order.
func (s *shell) serve() error {
	form := s.chooseForm()
	defer s.handleSignals()()
	if s.env.HasPrompt() {
		s.openPrompt()
		s.env.Console = s.prompt.console
		defer s.prompt.console.Close()
	}
	s.env.Background = s.out
	s.env.PermanentWatches = s.options.permanent
	s.announcer = &announcer{out: s.out}
	defer s.announcer.close()

	started := s.endOnCtrlC()
	closeSandbox, err := s.openSandbox()
	if err != nil {
		return err
	}
	defer closeSandbox()
	defer s.flushZkCliEvents()
	if err := s.connectFirst(); err != nil {
		return err
	}
	defer s.closeConnection()
	started()

	finished := make(chan error, 1)
	crash.Go(func() { finished <- form() })
	select {
	case err = <-finished:
	case <-s.alive.Done():
		select {
		case err = <-finished:
		case <-time.After(stopTimeout):
		}
	}
	if cause := context.Cause(s.alive); cause != nil && !(wasReported(err) && sameStatus(err, cause)) {
		return cause
	}
	if err == nil {
		return s.incompleteFiles()
	}
	return err
}

func sameStatus(a, b error) bool { return command.Explain(a).Status == command.Explain(b).Status }

func (s *shell) chooseForm() func() error {
	env := s.env
	stdin := env.Stdin
	switch script := s.options.script; {
	case s.startsInView():
		env.Form = command.Prompt
		return s.runView
	case len(s.options.words) > 0:
		env.Form = command.OneCommand
		return s.runOneCommand
	case script == "-":
		env.Form = command.Script
		env.Stdin, env.ChildStdin = nil, nil
		return func() error { return s.runScript(s.alive, s.out, "stdin", stdin) }
	case script != "":
		env.Form = command.Script
		return func() error { return s.runFile(s.alive, s.out, script) }
	case env.StdinIsTerminal:
		env.Form = command.Prompt
		return s.runPrompt
	}
	env.Form = command.Piped
	env.Stdin, env.ChildStdin = nil, nil
	return func() error { return s.runPiped(stdin) }
}

// runOneCommand keeps running for as long as the command's permanent watches do.
func (s *shell) runOneCommand() error {
	if err := s.execute(s.alive, s.out, s.options.words); err != nil && !errors.Is(err, command.ErrQuit) {
		return err
	}
	if err := s.dropOpenTxn(); err != nil {
		return err
	}
	for _, w := range s.env.Watches().List() {
		if !w.Permanent {
			continue
		}
		select {
		case <-w.Done():
			if err := w.Err(); err != nil {
				return command.Exit(command.Explain(err).Status) // the error was already printed
			}
		case <-s.alive.Done():
		}
	}
	return nil
}

// statusOf prints an error that has not been printed yet, and returns its exit status.
func (s *shell) statusOf(err error) int {
	if err == nil {
		return 0
	}
	failure := command.Explain(err)
	if !wasReported(err) && failure.Message != "" {
		s.out.ToStderr(failure)
	}
	return failure.Status
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
