package commands

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"zksh/internal/change"
	"zksh/internal/command"
	"zksh/internal/znode"
)

var (
	versionValue = command.Value{Name: "VERSION", Kind: command.Number}
	versionFlag  = command.Flag{Short: "v", Takes: versionValue, Help: "only if the node has this version"}
	// legacyVersionArg is the last word of 3.4's "delete PATH VERSION".
	legacyVersionArg = command.Arg{Value: versionValue, Legacy: true}
)

func init() {
	declareWriter(writer{
		Command: command.Command{
			Name: "set", Family: command.Nodes,
			Summary: "replace a node's value",
			Detail: "DATA is one word: quote it if it holds spaces. --file stores a file's bytes exactly. " +
				"With --key, a key that holds a string gets DATA as a string, any other needs JSON, and a new one gets JSON if DATA is JSON.",
			Flags: slices.Concat([]command.Flag{statFlag, versionFlag, {Short: "p", Help: "make the node and its parents if they are missing"}},
				newValueFlags, []command.Flag{keyFlag("replace or add one key of a JSON value, and change no other byte")}),
			Exclusive: [][]string{{"p", "v"}, {"p", "key"}},
			Patterns:  &command.Patterns{Not: []string{"p"}},
			Args:      []command.Arg{command.PathArg, dataArg, legacyVersionArg},
			Examples:  []string{"set /app/flags/maintenance on", `set -v 0 /app/config '{"pool": 20}'`, "set --key pool /app/config 20", "set -b /app/flags/rollout NTAl"},
		},
		Plan:    planSet,
		InZkCli: true, ZkCliFlags: []string{"s", "v", "b"},
	})
	declareWriter(writer{
		Command: command.Command{
			Name: "delete", Family: command.Nodes,
			Summary:  "delete a node that has no children",
			Flags:    []command.Flag{versionFlag, keyFlag("delete one key of its JSON value, and keep the node")},
			Args:     []command.Arg{command.PathArg, legacyVersionArg},
			Examples: []string{"delete /app/workers/worker-2", "delete -v 0 /app/flags/rollout", "delete --key features.export /app/config"},
		},
		Plan:    planDelete,
		InZkCli: true, ZkCliFlags: []string{"v"},
	})
}

func planSet(ctx context.Context, w *treeWork) (*write, error) {
	call := w.call
	switch {
	case !call.HasArg(1) && !call.Has("file"):
		return nil, call.Missing("DATA")
	case call.HasArg(1) && call.Has("file"):
		return nil, call.Usagef(valueTwice)
	case call.Has("p") && call.HasArg(2):
		return nil, call.Usagef("-p cannot be combined with a version")
	case call.Matches != nil && call.HasArg(2) && call.AtPrompt(): // nodes seldom share a version, so --key was forgotten
		return nil, call.Usagef("a pattern takes one word of DATA; for one key of each value use --key KEY, and for a version -v")
	case call.Has("p") && call.Txn != nil:
		return nil, call.Usagef("-p cannot be part of a transaction")
	}
	version, err := expectedVersion(call, 2)
	if err != nil {
		return nil, err
	}
	data, err := newValue(ctx, call)
	if err != nil {
		return nil, err
	}
	if call.Has("key") {
		return planSetKey(ctx, w, version, data)
	}
	planned := w.eachPath(func(path string) znode.Step { return znode.SetStep(path, data, version) })
	if call.Has("p") {
		missing, err := w.changes().Missing(ctx, call.Path(0))
		if err != nil {
			return nil, err
		}
		if len(missing) > 0 {
			planned = planMissingValue(ctx, w, missing, data)
		}
	}
	planned.values = valueSourceOf(call)
	return planned, nil
}

// planMissingValue is "set -p" of a node that does not exist.
func planMissingValue(ctx context.Context, w *treeWork, missing []string, data []byte) *write {
	call, path := w.call, w.call.Path(0)
	list := &change.List{Job: w.changes(), Steps: change.MakeEach(missing, w.here().defaultACL)}
	own := &list.Steps[len(missing)-1]
	own.Node.Data = data
	own.IfMissing, own.Implied = false, false
	list.Instead = func(_ context.Context, _ change.Step, refusal error) (change.Step, error) {
		if !errors.Is(refusal, znode.NodeExists) {
			return change.Step{}, refusal
		}
		return change.Step{Step: znode.SetStep(path, data, znode.AnyVersion)}, nil // another client was quicker
	}
	planned := creating(list, 1)
	planned.report = func(planSummary) error {
		if err := printCreated(call, list.Done); err != nil || !call.Has("s") {
			return err
		}
		node, err := w.Reader.Read(ctx, znode.ReadStat, path)
		if err != nil {
			return err
		}
		return printStat(call, path, node.Stat)
	}
	return planned
}

func planDelete(ctx context.Context, w *treeWork) (*write, error) {
	version, err := expectedVersion(w.call, 1)
	if err != nil {
		return nil, err
	}
	if w.call.Has("key") {
		return planDeleteKey(ctx, w, version)
	}
	return w.eachPath(func(path string) znode.Step { return znode.DeleteStep(path, version) }), nil
}

// expectedVersion reads -v, or the positional word with that index.
func expectedVersion(call *command.Call, index int) (int32, error) {
	if !call.HasArg(index) {
		return int32(call.Number("v", znode.AnyVersion)), nil
	}
	if call.Has("v") {
		return 0, call.Usagef("the version is given twice, or a value that holds spaces lacks its quotes")
	}
	version, err := strconv.ParseInt(call.Arg(index), 10, 32)
	return int32(version), err
}
