package lock

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"zksh/internal/await"
	"zksh/internal/crash"
	"zksh/internal/watch"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

const (
	retryPause = 25 * time.Millisecond
	// maxParentRetries is how often a create is repeated because the server has removed its empty container parent.
	maxParentRetries = 5
)

// retry repeats work while it fails with a temporary error.
func (c *Claim) retry(ctx context.Context, work func() error) error {
	for {
		err := work()
		temporary := znode.Unreachable(err) || errors.Is(err, znode.Throttled) || errors.Is(err, znode.NotReadOnly)
		// Before we are in the queue, a missing server fails the command, as it does any other.
		noServer := errors.Is(err, znode.NoServer) || errors.Is(err, znode.NotReadOnly)
		if !temporary || noServer && c.Status().State == Joining {
			return err
		}
		if err := await.Sleep(ctx, retryPause); err != nil {
			return err
		}
	}
}

// list uses ReadEach, whose request for names is lighter than that of Read.
func (c *Claim) list(ctx context.Context, path string) (names []string, err error) {
	err = c.session.ReadEach(ctx, znode.ReadsOf(znode.ReadNames, []string{path}), func(_ int, node znode.Node, err error) error {
		names = node.Children
		return err
	})
	return names, err
}

// children returns no names and no error for a missing node.
func (c *Claim) children(ctx context.Context, path string) ([]string, error) {
	names, err := c.list(ctx, path)
	if errors.Is(err, znode.NoNode) {
		return nil, nil
	}
	return names, err
}

// join makes our node, and starts to watch it. It returns the first look at the queue with our node in it,
// which is sent together with the watch.
func (c *Claim) join() (first <-chan queueLook, err error) {
	before := c.lookAtQueue()
	if before.err != nil {
		return nil, before.err
	}
	err = c.retry(c.claimCtx, func() error { return c.create(before.missing) })
	if err != nil {
		return nil, err
	}
	look := make(chan queueLook, 1)
	crash.Go(func() { look <- c.lookAtQueue() })
	return look, c.startWatching()
}

func (c *Claim) startWatching() error {
	trigger, state, err := c.trigger(c.Status().Node, watch.Data)
	if err != nil {
		return err
	}
	switch {
	case !state.Exists:
		err = c.whyGone()
	case state.Unreadable:
		err = &znode.Error{Code: znode.NoAuth, Path: c.Status().Node, Detail: "The ACL of a lock node must let its maker read it."}
	}
	if err != nil {
		trigger.Stop()
		return err
	}
	c.mu.Lock()
	c.status.Token = state.Stat.Czxid
	c.mu.Unlock()
	crash.Go(func() { c.fail(c.watchOwnNode(trigger)) })
	return nil
}

// create makes our node, and first the lock's path if that is missing.
func (c *Claim) create(missing bool) error {
	if c.createUnanswered {
		if found, err := c.findNode(c.claimCtx); found || err != nil {
			return err
		}
	}
	// A kazoo lock makes its path once, and fails from then on if the server removes it.
	containers := c.request.Recipe != Kazoo
	for retries := 0; ; retries++ {
		err := c.createWithParents(missing, containers)
		switch {
		case errors.Is(err, znode.NoChildrenForEphemerals):
			refusal := problem(OtherRecipe, c.request.Path, "%s is itself an ephemeral node, so it can have no queue", c.request.Path)
			refusal.Found = Ephemeral
			return refusal
		case errors.Is(err, znode.Unimplemented) && containers:
			containers = false
		case !errors.Is(err, znode.NoNode) || retries == maxParentRetries:
			return err
		}
		missing = true
	}
}

// createWithParents sends all its creates at once.
func (c *Claim) createWithParents(missing, containers bool) error {
	var parents []string
	var siblings int
	if missing {
		var err error
		parents, siblings, err = c.missingLevels()
		if err != nil {
			return err
		}
	}
	var pending []znode.Pending
	for _, path := range parents {
		step := znode.CreateStep(znode.NewNode{Path: path, ACL: c.request.ACL, Container: containers})
		pending = append(pending, c.session.StartWrite(c.claimCtx, step))
	}
	sent := time.Now()
	// A release does not cancel the create: it needs to know whether the node exists.
	path, err := c.session.Create(c.sessionCtx, znode.NewNode{
		Path: zpath.Child(c.request.Path, c.prefix), Data: c.request.Data, ACL: c.request.ACL, Ephemeral: true, Sequential: true,
	})
	c.createUnanswered = znode.Uncertain(err)
	for i, answer := range pending {
		_, parentErr := answer()
		switch {
		case parentErr == nil && i == 0:
			c.mu.Lock()
			c.status.Made, c.status.MadeBeside = parents[0], siblings
			c.mu.Unlock()
		case parentErr != nil && !errors.Is(parentErr, znode.NodeExists) && errors.Is(err, znode.NoNode):
			return parentErr
		}
	}
	if err == nil {
		c.setNode(path)
		c.confirmed(sent)
	}
	return err
}

