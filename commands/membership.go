package commands

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"zksh/internal/change"
	"zksh/internal/command"
	"zksh/internal/ensemble"
	"zksh/internal/output"
	"zksh/internal/session"
	"zksh/internal/watch"
	"zksh/internal/znode"
)

func init() {
	declare(command.Command{
		Name: "config", Family: command.Servers, Needs: znode.Live,
		Summary: "print the ensemble's membership",
		Detail:  "Reads /zookeeper/config, whatever the chroot. It needs ZooKeeper 3.5 or later, and is empty on a standalone server.",
		Flags: slices.Concat([]command.Flag{
			{Short: "c", Help: "print only the version and the client addresses"}, statFlag,
		}, watchFlags),
		Examples: []string{"config", "config -W"},
		Run:      runConfig,
	})
	servers := command.Value{Name: "SERVERS"}
	declareWriter(writer{
		Command: command.Command{
			Name: "reconfig", Family: command.Servers, Needs: znode.Live,
			Irreversible: "a change of members needs another reconfig",
			Summary:      "change the ensemble's membership",
			Detail: "SERVERS is a list with commas, each as in server.4=zk4:2888:3888;2181. The servers need reconfigEnabled=true, " +
				"and we need the right to write /zookeeper/config, which by default only the super user has.",
			Flags: []command.Flag{
				statFlag,
				{Short: "v", Takes: command.Value{Name: "VERSION"}, Help: "only if config still shows this version, in hex"},
				{Long: "add", Takes: servers, Repeats: true, Help: "add these servers, or change them"},
				{Long: "remove", Takes: command.Value{Name: "IDS"}, Repeats: true, Help: "remove the servers with these numbers"},
				{Long: "members", Takes: servers, Help: "replace the whole membership"},
				{Long: "file", Takes: command.Value{Name: "FILE", Kind: command.File}, Help: "replace it with a file's server lines"},
			},
			Exclusive: [][]string{{"file", "members", "add"}, {"file", "members", "remove"}},
			Examples:  []string{"reconfig -remove 3", "reconfig -v 100000004 -add server.4=192.0.2.4:2888:3888;2181"},
		},
		Plan:  planReconfig,
		NoTxn: true, InZkCli: true, ZkCliFlags: []string{"s", "v", "add", "remove", "members", "file"},
	})
}

func runConfig(ctx context.Context, call *command.Call) error {
	node, err := readMembership(ctx, call)
	if err != nil {
		return err
	}
	if !wantsWatch(call) {
		return call.Out.ToStdout(membershipOf(call, node.Data, node.Stat))
	}
	spec := flaggedSpec(call, session.ConfigPath, watch.Data)
	spec.Unrooted = true
	return readAndWatch(ctx, call, spec, func(state watch.State) error {
		return call.Out.ToStdout(membershipOf(call, state.Data, state.Stat))
	})
}

func readMembership(ctx context.Context, call *command.Call) (znode.Node, error) {
	node, err := call.Session().Unrooted().Read(ctx, znode.ReadData, session.ConfigPath)
	if errors.Is(err, znode.NoNode) {
		err = command.WithHint(err, noMembershipError(ctx, call))
	}
	return node, err
}

func noMembershipError(ctx context.Context, call *command.Call) string {
	if _, err := call.Session().Unrooted().Read(ctx, znode.ReadStat, ensemble.KeeperConfigPath); err == nil {
		return "ClickHouse Keeper has its membership in " + ensemble.KeeperConfigPath + "."
	}
	if supported, err := call.Session().Supports(ctx, session.Reconfiguration); err == nil && !supported {
		return call.Command.Name + " needs ZooKeeper 3.5 or later."
	}
	return "A standalone server whose data came from ZooKeeper 3.4 has no such node."
}

// reconfigHints explain the server's short refusals.
var reconfigHints = map[znode.Code]string{
	znode.ReconfigDisabled: "It needs an ensemble whose servers all have reconfigEnabled=true.",
	znode.NoAuth:           "reconfig needs the right to write " + session.ConfigPath + ", which by default only the super user has.",
	znode.BadVersion:       `The membership has another version; "config" shows it.`,
	znode.BadArguments:     "The leader refused this membership; its log says why. Each server needs three ports of its own, and enough voters must remain.",
}

