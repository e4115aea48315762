package commands

import (
	"encoding/json"
	"slices"

	"zksh/internal/change"
	"zksh/internal/output"
	"zksh/internal/value"
)

// sample is what a question shows of a plan. Updates with the same diff are one group.
type sample struct {
	groups []sampleGroup
	// nodes counts all that the plan changes.
	nodes int
}

type sampleGroup struct {
	first change.Action
	diff  []value.Change
	paths []string
}

// named returns the paths that are shown.
func (g sampleGroup) named() []string { return g.paths[:min(len(g.paths), 3)] }

// sampleOf puts first what would be lost.
func sampleOf(review *change.Review) sample {
	s := sample{nodes: review.Nodes()}
	for _, verb := range []change.Verb{change.Update, change.Delete, change.Create} {
		room := change.SampleSize
		if verb == change.Create {
			room = max(room-len(s.groups), 1)
		}
		s.groups = append(s.groups, groupActions(review.Sample, verb, room)...)
	}
	return s
}

func groupActions(actions []change.Action, verb change.Verb, most int) (groups []sampleGroup) {
	for _, action := range actions {
		if action.Verb != verb {
			continue
		}
		diff := diffOf(action)
		same := slices.IndexFunc(groups, func(g sampleGroup) bool { return len(diff) > 0 && slices.Equal(g.diff, diff) })
		switch {
		case same >= 0:
			groups[same].paths = append(groups[same].paths, action.Path)
		case len(groups) < most:
			groups = append(groups, sampleGroup{first: action, diff: diff, paths: []string{action.Path}})
		}
	}
	return groups
}

func (s sample) Render(page *output.Page) {
	// The diffs share about half a screen.
	diffLines := max(shownActions/max(len(s.groups), 1), 2)
	left := s.nodes
	for _, group := range s.groups {
		for _, path := range group.named() {
			line := plannedActionOf(group.first)
			line.Path = path
			line.Render(page)
		}
		if more := len(group.paths) - len(group.named()); more > 0 {
			page.Put(output.Faint, "and "+output.Comma(more)+" more with the same change").End()
		}
		renderShortDiff(page, group.diff, diffLines)
		left -= len(group.paths)
	}
	if left > 0 {
		page.Put(output.Faint, "and "+output.Comma(left)+" more, which --dry-run lists").End()
	}
}

func (s sample) MarshalJSON() ([]byte, error) {
	var paths []string
	for _, group := range s.groups {
		paths = append(paths, group.named()...)
	}
	return json.Marshal(pathSampleOf("To change: "+countNodes(s.nodes), s.nodes, paths))
}

// pathSample shows the first few of some nodes.
type pathSample struct {
	output.Notice
	Count int      `json:"count"`
	Paths []string `json:"sample"`
}

func pathSampleOf(heading string, count int, paths []string) pathSample {
	return pathSample{output.Notice{Kind: "info", Message: heading}, count, paths[:min(len(paths), change.SampleSize)]}
}

func (s pathSample) Render(page *output.Page) {
	s.Notice.Render(page)
	for _, path := range s.Paths {
		page.Line("  " + path)
	}
	if more := s.Count - len(s.Paths); more > 0 {
		page.Put(output.Faint, "  and "+output.Comma(more)+" more").End()
	}
}

// showMatches says what a pattern stood for, where no question does.
func (r *runner) showMatches() {
	if matches := r.call.Matches; matches != nil {
		r.call.Out.ToStderr(pathSampleOf(r.call.Path(0)+" matches "+countNodes(len(matches))+":", len(matches), matches))
	}
}
