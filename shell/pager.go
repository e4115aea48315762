package shell

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"zksh/commands"
	"zksh/internal/command"
	"zksh/internal/crash"
	"zksh/internal/lazy"
	"zksh/internal/output"
)

// maxKeptForPager is more than a pipe holds, so a pager that has taken this much has started.
const maxKeptForPager = 2 << 20

// errPagerQuit stops a command whose reader has left, as a closed pipe would.
var errPagerQuit = killedBy(syscall.SIGPIPE)

// pages reports whether the call's output may go through $PAGER. Quitting a pager stops the
// command, and messages wait while it runs, so only commands that read and then end do.
func (s *shell) pages(call *command.Call) bool {
	program := strings.TrimSpace(os.Getenv("PAGER"))
	if program == "" || program == "cat" || os.Getenv("TERM") == "dumb" {
		return false
	}
	isOutermost := s.running == s.alive
	typed := isOutermost && (s.env.AtPrompt() || s.env.IsOneCommand())
	hasKeyboard := s.env.ChildStdin != nil && isTerminal(s.env.ChildStdin)
	if !typed || !hasKeyboard || !call.Out.Readable() {
		return false
	}
	if !call.Has("help") && !readsAndEnds(call) {
		return false
	}
	locks := s.env.Locks()
	return locks == nil || len(locks.Claims()) == 0 // the loss of a lock must show at once
}

func readsAndEnds(call *command.Call) bool {
	c := call.Command
	if call.Writes() || c.RunsOthers || c.Child || c.FullScreen || c.Family == command.Watches {
		return false
	}
	// Another command's -w matches whole words.
	isWatchFlag := func(flag command.Flag) bool { return flag.Short == "w" && flag.Needs != 0 }
	watchesOnce := call.Has("w") && slices.ContainsFunc(c.Flags, isWatchFlag)
	return !watchesOnce && !call.Has("W")
}

// runCall runs a call, through the pager if it is one for that.
func (s *shell) runCall(ctx context.Context, call *command.Call) error {
	outer := s.running
	out := call.Out
	defer func() { s.running = outer }()
	if !s.pages(call) {
		s.running = ctx
		return commands.RunEach(ctx, call)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	p := &pager{shell: s, out: out, stop: cancel}
	p.width, p.rowsLeft, _ = term.GetSize(int(s.env.Stdout.Fd()))
	s.running = ctx
	call.Out.Stdout.Writer = p
	err := commands.RunEach(ctx, call)
	p.close()
	call.Out = out
	if errors.Is(err, context.Canceled) && context.Cause(ctx) == errPagerQuit {
		return errPagerQuit
	}
	return err
}

// pager prints results at once for as long as they fit the window, and then gives all of them to $PAGER.
type pager struct {
	shell           *shell
	out             output.Printer
	stop            context.CancelCauseFunc
	width, rowsLeft int

	mu sync.Mutex
	// kept is all the output, until the program has shown that it runs. The first printed bytes went to the terminal.
	kept    []byte
	printed int
	program io.WriteCloser
	// failure gets a value if the program fails. After that, direct is set.
	failure chan error
	direct  bool
}

func (p *pager) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.direct || p.width <= 0:
		return p.out.Stdout.Writer.Write(data)
	case p.program != nil:
		if p.kept != nil {
			p.kept = append(p.kept, data...)
		}
		_, _ = p.program.Write(data) // it drops what the program no longer wants
	case p.fits(data):
		p.kept = append(p.kept, data...)
		p.printed = len(p.kept)
		return p.out.Stdout.Writer.Write(data)
	default:
		p.kept = append(p.kept, data...)
		p.start()
	}
	p.recoverOutput()
	if len(p.kept) > maxKeptForPager {
		p.kept, p.printed = nil, 0
	}
	return len(data), nil
}

// fits counts the rows that data takes, and leaves one for the prompt.
func (p *pager) fits(data []byte) bool {
	const maxBytesPerCell = 16
	if len(data) > maxBytesPerCell*p.width*p.rowsLeft {
		return false
	}
	for line := range bytes.Lines(data) {
		p.rowsLeft -= max((ansi.StringWidthWc(string(line))+p.width-1)/p.width, 1)
	}
	return p.rowsLeft > 0
}

var plainCommand = lazy.Regexp(`^\s*[\w/.~-]+( [^|&;\n]*)?$`)

func (p *pager) start() {
	s := p.shell
	line := os.Getenv("PAGER")
	// Ctrl-C must not end a shell that stands between us and the pager, or two programs would share the terminal.
	script := "trap : INT QUIT; " + line
	if plainCommand().MatchString(line) {
		script = "exec " + line
	}
	program := exec.CommandContext(s.alive, "sh", "-c", script)
	program.Cancel = func() error { return program.Process.Signal(syscall.SIGTERM) }
	program.Env = append(os.Environ(), "LESS=-R "+cmp.Or(os.Getenv("LESS"), "-FX")) // R passes colours on

	p.failure = make(chan error, 1)
	var err error
	p.program, err = s.startPipe(s.alive, program, func() error { return p.run(program) })
	if err != nil {
		p.failure <- err
		return
	}
	_, _ = p.program.Write(p.kept)
}

// run runs the pager, which has the keyboard's signals to itself.
func (p *pager) run(program *exec.Cmd) error {
	s := p.shell
	if terminal, batch := s.env.Terminal.(*batchTerminal); batch {
		defer terminal.hold()()
	}
	signals, restore := s.DivertSignals()
	defer restore()
	exited := make(chan error, 1)
	crash.Go(func() { exited <- program.Run() })
	interrupted := false
	for {
		select {
		case received := <-signals:
			interrupted = true
			if received != syscall.SIGINT && received != syscall.SIGQUIT {
				s.end(killedBy(received.(syscall.Signal)))
			}
		case err := <-exited:
			exit, ran := errors.AsType[*exec.ExitError](err)
			wasKilled := ran && !exit.Exited()
			if err == nil || interrupted || wasKilled {
				p.stop(errPagerQuit)
			} else {
				p.failure <- err
			}
			return nil
		}
	}
}

// recoverOutput prints what a pager that has failed was given.
func (p *pager) recoverOutput() {
	select {
	case err := <-p.failure:
		p.closeProgram()
		_, _ = p.out.Stdout.Writer.Write(p.kept[p.printed:]) // a terminal that has gone ends the shell
		message := fmt.Sprintf("The pager %q failed (%v), so the output is printed without it.", os.Getenv("PAGER"), err)
		if p.kept == nil {
			message += " What it had already been given is left out."
		}
		p.out.WarnToStderr(message)
		p.kept = nil
		p.direct = true
	default:
	}
}

func (p *pager) closeProgram() {
	if p.program != nil {
		_ = p.program.Close() // a lost terminal shows as a hang-up at the next read
		p.program = nil
	}
}

// close waits until the operator has left the pager.
func (p *pager) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeProgram()
	p.recoverOutput()
	p.direct = true
}
