package commands

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"zksh/internal/acl"
	"zksh/internal/change"
	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/tree"
	"zksh/internal/znode"
)

// This file is the one rule for what a write asks. docs/writes.md states it.

// agree returns nil if the write may go ahead.
func (r *runner) agree(ctx context.Context) error {
	call := r.call
	risks, err := r.findRisks(ctx)
	if err != nil {
		return err
	}
	if len(risks) > 0 && !call.Attended() {
		return refuseRisks(call, risks)
	}
	var cautions []string
	if call.Asks() {
		if cautions, err = r.findCautions(ctx); err != nil {
			return err
		}
	}
	doubtful := len(risks)+len(cautions) > 0
	if r.shown {
		err = r.showStart(ctx)
	} else if doubtful || r.mayAsk() {
		err = r.reviewAll(ctx)
	}
	if err != nil {
		return err
	}
	if doubtful || r.asksAboutSize() {
		return r.ask(ctx, risks, cautions)
	}
	r.showMatches()
	return nil
}

// mayAsk reports whether the size of the plan can lead to a question.
func (r *runner) mayAsk() bool {
	call := r.call
	insists := r.insists && call.Attended() && !call.SaidYes()
	return insists || call.Asks() || call.AlwaysAsk
}

// mayAskAboutVersions reports whether a question could be about steps whose versions nobody has compared with the nodes'.
func (r *runner) mayAskAboutVersions() bool {
	uncompared := func(step change.Step) bool {
		return step.Kind != znode.StepCreate && step.Version != znode.AnyVersion && step.Before == nil
	}
	return r.call.Attended() && !r.call.SaidYes() && !r.isStep && slices.ContainsFunc(r.list.Steps, uncompared)
}

func (r *runner) asksAboutSize() bool {
	switch {
	case !r.mayAsk(), r.review.Empty():
		return false
	case r.call.AlwaysAsk, r.insists:
		return true
	case r.isStep:
		return false // commit asks
	}
	return r.review.Large() || r.site.confirms
}

// ask shows the plan and what is wrong with it, and asks once.
func (r *runner) ask(ctx context.Context, risks []change.Risk, cautions []string) error {
	showsSample := !r.shown && !r.described
	if showsSample {
		if err := r.job.ReadSample(ctx, r.review.Sample); err != nil {
			return err
		}
		r.progress.Done()
		r.call.Out.ToStderr(sampleOf(r.review))
	}
	if n := r.review.Ephemerals; n > 0 {
		r.warn(output.Count(n, "of them belongs to a live session.", "of them belong to live sessions."))
	}
	if n := r.review.Unread; n > 0 {
		r.warn("We may not read " + countNodes(n) + ". Any nodes further down are not counted, and may change too.")
	}
	if n := r.review.Opened; n > 0 {
		r.warn("More people could read " + countNodes(n) + ", such as " + r.review.FirstOpened + ".")
	}
	for _, caution := range cautions {
		r.warn(caution)
	}
	for _, risk := range risks {
		r.call.Out.ToStderr(riskNoticeOf(risk))
	}
	r.asked = true
	r.acceptedNoUndo = slices.ContainsFunc(risks, func(risk change.Risk) bool { return risk.Name == change.NoUndo })
	r.progress.Done()
	if err := r.call.Ask(ctx, r.wordQuestion(len(risks)+len(cautions) > 0)); err != nil {
		return err
	}
	switch {
	case r.refresh != nil:
		return r.refresh(ctx)
	case showsSample:
		return r.checkAsShown(ctx)
	}
	return nil
}

// checkAsShown keeps a yes from holding for more than the question has shown.
func (r *runner) checkAsShown(ctx context.Context) error {
	if err := r.job.CheckSample(ctx, r.review.Sample); err != nil {
		return withOutcome(err, "Nothing was written.")
	}
	if !r.isSweep {
		return nil
	}
	now, err := change.ReviewOf(ctx, r.Plan, nil)
	path, gained := now.Gained(r.review)
	if err != nil || !gained {
		return err
	}
	failure := command.Refuse("BadVersion", path, "Another client has made "+cmp.Or(path, "a node")+" since the question was asked.")
	return command.WithHint(failure, "Nothing was written. Run it again. With --yes it takes whatever is there by then.")
}

func (r *runner) wordQuestion(doubtful bool) string {
	changes := describeChanges(r.review)
	switch {
	case r.question != nil:
		return r.question(changes, r.review)
	case doubtful && r.review.Nodes() <= 1:
		return "Write it anyway?"
	case r.review.Nodes() == 1 && r.review.Deleted == 1:
		return "Delete " + r.review.Sample[0].Path + "?"
	}
	return strings.ToUpper(changes[:1]) + changes[1:] + "?"
}

// findCautions returns the warnings that only the prompt stops for.
func (r *runner) findCautions(ctx context.Context) ([]string, error) {
	cautions := slices.Clone(r.cautions)
	if r.commits {
		return cautions, nil
	}
	if r.values == typedValues {
		broken, err := r.job.FindBadValue(ctx, r.Plan, change.BreaksJSON)
		if err != nil {
			return nil, err
		}
		if broken != nil {
			cautions = append(cautions, withOthers(*broken))
		}
	}
	for _, action := range r.outline.GivenACLs {
		if warnings, err := r.lockOut(ctx, action); err != nil || warnings != nil {
			return append(cautions, warnings...), err
		}
	}
	return cautions, nil
}

// lockOut warns of a list that we could not change back.
func (r *runner) lockOut(ctx context.Context, action change.Action) (warnings []string, err error) {
	s := r.site.Session
	us := acl.Us{Credentials: s.Credentials()}
	if us.Granted(action.After.ACL)&acl.Admin != 0 {
		return nil, nil
	}
	verb := "would"
	us.Identities, err = s.WhoAmI(ctx)
	if errors.Is(err, znode.Unimplemented) {
		verb = "may" // this server cannot say which address or principal it sees
	} else if err != nil {
		return nil, err
	}
	granted := us.Granted(action.After.ACL)
	if granted&acl.Admin != 0 {
		return nil, nil
	}
	subject := action.Path
	if r.call.Matches != nil {
		subject = r.call.Path(0)
	}
	if r.isSweep {
		subject += " and all below it"
	}
	return []string{
		"This ACL " + verb + " lock us out of " + subject + ".",
		"It leaves us " + cmp.Or(acl.Words(granted), "no permission") + "; changing it back takes admin.",
	}, nil
}

// loneSet returns the step of a plan that is nothing but one new value.
func (r *runner) loneSet() *change.Step {
	if r.list == nil || len(r.list.Steps) != 1 || r.list.Steps[0].Kind != znode.StepSet {
		return nil
	}
	return &r.list.Steps[0]
}

// readLoneValue reads what a lone set at the prompt replaces, so that its diff can be shown.
func (r *runner) readLoneValue(ctx context.Context) error {
	step := r.loneSet()
	if step == nil || step.Before != nil || !r.call.AtPrompt() {
		return nil
	}
	node, err := r.site.Reader.Read(ctx, znode.ReadData, step.Node.Path)
	if err == nil {
		step.Before = &node
	} else if !tree.ConcernsOneNode(err) {
		return err
	}
	return nil
}
