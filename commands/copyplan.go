package commands

import (
	"cmp"
	"context"
	"fmt"

	"zksh/internal/change"
	"zksh/internal/command"
	"zksh/internal/image"
	"zksh/internal/output"
	"zksh/internal/znode"
)

var (
	overwriteFlag  = command.Flag{Long: "overwrite", Help: "replace values and ACLs that differ"}
	exactFlag      = command.Flag{Long: "exact", Help: "raise every sequence counter however far, and the data versions too"}
	noCountersFlag = command.Flag{Long: "no-counters", Help: "do not raise the sequence counters"}

	exactOrNoCounters = [][]string{{"exact", "no-counters"}}
)

func keepOf(call *command.Call) image.Keep {
	switch {
	case call.Has("exact"):
		return image.KeepVersions
	case call.Has("no-counters"):
		return image.KeepValues
	}
	return image.KeepCounters
}

// nameLowCounters names the counters and versions that were over the budget. The error says how to finish the job.
func (w *treeWork) nameLowCounters(short []change.Shortfall, finish string) error {
	if len(short) == 0 {
		return nil
	}
	for _, low := range short {
		what := "sequence counter"
		if low.Version {
			what = "data version"
		}
		w.warn(fmt.Sprintf("The %s of %s stays %s too low.", what, low.Path, output.Comma(low.Steps)))
	}
	failure := command.Refuse("CountersTooLow", short[0].Path, fmt.Sprintf(
		"Numbers that were used before may be given out again: counters and versions are raised by %s steps at most.", output.Comma(change.CounterBudget)))
	return command.WithHint(failure, "To finish: "+finish)
}

// planCopy compares an image with its place. advice says how to get past a conflict.
func (w *treeWork) planCopy(ctx context.Context, at site, img *image.Image, placement change.Placement, advice string) (*change.Copy, *write, error) {
	placement.DefaultACL, placement.Keep = at.defaultACL, keepOf(w.call)
	plan, err := change.Job{Job: at.Job}.PlanCopy(ctx, img, placement)
	if err != nil {
		return nil, nil, err
	}
	planned := &write{Plan: plan, at: &at, values: copiedValues}
	planned.question = func(changes string, _ *change.Review) string {
		return "At " + pathOn(placement.Root, at.name) + ": " + changes + "?"
	}
	if count, first := plan.Conflicts(); count > 0 {
		planned.refusal = &znode.Error{Code: znode.NodeExists, Path: first.Path, Detail: fmt.Sprintf(
			"It has another %s. Nothing was written. %s: --dry-run lists the conflicts, and %s",
			nameAspects(first.Aspects), output.Count(count, "node differs", "nodes differ"), advice)}
	}
	return plan, planned, nil
}

// ofCopy adds what a copy has left as it was.
func (s planSummary) ofCopy(plan *change.Copy) planSummary {
	s.Path = plan.Root
	s.Unchanged, s.Unverified = plan.Unchanged, plan.Unverified
	s.Spared, s.Ahead = plan.Spared, plan.Ahead
	return s
}

// planImage plans to write an image at root, as import and cp do. source counts what was left out of the image.
func (w *treeWork) planImage(ctx context.Context, at site, img *image.Image, root string, source image.Census) (*change.Copy, *write, error) {
	call := w.call
	if err := warnOfLostKinds(ctx, call, img.Root, img.Has); err != nil {
		return nil, nil, err
	}
	placement := change.Placement{Root: root, Prune: call.Has("prune")}
	if call.Has("overwrite") {
		placement.Replace = change.ReplaceAll
	}
	plan, planned, err := w.planCopy(ctx, at, img, placement, "--overwrite replaces them.")
	if err != nil {
		return nil, nil, err
	}
	planned.explain = func(err error, done change.Outcome) error { return unfinished(err, done, "Run it again to finish.") }
	planned.report = func(summary planSummary) error {
		summary = summary.ofCopy(plan)
		summary.source, summary.Skipped = source, source.Ephemeral+source.System+source.Unreadable
		if err := call.Out.SummaryToStderr(summary); err != nil {
			return err
		}
		w.nameUnestimated(plan.NotEstimated)
		return cmp.Or(w.nameLowCounters(plan.OverBudget, call.Again("--exact", "dry-run")), refuseUnverified(plan))
	}
	planned.risks = w.findWrongRoot(at, img, root, plan.Pruned())
	if len(planned.risks) == 0 && img.ExportedFrom != "" {
		planned.risks = w.findBetterRoot(plan)
	}
	planned.preview = planned.report
	return plan, planned, nil
}

// nameUnestimated only warns: the source has no counters, and a name may only look like a sequential one.
func (w *treeWork) nameUnestimated(parents []string) {
	if len(parents) == 0 {
		return
	}
	where := parents[0]
	if len(parents) > 1 {
		where += " and " + output.Comma(len(parents)-1) + " more"
	}
	w.warn("Below " + where + ", a name ends in a number too high to count up to. Sequential nodes there will get lower numbers.")
}

// refuseUnverified is the error for a copy that could not look at some of its targets, and so may have left them wrong.
func refuseUnverified(plan *change.Copy) error {
	if plan.Unverified == 0 {
		return nil
	}
	path := plan.FirstUnverified()
	failure := command.Refuse("NoAuth", path, "Insufficient permission : "+path)
	return command.WithHint(failure, "It may still hold another value. Log in with --auth or addauth, and run it again.")
}

// mayOpenValues reports whether a copy could meet the risk OpenACL, so that it is worth finding out which values are private.
func mayOpenValues(call *command.Call, at site, img *image.Image) bool {
	return !img.HasACLs && at.defaultACL.Source == change.Fallback && !allows(call, change.OpenACL)
}
