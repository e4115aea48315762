package commands

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"zksh/internal/command"
	"zksh/internal/ensemble"
	"zksh/internal/output"
	"zksh/internal/screen"
	"zksh/internal/znode"
)

const (
	defaultTopInterval  = 2 * time.Second
	shortestTopInterval = 10 * time.Millisecond
	// topRowsShown is how many clients and paths a sample has when it is printed for a person.
	topRowsShown = 10
)

func init() {
	declare(command.Command{
		Name: "top", Family: command.Servers, Needs: znode.Live, FullScreen: true,
		Summary: "show the load, the busiest clients and most written paths",
		Detail: "Full screen on a terminal, where ? lists the keys; otherwise one sample per interval. With PATH it counts the writes below it, without reading a value. " +
			"Clients, reads, current latency and fsync time need --admin, or cons and mntr in the servers' 4lw.commands.whitelist.",
		Flags: []command.Flag{
			{Long: "interval", Takes: command.Value{Name: "D", Kind: command.Duration}, Help: "the time between samples; 2s by default"},
			{Long: "count", Takes: positiveValue, Help: "end after N samples"},
		},
		Args:     []command.Arg{command.OptionalPath},
		Examples: []string{"top", "top /app", "top --count 1 --interval 10s --json /"},
		Run:      runTop,
	})
}

func runTop(ctx context.Context, call *command.Call) error {
	monitor := ensemble.Monitor{Session: call.Session(), Interval: defaultTopInterval, Count: call.Number("count", 0)}
	if call.Has("interval") {
		monitor.Interval = call.Duration("interval")
	}
	if monitor.Interval < shortestTopInterval {
		return call.Usagef("--interval must be at least %v", shortestTopInterval)
	}
	err := askServers(ctx, call, func() {
		monitor.Survey = ensemble.AskMembers(ctx, call.Session())
		monitor.Survey.CheckWrites(ctx, call.Session())
	})
	if err != nil {
		return err
	}
	verdict, _ := monitor.Survey.Judge()
	if verdict == ensemble.NoAnswer {
		return noServerAnswers(monitor.Survey)
	}
	if call.HasArg(0) {
		// Without a quorum the servers are still worth watching, and the counting starts when it is back.
		if verdict != ensemble.NoQuorum {
			if _, err := call.Session().Read(ctx, znode.ReadStat, call.Arg(0)); err != nil && !znode.Unreachable(err) {
				return err
			}
		}
		monitor.Tally = call.Watches().Tally(call.Arg(0))
		defer monitor.Tally.Stop()
	}

	printer := samplePrinter{call: call}
	if screen.Available(call) {
		var last *ensemble.Sample
		if last, err = screen.Top(ctx, call, monitor); err != nil || last == nil {
			return err
		}
		err = printer.print(*last) // the screen has gone, and --count asked for a result
	} else {
		err = monitor.Run(ctx, printer.print)
	}
	if err != nil {
		return err
	}
	return printer.outcome()
}

func noServerAnswers(survey ensemble.Survey) error {
	failure := &command.Failure{Name: "NoAnswer", Message: "No server told its state.", Status: command.StatusUnavailable}
	for _, server := range survey.Servers {
		failure.Hint += fmt.Sprintf("%s: %v. ", server.Address, server.Err)
	}
	return command.WithHint(failure, "")
}

// samplePrinter prints samples, and says on stderr what they lack.
type samplePrinter struct {
	call *command.Call
	last ensemble.Sample
}

func (p *samplePrinter) print(sample ensemble.Sample) error {
	if sample.Elapsed == 0 {
		return nil
	}
	if advice := sample.Advice(); advice != "" && advice != p.last.Advice() {
		p.call.Out.InfoToStderr(output.Faint, advice)
	}
	switch {
	case sample.PathsErr != nil && p.last.PathsErr == nil:
		p.call.Out.WarnToStderr("Writes cannot be counted: " + sample.PathsErr.Error() + ".")
	case sample.PathsErr == nil && sample.HasGap() && !p.last.HasGap():
		p.call.Out.WarnToStderr("Writes are not counted while the connection is down.")
	}
	p.last = sample
	return p.call.Out.ToStdout(sampleRecordOf(sample))
}

// outcome judges by the last sample whether top could do what was asked.
func (p *samplePrinter) outcome() error {
	if verdict, _ := p.last.Survey.Judge(); verdict == ensemble.NoAnswer {
		return noServerAnswers(p.last.Survey)
	}
	if p.last.PathsErr != nil {
		return command.Exit(command.StatusRefused)
	}
	return nil
}

