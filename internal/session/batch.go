package session

import (
	"context"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"zksh/internal/await"
	"zksh/internal/wire"
	"zksh/internal/znode"
)

var readOps = [...]wire.Op{
	znode.ReadData:     wire.OpGetData,
	znode.ReadNames:    wire.OpGetChildren,
	znode.ReadChildren: wire.OpGetChildren2,
	znode.ReadStat:     wire.OpExists,
	znode.ReadACL:      wire.OpGetACL,
}

func batchable(r znode.Read) bool {
	return !r.Watch && (r.Kind == znode.ReadData || r.Kind == znode.ReadNames)
}

// hasEffects reports whether sending the read twice would differ from sending it once.
func hasEffects(r znode.Read) bool { return r.Watch || r.Answered != nil }

func readRequest(r znode.Read, address Address) wire.Request {
	if r.Kind == znode.ReadACL {
		return wire.GetACL(address.ServerPath(r.Path))
	}
	return wire.Read(readOps[r.Kind], address.ServerPath(r.Path), r.Watch)
}

const (
	batchesInFlight = 8
	// batchBudget is the reply size that a batch aims at. A server builds a whole reply in
	// memory and sizes cannot be known beforehand, so the counts are capped as well.
	batchBudget    = 1 << 20
	valuesPerBatch = 100
	listsPerBatch  = 1000
	// batchReplyLimit is the size above which a batch's reply is dropped and its reads go singly.
	batchReplyLimit = 8 << 20
	sampleStride    = 32
	// readsBeforeProbe single reads cost a server about as much as the session of a probe.
	readsBeforeProbe = 256
)

// replySizes estimates from recent replies what one read costs, in bytes.
type replySizes struct {
	value, list atomic.Int64
	// quickest is the shortest time.Duration that a batch has waited for its first reply: about a round trip.
	quickest atomic.Int64
}

func newReplySizes() *replySizes {
	sizes := &replySizes{}
	sizes.value.Store(batchBudget / 16)
	sizes.list.Store(batchBudget / 256)
	sizes.quickest.Store(math.MaxInt64)
	return sizes
}

func (s *replySizes) estimate(kind znode.ReadKind) (*atomic.Int64, int64) {
	if kind == znode.ReadData {
		return &s.value, batchBudget / valuesPerBatch
	}
	return &s.list, batchBudget / listsPerBatch
}

// observe follows growth at once and shrinking by steps.
func (s *replySizes) observe(kind znode.ReadKind, bytesPerRead int) {
	estimate, _ := s.estimate(kind)
	estimate.Store(max(int64(bytesPerRead), estimate.Load()/4))
}

// samples holds the size of one value in each run of sampleStride reads.
type samples []int64

// around guesses a value's size from the samples on either side, since neighbours tend to be alike.
func (s samples) around(index int) int64 {
	if len(s) == 0 {
		return 0
	}
	run := index / sampleStride
	return max(s[run], s[min(run+1, len(s)-1)])
}

// sample looks ahead for large values. Recent replies give no warning of those, and
// full batches of them in flight could exhaust the server's heap.
func (l *Link) sample(ctx context.Context, reads []znode.Read, multi bool) (samples, error) {
	if len(reads) <= 2*sampleStride {
		return nil, nil
	}
	var probes []znode.Read
	var runs []int
	sizes := make(samples, (len(reads)+sampleStride-1)/sampleStride)
	for run := range sizes {
		among := reads[run*sampleStride : min((run+1)*sampleStride, len(reads))]
		if i := slices.IndexFunc(among, func(read znode.Read) bool { return read.Kind == znode.ReadData }); i >= 0 {
			probes = append(probes, znode.Read{Kind: znode.ReadData, Path: among[i].Path})
			runs = append(runs, run)
		}
	}
	return sizes, l.readBatches(ctx, probes, multi, nil, func(i int, node znode.Node, _ error) error {
		sizes[runs[i]] = int64(len(node.Data))
		return nil
	})
}

