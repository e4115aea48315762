package console

import (
	"context"
	"errors"
	"os"

	"zksh/internal/crash"
)

var driverLineBytes = maxLineBytes

// hasControllingTerminal is false, which selects plain mode.
func hasControllingTerminal() bool { return false }

func notifyResize(chan<- os.Signal) {}

func notifyContinue(chan<- os.Signal) {}

func inBackground(int) bool { return false }

func suspendJob() error { return errors.ErrUnsupported }

// source reads on a goroutine, because a console read cannot be cancelled.
// The next call gets the result of an abandoned read.
type source struct {
	in          *os.File
	outstanding chan chunk
}

func newSource(in *os.File) *source {
	return &source{in: in}
}

func (s *source) read(ctx context.Context) ([]byte, error) {
	if s.outstanding == nil {
		result := make(chan chunk, 1)
		s.outstanding = result
		crash.Go(func() {
			buffer := make([]byte, readBytes)
			count, err := s.in.Read(buffer)
			result <- chunk{buffer[:count], err}
		})
	}
	select {
	case got := <-s.outstanding:
		s.outstanding = nil
		return got.input, got.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// typeahead finds nothing: it cannot be seen without blocking.
func (s *source) typeahead() []byte { return nil }

func (s *source) close() {}
