package commands

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/mattn/go-runewidth"

	"zksh/internal/acl"
	"zksh/internal/command"
	"zksh/internal/datadir"
	"zksh/internal/output"
	"zksh/internal/syntax"
	"zksh/internal/value"
	"zksh/internal/znode"
)

// listChanges prints the changes that are new, a page at a time.
func listChanges(ctx context.Context, call *command.Call, changes *datadir.Changes) (within datadir.Range, found bool, err error) {
	const perRecord = 100
	work := &treeWork{call: call}
	patch := call.Has("p")
	last := &loggedChange{}
	within, err = changes.Read(ctx, func(change *datadir.Change) error {
		record := &loggedChange{Change: *change, time: last.time, patch: patch, first: change.Zxid != last.Zxid}
		if !change.Time.Equal(last.Time) {
			record.time = output.Time{Time: change.Time}.String()
		}
		last = record
		size := perRecord + len(change.Data) + len(change.Old)
		if call.Out.JSON {
			return work.emit(record.json(), size)
		}
		record.Data = bytes.Clone(change.Data) // it is printed later
		return work.emit(record, size)
	})
	printErr := work.print()
	return within, last.Zxid != 0, cmp.Or(err, printErr)
}

// loggedChange is a record of log.
type loggedChange struct {
	datadir.Change
	time  string
	patch bool
	// first marks the first change that is shown of its transaction.
	first bool
}

// kind is empty for a persistent node, and for any change but a create.
func (c *loggedChange) kind() string {
	if c.Ephemeral {
		return "ephemeral"
	}
	return kindOf(znode.Node{Kind: c.Kind}).Kind
}

// changeJSON is a loggedChange for --json. A value that does not apply has no key, and a null one is null.
type changeJSON struct {
	Zxid        string          `json:"zxid"`
	Time        string          `json:"time"`
	Session     string          `json:"session"`
	Op          datadir.Op      `json:"op"`
	Path        string          `json:"path"`
	Version     *int32          `json:"version,omitempty"`
	Data        **string        `json:"data,omitempty"`
	Old         **string        `json:"old,omitempty"`
	Encoding    output.Encoding `json:"encoding,omitempty"`
	ACL         string          `json:"acl,omitempty"`
	OldACL      string          `json:"oldAcl,omitempty"`
	Kind        string          `json:"kind,omitempty"`
	TTL         int64           `json:"ttlMs,omitempty"`
	Cause       datadir.Cause   `json:"cause,omitempty"`
	Client      string          `json:"client,omitempty"`
	User        string          `json:"user,omitempty"`
	Unconfirmed bool            `json:"unconfirmed,omitempty"`
}

func (*changeJSON) Render(*output.Page) {}

func (c *loggedChange) json() *changeJSON {
	record := &changeJSON{
		Zxid: c.Zxid.String(), Time: c.time, Session: output.Hex(c.Session).String(), Op: c.Op, Path: c.Path,
		ACL: acl.Format(c.ACL), OldACL: acl.Format(c.OldACL), Kind: c.kind(), TTL: c.TTL.Milliseconds(),
		Cause: c.Cause, Client: c.Client, User: c.User, Unconfirmed: c.Unconfirmed,
	}
	if c.Op != datadir.Delete {
		record.Version = new(c.Version)
	}
	if c.Op.HasData() || c.HasOld {
		record.Encoding = output.EncodingFor(c.Data, c.Old)
	}
	if c.Op.HasData() {
		record.Data = new(record.Encoding.Encode(c.Data))
	}
	if c.HasOld {
		record.Old = new(record.Encoding.Encode(c.Old))
	}
	return record
}

func (c *loggedChange) Render(page *output.Page) {
	if page.Terminal {
		c.renderForPeople(page)
	} else {
		c.renderLine(page)
	}
	if c.patch {
		c.renderPatch(page)
	}
}

