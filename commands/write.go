package commands

import (
	"cmp"
	"context"
	"math"
	"slices"

	"zksh/internal/change"
	"zksh/internal/command"
	"zksh/internal/session"
	"zksh/internal/znode"
)

// writer declares a command that changes a server. It gives a plan, and is given nothing to write with.
// The runner does the rest: the dry run, the risks, the question, patterns, txn, the journal and the report.
type writer struct {
	command.Command
	// Plan only reads. It returns nil if there is nothing to write. If only a flag makes the command write, Run serves the other calls.
	Plan func(context.Context, *treeWork) (*write, error)
	// OnePath keeps the first argument from being a pattern, and NoTxn keeps the command out of transactions.
	OnePath, NoTxn bool
	// Commits means that the command writes the open transaction's steps, which were judged as they were typed.
	Commits bool
	// InZkCli means that zkCli has the command, with ZkCliFlags. Such a call meets no risk in a runbook.
	InZkCli    bool
	ZkCliFlags []string
}

// write is a plan, with what the runner cannot tell from its actions. All but the plan may be left out.
type write struct {
	change.Plan
	// at is the ensemble that is written to, if that is not the shell's own.
	at *site
	// through is the view of the session that writes, such as one without the chroot.
	through *session.Session
	values  valueSource
	// risks are those that only planning can see. cautions are warnings that the prompt asks about.
	risks    []change.Risk
	cautions []string
	// refusal ends the command, after a dry run has listed the plan.
	refusal error
	// notZkCli marks a call that is no zkCli form after all.
	notZkCli bool
	// insists asks whenever somebody is there to answer. shown lists the start of the plan among the results.
	insists, shown bool
	// described means that planning has said what the question is about, so that it needs no sample.
	described bool
	// bulk gives the summary of many nodes, which a pattern and a sweep get anyway.
	bulk bool
	// undoes is the entry of the journal that the write takes back.
	undoes int

	// question words the question, given such as "create 1 node, delete 2".
	question func(changes string, review *change.Review) string
	// refresh works the plan out again after a question, for a write that keeps what others have changed meanwhile.
	refresh func(context.Context) error
	// report prints what was done, and preview what a dry run would do.
	report, preview func(planSummary) error
	// explain words a failure between planning and the report.
	explain func(error, change.Outcome) error
}

// valueSource says where a plan's new values come from.
type valueSource int

const (
	typedValues valueSource = iota
	// fileValues come from a file, a folder or stdin.
	fileValues
	// exportedValues come from an export's file, which cannot lose them or change their line ends unnoticed.
	exportedValues
	// copiedValues come from a tree or from the journal.
	copiedValues
)

var dryRunFlag = command.Flag{Long: "dry-run", Rehearses: true, Help: "show the plan and write nothing"}

// declareWriter adds a writing command, with the flags that the runner gives it.
func declareWriter(c writer) {
	declared := c.Command
	declared.Writes = !slices.ContainsFunc(c.Flags, func(flag command.Flag) bool { return flag.Writes })
	declared.InTxn = !c.NoTxn
	common := []command.Flag{dryRunFlag, allowFlag}
	if len(c.Args) > 0 && c.Args[0].Kind == command.Path && !c.OnePath {
		patterns := *cmp.Or(c.Patterns, &command.Patterns{})
		patterns.Together = true
		declared.Patterns = &patterns
		common = append(common, rateFlag)
	}
	declaresItself := func(flag command.Flag) bool {
		return slices.ContainsFunc(c.Flags, func(own command.Flag) bool { return own.Long == flag.Long })
	}
	declared.Flags = slices.Concat(c.Flags, slices.DeleteFunc(common, declaresItself))
	declared.Run = c.run
	declare(declared)
}

func (c writer) run(ctx context.Context, call *command.Call) error {
	if !call.Writes() {
		return c.Run(ctx, call)
	}
	return withTree(call, func(w *treeWork) error {
		if !call.WritesElsewhere() && call.Txn == nil {
			if err := w.here().checkWritable(call); err != nil {
				return err
			}
		}
		isStep := call.Txn != nil && !c.Commits
		if isStep {
			w.Reader = change.After(w.Reader, call.Txn.Steps)
		}
		planned, err := c.Plan(ctx, w)
		if err != nil || planned == nil {
			return nothingWritten(ctx, err)
		}
		r := runner{treeWork: w, write: planned, site: *cmp.Or(planned.at, new(w.here())), isStep: isStep, commits: c.Commits}
		r.zkCliForm = c.InZkCli && call.HasOnly(append([]string{"dry-run", "allow"}, c.ZkCliFlags...)) && !planned.notZkCli
		r.job = change.Job{Job: r.site.Job}
		if !c.Commits {
			r.list, _ = planned.Plan.(*change.List)
		}
		_, r.isSweep = planned.Plan.(change.Sweep)
		return r.run(ctx)
	})
}

// runner takes one write from its plan to its report.
type runner struct {
	*treeWork
	*write
	site site
	job  change.Job
	// list is the plan, if that is steps which each succeed or fail by themselves.
	list *change.List
	// isStep means that the write joins the open transaction, and commits that it sends it.
	isSweep, isStep, commits, zkCliForm bool
	// outline and review sum the plan up. They differ only for a sweep, whose review takes a walk and is nil until it is needed.
	outline, review *change.Review
	// asked means that the operator has seen the plan and said yes.
	asked, acceptedNoUndo bool
	// watched means that a watch shows the diff of the plan's one new value.
	watched bool
	done    change.Outcome
}

