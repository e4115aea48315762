package watchview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"zksh/internal/crash"
	"zksh/internal/output"
	"zksh/internal/watch"
)

const (
	// A terminal shows burst events at once and then one per refill. The rest is folded.
	burst  = 40
	refill = 50 * time.Millisecond
	// A summary comes when the flood pauses for quiet, and at least every longestFold.
	quiet       = 40 * time.Millisecond
	longestFold = 500 * time.Millisecond
	// A summary shows the latest event of so many watched paths, and of so many nodes below them.
	// Counting the two apart keeps a busy subtree from hiding a config node.
	shownPaths = 15
	shownBelow = 5
	// A pattern's watch opens with the state of each match if there are at most so many.
	shownMatches = 10
)

// flood is what has been folded since the last summary.
type flood struct {
	out    output.Printer
	due    time.Time
	timer  *time.Timer
	events int
	byType [watch.Gap]int
	// skipped counts the versions that no event stood for.
	skipped int
	latest  map[floodKey]numbered
}

type floodKey struct {
	path     string
	children bool
}

type numbered struct {
	watch.Event
	number int
}

// show prints events on the terminal, and sums them up when they come faster than anyone can read.
func (v *View) show(out output.Printer, event watch.Event) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if event.First && event.Watch.HasPattern() {
		_ = out.ToStdout(matchesLine{event})
	}
	now := time.Now()
	v.outage.count(event)
	switch {
	case event.Opening && !opensWithALine(event):
	case event.Type == watch.Gap:
		if v.outage.begin(event) {
			v.summarize()
			_ = out.ToStdout(eventLine{Event: event})
		}
	case event.Type == watch.Resumed:
		if conclusion, over := v.outage.end(event); over {
			v.summarize()
			_ = out.ToStdout(conclusion)
		}
	case v.flood != nil || !v.admit(now):
		v.fold(out, event, now)
	default:
		_ = out.ToStdout(eventLine{Event: event})
	}
}

// opensWithALine leaves out the nodes that the watch's first line counts.
func opensWithALine(event watch.Event) bool {
	switch {
	case !event.Watch.HasPattern():
		return event.Path == event.Watch.Path
	case !event.New.Exists:
		return false
	}
	return event.Nodes <= shownMatches || event.New.Unreadable
}

func (v *View) admit(now time.Time) bool {
	if v.rested.Before(now) {
		v.rested = now
	}
	if v.rested.Sub(now) > (burst-1)*refill {
		return false
	}
	v.rested = v.rested.Add(refill)
	return true
}

func (v *View) fold(out output.Printer, event watch.Event, now time.Time) {
	if v.flood == nil {
		v.flood = &flood{out: out, due: now.Add(longestFold), latest: map[floodKey]numbered{}}
		v.flood.timer = time.AfterFunc(quiet, func() {
			defer crash.Guard()
			v.Flush()
		})
	}
	flood := v.flood
	flood.timer.Reset(min(quiet, flood.due.Sub(now)))
	flood.events++
	flood.byType[event.Type]++
	flood.skipped += event.Skipped
	flood.latest[floodKey{event.Path, event.Type == watch.ChildrenChanged}] = numbered{event, flood.events}
	if now.After(flood.due) {
		v.summarize()
	}
}

// Flush prints the summary of what has been folded so far.
func (v *View) Flush() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.summarize()
}

func (v *View) summarize() {
	if flood := v.flood; flood != nil {
		v.flood = nil
		flood.timer.Stop()
		// A flood that goes on stays folded, instead of spending the lines saved meanwhile.
		v.rested = time.Now().Add(burst * refill)
		_ = flood.out.ToStdout(flood)
	}
}

// Render shows the counts, and then the state that the most recently changed nodes were left in.
func (f *flood) Render(page *output.Page) {
	latest := slices.SortedFunc(maps.Values(f.latest), func(a, b numbered) int { return cmp.Compare(a.number, b.number) })
	if f.events == 1 {
		eventLine{Event: latest[0].Event}.Render(page)
		return
	}
	var counts []string
	for kind, count := range f.byType {
		if count > 0 {
			counts = append(counts, output.Comma(count)+" "+watch.EventType(kind).String())
		}
	}
	if f.skipped > 0 {
		counts = append(counts, output.Comma(f.skipped)+" skipped")
	}
	shown := mostRecent(latest)
	summary := " " + strings.Join(counts, ", ") + "; the latest"
	if len(shown) < len(latest) {
		summary += fmt.Sprintf(" for %d of %s", len(shown), output.Count(len(latest), "node", "nodes"))
	}
	page.Put(output.Faint, shown[len(shown)-1].Time.Format(clock)+" ").Put(output.Caution, "folded").Line(summary + ":")
	for _, event := range shown {
		eventLine{Event: event, afterFold: true}.Render(page)
	}
	damaged := 0
	for _, event := range latest {
		if event.Damage() != "" {
			damaged++
		}
	}
	if damaged > 1 || damaged == 1 && len(shown) < len(latest) {
		page.Put(output.Bad, indent+"Emptied, or no longer valid JSON: "+output.Count(damaged, "value", "values")+" in all.").End()
	}
}

func mostRecent(events []numbered) []watch.Event {
	var shown []watch.Event
	paths, below := shownPaths, shownBelow
	for _, event := range slices.Backward(events) {
		room := &below
		if event.Path == event.Watch.Path {
			room = &paths
		}
		if *room > 0 {
			*room--
			shown = append(shown, event.Event)
		}
	}
	slices.Reverse(shown)
	return shown
}
