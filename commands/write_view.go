package commands

import (
	"cmp"
	"context"
	"strings"

	"zksh/internal/acl"
	"zksh/internal/change"
	"zksh/internal/image"
	"zksh/internal/output"
	"zksh/internal/value"
	"zksh/internal/znode"
)

// shownActions is how many lines of a plan are listed with their diffs.
const shownActions = 12

// showStart prints the start of the plan as results. For a person, equal changes are shown as one.
func (r *runner) showStart(ctx context.Context) error {
	if !r.call.Out.Readable() {
		return r.listActions(ctx, shownActions)
	}
	r.progress.Done()
	return r.call.Out.ToStdout(sampleOf(r.review))
}

// listActions prints the first actions of the plan as results, and reviews all of it.
func (r *runner) listActions(ctx context.Context, most int) (err error) {
	// The verb of a command on many nodes goes without saying, so a pipe gets what it can pass on.
	bare := r.call.Command.Patterns != nil
	listed := 0
	r.review, err = change.ReviewOf(ctx, r.Plan, func(action change.Action) error {
		if action.Unread != nil {
			r.reportProblem(action.Unread)
		}
		listed++
		if listed > most {
			return nil
		}
		record := plannedActionOf(action)
		record.bare = bare
		if listed <= shownActions && r.call.Out.Readable() {
			var err error
			if record.diff, err = r.readDiff(ctx, action); err != nil {
				return err
			}
		}
		return r.emit(record, len(action.Path))
	})
	if err = cmp.Or(err, r.print()); err == nil && listed > most {
		r.call.Out.InfoToStderr(output.Faint, "And "+output.Comma(listed-most)+" more, which --dry-run lists.")
	}
	return err
}

func (r *runner) readDiff(ctx context.Context, action change.Action) ([]value.Change, error) {
	if action.Verb != change.Update && action.Verb != change.Conflict {
		return nil, nil
	}
	one := []change.Action{action}
	err := r.job.ReadSample(ctx, one)
	return diffOf(one[0]), err
}

// diffOf leads from what a node holds to what an update gives it. It is empty if the first is not known.
func diffOf(action change.Action) (lines []value.Change) {
	if action.Before == nil {
		return nil
	}
	if action.Value {
		lines = value.Diff(action.Before.Data, action.After.Value)
	}
	if action.ACL && action.Before.ACL != nil && !acl.Same(action.Before.ACL, action.After.ACL) {
		lines = append(lines, value.Change{Op: value.Removed, Text: aclLine(action.Before.ACL)}, value.Change{Op: value.Added, Text: aclLine(action.After.ACL)})
	}
	return lines
}

// aclLine leaves passwords out. The x of a hidden digest is none.
func aclLine(list []znode.ACL) string {
	entries := make([]string, len(list))
	for i, entry := range list {
		entries[i] = acl.Format(list[i : i+1])
		if !acl.LooksMasked(entry) {
			entries[i] = acl.Redact(entries[i])
		}
	}
	return value.Escape("ACL " + strings.Join(entries, ","))
}

type plannedAction struct {
	Action change.Verb `json:"action"`
	Path   string      `json:"path"`
	image.Aspects
	Writes int    `json:"writes,omitempty"`
	Reason string `json:"reason,omitempty"`

	// bare leaves only the path for a pipe.
	bare bool
	diff []value.Change
}

func plannedActionOf(action change.Action) plannedAction {
	return plannedAction{Action: action.Verb, Path: action.Path, Aspects: action.Aspects, Writes: action.Writes, Reason: action.Note}
}

func (a plannedAction) Render(page *output.Page) {
	if a.bare && !page.Terminal {
		page.Line(a.Path)
		return
	}
	style := output.Caution
	switch a.Action {
	case change.Create:
		style = output.Good
	case change.Delete:
		style = output.Bad
	}
	page.Put(style, string(a.Action)+" ").Put(output.Normal, a.Path)
	switch {
	case a.Reason != "":
		page.Put(output.Faint, " ("+a.Reason+")")
	case a.Writes > 0:
		page.Put(output.Faint, " ("+nameAspects(a.Aspects)+", "+output.Count(a.Writes, "write", "writes")+")")
	case a.Value || a.ACL:
		page.Put(output.Faint, " ("+nameAspects(a.Aspects)+")")
	}
	page.End()
	renderShortDiff(page, a.diff, shownActions)
}

// nameAspects is such as "value and ACL".
func nameAspects(aspects image.Aspects) string {
	var names []string
	if aspects.Value {
		names = append(names, "value")
	}
	if aspects.ACL {
		names = append(names, "ACL")
	}
	if aspects.Counter {
		names = append(names, "counter")
	}
	if aspects.Version {
		names = append(names, "version")
	}
	return output.Series(names)
}

// renderShortDiff shows as much of a change as leaves room on the screen for what follows.
func renderShortDiff(page *output.Page, changes []value.Change, most int) {
	page.Diff(changes[:min(len(changes), most)], diffIndent, page.Width)
	if len(changes) > most {
		page.Put(output.Faint, diffIndent+"and "+output.Count(len(changes)-most, "more line", "more lines")).End()
	}
}

type valueChange struct{ old, new []byte }

func (c valueChange) Render(page *output.Page) {
	if value.Same(c.old, c.new) {
		page.Put(output.Faint, "(the value is the same)").End()
		return
	}
	renderShortDiff(page, value.Diff(c.old, c.new), shownActions)
}
