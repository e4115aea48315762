package shell

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"zksh/internal/command"
	"zksh/internal/crash"
	"zksh/internal/localfile"
	"zksh/internal/output"
	"zksh/internal/syntax"
)

// redirect is the "| COMMAND", "> FILE" or ">> FILE" that ends a typed line.
type redirect struct {
	operator string
	target   string
}

// splitRedirect returns the command's own words. The target is only ever text that the operator typed.
func (s *shell) splitRedirect(statement syntax.Statement) ([]string, *redirect, error) {
	words := statement.Texts()
	at := slices.IndexFunc(statement.Words, syntax.Word.IsRedirect)
	if at < 0 {
		return words, nil, nil
	}
	to := &redirect{operator: words[at]}
	refuse := func(message string) ([]string, *redirect, error) {
		return nil, nil, command.Refuse("Usage", "", message+"; as data, write '"+to.operator+"' in quotes")
	}
	declared := s.env.Table.Innermost(words)
	rest := words[at+1:]
	switch {
	case at == 0:
		return refuse("a command must come before " + to.operator)
	case declared != nil && declared.Child && slices.Contains(words[:at], "--"):
		return refuse(`the program after "--" cannot be redirected`)
	case to.operator == "|" && len(rest) == 0:
		return refuse("a system command must follow |")
	case to.operator == "|":
		if name := s.ownCommandIn(statement.Words[at:]); name != "" {
			failure := command.Refuse("Usage", "", "What follows | runs in the system's shell, where "+name+" is not zksh's command. Nothing was run.")
			return nil, nil, command.WithHint(failure, `Write "| zksh `+name+` …", which reaches the same ensemble.`)
		}
		to.target = strings.TrimSpace(statement.Text[statement.Words[at].End:])
	case len(rest) != 1:
		return refuse("one file name must follow " + to.operator)
	default:
		to.target = command.ExpandHome(rest[0])
	}
	return words[:at], to, nil
}

// ownCommandIn returns the first word of a stage that is a writing command of ours and no program.
// The system's shell would take set for its own, and do nothing without an error.
func (s *shell) ownCommandIn(pipeline []syntax.Word) string {
	var bare []string
	for _, word := range pipeline {
		if word.Quote == syntax.None {
			bare = append(bare, strings.ReplaceAll(word.Text, `\|`, "_"))
		} else {
			bare = append(bare, "_")
		}
	}
	for stage := range strings.SplitSeq(strings.Join(bare, " "), "|") {
		name, _, _ := strings.Cut(strings.TrimSpace(stage), " ")
		if declared := s.env.Table.Find(name); declared == nil || !declared.Writes {
			continue
		}
		if _, err := exec.LookPath(name); err != nil {
			return name
		}
	}
	return ""
}

