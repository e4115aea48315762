package commands

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"zksh/internal/command"
	"zksh/internal/ensemble"
	"zksh/internal/lock"
	"zksh/internal/output"
	"zksh/internal/watch"
	"zksh/internal/znode"
)

// addressInterval is the least time between two requests for all clients, since a busy lock changes often.
const addressInterval = 2 * time.Second

// queueFollower is one locks -W.
type queueFollower struct {
	env        *command.Env
	connection *command.Connection
	out        output.Printer
	showGap    watch.Sink
	// alive ends with the watches.
	alive context.Context

	// mu is for a lock that needs two watches.
	mu       sync.Mutex
	follower *lock.Follower
	servers  lock.Servers
	// clients are by session, as the servers gave them at askedAt.
	clients map[int64]ensemble.Client
	askedAt time.Time
}

func followLocks(ctx context.Context, call *command.Call) error {
	follower, specs, err := lock.NewFollower(ctx, call.Session(), call.Path(0), call.Has("R"))
	if err != nil {
		return err
	}
	alive, end := context.WithCancel(context.Background())
	f := &queueFollower{
		env: call.Env, connection: call.Connection(), out: call.Background, showGap: backgroundSink(call),
		alive: alive, follower: follower, servers: call.LockServers(),
	}
	f.out.JSON = call.Out.JSON
	var watches []*watch.Watch
	removeAll := func() {
		end()
		for _, w := range watches {
			w.Remove()
		}
	}
	for _, spec := range specs {
		spec.Note = "locks"
		if call.Has("R") {
			spec.Note = "locks -R"
		}
		w, _, err := call.Watches().Add(ctx, spec, f.onEvent)
		if err != nil {
			removeAll()
			return err
		}
		watches = append(watches, w)
	}
	// Read after the watches are armed, so that no change falls between. Their events wait for startWatch.
	if err := f.showFirst(ctx, call); err != nil {
		removeAll()
		return err
	}
	for _, w := range watches {
		w.OnEnd(removeAll)
		startWatch(call, w)
	}
	return nil
}

func (f *queueFollower) showFirst(ctx context.Context, call *command.Call) error {
	var queues []lock.Queue
	var hints []string
	err := withTree(call, func(work *treeWork) (err error) {
		queues, hints, err = readQueues(ctx, call, work)
		return err
	})
	if err != nil && !errors.Is(err, znode.NoNode) {
		return err
	}
	diagnosis, err := diagnoseLocks(ctx, call, queues)
	if err != nil {
		return err
	}
	for _, queue := range diagnosis.Queues {
		f.follower.Remember(queue)
	}
	if f.env.WatchesMuted.Load() {
		return nil
	}
	return showQueues(call, diagnosis, hints)
}

func (f *queueFollower) onEvent(event watch.Event) {
	if event.Type == watch.Gap {
		f.showGap(event)
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	update, err := f.follower.Update(f.alive, event)
	switch {
	case f.alive.Err() != nil:
	case err != nil:
		f.env.Host.Announce(command.Explain(err))
	case update != nil && !f.env.WatchesMuted.Load():
		_ = f.show(update) // a stdout that fails ends the shell
	}
}

// show gives people one line. A program gets the whole queue, as at first.
func (f *queueFollower) show(update *lock.Update) error {
	queue := update.Queue
	line := queueChange{queue: queue, message: describeUpdate(update)}
	if f.out.Readable() && line.message != "" && len(queueWarnings(queue)) == 0 {
		return f.out.ToStdout(line)
	}
	f.addAddresses(queue)
	view := queueViewer{ownSession: f.connection.Session.Status().ID, timed: true}.view(queue)
	view.Message = line.message
	if line.message != "" && !f.out.JSON {
		f.out.ToStderr(line)
	}
	return view.show(f.out)
}

func (f *queueFollower) addAddresses(queue lock.Queue) {
	lacksAddress := func(c lock.Contender) bool { return c.Session() != 0 && f.clients[c.Session()].Address == "" }
	if time.Since(f.askedAt) >= addressInterval && slices.ContainsFunc(queue.Contenders, lacksAddress) {
		f.clients, _ = f.servers.Clients(f.alive) // the first report has said what the servers hide
		f.askedAt = time.Now()
	}
	for i, c := range queue.Contenders {
		queue.Contenders[i].Client = f.clients[c.Session()].Address
	}
}

// queueChange is what has happened to a lock, in one line.
type queueChange struct {
	queue   lock.Queue
	message string
}

func (c queueChange) Render(page *output.Page) {
	page.Put(output.Faint, c.queue.Time.Format(clockWithMillis)+" ").Put(output.Accent, c.queue.Path)
	page.Put(output.Normal, ": "+c.message)
	if waiters := len(c.queue.Waiters()); waiters > 0 {
		page.Put(output.Faint, fmt.Sprintf(" (%d waiting)", waiters))
	} else if len(c.queue.Contenders) == 0 {
		page.Put(output.Faint, " (free)")
	}
	page.End()
}

func describeUpdate(update *lock.Update) string {
	const shown = 3
	since := func(t time.Time) string { return formatSpan(update.Queue.Time.Sub(t)) }
	var left, granted, joined []string
	for _, c := range update.Left {
		switch {
		case !c.Granted.IsZero():
			left = append(left, c.Label()+" released after "+since(c.Granted))
		case c.SurelyHolds() && !c.Unreadable:
			left = append(left, c.Label()+" released after at most "+since(c.Queued()))
		case c.SurelyHolds():
			left = append(left, c.Label()+" released")
		default:
			left = append(left, c.Label()+" left the queue")
		}
	}
	for _, c := range update.Granted {
		if c.Unreadable || !c.Granted.After(c.Queued()) {
			granted = append(granted, c.Label()+" was granted")
		} else {
			granted = append(granted, c.Label()+" was granted after waiting "+since(c.Queued()))
		}
	}
	for _, c := range update.Joined {
		joined = append(joined, c.Label()+" queued")
	}
	var parts []string
	for _, group := range [][]string{left, granted, joined} {
		parts = append(parts, group[:min(len(group), shown)]...)
		if len(group) > shown {
			parts[len(parts)-1] += fmt.Sprintf(", as did %d more", len(group)-shown)
		}
	}
	return strings.Join(parts, "; ")
}

// formatSpan is output.Age with the precision that a short hold needs.
func formatSpan(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", max(d.Milliseconds(), 0))
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Truncate(100*time.Millisecond).Seconds())
	}
	return output.Age(d)
}
