package lock

import (
	"errors"
	"time"

	"zksh/internal/crash"
	"zksh/internal/session"
)

// longestGrace keeps a stop within the time that the shell gives a command to end.
const longestGrace = 2 * time.Second

// lease works out until when the leader cannot have expired our session.
//
// A committed request proves that our server reached the quorum, but does not itself renew the
// session: the leader learns whom a follower has heard from only every half tick. A tick is
// at most half the timeout T, unless minSessionTimeout says otherwise. So a commit proves that
// the leader knows of what was answered T/4 before it. Failing that, it knows of one of the client's
// pings, which go every T/3, and learnt of it no more than T/2 ago. That takes pings that
// got through, so no lock is granted on a commit that follows a silence by less than T/4.
type lease struct {
	timeout time.Duration
	// heard is a moment at or after which the leader has renewed the session.
	heard time.Time
	// recent holds the committed requests that the leader may not have counted yet.
	recent []commit
}

// commit is a committed request. It reached our server at some moment between its two times.
type commit struct{ sent, answered time.Time }

func (l *lease) confirm(latest commit) {
	for len(l.recent) > 0 && latest.sent.Sub(l.recent[0].answered) >= l.timeout/4 {
		l.hear(l.recent[0].sent)
		l.recent = l.recent[1:]
	}
	// A ping may have been held up behind a slow request, and so have missed a report as well.
	var slowest time.Duration
	for _, c := range l.recent {
		slowest = max(slowest, c.answered.Sub(c.sent))
	}
	l.hear(latest.sent.Add(-l.timeout/2 - 2*slowest))
	l.recent = append(l.recent, latest)
}

func (l *lease) hear(at time.Time) {
	if at.After(l.heard) {
		l.heard = at
	}
}

// expiry is the first moment at which another client could be given the lock.
func (l *lease) expiry() time.Time { return l.heard.Add(l.timeout) }

// end leaves time before the expiry for the grace, and for a kill after it.
func (l *lease) end() time.Time { return l.expiry().Add(-l.timeout / 8) }

func (l *lease) grace() time.Duration { return min(l.timeout/12, longestGrace) }

func (l *lease) interval() time.Duration { return l.timeout / 8 }

// due is when to renew next.
func (l *lease) due() time.Time {
	if len(l.recent) == 0 {
		return time.Time{}
	}
	return l.recent[len(l.recent)-1].answered.Add(l.interval())
}

// trusts reports whether the leader has had time to learn, by the latest commit, that the link's last silence is over.
func (l *lease) trusts(link *session.Link) bool {
	return link != nil && len(l.recent) > 0 && l.recent[len(l.recent)-1].sent.Sub(link.SteadySince()) >= l.timeout/4
}

func (c *Claim) currentLease() lease {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lease
}

func (c *Claim) renewalDue() bool {
	lease := c.currentLease()
	return !time.Now().Before(lease.due())
}

func (c *Claim) renewSoon() {
	select {
	case c.renewal <- struct{}{}:
	default:
	}
}

// renew has the quorum commit a check of our node. A ping or a read would not do:
// a follower that has lost its leader goes on answering those.
func (c *Claim) renew() error {
	check := []session.Step{session.CheckStep(c.Status().Node, session.AnyVersion)}
	return c.persist(c.active, func() error {
		// The time spent waiting for a connection must not count against the new lease.
		if _, err := c.session.Pin(c.active); err != nil {
			return err
		}
		defer c.leaveSilentServer().Stop()
		sent := time.Now()
		switch _, err := c.session.Multi(c.active, check); {
		case errors.Is(err, session.NoNode):
			return errNodeDeleted
		case err != nil && !errors.Is(err, session.NoAuth): // a denial is committed too, and only for a node that exists
			c.doubt()
			return err
		}
		c.confirmed(sent)
		return nil
	})
}

// leaveSilentServer gives a renewal half of what is left of the lease, and another server the rest.
// The session by itself would notice a server that has lost power only after the lease had ended.
func (c *Claim) leaveSilentServer() *time.Timer {
	link, lease := c.session.Status().Link, c.currentLease()
	return time.AfterFunc(max(time.Until(lease.end())/2, lease.interval()), func() {
		if link != nil {
			link.Leave(errors.New("the renewal of a lock got no answer"))
		}
	})
}

func (c *Claim) confirmed(sent time.Time) {
	c.observe() // a lease that has run out stays so
	c.change(func(s *Status) News {
		connection := c.session.Status()
		c.lease.timeout = min(c.lease.timeout, connection.Timeout)
		c.lease.confirm(commit{sent, time.Now()})
		s.LeaseEnd, s.Grace = c.lease.end(), c.lease.grace()
		if s.State == InDoubt && connection.Link != nil {
			s.State = Held
		}
		return Reassured
	})
}

func (c *Claim) doubt() {
	c.change(func(s *Status) News {
		if s.State == Held {
			s.State = InDoubt
		}
		return Doubted
	})
}

// grant makes the claim held. It reports false if the lease or the connection would not bear that.
func (c *Claim) grant() (settled bool) {
	c.change(func(s *Status) News {
		switch {
		case s.State != Joining && s.State != Waiting:
			settled = true
		case time.Until(s.LeaseEnd) > c.lease.interval() && c.lease.trusts(c.session.Status().Link):
			s.State, s.Since, settled = Held, time.Now(), true
		}
		return Moved
	})
	return settled
}

// outwaitSilence waits for the next renewal, if a recent silence is what stands in the way of the grant.
func (c *Claim) outwaitSilence() {
	if link, lease := c.session.Status().Link, c.currentLease(); link != nil && !lease.trusts(link) {
		select {
		case <-time.After(time.Until(lease.due())):
		case <-c.active.Done():
		}
	}
}

// hold renews the lease until the claim ends.
func (c *Claim) hold() error {
	crash.Go(func() {
		for c.active.Err() == nil {
			select {
			case <-time.After(time.Until(c.Status().LeaseEnd)):
			case <-c.active.Done():
			}
		}
	})
	for {
		lease := c.currentLease()
		select {
		case <-time.After(time.Until(lease.due())):
		case <-c.renewal:
		case <-c.active.Done():
			return ErrWithdrawn
		}
		unanswered := time.AfterFunc(lease.interval(), c.doubt)
		err := c.renew()
		unanswered.Stop()
		if err != nil {
			return err
		}
	}
}

// letWorkStop keeps the node of a lost lock while work under it may still be stopping,
// since deleting it would let the next holder in early.
func (c *Claim) letWorkStop() {
	if c.Status().State != Lost {
		return
	}
	lease := c.currentLease()
	select {
	case <-time.After(time.Until(lease.expiry())):
	case <-c.wanted.Done():
	case <-c.attached.Done():
	}
}
