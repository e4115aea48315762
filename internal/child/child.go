// Package child runs a program that must be stopped, with all that it has started, at a moment's notice.
package child

import (
	"os"
	"os/exec"
	"time"
)

// Program is a command and what steers it while it runs.
type Program struct {
	// Command has a file for its stdin. Run waits for output to other writers as exec.Cmd.Wait does.
	Command *exec.Cmd
	// Interactive gives it the terminal from the start. Otherwise it gets it once it needs it.
	Interactive bool
	// Background keeps the terminal from it altogether. If it tries to use it, it is ended as by Stop.
	Background bool
	// Signals are passed on.
	Signals <-chan os.Signal
	// Once Stop is closed the program gets SIGTERM, and SIGKILL at the time that KillAt then returns.
	Stop   <-chan struct{}
	KillAt func() time.Time
}

// Outcome is how a program ended.
type Outcome struct {
	// Status is its exit status, or 128 plus the number of the signal that killed it.
	Status int
	// Forwarded is the last signal that was passed on, if any.
	Forwarded os.Signal
	// WantedTerminal means that a Background program was ended for trying to use the terminal.
	WantedTerminal bool
}
