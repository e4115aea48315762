package screen

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"zksh/internal/await"
	"zksh/internal/lock"
	"zksh/internal/output"
	"zksh/internal/syntax"
	"zksh/internal/value"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// diagnosisInterval paces the questions to the servers about the selected lock.
const diagnosisInterval = 5 * time.Second

type queueInput struct {
	// list is the node's own children, or its parent's if it is a contender.
	list      *childList
	contender bool
	retry     time.Time
}

type queueAnswer struct {
	lock.Queue
	tooLong bool
	err     error
}

func (d *details) updateQueue(s *source, path string) {
	n, reader := s.tree.node(path), s.reader
	input := queueInput{list: n.list}
	if parent := s.tree.nodes[zpath.Parent(path)]; parent != nil && lock.MayContend(zpath.Base(path)) && n.stat.EphemeralOwner != 0 {
		input = queueInput{list: parent.list, contender: true}
	}
	if last := d.queue.result; last.err != nil || last.Semaphore != "" { // a semaphore's contenders are in other folders
		input.retry = s.lastPoll
	}
	if input.list != nil && !reader.Lacks().Has(znode.Ephemerals) {
		d.queue.update(s, input, func(ctx context.Context, in queueInput) queueAnswer { return in.read(ctx, reader, path) })
	}

	queue := d.queue.result.Queue
	if !queue.Recognised() {
		return
	}
	servers := s.frame.call.LockServers()
	d.diagnosis.update(s, s.lastPoll.Truncate(diagnosisInterval), func(ctx context.Context, _ time.Time) lock.Diagnosis {
		if servers != nil {
			_ = await.Sleep(ctx, 500*time.Millisecond) // so that moving across many locks asks nothing
		}
		diagnosis, _ := lock.Explain(ctx, reader, servers, queue, "") // the queue's own read reports a failure
		return diagnosis
	})
}

func (in queueInput) read(ctx context.Context, reader znode.Reader, path string) (answer queueAnswer) {
	names := in.list.Natural
	switch {
	case len(names) > maxUnopenedList:
		answer.tooLong = slices.ContainsFunc(names[:maxUnopenedList], lock.IsContender)
	case in.contender:
		answer.Queue, answer.err = lock.InspectAround(ctx, reader, path)
	case lock.MayBeLock(names):
		answer.Queue, answer.err = lock.InspectOrEmpty(ctx, reader, path)
	}
	return answer
}

// judgedQueue returns the contenders, and their diagnosis unless one of them has left since.
func (d *details) judgedQueue() ([]lock.Contender, lock.Diagnosis) {
	diagnosis, now := d.diagnosis.result, d.queue.result.Contenders
	if len(diagnosis.Queues) == 0 {
		return now, lock.Diagnosis{}
	}
	then := diagnosis.Queues[0].Contenders
	sameNode := func(a, b lock.Contender) bool { return a.Node == b.Node && a.Stat == b.Stat }
	if len(now) < len(then) || !slices.EqualFunc(then, now[:len(then)], sameNode) {
		return now, lock.Diagnosis{}
	}
	return slices.Concat(then, now[len(then):]), diagnosis
}

func (b *browser) drawQueue(width int) []line {
	q := b.details.queue.result
	more := func(why string) []line {
		return text(output.Caution, why+": locks "+syntax.Quote(cmp.Or(q.Path, b.tree.selected))).Wrap(width)
	}
	heading := text(output.Strong, "Lock")
	switch {
	case q.err != nil:
		return append([]line{rule(heading, width)}, describeFailure(q.err).Wrap(width)...)
	case q.tooLong:
		return append([]line{rule(heading, width)}, more("The queue is too long to follow here")...)
	case !q.Recognised():
		return nil
	}
	contenders, diagnosis := b.details.judgedQueue()
	var rows []line
	doubts := q.Mixed || q.Overflowed || len(q.BlockingStrays) > 0
	waiting := 0
	for _, c := range contenders {
		doubts = doubts || c.Doubt != lock.NoDoubt
		if !c.Holder {
			waiting++
		}
		if b.zoomed || len(rows) <= sectionRows {
			rows = append(rows, b.drawContender(c, width))
		}
	}
	rows = b.shorten(rows, len(contenders))
	if doubts {
		rows = append(rows, more("This queue has a problem; see")...)
	}
	rows = append(rows, b.drawDiagnosis(diagnosis, width)...)
	heading = heading.Add(output.Faint, " "+string(q.Recipes()[0])+", "+strconv.Itoa(waiting)+" waiting")
	return append([]line{rule(heading, width)}, rows...)
}

// drawDiagnosis has room for only the first finding, unless the details fill the screen.
func (b *browser) drawDiagnosis(diagnosis lock.Diagnosis, width int) []line {
	var rows []line
	for i, finding := range diagnosis.Findings {
		if i > 0 && !b.zoomed {
			break
		}
		rows = append(rows, text(output.Caution, finding.Message).Wrap(width)...)
		rows = append(rows, text(output.Faint, "Next: ").Add(output.Normal, finding.Next).Wrap(width)...)
	}
	if diagnosis.Unknown != "" {
		rows = append(rows, text(output.Faint, diagnosis.Unknown).Wrap(width)...)
	}
	return rows
}

func (b *browser) drawContender(c lock.Contender, width int) line {
	role := text(output.Normal, "waiter")
	if c.Doubt != lock.NoDoubt {
		role = text(output.Caution, "holder?")
	} else if c.Holder {
		role = text(output.Good, "holder")
	}
	row := output.Spaces(2)
	if c.Node == b.tree.selected {
		row = text(output.Strong, "> ")
	}
	row = row.Join(role.Fit(len("holder? ")))
	if c.Unreadable {
		return row.Add(output.Faint, "(unreadable)")
	}
	age := text(output.Faint, output.Age(b.source.now().Sub(c.Queued())))
	row = row.Join(age.AlignRight(len("59m59s")), output.Spaces(1))
	if c.Kind != lock.Mutex {
		row = row.Add(output.Normal, string(c.Kind)+" ")
	}
	who := output.Hex(c.Session()).String()
	switch c.Session() {
	case 0:
		who = "persistent"
	case b.source.frame.call.Session().Status().ID:
		who = "(ours)"
	}
	if len(c.Data) == 0 || width >= narrowWidth || who == "(ours)" {
		row = row.Add(output.Faint, who+" ")
	}
	if summary := c.Summary(); summary != "" || value.IsText(c.Data) {
		return row.Add(output.Normal, cmp.Or(summary, string(c.Data[:min(len(c.Data), 4*width)]))).Clip(width)
	}
	return row.Add(output.Faint, value.Size(len(c.Data)))
}
