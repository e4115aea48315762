package lock

import (
	"slices"

	"zksh/internal/crash"
	"zksh/internal/watch"
	"zksh/internal/zpath"
)

// awaitTurn watches one predecessor after another, until there is none and the lease is fresh.
func (c *Claim) awaitTurn() error {
	name := c.Status().Name()
	for {
		// Asked for beside the listing, so that a hand-over takes one round trip.
		renewed := make(chan error, 1)
		if c.renewalDue() {
			crash.Go(func() { renewed <- c.renew() })
		} else {
			renewed <- nil
		}
		var queue line
		err := c.persist(c.active, func() (err error) {
			queue, err = c.readLine()
			return err
		})
		if err != nil {
			return err
		}
		place := slices.IndexFunc(queue, func(e entry) bool { return e.name == name })
		if place < 0 {
			return errNodeDeleted
		}
		if ahead, blocked := queue.predecessor(place); blocked {
			err = c.awaitDeparture(ahead.name)
		} else if err = <-renewed; err == nil && c.grant() {
			return nil
		} else if err == nil {
			c.outwaitSilence()
		}
		if err != nil {
			return err
		}
	}
}

// readLine lists the queue, and refuses one in which we could not exclude the others.
func (c *Claim) readLine() (line, error) {
	path, family := c.request.Path, c.request.Recipe.family()
	names, err := c.children(c.active, path)
	if err != nil {
		return nil, err
	}
	children := recogniseAll(names)
	if slices.Contains(names, leasesFolder) {
		// A folder that we may not read is no evidence.
		leases, _ := c.children(c.active, zpath.Child(path, leasesFolder))
		if isSemaphore(names, leases) {
			children = append(children, entry{Form: Form{CuratorSemaphore, Lease}})
		}
	}
	for _, child := range children {
		switch {
		case child.stray():
		case child.Recipe.family() != family:
			refusal := problem(OtherRecipe, path, "%s is in use by the recipe %s, which %s does not exclude", path, child.Recipe, c.request.Recipe)
			refusal.Found = child.Recipe
			return nil, refusal
		case child.overflowed():
			return nil, problem(SequenceOverflow, path, "The 32-bit sequence counter of %s has overflowed (number %d), so its queue has no order", path, child.sequence)
		}
	}
	return arrange(family, children), nil
}

// awaitDeparture returns when it is time to list the queue again.
func (c *Claim) awaitDeparture(name string) error {
	trigger, state, err := c.trigger(zpath.Child(c.request.Path, name), watch.Data)
	if err != nil {
		return err
	}
	present := state.Exists
	if state.Unreadable {
		// The server says nothing about a node that we may not read, but it does about its parent.
		trigger.Stop()
		if trigger, state, err = c.trigger(c.request.Path, watch.Children); err != nil {
			return err
		}
		present = slices.Contains(state.Children, name)
	}
	if !present {
		trigger.Stop()
		return nil
	}
	c.change(func(s *Status) News {
		if s.State == Joining {
			s.State = Waiting
		}
		return Moved
	})
	select {
	case <-trigger.Fired():
		trigger.Stop()
		return nil
	case <-c.active.Done():
		crash.Go(trigger.Stop) // a silent server must not hold up the release
		return ErrWithdrawn
	}
}
