package commands

import (
	"context"
	"strings"
	"time"

	"zksh/internal/command"
	"zksh/internal/datadir"
	"zksh/internal/output"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

func init() {
	declare(command.Command{
		Name: "at", Family: command.Past, Needs: znode.History, StopsOnError: true, LoadsNoTree: true,
		Summary: "move to a moment in the data files, or show what they cover",
		Detail: "WHEN is a zxid (0x1a2 is just after that transaction, 0x1a2^ just before it), a date and time, " +
			"a time of day (the one nearest to the files' end), an age counted back from that end, or latest. A moment that the files cannot give exactly is refused. " +
			"fuzzy shows the newest snapshot as it was saved, for when its logs are lost.",
		Args:     []command.Arg{{Value: command.MomentValue, Optional: true, Repeated: true}},
		Examples: []string{"at", "at 0x1a2^", "at 03:12", "at 2026-12-26 03:12:05", "at latest"},
		Run:      runAt,
	})
}

// whileReading shows a line on a terminal if the work takes long.
func whileReading(call *command.Call) (done func()) {
	shown := make(chan struct{})
	timer := time.AfterFunc(300*time.Millisecond, func() {
		call.Terminal.Status("Reading the files")
		close(shown)
	})
	return func() {
		if !timer.Stop() {
			<-shown
			call.Terminal.Status("")
		}
	}
}

func runAt(ctx context.Context, call *command.Call) error {
	if err := call.DataFiles().Refresh(ctx); err != nil {
		return err
	}
	if call.HasArg(0) {
		return moveInFiles(ctx, call)
	}
	return showCoverage(ctx, call)
}

func moveInFiles(ctx context.Context, call *command.Call) error {
	reader := call.DataFiles()
	done := whileReading(call)
	moment, err := command.MoveTo(ctx, reader, strings.Join(call.Args(), " "))
	done()
	if err != nil {
		return err
	}
	err = call.Out.SummaryToStderr(positionOf(moment))
	if !moment.Asked.IsZero() {
		call.Out.InfoToStderr(output.Faint, "That is the last transaction up to "+command.SpellTime(moment.Asked)+".")
		moment.Asked = time.Time{}
	}
	command.WarnOfMoment(call.Out, moment)
	if moment.Incomplete {
		warnOfProblems(call, reader.Problems())
	}
	return err
}

func showCoverage(ctx context.Context, call *command.Call) error {
	reader := call.DataFiles()
	done := whileReading(call)
	_, _ = reader.Read(ctx, znode.ReadStat, zpath.Root) // loads the tree, if the files give any
	coverage, err := reader.Coverage(ctx)
	done()
	if err != nil {
		return err
	}
	var record filePosition
	moment, loaded := reader.Moment()
	if loaded {
		record = positionOf(moment)
	}
	record.coverageRecord = new(coverageOf(coverage))
	err = call.Out.ToStdout(record)
	warnOfProblems(call, coverage.Problems)
	if moment.Unchecked {
		command.WarnOfMoment(call.Out, moment)
	} else if moment.Tail {
		call.Out.InfoToStderr(output.Faint, command.UncommittedTail)
	}
	return err
}

func warnOfProblems(call *command.Call, problems []datadir.Problem) {
	for _, problem := range problems {
		call.Out.WarnToStderr(problem.Message)
	}
}

type momentRecord struct {
	Zxid datadir.Zxid `json:"zxid"`
	Time output.Time  `json:"time,omitzero"`
}

func momentOf(m datadir.Moment) momentRecord { return momentRecord{m.Zxid, output.Time{Time: m.Time}} }

func (m momentRecord) String() string {
	return datadir.Moment{Zxid: m.Zxid, Time: m.Time.Time}.String()
}

type spanRecord struct {
	From momentRecord `json:"from"`
	To   momentRecord `json:"to"`
}

type coverageRecord struct {
	Covers       []spanRecord `json:"covers"`
	Logged       []spanRecord `json:"logged"`
	Snapshots    int          `json:"snapshots"`
	Logs         int          `json:"logs"`
	Transactions int          `json:"transactions"`
	Digests      bool         `json:"digests"`
}

func coverageOf(c datadir.Coverage) coverageRecord {
	convert := func(spans []datadir.Span) []spanRecord {
		records := []spanRecord{}
		for _, span := range spans {
			records = append(records, spanRecord{momentOf(span.First), momentOf(span.Last)})
		}
		return records
	}
	return coverageRecord{convert(c.Exact), convert(c.Logged), c.Snapshots, c.Logs, c.Transactions, c.Digests}
}

func (c coverageRecord) addTo(facts *factList) {
	add := func(name string, spans []spanRecord) {
		for _, span := range spans {
			facts.add(name+" from", span.From.String())
			facts.add(name+" to", span.To.String())
		}
		if len(spans) == 0 {
			facts.add(name, "none")
		}
	}
	add("tree", c.Covers)
	add("log", c.Logged)
	facts.add("files", output.Count(c.Snapshots, "snapshot", "snapshots")+", "+output.Count(c.Logs, "log", "logs")+", "+
		output.Count(c.Transactions, "transaction", "transactions"))
}

// filePosition is where the shell is, and without a move also what the files cover.
type filePosition struct {
	*momentRecord
	Checked bool `json:"checked"`
	Fuzzy   bool `json:"fuzzy,omitempty"`
	*coverageRecord

	moment datadir.Moment
}

func positionOf(m datadir.Moment) filePosition {
	return filePosition{momentRecord: new(momentOf(m)), Checked: m.Checked, Fuzzy: m.Fuzzy, moment: m}
}

func (p filePosition) Render(page *output.Page) {
	if p.coverageRecord == nil {
		page.Line("At " + p.momentRecord.String())
		return
	}
	var facts factList
	if p.momentRecord != nil {
		facts.add("at", p.momentRecord.String())
		switch {
		case p.Fuzzy:
			facts.add("digest", "not checked: this is a fuzzy snapshot")
		case p.Checked:
			facts.add("digest", "matches the server's")
		case p.moment.Unchecked:
			facts.add("digest", "not checked: the files were opened with --unchecked")
		case p.moment.ForeignDigests:
			facts.add("digest", "not checked: "+command.ForeignDigests)
		default:
			facts.add("digest", "not checked: the files have none for this moment")
		}
	}
	p.addTo(&facts)
	page.Table(nil, facts)
}
