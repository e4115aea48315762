package tree

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"unicode/utf8"

	"zksh/internal/acl"
)

const (
	formatName    = "zksh-export"
	formatVersion = 1
	// exportChunk is how many bytes of whole lines are written at a time.
	exportChunk = 64 << 10
)

type header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Root    string `json:"root"`
	ACLs    bool   `json:"acls"`
}

type trailer struct {
	End *Census `json:"end"`
}

// Export writes a subtree, at the detail Values or ACLs, in the format of docs/export-format.md.
// After an error the output has no trailer.
func (j Job) Export(ctx context.Context, scope Scope, out io.Writer) (Census, error) {
	lines := appendLine(nil, header{formatName, formatVersion, scope.Root, scope.Detail == ACLs})
	census, err := j.capture(ctx, scope, func(string) {}, func(node *Node) (err error) {
		if lines = appendNode(lines, node); len(lines) >= exportChunk {
			_, err = out.Write(lines)
			lines = lines[:0]
		}
		return err
	})
	if err == nil {
		_, err = out.Write(appendLine(lines, trailer{&census}))
	}
	return census, err
}

func appendLine[Line header | trailer](lines []byte, line Line) []byte {
	text, _ := json.Marshal(line) // strings, numbers and booleans cannot fail
	return append(append(lines, text...), '\n')
}

// appendNode spells a line by hand, since encoding/json would take longer than the walk.
func appendNode(line []byte, node *Node) []byte {
	line = appendString(append(line, `{"path":`...), node.Path)
	switch {
	case node.Err != nil:
		return append(line, `,"unreadable":true}`+"\n"...)
	case node.Data == nil:
		line = append(line, `,"data":null`...)
	case isPlainText(node.Data):
		line = appendString(append(line, `,"data":`...), node.Data)
	default:
		line = base64.StdEncoding.AppendEncode(append(line, `,"data":"`...), node.Data)
		line = append(line, `","encoding":"base64"`...)
	}
	opening := `,"acl":[`
	for _, entry := range node.ACL {
		line = appendString(append(line, opening...), entry.Scheme+":"+entry.ID+":"+acl.Letters(entry.Perms))
		opening = ","
	}
	if len(node.ACL) > 0 {
		line = append(line, ']')
	}
	return append(line, "}\n"...)
}

// isPlainText reports whether a value is UTF-8 that survives editors, terminals and line-based tools.
func isPlainText(data []byte) bool {
	for i := 0; i < len(data); {
		if c := data[i]; ' ' <= c && c < 0x7f || c == '\n' || c == '\r' || c == '\t' {
			i++
			continue
		}
		r, size := utf8.DecodeRune(data[i:])
		if r < 0xa0 || r == utf8.RuneError || r == '\u2028' || r == '\u2029' {
			return false
		}
		i += size
	}
	return true
}

func appendString[Text string | []byte](line []byte, text Text) []byte {
	const hexDigits = "0123456789abcdef"
	line = append(line, '"')
	from := 0
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		line, from = append(append(line, text[from:i]...), '\\'), i+1
		switch c {
		case '"', '\\':
			line = append(line, c)
		case '\n':
			line = append(line, 'n')
		case '\r':
			line = append(line, 'r')
		case '\t':
			line = append(line, 't')
		default:
			line = append(line, 'u', '0', '0', hexDigits[c>>4], hexDigits[c&0xf])
		}
	}
	return append(append(line, text[from:]...), '"')
}
