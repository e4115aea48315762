package commands

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"zksh/internal/lock"
	"zksh/internal/output"
	"zksh/internal/value"
	"zksh/internal/zpath"
)

// fullDataWidth is for data that matters more than the table's shape, such as Hive's query.
const fullDataWidth = 200

// queueViewer holds what the records of queues need besides the queues.
type queueViewer struct {
	// ownSession is 0 on files.
	ownSession int64
	// related means that the queues were searched for cycles and chains.
	related bool
	// timed means that each queue is one of a series, and so has a heading with its time.
	timed bool
}

type contenderRecord struct {
	Path   string      `json:"path"`
	Node   string      `json:"node"`
	Holder bool        `json:"holder"`
	Kind   lock.Kind   `json:"kind"`
	Recipe lock.Recipe `json:"recipe"`
	// Session and Since are nil for a node that we may not read.
	Session  *output.Hex     `json:"session"`
	Since    *output.Time    `json:"since"`
	Data     *string         `json:"data"`
	Encoding output.Encoding `json:"encoding"`

	Granted   *output.Time `json:"granted"`
	Ours      bool         `json:"ours"`
	Connected lock.Answer  `json:"connected"`
	Abandoned lock.Answer  `json:"abandoned"`
	Deadlock  []string     `json:"deadlock"`
	Blocks    *int         `json:"blocks"`

	Client  string `json:"client,omitempty"`
	Unsure  bool   `json:"unsure,omitempty"`
	Summary string `json:"summary,omitempty"`

	data         []byte
	queued, held string
}

func (v queueViewer) record(q lock.Queue, c lock.Contender) contenderRecord {
	encoding := output.EncodingFor(c.Data)
	record := contenderRecord{
		Path: q.Path, Node: c.Name, Holder: c.Holder, Unsure: c.Doubt != lock.NoDoubt, Kind: c.Kind, Recipe: c.Recipe,
		Data: encoding.Encode(c.Data), Encoding: encoding, Client: c.Client, Summary: c.Summary(),
		Ours: c.Session() != 0 && c.Session() == v.ownSession, Connected: c.Connected, Abandoned: c.Abandoned,
		data: c.Data, queued: "?", held: "?",
	}
	if !c.Unreadable {
		record.Session, record.Since = new(output.Hex(c.Session())), timeIfKnown(c.Queued())
		record.queued = output.Age(q.Time.Sub(c.Queued()))
	}
	if !c.Granted.IsZero() {
		record.Granted, record.held = timeIfKnown(c.Granted), output.Age(q.Time.Sub(c.Granted))
	}
	if v.related && c.Session() != 0 {
		record.Deadlock, record.Blocks = c.Deadlock, new(c.Blocks)
		if c.Deadlock == nil {
			record.Deadlock = []string{}
		}
	}
	return record
}

func timeIfKnown(t time.Time) *output.Time {
	if t.IsZero() {
		return nil
	}
	return &output.Time{Time: t}
}

func (c contenderRecord) role() output.Cell {
	switch {
	case c.Unsure:
		return output.Cell{Text: "holder?", Style: output.Caution}
	case c.Holder:
		return output.Cell{Text: "holder", Style: output.Good}
	}
	return output.Cell{Text: "waiter"}
}

func (c contenderRecord) owner() output.Cell {
	switch {
	case c.Session == nil:
		return output.Cell{Text: "?"}
	case *c.Session == 0:
		return output.Cell{Text: "persistent", Style: output.Caution} // no expiry will ever remove it
	}
	return output.Cell{Text: c.Session.String()}
}

func (c contenderRecord) client() output.Cell {
	if c.Connected == lock.No {
		return output.Cell{Text: "gone", Style: output.Bad}
	}
	return output.Cell{Text: cmp.Or(c.Client, "-")}
}

func (c contenderRecord) briefData(width int) string {
	if c.Session == nil {
		return "(unreadable)"
	}
	if c.Summary != "" {
		return value.Brief([]byte(c.Summary), fullDataWidth)
	}
	return value.Brief(c.data, width)
}

