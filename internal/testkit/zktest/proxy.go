package zktest

import (
	"slices"
	"sync"
	"testing"
	"time"
)

// Proxy stands between clients and one server, and breaks the network on request.
type Proxy struct {
	t         testing.TB
	addr      string
	target    string
	raw       bool
	readers   splitter
	redialFor time.Duration

	mu       sync.Mutex
	changed  *sync.Cond // on mu: a hold was lifted or a link ended
	links    map[*link]bool
	refusing bool
	holds    int // Expire holds traffic as Mute does, and must not undo it
	muted    bool
	closed   bool
	delay    time.Duration
	// roundTrips is the latest one whose reply has reached a client.
	roundTrips int

	traffic traffic
}

// NewProxy starts a proxy that understands ZooKeeper's client protocol.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	p := &Proxy{target: target}
	p.readers = p.traffic.readers
	return p.start(t)
}

// NewRawProxy starts a proxy for any protocol, such as TLS. It sees no requests,
// so DropReply, Expire, ResumeAt, Requests and LargestRequest fail the test.
func NewRawProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	return (&Proxy{target: target, raw: true, readers: rawReaders}).start(t)
}

func (p *Proxy) start(t testing.TB) *Proxy {
	t.Helper()
	p.t = t
	p.changed = sync.NewCond(&p.mu)
	p.links = map[*link]bool{}
	p.addr = Serve(t, p.relay)
	t.Cleanup(func() {
		p.update(func() { p.closed = true })
		p.Cut()
	})
	return p
}

// Addr returns the address for clients.
func (p *Proxy) Addr() string {
	return p.addr
}

// Cut closes the current connections. New ones are served.
func (p *Proxy) Cut() {
	p.update(p.cutAll)
}

// Retarget closes the current connections and sends new ones to another server, as a port that is forwarded anew does.
func (p *Proxy) Retarget(server string) {
	p.update(func() {
		p.target = server
		p.cutAll()
	})
}

func (p *Proxy) server() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.target
}

// Refuse closes the current connections, and every new one until Heal.
func (p *Proxy) Refuse() {
	p.update(func() {
		p.refusing = true
		p.cutAll()
	})
}

// Mute forwards nothing, not even a hang-up, on old or new connections until Heal.
// What was sent meanwhile arrives then, unless either side has hung up.
func (p *Proxy) Mute() {
	p.update(func() { p.muted = true })
}

// Heal ends Refuse and Mute. It leaves Delay as it is.
func (p *Proxy) Heal() {
	p.update(func() { p.refusing, p.muted = false, false })
}

// Delay adds latency in each direction without limiting what is in flight. Zero removes it.
func (p *Proxy) Delay(oneWay time.Duration) {
	p.update(func() { p.delay = oneWay })
}

// RoundTrips returns the length of the longest chain of requests in which each was sent after the answer to the one
// before. It needs a Delay that is longer than a client takes to send what it can, or else it counts too many.
// It never counts too few. TCP's own handshake is left out.
func (p *Proxy) RoundTrips() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.roundTrips
}

// DropReply lets the next request with this opcode reach the server, loses its reply, and closes that connection.
func (p *Proxy) DropReply(opcode int32) {
	p.t.Helper()
	p.inspect(func(seen *traffic) { seen.opcodesToDrop = append(seen.opcodesToDrop, opcode) })
}

// Lack makes the server treat these opcodes as an older release does: it answers Unimplemented and hangs up.
// Each call replaces the list.
func (p *Proxy) Lack(opcodes ...int32) {
	p.t.Helper()
	p.inspect(func(seen *traffic) { seen.lacking = opcodes })
}

// NeverResume makes the server answer every later reconnect with a new session.
func (p *Proxy) NeverResume() {
	p.t.Helper()
	p.inspect(func(seen *traffic) { seen.neverResume = true })
}

// Redirect makes requests for one path go to another of the same length.
func (p *Proxy) Redirect(from, to string) {
	p.t.Helper()
	if len(from) != len(to) {
		p.t.Fatalf("%s and %s differ in length", from, to)
	}
	p.inspect(func(seen *traffic) { seen.redirectFrom, seen.redirectTo = from, to })
}

// Requests returns how many requests with this opcode clients have sent.
func (p *Proxy) Requests(opcode int32) (count int) {
	p.t.Helper()
	p.inspect(func(seen *traffic) { count = seen.requests[opcode] })
	return count
}

// LargestRequest returns the size of the largest request, without its length prefix, as jute.maxbuffer counts it.
func (p *Proxy) LargestRequest() (size int) {
	p.t.Helper()
	p.inspect(func(seen *traffic) { size = seen.largest })
	return size
}

// Expire closes the current connections and ends, on the server, every session that has passed
// through. A client is told so when it next gets through; Refuse and Mute stay in force.
func (p *Proxy) Expire() {
	p.t.Helper()
	p.ExpireAt(p.server())
}

// ExpireAt is Expire for an ensemble. It asks the members in turn, so some may be down.
func (p *Proxy) ExpireAt(members ...string) {
	p.t.Helper()
	p.update(func() {
		p.holds++
		p.cutAll()
	})
	defer p.update(func() { p.holds-- })
	var sessions []session
	p.inspect(func(seen *traffic) { sessions, seen.sessions = seen.sessions, nil })
	member := 0
	for _, s := range sessions {
		Eventually(p.t, "the server to end the session", func() bool {
			ended := s.end(members[member])
			if !ended {
				member = (member + 1) % len(members)
			}
			return ended
		})
	}
}

// ResumeAt shows every live session that has passed through to another server, and hangs up. That is what a
// server finds after a pause, if a client tried it meanwhile. The clients' own connections stay.
func (p *Proxy) ResumeAt(server string) {
	p.t.Helper()
	var sessions []session
	p.inspect(func(seen *traffic) { sessions = slices.Clone(seen.sessions) })
	resumed := false
	for _, s := range sessions {
		conn, err := dial(server, waitLimit)
		must(p.t, err)
		granted, err := s.resume(conn, waitLimit)
		conn.Close()
		must(p.t, err)
		resumed = resumed || granted.ID == s.ID
	}
	if !resumed {
		p.t.Fatalf("%s resumed none of %d sessions", server, len(sessions))
	}
}

func (p *Proxy) inspect(look func(*traffic)) {
	p.t.Helper()
	if p.raw {
		p.t.Fatal("a raw proxy sees no requests: use NewProxy")
	}
	p.traffic.mu.Lock()
	defer p.traffic.mu.Unlock()
	look(&p.traffic)
}

func (p *Proxy) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.Broadcast()
}

func (p *Proxy) cutAll() {
	for l := range p.links {
		p.drop(l)
	}
}

func (p *Proxy) drop(l *link) {
	delete(p.links, l)
	l.client.Close()
	l.server.Close()
}

func (p *Proxy) holding() bool {
	return p.muted || p.holds > 0
}
