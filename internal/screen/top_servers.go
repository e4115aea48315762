package screen

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"zksh/internal/ensemble"
	"zksh/internal/output"
)

// graphs describes each figure's column. A graph's top is at least floor, so that an idle server's noise stays flat.
var graphs = [figureCount]struct {
	heading, short string
	floor          float64
}{
	requestRate: {"REQUESTS/S", "REQ/S", 20},
	latency:     {"LATENCY MS", "LAT MS", 10},
	queued:      {"QUEUED", "QUEUED", 10},
	fsyncTime:   {"FSYNC MS", "FSYNC", 10},
}

// graphLevels has no full block, which would touch the row above.
var graphLevels = []rune("▁▂▃▄▅▆▇")

// drawServers gives each server a row of figures and a row of graphs, or one row for both if room is short.
func (h *loadHistory) drawServers(width, room int) []line {
	servers := h.latest.Survey.Servers
	compact := 1+2*len(servers) > room
	names := make([]line, len(servers))
	nameWidth := 0
	for i, server := range servers {
		names[i] = text(output.Strong, server.Address)
		if server.Member != nil {
			names[i] = text(output.Faint, strconv.FormatInt(server.Member.ID, 10)+" ").Join(names[i])
		}
		nameWidth = max(nameWidth, names[i].Width())
	}
	const stateWidth, roleWidth = 26, 12
	if compact {
		nameWidth += roleWidth
	}
	nameWidth = min(max(nameWidth, stateWidth), width*2/5)
	cell := max((width-nameWidth)/figureCount-2, 1)
	nameWidth = max(width-figureCount*(cell+2), 0)

	averaged := slices.ContainsFunc(h.latest.Loads, func(load ensemble.Load) bool { return load.AverageOnly })
	heading := text(output.Faint, "SERVER").Fit(nameWidth)
	var tops [figureCount]float64
	for figure, graph := range graphs {
		if figure == latency && averaged {
			graph.heading, graph.short = "AVERAGE MS", "AVG MS"
		}
		if len(graph.heading) > cell {
			graph.heading = graph.short
		}
		heading = heading.Join(text(output.Faint, graph.heading).AlignRight(cell + 2))
		tops[figure] = h.highest(figure, cell, graph.floor)
	}
	rows := []line{heading}
	for i, server := range servers {
		if len(rows) == room-1 && i < len(servers)-1 && compact {
			return append(rows, text(output.Faint, fmt.Sprintf("… and %d more servers", len(servers)-i)))
		}
		load := h.latest.Loads[i]
		series := h.servers[server.Address]
		upper := names[i].Fit(nameWidth)
		lower := output.Spaces(2).Join(drawRole(server, load), drawServerDetail(server, load)).Fit(nameWidth)
		if compact {
			upper = names[i].Fit(max(nameWidth-roleWidth, 0)).Join(output.Spaces(1), drawRole(server, load)).Fit(nameWidth)
		}
		named := upper
		for figure := range graphs {
			number := drawFigure(series[len(series)-1][figure], figure == queued)
			if compact {
				const numberWidth = 6
				upper = upper.Join(output.Spaces(2), drawGraph(series, figure, tops[figure], cell-numberWidth), number.AlignRight(min(numberWidth, cell)))
			} else {
				upper = upper.Join(number.AlignRight(cell + 2))
				lower = lower.Join(output.Spaces(2), drawGraph(series, figure, tops[figure], cell))
			}
		}
		if server.Err != nil && !load.Late {
			upper = named.Add(output.Faint, "  "+server.Err.Error())
		}
		rows = append(rows, upper)
		if !compact {
			rows = append(rows, lower)
		}
	}
	return rows
}

func drawRole(server ensemble.Server, load ensemble.Load) line {
	if load.Late {
		return text(output.Caution, "stale")
	}
	return text(server.Role.Style(), string(server.Role))
}

func drawServerDetail(server ensemble.Server, load ensemble.Load) line {
	// The servers answer a moment apart, so under load a small lag is noise.
	const notableLag = 1000
	switch {
	case load.Late:
		return text(output.Caution, ": no answer yet")
	case server.Stats == nil, server.Stats.Connections == nil:
		return nil
	case server.Stats.Lag != nil && *server.Stats.Lag > notableLag:
		return text(output.Caution, ", lag "+output.Comma(*server.Stats.Lag))
	}
	// One of the connections is the question itself.
	return text(output.Faint, ", "+output.Count(int(max(*server.Stats.Connections-1, 0)), "client", "clients"))
}

// highest is the top of a figure's graphs, which all servers share so that they can be compared.
func (h *loadHistory) highest(figure, samples int, floor float64) float64 {
	for _, series := range h.servers {
		for _, f := range series[max(len(series)-samples, 0):] {
			if f[figure] != nil {
				floor = max(floor, *f[figure])
			}
		}
	}
	return floor
}

// drawGraph has the latest sample on the right, and a gap where a figure is not known.
func drawGraph(series []figures, figure int, top float64, width int) line {
	width = max(width, 0)
	graph := output.Spaces(width - len(series))
	for _, f := range series[max(len(series)-width, 0):] {
		if f[figure] == nil {
			graph = graph.Join(output.Spaces(1))
			continue
		}
		share := min(max(*f[figure]/top, 0), 1)
		level := int(math.Round(share * float64(len(graphLevels)-1)))
		style := output.Accent
		if level == 0 {
			style = output.Faint
		}
		graph = graph.Add(style, string(graphLevels[level]))
	}
	return graph
}

func drawFigure(figure *float64, whole bool) line {
	if figure == nil {
		return text(output.Faint, "-")
	}
	if whole {
		return text(output.Normal, shortCount(*figure))
	}
	return text(output.Normal, shortRate(*figure))
}

// shortRate and shortCount take at most six cells.
func shortRate(rate float64) string {
	if rate < 99.95 {
		return strconv.FormatFloat(rate, 'f', 1, 64)
	}
	return shortCount(rate)
}

func shortCount(count float64) string {
	if count < 99_999.5 {
		return output.Comma(int64(math.Round(count)))
	}
	const prefixes = "kMGTPE"
	count /= 1000
	prefix := 0
	for count >= 1000 && prefix < len(prefixes)-1 {
		count /= 1000
		prefix++
	}
	return fmt.Sprintf("%g%c", math.Floor(count*10)/10, prefixes[prefix])
}

// drawBar shows a share of the largest in a list.
func drawBar(part, whole float64, width int) line {
	if part <= 0 || whole <= 0 {
		return output.Spaces(width)
	}
	const halves = 2
	length := int(math.Round(min(part/whole, 1) * float64(width*halves)))
	return text(output.Accent, strings.Repeat("━", length/halves)+strings.Repeat("╸", length%halves)).Fit(width)
}
