package hook

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"zksh/internal/child"
)

const (
	// killDelay is how long a program has between SIGTERM and SIGKILL.
	killDelay = 2 * time.Second
	// outputTimeout ends the wait for output when the program has left a daemon that holds its streams.
	outputTimeout = 2 * time.Second
)

var errWantedTerminal = errors.New("it tried to use the terminal, which a hook cannot")

// run runs the program once, in a process group of its own.
func (r *Runner) run(path string, c change) error {
	// Stdin is a file that is complete before the start. A pipe would end early if zksh died,
	// and the program would take a part of the value for the whole.
	input, discard, err := newInputFile()
	if err != nil {
		return err
	}
	defer discard()
	if _, err := input.Write(c.input); err != nil {
		return err
	}
	if _, err := input.Seek(0, io.SeekStart); err != nil {
		return err
	}

	cmd := exec.Command(r.program.Args[0], r.program.Args[1:]...)
	cmd.Env = slices.Concat(os.Environ(), r.program.Env, []string{
		"ZKSH_EVENT=" + c.name(), "ZKSH_PATH=" + path, "ZKSH_VERSION=" + strconv.Itoa(int(c.version)),
	})
	cmd.Stdin = input
	cmd.Stdout = r.program.Stdout
	cmd.Stderr = r.program.Stderr
	cmd.WaitDelay = outputTimeout
	outcome, err := child.Program{
		Command: cmd, Background: true, Stop: r.alive.Done(),
		KillAt: func() time.Time { return time.Now().Add(killDelay) },
	}.Run()
	switch {
	case outcome.WantedTerminal:
		return errWantedTerminal
	case outcome.Status != 0:
		return fmt.Errorf("exit status %d", outcome.Status)
	}
	return err
}
