// Package console owns the terminal: it edits lines with go-prompt, prints
// output above the line being typed, and lends the terminal to child programs and full-screen views.
package console

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/term"

	"zksh/internal/crash"
	"zksh/internal/output"
)

// maxLineBytes is a variable so that tests can reach it quickly.
var maxLineBytes = 100 << 20

var (
	// ErrInterrupted reports Ctrl-C on the line.
	ErrInterrupted = errors.New("interrupted")
	// ErrLineTooLong is wrapped by the error for a line that was discarded whole.
	// The console stays usable.
	ErrLineTooLong = errors.New("line too long")
)

// Options configures Open.
type Options struct {
	// In must be a terminal.
	In, Out *os.File
	// Plain leaves editing to the terminal driver, even where the console could do it.
	Plain bool
	// AppendOnly prints the prefix once and then only what is typed, for as long as the line just grows.
	// A program that waits for prompts, as expect does, would count each repaint as a new one.
	// It also leaves out the keys and the wide menu that such a program does not expect.
	AppendOnly bool
	// Color turns on the colours of the line and the menu.
	Color bool
}

// Prompt describes one line to read. Only Prefix must be set. The functions run
// on the goroutine that calls ReadLine, with none of the screen's locks held.
type Prompt struct {
	// Prefix gives the text before the line.
	Prefix func() output.Line
	// Complete is given the text on each side of the cursor, and must not block.
	Complete func(before, after string) Completion
	// Advise is like Complete, but is called before each paint.
	Advise func(before, after string) Advice
	// History has earlier lines, oldest first.
	History []string
	// Edit lets the user change the line in another program, for Ctrl-X Ctrl-E.
	Edit func(line string) (string, error)
}

// Labelled is a prompt with nothing but a fixed prefix.
func Labelled(prefix string) Prompt {
	return Prompt{Prefix: func() output.Line { return shown(output.Normal, prefix) }}
}

type request struct {
	Prompt
	// question keeps typeahead from being taken as the line.
	question bool
	secret   bool
}

// Console is the only owner of the screen while it is open.
type Console struct {
	screen *screen
	tty    *tty
	keys   *keyQueue
	input  rawReader
	// plain reads the lines in plain mode, where engine is nil.
	plain  plainReader
	engine *engine
	// clipboard holds the latest cut. It lasts from one line to the next.
	clipboard string

	open      context.Context
	markClose context.CancelFunc
	refreshes chan struct{}
	suspends  chan struct{}
	sigints   chan os.Signal

	reading   sync.Mutex
	lending   sync.Mutex
	ownership sync.Mutex // orders acquire, release and Close
	// lent is set, under ownership, while another program has the terminal.
	lent   bool
	window atomic.Pointer[Window]
}

// Open takes over the terminal. Where it cannot, lines are read in a plain
// mode that leaves editing to the terminal driver.
func Open(options Options) *Console {
	c := &Console{
		screen:    newScreen(options),
		tty:       &tty{fd: int(options.In.Fd()), source: newSource(options.In)},
		keys:      &keyQueue{arrived: make(chan struct{}, 1)},
		refreshes: make(chan struct{}, 1),
		suspends:  make(chan struct{}, 1),
		sigints:   make(chan os.Signal, 1),
	}
	c.open, c.markClose = context.WithCancel(context.Background())
	crash.OnPanic(func() {
		if w := c.window.Load(); w != nil && w.shown.Swap(false) {
			_, _ = options.Out.WriteString(hideWindow)
		}
		if c.tty.restore() && !c.screen.plain {
			_, _ = options.Out.WriteString(pasteModeOff + "\n")
		}
	})
	c.screen.plain = options.Plain || !canEdit(options.Out) || c.tty.makeRaw() != nil
	c.input = rawReader{console: c}
	c.plain = plainReader{console: c}
	if !c.screen.plain {
		c.engine = startEngine()
	}
	c.watchSignals()
	_ = c.input.acquire() // cannot fail: raw mode, where it is used, is already on
	c.screen.resume(false)
	return c
}

