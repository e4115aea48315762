package commands

import (
	"context"
	"slices"
	"strings"

	"zksh/internal/change"
	"zksh/internal/command"
	"zksh/internal/output"
)

var allowFlag = command.Flag{Long: "allow", Takes: riskValue(), Repeats: true, Help: `accept a risk; "help risks" lists them`}

func riskValue() command.Value {
	value := command.Value{Name: "RISK", Brief: true}
	for _, name := range change.RiskNames {
		value.Choices = append(value.Choices, string(name))
	}
	return value
}

// allows reports whether the operator has accepted a risk beforehand.
func allows(call *command.Call, risk change.RiskName) bool {
	return call.SaidYes() || slices.Contains(call.Texts("allow"), string(risk))
}

// judges reports whether the write can meet a risk. Runbooks in zkCli's forms run as they always have.
func (r *runner) judges(risk change.RiskName) bool {
	switch {
	case allows(r.call, risk):
		return false
	case risk == change.NoUndo:
		return r.isJournalled() && !r.isStep && (!r.zkCliForm || r.call.Attended())
	}
	return !r.commits && (!r.zkCliForm || r.call.AtPrompt())
}

// findRisks returns those that have not been accepted.
func (r *runner) findRisks(ctx context.Context) ([]change.Risk, error) {
	risks := slices.DeleteFunc(slices.Concat(r.risks, r.findUnmatchedExclude()), func(risk change.Risk) bool { return !r.judges(risk.Name) })
	for _, name := range change.RiskNames {
		if !r.judges(name) {
			continue
		}
		risk, err := r.findInActions(ctx, name)
		if err != nil {
			return nil, err
		}
		if risk != nil {
			risks = append(risks, *risk)
		}
	}
	if risk := r.outline.FindClearPassword(); risk != nil && r.zkCliForm && !r.judges(risk.Name) {
		r.warn(risk.Reason + " " + risk.Advice)
	}
	return risks, nil
}

// findInActions returns the risk of that name if the plan's actions show it, or else nil.
func (r *runner) findInActions(ctx context.Context, name change.RiskName) (*change.Risk, error) {
	switch {
	case name == change.OpenACL:
		return r.job.FindOpenACL(ctx, r.Plan)
	case name == change.BadValue && r.values == fileValues:
		return r.job.FindBadValue(ctx, r.Plan, change.SpoiltByFile)
	case name == change.BadValue && r.values == exportedValues:
		return r.job.FindBadValue(ctx, r.Plan, change.SpoiltInExport)
	case name == change.ClearPassword:
		return r.outline.FindClearPassword(), nil
	case name == change.ManyWrites:
		return r.outline.FindManyWrites(), nil
	case name == change.NoUndo:
		return r.findNoUndo(ctx)
	}
	return nil, nil
}

// acceptRisks is the rule for risks, for a command that has no plan to show: it asks, or else refuses.
func (w *treeWork) acceptRisks(ctx context.Context, risks ...change.Risk) error {
	risks = slices.DeleteFunc(risks, func(risk change.Risk) bool { return allows(w.call, risk.Name) })
	if len(risks) == 0 {
		return nil
	}
	if !w.call.Attended() {
		return refuseRisks(w.call, risks)
	}
	w.progress.Done()
	for _, risk := range risks {
		w.call.Out.ToStderr(riskNoticeOf(risk))
	}
	return w.call.Ask(ctx, "Go on all the same?")
}

// refuseRisks names them all. The last is the error.
func refuseRisks(call *command.Call, risks []change.Risk) error {
	var flags []string
	for i, risk := range risks {
		if flag := "--allow " + string(risk.Name); !slices.Contains(flags, flag) {
			flags = append(flags, flag)
		}
		if i < len(risks)-1 {
			call.Out.ToStderr(riskNoticeOf(risk))
		}
	}
	last := risks[len(risks)-1]
	failure := command.Refuse("Risk", last.Path, "Risk "+string(last.Name)+": "+withOthers(last))
	failure.Risk = string(last.Name)
	failure.Hint = strings.TrimSpace("Nothing was written. If it is meant, add " + strings.Join(flags, " ") + ". " + last.Advice)
	return failure
}

func withOthers(risk change.Risk) string {
	if risk.Others == 0 {
		return risk.Reason
	}
	return risk.Reason + " " + output.Count(risk.Others, "more node is", "more nodes are") + " like it."
}

type riskNotice struct {
	output.Notice
	Risk   change.RiskName `json:"risk"`
	Path   string          `json:"path,omitempty"`
	Advice string          `json:"advice,omitempty"`
}

func riskNoticeOf(risk change.Risk) riskNotice {
	notice := output.Notice{Kind: "risk", Message: "Risk " + string(risk.Name) + ": " + withOthers(risk), Style: output.Caution}
	return riskNotice{notice, risk.Name, risk.Path, risk.Advice}
}

func (n riskNotice) Render(page *output.Page) {
	n.Notice.Render(page)
	if n.Advice != "" {
		page.Message(output.Normal, n.Advice)
	}
}
