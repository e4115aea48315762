package image

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"zksh/internal/acl"
	"zksh/internal/session"
	"zksh/internal/tree"
	"zksh/internal/value"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// maxLine leaves room for the largest value with every byte escaped.
const maxLine = 64 << 20

// FormatError says which line of an export is at fault.
type FormatError struct {
	Source string
	Line   int
	Err    error
}

func (e *FormatError) Error() string { return fmt.Sprintf("%s, line %d: %v", e.Source, e.Line, e.Err) }

// line is any line after the header.
type line struct {
	Path        *string         `json:"path"`
	Data        json.RawMessage `json:"data"`
	Encoding    string          `json:"encoding"`
	ACL         json.RawMessage `json:"acl"`
	Counter     *int32          `json:"counter"`
	DataVersion *int32          `json:"dataVersion"`
	Unreadable  bool            `json:"unreadable"`
	End         *Census         `json:"end"`
}

type parser struct {
	source string
	image  *Image
	ended  bool
	// children counts those of each of the image's nodes.
	children []int32
	// acls holds the index of each list by its text, since most nodes share a few.
	acls map[string]int32
}

// Parse reads and checks a whole export, which may be in gzip, into an image that the caller must close.
// source names the input in errors, and progress is told how many nodes have been read.
func Parse(ctx context.Context, source string, input io.Reader, progress func(nodes int)) (*Image, error) {
	p := parser{source: source, acls: map[string]int32{}}
	if err := p.readAll(ctx, input, progress); err != nil {
		if p.image != nil {
			p.image.Close()
		}
		return nil, err
	}
	return p.image, nil
}

func (p *parser) readAll(ctx context.Context, input io.Reader, progress func(int)) error {
	input, err := unpacked(input)
	if err != nil {
		return p.readError(1, err)
	}
	limited := &io.LimitedReader{R: transform.NewReader(input, unicode.BOMOverride(transform.Nop))}
	lines := bufio.NewReader(limited)
	for number := 1; ; number++ {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		limited.N = maxLine + int64(len("\r\n")) // a line may never end
		text, err := lines.ReadBytes('\n')
		switch {
		case err != nil && err != io.EOF:
			return p.readError(number, err)
		case len(bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r"))) > maxLine:
			return &FormatError{p.source, number, fmt.Errorf("the line is longer than the limit of %d MiB", maxLine>>20)}
		case len(bytes.TrimSpace(text)) > 0:
			if err := p.take(bytes.TrimSpace(text)); err != nil {
				return &FormatError{p.source, number, err}
			}
			progress(len(p.image.nodes))
		case len(text) > 0:
		case p.image == nil:
			return &FormatError{p.source, 1, errors.New("the input is empty")}
		case !p.ended:
			return &FormatError{p.source, number - 1, errors.New("the export is cut short: its trailer is missing")}
		default:
			return nil
		}
	}
}

// unpacked goes by the first bytes, since stdin has no name, and an earlier release wrote plain text under any.
func unpacked(input io.Reader) (io.Reader, error) {
	const gzipMagic = "\x1f\x8b"
	buffered := bufio.NewReader(input)
	start, err := buffered.Peek(len(gzipMagic))
	switch {
	case err != nil && err != io.EOF:
		return nil, err
	case string(start) == gzipMagic:
		return gzip.NewReader(buffered)
	}
	return buffered, nil
}

// readError names the line if the input itself is at fault.
func (p *parser) readError(line int, err error) error {
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return &FormatError{p.source, line, errors.New("the gzip data is cut short")}
	case corrupt, errors.Is(err, gzip.ErrChecksum), errors.Is(err, gzip.ErrHeader):
		return &FormatError{p.source, line, errors.New("the gzip data is damaged")}
	}
	return err
}