func canEdit(out *os.File) bool {
	name := os.Getenv("TERM")
	return name != "" && name != "dumb" && term.IsTerminal(int(out.Fd())) && hasControllingTerminal()
}

// ReadLine reads a command line. It returns io.EOF for Ctrl-D on an empty line
// or a hang-up, ErrInterrupted for Ctrl-C, and ctx's error when that is done.
func (c *Console) ReadLine(ctx context.Context, prompt Prompt) (string, error) {
	return c.read(ctx, request{Prompt: prompt})
}

// Ask reads the answer to a question. What was typed earlier is kept for the prompt.
// Ctrl-C and Ctrl-D give context.Canceled, and Ctrl-C also cancels the command that asks.
func (c *Console) Ask(ctx context.Context, question string) (string, error) {
	return c.ask(ctx, question, false)
}

// Secret is Ask without echo.
func (c *Console) Secret(ctx context.Context, question string) (string, error) {
	return c.ask(ctx, question, true)
}

func (c *Console) ask(ctx context.Context, question string, secret bool) (string, error) {
	lastLine := strings.LastIndexByte(question, '\n') + 1
	if _, err := io.WriteString(c, question[:lastLine]); err != nil {
		return "", err
	}
	answer, err := c.read(ctx, request{Prompt: Labelled(question[lastLine:]), question: true, secret: secret})
	if err == ErrInterrupted || err == io.EOF {
		return "", context.Canceled
	}
	return answer, err
}

func (c *Console) read(ctx context.Context, req request) (string, error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	if c.open.Err() != nil {
		return "", io.EOF
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.open, func() { cancel(io.EOF) })()
	if req.question || c.screen.plain { // otherwise the editor gets Ctrl-C as a key
		defer c.keys.onInterrupt(func() { cancel(ErrInterrupted) })()
	}

	c.screen.flush()
	readLine := c.editLine
	if c.screen.plain {
		readLine = c.plain.readLine
	}
	text, err := readLine(ctx, req)
	switch cause := context.Cause(ctx); {
	case err == nil:
		return text, nil
	case cause == ErrInterrupted || cause == io.EOF:
		return "", cause
	}
	return "", cmp.Or(ctx.Err(), err)
}

func (c *Console) editLine(ctx context.Context, req request) (string, error) {
	if req.question {
		c.whileOpen(func() { c.input.readPending() })
		defer c.keys.setAside()()
	}
	e := editor{Console: c, request: req}
	return e.run(ctx)
}

// Interruptible wraps one command: Ctrl-C cancels the returned context. The caller must call the cancel function.
func (c *Console) Interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	forget := c.keys.onInterrupt(cancel)
	return ctx, func() {
		forget()
		cancel()
	}
}

// Write prints above the prompt. Any goroutine may call it. It never waits for
// a program that has the terminal: output is held meanwhile, up to maxHeldBytes.
func (c *Console) Write(p []byte) (int, error) {
	return c.screen.write(p)
}

// Status shows a transient line below the output, until it is given "" or the
// next line has been read. Plain mode and AppendOnly show nothing.
func (c *Console) Status(line string) {
	c.screen.setStatus(line)
}

// Refresh reports that the prefix or the completions changed. It never blocks.
func (c *Console) Refresh() {
	notify(c.refreshes)
}

// Close prints what is pending and restores the terminal. Later writes go
// straight through, and reads return io.EOF.
func (c *Console) Close() {
	c.ownership.Lock()
	defer c.ownership.Unlock()
	if c.open.Err() != nil {
		return
	}
	c.markClose()
	signal.Stop(c.sigints)
	c.hideWindow()
	c.screen.close()
	c.input.release()
	crash.Go(func() {
		c.reading.Lock() // a read on another goroutine may still be ending
		defer c.reading.Unlock()
		if c.engine != nil {
			c.engine.stop()
		}
		c.tty.source.close()
	})
}

// notify leaves one wake-up in a channel of capacity one.
func notify(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