// missingLevels lists the levels of the lock's path that do not exist, from the top down, and counts the siblings of the first.
// Looking first spares failed writes, which a server logs and audits.
func (c *Claim) missingLevels() (paths []string, siblings int, err error) {
	levels := []string{c.request.Path}
	for levels[0] != zpath.Root {
		levels = slices.Insert(levels, 0, zpath.Parent(levels[0]))
	}
	nodes := nodeSet{}
	if err := nodes.read(c.claimCtx, c.session, znode.ReadStat, levels); err != nil {
		return nil, 0, err
	}
	for i := 1; i < len(levels); i++ {
		if _, exists := nodes[levels[i]]; !exists {
			return levels[i:], int(nodes[levels[i-1]].Stat.NumChildren), nil
		}
	}
	return nil, 0, nil
}

func (c *Claim) setNode(path string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status.Node = path
}

// findNode looks for our node after a create got no reply. It syncs first, because our server may be behind the leader.
func (c *Claim) findNode(ctx context.Context) (found bool, err error) {
	if err := c.session.Sync(ctx, c.request.Path); err != nil {
		return false, err
	}
	names, err := c.children(ctx, c.request.Path)
	if err != nil {
		return false, err
	}
	c.createUnanswered = false
	at := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, c.prefix) })
	if at >= 0 {
		c.setNode(zpath.Child(c.request.Path, names[at]))
	} else {
		c.abandonCreate()
	}
	return at >= 0, nil
}

func (c *Claim) trigger(path string, kind watch.Kind) (trigger *watch.Trigger, state watch.State, err error) {
	err = c.retry(c.claimCtx, func() (err error) {
		trigger, state, err = c.manager.watches.Trigger(c.claimCtx, path, kind)
		return err
	})
	return trigger, state, err
}

// watchOwnNode returns when our node or the claim is gone.
func (c *Claim) watchOwnNode(trigger *watch.Trigger) error {
	status := c.Status()
	var revokedAt int64
	for {
		// Wait even after the claim has ended: our own delete fires the watch, which saves a request to remove it.
		select {
		case <-trigger.Fired():
		case <-c.sessionCtx.Done():
		}
		trigger.Stop()
		if c.claimCtx.Err() != nil {
			return ErrWithdrawn
		}
		next, state, err := c.trigger(status.Node, watch.Data)
		if err != nil {
			return err
		}
		trigger = next
		if !state.Exists || state.HasStat() && state.Stat.Czxid != status.Token {
			crash.Go(trigger.Stop)
			return c.whyGone()
		}
		if string(state.Data) == revokeMessage && state.Stat.Mzxid != revokedAt {
			revokedAt = state.Stat.Mzxid
			c.notify(RevokeRequested, c.Status())
		}
	}
}

// whyGone distinguishes a delete from an expiry. The registry reads under the current session, so it sees both as a missing node.
func (c *Claim) whyGone() error {
	select {
	case <-c.session.Ended():
		return errSessionEnded
	default:
		return errNodeDeleted
	}
}

// remove deletes our node, and retries until that succeeds or the session ends.
// It returns errNodeDeleted if somebody else had done so.
func (c *Claim) remove() error {
	maybeDeleted := false
	err := c.retry(c.sessionCtx, func() error {
		if c.createUnanswered {
			if _, err := c.findNode(c.sessionCtx); err != nil {
				return err
			}
		}
		c.mu.Lock()
		node, deletedByOther := c.status.Node, c.deletedByOther
		c.mu.Unlock()
		switch {
		case node == "":
			return nil
		case deletedByOther:
			return errNodeDeleted
		}
		err := c.session.Delete(c.sessionCtx, node, znode.AnyVersion)
		switch {
		case errors.Is(err, znode.NoNode) && maybeDeleted:
			return nil
		case errors.Is(err, znode.NoNode):
			return errNodeDeleted
		}
		maybeDeleted = maybeDeleted || znode.Uncertain(err)
		return err
	})
	if c.sessionCtx.Err() != nil && err != errNodeDeleted {
		return nil // the node goes with the session
	}
	return err
}