func (p *parser) take(text []byte) error {
	switch {
	case p.image == nil:
		return p.takeHeader(text)
	case p.ended:
		return errors.New("there is more after the trailer")
	}
	var l line
	switch err := decodeStrictly(text, &l); {
	case err != nil:
		return err
	case l.End != nil && l.Path == nil:
		return p.takeTrailer(*l.End)
	case l.Path == nil || l.End != nil:
		return errors.New(`the line must have either "path" or "end"`)
	}
	return p.takeNode(*l.Path, l)
}

func decodeStrictly(text []byte, into any) error {
	// encoding/json would put U+FFFD in the place of such bytes, and say nothing.
	if !utf8.Valid(text) {
		return errors.New("the line is not UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the line is cut short")
	case isMistyped && mistyped.Type.Kind() == reflect.Int32:
		return fmt.Errorf("%q must be a whole number that fits 32 bits", mistyped.Field)
	case isMistyped && mistyped.Field != "":
		return fmt.Errorf("%q cannot be a JSON %s", mistyped.Field, mistyped.Value)
	case isMistyped:
		return errors.New("the line is not a JSON object")
	case err != nil:
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	case decoder.InputOffset() < int64(len(text)):
		return errors.New("there is more after the line's object: each must end in LF or CRLF")
	}
	return nil
}

func (p *parser) takeHeader(text []byte) (err error) {
	var h header
	// Leniently first: a later version may have other keys, and deserves its own message.
	_ = json.NewDecoder(bytes.NewReader(text)).Decode(&h)
	switch {
	case h.Format != formatName:
		return fmt.Errorf(`this is not an export, which starts with the line {"format":%q,...}`, formatName)
	case h.Version == 0:
		return errors.New(`the header must have a whole number as its "version"`)
	case h.Version < 0, h.Version > formatVersion:
		return fmt.Errorf("the export has format version %d, and this zksh reads versions 1 to %d", h.Version, formatVersion)
	}
	if err := decodeStrictly(text, &h); err != nil {
		return err
	}
	if err := zpath.Validate(h.Root); err != nil {
		return fmt.Errorf(`bad "root": %w`, err)
	}
	p.image = New(h.Root, h.ACLs)
	p.image.ExportedFrom = h.Root
	p.image.HasCounters = h.Version > 1 && (h.Counters == nil || *h.Counters)
	p.image.Excluded, err = tree.RecordedGlobs(h.Exclude)
	return err
}

func (p *parser) takeTrailer(census Census) error {
	switch nodes, unreadable := len(p.image.nodes), len(p.image.Unreadable); {
	case nodes == 0:
		return errors.New("the export has no nodes")
	case census.Nodes != nodes:
		return fmt.Errorf("the trailer counts %d nodes, but there are %d", census.Nodes, nodes)
	case census.Unreadable != unreadable:
		return fmt.Errorf("the trailer counts %d unreadable nodes, but there are %d", census.Unreadable, unreadable)
	}
	p.image.Census = census
	p.ended = true
	return nil
}

func (p *parser) takeNode(path string, l line) error {
	parent, err := p.findPlace(path)
	if err != nil {
		return err
	}
	if l.Unreadable {
		if l.Data != nil || l.ACL != nil || l.Encoding != "" || l.Counter != nil || l.DataVersion != nil || path == p.image.Root {
			return errors.New("an unreadable node has only a path, and is not the root")
		}
		p.image.Unreadable[path] = true
		return nil
	}
	data, err := decodeValue(l.Data, l.Encoding)
	if err != nil {
		return err
	}
	list, err := p.decodeACL(l.ACL)
	if err != nil {
		return err
	}
	node := imageNode{acl: list}
	if l.DataVersion != nil {
		node.version = *l.DataVersion
		p.image.HasEmptyVersions = true // whatever export wrote this one has written theirs
	}
	if l.Counter != nil {
		node.counter = *l.Counter
	}
	switch {
	case !p.image.HasCounters && (l.Counter != nil || l.DataVersion != nil):
		return errors.New(`"counter" and "dataVersion" need format version 2, without "counters":false`)
	case node.counter < 0:
		return errors.New(`"counter" cannot be negative`)
	}
	if path != p.image.Root {
		p.children[parent]++
		counter := &p.image.nodes[parent].counter
		*counter = max(*counter, p.children[parent])
	}
	p.children = append(p.children, 0)
	return p.image.add(parent, zpath.Base(path), data, node)
}

