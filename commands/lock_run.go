package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/term"

	"zksh/internal/await"
	"zksh/internal/child"
	"zksh/internal/command"
	"zksh/internal/crash"
	"zksh/internal/lock"
	"zksh/internal/output"
)

// statusCannotRun is a system shell's status for a program that exists but cannot be run.
const statusCannotRun = 126

func findProgram(words []string) (*exec.Cmd, error) {
	if _, err := exec.LookPath(words[0]); err != nil {
		return nil, cannotRun(words[0], err)
	}
	return exec.Command(words[0], words[1:]...), nil
}

func cannotRun(name string, err error) error {
	failure := command.Refuse("CannotRun", "", fmt.Sprintf("Cannot run %s: %v", name, cmp.Or(errors.Unwrap(err), err)))
	failure.Status = statusCannotRun
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		failure.Status = command.StatusUnknownCommand
	}
	return failure
}

// runLocked runs the program under a held claim, and then releases the claim.
func runLocked(ctx context.Context, call *command.Call, claim *lock.Claim, program *exec.Cmd) error {
	var outcome child.Outcome
	err := call.Terminal.Lend(func() (err error) {
		outcome, err = superviseLocked(ctx, call, claim, program)
		return err
	})
	_, failure := claim.Release()
	switch {
	case errors.Is(failure, lock.LockLost) && claim.Status().Err != nil:
		err = withoutAnnouncedLoss(call, failure)
	case errors.Is(failure, lock.LockLost): // found only by the release, so not yet announced
		err = failure
	case failure != nil:
		call.Out.ToStderr(releaseWarning(call.Path(0), failure))
	}
	resendSignal(ctx, call, outcome.Forwarded)
	switch {
	case err != nil:
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case outcome.Status == 0:
		return nil
	case call.AtPrompt():
		call.Out.InfoToStderr(output.Caution, fmt.Sprintf("%s ended with status %d", call.Child[0], outcome.Status))
	}
	return command.Exit(outcome.Status)
}

func superviseLocked(ctx context.Context, call *command.Call, claim *lock.Claim, program *exec.Cmd) (child.Outcome, error) {
	signals, restore := call.Host.DivertSignals()
	defer restore()
	// The lock may have been lost while a message was being printed.
	if err := cmp.Or(context.Cause(ctx), claim.Status().Err); err != nil {
		return child.Outcome{}, err
	}
	stop, cancel := context.WithCancel(ctx)
	defer cancel()
	crash.Go(func() {
		if await.Signal(stop, claim.Ended()) == nil {
			cancel()
		}
	})

	status := claim.Status()
	program.Env = append(os.Environ(), "ZKSH_LOCK_NODE="+status.Node, "ZKSH_LOCK_TOKEN="+strconv.FormatInt(status.Token, 10))
	if call.HasPrompt() { // where connect may have led away from $ZKSH_SERVER
		program.Env = append(program.Env, call.Host.ChildEnv()...)
	}
	program.Stdout, program.Stderr = call.Stdout, call.Stderr
	interactive := call.HasPrompt()
	if stdin := call.ChildStdin; stdin != nil {
		program.Stdin = stdin
		// In a pipeline another program may be using the terminal.
		interactive = interactive || term.IsTerminal(int(stdin.Fd())) && call.Out.Stdout.Terminal
	}
	outcome, err := child.Program{
		Command: program, Interactive: interactive, Signals: signals, Stop: stop.Done(),
		KillAt: func() time.Time {
			status := claim.Status()
			return time.Now().Add(status.Grace + min(time.Until(status.LeaseEnd), 0))
		},
	}.Run()
	if err != nil {
		return outcome, cannotRun(call.Child[0], err)
	}
	return outcome, nil
}

// resendSignal sends zksh a signal that it had forwarded to the program, so that the signal also ends the script or prompt.
func resendSignal(ctx context.Context, call *command.Call, received os.Signal) {
	fromKeys := received == syscall.SIGINT || received == syscall.SIGQUIT
	if received == nil || call.IsOneCommand() || fromKeys && call.HasPrompt() {
		return
	}
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(received) == nil {
		<-ctx.Done()
	}
}
