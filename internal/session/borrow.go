package session

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"zksh/internal/await"
	"zksh/internal/wire"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// A server has no batched read of ACLs, and takes one request at a time from each connection.
// So a large job reads them on several sessions at once.
const (
	borrowedSessions = 7
	// A job borrows once it has read so many ACLs, and only for calls of at least leastSharedReads.
	readsBeforeBorrowing = 2000
	leastSharedReads     = 256

	sharedBatchSize       = 128
	sharedBatchesInFlight = 16 // on each connection
	// aclReadTime is about what one read takes on one connection.
	aclReadTime = 40 * time.Microsecond
	// borrowedIdleLimit is below two thirds of any usual session timeout, since a borrowed session sends no pings.
	borrowedIdleLimit = 2 * time.Second
)

// borrowing is a session's permission to borrow, and what it has borrowed.
type borrowing struct {
	mu       sync.Mutex
	jobs     int
	aclReads int
	loan     *loan
	// open counts the sessions that are not yet closed, those of earlier loans too.
	open await.Counter
}

// loan is the sessions that were borrowed beside one connection.
type loan struct {
	main   *Link
	wanted context.Context
	end    context.CancelFunc

	mu    sync.Mutex
	ready []*Link
	// started counts the sessions that are open, opening, or have failed. One that failed is not tried again.
	started int
}

// AllowBorrowing lets ReadEach share many reads of ACLs with a few more sessions on the same server, until
// giveBack closes them. The answers are those that this session could have had. Calls may overlap.
func (s *Session) AllowBorrowing() (giveBack func()) {
	b := &s.borrowing
	b.mu.Lock()
	defer b.mu.Unlock()
	b.jobs++
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.jobs--
		if b.jobs == 0 {
			b.aclReads = 0
			b.endLoan()
		}
	}
}

func (b *borrowing) endLoan() {
	if b.loan != nil {
		b.loan.end()
		b.loan = nil
	}
}

// loanFor returns the sessions that may share these reads, or nil.
func (l *Link) loanFor(reads []znode.Read) *loan {
	isOther := func(read znode.Read) bool { return read.Kind != znode.ReadACL || hasEffects(read) }
	if len(reads) < leastSharedReads || slices.ContainsFunc(reads, isOther) || !l.knowsItsMember() {
		return nil
	}
	b := &l.generation.session.borrowing
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.jobs == 0 {
		return nil
	}
	b.aclReads += len(reads)
	if b.aclReads < readsBeforeBorrowing {
		return nil
	}
	if b.loan == nil || !b.loan.main.Same(l) {
		b.endLoan()
		b.loan = &loan{main: l}
		b.loan.wanted, b.loan.end = context.WithCancel(l.generation.session.life)
	}
	b.loan.fill()
	return b.loan
}

// knowsItsMember reports whether the session's id names the member at the other end. An address does not, since
// it may be a load balancer's. A session that was resumed may have moved, and ClickHouse Keeper's ids name nobody.
func (l *Link) knowsItsMember() bool { return !l.resumed && l.conn.Session().Resumable() }

// memberOf returns the low byte of the id of the server that made a session.
func memberOf(sessionID int64) byte { return byte(sessionID >> 56) }

// fill opens the missing sessions in the background.
func (n *loan) fill() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for ; n.started < borrowedSessions; n.started++ {
		n.main.generation.session.borrowing.open.Go(n.borrowOne)
	}
}

// borrowOne opens a session, and closes it when it is no longer needed.
func (n *loan) borrowOne() {
	s := n.main.generation.session
	start := time.Now()
	conn, err := n.connect()
	s.traceAttempt(n.main.server, "borrow", start, err)
	if err != nil {
		return
	}
	s.traceRequests(n.main.server, conn)
	link := *n.main
	link.conn = conn
	n.mu.Lock()
	n.ready = append(n.ready, &link)
	n.mu.Unlock()

	n.waitWhileInUse(conn)

	n.mu.Lock()
	n.ready = slices.DeleteFunc(n.ready, link.Same)
	n.mu.Unlock()
	if closeUnused(conn) {
		n.mu.Lock()
		n.started--
		n.mu.Unlock()
	}
}

