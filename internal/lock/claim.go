package lock

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"zksh/internal/await"
	"zksh/internal/crash"
	"zksh/internal/session"
	"zksh/internal/zpath"
)

// releaseTimeout is how long Release waits for the server. After that the delete goes on in the background.
const releaseTimeout = 2 * time.Second

// State is the phase that a claim is in.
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
	// Count is how often the lock was taken and not yet released.
	Count int
	// LeaseEnd is when the lock counts as lost, unless the quorum renews it first.
	LeaseEnd time.Time
	// Grace is how long work may take to stop after a loss. The session is still alive at LeaseEnd plus Grace.
	Grace time.Duration
	// Until is when the lock releases itself, or zero.
	Until time.Time
	// Made is the highest level of Path that we had to make, or "". MadeBeside is how many siblings it had then.
	Made       string
	MadeBeside int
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

	// sessionCtx ends with the session or the manager, claimCtx also with the claim,
	// and releaseCtx only when the claim is released.
	sessionCtx, claimCtx, releaseCtx          context.Context
	endSessionCtx, endClaimCtx, endReleaseCtx context.CancelFunc
	renewal                                   chan struct{}

	// removed is closed when the attempt to delete our node has ended, with the result in removeErr.
	removed   chan struct{}
	removeErr error
	// createUnanswered means that our node may exist under a name that we do not know yet. Only run uses it.
	createUnanswered bool
	followsWaiters   atomic.Bool

	mu      sync.Mutex
	status  Status
	lease   lease
	changed chan struct{}
	// deletedByOther means that somebody else deleted our node. A node that has its name now is not ours.
	deletedByOther bool
	// releasePending means that Release has returned without the server's answer.
	releasePending bool
	// timeLimit is how long after its grant the lock releases itself, or 0. stopTimeLimit cancels that.
	timeLimit     time.Duration
	stopTimeLimit context.CancelFunc
}

func newClaim(m *Manager, pinned *session.Session, request Request) *Claim {
	c := &Claim{
		manager: m, session: pinned, request: request, prefix: request.newPrefix(),
		renewal: make(chan struct{}, 1), removed: make(chan struct{}), changed: make(chan struct{}),
		status:    Status{Form: request.Form, Path: request.Path, Since: time.Now(), Count: 1},
		lease:     lease{renewedAt: m.opened, timeout: pinned.Status().Timeout},
		timeLimit: request.For,
	}
	c.sessionCtx, c.endSessionCtx = context.WithCancel(m.alive)
	c.claimCtx, c.endClaimCtx = context.WithCancel(c.sessionCtx)
	c.releaseCtx, c.endReleaseCtx = context.WithCancel(context.Background())
	return c
}

// run joins the queue, waits, holds the lock, and then deletes our node.
func (c *Claim) run() {
	defer c.endSessionCtx()
	crash.Go(func() {
		select {
		case <-c.session.Ended():
			c.fail(errSessionEnded)
			c.endSessionCtx()
		case <-c.sessionCtx.Done():
		}
	})
	first, err := c.join()
	if err == nil {
		err = c.awaitTurn(first)
	}
	if err == nil {
		err = c.hold()
	}
	c.fail(err)
	c.waitForWorkToStop()
	c.removeErr = c.remove()

	c.mu.Lock()
	status, releasePending := c.status, c.releasePending
	if status.State != Lost {
		c.manager.forget(c)
	}
	close(c.removed)
	c.mu.Unlock()
	if releasePending && c.removeErr == nil {
		c.notify(ReleaseConfirmed, status)
	} else {
		c.notify(StateChanged, status)
	}
}

func (c *Claim) notify(event Event, status Status) {
	if c.manager.alive.Err() == nil {
		c.manager.onEvent(event, status)
	}
}

// change runs edit under the mutex, and sends the event that it returns if the state has changed.
func (c *Claim) change(edit func(*Status) Event) {
	c.mu.Lock()
	before := c.status.State
	event := edit(&c.status)
	status := c.status
	if status.State != before {
		close(c.changed)
		c.changed = make(chan struct{})
	}
	c.mu.Unlock()
	if status.State != before {
		c.notify(event, status)
	}
}

// fail ends the claim with an error, unless it has ended already.
func (c *Claim) fail(cause error) {
	c.change(func(s *Status) Event {
		if cause == errNodeDeleted {
			c.deletedByOther = true
		}
		switch {
		case s.State == Lost || s.State == Releasing:
			return StateChanged
		case c.manager.alive.Err() != nil:
			s.Err = ErrWithdrawn
		case s.State.leased():
			s.State, s.Since = Lost, time.Now()
			s.Err = c.loss(cause)
			return BecameLost
		case cause == errNodeDeleted:
			s.Err = problem(PlaceLost, s.Path, "Our place in the queue of %s is gone: %v", s.Path, cause)
		case cause == errSessionEnded:
			s.Err = problem(SessionExpired, s.Path, "Our place in the queue of %s is gone: %v", s.Path, cause)
		default:
			s.Err = cause
		}
		s.State = Releasing
		return StateChanged
	})
	c.endClaimCtx()
}

func (c *Claim) loss(cause error) error {
	return problem(LockLost, c.request.Path, "Lock %s is lost: %v", c.request.Path, cause)
}

// Status checks the end of the lease itself, because the timer is late after the process was suspended.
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
func (c *Claim) Ended() <-chan struct{} { return c.claimCtx.Done() }

// Wait returns when the lock is held and not in doubt. After an error the caller must still release the claim.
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
		if err := await.Signal(ctx, changed); err != nil {
			return err
		}
	}
}

// reenter raises the count of a claim that has not ended. A second time limit only replaces the first.
func (c *Claim) reenter(request Request) (again bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &c.status
	switch {
	case s.State == Lost || s.State == Releasing:
		return false, nil
	case s.Form != request.Form:
		return false, problem(HeldOtherwise, s.Path, "We have %s already, as %s (%s)", s.Path, s.Kind, s.Recipe)
	}
	if request.For == 0 || c.timeLimit == 0 {
		s.Count++
	}
	if request.For > 0 {
		c.timeLimit = request.For
		c.startTimeLimit()
	}
	return true, nil
}

// Release lowers the count, and deletes our node at zero. It returns the count that is left.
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
		c.notify(StateChanged, c.Status())
		return before.Err
	}
	select {
	case <-c.removed:
	case <-time.After(releaseTimeout):
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case <-c.removed:
	default:
		c.releasePending = true
		return ErrReleasePending
	}
	switch {
	case !errors.Is(c.removeErr, errNodeDeleted):
		return c.removeErr
	case before.State.leased():
		return c.loss(errNodeDeleted)
	}
	return nil
}

// withdraw ends the claim at our own request, and returns its status from before.
func (c *Claim) withdraw() (before Status) {
	c.change(func(s *Status) Event {
		before = *s
		s.State, s.Count = Releasing, 0
		return StateChanged
	})
	c.endClaimCtx()
	c.endReleaseCtx()
	return before
}