func (r *runner) run(ctx context.Context) error {
	if err := r.sumUp(ctx); err != nil {
		return r.stopped(nothingWritten(ctx, err))
	}
	switch {
	case r.call.Has("dry-run"):
		return r.rehearse(ctx)
	case r.refusal != nil:
		return r.stopped(r.refusal)
	}
	// What planning has passed over is named before any question.
	passedOver := r.printProblem(ctx)
	if err := r.agree(ctx); err != nil {
		return r.stopped(nothingWritten(ctx, err))
	}
	if r.isStep {
		return cmp.Or(r.addToTxn(), passedOver)
	}
	if r.commits {
		r.call.Txn = nil // a no has left it open
	}
	if step := r.loneSet(); step != nil && r.at == nil {
		r.watched = watchShows(r.call, step.Node.Path)
	}
	saved, err := r.apply(ctx)
	r.progress.Done()
	if r.watched {
		r.call.Watches().Flush(ctx)
	}
	if err != nil {
		return r.stopped(err)
	}
	passedOver = cmp.Or(r.printProblem(ctx), passedOver)
	summary := r.summary(r.done)
	summary.entry, summary.passedOver = saved.id, passedOver != nil
	err = r.printReport(summary)
	r.pointToUndo(saved)
	return cmp.Or(err, passedOver)
}

// sumUp drops the steps that are sure to fail, where they would be shown, and outlines the rest.
func (r *runner) sumUp(ctx context.Context) (err error) {
	dryRun := r.call.Has("dry-run")
	if r.list != nil && (dryRun || r.mayAskAboutVersions()) {
		if err := r.list.Rehearse(ctx); err != nil {
			return err
		}
		if len(r.list.Steps) == 0 && !dryRun {
			return r.printProblem(ctx)
		}
	}
	if err := r.readLoneValue(ctx); err != nil {
		return err
	}
	r.outline, err = change.ReviewOf(ctx, change.Outline(r.Plan), nil)
	if !r.isSweep {
		r.review = r.outline
	}
	return err
}

// reviewAll takes the walk that a sweep's review needs, once.
func (r *runner) reviewAll(ctx context.Context) (err error) {
	if r.review == nil {
		r.review, err = change.ReviewOf(ctx, r.Plan, nil)
	}
	return err
}

// rehearse is the dry run.
func (r *runner) rehearse(ctx context.Context) error {
	err := r.listActions(ctx, math.MaxInt)
	if err != nil || r.refusal != nil {
		return cmp.Or(err, r.refusal)
	}
	risks, err := r.findRisks(ctx)
	if err != nil {
		return err
	}
	r.progress.Done()
	passedOver := r.printProblem(ctx)
	summary := r.summary(r.review.Outcome)
	summary.DryRun = true
	for _, risk := range risks {
		r.call.Out.ToStderr(riskNoticeOf(risk))
		summary.Risks = append(summary.Risks, risk.Name)
	}
	return cmp.Or(r.printReport(summary), passedOver)
}

func (r *runner) addToTxn() error {
	goesAlone := func(step change.Step) bool { return step.Kind == znode.StepSetACL || step.IfMissing }
	if r.list == nil || slices.ContainsFunc(r.list.Steps, goesAlone) {
		return r.call.Usagef(notInTxn)
	}
	for _, step := range r.list.Steps {
		r.call.Txn.Steps = append(r.call.Txn.Steps, step.Step)
	}
	return nil
}

const notInTxn = "cannot be part of a transaction; commit or abort first"

// stopped adds to an error how far a write of many nodes had come, unless the command words that itself.
func (r *runner) stopped(err error) error {
	if r.explain != nil {
		return r.explain(err, r.done)
	}
	if r.done.Nodes() == 0 {
		return err
	}
	return stoppedAfter(err, wordsOf(r.outline).doing, r.done.Nodes())
}

// nothingWritten reassures where reading was cut short, and the operator cannot tell how far it came.
func nothingWritten(ctx context.Context, err error) error {
	if err != nil && (ctx.Err() != nil || znode.Unreachable(err)) {
		return withOutcome(err, "Nothing was written.")
	}
	return err
}

// changes is the job that plans writes to the shell's own ensemble.
func (w *treeWork) changes() change.Job { return change.Job{Job: w.Job} }

// eachPath plans one step for the call's path, or for each match of its pattern. Children come before their parents.
func (w *treeWork) eachPath(stepFor func(path string) znode.Step) *write {
	list := &change.List{Job: w.changes(), Independent: w.call.Matches != nil}
	for _, path := range w.call.Paths() {
		list.Steps = append(list.Steps, change.Step{Step: stepFor(path), ACLSource: change.Given})
	}
	// A parent cannot go before its children, and its new ACL may hide them.
	if list.Steps[0].Kind != znode.StepSet {
		slices.Reverse(list.Steps)
	}
	return &write{Plan: list}
}

// rewriteEach plans a new value for the call's path, or for each match, from the value that it has.
// In a transaction that is the value which the earlier steps leave.
func (w *treeWork) rewriteEach(ctx context.Context, rewrite func(path string, old []byte) ([]byte, error)) (*write, error) {
	list, err := w.changes().Rewrite(ctx, znode.ReadData, w.call.Paths(), func(path string, node znode.Node) (znode.Step, error) {
		data, err := rewrite(path, node.Data)
		return znode.SetStep(path, data, node.Stat.Version), err
	})
	return &write{Plan: list}, err
}
