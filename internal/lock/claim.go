package lock

import (
	"context"
	"errors"
	"sync"
	"time"

	"zksh/internal/crash"
	"zksh/internal/session"
	"zksh/internal/zpath"
)

// releasePatience is how long Release waits for the server before it leaves the rest to the background.
const releasePatience = 2 * time.Second

// State is where a claim stands.
type State int

const (
	Joining State = iota
	Waiting
	Held
	InDoubt // the lease still runs, but cannot be renewed at present
	Lost
	Releasing
)

func (s State) String() string {
	return [...]string{"joining", "waiting", "held", "in doubt", "lost", "releasing"}[s]
}

func (s State) leased() bool { return s == Held || s == InDoubt }

// Status is a claim at one moment.
type Status struct {
	Form
	Path string
	// Node is the whole path of our node, and Token its czxid, which grows from holder to holder.
	Node  string
	Token int64
	State State
	// Since is when the claim was made, granted or lost.
	Since time.Time
	// Count is how many releases it takes to let go.
	Count int
	// LeaseEnd is when the lock counts as lost, unless the quorum renews it first.
	LeaseEnd time.Time
	// Grace is how long work may take to stop after a loss. That much after LeaseEnd, the session is still alive.
	Grace time.Duration
	// Err says why the claim was lost, or failed before it was granted.
	Err error
}

// Name is our node's name, or "" while we know of none.
func (s Status) Name() string { return zpath.Base(s.Node) }

// Claim is our place in one lock's queue, from joining it until our node is gone.
type Claim struct {
	manager *Manager
	session *session.Session // pinned, so that nothing is done under a later session
	request Request
	prefix  string

	// attached ends with the session or the manager, active also with the claim,
	// and wanted only when the claim is released.
	attached, active, wanted     context.Context
	detach, deactivate, letGoNow context.CancelFunc
	renewal                      chan struct{}

	// removed is closed when there is nothing more to do about the node. removal says how that went.
	removed chan struct{}
	removal error
	// unsure means that a create got no reply, so that the node has to be looked for. Only run uses it.
	unsure bool

	mu      sync.Mutex
	status  Status
	lease   lease
	changed chan struct{}
	// usurped means that whatever now has our node's name is not ours to delete.
	usurped bool
	// overdue means that Release has returned without the server's answer.
	overdue bool
}

func newClaim(m *Manager, pinned *session.Session, request Request) *Claim {
	c := &Claim{
		manager: m, session: pinned, request: request, prefix: request.newPrefix(),
		renewal: make(chan struct{}, 1), removed: make(chan struct{}), changed: make(chan struct{}),
		status: Status{Form: request.Form, Path: request.Path, Since: time.Now(), Count: 1},
		lease:  lease{heard: m.opened, timeout: pinned.Status().Timeout},
	}
	c.attached, c.detach = context.WithCancel(m.alive)
	c.active, c.deactivate = context.WithCancel(c.attached)
	c.wanted, c.letGoNow = context.WithCancel(context.Background())
	return c
}

// run is the claim's whole life.
func (c *Claim) run() {
	defer c.detach()
	crash.Go(func() {
		select {
		case <-c.session.Ended():
			c.fail(errSessionEnded)
			c.detach()
		case <-c.attached.Done():
		}
	})
	err := c.join()
	if err == nil {
		err = c.awaitTurn()
	}
	if err == nil {
		err = c.hold()
	}
	c.fail(err)
	c.letWorkStop()
	c.removal = c.remove()

	c.mu.Lock()
	status, overdue := c.status, c.overdue
	if status.State != Lost {
		c.manager.forget(c)
	}
	close(c.removed)
	c.mu.Unlock()
	if overdue && c.removal == nil {
		c.tell(ReleasedLate, status)
	} else {
		c.tell(Moved, status)
	}
}

func (c *Claim) tell(news News, status Status) {
	if c.manager.alive.Err() == nil {
		c.manager.notify(news, status)
	}
}