// connect is not cut short by the job's end, since the server would keep a session that we could not close.
func (n *loan) connect() (*wire.Conn, error) {
	s := n.main.generation.session
	ctx, cancel := withinLimit(context.Background(), s.config.ConnectTimeout)
	defer cancel()
	ours := n.main.conn.Session()
	asked := wire.SessionInfo{Timeout: s.config.Timeout, ReadOnly: ours.ReadOnly, LastZxid: ours.LastZxid}
	conn, err := s.connectTo(ctx, n.main.server, n.main.conn.RemoteAddr().String(), asked, func(wire.Event) {})
	if err != nil {
		return nil, err
	}
	err = s.logIn(ctx, n.main.server, conn)
	if err == nil && memberOf(conn.Session().ID) != memberOf(ours.ID) {
		err = errors.New("the address led to another member")
	}
	if err != nil {
		closeUnused(conn)
		return nil, err
	}
	return conn, nil
}

// waitWhileInUse also returns when a job is held up, as by a pager, and when the server has gone silent.
func (n *loan) waitWhileInUse(conn *wire.Conn) {
	for time.Since(conn.LastHeard()) < borrowedIdleLimit {
		select {
		case <-time.After(borrowedIdleLimit - time.Since(conn.LastHeard())):
		case <-n.wanted.Done():
			return
		case <-n.main.conn.Done():
			return
		case <-conn.Done():
			return
		}
	}
}

// links returns the main connection, and those that are ready beside it.
func (n *loan) links() []*Link {
	n.mu.Lock()
	defer n.mu.Unlock()
	return append([]*Link{n.main}, n.ready...)
}

// awaitOwnWrites reports whether the server has carried out all our writes. Until then, only the connection that
// sent them is sure to see them. It does not wait where a round trip costs more than sharing the reads would save.
func (l *Link) awaitOwnWrites(ctx context.Context, reads int) bool {
	if l.generation.calls.IsIdle() {
		return true
	}
	if time.Duration(l.sizes.quickest.Load()) > time.Duration(reads)*aclReadTime {
		return false
	}
	// A server answers one connection's requests in order.
	reply, err := l.conn.Call(ctx, wire.Read(wire.OpExists, zpath.Root, false))
	return err == nil && (reply.Code == 0 || reply.Code == znode.NoAuth)
}

// readShared is readBatches on all the loan's connections in turn.
func (l *Link) readShared(ctx context.Context, shared *loan, reads []znode.Read, visit znode.Visit) error {
	var inFlight []*batch
	for sent := 0; sent < len(reads) || len(inFlight) > 0; {
		links := shared.links()
		if sent < len(reads) && len(inFlight) < sharedBatchesInFlight*len(links) {
			carrier := links[sent/sharedBatchSize%len(links)].under(l.address)
			end := min(sent+sharedBatchSize, len(reads))
			inFlight = append(inFlight, carrier.sendBatch(sent, reads[sent:end], false))
			sent = end
			continue
		}
		if err := l.finishShared(ctx, inFlight[0], visit); err != nil {
			return err
		}
		inFlight = slices.Delete(inFlight, 0, 1)
	}
	return nil
}

// finishShared is finishBatch for a batch that a borrowed session may have carried.
func (l *Link) finishShared(ctx context.Context, b *batch, visit znode.Visit) error {
	if err := await.Signal(ctx, b.done); err != nil {
		return err
	}
	if b.carrier.Same(l) {
		return l.finishBatch(ctx, b, visit)
	}
	// Any failure may be the borrowed session's own, so the main one asks again.
	failed := func(reply wire.Reply) bool { return reply.Code != 0 && reply.Code != znode.NoNode }
	if slices.ContainsFunc(b.replies, failed) {
		return l.finishBatch(ctx, l.sendBatch(b.first, b.reads, false), visit)
	}
	// Should the session move later, it must not take a server that is behind these answers.
	l.conn.Saw(b.carrier.LastZxid())
	if l.conn.Err() != nil {
		return l.lost(b.reads[0].Path)
	}
	return l.finishBatch(ctx, b, visit)
}