func (s *shell) runRedirected(ctx context.Context, out output.Printer, words []string, to *redirect) error {
	if err := to.checkFile(); err != nil {
		return s.fail(out, "", err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	writer := &lateWriter{open: func() (io.WriteCloser, error) { return to.openFile(ctx) }, failed: cancel}
	if to.operator == "|" {
		readerLeft := func() { cancel(errReaderLeft) }
		if declared := s.env.Table.Innermost(words); declared != nil && (declared.Writes || declared.RunsOthers) {
			readerLeft = func() {} // "| head" must not cut writes short
		}
		env := append(os.Environ(), s.ChildEnv()...)
		writer.open = func() (io.WriteCloser, error) {
			program := exec.Command(cmp.Or(os.Getenv("SHELL"), "sh"), "-c", to.target)
			program.Env = env
			return s.startPipe(ctx, program, func() error {
				defer readerLeft()
				return program.Run()
			})
		}
	}
	out.Stdout = output.Stream{Writer: writer}
	if to.operator != "|" && !localfile.IsStream(to.target) {
		out.Stdout.Writer = redirectFile{writer, to}
	}
	outer := s.env.Redirected
	s.env.Redirected = true
	err := s.execute(ctx, out, words)
	s.env.Redirected = outer
	if closeErr := writer.finish(err == nil); closeErr != nil && err == nil {
		return s.fail(s.out, "", closeErr)
	}
	return err
}

// checkFile refuses a file that cannot be written while the command has yet to write anything, and leaves it as it was.
func (r *redirect) checkFile() error {
	info, err := os.Stat(r.target)
	flags := os.O_WRONLY
	switch {
	case r.operator == "|", localfile.IsStream(r.target): // opening a stream has effects
		return nil
	case err != nil:
		flags |= os.O_CREATE | os.O_EXCL
	}
	file, err := os.OpenFile(r.target, flags, 0o666)
	if errors.Is(err, os.ErrExist) { // a link to a file that is yet to be made
		return nil
	}
	if err != nil {
		return err
	}
	err = file.Close()
	if info == nil {
		return errors.Join(err, os.Remove(r.target))
	}
	return err
}

func (r *redirect) openFile(ctx context.Context) (io.WriteCloser, error) {
	if r.operator == ">>" {
		return localfile.Append(ctx, r.target)
	}
	return localfile.Create(ctx, r.target)
}

// lateWriter opens its target when there is something to write. So a command that fails
// leaves a file as it was, and one that asks a question still has the terminal.
type lateWriter struct {
	open func() (io.WriteCloser, error)
	// failed stops the command, which may be a watch with nobody to return the error to.
	failed func(error)

	mu     sync.Mutex
	target io.WriteCloser
	err    error
	// takenOver means that the command has opened the target for itself.
	takenOver bool
}

func (w *lateWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ensureOpen()
	if w.err != nil {
		w.failed(w.err)
		return 0, w.err
	}
	n, err := w.target.Write(p)
	if err != nil {
		w.failed(err)
	}
	return n, err
}

// Close closes the target if it has been opened.
func (w *lateWriter) Close() error { return w.finish(false) }

func (w *lateWriter) ensureOpen() {
	if w.target == nil && w.err == nil {
		w.target, w.err = w.open()
	}
}

func (w *lateWriter) finish(succeeded bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if succeeded && !w.takenOver {
		w.ensureOpen()
	}
	if w.err != nil || w.target == nil {
		return w.err
	}
	return w.target.Close()
}

// redirectFile implements command.RedirectFile.
type redirectFile struct {
	*lateWriter
	to *redirect
}

func (f redirectFile) Name() string { return f.to.target }

func (f redirectFile) TakeOver(failed func(error)) (io.WriteCloser, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.takenOver = true
	file, err := f.to.openFile(context.Background())
	if err != nil {
		return nil, err
	}
	return &lateWriter{target: file, failed: failed}, nil
}

// errReaderLeft stops a command quietly.
var errReaderLeft = command.Exit(command.StatusRefused)

// pipe feeds a system command, which has the terminal while it runs.
type pipe struct {
	input  *localfile.File
	exited chan error
}

// startPipe connects program to a pipe and the terminal, and calls run to run it.
func (s *shell) startPipe(ctx context.Context, program *exec.Cmd, run func() error) (io.WriteCloser, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	program.Stdin = reader
	program.Stdout = s.env.Stdout
	program.Stderr = s.env.Stderr
	p := &pipe{input: localfile.Wrap(ctx, writer), exited: make(chan error, 1)}
	crash.Go(func() {
		err := s.env.Terminal.Lend(run)
		reader.Close()
		p.exited <- err
	})
	return p, nil
}

// Write drops what the program no longer wants.
func (p *pipe) Write(data []byte) (int, error) {
	_, _ = p.input.Write(data)
	return len(data), nil
}

// Close waits for the program. Its exit status is its own business, as in any shell.
func (p *pipe) Close() error {
	p.input.Close()
	if err := <-p.exited; !errors.As(err, new(*exec.ExitError)) {
		return err
	}
	return nil
}
