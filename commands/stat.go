package commands

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/watch"
	"zksh/internal/znode"
)

var statFlag = command.Flag{Short: "s", Help: "print the node's stat too"}

func init() {
	declare(command.Command{
		Name: "stat", Family: command.Nodes,
		Summary:      "show a node's versions, times and owner",
		Detail:       "On a missing node -w fails but still sets its watch, which fires when the node is made.",
		Flags:        watchFlags,
		Args:         []command.Arg{command.PathArg, legacyWatchArg},
		Examples:     []string{"stat /app/config", "stat -w /app"},
		Patterns:     &command.Patterns{Reads: znode.ReadStat},
		SeveralPaths: true,
		Run:          runStat,
	})
	declare(command.Command{
		Name: "exists", Family: command.Nodes,
		Summary:  "say whether a node exists",
		Detail:   "Prints true and ends with status 0, or false and 1. Without a connection it prints neither, and the status is 69.",
		Args:     []command.Arg{command.AnyPathArg},
		Examples: []string{"exists /app/config"},
		Run:      runExists,
	})
}

func runExists(ctx context.Context, call *command.Call) error {
	_, err := call.Reader().Read(ctx, znode.ReadStat, call.Path(0))
	missing := errors.Is(err, znode.NoNode)
	// Only a node that exists can deny us its stat.
	if err != nil && !missing && !errors.Is(err, znode.NoAuth) {
		return err
	}
	err = call.Out.ToStdout(existence{call.Path(0), !missing})
	if err == nil && missing {
		return command.Exit(command.StatusRefused)
	}
	return err
}

type existence struct {
	Path   string `json:"path"`
	Exists bool   `json:"exists"`
}

func (e existence) Render(page *output.Page) { page.Line(strconv.FormatBool(e.Exists)) }

func runStat(ctx context.Context, call *command.Call) error {
	path := call.Path(0)
	if wantsWatch(call) {
		return readAndWatch(ctx, call, flaggedSpec(call, path, watch.Exists), func(state watch.State) error {
			return call.Out.ToStdout(nodeStat{Path: path, Stat: statOf(state.Stat)})
		})
	}
	node, err := call.Reader().Read(ctx, znode.ReadStat, path)
	if err != nil {
		return err
	}
	return call.Out.ToStdout(nodeStat{path, statOf(node.Stat), kindOf(node)})
}

// nodeStat is the result of a command that prints a stat and nothing else.
type nodeStat struct {
	Path string     `json:"path"`
	Stat statRecord `json:"stat"`
	nodeKind
}

func (n nodeStat) Render(page *output.Page) {
	n.Stat.Render(page)
	if n.Kind != "" {
		statField(page, "kind", n.nodeKind.String())
	}
}

func statField(page *output.Page, name, text string) {
	if page.Terminal {
		name = fmt.Sprintf("%-*s", len("ephemeralOwner"), name)
	}
	page.Put(output.Faint, name+" = ").Line(text)
}

// statRecord has zkCli's names and order.
type statRecord struct {
	CZxid          output.Hex  `json:"cZxid"`
	Ctime          output.Time `json:"ctime"`
	MZxid          output.Hex  `json:"mZxid"`
	Mtime          output.Time `json:"mtime"`
	PZxid          output.Hex  `json:"pZxid"`
	Cversion       int32       `json:"cversion"`
	DataVersion    int32       `json:"dataVersion"`
	ACLVersion     int32       `json:"aclVersion"`
	EphemeralOwner output.Hex  `json:"ephemeralOwner"`
	DataLength     int32       `json:"dataLength"`
	NumChildren    int32       `json:"numChildren"`
}

// partial reports whether the stat is an export's, which lacks most fields.
func (s statRecord) partial() bool { return s.CZxid == znode.Unknown }

// MarshalJSON has null for what is unknown.
func (s statRecord) MarshalJSON() ([]byte, error) {
	type whole statRecord
	if !s.partial() {
		return json.Marshal(whole(s))
	}
	return fmt.Appendf(nil, `{"cZxid":null,"ctime":null,"mZxid":null,"mtime":null,"pZxid":null,"cversion":null,`+
		`"dataVersion":%s,"aclVersion":null,"ephemeralOwner":null,"dataLength":%s,"numChildren":%d}`,
		s.spell(s.DataVersion, "null"), s.spell(s.DataLength, "null"), s.NumChildren), nil
}

func (s statRecord) spell(number int32, ifUnknown string) string {
	if s.partial() && number == znode.Unknown {
		return ifUnknown
	}
	return strconv.Itoa(int(number))
}

// columns are those of a long listing.
func (s statRecord) columns(page *output.Page, since output.Time) (size, children, age, owner string) {
	size = s.spell(s.DataLength, "?")
	children = strconv.Itoa(int(s.NumChildren))
	if s.partial() {
		return size, children, "?", "?"
	}
	age, owner = "-", "-"
	if since.UnixMilli() != 0 { // the server's own nodes have no times
		age = page.Age(since)
	}
	if s.EphemeralOwner != 0 {
		owner = s.EphemeralOwner.String()
	}
	return size, children, age, owner
}

func statOf(stat znode.Stat) statRecord {
	return statRecord{
		CZxid: output.Hex(stat.Czxid), Ctime: output.Millis(stat.Ctime),
		MZxid: output.Hex(stat.Mzxid), Mtime: output.Millis(stat.Mtime),
		PZxid: output.Hex(stat.Pzxid), Cversion: stat.Cversion,
		DataVersion: stat.Version, ACLVersion: stat.Aversion,
		EphemeralOwner: output.Hex(stat.EphemeralOwner),
		DataLength:     stat.DataLength, NumChildren: stat.NumChildren,
	}
}

func (s statRecord) Render(page *output.Page) {
	field := func(name, text string) {
		if s.partial() && name != "dataVersion" && name != "dataLength" && name != "numChildren" {
			text = "unknown"
		}
		statField(page, name, text)
	}
	number := func(name string, n int32) { field(name, s.spell(n, "unknown")) }
	moment := func(name string, t output.Time) {
		const javaDate = "Mon Jan 02 15:04:05 MST 2006"
		text := t.Format(javaDate)
		if page.Terminal && t.UnixMilli() != 0 {
			text += " (" + page.Age(t) + " ago)"
		}
		field(name, text)
	}
	field("cZxid", s.CZxid.String())
	moment("ctime", s.Ctime)
	field("mZxid", s.MZxid.String())
	moment("mtime", s.Mtime)
	field("pZxid", s.PZxid.String())
	number("cversion", s.Cversion)
	number("dataVersion", s.DataVersion)
	number("aclVersion", s.ACLVersion)
	field("ephemeralOwner", s.EphemeralOwner.String())
	number("dataLength", s.DataLength)
	number("numChildren", s.NumChildren)
}
