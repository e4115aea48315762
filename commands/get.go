package commands

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/value"
	"zksh/internal/watch"
	"zksh/internal/znode"
)

func init() {
	declare(command.Command{
		Name: "get", Family: command.Nodes,
		Summary: "print a node's value",
		Detail: "A terminal gets the value decoded: JSON indented, gzip and zlib unpacked, protobuf by field number, Java serialization as class names and fields, other binary data as hex. " +
			"A pipe gets the bytes as they are and a newline, or the word null. " +
			"With --key, a string comes without its quotes, and the status is 1 if the key is missing.",
		Flags: slices.Concat([]command.Flag{statFlag}, watchFlags, []command.Flag{
			keyFlag("print one key of a JSON value, such as pool.max or shards[0].state"),
			{Short: "b", Help: "print the value in base64"},
			{Short: "x", Help: "print a hex dump of the value"},
			{Long: "raw", Help: "print the exact bytes, with no newline"},
			{Long: "decode", Help: "print the decoded value to a pipe too"},
		}),
		Exclusive:    [][]string{{"raw", "decode", "b"}, {"raw", "decode", "x"}, {"raw", "s"}, {"key", "w"}},
		Args:         []command.Arg{command.PathArg, legacyWatchArg},
		Examples:     []string{"get /app/config", "get --key pool /app/config", "get -W /app/config", "get /app/flags/*", "get --raw /app/flags/rollout", "get -x /app/flags/rollout"},
		Patterns:     &command.Patterns{Reads: znode.ReadData, Not: []string{"raw"}},
		SeveralPaths: true,
		Run:          runGet,
	})
}

func runGet(ctx context.Context, call *command.Call) error {
	key, err := keyOf(call)
	if err != nil {
		return err
	}
	if wantsWatch(call) {
		return getAndWatch(ctx, call, key)
	}
	path := call.Path(0)
	node, err := call.Reader().Read(ctx, znode.ReadData, path)
	if err != nil {
		return err
	}
	if key != nil {
		field, err := key.Get(node.Data)
		if err != nil {
			return keyFailure(path, err)
		}
		node.Data = field.Text()
	}
	return showValue(call, path, node.Data, node.Stat)
}

func getAndWatch(ctx context.Context, call *command.Call, key *value.Key) error {
	path := call.Path(0)
	spec := flaggedSpec(call, path, watch.Data)
	var filter *watch.KeyFilter
	if key != nil {
		if !call.Has("W") {
			return call.Usagef("only -W watches a key")
		}
		spec.Key = key.String()
		spec.Note = watchNote(call, spec)
		filter = watch.NewKeyFilter(*key)
	}
	show := backgroundSink(call)
	shown := false
	sink := func(event watch.Event) {
		changed := true
		if filter != nil {
			event, changed = filter.Narrow(event)
		}
		event.Shown = event.Opening && shown
		if changed {
			show(event)
		}
	}
	return readAndWatchInto(ctx, call, spec, sink, func(state watch.State) error {
		if key != nil {
			field, err := key.Get(state.Data)
			if err != nil {
				return nil // as for a missing node, the watch says so and waits
			}
			state.Data = field.Text()
		}
		shown = !call.Redirected
		return showValue(call, path, state.Data, state.Stat)
	})
}

func showValue(call *command.Call, path string, data []byte, stat znode.Stat) error {
	record := valueRecord{Path: path, Key: call.Text("key"), Stat: statOf(stat), data: data, raw: call.Has("raw"), withStat: call.Has("s")}
	if call.Out.JSON {
		record.Encoding = output.EncodingFor(data)
		if call.Has("b") {
			record.Encoding = output.Base64
		}
		record.Data = record.Encoding.Encode(data)
	}
	switch {
	case call.Has("x"):
		record.format = hexDump
	case call.Has("b"):
		record.format = base64.StdEncoding.EncodeToString
	}
	exact := record.raw || record.format != nil && len(data) > 0
	if call.Has("decode") || call.Out.Readable() && !exact {
		view := value.Describe(data)
		record.Decoded = &view
		if len(view.Steps) > 0 && !call.Out.JSON {
			call.Out.InfoToStderr(output.Faint, "("+strings.Join(view.Steps, ", ")+")")
		}
	}
	return call.Out.ToStdout(record)
}

type valueRecord struct {
	Path     string          `json:"path"`
	Key      string          `json:"key,omitempty"`
	Data     *string         `json:"data"`
	Encoding output.Encoding `json:"encoding"`
	Stat     statRecord      `json:"stat"`
	Decoded  *value.View     `json:"decoded,omitempty"`

	data          []byte
	raw, withStat bool
	format        func([]byte) string // for -b and -x
}

func (v valueRecord) Render(page *output.Page) {
	switch {
	case v.Decoded != nil:
		page.Value(*v.Decoded)
	case v.raw && page.Terminal:
		page.Block(string(v.data))
	case v.raw:
		page.Bytes(v.data)
	case v.format != nil:
		page.Block(v.format(orNullText(v.data)))
	default:
		page.Bytes(orNullText(v.data)).End()
	}
	if v.withStat {
		v.Stat.Render(page)
	}
}

// orNullText spells a null value as zkCli does, even under -b and -x.
func orNullText(data []byte) []byte {
	if data == nil {
		return []byte("null")
	}
	return data
}

// hexDump has the layout of zkCli's "get -x".
func hexDump(data []byte) string {
	if len(data) == 0 {
		return ""
	}
	const perRow = 16
	bar := strings.Repeat("-", 3*perRow+1)
	rule := "+--------+" + bar + "+----------------+\n"
	var dump strings.Builder
	dump.WriteString("         +" + bar + "+\n         |  0  1  2  3  4  5  6  7  8  9  a  b  c  d  e  f |\n" + rule)
	for offset := 0; offset < len(data); offset += perRow {
		row := data[offset:min(offset+perRow, len(data))]
		shown := slices.Clone(row)
		for i, b := range shown {
			if b < ' ' || b > '~' {
				shown[i] = '.'
			}
		}
		fmt.Fprintf(&dump, "|%08x| %-48s|%-16s|\n", offset, fmt.Sprintf("% x", row), shown)
	}
	return dump.String() + rule
}
