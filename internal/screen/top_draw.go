package screen

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"zksh/internal/ensemble"
	"zksh/internal/output"
)

// paneHeading is the rule and the row of column names above a list.
const paneHeading = 2

func (v *topView) title() line {
	title := text(output.Strong, "top")
	sample := v.shown().latest
	if sample.Time.IsZero() {
		return title
	}
	if v.paused != nil {
		title = title.Join(output.Spaces(1), text(output.Caution, " PAUSED ").Reversed())
	}
	verdict, _ := sample.Judge()
	title = title.Add(output.Faint, " "+sample.Time.Format(time.TimeOnly)+"  ").Add(verdict.Style(), string(verdict))
	if writes := sample.Writes(); writes != nil {
		title = title.Add(output.Normal, "  "+shortRate(*writes)).Add(output.Faint, " transactions/s")
	}
	return title
}

func (v *topView) draw(width, height int) []line {
	history := v.shown()
	if history.latest.Time.IsZero() {
		return []line{text(output.Faint, "Asking the servers…")}
	}
	rows := history.drawServers(width, max(height/2, 2))
	if verdict, reason := history.latest.Judge(); verdict != ensemble.Healthy {
		rows = append(rows, text(output.Caution, reason))
	}
	if advice := history.latest.Advice(); advice != "" {
		if v.path == "" && len(history.latest.Clients) == 0 {
			advice += " The most written paths need no setting: run top /."
		}
		rows = append(rows, text(output.Faint, advice).Wrap(width)...)
	}
	if history.latest.Reads != nil {
		rows = append(rows, drawReads(history.latest.Reads).Clip(width))
	}
	room := height - len(rows)
	if v.selected == nil && v.path == "" {
		return append(rows, v.drawClients(width, room)...)
	}
	// The clients get up to half, and more where the paths leave it free.
	upper := room / 2
	if v.selected == nil {
		upper = max(upper, room-paneHeading-max(len(v.paths), 3))
	}
	clients := v.drawClients(width, min(upper, paneHeading+max(len(v.clients), 1)))
	room -= len(clients)
	if v.selected != nil {
		return slices.Concat(rows, clients, v.drawSelected(width, room))
	}
	return slices.Concat(rows, clients, v.drawPaths(width, room))
}

// drawReads names the top-level nodes, the most read first.
func drawReads(reads map[string]float64) line {
	const mostThatFit = 50
	row := text(output.Faint, "READS/S")
	if len(reads) == 0 {
		return row.Add(output.Faint, "  none")
	}
	for _, path := range ensemble.MostFirst(reads)[:min(len(reads), mostThatFit)] {
		row = row.Add(output.Normal, "  "+path+" ").Add(output.Strong, shortRate(reads[path]))
	}
	return row
}

// paneRule names a pane, and marks it if it has the arrows.
func (v *topView) paneRule(name string, lower bool, detail line, width int) line {
	if lower && v.inLowerPane {
		name = "> " + name
	}
	return rule(text(output.Strong, name).Join(detail), width)
}

// listDetail says how a list is filtered, and which part of it is on the screen.
func (v *topView) listDetail(top, shown, length int) (detail line) {
	if shown < length && shown > 0 {
		detail = text(output.Faint, fmt.Sprintf("  %d-%d of %s", top+1, top+shown, shortCount(float64(length))))
	}
	if v.ranking.filter != "" {
		detail = detail.Add(output.Caution, "  filter: "+v.ranking.filter)
	}
	return detail
}

// scrolled returns the part of a list that has room, and keeps top within the list.
func scrolled[T any](list []T, top *int, room int) []T {
	room = max(room, 0)
	*top = max(min(*top, len(list)-room), 0)
	return list[*top:min(*top+room, len(list))]
}

// rankedHeading starts the column names of a list, and marks the column that ranks it.
func (v *topView) rankedHeading(rate string, barWidth int) line {
	if v.ranking.byTotal {
		return rankedCells(text(output.Faint, rate), output.Spaces(barWidth), text(output.Strong, "▾TOTAL"))
	}
	return rankedCells(text(output.Strong, "▾"+rate), output.Spaces(barWidth), text(output.Faint, "TOTAL"))
}