// change runs edit under the mutex, and passes on the news if the state is another afterwards.
func (c *Claim) change(edit func(*Status) News) {
	c.mu.Lock()
	before := c.status.State
	news := edit(&c.status)
	status := c.status
	if status.State != before {
		close(c.changed)
		c.changed = make(chan struct{})
	}
	c.mu.Unlock()
	if status.State != before {
		c.tell(news, status)
	}
}

// fail ends the claim against our will, unless it has ended.
func (c *Claim) fail(cause error) {
	c.change(func(s *Status) News {
		c.usurped = c.usurped || cause == errNodeDeleted
		switch {
		case s.State == Lost || s.State == Releasing:
			return Moved
		case c.manager.alive.Err() != nil:
			s.Err = ErrWithdrawn
		case s.State.leased():
			s.State, s.Since, s.Err = Lost, time.Now(), c.loss(cause)
			return Forfeited
		case cause == errNodeDeleted:
			s.Err = problem(PlaceLost, s.Path, "Our place in the queue of %s is gone: %v", s.Path, cause)
		case cause == errSessionEnded:
			s.Err = problem(SessionExpired, s.Path, "Our place in the queue of %s is gone: %v", s.Path, cause)
		default:
			s.Err = cause
		}
		s.State = Releasing
		return Moved
	})
	c.deactivate()
}

func (c *Claim) loss(cause error) error {
	return problem(LockLost, c.request.Path, "Lock %s is lost: %v", c.request.Path, cause)
}

// Status does not wait for a timer to notice the end of the lease, as after the process was stopped.
func (c *Claim) Status() Status {
	status, _ := c.observe()
	return status
}

func (c *Claim) observe() (Status, <-chan struct{}) {
	c.mu.Lock()
	status, changed := c.status, c.changed
	c.mu.Unlock()
	if status.State.leased() && !time.Now().Before(status.LeaseEnd) {
		c.fail(errLeaseEnded)
		return c.observe()
	}
	return status, changed
}

// Ended is closed when the claim is lost, has failed or is released.
func (c *Claim) Ended() <-chan struct{} { return c.active.Done() }

// Wait returns when the lock is held and not in doubt. An error leaves the claim to be released.
func (c *Claim) Wait(ctx context.Context) error {
	return c.await(ctx, func(state State) bool { return state == Held })
}

func (c *Claim) await(ctx context.Context, reached func(State) bool) error {
	for {
		status, changed := c.observe()
		switch {
		case status.Err != nil:
			return status.Err
		case status.State == Releasing:
			return ErrWithdrawn
		case reached(status.State):
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// reenter counts a live claim up.
func (c *Claim) reenter(form Form) (again bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch s := &c.status; {
	case s.State == Lost || s.State == Releasing:
		return false, nil
	case s.Form != form:
		return false, problem(HeldOtherwise, s.Path, "We have %s already, as %s (%s)", s.Path, s.Kind, s.Recipe)
	}
	c.status.Count++
	return true, nil
}

// Release counts the claim down, and lets go at zero. It returns the count that is left.
// The error is LockLost if the lock had been lost, or ErrReleasePending.
func (c *Claim) Release() (left int, err error) {
	if c.Status().Err == nil {
		c.mu.Lock()
		c.status.Count = max(c.status.Count-1, 0)
		left = c.status.Count
		c.mu.Unlock()
	}
	if left > 0 {
		return left, nil
	}
	return 0, c.ReleaseAll()
}

// ReleaseAll is Release whatever the count.
func (c *Claim) ReleaseAll() error {
	c.observe()
	before := c.withdraw()
	if before.State == Lost {
		c.manager.forget(c)
		c.tell(Moved, c.Status())
		return before.Err
	}
	select {
	case <-c.removed:
	case <-time.After(releasePatience):
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case <-c.removed:
	default:
		c.overdue = true
		return ErrReleasePending
	}
	switch {
	case !errors.Is(c.removal, errNodeDeleted):
		return c.removal
	case before.State.leased():
		return c.loss(errNodeDeleted)
	}
	return nil
}

// withdraw ends the claim by our will, and returns what it was until then.
func (c *Claim) withdraw() (before Status) {
	c.change(func(s *Status) News {
		before = *s
		s.State, s.Count = Releasing, 0
		return Moved
	})
	c.deactivate()
	c.letGoNow()
	return before
}