// knownByName reports the recipes in which a node's name says more than its kind.
func (c contenderRecord) knownByName() bool {
	return c.Recipe == lock.Unknown || c.Recipe == lock.Election
}

// Render is the form for a pipe.
func (c contenderRecord) Render(page *output.Page) {
	page.Row(c.Path, c.Node, c.role().Text, string(c.Kind), string(c.Recipe), c.queued, c.owner().Text, cmp.Or(c.Client, "-"), string(c.data))
}

// queueView is one lock. As JSON it is only the heading, which -W puts before the contenders.
type queueView struct {
	Event   string      `json:"event"`
	Time    output.Time `json:"time"`
	Path    string      `json:"path"`
	Holders int         `json:"holders"`
	Waiters int         `json:"waiters"`
	// Message says what has happened since the last report.
	Message string `json:"message,omitempty"`

	queue      lock.Queue
	contenders []contenderRecord
	// spaced puts an empty line above it on a terminal.
	spaced bool
}

func (v queueViewer) view(q lock.Queue) queueView {
	view := queueView{Event: "queue", Path: q.Path, Holders: len(q.Holders()), Waiters: len(q.Waiters()), queue: q}
	if v.timed {
		view.Time.Time = q.Time
	}
	for _, contender := range q.Contenders {
		view.contenders = append(view.contenders, v.record(q, contender))
	}
	return view
}

// show prints the queue, and its warnings below it.
func (v queueView) show(out output.Printer) error {
	var records []output.Record
	if out.Readable() || !v.Time.IsZero() {
		records = append(records, v)
	}
	if !out.Readable() {
		for _, contender := range v.contenders {
			records = append(records, contender)
		}
	}
	if err := output.AllToStdout(out, records); err != nil {
		return err
	}
	for _, warning := range queueWarnings(v.queue) {
		out.WarnToStderr(warning)
	}
	if out.Readable() && slices.Contains(v.queue.Recipes(), lock.Election) {
		out.InfoToStderr(output.Faint, "zksh knows these nodes only by their numbers, and takes the lowest to lead.")
	}
	return nil
}

var doubtExplanations = map[lock.Doubt]string{
	lock.LaterStray:        `"holder?" is older than the stray, and holds only if its turn had come by then.`,
	lock.OtherRecipeAhead:  `"holder?" may be waiting for the other recipe's node, as kazoo does with extra_lock_patterns.`,
	lock.UnknownLayout:     `"holder?" follows no known recipe: zksh cannot tell whether it holds a lock.`,
	lock.InParentQueue:     `"holder?" is named like a member of a queue. Run locks on its parent to see whether it holds.`,
	lock.BehindKazooReader: `"holder?" holds if it is kazoo's Lock, and waits for the readers if it is a WriteLock.`,
	lock.UnderOwnWriteLock: `"holder?" holds if it is the writer's own read lock, and waits if it is another thread's.`,
}

// queueWarnings says what is odd about a queue.
func queueWarnings(q lock.Queue) []string {
	var warnings []string
	if len(q.BlockingStrays) > 0 {
		warnings = append(warnings, strayWarning(q))
	}
	for _, c := range q.Contenders {
		if explanation := doubtExplanations[c.Doubt]; explanation != "" && !slices.Contains(warnings, explanation) {
			warnings = append(warnings, explanation)
		}
	}
	if q.Mixed {
		warnings = append(warnings, "The recipes at "+q.Path+" do not all see each other, so each may believe that it holds the lock.")
	}
	if q.Overflowed {
		warnings = append(warnings, "The sequence counter of "+q.Path+" has overflowed, so its recipe may let several in at once.")
	}
	return warnings
}

func strayWarning(q lock.Queue) string {
	message := "The stray child " + value.Escape(zpath.Child(q.Path, q.BlockingStrays[0])) + " blocks the queue until it is deleted."
	if count := len(q.BlockingStrays); count > 1 {
		message += fmt.Sprintf(" It is one of %d.", count)
	}
	return message
}

