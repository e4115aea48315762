//go:build unix

package child

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"zksh/internal/crash"
)

// pollEvery paces the waits that the kernel has no event for: a group that empties, and our own "fg".
const pollEvery = 20 * time.Millisecond

// group is a running program with its descendants.
type group struct {
	id       int
	terminal *terminal
	// reports has each stop of the program, and then its end.
	reports chan syscall.WaitStatus
}

// Run runs the program to its end, in a process group of its own.
func (p Program) Run() (outcome Outcome, err error) {
	// Linux ties the parent-death signal to the thread that started the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	tty := new(terminal)
	if !p.Background {
		tty = openTerminal()
	}
	defer func() { tty.close(outcome.Status > 128) }()
	attributes := &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(attributes)
	if p.Interactive && tty.isOurs() {
		attributes.Foreground = true
		attributes.Ctty = tty.fd()
		tty.lent = true
	} else if !p.Background {
		// If job control stopped us, the program would run on with nobody to stop it.
		caught := make(chan os.Signal, 1)
		signal.Notify(caught, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
		defer signal.Stop(caught)
	}
	p.Command.SysProcAttr = attributes

	// By then the process is reaped and released, so this only finishes copying its output.
	defer p.Command.Wait()
	watchdog := startWatchdog()
	defer watchdog.stop()
	if err := p.Command.Start(); err != nil {
		return Outcome{}, err
	}
	defer p.Command.Process.Release()
	g := group{id: p.Command.Process.Pid, terminal: tty, reports: make(chan syscall.WaitStatus)}
	watchdog.assign(g.id)
	crash.Go(g.wait)
	return g.supervise(p), nil
}

// wait stands in for exec's, which does not report a stop.
func (g group) wait() {
	defer close(g.reports)
	for {
		var status syscall.WaitStatus
		switch _, err := syscall.Wait4(g.id, &status, syscall.WUNTRACED, nil); err {
		case nil:
			g.reports <- status
			if status.Exited() || status.Signaled() {
				return
			}
		case syscall.EINTR:
		default:
			panic("child: nobody else waits for our child: " + err.Error())
		}
	}
}

func (g group) supervise(p Program) (outcome Outcome) {
	var retryTerminal, kill <-chan time.Time
	stop := p.Stop
	terminate := sync.OnceFunc(func() {
		stop = nil
		kill = time.After(time.Until(p.KillAt()))
		g.interrupt(syscall.SIGTERM)
	})
	for {
		select {
		case outcome.Forwarded = <-p.Signals:
			g.interrupt(outcome.Forwarded.(syscall.Signal))
		case <-stop:
			terminate()
		case <-kill:
			kill = nil
			g.send(syscall.SIGKILL)
		case <-retryTerminal:
			retryTerminal = g.offerTerminal()
		case status := <-g.reports:
			wantsTerminal := status.StopSignal() == syscall.SIGTTIN || status.StopSignal() == syscall.SIGTTOU
			switch {
			case status.Exited() || status.Signaled():
				outcome.Status = status.ExitStatus()
				if status.Signaled() {
					outcome.Status = 128 + int(status.Signal())
				}
				if kill != nil {
					g.awaitRest(kill)
				}
				return outcome
			case wantsTerminal && p.Background:
				outcome.WantedTerminal = true
				terminate()
			case wantsTerminal:
				retryTerminal = g.offerTerminal()
			case status.StopSignal() == syscall.SIGTSTP:
				g.send(syscall.SIGCONT) // we cannot stop with it, so the terminal would hang
			}
		}
	}
}

// send reports whether anybody is left in the group.
func (g group) send(signal syscall.Signal) bool { return syscall.Kill(-g.id, signal) != syscall.ESRCH }

// interrupt also wakes a stopped program, which would not act on the signal.
func (g group) interrupt(signal syscall.Signal) {
	g.send(signal)
	g.send(syscall.SIGCONT)
}

// awaitRest waits for the descendants that have outlived the program, and kills them when their time is up.
func (g group) awaitRest(kill <-chan time.Time) {
	for g.send(0) {
		select {
		case <-time.After(pollEvery):
		case <-kill:
			g.send(syscall.SIGKILL)
			return
		}
	}
}

// offerTerminal continues a program that has stopped for want of the terminal.
// While we are in the background ourselves, it returns when to try again.
func (g group) offerTerminal() (retry <-chan time.Time) {
	if !g.terminal.lendTo(g.id) {
		return time.After(10 * pollEvery)
	}
	g.send(syscall.SIGCONT)
	return nil
}

// watchdog is a shell outside our process group that kills the program's, should we die.
// The kernel's parent-death signal reaches only the program itself, and only on Linux.
type watchdog struct {
	shell *exec.Cmd
	input *os.File
}

// startWatchdog returns nil on a system without a shell.
func startWatchdog() *watchdog {
	readEnd, writeEnd, err := os.Pipe()
	if err != nil {
		return nil
	}
	defer readEnd.Close()
	shell := exec.Command("/bin/sh", "-c", `read -r group && [ -n "$group" ] && { read -r dismissed || kill -s KILL -- "-$group"; }`, "zksh-watchdog")
	shell.Stdin, shell.SysProcAttr = readEnd, &syscall.SysProcAttr{Setpgid: true}
	if shell.Start() != nil {
		writeEnd.Close()
		return nil
	}
	return &watchdog{shell, writeEnd}
}

func (w *watchdog) assign(group int) {
	if w != nil {
		fmt.Fprintln(w.input, group)
	}
}

func (w *watchdog) stop() {
	if w != nil {
		fmt.Fprintln(w.input)
		w.input.Close()
		_ = w.shell.Wait() // it has nothing to report
	}
}
