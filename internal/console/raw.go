package console

import (
	"context"
	"errors"
	"runtime"
	"time"

	"zksh/internal/crash"
)

const (
	// splitKeyWait is how long the rest of a rune or an escape sequence may take.
	splitKeyWait = 50 * time.Millisecond
	// stalledPasteWait is the silence after which Ctrl-C ends a paste that lost its end marker.
	stalledPasteWait = time.Second
)

// rawReader keeps the terminal raw, during commands too, and reads it all the time. In plain mode it does nothing.
type rawReader struct {
	console   *Console
	tokenizer tokenizer
	lastInput time.Time
	// stopInput is nil while the terminal is released.
	stopInput func()
}

func (r *rawReader) acquire() error {
	if r.console.screen.plain {
		return nil
	}
	if err := r.console.tty.makeRaw(); err != nil {
		r.console.keys.hangUp()
		return err
	}
	r.startInput()
	return nil
}

func (r *rawReader) release() {
	if r.stopInput != nil {
		r.stopInput()
		r.stopInput = nil
	}
	r.console.tty.restore()
}

// readPending queues whatever the kernel still holds, and reports whether that ends inside a paste.
func (r *rawReader) readPending() (inPaste bool) {
	if r.stopInput == nil {
		return false
	}
	r.stopInput()
	r.feed(r.console.tty.source.typeahead())
	inPaste = r.tokenizer.pasting
	r.startInput()
	return inPaste
}

func (r *rawReader) startInput() {
	r.feed(r.console.tty.source.typeahead())
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	r.stopInput = func() {
		cancel()
		<-stopped
	}
	crash.Go(func() {
		defer close(stopped)
		r.pump(ctx)
	})
}

func (r *rawReader) pump(ctx context.Context) {
	for {
		input, err := r.read(ctx)
		switch {
		case err == nil:
			r.feed(input)
			runtime.Gosched() // the editor would otherwise wait behind the blocking call that follows
		case ctx.Err() != nil:
			return
		case errors.Is(err, context.DeadlineExceeded):
			r.deliver(r.tokenizer.pause())
		default:
			r.console.keys.hangUp()
			return
		}
	}
}

func (r *rawReader) read(ctx context.Context) ([]byte, error) {
	source := r.console.tty.source
	if !r.tokenizer.hasIncompleteKey() {
		return source.read(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, splitKeyWait)
	defer cancel()
	input, err := source.read(ctx)
	// On a busy machine the time may run out with the rest already waiting.
	if errors.Is(err, context.DeadlineExceeded) {
		if late := source.typeahead(); len(late) > 0 {
			return late, nil
		}
	}
	return input, err
}

func (r *rawReader) feed(input []byte) {
	if r.tokenizer.pasting && string(input) == "\x03" && time.Since(r.lastInput) > stalledPasteWait {
		r.tokenizer.pasting = false
	}
	r.lastInput = time.Now()
	r.deliver(r.tokenizer.feed(input))
}

func (r *rawReader) deliver(keys []key) {
	for _, k := range keys {
		if k.code == keySuspend {
			notify(r.console.suspends)
		} else {
			r.console.keys.push(k)
		}
	}
}
