package commands

import (
	"context"
	"fmt"
	"strings"

	"zksh/internal/command"
	"zksh/internal/ensemble"
	"zksh/internal/output"
)

// verifyShown is how many differences a terminal gets, and how many unreadable nodes are named.
const verifyShown = 20

func verifyEnsemble(ctx context.Context, call *command.Call, survey ensemble.Survey) error {
	var record verifiedRecord
	err := withTree(call, func(w *treeWork) (err error) {
		record.Verification, err = survey.Verify(ctx, w.Job)
		return err
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		// Status 1 is kept for trees that differ.
		return &command.Failure{Name: "NoAnswer", Status: command.StatusUnavailable, Message: "The comparison stopped at " + err.Error()}
	}
	record.Verdict, record.Reason = judgeVerification(record.Verification)
	return printWithStatus(call, record, record.status())
}

type treesVerdict string

const (
	treesSame       treesVerdict = "same"
	treesDifferent  treesVerdict = "different"
	treesIncomplete treesVerdict = "incomplete"
)

var treesStyles = map[treesVerdict]output.Style{treesSame: output.Good, treesDifferent: output.Bad, treesIncomplete: output.Caution}

type verifiedRecord struct {
	Verdict treesVerdict `json:"verdict"`
	Reason  string       `json:"reason"`
	ensemble.Verification
}

func (v verifiedRecord) status() int {
	switch {
	case v.Verdict == treesSame:
		return 0
	case v.Verdict == treesIncomplete && (!v.Complete || len(v.Compared) < 2):
		return command.StatusUnavailable
	}
	return command.StatusRefused
}

func judgeVerification(v ensemble.Verification) (verdict treesVerdict, reason string) {
	servers := fmt.Sprintf("%d of %d servers", len(v.Compared), len(v.Compared)+len(v.Skipped))
	agree := servers + " hold the same " + countNodes(v.Nodes)
	more := ""
	if v.MayBeMore {
		more = "; there may be members that are not listed"
	}
	switch {
	case len(v.Differences) > 0:
		return treesDifferent, fmt.Sprintf("%d of %s, on %s", len(v.Differences), countNodes(v.Nodes), servers) + more
	case len(v.Compared) < 2 && len(v.Skipped) > 0:
		return treesIncomplete, servers + " can be read, so nothing was compared"
	case len(v.Compared) < 2 && !v.Complete:
		return treesIncomplete, "the other members are not known: add them to -server"
	case len(v.Compared) < 2:
		return treesSame, "there is only one server, so nothing was compared"
	case !v.Complete && len(v.Skipped) == 0:
		return treesIncomplete, agree + ", but there are more members: add them to -server"
	case !v.Complete:
		return treesIncomplete, agree + more
	case len(v.Unreadable) > 0:
		return treesIncomplete, agree + fmt.Sprintf(" as far as we may read; %d need other credentials", len(v.Unreadable)) + more
	}
	return treesSame, agree + more
}

func (v verifiedRecord) Render(page *output.Page) {
	for i, d := range v.Differences {
		if page.Terminal && i == verifyShown {
			page.Put(output.Faint, fmt.Sprintf("… and %d more. A pipe and --json get all.", len(v.Differences)-i)).End()
			break
		}
		renderDifference(page, d)
	}
	for i, path := range v.Unreadable {
		if page.Terminal && i == verifyShown {
			break
		}
		page.Table(nil, [][]output.Cell{{{Text: path}, {Text: "unreadable", Style: output.Caution}}})
	}
	for _, skipped := range v.Skipped {
		page.Line(skipped.Server + " was not compared: " + skipped.Reason)
	}
	page.Put(treesStyles[v.Verdict], string(v.Verdict)).Line(": " + v.Reason)
}

func renderDifference(page *output.Page, d ensemble.Difference) {
	var sides []string
	for _, side := range d.Sides {
		sides = append(sides, side.State+" on "+strings.Join(side.Servers, ", "))
	}
	if d.Owner != 0 {
		sides = append(sides, "ephemeral, of session "+d.Owner.String())
	}
	if !page.Terminal {
		page.Row(d.Path, string(d.Aspect), strings.Join(sides, "; "))
		return
	}
	page.Put(output.Strong, d.Path).Put(output.Normal, "  ").Put(output.Bad, string(d.Aspect)).End()
	for _, side := range sides {
		page.Paragraph("  ", side)
	}
}
