package screen

import (
	"context"
	"errors"
	"slices"
	"time"

	"zksh/internal/await"
	"zksh/internal/watch"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

const (
	// settleDelay keeps rows that only scroll past from being watched.
	settleDelay = 150 * time.Millisecond
	// rereadInterval is the least time between two reads of one node, however often it changes.
	rereadInterval = 250 * time.Millisecond
	// rereadBytesPerSecond lengthens that time for a large value or list.
	rereadBytesPerSecond = 512 << 10
	// pollInterval paces the stats of the rows. No notification tells of an ACL, or of the children of a closed node.
	pollInterval = 2 * time.Second
	// maxUnopenedList is the most children that are listed, to find a lock, for a selected node that is not open.
	maxUnopenedList = 1000
)

// subject is one thing that is kept up to date: a node's value, or its children.
type subject struct {
	path     string
	children bool
}

// source reads for the rows on the screen, and hands the answers to the event loop.
type source struct {
	frame  *frame
	tree   *outline
	reader znode.Reader
	// watches is nil for files, which do not change.
	watches *watch.Registry

	ctx       context.Context
	stop      context.CancelFunc
	following map[subject]context.CancelFunc
	// rows are the paths on the screen, and polling is set while their stats are being read.
	rows     []string
	polling  bool
	lastPoll time.Time
}

func newSource(f *frame, tree *outline) *source {
	s := &source{frame: f, tree: tree, reader: f.call.Reader(), following: map[subject]context.CancelFunc{}}
	s.ctx, s.stop = context.WithCancel(f.ctx)
	if !s.reader.Lacks().Has(znode.Live) {
		s.watches = f.call.Watches()
	}
	return s
}

func (s *source) live() bool { return s.watches != nil }

// now is what ages count back from. On a server it advances with the polls: each redraw of an idle screen costs CPU time.
func (s *source) now() time.Time {
	if s.live() {
		return s.lastPoll
	}
	return s.reader.Now()
}

// deliver runs apply on the event loop, unless the answer is no longer wanted by then.
func (s *source) deliver(ctx context.Context, apply func()) {
	s.frame.queue(func() {
		if ctx.Err() == nil {
			apply()
		}
	})
}

// cover reads and watches what these rows need, and drops the rest.
func (s *source) cover(rows []string) {
	s.rows = rows
	selected := s.tree.selected
	wanted := map[subject]time.Duration{}
	for _, path := range rows {
		if s.live() {
			wanted[subject{path, false}] = settleDelay
		}
		if s.tree.node(path).open {
			wanted[subject{path, true}] = 0
		}
		if path != s.tree.root {
			wanted[subject{zpath.Parent(path), true}] = 0
		}
	}
	wanted[subject{selected, false}] = 0
	if n := s.tree.node(selected); n.known() && n.childCount() <= maxUnopenedList && (n.childCount() > 0 || n.list != nil) {
		wanted[subject{selected, true}] = 0
	}

	for followed := range s.following {
		if _, stays := wanted[followed]; !stays {
			s.unfollow(followed)
		}
	}
	for path, n := range s.tree.nodes {
		if !slices.Contains(rows, path) {
			if !n.open {
				delete(s.tree.nodes, path)
			}
			n.content = nil
			n.change = nil
			n.statAsked = time.Time{}
		} else if !n.open && s.following[subject{path, true}] == nil {
			n.list, n.shown = nil, nil
		}
	}
	for next, delay := range wanted {
		if s.following[next] == nil {
			s.follow(next, delay)
		}
	}
	s.poll()
}

func (s *source) unfollow(followed subject) {
	if stop := s.following[followed]; stop != nil {
		stop()
		delete(s.following, followed)
	}
}

// poll reads the stats of new rows, and now and then those of all.
func (s *source) poll() {
	if s.polling {
		return
	}
	asked := time.Now()
	all := s.lastPoll.IsZero() || s.live() && asked.Sub(s.lastPoll) >= pollInterval
	if all {
		s.lastPoll = asked
	}
	var reads []znode.Read
	for _, path := range s.rows {
		if all || !s.tree.node(path).known() {
			reads = append(reads, znode.Read{Kind: znode.ReadStat, Path: path})
		}
	}
	if len(reads) == 0 {
		return
	}
	s.polling = true
	s.frame.goWork(func(context.Context) {
		answers := make([]content, 0, len(reads))
		if err := s.reader.ReadEach(s.ctx, reads, func(_ int, node znode.Node, err error) error {
			answers = append(answers, content{node, err})
			return nil
		}); err != nil {
			_ = await.Sleep(s.ctx, pollInterval) // before it is tried again
		}
		s.deliver(s.ctx, func() {
			s.polling = false
			for i, answer := range answers {
				s.takePolled(reads[i].Path, answer, asked)
			}
		})
	})
}

func (s *source) takePolled(path string, answer content, asked time.Time) {
	n := s.tree.nodes[path]
	if n == nil {
		return
	}
	if n.known() && (answer.Stat.Aversion != n.stat.Aversion || n.err == nil && answer.err != nil) {
		// A watch says nothing once the ACL hides the node, so both are read afresh.
		s.unfollow(subject{path, false})
		s.unfollow(subject{path, true})
	}
	n.takeStat(answer.Stat, answer.err, asked)
}

// follow reads a subject, and on a server again after each change.
func (s *source) follow(followed subject, delay time.Duration) {
	ctx, stop := context.WithCancel(s.ctx)
	s.following[followed] = stop
	s.frame.goWork(func(context.Context) {
		var list *childList
		for await.Sleep(ctx, delay) == nil {
			asked := time.Now()
			answer, trigger := s.read(ctx, followed)
			switch {
			case ctx.Err() != nil, znode.Unreachable(answer.err): // the title marks what is shown as stale
			case followed.children:
				list = s.deliverList(ctx, followed.path, list, answer, asked)
			default:
				s.deliverContent(ctx, followed.path, answer, asked)
			}
			if !s.live() {
				return
			}
			took := time.Since(asked)
			awaitChange(ctx, trigger, answer.err)
			delay = time.Until(asked.Add(max(rereadTime(answer.Node), 4*took)))
		}
	})
}

// read sets a trigger too, on a server. It is nil otherwise, and after a failure.
func (s *source) read(ctx context.Context, followed subject) (content, *watch.Trigger) {
	readKind, watchKind := znode.ReadData, watch.Exists
	if followed.children {
		readKind, watchKind = znode.ReadChildren, watch.Children
	}
	if !s.live() {
		node, err := s.reader.Read(ctx, readKind, followed.path)
		return content{node, err}, nil
	}
	trigger, state, err := s.watches.Trigger(ctx, followed.path, watchKind)
	if err == nil {
		err = state.Err(followed.path)
	}
	return content{znode.Node{Data: state.Data, Children: state.Children, Stat: state.Stat}, err}, trigger
}

// awaitChange returns when it is time to read again, and takes the trigger off the server.
func awaitChange(ctx context.Context, trigger *watch.Trigger, readErr error) {
	var fired <-chan struct{}
	if trigger != nil {
		defer trigger.Stop()
		fired = trigger.Fired()
	}
	var retry <-chan time.Time
	if readErr != nil {
		retry = time.After(pollInterval)
	}
	select {
	case <-fired:
	case <-retry:
	case <-ctx.Done():
	}
}

func rereadTime(node znode.Node) time.Duration {
	size := len(node.Data)
	for _, name := range node.Children {
		size += len(name)
	}
	return max(rereadInterval, time.Duration(size)*time.Second/rereadBytesPerSecond)
}

// tellsStat reports whether a read gave the node's stat, or showed that it has none.
func (c content) tellsStat() bool { return c.err == nil || errors.Is(c.err, znode.NoNode) }

func (s *source) deliverContent(ctx context.Context, path string, answer content, asked time.Time) {
	s.deliver(ctx, func() {
		n := s.tree.node(path)
		n.takeContent(&answer)
		if answer.tellsStat() {
			n.takeStat(answer.Stat, answer.err, asked)
		}
	})
}

// deliverList does the work that grows with the list here, off the event loop.
func (s *source) deliverList(ctx context.Context, path string, before *childList, answer content, asked time.Time) *childList {
	list := &childList{zpath.IndexNames(answer.Children), answer.err}
	var change *nodeChange
	if before != nil && before.err == nil && list.err == nil {
		change = compareLists(before.Natural, list.Natural)
	}
	s.deliver(ctx, func() {
		n := s.tree.node(path)
		n.list = list
		n.setFilter(n.filter)
		if answer.tellsStat() {
			n.takeStat(answer.Stat, answer.err, asked)
		}
		if change == nil {
			return
		}
		n.change = change
		for _, row := range s.tree.around(s.frame.height) {
			if _, existed := findName(before.Natural, zpath.Base(row)); !existed && row != path && zpath.Parent(row) == path {
				s.tree.node(row).markAs(markCreated)
			}
		}
	})
	return list
}
