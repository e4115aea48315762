package screen

import (
	"context"
	"slices"
	"time"

	"zksh/internal/command"
	"zksh/internal/ensemble"
)

// The ephemeral nodes are asked for again when the selection moves, and while it rests, once they are this old.
const (
	ephemeralsAgeOnMove = 2 * time.Second
	ephemeralsAgeAtRest = 10 * time.Second
)

// Top shows the monitor's samples until the operator leaves. If the monitor has a count, it ends with that and returns the last.
func Top(ctx context.Context, call *command.Call, monitor ensemble.Monitor) (*ensemble.Sample, error) {
	v := &topView{monitor: monitor, path: call.Arg(0), history: newLoadHistory()}
	err := show(ctx, call, v)
	return v.result, err
}

// topView is the state of top.
type topView struct {
	frame   *frame
	monitor ensemble.Monitor
	path    string
	result  *ensemble.Sample

	history *loadHistory
	// paused, if not nil, is shown in place of the history, which goes on.
	paused  *loadHistory
	ranking ranking
	clients []clientRow
	paths   []pathRow

	// selected is nil until a client is picked. It stays when that client goes, since its nodes may stay too.
	selected *clientRow
	// cursor is the selected client's latest place in the list.
	cursor int
	// inLowerPane means that the arrows scroll the paths or the ephemeral nodes.
	inLowerPane          bool
	clientsTop, lowerTop int
	ephemerals           ephemeralList
}

// ephemeralList is the latest answer about the ephemeral nodes of all sessions.
type ephemeralList struct {
	ensemble.Ephemerals
	err     error
	at      time.Time
	loading bool
}

func (v *topView) start(f *frame) {
	v.frame = f
	f.goWork(func(ctx context.Context) {
		err := v.monitor.Run(ctx, func(sample ensemble.Sample) error {
			f.queue(func() { v.add(sample) })
			return nil
		})
		if err == nil { // otherwise the view has ended
			f.queue(func() {
				v.result = &v.history.latest
				f.leave(nil)
			})
		}
	})
}

func (v *topView) keys() []binding {
	return []binding{
		{keys: "↑↓", hint: "select", help: "select a client and show its ephemeral nodes; also j and k"},
		{keys: "PgUp PgDn", help: "move by a page; Home and End go to the ends"},
		{keys: "Esc", help: "drop the selection, or else the filter"},
		{keys: "Enter", help: "read the ephemeral nodes again"},
		{keys: "g", hint: "group", help: "add up clients by host, and paths by parent"},
		{keys: "s", hint: "sort", help: "rank by the latest rate or by the total"},
		{keys: "/", hint: "filter", help: "show only the clients and paths that have a text"},
		{keys: "Space", hint: "pause", help: "pause the screen; counting goes on"},
		{keys: "Tab", hint: "pane", help: "let the arrows scroll the lower pane"},
	}
}

func (v *topView) add(sample ensemble.Sample) {
	v.history.add(sample)
	if v.paused == nil {
		v.rank()
		v.refreshEphemerals(ephemeralsAgeAtRest)
	}
}

func (v *topView) shown() *loadHistory {
	if v.paused != nil {
		return v.paused
	}
	return v.history
}

func (v *topView) press(key keyPress) {
	page := max(v.frame.height/4, 1)
	const all = 1 << 30
	switch key {
	case "up", "k":
		v.move(-1)
	case "down", "j":
		v.move(1)
	case "pgup", "ctrl+u":
		v.move(-page)
	case "pgdown", "ctrl+d":
		v.move(page)
	case "home":
		v.move(-all)
	case "end":
		v.move(all)
	case "tab", "shift+tab":
		v.inLowerPane = !v.inLowerPane && (v.selected != nil || v.path != "")
	case "enter":
		v.move(0)
		v.loadEphemerals()
	case "esc":
		if v.selected == nil {
			v.ranking.filter = ""
		}
		v.deselect()
	case "g":
		v.ranking.grouped = !v.ranking.grouped
		v.deselect()
	case "s":
		v.ranking.byTotal = !v.ranking.byTotal
		v.rank()
	case " ", "p":
		if v.paused == nil {
			v.paused = v.history.clone()
		} else {
			v.paused = nil
		}
		v.rank()
	case "/":
		v.askForFilter()
	}
}

func (v *topView) askForFilter() {
	filter := func(typed string) {
		v.ranking.filter = typed
		v.deselect()
	}
	v.frame.ask(&input{label: "Filter: ", typed: v.ranking.filter, changed: filter, done: func(typed string, accepted bool) {
		if !accepted {
			typed = ""
		}
		filter(typed)
	}})
}

func (v *topView) deselect() {
	v.selected = nil
	v.inLowerPane = false
	v.cursor = 0
	v.clientsTop = 0
	v.lowerTop = 0
	v.rank()
}

// rank makes the rows. The selection follows its client to its new place.
func (v *topView) rank() {
	v.clients = v.shown().clientRows(v.ranking)
	v.paths = v.shown().pathRows(v.ranking)
	if at := v.selectedAt(); at >= 0 {
		v.cursor = at
		v.selected = &v.clients[at]
	}
}

// selectedAt is -1 without a selection, or if that client has gone.
func (v *topView) selectedAt() int {
	return slices.IndexFunc(v.clients, func(row clientRow) bool { return v.selected != nil && row.key == v.selected.key })
}

func (v *topView) move(rows int) {
	if v.inLowerPane || len(v.clients) == 0 {
		v.lowerTop = max(v.lowerTop+rows, 0) // drawing knows the other end
		return
	}
	if v.selected == nil && rows == 1 {
		rows = 0 // the first press picks the first row
	}
	v.cursor = max(min(v.cursor+rows, len(v.clients)-1), 0)
	v.selected = &v.clients[v.cursor]
	v.lowerTop = 0
	v.refreshEphemerals(ephemeralsAgeOnMove)
}

// refreshEphemerals never repeats a search of the tree, which is too costly for that.
func (v *topView) refreshEphemerals(olderThan time.Duration) {
	if !v.ephemerals.Searched && time.Since(v.ephemerals.at) > olderThan {
		v.loadEphemerals()
	}
}

func (v *topView) loadEphemerals() {
	if v.selected == nil || v.ephemerals.loading {
		return
	}
	v.ephemerals.loading = true
	survey := v.history.latest.Survey
	v.frame.goWork(func(ctx context.Context) {
		found, err := survey.Ephemerals(ctx, v.monitor.Session, func(string, int) {})
		v.frame.queue(func() { v.ephemerals = ephemeralList{Ephemerals: found, err: err, at: time.Now()} })
	})
}
