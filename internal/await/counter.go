package await

import (
	"sync"

	"zksh/internal/crash"
)

// Counter counts work that is under way. Unlike a WaitGroup, it allows work to start while somebody waits.
type Counter struct {
	mu      sync.Mutex
	running int
	// idle is closed when running falls to zero.
	idle chan struct{}
}

// Start counts a piece of work until done is called.
func (c *Counter) Start() (done func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running == 0 {
		c.idle = make(chan struct{})
	}
	c.running++
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.running--
		if c.running == 0 {
			close(c.idle)
		}
	}
}

// Go runs work in a new goroutine, and counts it until it returns.
func (c *Counter) Go(work func()) {
	done := c.Start()
	crash.Go(func() {
		defer done()
		work()
	})
}

// IsIdle reports whether no work is under way.
func (c *Counter) IsIdle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.running == 0
}

// Idle returns a channel that is closed once no work is under way.
func (c *Counter) Idle() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idle == nil {
		c.idle = make(chan struct{})
		close(c.idle)
	}
	return c.idle
}