// findPlace returns the parent of a node that may come next.
func (p *parser) findPlace(path string) (parent int, _ error) {
	if err := zpath.Validate(path); err != nil {
		return 0, err
	}
	parent, hasParent := p.image.Find(zpath.Parent(path))
	switch {
	case !zpath.Within(path, p.image.Root):
		return 0, fmt.Errorf("%s lies outside the export's root %s", path, p.image.Root)
	case p.image.Has(path) || p.image.Unreadable[path]:
		return 0, fmt.Errorf("%s is there twice", path)
	case !hasParent && path != p.image.Root:
		return 0, fmt.Errorf("the parent of %s is not on an earlier line", path)
	}
	return parent, nil
}

func decodeValue(raw json.RawMessage, encoding string) (data []byte, err error) {
	switch {
	case encoding != "" && !strings.EqualFold(encoding, "utf-8") && !strings.EqualFold(encoding, "base64"):
		return nil, errors.New(`"encoding" must be utf-8 or base64`)
	case string(raw) == "null":
		return nil, nil
	case len(raw) == 0 || raw[0] != '"':
		return nil, errors.New(`"data" must be there, as a string or null`)
	}
	data = value.Field(raw).Text()
	if hasHalfAPair(raw, data) {
		return nil, errors.New(`"data" has half of a surrogate pair: write binary values as base64`)
	}
	if strings.EqualFold(encoding, "base64") {
		if data, err = base64.StdEncoding.AppendDecode([]byte{}, data); err != nil {
			return nil, fmt.Errorf(`"data" has %w`, err)
		}
	}
	if len(data) > session.MaxValue {
		return nil, fmt.Errorf("the value is larger than the limit of %d MiB", session.MaxValue>>20)
	}
	return data, nil
}

// hasHalfAPair notices where encoding/json has turned half a surrogate pair into U+FFFD, which it does not report.
func hasHalfAPair(raw, unquoted []byte) bool {
	replacement := []byte(string(utf8.RuneError))
	found := bytes.Count(unquoted, replacement)
	return found > 0 && found > bytes.Count(raw, replacement)+bytes.Count(bytes.ToLower(raw), []byte(`\ufffd`))
}

func (p *parser) decodeACL(raw json.RawMessage) (index int32, _ error) {
	if !p.image.HasACLs {
		if raw != nil {
			return 0, errors.New(`the node has an "acl", but the header says that there are none`)
		}
		return 0, nil
	}
	if index, known := p.acls[string(raw)]; known {
		return index, nil
	}
	if len(raw) > session.MaxValue {
		return 0, acl.ErrTooLong
	}
	var entries []string
	if err := json.Unmarshal(raw, &entries); err != nil || len(entries) == 0 {
		return 0, errors.New(`"acl" must be there, as a list of one or more strings`)
	}
	list := make([]znode.ACL, len(entries))
	for i, entry := range entries {
		// Split here, since a stored id may hold commas, and a stored entry may have no permissions.
		first, last := strings.Index(entry, ":"), strings.LastIndex(entry, ":")
		if first <= 0 || first == last {
			return 0, fmt.Errorf("ACL entry %d does not have the form scheme:id:perms", i+1)
		}
		list[i] = znode.ACL{Scheme: entry[:first], ID: entry[first+1 : last]}
		if last == len(entry)-1 {
			continue
		}
		letters, err := acl.Parse("world:anyone" + entry[last:])
		if err != nil {
			return 0, fmt.Errorf("ACL entry %d has a permission other than c, d, r, w and a", i+1)
		}
		list[i].Perms = letters[0].Perms
	}
	index = p.image.addACL(list)
	p.acls[string(raw)] = index
	return index, nil
}
