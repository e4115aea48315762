package lock

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"zksh/internal/await"
	"zksh/internal/ensemble"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// pauses come between the looks. A busy lock is full of states that look stuck for a moment, so whatever
// would be a finding must still be so after the first. The others are for a client that may only be slow.
var pauses = []time.Duration{250 * time.Millisecond, time.Second, time.Second}

// recently is how long a node counts as new.
const recently = 5 * time.Second

// Answer is what is known about a question. As JSON it is true, false or null.
type Answer int8

const (
	NotKnown Answer = iota
	No
	Yes
)

func (a Answer) MarshalJSON() ([]byte, error) {
	switch a {
	case Yes:
		return []byte("true"), nil
	case No:
		return []byte("false"), nil
	}
	return []byte("null"), nil
}

// Verdict is what Diagnose has found out about a contender.
type Verdict struct {
	// Client is its address, or "".
	Client string
	// Connected says whether its session has a connection on any member.
	Connected Answer
	// Abandoned says whether it is a waiter whose connected session does not watch the node before it.
	Abandoned Answer
	// Deadlock holds the locks in a cycle of sessions that it is part of.
	Deadlock []string
	// Blocks counts the sessions that wait for it, directly or through other locks.
	Blocks int
}

// Diagnosis says why locks are stuck.
type Diagnosis struct {
	// Queues have a Verdict for each contender.
	Queues   []Queue
	Findings []Finding
	// Unknown says which findings the servers hide, and why. It is "" if they hide none.
	Unknown string
}

// Explain is Diagnose for one lock. It also reads the locks beside it that its holders wait for.
// ours is our own node in its queue, if any. That one counts as waiting, even if we have given up since.
func Explain(ctx context.Context, r znode.Reader, servers Servers, queue Queue, ours string) (Diagnosis, error) {
	if i := queue.Index(ours); i >= 0 {
		queue.Contenders = slices.Clone(queue.Contenders)
		queue.Contenders[i].asks = true
		queue.Contenders[i].settle(false)
	}
	queues, err := withUpstream(ctx, r, queue)
	if err != nil {
		return Diagnosis{}, err
	}
	diagnosis, err := Diagnose(ctx, r, servers, queues)
	if err != nil {
		return Diagnosis{}, err
	}
	diagnosis.Queues = diagnosis.Queues[:1]
	return diagnosis, nil
}

// Diagnose judges queues that were just read from r. Cycles and chains are looked for among these queues only.
// servers is nil for a tree that does not change, such as data files. Unless all is well it takes up to three seconds.
func Diagnose(ctx context.Context, r znode.Reader, servers Servers, queues []Queue) (Diagnosis, error) {
	d := &examination{servers: servers, queues: slices.Clone(queues), gone: map[string]bool{}}
	for i := range d.queues {
		d.queues[i].Contenders = slices.Clone(d.queues[i].Contenders)
	}
	if servers != nil {
		if err := d.examine(ctx, r); err != nil {
			return Diagnosis{}, err
		}
	}
	waits := newWaitGraph(d.queues, d.gone)
	waits.fillVerdicts()
	var findings []Finding
	if d.staleErr == nil {
		// A client that is gone comes first, since its deadlock ends with its session.
		findings = slices.Concat(d.goneFindings(ctx), waits.deadlockFindings(), d.overtakenFindings(), d.abandonedFindings(), waits.chainFindings())
	}
	return Diagnosis{Queues: d.queues, Findings: findings, Unknown: d.describeUnknown()}, context.Cause(ctx)
}

// examine looks until the suspicions that are left can be trusted, and turns them into verdicts.
func (d *examination) examine(ctx context.Context, r znode.Reader) error {
	d.suspectAll()
	d.look(ctx)
	for round, length := range pauses {
		stuck := newWaitGraph(d.queues, d.gone).stuckWaiters()
		if !d.needsAnotherLook(stuck, round) {
			break
		}
		if err := await.Sleep(ctx, length); err != nil {
			return err
		}
		d.look(ctx)
		d.staleErr = d.servers.CatchUp(ctx)
		if d.staleErr != nil {
			return nil // what we read may be long past, and a lock that has moved on would look stuck
		}
		// The nodes are read last: one that is still there has been there during every look.
		if err := d.readAgain(ctx, r, stuck); err != nil {
			return err
		}
	}
	d.conclude()
	return nil
}

