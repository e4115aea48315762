package console

import (
	"os"
	"sync/atomic"

	"golang.org/x/term"
)

const readBytes = 32 << 10

// tty is the terminal's input side and its mode.
type tty struct {
	fd     int
	source *source
	// original is set while the terminal is raw.
	original atomic.Pointer[term.State]
}

func (t *tty) makeRaw() error {
	state, err := term.MakeRaw(t.fd)
	if err == nil {
		t.original.CompareAndSwap(nil, state)
	}
	return err
}

// restore reports whether the terminal was raw. It takes no lock, so that it
// can run during a panic. In the background it leaves the modes alone, since they belong to another job.
func (t *tty) restore() bool {
	if inBackground(t.fd) {
		return false
	}
	state := t.original.Swap(nil)
	if state != nil {
		_ = term.Restore(t.fd, state) // fails only when the terminal is gone
	}
	return state != nil
}

type size struct{ columns, rows int }

// windowSize gives 80x24 for a file, or a terminal that has no size yet.
func windowSize(out *os.File) size {
	columns, rows, err := term.GetSize(int(out.Fd()))
	if err != nil || columns == 0 || rows == 0 {
		return size{80, 24}
	}
	return size{columns, rows}
}
