package lock

import (
	"cmp"
	"context"
	"maps"
	"math/big"
	"math/bits"
	"slices"

	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// waitGraph says which session waits for which.
type waitGraph struct {
	queues  []Queue
	waits   []*wait
	parties map[int64]*party
	// In a cycle, the holder of each wait is the waiter of the next.
	cycles [][]*wait
	// A chain leads to a session that waits for nothing. It has one wait for each session behind that one, nearest first.
	chains [][]*wait
}

// party is a session in the graph.
type party struct {
	number int
	// own are the waits of the session, and others the waits for it.
	own, others []*wait
	// behind has the bit of each party that waits for this one, also through others.
	behind  big.Int
	inChain bool
	// reachedBy is the wait by which explore has come here. It is nil between two calls.
	reachedBy *wait
}

// wait is a contender that cannot go on before another lets go.
type wait struct {
	waiter, holder suspect
	from, to       *party
	// deadlock holds the locks of a cycle that leads from this wait back to it, if there is one.
	deadlock []string
}

// newWaitGraph leaves out the nodes that are gone.
func newWaitGraph(queues []Queue, gone map[string]bool) *waitGraph {
	g := &waitGraph{queues: queues, parties: map[int64]*party{}}
	for i := range queues {
		holders, waiters := blockingRoles(&queues[i], gone)
		for _, waiter := range waiters {
			for _, holder := range holders {
				// A session behind itself is usually two threads.
				if waiter.Session() != holder.Session() && waiter.Recipe.family() == holder.Recipe.family() {
					g.add(waiter, holder)
				}
			}
		}
	}
	byNumber := func(a, b *party) int { return cmp.Compare(a.number, b.number) }
	for _, start := range slices.SortedFunc(maps.Values(g.parties), byNumber) {
		g.explore(start)
	}
	return g
}

// blockingRoles returns the holders that keep the waiters from going on, and those waiters.
// The members of an election go on working, and a waiter for a semaphore needs only one of its holders.
func blockingRoles(q *Queue, gone map[string]bool) (holders, waiters []suspect) {
	isThere := func(path string) bool { return !gone[path] }
	for i := range q.Contenders {
		c := &q.Contenders[i]
		nowHolds := c.Kind == Read && len(c.ahead) > 0 && !slices.ContainsFunc(c.ahead, isThere)
		switch {
		case c.Kind == Leader:
		case c.SurelyHolds():
			holders = append(holders, suspect{c, q})
		case !c.Holder && !nowHolds && c.Abandoned != Yes:
			waiters = append(waiters, suspect{c, q})
		}
	}
	if q.Semaphore != "" && len(holders) > 1 {
		return nil, nil
	}
	unusable := func(c suspect) bool { return c.Session() == 0 || gone[c.Node] }
	return slices.DeleteFunc(holders, unusable), slices.DeleteFunc(waiters, unusable)
}

func (g *waitGraph) party(session int64) *party {
	if g.parties[session] == nil {
		g.parties[session] = &party{number: len(g.parties)}
	}
	return g.parties[session]
}

func (g *waitGraph) add(waiter, holder suspect) {
	w := &wait{waiter: waiter, holder: holder, from: g.party(waiter.Session()), to: g.party(holder.Session())}
	g.waits = append(g.waits, w)
	w.from.own = append(w.from.own, w)
	w.to.others = append(w.to.others, w)
}

// explore finds the sessions behind one, breadth first, and with them its cycles or its chain.
func (g *waitGraph) explore(start *party) {
	var reached []*wait
	reach := func(waits []*wait) {
		for _, w := range waits {
			if w.from != start && w.from.reachedBy == nil {
				w.from.reachedBy = w
				reached = append(reached, w)
			}
		}
	}
	reach(start.others)
	direct := len(reached)
	for i := 0; i < len(reached); i++ {
		reach(reached[i].from.others)
	}

	for _, w := range start.own {
		if w.deadlock == nil && w.to.reachedBy != nil {
			g.addCycle(w)
		}
	}
	isRoot := len(start.own) == 0 && len(reached) > direct
	if isRoot {
		g.chains = append(g.chains, reached)
		start.inChain = true
	}
	if len(start.own) > 0 && len(reached) > 0 {
		start.behind.SetBits(g.bitsOf(reached))
	}
	for _, w := range reached {
		w.from.inChain = w.from.inChain || isRoot
		w.from.reachedBy = nil
	}
}

// bitsOf sets the waiters' bits itself, since each call of SetBit copies the whole number.
func (g *waitGraph) bitsOf(waits []*wait) []big.Word {
	words := make([]big.Word, len(g.parties)/bits.UintSize+1)
	for _, w := range waits {
		words[w.from.number/bits.UintSize] |= 1 << (w.from.number % bits.UintSize)
	}
	return words
}

func (g *waitGraph) addCycle(first *wait) {
	cycle := []*wait{first}
	for next := first.to; next != first.from; next = next.reachedBy.to {
		cycle = append(cycle, next.reachedBy)
	}
	locks := locksOf(cycle)
	slices.SortFunc(locks, zpath.Compare)
	for _, w := range cycle {
		if w.deadlock == nil {
			w.deadlock = locks
		}
	}
	g.cycles = append(g.cycles, cycle)
}

// stuckWaiters returns the waiters that a cycle or a chain would rest on.
func (g *waitGraph) stuckWaiters() []suspect {
	var waiters []suspect
	for _, w := range g.waits {
		if w.deadlock != nil || w.to.inChain {
			waiters = append(waiters, w.waiter)
		}
	}
	return waiters
}

// locksOf lists the locks of the waits, each once.
func locksOf(waits []*wait) []string {
	var paths []string
	listed := map[*Queue]bool{}
	for _, w := range waits {
		if queue := w.waiter.queue; !listed[queue] {
			listed[queue] = true
			paths = append(paths, queue.Path)
		}
	}
	return paths
}

// fillVerdicts gives the contenders their Deadlock and Blocks.
func (g *waitGraph) fillVerdicts() {
	for _, w := range g.waits {
		if w.deadlock != nil {
			w.waiter.Deadlock, w.holder.Deadlock = w.deadlock, w.deadlock
		}
	}
	for i := range g.queues {
		g.countBlocked(&g.queues[i])
	}
}

func (g *waitGraph) countBlocked(q *Queue) {
	blocked, holders := new(big.Int), q.Holders()
	for _, c := range q.Contenders {
		behindItself := len(holders) == 1 && holders[0].Session() == c.Session()
		if c.Holder || behindItself || c.Session() == 0 || c.Abandoned == Yes {
			continue
		}
		waiter := g.party(c.Session())
		blocked.SetBit(blocked, waiter.number, 1)
		if c.Kind != Leader {
			blocked.Or(blocked, &waiter.behind)
		}
	}
	count := 0
	for _, word := range blocked.Bits() {
		count += bits.OnesCount(uint(word))
	}
	for i, c := range q.Contenders {
		if c.Holder {
			itself := blocked.Bit(g.party(c.Session()).number)
			q.Contenders[i].Blocks = count - int(itself)
		}
	}
}

// maxNeighbours bounds the locks beside one that are read to explain it, and the contenders of each.
const maxNeighbours = 1000

// withUpstream returns a queue, followed by the locks beside it that its holders wait for, directly or through others.
func withUpstream(ctx context.Context, r znode.Reader, queue Queue) ([]Queue, error) {
	found := []Queue{queue}
	if holders, waiters := blockingRoles(&queue, nil); len(holders) == 0 || len(waiters) == 0 {
		return found, nil
	}
	neighbours, err := readNeighbours(ctx, r, queue.Path)
	if err != nil {
		return nil, err
	}
	awaited := map[int64][]Queue{}
	for _, neighbour := range neighbours {
		_, waiters := blockingRoles(&neighbour, nil)
		for _, waiter := range waiters {
			awaited[waiter.Session()] = append(awaited[waiter.Session()], neighbour)
		}
	}
	taken := map[string]bool{queue.Path: true}
	for i := 0; i < len(found); i++ {
		for _, holder := range found[i].Holders() {
			for _, upstream := range awaited[holder.Session()] {
				if !taken[upstream.Path] {
					taken[upstream.Path] = true
					found = append(found, upstream)
				}
			}
		}
	}
	return found, nil
}

// readNeighbours goes by the stats first, so that it never lists a wide node.
func readNeighbours(ctx context.Context, r znode.Reader, path string) ([]Queue, error) {
	parent := zpath.Parent(path)
	nodes := nodeSet{}
	if err := nodes.read(ctx, r, znode.ReadStat, []string{parent}); err != nil {
		return nil, err
	}
	if count := nodes[parent].Stat.NumChildren; count < 2 || count > maxNeighbours {
		return nil, nil
	}
	listings, err := list(ctx, r, []string{parent})
	if err != nil {
		return nil, err
	}
	var siblings []string
	for _, name := range listings[0].names {
		siblings = append(siblings, zpath.Child(parent, name))
	}
	if err := nodes.read(ctx, r, znode.ReadStat, siblings); err != nil {
		return nil, err
	}
	siblings = slices.DeleteFunc(siblings, func(sibling string) bool {
		count := nodes[sibling].Stat.NumChildren
		return sibling == path || count == 0 || count > maxNeighbours
	})
	listings, err = list(ctx, r, siblings)
	if err != nil {
		return nil, err
	}
	listings = slices.DeleteFunc(listings, func(l listing) bool {
		return l.err != nil || l.semaphore == "" && !slices.ContainsFunc(l.names, IsContender)
	})
	return readQueues(ctx, r, listings)
}
