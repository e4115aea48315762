package commands

import (
	"context"
	"slices"

	"zksh/internal/command"
	"zksh/internal/lock"
	"zksh/internal/output"
)

// shownFindings is how many findings are spelt out. The records have them all.
const shownFindings = 10

// findingRecord is a conclusion about a lock, with the command to run next.
type findingRecord struct {
	Notice string `json:"notice"`
	lock.Finding
	// Time is set for a finding that comes up during a wait.
	Time output.Time `json:"time,omitzero"`
}

func findingRecordOf(f lock.Finding) findingRecord {
	return findingRecord{Notice: "finding", Finding: f}
}

func (f findingRecord) Render(page *output.Page) {
	output.Notice{Message: f.Message, Style: output.Caution, Time: f.Time}.Render(page)
	if f.Next != "" {
		page.Put(output.Faint, "  Next: ").Put(output.Strong, f.Next).End()
	}
}

// showDiagnosis says what is unknown, and ends with the findings.
func showDiagnosis(out output.Printer, d lock.Diagnosis) {
	if d.Unknown != "" {
		out.InfoToStderr(output.Faint, d.Unknown)
	}
	for _, finding := range d.Findings[:min(len(d.Findings), shownFindings)] {
		out.ToStderr(findingRecordOf(finding))
	}
	if more := len(d.Findings) - shownFindings; more > 0 {
		out.WarnToStderr(output.Count(more, "more finding is", "more findings are") + ` left out. "locks -R --json PATH" has the keys of each contender.`)
	}
}

// diagnoseLocks judges queues that belong together. A single one is explained by the locks beside it.
func diagnoseLocks(ctx context.Context, call *command.Call, queues []lock.Queue) (lock.Diagnosis, error) {
	if files := call.DataFiles(); files == nil {
		addOwnGrants(call.Locks(), queues)
	} else if err := lock.AddLoggedGrants(ctx, files, queues); err != nil {
		return lock.Diagnosis{}, err
	}
	if len(queues) == 1 && !call.Has("R") {
		return lock.Explain(ctx, call.Reader(), call.LockServers(), queues[0], "")
	}
	return lock.Diagnose(ctx, call.Reader(), call.LockServers(), queues)
}

// addOwnGrants fills in what only the holder knows.
func addOwnGrants(locks *lock.Manager, queues []lock.Queue) {
	for _, claim := range locks.Claims() {
		status := claim.Status()
		if status.State != lock.Held && status.State != lock.InDoubt {
			continue
		}
		i := slices.IndexFunc(queues, func(q lock.Queue) bool { return q.Path == status.Path })
		if i < 0 {
			continue
		}
		if place := queues[i].Index(status.Node); place >= 0 {
			queues[i].Contenders[place].Granted = status.Since
		}
	}
}

func viewerFor(call *command.Call) queueViewer {
	return queueViewer{ownSession: call.Session().Status().ID, related: call.Has("R"), timed: call.Has("W")}
}
