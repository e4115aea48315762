package commands

import (
	"cmp"
	"strings"

	"zksh/internal/change"
	"zksh/internal/command"
	"zksh/internal/image"
	"zksh/internal/output"
	"zksh/internal/znode"
)

type planSummary struct {
	Path       string `json:"path,omitempty"`
	Server     string `json:"server,omitempty"`
	DryRun     bool   `json:"dryRun,omitempty"`
	Created    int    `json:"created"`
	Updated    int    `json:"updated"`
	Deleted    int    `json:"deleted"`
	Unchanged  int    `json:"unchanged"`
	Skipped    int    `json:"skipped,omitempty"`
	Unverified int    `json:"unverified,omitempty"`
	Spared     int    `json:"spared,omitempty"`
	// Counters and Versions count the nodes on which those are raised. Writes is what that takes.
	Counters int `json:"counters,omitempty"`
	Versions int `json:"versions,omitempty"`
	Writes   int `json:"writes,omitempty"`
	Ahead    int `json:"ahead,omitempty"`
	// Risks are named by a dry run.
	Risks []change.RiskName `json:"risks,omitempty"`

	source image.Census
	// entry is the write's own in the journal, or 0.
	entry int
	// passedOver means that some node has been named as refused or unreadable.
	passedOver bool
	// asked means that a question has shown the plan.
	asked bool
}

// raised is such as "2 counters and 1 version", or "".
func (s planSummary) raised() string {
	var parts []string
	if s.Counters > 0 {
		parts = append(parts, output.Count(s.Counters, "counter", "counters"))
	}
	if s.Versions > 0 {
		parts = append(parts, output.Count(s.Versions, "version", "versions"))
	}
	return strings.Join(parts, " and ")
}

func (s planSummary) Render(page *output.Page) {
	changes := s.changes()
	if changes == "" && s.raised() != "" {
		changes = "the values match"
	} else if changes == "" {
		changes = "nothing to change"
		if s.Unverified > 0 {
			changes = "nothing written"
		}
	}
	if s.Unchanged > 0 {
		changes += "; " + output.Comma(s.Unchanged) + " unchanged"
	}
	page.Line(strings.TrimSpace(pathOn(s.Path, s.Server) + ": " + changes + ". " + skipped(s.source)))
	s.renderRaised(page)
	renderAhead(page, s.Ahead)
	if s.Spared > 0 {
		page.Line("Not pruned: " + output.Count(s.Spared, "ephemeral node", "ephemeral nodes") + ", and the nodes above.")
	}
	if s.Unverified > 0 {
		page.Put(output.Caution, "Not compared or written: "+countNodes(s.Unverified)+" there already that we may not read.").End()
	}
}

func (s planSummary) renderRaised(page *output.Page) {
	if raised := s.raised(); raised != "" && s.DryRun {
		page.Linef("Would raise %s, which takes %s.", raised, output.Count(s.Writes, "write", "writes"))
	} else if raised != "" {
		page.Linef("Raised %s.", raised)
	}
}

func renderAhead(page *output.Page, nodes int) {
	if nodes > 0 {
		page.Put(output.Caution, "Not exact: "+output.Count(nodes, "node has", "nodes have")+" a higher counter or version, which nothing lowers.").End()
	}
}

func (r *runner) summary(done change.Outcome) planSummary {
	summary := summaryOf(done)
	summary.Path, summary.Server = r.call.Arg(0), r.site.name
	summary.Writes = r.outline.Writes
	summary.asked = r.asked
	return summary
}

func summaryOf(done change.Outcome) planSummary {
	return planSummary{Created: done.Created, Updated: done.Updated, Deleted: done.Deleted, Counters: done.Counters, Versions: done.Versions}
}

// tally is so many nodes that a verb applies to.
type tally struct {
	verb  string
	nodes int
}

// spellTallies is such as "created 3 nodes, deleted 1", or "".
func spellTallies(tallies ...tally) string {
	var parts []string
	for _, t := range tallies {
		if t.nodes > 0 && len(parts) == 0 {
			parts = append(parts, t.verb+" "+countNodes(t.nodes))
		} else if t.nodes > 0 {
			parts = append(parts, t.verb+" "+output.Comma(t.nodes))
		}
	}
	return strings.Join(parts, ", ")
}

// changes is such as "created 3 nodes, deleted 1", or "".
func (s planSummary) changes() string {
	if s.DryRun {
		return spellTallies(tally{"would create", s.Created}, tally{"would update", s.Updated}, tally{"would delete", s.Deleted})
	}
	return spellTallies(tally{"created", s.Created}, tally{"updated", s.Updated}, tally{"deleted", s.Deleted})
}