// examination is a diagnosis under way.
type examination struct {
	servers Servers
	queues  []Queue
	// unconnected and unwatched are the suspects: they have had no connection, or no watch, on every look so far.
	unconnected, unwatched []suspect
	// overtaken are kazoo's readers that wait for a later writer.
	overtaken []suspect
	// firstClients are the connections of the first look.
	firstClients map[int64]ensemble.Client
	// gone holds the nodes that were deleted after the queues were read.
	gone map[string]bool
	// clientsErr, watchesErr and timeoutErr say why the servers' answers did not settle a question.
	clientsErr, watchesErr, timeoutErr, staleErr error
}

// suspect is a contender with its lock.
type suspect struct {
	*Contender
	queue *Queue
}

// mayWatch reports a contender that has a watch if it is waiting.
func (c *Contender) mayWatch() bool {
	return len(c.ahead) > 0 && (!c.Holder || c.Doubt.hangsOnWatch() || c.mayAwaitLaterWriter())
}

// mayAwaitLaterWriter reports a reader that should hold by its place. In kazoo 2.8, one that has had to wait
// also waits for the writers that came after it.
func (c *Contender) mayAwaitLaterWriter() bool {
	return c.Form == Form{Kazoo, Read} && c.SurelyHolds() && len(c.ahead) > 0
}

// suspectAll starts from the worst: that no session is connected, and that no waiter has its watch.
func (d *examination) suspectAll() {
	for i := range d.queues {
		queue := &d.queues[i]
		for j := range queue.Contenders {
			c := suspect{&queue.Contenders[j], queue}
			if c.Session() == 0 || c.asks {
				continue
			}
			d.unconnected = append(d.unconnected, c)
			if c.mayWatch() {
				d.unwatched = append(d.unwatched, c)
			} else if c.SurelyHolds() {
				c.Abandoned = No
			}
		}
	}
}

// look keeps only the suspects whose connection or watch the servers are known to lack.
func (d *examination) look(ctx context.Context) {
	if len(d.unconnected)+len(d.unwatched) == 0 {
		return
	}
	clients, partial := d.servers.Clients(ctx)
	if d.firstClients == nil {
		d.firstClients = clients
	}
	d.unconnected = slices.DeleteFunc(d.unconnected, func(c suspect) bool {
		client, connected := clients[c.Session()]
		if connected {
			c.Client, c.Connected = client.Address, Yes
		}
		if !connected && partial != nil {
			d.clientsErr = partial
		}
		return connected || partial != nil
	})
	d.unwatched = d.withoutWatch(ctx, d.unwatched, clients)
}

// withoutWatch clears the waiters that have their watch, and returns those that should have one but lack it.
func (d *examination) withoutWatch(ctx context.Context, waiters []suspect, clients map[int64]ensemble.Client) (lacking []suspect) {
	if len(waiters) == 0 {
		return nil
	}
	list := d.servers.Watches(ctx)
	for _, c := range waiters {
		watches := func(path string) bool {
			return slices.ContainsFunc(list.On(path), func(w ensemble.Watch) bool { return w.SessionID == c.Session() })
		}
		client, connected := clients[c.Session()]
		// A watch is on the client's own server, so only that one must have told.
		failure := slices.IndexFunc(list.Failures, func(a ensemble.Answer) bool { return a.Server == client.Server || !connected })
		// A client that has reconnected sets its watches anew, and one that awaits an answer cannot have set one yet.
		steady := connected && client.Queued == 0 && client.Since.Equal(d.firstClients[c.Session()].Since)
		switch {
		case c.mayAwaitLaterWriter():
			c.Abandoned = No
			if slices.ContainsFunc(c.ahead, watches) && !c.sharesSession() {
				c.settle(false)
				d.overtaken = append(d.overtaken, c)
			}
		case slices.ContainsFunc(c.ahead, watches):
			c.Abandoned = No
			if c.Doubt.hangsOnWatch() {
				c.settle(false)
			}
		case !c.Holder && watches(c.Node) && !c.isAwaitedByOwnSession():
			// zksh watches its own node, and the parent's children in the place of a node that it may not read.
		case watchesDeleted(list, c):
		case failure >= 0:
			d.watchesErr = fmt.Errorf("%s: %w", list.Failures[failure].Server, list.Failures[failure].Err)
		case steady:
			lacking = append(lacking, c)
		}
	}
	return lacking
}

