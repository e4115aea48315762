package console

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"zksh/internal/crash"
)

// foregroundPoll is how often to check for fg, which sends no signal to a job that is running.
const foregroundPoll = 50 * time.Millisecond

// Lend gives the terminal, in its original mode, to the child program that run
// starts and waits for. Writes are held meanwhile, and Ctrl-C goes only to the child.
func (c *Console) Lend(run func() error) error {
	c.lending.Lock()
	defer c.lending.Unlock()
	return c.lend(run)
}

func (c *Console) lend(run func() error) (err error) {
	// Catching a signal, unlike ignoring it, is not inherited by the child.
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, os.Interrupt, syscall.SIGQUIT)
	defer signal.Stop(caught)

	c.whileOpen(func() {
		signal.Stop(c.sigints)
		c.lent = true
		c.hideWindow()
		c.screen.hold()
		c.input.release()
	})
	err = run()
	c.awaitForeground()
	c.whileOpen(func() {
		if failure := c.input.acquire(); failure != nil {
			err = errors.Join(err, fmt.Errorf("take the terminal back: %w", failure))
		}
		c.lent = false
		if w := c.window.Load(); w != nil {
			w.show(true)
			notify(w.damaged)
		} else {
			c.screen.resume(true)
		}
		awaitPendingSignals()
		signal.Notify(c.sigints, os.Interrupt)
	})
	return err
}

func (c *Console) hideWindow() {
	if w := c.window.Load(); w != nil {
		w.show(false)
	}
}

// awaitForeground waits while our job runs in the background, as after bg or kill %1. Taking the
// terminal from there would stop the process again, even one that is trying to end.
func (c *Console) awaitForeground() {
	for inBackground(c.tty.fd) && c.open.Err() == nil {
		time.Sleep(foregroundPoll)
	}
}

// awaitPendingSignals keeps the Ctrl-C that ended a child from also reaching
// the command: signal.Stop returns only once pending deliveries are done.
func awaitPendingSignals() {
	barrier := make(chan os.Signal, 1)
	signal.Notify(barrier, os.Interrupt)
	signal.Stop(barrier)
}

func (c *Console) whileOpen(change func()) {
	c.ownership.Lock()
	defer c.ownership.Unlock()
	if c.open.Err() == nil {
		change()
	}
}

// watchSignals handles SIGINT, resizes, Ctrl-Z and SIGCONT until the console closes.
func (c *Console) watchSignals() {
	resizes := make(chan os.Signal, 1)
	notifyResize(resizes)
	continues := make(chan os.Signal, 1)
	if !c.screen.plain {
		notifyContinue(continues)
	}
	signal.Notify(c.sigints, os.Interrupt)
	crash.Go(func() {
		defer signal.Stop(resizes)
		defer signal.Stop(continues)
		for {
			select {
			case <-c.open.Done():
				return
			case <-c.sigints:
				c.keys.push(key{code: keyInterrupt})
			case <-resizes:
				c.screen.repaint()
				if w := c.window.Load(); w != nil {
					notify(w.damaged)
				}
			case <-c.suspends:
				c.lendIfFree(suspendJob)
				select {
				case <-continues: // the one that ended this suspension
				default:
				}
			case <-continues:
				// We were stopped from outside, and the system shell has put its own modes on the terminal.
				c.screen.forgetPrompt()
				c.lendIfFree(func() error { return nil })
			}
		}
	})
}

// lendIfFree does nothing while a child program has the terminal, since the terminal is set up again when it ends.
func (c *Console) lendIfFree(run func() error) {
	if c.lending.TryLock() {
		defer c.lending.Unlock()
		_ = c.lend(run) // a lost terminal shows as a hang-up at the next read
	}
}