// describeChanges is such as "create 3 nodes, update 1".
func describeChanges(review *change.Review) string {
	changes := spellTallies(
		tally{"create", review.Created},
		tally{"update", review.Updated - review.ACLsOnly},
		tally{"set the ACL of", review.ACLsOnly},
		tally{"delete", review.Deleted},
	)
	if raised := summaryOf(review.Outcome).raised(); changes == "" && raised != "" {
		return "raise " + raised
	}
	return cmp.Or(changes, "change nothing")
}

// wording is how a report speaks of a plan that does one thing to its nodes.
type wording struct{ past, doing string }

func wordsOf(review *change.Review) wording {
	switch {
	case review.Created > 0:
		return wording{"Created", "creating"}
	case review.Deleted > 0:
		return wording{"Deleted", "deleting"}
	case review.ACLsOnly > 0:
		return wording{"Set the ACL of", "changing"}
	}
	return wording{"Set", "setting"}
}

func (r *runner) printReport(summary planSummary) error {
	call := r.call
	if err := r.print(); err != nil {
		return err
	}
	own := r.report
	if summary.DryRun {
		own = r.preview
	}
	if own != nil {
		return own(summary)
	}
	if summary.DryRun && !call.Out.JSON {
		call.Out.InfoToStderr(output.Normal, "Would "+describeChanges(r.review)+".")
		return nil
	}
	if err := r.printSteps(); err != nil {
		return err
	}
	bulk := r.bulk || r.isSweep || call.Matches != nil
	switch {
	case call.Out.JSON && (bulk || summary.DryRun):
		return call.Out.ToStdout(summary)
	case call.Matches != nil, bulk && call.AtPrompt(): // to a script, zkCli prints nothing for a subtree
		call.Out.InfoToStderr(output.Normal, wordsOf(r.outline).past+" "+countNodes(r.done.Nodes())+".")
	}
	return nil
}

// printSteps prints what zkCli does for each step: the path of a new node, and with -s the stat.
func (r *runner) printSteps() error {
	if r.list == nil {
		return nil
	}
	r.showLoneChange()
	for _, step := range r.list.Done {
		if hasStat := step.Kind == znode.StepSet || step.Kind == znode.StepSetACL; hasStat && r.call.Has("s") {
			if err := printStat(r.call, step.Node.Path, step.Result.Stat); err != nil {
				return err
			}
		}
	}
	return printCreated(r.call, r.list.Done)
}

func printCreated(call *command.Call, done []change.Done) error {
	for _, step := range done {
		if step.Kind != znode.StepCreate || step.Implied {
			continue
		}
		if err := call.Out.SummaryToStderr(createdRecord{step.Result.Path}); err != nil {
			return err
		}
	}
	return nil
}

func printStat(call *command.Call, path string, stat znode.Stat) error {
	out := call.Out
	if call.Matches != nil && !out.JSON {
		label(&out, path)
	}
	return out.ToStdout(nodeStat{Path: path, Stat: statOf(stat)})
}

// showLoneChange shows at the prompt what one set has changed, unless a question or a watch has.
func (r *runner) showLoneChange() {
	if r.loneSet() == nil || len(r.list.Done) == 0 || !r.call.AtPrompt() || r.call.Out.JSON {
		return
	}
	step := r.list.Done[0] // after a race it is another than the one that was planned
	if step.Before == nil {
		return
	}
	before, after := step.Before.Stat, step.Result.Stat
	switch {
	case after.Czxid != before.Czxid || after.Version != before.Version+1:
		warning := "Another client wrote to " + step.Node.Path + " a moment earlier."
		if r.isJournalled() {
			warning += " undo --dry-run shows the value that was replaced."
		}
		r.warn(warning)
	case !r.asked && !r.watched:
		r.call.Out.ToStderr(valueChange{step.Before.Data, step.Node.Data})
	}
}

type createdRecord struct {
	Path string `json:"path"`
}

func (c createdRecord) Render(page *output.Page) { page.Line("Created " + c.Path) }

// unfinished adds to an error what had been written by then.
func unfinished(err error, outcome change.Outcome, advice string) error {
	if command.Explain(err).Name == "CountersTooLow" {
		return err // it has its own advice
	}
	summary := summaryOf(outcome)
	if done := summary.changes(); done != "" {
		err = withOutcome(err, "Stopped part way: "+done+".")
	}
	if outcome.TemporaryACLs {
		err = withOutcome(err, "Some nodes may have a temporary ACL.")
	}
	if outcome != (change.Outcome{}) || znode.Uncertain(err) {
		err = withOutcome(err, advice)
	}
	return err
}
