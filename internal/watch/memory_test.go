package watch

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"zksh/internal/value"
	"zksh/internal/znode"
)

var everything = &Watch{Spec: Spec{Path: "/", Kind: Subtree}}

// written is a node of that life at that version.
func written(life, version int, data []byte) *State {
	const livesApart = 1 << 32
	stat := znode.Stat{Czxid: int64(life) * livesApart, Version: int32(version)}
	stat.Mzxid = stat.Czxid + int64(version)
	return &State{Exists: true, Stat: stat, Data: data}
}

func (m *Memory) burst(path string, writes, size int) {
	data := make([]byte, size)
	for version := range writes {
		m.record(Event{Watch: everything, Type: Changed, Path: path, New: written(1, version, data)})
	}
}

func (m *Memory) of(path string) History {
	histories, _ := m.Histories(func(other string) bool { return other == path })
	if len(histories) == 0 {
		return History{}
	}
	return histories[0]
}

func TestMemoryMergesWatchesAndCountsWhatNoneSaw(t *testing.T) {
	var m Memory
	for _, event := range []Event{
		{Type: Initial, New: written(1, 2, nil)},
		{Type: Changed, Old: written(1, 2, nil), New: written(1, 9, nil)},
		{Type: Deleted, Old: written(1, 9, nil)},
		{Type: Created, New: written(2, 3, nil)},
		// A slower watch has seen one more version, and not the last.
		{Type: Changed, Old: written(1, 2, nil), New: written(1, 4, nil)},
		{Type: Deleted, Old: written(1, 4, nil)},
		{Type: Initial, New: &State{Exists: true, Unreadable: true}},
	} {
		event.Watch, event.Path = everything, "/a"
		m.record(event)
	}
	var got []string
	for _, seen := range m.of("/a").Entries {
		got = append(got, fmt.Sprint(seen.Stat.Version, " ", seen.Skipped, " ", seen.Deleted))
	}
	if want := "2 0 false, 4 1 false, 9 4 false, 9 0 true, 3 3 false"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestABurstDoesNotPushOutOtherHistories(t *testing.T) {
	t.Parallel()
	var m Memory
	m.burst("/config", 10, 100)
	for i := range 5 {
		m.burst(fmt.Sprint("/large", i), 11, 1_000_000)
	}
	m.burst("/small", 50_000, 10)
	m.burst("/busy", 300, 1_000_000)
	if len(m.of("/config").Entries) != 10 || len(m.of("/large0").Entries) != 11 {
		t.Errorf("%d and %d values are left", len(m.of("/config").Entries), len(m.of("/large0").Entries))
	}
	if busy := m.of("/busy"); !busy.Shortened || busy.Entries[len(busy.Entries)-1].Stat.Version != 299 {
		t.Errorf("the burst has %d values", len(busy.Entries))
	}
	// A busy queue is a burst on many nodes.
	for i := range 100_000 {
		item := written(i+1, 0, make([]byte, 100))
		m.record(Event{Watch: everything, Type: Created, Path: fmt.Sprint("/queue/", i), New: item})
		m.record(Event{Watch: everything, Type: Deleted, Path: fmt.Sprint("/queue/", i), Old: item})
	}
	if _, forgot := m.Histories(func(string) bool { return false }); !forgot || len(m.of("/config").Entries) != 10 {
		t.Errorf("forgot is %v, and %d values are left", forgot, len(m.of("/config").Entries))
	}
}

// The test is not parallel, and all that need a server are. So the heap holds nothing else that grows.
func TestMemoryStaysWithinItsLimit(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for _, load := range []struct{ nodes, writes, size int }{{150_000, 1, 10}, {300, 900, 10}, {40, 3, 1_000_000}, {3, 3, 16 << 20}} {
		var m Memory
		before := heap()
		for node := range load.nodes {
			m.burst(fmt.Sprint("/node/", node), load.writes, load.size)
		}
		if used := heap() - before; used > MaxMemory || used < MaxMemory/4 {
			t.Errorf("%+v takes %d MiB", load, used>>20)
		}
		runtime.KeepAlive(&m)
	}
}

func TestAKeyFilterCarriesOnlyUnreadVersions(t *testing.T) {
	key, _ := value.ParseKey("a")
	filter := NewKeyFilter(key)
	var got []string
	for _, event := range []Event{
		{Type: Initial, New: written(1, 0, []byte(`{"a":[1,2]}`))},
		{Type: Changed, New: written(1, 1, []byte(`{"a": [1, 2]}`))},
		{Type: Changed, New: written(1, 5, []byte(`{"a":[1,2],"b":1}`)), Skipped: 3},
		{Type: Changed, New: written(1, 7, []byte(`{"a":"x"}`)), Skipped: 1},
		{Type: Changed, New: written(1, 8, []byte(`{"a":"\u0078"}`))},
		{Type: Changed, New: written(1, 9, []byte(`{}`))},
	} {
		if event, changed := filter.Narrow(event); changed {
			got = append(got, fmt.Sprintf("%s %d %s", event.New.Data, event.Skipped, event.Key.Missing))
		}
	}
	if want := "[1,2] 0 |x 4 | 0 no key a"; strings.Join(got, "|") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}