// watchesDeleted reports a waiter that still watches a node which has left its queue. Its server is behind ours.
func watchesDeleted(list ensemble.WatchList, c suspect) bool {
	folder := zpath.Parent(c.Node)
	start, _ := slices.BinarySearchFunc(list.Watches, folder, func(w ensemble.Watch, path string) int { return zpath.Compare(w.Path, path) })
	for _, w := range list.Watches[start:] {
		if !zpath.Within(w.Path, folder) {
			break
		}
		if w.SessionID == c.Session() && IsContender(zpath.Base(w.Path)) && zpath.Parent(w.Path) == folder && c.queue.Index(w.Path) < 0 {
			return true
		}
	}
	return false
}

func (c suspect) sharesSession() bool {
	return slices.ContainsFunc(c.queue.Contenders, func(other Contender) bool { return other.Session() == c.Session() && other.Node != c.Node })
}

func (c suspect) isAwaitedByOwnSession() bool {
	return slices.ContainsFunc(c.queue.Contenders, func(other Contender) bool {
		return other.Session() == c.Session() && slices.Contains(other.ahead, c.Node)
	})
}

func (c *Contender) settle(holds bool) {
	c.Holder, c.Doubt = holds, NoDoubt
	c.settled = true
}

func (d *examination) needsAnotherLook(stuck []suspect, round int) bool {
	if round == 0 {
		return len(d.unconnected)+len(d.unwatched)+len(stuck) > 0
	}
	// Most clients wait up to a second before they reconnect.
	if round == 1 && slices.ContainsFunc(d.unconnected, func(c suspect) bool { return c.Holder }) {
		return true
	}
	isNew := func(c suspect) bool { return !c.asks && c.queue.Time.Sub(c.Queued()) < recently }
	mayHaveJustWoken := func(c suspect) bool { return isNew(c) || !c.aheadFromStart && !c.Holder }
	return slices.ContainsFunc(d.unwatched, mayHaveJustWoken) || slices.ContainsFunc(stuck, isNew)
}

// readAgain drops the suspects whose lock has moved on.
func (d *examination) readAgain(ctx context.Context, r znode.Reader, stuck []suspect) error {
	czxids := map[string]int64{}
	read := map[*Queue]bool{}
	for _, s := range slices.Concat(d.unconnected, d.unwatched, stuck) {
		if read[s.queue] {
			continue
		}
		read[s.queue] = true
		for _, c := range s.queue.Contenders {
			if !c.asks {
				czxids[c.Node] = c.Stat.Czxid
			}
		}
	}
	nodes := nodeSet{}
	if err := nodes.read(ctx, r, znode.ReadData, slices.Collect(maps.Keys(czxids))); err != nil {
		return err
	}
	for path, czxid := range czxids {
		if now, found := nodes[path]; !found || !now.Unreadable && now.Stat.Czxid != czxid {
			d.gone[path] = true
		}
	}
	isGone := func(path string) bool { return d.gone[path] }
	d.unconnected = slices.DeleteFunc(d.unconnected, func(c suspect) bool { return isGone(c.Node) })
	d.unwatched = slices.DeleteFunc(d.unwatched, func(c suspect) bool {
		// A semaphore's queue leaves out the mutex node of a waiting lease, so we have not read that again.
		unread := slices.ContainsFunc(c.ahead, func(path string) bool { return c.queue.Semaphore != "" && c.queue.Index(path) < 0 })
		return unread || isGone(c.Node) || slices.ContainsFunc(c.ahead, isGone)
	})
	return nil
}

func (d *examination) conclude() {
	for _, c := range d.unconnected {
		c.Connected = No
	}
	for _, c := range d.unwatched {
		if c.Doubt.hangsOnWatch() {
			c.settle(true)
			c.Abandoned = No
		} else {
			c.Abandoned = Yes
		}
	}
}
