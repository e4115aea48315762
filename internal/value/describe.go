package value

import (
	"encoding/hex"
	"fmt"
	"strings"
)

// View is the readable form of a value.
type View struct {
	Text  string   `json:"text"`            // ends in a newline only if a Text value does
	Steps []string `json:"steps,omitempty"` // what was decoded, outermost first
	Kind  Kind     `json:"-"`
}

var stepNames = map[Kind]string{JSON: "JSON", Protobuf: "protobuf (no schema)", Java: "Java serialization"}

// Describe decodes data as far as it can be recognised.
func Describe(data []byte) View {
	d := Decode(data)
	c := d.content()
	view := View{Text: c.text(), Kind: c.kind}
	if d.Err != nil {
		view.Text = "(" + Escape(d.Err.Error()) + ")\n" + view.Text
	}
	if n, ok := c.number(); ok {
		view.Text = fmt.Sprintf("%s\nas a big-endian int%d: %d", strings.TrimSuffix(view.Text, "\n"), 8*len(c.data), n)
	}
	if d.Packing != None {
		view.Steps = append(view.Steps, d.Packing.String())
	}
	if d.Packing.Rest != "" {
		view.Steps = append(view.Steps, d.Packing.DescribeRest())
	}
	if c.hbase {
		view.Steps = append(view.Steps, "HBase header")
	}
	if name, named := stepNames[c.kind]; named {
		view.Steps = append(view.Steps, name)
	}
	return view
}

// Plain is the decoded value for a program: text and JSON exactly as they were before any
// compression, and other formats as Describe spells them.
func Plain(data []byte) []byte {
	if c := Decode(data).content(); c.kind == Null || c.isText() {
		return c.data
	}
	return []byte(Describe(data).Text)
}

// text spells out the content, escaped but for newlines and tabs.
func (c content) text() string {
	switch c.kind {
	case Null:
		return nullText
	case Empty:
		return emptyText
	case Text:
		return EscapeBlock(string(c.data))
	case JSON:
		document, _ := compactJSON(c.data)
		return EscapeBlock(indentJSON(document))
	case Protobuf:
		return formatProtobuf(c.data)
	case Java:
		return formatJava(c.data)
	}
	return hexDump(c.data)
}

func hexDump(data []byte) string { return strings.TrimSuffix(hex.Dump(data), "\n") }
