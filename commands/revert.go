package commands

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"zksh/internal/acl"
	"zksh/internal/change"
	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/syntax"
	"zksh/internal/value"
	"zksh/internal/watch"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

func init() {
	declareWriter(writer{
		Command: command.Command{
			Name: "revert", Family: command.Watches,
			Summary: "put back a value that a watch has seen",
			Detail: "It writes the value from before the latest change, or that VERSION, also after a delete. log lists the values. " +
				"It refuses if the node has changed unseen, and undo takes it back.",
			Args:     []command.Arg{watchedPathArg, {Value: command.Value{Name: "VERSION", Kind: command.Count}, Optional: true}},
			Examples: []string{"revert /app/config", "revert /app/config 3"},
		},
		Plan: planRevert, OnePath: true,
	})
}

func planRevert(ctx context.Context, w *treeWork) (*write, error) {
	call, path := w.call, w.call.Path(0)
	histories, forgot := call.Watches().Memory().Histories(func(other string) bool { return other == path })
	if len(histories) == 0 {
		return nil, command.WithHint(nothingSeen(path, forgot), "undo takes back our own writes. "+openForHistory)
	}
	entries := histories[0].Entries
	latest := entries[len(entries)-1]
	node, err := w.Reader.Read(ctx, znode.ReadData, path)
	if err != nil && !errors.Is(err, znode.NoNode) {
		return nil, err
	}
	if exists := err == nil; exists == latest.Deleted || exists && !sameWrite(node.Stat, latest.Stat) {
		failure := command.Refuse("BadVersion", path, path+" has changed since a watch last saw it. Nothing was written.")
		return nil, command.WithHint(failure, `"watch `+syntax.Quote(path)+`" shows what it holds now.`)
	}
	chosen, err := chooseSeen(call, entries)
	if err != nil {
		return nil, err
	}

	record := revertRecord{Path: path, Version: entries[chosen].Stat.Version, Created: latest.Deleted, old: node.Data, new: entries[chosen].Data}
	for _, later := range entries[chosen+1:] {
		record.Skipped += later.Skipped
	}
	list := &change.List{Job: w.changes()}
	planned := &write{Plan: list, values: copiedValues}
	if latest.Deleted {
		step, risks, err := stepToMakeAgain(ctx, w, latest, record.new)
		if err != nil {
			return nil, err
		}
		list.Steps, planned.risks = []change.Step{step}, risks
		record.lostACL = step.ACLSource != change.Copied
	} else {
		list.Steps = []change.Step{{Step: znode.SetStep(path, record.new, node.Stat.Version), Before: &node}}
	}
	watched := watchShows(call, path)
	// Under a watch of one key, the operator has not seen what else has changed.
	planned.insists = !watched && slices.ContainsFunc(call.Watches().List(), func(w *watch.Watch) bool {
		return w.Key != "" && w.FollowsValueOf(path)
	})
	planned.report = func(summary planSummary) error {
		record.diffShown = watched || summary.asked
		return call.Out.SummaryToStderr(record)
	}
	return planned, nil
}

func sameWrite(a, b znode.Stat) bool { return a.Mzxid == b.Mzxid && a.Mtime == b.Mtime }

// chooseSeen returns the index of the value to put back: the latest with the call's version, or else the latest that differs.
func chooseSeen(call *command.Call, entries []watch.Seen) (int, error) {
	path, latest := call.Path(0), entries[len(entries)-1]
	wanted := func(seen watch.Seen) bool { return latest.Deleted || !value.Same(seen.Data, latest.Data) }
	missing := "No watch has seen another value of " + path + "."
	if call.HasArg(1) {
		version, _ := strconv.Atoi(call.Arg(1)) // it has been checked
		wanted = func(seen watch.Seen) bool { return int(seen.Stat.Version) == version }
		missing = fmt.Sprintf("This shell remembers no version %d of %s.", version, path)
	}
	for i, seen := range slices.Backward(entries) {
		if seen.Deleted || !wanted(seen) {
			continue
		}
		if !latest.Deleted && value.Same(seen.Data, latest.Data) {
			message := fmt.Sprintf("%s has the value of version %d already. Nothing was written.", path, seen.Stat.Version)
			return 0, command.Refuse("NoChange", path, message)
		}
		return i, nil
	}
	return 0, command.WithHint(command.Refuse("NotSeen", path, missing), `"log `+syntax.Quote(path)+`" lists the values that it has.`)
}

// stepToMakeAgain gives a deleted node the ACL that it had, if a watch has seen that.
func stepToMakeAgain(ctx context.Context, w *treeWork, deletion watch.Seen, data []byte) (change.Step, []change.Risk, error) {
	path := w.call.Path(0)
	if deletion.Stat.EphemeralOwner != 0 {
		return change.Step{}, nil, command.Refuse("Ephemeral", path, path+" was ephemeral, so only its owner should make it again. Nothing was written.")
	}
	if _, err := w.Reader.Read(ctx, znode.ReadStat, zpath.Parent(path)); errors.Is(err, znode.NoNode) {
		return change.Step{}, nil, command.WithHint(err, "Bring the parent back first, with revert or mkdir.")
	}
	node := znode.NewNode{Path: path, Data: data, ACL: deletion.ACL}
	if node.ACL != nil && !slices.ContainsFunc(node.ACL, acl.LooksMasked) {
		return change.Step{Step: znode.CreateStep(node), ACLSource: change.Copied}, nil, nil
	}
	fallback := w.here().defaultACL
	node.ACL = fallback.List
	step := change.Step{Step: znode.CreateStep(node), ACLSource: fallback.Source}
	config := w.Session.Config()
	loggedIn := len(w.Session.Credentials()) > 0 || config.SASL != nil || config.TLS != nil
	if !loggedIn || fallback.Source != change.Fallback {
		return step, nil, nil
	}
	return step, []change.Risk{{
		Name: change.OpenACL, Path: path,
		Reason: "Anybody could read " + path + ". Its old ACL is not known, and we may have needed our login to read it.",
		Advice: "zksh --acl ACL gives new nodes another list.",
	}}, nil
}

type revertRecord struct {
	Path string `json:"path"`
	// Version is the one whose value was written. Skipped counts the later ones that no watch saw.
	Version int32 `json:"version"`
	Skipped int   `json:"skipped"`
	Created bool  `json:"created"`

	old, new []byte
	// diffShown means that a watch or a question shows the diff.
	diffShown, lostACL bool
}

func (r revertRecord) Render(page *output.Page) {
	if r.Created {
		page.Linef("Created %s again, with the value of version %d.", r.Path, r.Version)
	} else {
		page.Linef("%s has the value of version %d again.", r.Path, r.Version)
	}
	if r.Skipped > 0 {
		page.Message(output.Caution, output.Count(r.Skipped, "later version was", "later versions were")+" skipped, and may have held a newer good value.")
	}
	if r.lostACL {
		page.Message(output.Caution, "Its old ACL is not known, so it has the default one.")
	}
	if !r.diffShown {
		valueChange{r.old, r.new}.Render(page)
	}
}
