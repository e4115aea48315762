package commands

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"zksh/internal/change"
	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/value"
	"zksh/internal/znode"
)

// keyWrite is "set --key" or "delete --key".
type keyWrite struct {
	*treeWork
	key *value.Key
	// version is that of -v, or AnyVersion.
	version int32
	edit    func(old []byte) ([]byte, error)
	// asking and done word the write, and take its key and its count of nodes.
	asking, done string
}

func planSetKey(ctx context.Context, w *treeWork, version int32, text []byte) (*write, error) {
	key, err := keyOf(w.call)
	if err != nil {
		return nil, err
	}
	k := keyWrite{treeWork: w, key: key, version: version, asking: "Set %s in %s?", done: "Set %s in %s."}
	k.edit = func(old []byte) ([]byte, error) { return key.Set(old, text) }
	planned, list, err := k.plan(ctx)
	if err != nil {
		return nil, err
	}
	k.warnOfNewKey(list)
	if valueSourceOf(w.call) != fileValues {
		return planned, nil
	}
	// The runner looks at whole values, in which an emptied string is just a change.
	for _, step := range list.Steps {
		old, _ := key.Get(step.Before.Data) // a new key has nothing to spoil
		if how := change.SpoiltByFile(old.Text(), text); how != "" && old.IsString() {
			reason := fmt.Sprintf("The new value of %s in %s %s.", key, step.Node.Path, how)
			planned.risks = []change.Risk{{Name: change.BadValue, Path: step.Node.Path, Reason: reason}}
			break
		}
	}
	return planned, nil
}

// warnOfNewKey tells a person that the key is added, since a mistyped one would pass for the change that was meant.
func (k keyWrite) warnOfNewKey(list *change.List) {
	if !k.call.Attended() {
		return
	}
	for _, step := range list.Steps {
		_, err := k.key.Get(step.Before.Data)
		if missing, isNew := errors.AsType[*value.KeyError](err); isNew {
			k.call.Out.WarnToStderr(strings.TrimSpace(fmt.Sprintf("%s is a new key in %s. %s", k.key, step.Node.Path, nearestKeys(missing))))
			return
		}
	}
}

func planDeleteKey(ctx context.Context, w *treeWork, version int32) (*write, error) {
	key, err := keyOf(w.call)
	if err != nil {
		return nil, err
	}
	k := keyWrite{treeWork: w, key: key, version: version, edit: key.Delete, asking: "Delete %s from %s?", done: "Deleted %s from %s."}
	planned, _, err := k.plan(ctx)
	return planned, err
}

func (k keyWrite) plan(ctx context.Context) (*write, *change.List, error) {
	list, unchanged, err := k.read(ctx)
	if err != nil {
		return nil, nil, err
	}
	planned := &write{Plan: list, values: copiedValues}
	// Other keys may change while the question is on the screen, and are kept. A match that it left out stays out.
	planned.refresh = func(ctx context.Context) error {
		shown := map[string]bool{}
		for _, step := range list.Steps {
			shown[step.Node.Path] = true
		}
		fresh, _, err := k.read(ctx)
		if err == nil {
			list.Steps = slices.DeleteFunc(fresh.Steps, func(step change.Step) bool { return !shown[step.Node.Path] })
		}
		return err
	}
	planned.question = func(_ string, review *change.Review) string {
		return fmt.Sprintf(k.asking, k.key, countNodes(review.Nodes()))
	}
	if k.call.Matches != nil && !k.call.Out.JSON && !k.call.Has("s") {
		planned.report = func(summary planSummary) error {
			message := fmt.Sprintf(k.done, k.key, countNodes(summary.Updated))
			if summary.Updated == 0 && unchanged > 0 {
				message = "Nothing was written: " + output.Count(unchanged, "match has", "matches have") + " that value already."
			} else if unchanged > 0 {
				message += " " + output.Count(unchanged, "other has", "others have") + " that value already."
			}
			k.call.Out.InfoToStderr(output.Normal, message)
			return nil
		}
	}
	return planned, list, nil
}

// read works out each node's new value. It fails unless every node can take the write.
// A pattern's matches that would stay as they are get no step, and are counted.
func (k keyWrite) read(ctx context.Context) (_ *change.List, unchanged int, _ error) {
	var unfit []error
	planning := true
	planned, err := k.rewriteEach(ctx, func(path string, old []byte) ([]byte, error) {
		data, err := k.edit(old)
		if err != nil && planning {
			unfit = append(unfit, keyFailure(path, err))
			return nil, nil
		}
		return data, keyFailure(path, err)
	})
	planning = false
	if err != nil {
		return nil, 0, err
	}
	if len(unfit) > 0 {
		return nil, 0, k.refuse(unfit)
	}
	list := planned.Plan.(*change.List)
	if k.version != znode.AnyVersion {
		list.Instead = nil
		for _, step := range list.Steps {
			if step.Version != k.version {
				return nil, 0, &znode.Error{Code: znode.BadVersion, Path: step.Node.Path}
			}
		}
	}
	if k.call.Matches != nil && k.call.Txn == nil {
		all := len(list.Steps)
		list.Steps = slices.DeleteFunc(list.Steps, func(step change.Step) bool { return value.Same(step.Before.Data, step.Node.Data) })
		unchanged = all - len(list.Steps)
	}
	return list, unchanged, nil
}

// refuse names the first few nodes that cannot take the write. The last of those is the error.
func (k keyWrite) refuse(unfit []error) error {
	const named = 10
	shown := unfit[:min(len(unfit), named)]
	k.progress.Done()
	for _, err := range shown[:len(shown)-1] {
		k.call.Out.ToStderr(command.Explain(err))
	}
	outcome := "Nothing was written."
	if more := len(unfit) - len(shown); more > 0 {
		outcome = output.Count(more, "more match", "more matches") + " cannot take it either. " + outcome
	}
	return command.WithHint(shown[len(shown)-1], outcome)
}
