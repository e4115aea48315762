package lock

import (
	"context"
	"slices"
	"time"

	"zksh/internal/await"
	"zksh/internal/watch"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Follower turns the events of its watches into the queues that have changed. It is not safe for concurrent use.
type Follower struct {
	reader znode.Reader
	root   string
	// recursive means that it follows every lock below root.
	recursive bool
	// queues holds the latest state of each lock, and lockOf the lock's path for each contender's node.
	queues map[string]Queue
	lockOf map[string]string
}

// Update is a queue, and how it differs from its last state.
type Update struct {
	Queue Queue
	// Left are as they were last seen. Granted have become holders, and Joined are new and are none.
	Left, Granted, Joined []Contender
}

// NewFollower returns a follower, and the watches whose events it needs.
func NewFollower(ctx context.Context, r znode.Reader, root string, recursive bool) (*Follower, []watch.Spec, error) {
	f := &Follower{reader: r, root: root, recursive: recursive, queues: map[string]Queue{}, lockOf: map[string]string{}}
	subtree := []watch.Spec{{Path: root, Kind: watch.Subtree, Permanent: true}}
	if recursive {
		return f, subtree, nil
	}
	queue, err := InspectOrEmpty(ctx, r, root)
	if err != nil {
		return nil, nil, err
	}
	if queue.Semaphore == CuratorSemaphore {
		return f, subtree, nil
	}
	// Only a child watch reports contenders that we may not read.
	specs := []watch.Spec{{Path: queue.Path, Kind: watch.Children, Permanent: true}}
	if queue.Semaphore == KazooSemaphore {
		specs = append(specs, watch.Spec{Path: queue.Path + kazooMutexSuffix, Kind: watch.Children, Permanent: true})
	}
	return f, specs, nil
}

// Remember makes queue the state that Update compares with.
func (f *Follower) Remember(queue Queue) {
	for _, contender := range f.queues[queue.Path].Contenders {
		delete(f.lockOf, contender.Node)
	}
	for _, contender := range queue.Contenders {
		f.lockOf[contender.Node] = queue.Path
	}
	if f.recursive && len(queue.Contenders) == 0 {
		delete(f.queues, queue.Path)
	} else {
		f.queues[queue.Path] = queue
	}
}

// Update reads the queue that an event is about, and returns nil if that has not changed.
// It retries through a disconnect, since the watch reports a change only once.
func (f *Follower) Update(ctx context.Context, event watch.Event) (*Update, error) {
	const retryAfter = 100 * time.Millisecond
	queue, err := f.read(ctx, event)
	for znode.Unreachable(err) && await.Sleep(ctx, retryAfter) == nil {
		queue, err = f.read(ctx, event)
	}
	if err != nil {
		return nil, err
	}
	before := f.queues[queue.Path]
	update := compareQueues(before, queue)
	if slices.EqualFunc(before.Contenders, queue.Contenders, sameRole) && slices.Equal(before.BlockingStrays, queue.BlockingStrays) {
		return nil, nil
	}
	f.Remember(queue)
	return update, nil
}

func sameRole(a, b Contender) bool {
	return a.Node == b.Node && a.Stat.Czxid == b.Stat.Czxid && a.Holder == b.Holder && a.Doubt == b.Doubt
}

// compareQueues also gives the contenders of now what was known of them before.
func compareQueues(before, now Queue) *Update {
	update := &Update{Queue: now}
	earlier := map[string]Contender{}
	for _, c := range before.Contenders {
		earlier[c.Node] = c
	}
	for i := range now.Contenders {
		c := &now.Contenders[i]
		was, stays := earlier[c.Node]
		stays = stays && was.Stat.Czxid == c.Stat.Czxid
		if stays {
			delete(earlier, c.Node)
			c.inherit(was)
		}
		switch {
		case c.SurelyHolds() && !(stays && was.SurelyHolds()):
			// One that was in doubt may have held for long.
			if c.Granted.IsZero() && !(stays && was.Holder) {
				c.Granted = now.Time
			}
			update.Granted = append(update.Granted, *c)
		case !stays:
			update.Joined = append(update.Joined, *c)
		}
	}
	for _, c := range before.Contenders {
		if _, left := earlier[c.Node]; left {
			update.Left = append(update.Left, c)
		}
	}
	return update
}

func (c *Contender) inherit(was Contender) {
	if was.settled && (c.Doubt.hangsOnWatch() || c.mayAwaitLaterWriter()) {
		c.settle(was.Holder)
	}
	if c.Granted.IsZero() && c.Holder {
		c.Granted = was.Granted
	}
}

// read returns a zero Queue for an event that is about no lock.
func (f *Follower) read(ctx context.Context, event watch.Event) (Queue, error) {
	if event.Opening || f.recursive && event.Type == watch.Changed {
		return Queue{}, nil
	}
	if !f.recursive {
		return InspectOrEmpty(ctx, f.reader, f.root)
	}
	lock, known := f.lockOf[event.Path]
	ephemeral := event.New != nil && event.New.Stat.EphemeralOwner != 0
	switch {
	case event.Path == f.root && (known || ephemeral):
		return InspectOrEmpty(ctx, f.reader, f.root)
	case event.Path == f.root:
	case known && event.Type == watch.Deleted:
		return InspectOrEmpty(ctx, f.reader, lock)
	case !known && event.Type != watch.Deleted && f.mayContend(event.Path, ephemeral):
		queue, err := InspectAround(ctx, f.reader, event.Path)
		if _, followed := f.queues[queue.Path]; followed || queue.Recognised() {
			return queue, err
		}
		return Queue{}, err
	}
	return Queue{}, nil
}

func (f *Follower) mayContend(path string, ephemeral bool) bool {
	name := zpath.Base(path)
	if !ephemeral {
		return IsContender(name)
	}
	_, inKnownLock := f.queues[zpath.Parent(path)]
	return inKnownLock || MayContend(name) || isKazooLease(name)
}
