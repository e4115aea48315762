package commands

import (
	"context"
	"errors"
	"fmt"

	"zksh/internal/change"
	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/znode"
)

func init() {
	declare(command.Command{
		Name: "txn", Family: command.Trees, Needs: znode.Live, StopsOnError: true,
		Summary: "start a transaction",
		Detail: "create, set, delete and check become its steps, and commit writes all of them or none. Reads run at once and do not see the steps. " +
			"In a script any error cancels the transaction, and so does a new session. It cannot make container or TTL nodes.",
		Examples: []string{"txn"},
		Run:      runTxn,
	})
	declare(command.Command{
		Name: "check", Family: command.Trees,
		Summary:  "require that a node exists, or has a version",
		Detail:   "In a transaction it is a step. Outside one it checks at once.",
		Flags:    []command.Flag{versionFlag},
		Args:     []command.Arg{command.PathArg, {Value: versionValue, Optional: true}},
		Examples: []string{"check /app/config 0"},
		Run:      runCheck,
	})
	declareWriter(writer{
		Command: command.Command{
			Name: "commit", Family: command.Trees, Needs: znode.Live,
			Summary: "write the transaction's steps, all or none",
		},
		Plan: planCommit, Commits: true,
	})
	declare(command.Command{
		Name: "abort", Family: command.Trees,
		Summary: "drop the transaction",
		Run: func(_ context.Context, call *command.Call) error {
			if call.Txn == nil {
				return call.Usagef(noTxn)
			}
			call.Txn = nil
			return nil
		},
	})
}

const noTxn = "no transaction is open; txn starts one"

func runTxn(ctx context.Context, call *command.Call) error {
	if call.Txn != nil {
		return call.Usagef("a transaction is open already; commit or abort it")
	}
	pinned, err := call.Session().Pin(ctx)
	if err == nil {
		call.Txn = &command.Txn{Connection: call.Connection(), Session: pinned}
	}
	return err
}

func runCheck(ctx context.Context, call *command.Call) error {
	version, err := expectedVersion(call, 1)
	switch {
	case err != nil:
		return err
	case call.Txn != nil:
		call.Txn.Steps = append(call.Txn.Steps, znode.CheckStep(call.Path(0), version))
		return nil
	}
	node, err := call.Reader().Read(ctx, znode.ReadStat, call.Path(0))
	switch {
	case err != nil, version == znode.AnyVersion, version == node.Stat.Version:
		return err
	case node.Stat.Version == znode.Unknown:
		return &znode.Error{Code: znode.NotSaved, Path: call.Path(0), Detail: "This export has no data versions."}
	}
	return &znode.Error{Code: znode.BadVersion, Path: call.Path(0), Detail: fmt.Sprintf("Its version is %d.", node.Stat.Version)}
}

func planCommit(_ context.Context, w *treeWork) (*write, error) {
	call, txn := w.call, w.call.Txn
	if txn == nil {
		return nil, call.Usagef(noTxn)
	}
	if why := whyDoomed(call); why != "" {
		call.Txn = nil
		return nil, command.Refuse("Doomed", "", "Nothing was written: "+why+".")
	}
	if len(txn.Steps) == 0 {
		call.Txn = nil
		return nil, nil
	}
	list := &change.List{Job: w.changes(), Together: true}
	for _, step := range txn.Steps {
		list.Steps = append(list.Steps, change.Step{Step: step})
	}
	planned := &write{Plan: list, through: txn.Session}
	if txn.Failed {
		planned.cautions = []string{"A line was refused inside the transaction, so a step may be missing."}
	}
	planned.question = func(changes string, _ *change.Review) string {
		return "Commit " + output.Count(len(txn.Steps), "step", "steps") + ": " + changes + "?"
	}
	planned.explain = func(err error, _ change.Outcome) error {
		if call.Txn != nil && call.AtPrompt() {
			return command.WithHint(err, "The transaction is still open; abort drops it.")
		}
		call.Txn = nil
		return explainStep(err, txn.Steps)
	}
	planned.report = func(planSummary) error { return reportCommit(call, list.Done) }
	return planned, nil
}

// whyDoomed says why the open transaction must not be written, or is "".
func whyDoomed(call *command.Call) string {
	txn := call.Txn
	switch {
	case txn.Failed && !call.Asks():
		return "a command failed inside the transaction"
	case txn.Connection != call.Connection():
		return "the transaction was started on another connection"
	}
	select {
	case <-txn.Session.Ended():
		return "the transaction's session has ended, and the same address may lead to other servers now"
	default:
		return ""
	}
}

var stepVerbs = [...]string{znode.StepCreate: "create", znode.StepSet: "set", znode.StepDelete: "delete", znode.StepCheck: "check"}

func explainStep(err error, steps []znode.Step) error {
	failed, ok := errors.AsType[*znode.StepError](err)
	if !ok {
		return err
	}
	step := steps[failed.Index]
	hint := fmt.Sprintf("Step %d of %d (%s %s) failed; nothing was written.", failed.Index+1, len(steps), stepVerbs[step.Kind], step.Node.Path)
	return command.WithHint(failed.Err, hint)
}

func reportCommit(call *command.Call, done []change.Done) error {
	if err := printCreated(call, done); err != nil {
		return err
	}
	if call.AtPrompt() {
		call.Out.InfoToStderr(output.Good, "Committed "+output.Count(len(done), "step", "steps")+".")
	}
	return nil
}
