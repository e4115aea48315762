//go:build unix

package console

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// driverLineBytes is where Linux's line editing starts to drop input silently.
const driverLineBytes = 4095

// hasControllingTerminal guards prompt.New, which panics without one.
func hasControllingTerminal() bool {
	device, err := os.Open("/dev/tty")
	return err == nil && device.Close() == nil
}

func notifyResize(resizes chan<- os.Signal) {
	signal.Notify(resizes, unix.SIGWINCH)
}

func notifyContinue(continues chan<- os.Signal) {
	signal.Notify(continues, unix.SIGCONT)
}

// inBackground reports whether another running job has the terminal. Reading it or changing its modes would then stop us.
func inBackground(fd int) bool {
	answer, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	foreground := int(int32(answer))
	if err != nil || foreground <= 0 || foreground == syscall.Getpgrp() {
		return false
	}
	// To kill, -1 would mean every process.
	return foreground == 1 || unix.Kill(-foreground, 0) != unix.ESRCH
}

// suspendJob stops the process group, as Ctrl-Z does, and returns after fg.
func suspendJob() error {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, unix.SIGCONT)
	defer signal.Stop(continued)
	if err := unix.Kill(0, unix.SIGTSTP); err != nil {
		return err
	}
	select {
	case <-continued:
	case <-time.After(300 * time.Millisecond): // with no job-control shell above us, the kernel drops the signal
	}
	return nil
}

// source reads the terminal without ever blocking in read(2), where it could
// not be stopped and would steal a key from a child program.
type source struct {
	fd           int
	woken, waker *os.File
	pipeErr      error
	buffer       [readBytes]byte
}

func newSource(in *os.File) *source {
	s := &source{fd: int(in.Fd())}
	s.woken, s.waker, s.pipeErr = os.Pipe()
	return s
}

// read waits for input. The bytes are valid until the next call.
func (s *source) read(ctx context.Context) ([]byte, error) {
	if s.pipeErr != nil {
		return nil, s.pipeErr
	}
	defer context.AfterFunc(ctx, func() { _, _ = s.waker.Write([]byte{0}) })()
	woken := int(s.woken.Fd())
	for ctx.Err() == nil {
		// macOS cannot poll(2) a terminal.
		var ready unix.FdSet
		ready.Set(s.fd)
		ready.Set(woken)
		_, err := unix.Select(max(s.fd, woken)+1, &ready, nil, nil, nil)
		switch {
		case err == unix.EINTR:
		case err != nil:
			return nil, err
		case ready.IsSet(woken):
			_, _ = s.woken.Read(s.buffer[:])
		case inBackground(s.fd): // the input is another job's
			time.Sleep(foregroundPoll)
		default:
			if input, err := s.readAvailable(); len(input) > 0 || err != nil {
				return input, err
			}
		}
	}
	return nil, ctx.Err()
}

// typeahead returns all that has been typed already. A hang-up shows at the next read.
func (s *source) typeahead() []byte {
	var all []byte
	for {
		input, _ := s.readAvailable()
		if len(input) == 0 {
			return all
		}
		all = append(all, input...)
	}
}

// readAvailable never waits, and so may return nothing.
func (s *source) readAvailable() ([]byte, error) {
	for {
		var ready unix.FdSet
		ready.Set(s.fd)
		count, err := unix.Select(s.fd+1, &ready, nil, nil, &unix.Timeval{})
		if err == nil && (count == 0 || inBackground(s.fd)) {
			return nil, nil
		}
		if err == nil {
			count, err = unix.Read(s.fd, s.buffer[:])
		}
		switch {
		case err == unix.EINTR || err == unix.EAGAIN:
		case err != nil || count == 0: // a hang-up is EIO on Linux
			return nil, io.EOF
		default:
			return s.buffer[:count], nil
		}
	}
}

func (s *source) close() {
	_ = s.woken.Close()
	_ = s.waker.Close()
}
