package console

import (
	"io"
	"math"
	"runtime"
	"time"

	prompt "github.com/c-bata/go-prompt"

	"zksh/internal/crash"
)

const (
	// fetchBuffer is a sequence of our own, bound to a function that receives go-prompt's buffer.
	fetchBuffer = "\x1b[zksh"
	// keyQueueDelay lets go-prompt's reader queue a key before its main loop
	// looks, which otherwise sleeps for 10 ms.
	keyQueueDelay = 100 * time.Microsecond
)

// engine drives go-prompt one key at a time. go-prompt keeps the buffer with
// its edits, and the place in the history, but never sees the
// terminal. One Input call lasts for the whole run, blocked in Flush between
// keys, so it neither polls nor loses typeahead. This follows v0.2.6's call order.
type engine struct {
	prompt   *prompt.Prompt
	keys     chan []byte
	rendered chan struct{}
	resumed  chan struct{}

	// buffer is nil when go-prompt may have replaced it.
	buffer *prompt.Buffer
	line   line
}

func startEngine() *engine {
	// A key must not wait for Go's scheduler, which takes 10 ms to interrupt a goroutine that sorts a long list.
	// With threads to spare the kernel decides, and it prefers the one that has been waiting.
	const leastThreads = 6
	if runtime.GOMAXPROCS(0) < leastThreads {
		runtime.GOMAXPROCS(leastThreads)
	}
	e := &engine{
		keys:     make(chan []byte),
		rendered: make(chan struct{}),
		resumed:  make(chan struct{}),
	}
	e.prompt = prompt.New(nil,
		func(document prompt.Document) []prompt.Suggest {
			e.copyLine(&document)
			return nil
		},
		prompt.OptionParser(keyFeed{e.keys}),
		prompt.OptionWriter(&renderGate{engine: e}),
		prompt.OptionAddASCIICodeBind(prompt.ASCIICodeBind{
			ASCIICode: []byte(fetchBuffer),
			Fn:        func(buffer *prompt.Buffer) { e.buffer = buffer },
		}),
	)
	crash.Go(func() { e.prompt.Input() })
	// The first render comes before go-prompt starts its reader.
	<-e.rendered
	e.resumed <- struct{}{}
	e.keys <- []byte(fetchBuffer)
	<-e.rendered
	return e
}

func (e *engine) stop() {
	e.keys <- []byte("\r")
	close(e.keys)
	close(e.resumed)
}

// press gives go-prompt one key and waits for the render that follows.
func (e *engine) press(sequence string) {
	e.keys <- []byte(sequence)
	time.Sleep(keyQueueDelay)
	e.resumed <- struct{}{}
	<-e.rendered
}

// edit changes the buffer while go-prompt is blocked. It avoids the 10 ms that
// go-prompt's reader sleeps after each press.
func (e *engine) edit(change prompt.KeyBindFunc) {
	if e.buffer == nil {
		e.press(fetchBuffer)
	}
	change(e.buffer)
	e.copyLine(e.buffer.Document())
}

func (e *engine) copyLine(document *prompt.Document) {
	before := document.TextBeforeCursor()
	e.line = line{decodeLine(before), decodeLine(document.Text[len(before):])}
}

func (e *engine) setLine(l line) {
	e.edit(func(buffer *prompt.Buffer) {
		*buffer = *prompt.NewBuffer()
		buffer.InsertText(encodeLine(l.after), false, false)
		buffer.InsertText(encodeLine(l.before), false, true)
	})
}

func (e *engine) insert(text string) {
	e.edit(func(buffer *prompt.Buffer) { buffer.InsertText(encodeLine(text), false, true) })
}

func (e *engine) setHistory(lines []string) {
	encoded := make([]string, len(lines))
	for i, text := range lines {
		encoded[i] = encodeLine(text)
	}
	_ = prompt.OptionHistory(encoded)(e.prompt) // this option cannot fail
}

// recall presses Up or Down.
func (e *engine) recall(sequence string) {
	e.press(sequence)
	e.buffer = nil
}

// keyFeed is go-prompt's input side.
type keyFeed struct{ keys <-chan []byte }

func (keyFeed) Setup() error    { return nil }
func (keyFeed) TearDown() error { return nil }

// GetWinSize reports a window that go-prompt never finds too small.
func (keyFeed) GetWinSize() *prompt.WinSize {
	return &prompt.WinSize{Row: math.MaxUint16, Col: math.MaxUint16}
}

func (f keyFeed) Read() ([]byte, error) {
	sequence, open := <-f.keys
	if !open {
		return nil, io.EOF
	}
	return sequence, nil
}

// renderGate is go-prompt's output side. It prints nothing.
type renderGate struct {
	prompt.VT100Writer
	engine    *engine
	rendering bool
}

// HideCursor begins a render.
func (r *renderGate) HideCursor() { r.rendering = true }

// WriteStr spares go-prompt from copying the line.
func (r *renderGate) WriteStr(string) {}

// Flush blocks go-prompt after a render, until the next key is sent.
func (r *renderGate) Flush() error {
	r.VT100Writer = prompt.VT100Writer{}
	if r.rendering {
		r.rendering = false
		r.engine.rendered <- struct{}{}
		<-r.engine.resumed
	}
	return nil
}
