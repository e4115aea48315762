package watchview

import (
	"strconv"
	"strings"

	"zksh/internal/output"
	"zksh/internal/syntax"
	"zksh/internal/watch"
)

// record is an event for programs: a JSON object, or one line of key=value pairs.
// A value that was not read has no key, and a null one is null.
type record struct {
	Event      string          `json:"event"`
	Time       output.Time     `json:"time"`
	Path       string          `json:"path"`
	Watch      int             `json:"watch"`
	Key        string          `json:"key,omitempty"`
	Missing    string          `json:"missing,omitempty"`
	Exists     *bool           `json:"exists,omitempty"`
	Unreadable bool            `json:"unreadable,omitempty"`
	Version    *int32          `json:"version,omitempty"`
	Data       **string        `json:"data,omitempty"`
	Old        **string        `json:"old,omitempty"`
	Encoding   output.Encoding `json:"encoding,omitempty"`
	Skipped    *int            `json:"skipped,omitempty"`
	Children   []string        `json:"children,omitzero"`
	Added      []string        `json:"added,omitzero"`
	Removed    []string        `json:"removed,omitzero"`
	Missed     int             `json:"missed,omitempty"`

	data []byte
}

func newRecord(event watch.Event) record {
	r := record{Event: event.Type.String(), Time: output.Time{Time: event.Time}, Path: event.Path, Watch: event.Watch.ID, Missed: event.Missed}
	if event.Key != nil {
		r.Key, r.Missing = event.Watch.Key, event.Key.Missing
	}
	if event.Type == watch.Initial {
		r.Exists = &event.New.Exists
	}
	r.Unreadable = event.New != nil && event.New.Unreadable
	if event.Type.IsChange() && event.New.Readable() {
		r.Skipped = &event.Skipped
	}
	if event.Watch.Kind.HasData() && event.Type != watch.ChildrenChanged {
		r.addValues(event)
	}
	if event.Watch.Kind.HasChildren() && event.Type != watch.Changed && event.New.Readable() {
		r.Children = orEmpty(event.New.Children)
		if event.Type == watch.ChildrenChanged {
			r.Added, r.Removed = orEmpty(event.Added), orEmpty(event.Removed)
		}
	}
	return r
}

func (r *record) addValues(event watch.Event) {
	if event.New.Readable() {
		r.Version = &event.New.Stat.Version
	}
	if event.Watch.NamesOnly {
		return
	}
	if event.New.Readable() {
		r.data = event.New.Data
		r.Encoding = output.EncodingFor(r.data)
	}
	if event.Old.Readable() {
		r.Encoding = output.EncodingFor(r.data, event.Old.Data)
		r.Old = new(r.Encoding.Encode(event.Old.Data))
	}
	if event.New.Readable() {
		r.Data = new(r.Encoding.Encode(r.data))
	}
}

func orEmpty(names []string) []string {
	if names == nil {
		return []string{}
	}
	return names
}

func (r record) Render(page *output.Page) {
	fields := []string{r.Time.String(), r.Event, syntax.Quote(r.Path)}
	if r.Exists != nil && !*r.Exists {
		fields = append(fields, "exists=false")
	}
	if r.Unreadable {
		fields = append(fields, "unreadable=true")
	}
	if r.Version != nil {
		fields = append(fields, "version="+strconv.Itoa(int(*r.Version)))
	}
	if r.Skipped != nil && *r.Skipped > 0 {
		fields = append(fields, "skipped="+strconv.Itoa(*r.Skipped))
	}
	if r.Missed > 0 {
		fields = append(fields, "missed="+strconv.Itoa(r.Missed))
	}
	if r.Added != nil {
		fields = append(fields, "added="+quoteAll(r.Added), "removed="+quoteAll(r.Removed))
	} else if r.Children != nil {
		fields = append(fields, "children="+quoteAll(r.Children))
	}
	if r.Missing != "" {
		fields = append(fields, "missing="+strconv.Quote(r.Missing))
	}
	if r.Data != nil {
		fields = append(fields, "data="+quoteValue(r.data))
	}
	page.Line(strings.Join(fields, " "))
}

func quoteValue(data []byte) string {
	if data == nil {
		return "null"
	}
	return strconv.Quote(string(data))
}

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return "[" + strings.Join(quoted, ",") + "]"
}
