package console

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"
)

const (
	alternateScreenOn  = "\x1b[?1049h"
	alternateScreenOff = "\x1b[?1049l"
	showWindow         = alternateScreenOn + clearWindow + "\x1b[?25l" + pasteModeOn
	hideWindow         = "\x1b[m" + pasteModeOff + alternateScreenOff + "\x1b[?25h"
)

// frameFilter fits a renderer's output to the raw terminal. Only the window itself changes screens.
var frameFilter = strings.NewReplacer("\n", "\r\n", alternateScreenOn, "", alternateScreenOff, "")

// Key is a key press, or a piece of a paste.
type Key struct {
	// Name is one character, or a name such as "up" or "ctrl+c".
	Name string
	// Pasted means that Name is pasted text, of any length.
	Pasted bool
}

// Window is the whole terminal, borrowed by a full-screen view. The console still reads the keys and
// handles Ctrl-Z and Lend, and it holds other output until the window is closed.
type Window struct {
	console *Console
	damaged chan struct{}

	mu sync.Mutex
	// shown is atomic so that a panic can read it without the lock.
	shown atomic.Bool
}

// HasWindow reports whether OpenWindow can work on this terminal.
func (c *Console) HasWindow() bool { return !c.screen.plain }

// OpenWindow switches to the alternate screen. Until Close, Ctrl-C is a key like any other.
func (c *Console) OpenWindow() (*Window, error) {
	w := &Window{console: c, damaged: make(chan struct{}, 1)}
	err := errors.New("the terminal cannot show a full screen now")
	c.whileOpen(func() {
		if c.HasWindow() && c.window.CompareAndSwap(nil, w) {
			err = nil
			c.keys.passInterrupts(true)
			c.screen.hold()
			w.show(!c.lent)
		}
	})
	return w, err
}

// Close brings the earlier screen back, and prints the output that was held.
func (w *Window) Close() {
	c := w.console
	c.whileOpen(func() {
		w.show(false)
		c.window.Store(nil)
		c.keys.passInterrupts(false)
		if !c.lent {
			c.screen.resume(false)
		}
	})
}

func (w *Window) show(shown bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.shown.Swap(shown) == shown:
	case shown:
		_, _ = w.console.screen.out.WriteString(showWindow) // a lost terminal shows as a hang-up at the next read
	default:
		_, _ = w.console.screen.out.WriteString(hideWindow)
	}
}

// Write draws whole escape sequences. They are dropped while another program has the terminal.
func (w *Window) Write(frame []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.shown.Load() {
		return len(frame), nil
	}
	_, err := w.console.screen.out.WriteString(frameFilter.Replace(string(frame)))
	return len(frame), err
}

// Size returns the window's size in cells.
func (w *Window) Size() (columns, rows int) {
	window := windowSize(w.console.screen.out)
	return window.columns, window.rows
}

// Damaged receives when everything must be drawn again: after a resize, or when another program has had the terminal.
func (w *Window) Damaged() <-chan struct{} { return w.damaged }

// ReadKey waits for one key, and leaves the later ones for whoever reads next. A hang-up is io.EOF.
func (w *Window) ReadKey(ctx context.Context) (Key, error) {
	keys := w.console.keys
	for ctx.Err() == nil {
		k, err := keys.take()
		switch {
		case err != nil:
			return Key{}, err
		case k.paste != 0 && k.code == keyEnter:
			return Key{Name: "\n", Pasted: true}, nil
		case k.paste != 0:
			return Key{Name: k.text, Pasted: true}, nil
		case k.code == keyText:
			_, length := utf8.DecodeRuneInString(k.text)
			if length < len(k.text) {
				keys.unread(key{code: keyText, text: k.text[length:]})
			}
			return Key{Name: k.text[:length]}, nil
		case k.code != keyUnknown:
			return Key{Name: string(k.code)}, nil
		default:
			select {
			case <-keys.arrived:
			case <-ctx.Done():
			}
		}
	}
	return Key{}, ctx.Err()
}