type sampleRecord struct {
	Time    output.Time      `json:"time"`
	Seconds float64          `json:"seconds"`
	Verdict ensemble.Verdict `json:"verdict"`
	Writes  *float64         `json:"writeRate"`
	Servers []serverLoad     `json:"servers"`
	Clients []clientLoad     `json:"clients"`
	// Reads is nil if no server tells them.
	Reads []readRate   `json:"reads"`
	Paths []pathWrites `json:"paths"`
	// OtherWrites and Gap say what Paths leaves out.
	OtherWrites int  `json:"otherWrites,omitempty"`
	Gap         bool `json:"gap,omitempty"`
}

type serverLoad struct {
	serverHealth
	ensemble.Load
}

type readRate struct {
	Path string  `json:"path"`
	Rate float64 `json:"rate"`
}

type pathWrites struct {
	Path   string `json:"path"`
	Writes int64  `json:"writes"`
}

type clientLoad struct {
	Session       output.Hex `json:"session"`
	Client        string     `json:"client"`
	Server        string     `json:"server"`
	Rate          *float64   `json:"rate"`
	Queued        int64      `json:"queued"`
	LastOperation string     `json:"lastOp,omitempty"`
}

func sampleRecordOf(sample ensemble.Sample) sampleRecord {
	record := sampleRecord{
		Time: output.Time{Time: sample.Time}, Seconds: sample.Elapsed.Round(time.Millisecond).Seconds(),
		Writes: sample.Writes(), Gap: sample.HasGap(), Clients: []clientLoad{}, Paths: []pathWrites{},
	}
	record.Verdict, _ = sample.Judge()
	for i, server := range sample.Survey.Servers {
		record.Servers = append(record.Servers, serverLoad{serverHealthOf(server), sample.Loads[i]})
	}
	for _, c := range sample.Clients {
		if !c.Stale {
			record.Clients = append(record.Clients, clientLoad{output.Hex(c.SessionID), c.Address, c.Server, c.Rate, c.Queued, c.LastOperation})
		}
	}
	if paths := sample.Paths; paths != nil {
		record.OtherWrites = paths.Others
		for _, path := range ensemble.MostFirst(paths.ByPath) {
			record.Paths = append(record.Paths, pathWrites{path, int64(paths.ByPath[path])})
		}
	}
	if sample.Reads != nil {
		record.Reads = []readRate{}
	}
	for _, path := range ensemble.MostFirst(sample.Reads) {
		record.Reads = append(record.Reads, readRate{path, sample.Reads[path]})
	}
	return record
}

func rateCell(figure *float64) output.Cell {
	if figure == nil {
		return output.Cell{Text: "-", Right: true}
	}
	return output.Cell{Text: strconv.FormatFloat(*figure, 'f', 1, 64), Right: true}
}

// Render gives a pipe lines that start with the time and their kind, and a terminal tables.
func (r sampleRecord) Render(page *output.Page) {
	var servers, clients, reads, paths [][]output.Cell
	for _, s := range r.Servers {
		role := roleCell(s.Role)
		queued := figureCell(page, nil)
		if s.Late {
			role = output.Cell{Text: "stale", Style: output.Caution}
		} else if s.Stats != nil {
			queued = figureCell(page, &s.Outstanding)
		}
		servers = append(servers, []output.Cell{{Text: s.Address}, role, rateCell(s.Requests), rateCell(s.Load.Latency), queued, rateCell(s.Fsync)})
	}
	for _, c := range r.Clients {
		clients = append(clients, append(output.Cells(c.Session.String(), c.Client, c.Server), rateCell(c.Rate)))
	}
	for _, read := range r.Reads {
		reads = append(reads, []output.Cell{{Text: read.Path}, rateCell(&read.Rate)})
	}
	for _, p := range r.Paths {
		paths = append(paths, []output.Cell{{Text: p.Path}, figureCell(page, &p.Writes)})
	}
	table := func(kind string, headings []string, rows [][]output.Cell) {
		if !page.Terminal {
			for i, row := range rows {
				rows[i] = append(output.Cells(r.Time.String(), kind), row...)
			}
			page.Table(nil, rows)
			return
		}
		shown := len(rows)
		if kind != "server" {
			shown = min(shown, topRowsShown)
		}
		if shown > 0 {
			page.End()
			page.Table(headings, rows[:shown])
		}
		if shown < len(rows) {
			page.Put(output.Faint, fmt.Sprintf("… and %d more", len(rows)-shown)).End()
		}
	}
	if page.Terminal {
		page.Put(output.Strong, r.Time.Format(time.TimeOnly)+"  ").Put(r.Verdict.Style(), string(r.Verdict)).End()
	}
	table("server", []string{"SERVER", "ROLE", "REQ/S", "LATENCY MS", "QUEUED", "FSYNC MS"}, servers)
	table("client", []string{"SESSION", "CLIENT", "SERVER", "REQ/S"}, clients)
	table("read", []string{"TOP-LEVEL NODE", "READS/S"}, reads)
	table("path", []string{"PATH", "WRITES"}, paths)
}
