package console

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"zksh/internal/crash"
)

// Lend gives the terminal, in its original mode, to the child program that run
// starts and waits for. Writes are held meanwhile, and Ctrl-C is the child's alone.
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
		c.screen.hold()
		c.reader.release()
	})
	err = run()
	c.whileOpen(func() {
		if failure := c.reader.acquire(); failure != nil {
			err = errors.Join(err, fmt.Errorf("take the terminal back: %w", failure))
		}
		c.screen.resume(true)
		awaitSignalsInFlight()
		signal.Notify(c.sigints, os.Interrupt)
	})
	return err
}

// awaitSignalsInFlight keeps the Ctrl-C that ended a child from also reaching
// the command: signal.Stop returns only once pending deliveries are done.
func awaitSignalsInFlight() {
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

// watchSignals serves SIGINT, resizes and Ctrl-Z until the console closes.
func (c *Console) watchSignals() {
	resizes := make(chan os.Signal, 1)
	notifyResize(resizes)
	signal.Notify(c.sigints, os.Interrupt)
	crash.Go(func() {
		defer signal.Stop(resizes)
		for {
			select {
			case <-c.open.Done():
				return
			case <-c.sigints:
				c.keys.push(key{code: keyInterrupt})
			case <-resizes:
				c.screen.repaint()
			case <-c.suspends:
				if c.lending.TryLock() {
					_ = c.lend(suspendJob) // a lost terminal shows as a hang-up at the next read
					c.lending.Unlock()
				}
			}
		}
	})
}
