package watch

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"zksh/internal/znode"
)

const (
	// MaxMemory bounds what a Memory holds, in bytes. One node's history has bounds of its own.
	MaxMemory      = 64 << 20
	maxNodeBytes   = 16 << 20
	maxNodeEntries = 1000

	// A history is not shortened below leastEntries, which is what it takes to revert a change.
	leastEntries = 2
	// largeHistory is the size from which a history is shortened to make room for others.
	largeHistory = 1 << 20
	// entryCost and historyCost allow for the bookkeeping around the values and paths.
	entryCost, historyCost = 360, 200
)

// Seen is a value that a watch has seen, or the deletion of a node.
type Seen struct {
	// Time is when the server wrote the value, or when we heard of the deletion.
	Time time.Time
	// Stat is that of the last value seen, in a deletion.
	Stat             znode.Stat
	Data             []byte
	Created, Deleted bool
	// ACL is what a deleted node had when it was last read, or nil if that is not known.
	ACL []znode.ACL
	// Skipped counts the versions just before this one that no watch has seen.
	Skipped int
}

// order is that of the writes. Several watches may report them in any other.
func (s Seen) order(other Seen) int {
	switch {
	case s.Stat.Czxid != other.Stat.Czxid:
		return cmp.Compare(s.Stat.Czxid, other.Stat.Czxid)
	case s.Deleted && other.Deleted:
		return 0
	case s.Deleted:
		return +1
	case other.Deleted:
		return -1
	}
	return cmp.Compare(s.Stat.Mzxid, other.Stat.Mzxid)
}

func (s Seen) size() int { return entryCost + cap(s.Data) }

// History is what is remembered of one node, oldest first.
type History struct {
	Path    string
	Entries []Seen
	// Shortened means that older entries have been dropped.
	Shortened bool

	size int
	// named means that a watch is on this very path, not just above it.
	named bool
	// lastUse counts the entries that the memory had taken when this one last grew.
	lastUse int
}

// Memory holds the values that watches have seen, and nothing of it goes to disk. The zero value is empty.
type Memory struct {
	mu        sync.Mutex
	histories map[string]*History
	size      int
	taken     int
	forgot    bool
}

func (m *Memory) record(event Event) {
	if !event.Watch.HasValues() || event.Type == ChildrenChanged {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if event.Old.Readable() {
		m.add(event, seenIn(event.Old))
	}
	if event.New.Readable() {
		seen := seenIn(event.New)
		seen.Created = event.Type == Created
		m.add(event, seen)
	}
	if event.Type == Deleted && event.Old != nil && m.histories[event.Path] != nil {
		deletion := Seen{Time: event.Time, Stat: event.Old.Stat, Deleted: true}
		if !event.Old.Unreadable { // or the list has changed since
			deletion.ACL = event.Old.ACL
		}
		m.add(event, deletion)
	}
}

func seenIn(state *State) Seen {
	return Seen{Time: time.UnixMilli(state.Stat.Mtime), Stat: state.Stat, Data: state.Data}
}

func (m *Memory) add(event Event, seen Seen) {
	h := m.historyOf(event.Path)
	h.named = h.named || event.Path == event.Watch.Path
	i, known := slices.BinarySearchFunc(h.Entries, seen, Seen.order)
	if known {
		if seen.ACL != nil {
			h.Entries[i].ACL = seen.ACL
		}
		return
	}
	seen.Data = bytes.Clone(seen.Data) // it may be a small part of a large reply
	h.Entries = slices.Insert(h.Entries, i, seen)
	h.size += seen.size()
	m.size += seen.size()
	m.taken++
	h.lastUse = m.taken

	// A burst pays for itself before any other node does.
	for len(h.Entries) > leastEntries {
		tooLong := len(h.Entries) > maxNodeEntries || h.size > maxNodeBytes
		crowdsOthers := m.size > MaxMemory && h.size > largeHistory
		if !tooLong && !crowdsOthers {
			break
		}
		m.dropOldest(h)
	}
	if m.size > MaxMemory {
		m.makeRoom()
	}
}

func (m *Memory) historyOf(path string) *History {
	if m.histories == nil {
		m.histories = map[string]*History{}
	}
	if m.histories[path] == nil {
		h := &History{Path: path, size: historyCost + len(path)}
		m.histories[path] = h
		m.size += h.size
	}
	return m.histories[path]
}

func (m *Memory) dropOldest(h *History) {
	h.size -= h.Entries[0].size()
	m.size -= h.Entries[0].size()
	h.Entries[0] = Seen{} // or the array would keep its value
	h.Entries = h.Entries[1:]
	h.Shortened = true
}

// makeRoom frees an eighth of the memory, so that its sorting is rare. It shortens the
// large histories, and then forgets whole nodes, starting with those that matter least.
func (m *Memory) makeRoom() {
	const wanted = MaxMemory - MaxMemory/8
	histories := slices.SortedFunc(maps.Values(m.histories), func(a, b *History) int {
		return cmp.Or(cmp.Compare(a.importance(), b.importance()), cmp.Compare(a.lastUse, b.lastUse))
	})
	for _, h := range histories {
		for m.size > wanted && h.size > largeHistory && len(h.Entries) > leastEntries {
			m.dropOldest(h)
		}
	}
	for _, h := range histories {
		if m.size <= wanted {
			return
		}
		delete(m.histories, h.Path)
		m.size -= h.size
		m.forgot = true
	}
}

func (h *History) importance() int {
	const unchanged, passing, changed, named = 0, 1, 2, 3
	switch {
	case h.named:
		return named
	case len(h.Entries) == 1: // the watch has this value too, and reports it with the next
		return unchanged
	case h.Entries[0].Created && h.Entries[len(h.Entries)-1].Deleted: // as in a queue
		return passing
	}
	return changed
}

// Histories returns copies of the histories whose paths are wanted, in no order.
// forgot says that some nodes, wanted or not, have been dropped to stay within MaxMemory.
func (m *Memory) Histories(wanted func(path string) bool) (histories []History, forgot bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for path, h := range m.histories {
		if wanted(path) {
			histories = append(histories, h.counted())
		}
	}
	return histories, m.forgot
}

// counted returns a copy in which Skipped is filled in.
func (h *History) counted() History {
	copied := *h
	copied.Entries = slices.Clone(h.Entries)
	for i := range copied.Entries {
		seen := &copied.Entries[i]
		switch {
		case seen.Deleted:
		case i > 0 && seen.Stat.Czxid == h.Entries[i-1].Stat.Czxid:
			seen.Skipped = int(max(seen.Stat.Version-h.Entries[i-1].Stat.Version-1, 0))
		case i > 0 || seen.Created:
			seen.Created = true
			seen.Skipped = int(max(seen.Stat.Version, 0))
		}
	}
	return copied
}