func (v queueView) Render(page *output.Page) {
	if v.spaced {
		page.End()
	}
	if !v.Time.IsZero() {
		page.Put(output.Faint, v.Time.Format(clockWithMillis)+" ")
	}
	page.Put(output.Accent, v.Path).Put(output.Normal, ": ")
	switch {
	case len(v.contenders) == 0 && v.queue.Nested:
		page.Line("no contenders at this level")
	case len(v.contenders) == 0:
		page.Line("no holder, nobody waiting")
	case !page.Terminal:
		page.Line(v.counts())
	case v.any(func(c contenderRecord) bool { return c.Ours }):
		page.Put(output.Normal, v.counts()).Put(output.Faint, " (* is ours)").End()
		v.renderTable(page)
	default:
		page.Line(v.counts())
		v.renderTable(page)
	}
}

const clockWithMillis = "15:04:05.000"

func (v queueView) any(is func(contenderRecord) bool) bool {
	return slices.ContainsFunc(v.contenders, is)
}

func (v queueView) counts() string {
	var recipes []string
	for _, recipe := range v.queue.Recipes() {
		recipes = append(recipes, string(recipe))
	}
	unsure := 0
	for _, c := range v.contenders {
		if c.Unsure {
			unsure++
		}
	}
	parts := []string{strings.Join(recipes, " and ")}
	if v.Holders > unsure || v.Holders == 0 {
		parts = append(parts, output.Count(v.Holders-unsure, "holder", "holders"))
	}
	if unsure > 0 {
		parts = append(parts, output.Count(unsure, "possible holder", "possible holders"))
	}
	if v.queue.Recognised() {
		parts = append(parts, output.Count(v.Waiters, "waiter", "waiters"))
	}
	return strings.Join(parts, ", ")
}

func (v queueView) renderTable(page *output.Page) {
	const leastData, otherColumns, roomForAll = 50, 76, 100
	mixed := len(v.queue.Recipes()) > 1
	kindHeading := "NODE"
	if v.any(func(c contenderRecord) bool { return !c.knownByName() }) {
		kindHeading = "KIND"
	}
	headings := []string{"#", "ROLE", kindHeading, "QUEUED", "HELD", "SESSION", "CLIENT", "DATA"}
	rows := make([][]output.Cell, len(v.contenders))
	for i, c := range v.contenders {
		rows[i] = c.row(i+1, mixed, max(page.Width-otherColumns, leastData))
	}
	hide := func(heading string) {
		at := slices.Index(headings, heading)
		headings = slices.Delete(headings, at, at+1)
		for i := range rows {
			rows[i] = slices.Delete(rows[i], at, at+1)
		}
	}
	kindsDiffer := mixed || v.any(func(c contenderRecord) bool { return c.Kind != lock.Mutex })
	if !kindsDiffer && page.Width < roomForAll {
		hide(kindHeading)
	}
	if !v.any(func(c contenderRecord) bool { return c.Granted != nil }) {
		hide("HELD")
	}
	if !v.any(func(c contenderRecord) bool { return c.client().Text != "-" }) {
		hide("CLIENT")
	}
	page.Table(headings, rows)
}

// row has a cell for every column. mixed means that the queue has several recipes.
func (c contenderRecord) row(number int, mixed bool, dataWidth int) []output.Cell {
	place := output.Cell{Text: strconv.Itoa(number), Right: true}
	if c.Ours {
		place.Text, place.Style = "*"+place.Text, output.Strong
	}
	role := c.role()
	if c.Abandoned == lock.Yes {
		role = output.Cell{Text: "abandoned", Style: output.Bad}
	}
	kind := string(c.Kind)
	if c.knownByName() {
		kind = c.Node
	} else if mixed {
		kind = string(c.Recipe) + " " + kind
	}
	held := "-"
	if c.Holder {
		held = c.held
	}
	// The data says who a contender is, so it gets a line of its own rather than be cut short.
	data := output.Cell{Text: c.briefData(dataWidth), Below: "    "}
	return []output.Cell{place, role, {Text: kind}, {Text: c.queued}, {Text: held}, c.owner(), c.client(), data}
}
