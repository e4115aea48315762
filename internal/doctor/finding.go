package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"zksh/internal/output"
)

// Severity says how near the trouble is.
type Severity string

const (
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

const (
	// warnFrom is the share of a limit from which a figure is a finding.
	warnFrom = 0.8
	// maxOfAKind is how many findings of one check are given one by one. More become one.
	maxOfAKind = 3
)

// Finding is something that is broken or will be. It is about a Path, a Session or a Server.
type Finding struct {
	Code     string     `json:"code"`
	Severity Severity   `json:"severity"`
	Path     string     `json:"path,omitempty"`
	Session  output.Hex `json:"session,omitempty"`
	Server   string     `json:"server,omitempty"`
	Figure   int64      `json:"figure"`
	// Limit is what the figure must stay below. It is nil for trouble that has none.
	Limit *int64 `json:"limit"`
	// Count is how many findings this one stands for. The other fields are those of the worst.
	Count   int    `json:"count"`
	Message string `json:"message"`
	// Next is a command to run.
	Next string `json:"next"`
}

// Subject names what the finding is about.
func (f Finding) Subject() string {
	switch {
	case f.Path != "":
		return f.Path
	case f.Session != 0:
		return f.Session.String()
	}
	return f.Server
}

func nears(figure, limit int64) bool { return float64(figure) >= warnFrom*float64(limit) }

func criticalIf(broken bool) Severity {
	if broken {
		return Critical
	}
	return Warning
}

// percent is rounded down, so that 100% means that the limit is reached.
func percent(figure, limit int64) string {
	return output.Comma(int64(100*float64(figure)/float64(max(limit, 1)))) + "%"
}

// share is how much of its limit a finding has used. One without a limit counts as having just reached it.
func (f Finding) share() float64 {
	if f.Limit == nil || *f.Limit <= 0 {
		return 1
	}
	return float64(f.Figure) / float64(*f.Limit)
}

func worseFirst(a, b Finding) int {
	switch {
	case a.Severity != b.Severity && a.Severity == Critical:
		return -1
	case a.Severity != b.Severity:
		return 1
	case a.Code == b.Code && a.share() == b.share():
		return cmp.Compare(b.Figure, a.Figure)
	}
	return cmp.Compare(b.share(), a.share())
}

// worstFindings counts the findings of one check, and keeps the worst few.
type worstFindings struct {
	kept            []Finding
	count, critical int
}

// found adds a finding of this check.
func (r *run) found(finding Finding) {
	finding.Code = r.code
	finding.Count = 1
	w := &r.worst
	w.count++
	if finding.Severity == Critical {
		w.critical++
	}
	w.kept = append(w.kept, finding)
	slices.SortStableFunc(w.kept, worseFirst)
	w.kept = w.kept[:min(len(w.kept), maxOfAKind)]
}

func (w worstFindings) summary() []Finding {
	if w.count <= maxOfAKind {
		return w.kept
	}
	worst := w.kept[0]
	worst.Count = w.count
	worst.Message += " There are " + output.Comma(w.count) + " such findings"
	if w.critical > 0 && w.critical < w.count {
		worst.Message += ", " + output.Comma(w.critical) + " of them critical"
	}
	worst.Message += fmt.Sprintf(". The next are %s and %s.", w.kept[1].Subject(), w.kept[2].Subject())
	return []Finding{worst}
}
