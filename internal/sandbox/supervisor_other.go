//go:build !unix

package sandbox

import (
	"errors"
	"os"
	"os/exec"
)

var pauseSignal, resumeSignal os.Signal

// Without process groups and sh, nothing would remove the servers after a crash.
var errNeedsUnix = errors.New("the sandbox needs a Unix system: on Windows, run zksh under WSL")

type supervisor struct{ dir string }

func startSupervisor() (*supervisor, error)     { return nil, errNeedsUnix }
func (*supervisor) run(*exec.Cmd, string) error { return errNeedsUnix }
func (*supervisor) close() error                { return errNeedsUnix }