// nonMembers finds the ids that the server would silently ignore.
func nonMembers(ctx context.Context, call *command.Call, ids string) []string {
	if ids == "" {
		return nil
	}
	node, err := readMembership(ctx, call)
	if err != nil {
		return nil // the change itself may still be allowed, or will say what is wrong
	}
	members := ensemble.ParseMembership(string(node.Data)).Members
	return slices.DeleteFunc(strings.Split(ids, ","), func(id string) bool {
		return slices.ContainsFunc(members, func(m ensemble.Member) bool { return strconv.FormatInt(m.ID, 10) == id })
	})
}

func membershipChange(ctx context.Context, call *command.Call) (request session.Membership, err error) {
	if !slices.ContainsFunc([]string{"add", "remove", "members", "file"}, call.Has) {
		return request, call.Missing("-add, -remove, -members or -file")
	}
	request.Version = znode.AnyVersion
	if call.Has("v") {
		if request.Version, err = strconv.ParseInt(strings.TrimPrefix(strings.ToLower(call.Text("v")), "0x"), 16, 64); err != nil {
			return request, call.Usagef("-v must be followed by a long (configuration version)")
		}
	}
	// zkCli converts typed arguments to lower case, but not a file's contents.
	typed := func(flag string) string { return strings.ToLower(strings.Join(call.Texts(flag), ",")) }
	var addErr, removeErr error
	switch {
	case call.Has("file"):
		request.Members, err = ensemble.ReadServerList(ctx, call.Text("file"))
	case call.Has("members"):
		request.Members, err = ensemble.ServerList(typed("members"))
	}
	if call.Has("add") {
		request.Joining, addErr = ensemble.ServerList(typed("add"))
	}
	if call.Has("remove") {
		request.Leaving, removeErr = ensemble.IDList(typed("remove"))
	}
	if err = cmp.Or(err, addErr, removeErr); err != nil {
		return request, cmp.Or(context.Cause(ctx), call.Usagef("%v", err))
	}
	return request, nil
}

type membershipRecord struct {
	Path    string     `json:"path"`
	Data    string     `json:"data"`
	Version string     `json:"version"`
	Clients []string   `json:"clients"`
	Stat    statRecord `json:"stat"`

	brief, withStat, committed bool
}

func membershipOf(call *command.Call, data []byte, stat znode.Stat) membershipRecord {
	membership := ensemble.ParseMembership(string(data))
	return membershipRecord{
		Path: session.ConfigPath, Data: string(data), Version: membership.Version, Clients: membership.ClientAddresses(),
		Stat: statOf(stat), brief: call.Has("c"), withStat: call.Has("s"),
	}
}

func (m membershipRecord) Render(page *output.Page) {
	if m.committed {
		page.Line("Committed new configuration:")
	}
	switch {
	case m.Data == "" && page.Terminal:
		page.Put(output.Faint, "(empty: this is a standalone server)").End()
	case m.brief:
		page.Line(m.Version + " " + strings.Join(m.Clients, ","))
	default:
		page.Bytes([]byte(m.Data)).End()
	}
	if m.withStat {
		m.Stat.Render(page)
	}
}

func planReconfig(ctx context.Context, w *treeWork) (*write, error) {
	call := w.call
	request, err := membershipChange(ctx, call)
	if err != nil {
		return nil, err
	}
	unknownIDs := nonMembers(ctx, call, request.Leaving)
	var committed znode.Node
	planned := &write{Plan: change.Custom{
		Planned: []change.Action{{Verb: change.Update, Path: session.ConfigPath, Note: "the ensemble's members"}},
		Write: func(ctx context.Context, _ znode.Writer) (err error) {
			committed, err = call.Session().Reconfig(ctx, request)
			return err
		},
	}}
	planned.question = func(string, *change.Review) string { return "Change the members?" }
	planned.explain = func(err error, _ change.Outcome) error {
		if code, ok := errors.AsType[znode.Code](err); ok && reconfigHints[code] != "" {
			return command.WithHint(err, reconfigHints[code])
		}
		return err
	}
	planned.report = func(planSummary) error {
		for _, id := range unknownIDs {
			w.warn("Server " + id + " was not a member, so it was not removed.")
		}
		record := membershipOf(call, committed.Data, committed.Stat)
		record.committed = true
		return call.Out.ToStdout(record)
	}
	return planned, nil
}
