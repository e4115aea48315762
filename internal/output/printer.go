package output

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"strings"
	"sync"
	"time"

	"zksh/internal/value"
)

// Stream is stdout, stderr, or what stands in for one. Its Writer must be safe for concurrent use.
type Stream struct {
	Writer   io.Writer
	Terminal bool
	// PipeForm gives a terminal the text that a pipe would get, with control characters still escaped.
	PipeForm bool
	Color    bool
	// Width returns the terminal's current width. It is nil for anything else.
	Width func() int
	// IsCommand, which may be nil, knows the names of commands, so that a message is not wrapped inside one.
	IsCommand func(name string) bool
	// Copy, if set on a terminal, is also given what is printed, as lines for a full screen.
	Copy func([]Line)
}

const defaultWidth = 80

// Columns is the width to lay text out for.
func (s Stream) Columns() int {
	if s.Width == nil {
		return defaultWidth
	}
	return cmp.Or(max(s.Width(), 0), defaultWidth)
}

// Readable reports whether the stream gets the form for people.
func (s Stream) Readable() bool { return s.Terminal && !s.PipeForm }

func (s Stream) page() *Page {
	return &Page{Terminal: s.Readable(), escape: s.Terminal, color: s.Color, Width: s.Columns(), isCommand: s.IsCommand, keepSpans: s.Copy != nil}
}

func (s Stream) print(page *Page) error {
	if page.text.Len() == 0 {
		return nil
	}
	if s.Copy != nil {
		s.Copy(page.lines())
	}
	_, err := s.Writer.Write(page.text.Bytes())
	return err
}

// Lines returns a record as a terminal of that width would show it.
func Lines(record Record, width int) []Line {
	page := &Page{Terminal: true, Width: width, escape: true, color: true, keepSpans: true}
	record.Render(page)
	return page.lines()
}

// Printer sends results to stdout and everything else to stderr. Each call is one write.
type Printer struct {
	Stdout, Stderr Stream
	JSON           bool
	// Now is the moment that ages count back from, if that is not the present.
	Now time.Time
	// Unchecked marks each result in JSON as one from data files that were opened with --unchecked.
	Unchecked bool
}

// Readable reports whether results are shown in the form for people.
func (p Printer) Readable() bool { return p.Stdout.Readable() && !p.JSON }

// ToStdout prints a result.
func (p Printer) ToStdout(record Record) error { return write(p, p.Stdout, []Record{record}) }

// AllToStdout prints many results with one write.
func AllToStdout[R Record](p Printer, records []R) error { return write(p, p.Stdout, records) }

// Table is a list of records that can also render itself as a whole.
type Table[R Record] interface {
	~[]R
	Record
}

// TableToStdout shows people the table as a whole. A pipe and JSON get its rows, each as a record.
func TableToStdout[T Table[R], R Record](p Printer, table T) error {
	if p.Readable() {
		return p.ToStdout(table)
	}
	return write(p, p.Stdout, table)
}

// SummaryToStderr prints a record whose text belongs on stderr, as zkCli's "Created" does.
// As JSON it is a result like any other.
func (p Printer) SummaryToStderr(record Record) error {
	if p.JSON {
		return p.ToStdout(record)
	}
	p.ToStderr(record)
	return nil
}

// ToStderr prints a record on stderr. If that fails there is nowhere left to say so.
func (p Printer) ToStderr(record Record) {
	p.Unchecked = false // it is no result
	_ = write(p, p.Stderr, []Record{record})
}

// InfoToStderr prints a message for the operator on stderr.
func (p Printer) InfoToStderr(style Style, message string) {
	p.ToStderr(Notice{Kind: "info", Message: message, Style: style})
}

// WarnToStderr prints a warning on stderr.
func (p Printer) WarnToStderr(message string) {
	p.ToStderr(Notice{Kind: "warning", Message: message, Style: Caution})
}

var pageMemory = sync.Pool{New: func() any { return new([]byte) }}

func write[R Record](p Printer, stream Stream, records []R) error {
	page := stream.page()
	page.now = p.Now
	// A long listing prints many pages, and fresh memory for each would cost more than filling it.
	room := pageMemory.Get().(*[]byte)
	page.text = *bytes.NewBuffer((*room)[:0])
	defer func() {
		*room = page.text.Bytes()
		pageMemory.Put(room)
	}()
	for _, record := range records {
		if !p.JSON {
			record.Render(page)
		} else if err := page.encode(record, p.Unchecked); err != nil {
			return err
		}
	}
	return stream.print(page)
}

func (p *Page) encode(record Record, unchecked bool) error {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(record); err != nil {
		return err
	}
	text := line.String()
	// A record of doctor begins with that key if it is about a check that was not made.
	if unchecked && !strings.HasPrefix(text, `{"unchecked":`) {
		text = strings.Replace(text, "}\n", `,"unchecked":true}`+"\n", 1)
	}
	if p.escape {
		// JSON allows C1 controls and bidi overrides unescaped.
		p.add(Normal, value.EscapeJSON(text))
	} else {
		p.text.WriteString(text)
	}
	return nil
}

// Notice is a message on stderr that is no error.
type Notice struct {
	// Kind is info, warning, or the name of a state such as suspended.
	Kind    string `json:"notice"`
	Message string `json:"message"`
	Style   Style  `json:"-"`
	// Time is set for what happened by itself, since that may be read much later.
	Time Time `json:"time,omitzero"`
}

// Event is the notice of what has just happened.
func Event(kind string, style Style, message string) Notice {
	return Notice{Kind: kind, Message: message, Style: style, Time: Time{time.Now()}}
}

func (n Notice) Render(page *Page) {
	if n.Time.IsZero() {
		page.Message(n.Style, n.Message)
	} else {
		page.Message(n.Style, n.Time.Format(time.TimeOnly)+" "+n.Message)
	}
}
