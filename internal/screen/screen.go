// Package screen holds the full-screen views. Bubble Tea runs their event loop and draws them, on a
// window that the console lends. The console keeps the keyboard, the terminal's modes and the signals.
package screen

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"zksh/internal/await"
	"zksh/internal/command"
	"zksh/internal/console"
	"zksh/internal/crash"
	"zksh/internal/output"
)

// framesPerSecond is the most that Bubble Tea allows. It draws only when something has changed.
const framesPerSecond = 120

// view is what differs between the screens. All its methods run on the event loop, and must not wait.
type view interface {
	// start is called once, before the rest.
	start(*frame)
	// press is given each key that the frame does not use itself.
	press(keyPress)
	// title is the left end of the top row.
	title() line
	// draw returns the rows between the title and the footer. The frame clips and pads them.
	draw(width, height int) []line
	keys() []binding
}

// keyPress is one character, or a name such as "up", "enter" or "pgdown".
type keyPress string

// binding describes a key for the list that ? shows, and for the footer if it has a hint.
type binding struct {
	keys, hint, help string
}

// Available reports whether the call can show a full screen.
func Available(call *command.Call) bool {
	return call.Console != nil && call.Console.HasWindow() && call.AtPrompt() && !call.Redirected && call.Out.Readable()
}

// show runs a view until the operator leaves it. When it returns, the view's goroutines have ended.
func show(ctx context.Context, call *command.Call, v view) error {
	window, err := call.Console.OpenWindow()
	if err != nil {
		return err
	}
	defer window.Close()

	f := &frame{call: call, view: v, window: window, color: call.Out.Stdout.Color, wantKey: make(chan struct{}, 1)}
	f.width, f.height = window.Size()
	f.ctx, f.cancel = context.WithCancel(ctx)
	f.program = tea.NewProgram(f,
		tea.WithInput(nil), tea.WithOutput(window), tea.WithWindowSize(f.width, f.height),
		tea.WithColorProfile(colorprofile.ANSI), tea.WithFPS(framesPerSecond),
		tea.WithoutSignalHandler(), tea.WithoutCatchPanics(), tea.WithContext(f.ctx))
	defer call.Host.CopyAnnouncements(f.announce)()

	_, err = f.program.Run()
	f.cancel()
	f.workers.Wait()
	switch {
	case f.leaving:
		return f.result
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return err
}

// frame is what the views share: the title row, messages, the input row, the list of keys, and running commands.
type frame struct {
	call    *command.Call
	view    view
	window  *console.Window
	program *tea.Program
	color   bool

	// ctx ends when the view is left.
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
	wantKey chan struct{}

	// queued holds changes for the event loop.
	queued   []func()
	queueing sync.Mutex

	// updated, if a view sets it, runs after each message and before drawing.
	updated func()

	width, height int
	leaving       bool
	result        error
	showingKeys   bool
	keysScroll    int
	message       *message
	// alarms keep bad news, such as a lost lock, on the screen until Esc.
	alarms  []line
	input   *input
	running *runningCommand
}

// wakeUp tells the event loop that changes are queued.
type wakeUp struct{}

// goWork runs work beside the event loop. It must return soon after ctx ends.
func (f *frame) goWork(work func(ctx context.Context)) {
	f.workers.Add(1)
	crash.Go(func() {
		defer f.workers.Done()
		work(f.ctx)
	})
}

// queue has the event loop run change, in order and without waiting. Changes that arrive together are drawn once.
func (f *frame) queue(change func()) {
	f.queueing.Lock()
	defer f.queueing.Unlock()
	f.queued = append(f.queued, change)
	if len(f.queued) == 1 {
		crash.Go(func() { f.program.Send(wakeUp{}) })
	}
}

func (f *frame) runQueued() {
	f.queueing.Lock()
	changes := f.queued
	f.queued = nil
	f.queueing.Unlock()
	for _, change := range changes {
		change()
	}
}

// after runs change on the event loop, later.
func (f *frame) after(delay time.Duration, change func()) {
	time.AfterFunc(delay, func() { f.queue(change) })
}

// leave ends the view. show returns result.
func (f *frame) leave(result error) {
	f.leaving, f.result = true, result
}

// Init implements tea.Model.
func (f *frame) Init() tea.Cmd {
	f.goWork(f.readKeys)
	f.goWork(f.followWindow)
	f.view.start(f)
	return nil
}

// readKeys takes a key only when the one before has been handled, so that what is typed after q reaches the prompt.
func (f *frame) readKeys(ctx context.Context) {
	for {
		key, err := f.window.ReadKey(ctx)
		if errors.Is(err, io.EOF) {
			f.queue(func() { f.leave(nil) })
		}
		if err != nil {
			return
		}
		f.program.Send(key)
		if await.Signal(ctx, f.wantKey) != nil {
			return
		}
	}
}

func (f *frame) followWindow(ctx context.Context) {
	for await.Signal(ctx, f.window.Damaged()) == nil {
		width, height := f.window.Size()
		f.program.Send(tea.WindowSizeMsg{Width: width, Height: height})
		f.program.Send(tea.ClearScreen())
	}
}

// Update implements tea.Model.
func (f *frame) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case wakeUp:
		f.runQueued()
	case tea.WindowSizeMsg:
		f.width, f.height = msg.Width, msg.Height
	case console.Key:
		f.press(msg)
		if !f.leaving {
			f.wantKey <- struct{}{}
		}
	}
	if f.leaving {
		return f, tea.Quit
	}
	if f.updated != nil {
		f.updated()
	}
	return f, nil
}

func (f *frame) press(key console.Key) {
	name := key.Name
	switch {
	case f.input != nil:
		f.edit(key)
	case key.Pasted: // it must not act as commands
	case f.running != nil && (name == "ctrl+c" || name == "esc"):
		f.running.cancel()
	case name == "ctrl+c":
		f.leave(command.Exit(command.StatusInterrupted))
	case name == "ctrl+l":
		f.goWork(func(context.Context) { f.program.Send(tea.ClearScreen()) })
	case f.showingKeys && (name == "down" || name == "j"):
		f.keysScroll++
	case f.showingKeys && (name == "up" || name == "k"):
		f.keysScroll--
	case f.showingKeys || name == "?":
		f.showingKeys, f.keysScroll = !f.showingKeys, 0
	case name == "esc" && f.hasMessages():
		f.message, f.alarms = nil, nil
	case name == "q" && f.running != nil:
		f.say(output.Caution, "A command is running. Ctrl-C stops it.")
	case name == "q":
		f.leave(nil)
	default:
		f.view.press(keyPress(name))
	}
}
