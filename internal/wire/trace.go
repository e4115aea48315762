package wire

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"zksh/internal/jute"
	"zksh/internal/znode"
)

// Exchange is one request with its outcome. It never holds a value or a credential.
type Exchange struct {
	Op      Op
	Path    string // empty for a request without one path
	Code    znode.Code
	Latency time.Duration
	// Sent and Received count the bytes after the frames' headers.
	Sent, Received int
}

// opcode describes a request for traces. Only where the first field is known to be a path is it shown.
type opcode struct {
	name      string
	pathFirst bool
}

func (o Op) describe() opcode {
	if described, known := opcodes()[o]; known {
		return described
	}
	return opcode{name: fmt.Sprintf("op%d", int32(o))}
}

func (o Op) String() string { return o.describe().name }

var opcodes = sync.OnceValue(func() map[Op]opcode {
	return map[Op]opcode{
		1: {"create", true}, 2: {"delete", true}, 5: {"setData", true}, OpGetACL: {"getACL", true}, 7: {"setACL", true},
		9: {"sync", true}, 14: {"multi", false}, opCreateContainer: {"createContainer", true}, opCreateTTL: {"createTTL", true},

		OpExists: {"exists", true}, OpGetData: {"getData", true},
		OpGetChildren: {"getChildren", true}, OpGetChildren2: {"getChildren2", true},
		opReconfig: {"reconfig", false}, opRemoveWatches: {"removeWatches", true}, opMultiRead: {"multiRead", false},
		opAuth: {"auth", false}, opSASL: {"sasl", false}, opWhoAmI: {"whoAmI", false},
		opGetEphemerals: {"getEphemerals", true}, opDescendants: {"getAllChildrenNumber", true},
		opSetWatches2: {"setWatches2", false}, opCloseSession: {"closeSession", false},
	}
})

// tracer pairs requests with their replies. A nil one does nothing.
type tracer struct {
	report func(Exchange)

	mu   sync.Mutex
	open map[int32]openExchange
}

type openExchange struct {
	Exchange
	start time.Time
}

// Trace reports every later request but pings as it ends, on the receiving goroutine.
func (c *Conn) Trace(report func(Exchange)) {
	c.tracer.Store(&tracer{report: report, open: map[int32]openExchange{}})
}

func (t *tracer) begin(xid int32, op Op, body []byte) {
	if t == nil || op == opPing {
		return
	}
	exchange := Exchange{Op: op, Sent: len(body)}
	if op.describe().pathFirst {
		fields := jute.Decode(body)
		exchange.Path = fields.Text()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open[xid] = openExchange{exchange, time.Now()}
}

func (t *tracer) end(xid int32, reply Reply) {
	if t == nil {
		return
	}
	t.mu.Lock()
	exchange, found := t.open[xid]
	delete(t.open, xid)
	t.mu.Unlock()
	if found {
		exchange.Code = reply.Code
		exchange.Received = len(reply.body)
		exchange.Latency = time.Since(exchange.start)
		t.report(exchange.Exchange)
	}
}

// abandon ends the requests that will get no reply, oldest first.
func (t *tracer) abandon() {
	if t == nil {
		return
	}
	t.mu.Lock()
	xids := slices.SortedFunc(maps.Keys(t.open), func(a, b int32) int { return t.open[a].start.Compare(t.open[b].start) })
	t.mu.Unlock()
	for _, xid := range xids {
		t.end(xid, Reply{Code: znode.ConnectionLoss})
	}
}
