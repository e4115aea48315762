package screen

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"zksh/internal/ensemble"
	"zksh/internal/output"
	"zksh/internal/zpath"
)

const (
	// historyLength is how many samples the widest graph can show.
	historyLength = 120
	// maxPathTotals is how many paths have a total. Past it, the least written half is forgotten.
	maxPathTotals = 20_000
)

// The figures that a server has graphs of.
const (
	requestRate = iota
	latency
	queued
	fsyncTime
	figureCount
)

// figures are one server's in one sample. One that is not known is nil.
type figures [figureCount]*float64

// loadHistory is what top has seen so far.
type loadHistory struct {
	latest ensemble.Sample
	// servers has the figures by address, oldest first.
	servers    map[string][]figures
	pathTotals map[string]int
	// writes counts all writes below the path, and missedWrites says that some went uncounted.
	writes       int
	missedWrites bool
}

func newLoadHistory() *loadHistory { return &loadHistory{pathTotals: map[string]int{}} }

func (h *loadHistory) clone() *loadHistory {
	c := *h
	c.pathTotals = maps.Clone(h.pathTotals)
	return &c
}

func (h *loadHistory) add(sample ensemble.Sample) {
	h.latest = sample
	servers := map[string][]figures{}
	for i, server := range sample.Survey.Servers {
		earlier := h.servers[server.Address]
		servers[server.Address] = append(slices.Clip(earlier[max(len(earlier)-historyLength, 0):]), figuresOf(server, sample.Loads[i]))
	}
	h.servers = servers
	if sample.Elapsed == 0 || sample.Paths == nil {
		return
	}
	h.missedWrites = h.missedWrites || sample.HasGap()
	h.writes += sample.Paths.Others
	for path, writes := range sample.Paths.ByPath {
		h.pathTotals[path] += writes
		h.writes += writes
	}
	if len(h.pathTotals) > maxPathTotals {
		for _, path := range ensemble.MostFirst(h.pathTotals)[maxPathTotals/2:] {
			delete(h.pathTotals, path)
		}
	}
}

func figuresOf(server ensemble.Server, load ensemble.Load) figures {
	if server.Stats == nil || load.Late {
		return figures{}
	}
	f := figures{requestRate: load.Requests, latency: load.Latency, queued: new(float64(server.Stats.Outstanding)), fsyncTime: load.Fsync}
	if load.AverageOnly {
		f[latency] = &server.Stats.Latency.Average
	}
	return f
}

// ranking is how the operator wants the lists.
type ranking struct {
	grouped, byTotal bool
	filter           string
}

func (r ranking) keeps(texts ...string) bool {
	return r.filter == "" || strings.Contains(strings.ToLower(strings.Join(texts, " ")), strings.ToLower(r.filter))
}

// clientRow is one client, or all those of one host.
type clientRow struct {
	key     string
	clients []ensemble.Client
	// rate is -1 if it is not known.
	rate  float64
	total int64
	stale bool
}

func (h *loadHistory) clientRows(r ranking) []clientRow {
	var rows []clientRow
	places := map[string]int{}
	for _, client := range h.latest.Clients {
		key := output.Hex(client.SessionID).String()
		if !r.keeps(key, client.Address) {
			continue
		}
		if r.grouped {
			key = client.Host()
		}
		at, found := places[key]
		if !found {
			at = len(rows)
			places[key] = at
			rows = append(rows, clientRow{key: key, rate: -1, stale: true})
		}
		row := &rows[at]
		row.clients = append(row.clients, client)
		row.total += client.Requests
		row.stale = row.stale && client.Stale
		if client.Rate != nil {
			row.rate = max(row.rate, 0) + *client.Rate
		}
	}
	slices.SortStableFunc(rows, func(a, b clientRow) int {
		if r.byTotal {
			return cmp.Compare(b.total, a.total)
		}
		return cmp.Or(cmp.Compare(b.rate, a.rate), cmp.Compare(b.total, a.total))
	})
	return rows
}

// pathRow is one path, or all the children of one.
type pathRow struct {
	path          string
	latest, total int
}

func (h *loadHistory) pathRows(r ranking) []pathRow {
	byPath := map[string]pathRow{}
	add := func(path string, latest, total int) {
		if !r.keeps(path) {
			return
		}
		if r.grouped && path != zpath.Root {
			path = zpath.Child(zpath.Parent(path), "*")
		}
		row := byPath[path]
		byPath[path] = pathRow{path, row.latest + latest, row.total + total}
	}
	for path, total := range h.pathTotals {
		add(path, 0, total)
	}
	if paths := h.latest.Paths; paths != nil && h.latest.Elapsed > 0 {
		for path, writes := range paths.ByPath {
			if _, counted := h.pathTotals[path]; counted {
				add(path, writes, 0)
			} else {
				add(path, writes, writes)
			}
		}
	}
	return slices.SortedFunc(maps.Values(byPath), func(a, b pathRow) int {
		if r.byTotal || a.latest == b.latest {
			return cmp.Or(cmp.Compare(b.total, a.total), strings.Compare(a.path, b.path))
		}
		return cmp.Compare(b.latest, a.latest)
	})
}
