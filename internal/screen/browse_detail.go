package screen

import (
	"context"
	"slices"
	"strings"
	"time"

	"zksh/internal/lock"
	"zksh/internal/output"
	"zksh/internal/value"
	"zksh/internal/znode"
)

const (
	// maxValueRows bounds what is laid out of one value or diff.
	maxValueRows = 10_000
	// smallValue is the size up to which plain text is laid out on the event loop, so that it shows with the key.
	smallValue = 2 << 10
)

// derived is a result that is worked out beside the event loop, again whenever its input changes.
// One job runs at a time, so an input that keeps changing still gets results.
type derived[In comparable, Out any] struct {
	// result belongs to the input from. ready is false before the first.
	result Out
	from   In
	ready  bool
	// cancel is set while a job runs.
	cancel context.CancelFunc
}

func (d *derived[In, Out]) update(s *source, input In, work func(context.Context, In) Out) {
	if d.cancel != nil || d.ready && d.from == input {
		return
	}
	ctx, cancel := context.WithCancel(s.ctx)
	d.cancel = cancel
	s.frame.goWork(func(context.Context) {
		result := work(ctx, input)
		s.deliver(ctx, func() { d.set(input, result) })
	})
}

func (d *derived[In, Out]) set(input In, result Out) {
	d.reset()
	d.result = result
	d.from = input
	d.ready = true
}

func (d *derived[In, Out]) reset() {
	if d.cancel != nil {
		d.cancel()
	}
	*d = derived[In, Out]{}
}

// details is what is worked out for the selected node alone.
type details struct {
	path      string
	scroll    int
	layout    derived[layoutInput, valueLayout]
	acl       derived[aclInput, content]
	queue     derived[queueInput, queueAnswer]
	diagnosis derived[time.Time, lock.Diagnosis]

	// history is read from data files. pastChange is its last change, and pendingStep a key that waits for it.
	history     derived[string, nodeHistory]
	pastChange  derived[nodeHistory, *nodeChange]
	pendingStep func()
}

type layoutInput struct {
	content *content
	change  *nodeChange
	width   int
}

// valueLayout is a value and its last change, as rows.
type valueLayout struct {
	// steps says how the value was decoded.
	steps       []string
	value, diff []line
}

type aclInput struct {
	czxid    int64
	aversion int32
	// retry changes with each poll while the last read has failed.
	retry time.Time
}

func (d *details) reset(path string) {
	d.history.reset()
	d.forgetMoment()
	d.path = path
	d.scroll = 0
	d.pendingStep = nil
}

// forgetMoment drops what depends on the moment that data files show.
func (d *details) forgetMoment() {
	d.layout.reset()
	d.acl.reset()
	d.queue.reset()
	d.diagnosis.reset()
	d.pastChange.reset()
	if !d.history.ready {
		d.history.reset()
	}
}

// update starts the work that the selected node still needs.
func (d *details) update(s *source, width int) {
	path, reader := s.tree.selected, s.reader
	if path != d.path {
		d.reset(path)
	}
	n := s.tree.node(path)

	change := n.change
	if files := s.frame.call.DataFiles(); files != nil {
		d.updateHistory(s, files)
		change = d.pastChange.result
	}

	input := layoutInput{n.content, change, width}
	if input.isQuick() && input != d.layout.from {
		d.layout.set(input, layOut(s.ctx, input))
	} else if n.content != nil {
		d.layout.update(s, input, layOut)
	}

	if n.known() && !n.gone() && !reader.Lacks().Has(znode.ACLs) {
		input := aclInput{czxid: n.stat.Czxid, aversion: n.stat.Aversion}
		if znode.Unreachable(d.acl.result.err) {
			input.retry = s.lastPoll
		}
		d.acl.update(s, input, func(ctx context.Context, _ aclInput) content {
			node, err := reader.Read(ctx, znode.ReadACL, path)
			return content{node, err}
		})
	}

	d.updateQueue(s, path)
}

func (in layoutInput) isQuick() bool {
	small := func(c *content) bool { return c == nil || len(c.Data) <= smallValue && value.IsText(c.Data) }
	return in.content != nil && small(in.content) && (in.change == nil || small(in.change.before) && small(in.change.after))
}

func layOut(ctx context.Context, in layoutInput) (layout valueLayout) {
	if in.content.err == nil {
		view := value.Describe(in.content.Data)
		layout.steps = view.Steps
		for spans := range output.ValueLines(view) {
			layout.value = appendWrapped(layout.value, spans.WithoutTabs(), in.width)
			if len(layout.value) > maxValueRows || ctx.Err() != nil {
				break
			}
		}
	}
	if in.change != nil {
		for _, l := range in.change.lines() {
			layout.diff = appendWrapped(layout.diff, l, in.width)
		}
	}
	return layout
}

// appendWrapped stops one row past maxValueRows, with a row that says so.
func appendWrapped(rows []line, l line, width int) []line {
	if len(rows) > maxValueRows {
		return rows
	}
	l, _ = l.Split(width * (maxValueRows + 1 - len(rows)) * 2)
	rows = append(rows, wrapIndented(l, width)...)
	if len(rows) > maxValueRows {
		rows = append(rows[:maxValueRows], text(output.Caution, "… too long; get prints all of it"))
	}
	return rows
}

func (c *nodeChange) lines() []line {
	const briefWidth = 200
	lines := slices.Clone(c.notes)
	switch {
	case c.before == nil && c.after == nil:
		return lines
	case c.before == nil:
		return append(lines, text(output.Good, "+ "+value.Brief(c.after.Data, briefWidth)))
	case c.after == nil:
		return append(lines, text(output.Bad, "- "+value.Brief(c.before.Data, briefWidth)))
	case value.Same(c.before.Data, c.after.Data):
		return append(lines, text(output.Faint, "the same value was written"))
	}
	for _, spans := range output.DiffLines(value.Diff(c.before.Data, c.after.Data), 0) {
		lines = append(lines, spans.WithoutTabs())
	}
	return lines
}

// wrapIndented is wrap that indents the later rows of an indented line a little further.
func wrapIndented(l line, width int) []line {
	head, rest := l.Split(width)
	if rest == nil {
		return []line{l}
	}
	row := head.String()
	indent := min(len(row)-len(strings.TrimLeft(row, " +-")), width/2)
	margin, body := l.Split(indent)
	if indent > 0 {
		indent = min(indent+2, width/2)
	}
	rows := body.Wrap(width - indent)
	for i := range rows {
		rows[i] = margin.Join(rows[i])
		margin = output.Spaces(indent)
	}
	return rows
}