func rankedCells(rate, bar, total line) line {
	return rate.AlignRight(9).Join(output.Spaces(1), bar, total.AlignRight(7), output.Spaces(2))
}

func barWidthFor(width int) int { return min(max((width-56)/4, 0), 24) }

// hidesClients reports a server that may have clients, and has not told them.
func hidesClients(load ensemble.Load) bool {
	return load.Late || load.ConsErr != nil && !errors.Is(load.ConsErr, ensemble.ErrNotServing)
}

func (v *topView) drawClients(width, room int) []line {
	sample := v.shown().latest
	if len(sample.Clients) == 0 && sample.RefusesClients() {
		return nil // the advice stands in their place
	}
	selectedAt := v.selectedAt()
	if selectedAt >= 0 {
		v.clientsTop = max(min(v.clientsTop, selectedAt), selectedAt-(room-paneHeading)+1)
	}
	visible := scrolled(v.clients, &v.clientsTop, room-paneHeading)
	detail := v.listDetail(v.clientsTop, len(visible), len(v.clients))
	name := "Clients"
	if v.ranking.grouped {
		name = "Clients by host"
	}
	if slices.ContainsFunc(sample.Loads, hidesClients) {
		detail = detail.Add(output.Caution, "  not every server tells its clients")
	}
	if len(v.clients) == 0 {
		return []line{v.paneRule(name, false, detail, width), text(output.Faint, "  none")}
	}

	const sessionWidth = 20
	barWidth := barWidthFor(width)
	busiest := 0.0
	addressWidth := len("CLIENT")
	for _, row := range v.clients {
		busiest = max(busiest, row.rate)
	}
	for _, row := range visible {
		addressWidth = max(addressWidth, len(row.clients[0].Address))
	}
	addressWidth = min(addressWidth, width/3) + 2
	heading := v.rankedHeading("REQ/S", barWidth).Join(text(output.Faint, "CLIENT").Fit(addressWidth))
	if v.ranking.grouped {
		heading = heading.Add(output.Faint, "SESSIONS")
	} else {
		heading = heading.Join(text(output.Faint, "SESSION").Fit(sessionWidth)).Add(output.Faint, "LAST  SERVER")
	}
	rows := []line{v.paneRule(name, false, detail, width), heading}
	for i, row := range visible {
		client := row.clients[0]
		rate := text(output.Normal, shortRate(row.rate))
		if row.stale {
			rate = text(output.Caution, "stale")
		} else if row.rate < 0 {
			rate = text(output.Faint, "-")
		}
		l := rankedCells(rate, drawBar(row.rate, busiest, barWidth), text(output.Faint, shortCount(float64(row.total))))
		if v.ranking.grouped {
			l = l.Join(text(output.Normal, row.key).Fit(addressWidth)).Add(output.Normal, strconv.Itoa(len(row.clients)))
		} else {
			l = l.Join(text(output.Normal, client.Address).Fit(addressWidth), text(output.Normal, row.key).Fit(sessionWidth), text(output.Normal, cmp.Or(client.LastOperation, "-")).Fit(6))
			l = l.Join(v.drawServerOf(client, width-l.Width()))
		}
		if v.clientsTop+i == selectedAt {
			_, rest := l.Split(1)
			l = text(output.Normal, ">"+rest.String()).Fit(width).Reversed()
		}
		rows = append(rows, l)
	}
	return rows
}

// drawServerOf names a client's server by its id where the address does not fit, and marks our own session.
func (v *topView) drawServerOf(client ensemble.Client, width int) line {
	const ours = " (ours)"
	name := text(output.Faint, client.Server)
	for _, server := range v.shown().latest.Survey.Servers {
		if server.Address == client.Server && name.Width()+len(ours) > width {
			name = name.ClipStart(max(width-len(ours), 6))
			if server.Member != nil {
				name = text(output.Faint, strconv.FormatInt(server.Member.ID, 10))
			}
		}
	}
	if client.SessionID == v.monitor.Session.Status().ID {
		name = name.Add(output.Faint, ours)
	}
	return name
}