// renderLine is one line with key=value pairs, as a watch prints into a pipe.
func (c *loggedChange) renderLine(page *output.Page) {
	line := make([]byte, 0, 160+len(c.Path)+len(c.Data))
	word := func(key, text string) {
		if text != "" {
			line = append(append(append(line, ' '), key...), text...)
		}
	}
	line = append(line, c.Zxid.String()...)
	word("", c.time)
	word("", output.Hex(c.Session).String())
	word("", string(c.Op))
	word("", syntax.Quote(c.Path))
	if c.Op != datadir.Delete {
		word("version=", strconv.Itoa(int(c.Version)))
	}
	word("kind=", c.kind())
	if c.TTL != 0 {
		word("ttl=", c.TTL.String())
	}
	word("cause=", string(c.Cause))
	if c.Unconfirmed {
		word("unconfirmed=", "true")
	}
	for _, field := range [...]struct{ key, text string }{{"client=", c.Client}, {"user=", c.User}, {"acl=", c.notableACL()}} {
		if field.text != "" {
			word(field.key, syntax.Quote(field.text))
		}
	}
	if c.Op.HasData() && c.Data == nil {
		word("data=", "null")
	} else if c.Op.HasData() {
		line = appendQuoted(append(line, " data="...), c.Data)
	}
	page.Bytes(line).End()
}

// appendQuoted is strconv.AppendQuote, which would take a fifth of the time of log, with a shortcut for ASCII.
func appendQuoted(line, data []byte) []byte {
	quoted := append(line, '"')
	for _, c := range data {
		if c < ' ' || c > '~' {
			return strconv.AppendQuote(line, string(data))
		} else if c == '"' || c == '\\' {
			quoted = append(quoted, '\\')
		}
		quoted = append(quoted, c)
	}
	return append(quoted, '"')
}

// notableACL leaves out the open list of a new node.
func (c *loggedChange) notableACL() string {
	if c.Op == datadir.Create && len(c.ACL) == 1 && c.ACL[0] == znode.OpenACL()[0] {
		return ""
	}
	return acl.Format(c.ACL)
}

var opStyles = map[datadir.Op]output.Style{datadir.Create: output.Good, datadir.Delete: output.Bad}

func (c *loggedChange) renderForPeople(page *output.Page) {
	if c.first {
		page.Put(output.Caution, c.Zxid.String()).Put(output.Normal, c.Time.Format(" 2006-01-02 15:04:05.000 "))
		switch c.Cause {
		case datadir.Server:
			page.Put(output.Faint, "by the server")
		case datadir.SessionEnd:
			page.Put(output.Faint, "end of session "+output.Hex(c.Session).String())
		default:
			page.Put(output.Faint, "session "+output.Hex(c.Session).String())
		}
		for _, text := range []string{c.Client, c.User} {
			if text != "" {
				page.Put(output.Accent, " "+text)
			}
		}
		if c.Unconfirmed {
			page.Put(output.Bad, " (perhaps uncommitted)")
		}
		page.End()
	}
	op := fmt.Sprintf("  %-6s ", c.Op)
	remark := ""
	if c.Op == datadir.Set || c.Op == datadir.Reconfig {
		remark = fmt.Sprint(" v", c.Version)
	} else if c.Ephemeral {
		remark = " (ephemeral)"
	} else if c.Kind != znode.Plain {
		remark = " (" + kindOf(znode.Node{Kind: c.Kind, TTL: c.TTL}).String() + ")"
	}
	if list := c.notableACL(); list != "" && !c.patch {
		remark += " " + list
	}
	page.Put(opStyles[c.Op], op).Put(output.Strong, c.Path).Put(output.Faint, remark)
	if len(c.Data) > 0 && !c.patch {
		const leastRoom = 20
		room := page.Width - runewidth.StringWidth(op+c.Path+remark) - 2
		page.Put(output.Normal, " "+page.Brief(c.Data, max(room, leastRoom)))
	}
	page.End()
}

func (c *loggedChange) renderPatch(page *output.Page) {
	var changes []value.Change
	note := func(text string) { changes = append(changes, value.Change{Op: value.Hunk, Text: text}) }
	switch {
	case c.Op == datadir.Create:
		changes = value.DiffWhole(value.Added, c.Data)
	case c.Op == datadir.SetACL && c.OldACL != nil:
		changes = []value.Change{{Op: value.Removed, Text: value.Escape("ACL " + acl.Format(c.OldACL))}}
	case c.Op == datadir.SetACL:
		note("the files lack the old ACL")
	case !c.HasOld:
		note("the files lack the old value")
		changes = append(changes, value.DiffWhole(value.Added, c.Data)...)
	case c.Op == datadir.Delete:
		changes = value.DiffWhole(value.Removed, c.Old)
	case value.Same(c.Old, c.Data):
		note("same value")
	default:
		changes = value.Diff(c.Old, c.Data)
	}
	if list := c.notableACL(); list != "" {
		changes = append(changes, value.Change{Op: value.Added, Text: value.Escape("ACL " + list)})
	}
	page.Diff(changes, diffIndent, 0)
}
