package commands

import (
	"context"
	"slices"
	"strings"

	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/session"
	"zksh/internal/value"
	"zksh/internal/watch"
)

func init() {
	declare(command.Command{
		Name: "get", Family: command.Nodes,
		Summary: "print a node's value",
		Detail: "A terminal gets the value decoded: JSON indented, gzip and zlib unpacked, protobuf by field number, other binary data as hex. " +
			"A pipe gets the bytes as they are and a newline, or the word null.",
		Flags: slices.Concat([]command.Flag{statFlag}, watchFlags, []command.Flag{
			{Long: "raw", Help: "print the exact bytes, with no newline"},
			{Long: "decode", Help: "print the decoded value to a pipe too"},
		}),
		Exclusive: [][]string{{"raw", "decode"}, {"raw", "s"}},
		Args:      []command.Arg{command.PathArg, legacyWatchArg},
		Examples:  []string{"get /app/config", "get -W /app/config", "get --raw /app/flags/rollout"},
		Run:       runGet,
	})
}

func runGet(ctx context.Context, call *command.Call) error {
	path := call.Path(0)
	if wantsWatch(call) {
		return readAndWatch(ctx, call, flaggedSpec(call, path, watch.Data), func(state watch.State) error {
			return showValue(call, path, state.Data, state.Stat)
		})
	}
	node, err := call.Session().Get(ctx, path)
	if err != nil {
		return err
	}
	return showValue(call, path, node.Data, node.Stat)
}

func showValue(call *command.Call, path string, data []byte, stat session.Stat) error {
	record := valueRecord{Path: path, Stat: statOf(stat), data: data, raw: call.Has("raw"), withStat: call.Has("s")}
	if call.Out.JSON {
		record.Encoding = output.EncodingFor(data)
		record.Data = record.Encoding.Encode(data)
	}
	if call.Has("decode") || call.Out.Readable() && !record.raw {
		view := value.Describe(data)
		record.Decoded = &decodedValue{Text: view.Text, Steps: view.Steps, kind: view.Kind}
		if len(view.Steps) > 0 && !call.Out.JSON {
			call.Out.Say(output.Faint, "("+strings.Join(view.Steps, ", ")+")")
		}
	}
	return call.Out.Emit(record)
}

type valueRecord struct {
	Path     string          `json:"path"`
	Data     *string         `json:"data"`
	Encoding output.Encoding `json:"encoding"`
	Stat     statRecord      `json:"stat"`
	Decoded  *decodedValue   `json:"decoded,omitempty"`

	data          []byte
	raw, withStat bool
}

type decodedValue struct {
	Text  string   `json:"text"`
	Steps []string `json:"steps,omitempty"`
	kind  value.Kind
}

func (v valueRecord) Render(page *output.Page) {
	switch decoded := v.Decoded; {
	case decoded != nil && (decoded.kind == value.Null || decoded.kind == value.Empty):
		page.Put(output.Faint, decoded.Text).End()
	case decoded != nil:
		page.Block(decoded.Text)
	case v.raw && page.Terminal:
		page.Block(string(v.data))
	case v.raw:
		page.Bytes(v.data)
	case v.data == nil:
		page.Line("null")
	default:
		page.Bytes(v.data).End()
	}
	if v.withStat {
		v.Stat.Render(page)
	}
}