func (v *topView) drawPaths(width, room int) []line {
	history := v.shown()
	sample := history.latest
	visible := scrolled(v.paths, &v.lowerTop, room-paneHeading)
	name := "Writes below " + text(output.Normal, v.path).ClipStart(width/3).String()
	detail := v.listDetail(v.lowerTop, len(visible), len(v.paths))
	counting := !sample.HasGap() || sample.Elapsed == 0
	switch {
	case sample.PathsErr != nil:
		return append([]line{v.paneRule(name, true, nil, width)}, text(output.Caution, "Writes cannot be counted: "+sample.PathsErr.Error()+".").Wrap(width)...)
	case !counting:
		detail = text(output.Caution, "  stale: the connection was down").Join(detail)
	case history.missedWrites:
		detail = text(output.Faint, "  at least "+shortCount(float64(history.writes))+" in all").Join(detail)
	default:
		detail = text(output.Faint, "  "+shortCount(float64(history.writes))+" in all").Join(detail)
	}
	if len(v.paths) == 0 {
		return []line{v.paneRule(name, true, detail, width), text(output.Faint, "  none yet")}
	}
	barWidth := barWidthFor(width)
	most := 0
	for _, row := range v.paths {
		most = max(most, row.latest)
	}
	rows := []line{v.paneRule(name, true, detail, width), v.rankedHeading("WRITES/S", barWidth).Add(output.Faint, "PATH")}
	for _, row := range visible {
		rate := text(output.Faint, "-")
		bar := output.Spaces(barWidth)
		if counting {
			rate = text(output.Normal, shortRate(float64(row.latest)/sample.Elapsed.Seconds()))
			bar = drawBar(float64(row.latest), float64(most), barWidth)
		}
		l := rankedCells(rate, bar, text(output.Faint, shortCount(float64(row.total))))
		rows = append(rows, l.Join(text(output.Normal, row.path).ClipStart(width-l.Width())))
	}
	return rows
}

// drawSelected shows the selected client with its ephemeral nodes.
func (v *topView) drawSelected(width, room int) []line {
	name := "Host " + v.selected.key
	about := output.Count(len(v.selected.clients), "session", "sessions")
	client := v.selected.clients[0]
	if !v.ranking.grouped {
		name = "Session " + v.selected.key
		about = fmt.Sprintf("%s on %s for %s, timeout %v, %d queued", client.Address, client.Server, output.Age(v.shown().latest.Time.Sub(client.Since)), client.Timeout, client.Queued)
	}
	rows := []line{text(output.Faint, about)}
	if v.selectedAt() < 0 {
		rows = []line{text(output.Caution, "It is no longer connected.")}
	}
	var paths []string
	missing := ""
	for _, client := range v.selected.clients {
		paths = append(paths, v.ephemerals.Paths[client.SessionID]...)
		missing = max(missing, v.ephemerals.Missing(client.SessionID))
	}
	var detail line
	switch found := v.ephemerals; {
	case found.at.IsZero():
		detail = text(output.Faint, "  looking for its ephemeral nodes…")
	case found.err != nil:
		paths = nil
		missing = "Its ephemeral nodes are not known: " + found.err.Error() + "."
	default:
		detail = text(output.Normal, "  "+output.Count(len(paths), "ephemeral node", "ephemeral nodes")).Add(output.Faint, " at "+found.at.Format(time.TimeOnly))
	}
	if missing != "" {
		rows = append(rows, text(output.Caution, missing).Wrap(width)...)
	}
	visible := scrolled(paths, &v.lowerTop, room-1-len(rows))
	if len(visible) < len(paths) {
		detail = detail.Add(output.Faint, fmt.Sprintf("  %d-%d", v.lowerTop+1, v.lowerTop+len(visible)))
	}
	for _, path := range visible {
		rows = append(rows, output.Spaces(2).Join(text(output.Normal, path).ClipStart(width-2)))
	}
	return append([]line{v.paneRule(name, true, detail, width)}, rows...)
}