// nextBatch returns how many reads, from first on, make the next batch: at least one, and for multiRead all alike in batchability.
func (l *Link) nextBatch(all []znode.Read, first int, multi bool, sizes samples) int {
	var spent int64
	reads := all[first:]
	for i, read := range reads {
		estimate, floor := l.sizes.estimate(read.Kind)
		floor = max(floor, sizes.around(first+i))
		// Paths count twice, which keeps a request under half of the default jute.maxbuffer.
		spent += max(estimate.Load(), floor, int64(2*(len(l.address.Chroot)+len(read.Path))))
		if i > 0 && (spent > batchBudget || multi && batchable(read) != batchable(reads[0])) {
			return i
		}
	}
	return len(reads)
}

// batch is a run of reads on its way, as one multiRead or as single requests.
type batch struct {
	carrier *Link
	sent    time.Time
	first   int
	reads   []znode.Read
	multi   bool
	// limited marks single requests that share batchReplyLimit between them.
	limited bool
	// replies has room for every reply, so that the receiving goroutine never waits.
	replies []wire.Reply
	missing atomic.Int32
	done    chan struct{}
}

// ReadEach carries out reads in batches, several in flight, and visits the answers in order.
// When the connection breaks it goes on from the first one not yet visited.
func (s *Session) ReadEach(ctx context.Context, reads []znode.Read, visit znode.Visit) error {
	for next := 0; next < len(reads); {
		start := next
		var stopped error
		err := s.Retry(ctx, reads[start].Path, func(link *Link) error {
			err := link.ReadEach(ctx, reads[start:], func(index int, node znode.Node, err error) error {
				next++
				stopped = visit(start+index, node, err)
				return stopped
			})
			lostAfterProgress := next > start && lostInFlight(err)
			if stopped != nil || lostAfterProgress {
				return nil // after progress the retries start afresh
			}
			return err
		})
		if stopped != nil {
			return stopped
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ReadEach is Session.ReadEach on this connection alone.
func (l *Link) ReadEach(ctx context.Context, reads []znode.Read, visit znode.Visit) error {
	if shared := l.loanFor(reads); shared != nil && l.awaitOwnWrites(ctx, len(reads)) {
		return l.readShared(ctx, shared, reads, visit)
	}
	multi, err := l.useMultiRead(ctx, reads)
	if err != nil {
		return err
	}
	sizes, err := l.sample(ctx, reads, multi)
	if err != nil {
		return err
	}
	return l.readBatches(ctx, reads, multi, sizes, visit)
}

// useMultiRead says no to a session's first few reads. Sent singly they still take one round trip,
// and the probe for multiRead would add two.
func (l *Link) useMultiRead(ctx context.Context, reads []znode.Read) (bool, error) {
	var count int64
	for _, read := range reads {
		if batchable(read) {
			count++
		}
	}
	if count < 2 || l.generation.session.features.batchableReads.Add(count) <= readsBeforeProbe {
		return false, nil
	}
	return l.supports(ctx, multiRead)
}

func (l *Link) readBatches(ctx context.Context, reads []znode.Read, multi bool, sizes samples, visit znode.Visit) error {
	var inFlight []*batch
	for sent := 0; sent < len(reads) || len(inFlight) > 0; {
		if sent < len(reads) && len(inFlight) < batchesInFlight {
			count := l.nextBatch(reads, sent, multi, sizes)
			inFlight = append(inFlight, l.sendBatch(sent, reads[sent:sent+count], multi))
			sent += count
			continue
		}
		if err := l.finishBatch(ctx, inFlight[0], visit); err != nil {
			return err
		}
		inFlight = slices.Delete(inFlight, 0, 1)
	}
	return nil
}

// Read carries out one read on this connection.
func (l *Link) Read(ctx context.Context, read znode.Read) (found znode.Node, err error) {
	err = l.ReadEach(ctx, []znode.Read{read}, func(_ int, node znode.Node, err error) error {
		found = node
		return err
	})
	return found, err
}

func (l *Link) sendBatch(first int, reads []znode.Read, multi bool) *batch {
	b := &batch{carrier: l, sent: time.Now(), first: first, reads: reads, done: make(chan struct{})}
	b.multi = multi && len(reads) > 1 && batchable(reads[0])
	if b.multi {
		items := make([]wire.ReadItem, len(reads))
		for i, read := range reads {
			items[i] = wire.ReadItem{Op: readOps[read.Kind], Path: l.address.ServerPath(read.Path)}
		}
		request := wire.MultiRead(items)
		request.ReplyLimit = batchReplyLimit
		b.expect(1)
		l.conn.Send(request, func(reply wire.Reply) { b.receive(0, reply, reads, reply.Code == 0) })
		return b
	}
	b.expect(len(reads))
	b.limited = len(reads) > batchesInFlight && !slices.ContainsFunc(reads, hasEffects)
	for i, read := range reads {
		request := readRequest(read, l.address)
		if b.limited {
			request.ReplyLimit = batchReplyLimit / len(reads)
		}
		l.conn.Send(request, func(reply wire.Reply) {
			b.receive(i, reply, reads[i:i+1], reply.Code != znode.ConnectionLoss)
		})
	}
	return b
}

func (b *batch) expect(replies int) {
	b.replies = make([]wire.Reply, replies)
	b.missing.Store(int32(replies))
}

func (b *batch) receive(slot int, reply wire.Reply, reads []znode.Read, answered bool) {
	for _, read := range reads {
		if answered && read.Answered != nil {
			read.Answered()
		}
	}
	if slot == 0 && answered {
		quickest := &b.carrier.sizes.quickest
		quickest.Store(min(quickest.Load(), int64(time.Since(b.sent))))
	}
	b.replies[slot] = reply
	if b.missing.Add(-1) == 0 {
		close(b.done)
	}
}

func (l *Link) finishBatch(ctx context.Context, b *batch, visit znode.Visit) error {
	if err := await.Signal(ctx, b.done); err != nil {
		return err
	}
	if b.multi && b.replies[0].Code == znode.Unimplemented {
		l.refused(ctx, multiRead)
		return l.lost(b.reads[0].Path)
	}
	tooLarge := func(reply wire.Reply) bool { return reply.Code == znode.ReplyTooLarge }
	if (b.multi || b.limited) && slices.ContainsFunc(b.replies, tooLarge) {
		return l.readSingly(ctx, b, visit)
	}
	return l.decodeBatch(b, func(i int, node wire.Node) error {
		err := codeError(node.Code, b.reads[i].Path)
		if err != nil && znode.Unreachable(err) {
			return l.explain(err)
		}
		slices.Sort(node.Children)
		return visit(b.first+i, znode.Node{Data: node.Data, Children: node.Children, ACL: node.ACL, Stat: node.Stat}, err)
	})
}

func (l *Link) decodeBatch(b *batch, visit func(int, wire.Node) error) error {
	size := 0
	for _, reply := range b.replies {
		size += reply.Size()
	}
	l.sizes.observe(b.reads[0].Kind, size/len(b.reads))
	if b.multi {
		if err := codeError(b.replies[0].Code, b.reads[0].Path); err != nil {
			return l.explain(err)
		}
		return b.replies[0].EachNode(len(b.reads), visit)
	}
	for i, reply := range b.replies {
		node, err := reply.Node(readOps[b.reads[i].Kind])
		if err == nil {
			err = visit(i, node)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readSingly repeats a batch whose reply was too large, a few reads at a time.
func (l *Link) readSingly(ctx context.Context, b *batch, visit znode.Visit) error {
	l.sizes.observe(b.reads[0].Kind, batchBudget)
	first := b.first
	for reads := range slices.Chunk(b.reads, batchesInFlight) {
		if err := l.finishBatch(ctx, l.sendBatch(first, reads, false), visit); err != nil {
			return err
		}
		first += len(reads)
	}
	return nil
}
