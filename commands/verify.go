package commands

import (
	"context"
	"slices"

	"zksh/internal/command"
	"zksh/internal/datadir"
	"zksh/internal/output"
	"zksh/internal/znode"
)

func init() {
	declare(command.Command{
		Name: "verify", Family: command.Past, Needs: znode.History, LoadsNoTree: true,
		Summary: "check the data files, and whether a server will start from them",
		Detail: "Checks every checksum and digest, replays the whole history, and says what it covers. " +
			"The status is 1 if a server would not start from the files with every node, or if they have any damage or hole. Each is named, with its repair.",
		Flags: []command.Flag{
			{Long: "max-buffer", Takes: command.Value{Name: "BYTES", Kind: command.Size}, Help: "the server's jute.maxbuffer, if it is not the default"},
		},
		Examples: []string{"verify"},
		Run:      runVerify,
	})
}

func runVerify(ctx context.Context, call *command.Call) error {
	files := call.DataFiles()
	if err := files.Refresh(ctx); err != nil {
		return err
	}
	done := whileReading(call)
	report, err := files.Verify(ctx, call.Number("max-buffer", 0))
	done()
	if err != nil {
		return err
	}
	record := verifiedFilesOf(call.Env, report)
	if err := call.Out.ToStdout(record); err != nil {
		return err
	}
	if !files.HasLogs() && report.Latest != nil {
		call.Out.InfoToStderr(output.Faint, "No transaction log is open, so the files end with their newest snapshot.")
	}
	if report.Latest != nil && report.Latest.Tail {
		call.Out.InfoToStderr(output.Faint, command.UncommittedTail)
	}
	problems := "The files have " + output.Count(report.Causes(), "problem", "problems")
	switch {
	case record.Sound:
		return nil
	case record.Starts:
		return command.Refuse("NotSound", "", problems+", but a server starts from them with every node.")
	case len(report.Problems) == 0:
		return command.Refuse("NotSound", "", "A server would not start from these files with every node.")
	}
	return command.Refuse("NotSound", "", problems+", and a server would not start from them with every node.")
}

type verifiedFiles struct {
	Sound  bool `json:"sound"`
	Starts bool `json:"starts"`
	coverageRecord
	Problems []datadir.Problem `json:"problems"`
	Excused  int               `json:"excused,omitempty"`

	report datadir.Report
}

func verifiedFilesOf(env *command.Env, report datadir.Report) verifiedFiles {
	problems := append([]datadir.Problem{}, report.Problems...)
	if report.NoStart != nil {
		problem := *report.NoStart
		problem.Repair = repairOf(env, problem, report.Latest)
		problems = append(problems, problem)
	}
	return verifiedFiles{
		Sound: len(problems) == 0, Starts: report.NoStart == nil,
		coverageRecord: coverageOf(report.Coverage), Problems: problems, Excused: report.Excused, report: report,
	}
}

func repairOf(env *command.Env, problem datadir.Problem, latest *datadir.Moment) string {
	if problem.Repair == "" {
		return repairBySnapshot(env, latest)
	}
	repair := problem.Repair
	if problem.NeedsBuffer {
		repair += " If they have that, give verify the same --max-buffer."
	}
	if latest != nil && !latest.Incomplete && !problem.InTree {
		repair += " Or " + repairBySnapshot(env, latest)
	}
	return repair
}

// repairBySnapshot says how to get a folder that a server starts from.
func repairBySnapshot(env *command.Env, latest *datadir.Moment) string {
	const fromOthers = "If other members are healthy, move this one's files away and let it sync. "
	switch {
	case latest == nil:
		return fromOthers + "Otherwise open the missing snapshots or logs too, or restore a backup."
	case latest.Incomplete:
		return fromOthers + "Otherwise run " + snapshotAt(env, latest.Zxid) + " for the last exact moment. " +
			"To keep the sound records after it too, open the files with --unchecked instead."
	}
	return `"snapshot DIR" writes a folder with every node, from which a server starts.`
}

func (v verifiedFiles) has(kind datadir.ProblemKind) bool {
	return slices.ContainsFunc(v.Problems, func(p datadir.Problem) bool { return p.Kind == kind })
}

// digestVerdict is empty where a problem says it.
func (v verifiedFiles) digestVerdict() string {
	switch latest := v.report.Latest; {
	case !v.Digests:
		return "none in these files, so the replay is not checked against the server"
	case v.has(datadir.Mismatch):
		return ""
	case latest == nil:
		return "not checked, since no tree can be replayed"
	case latest.ForeignDigests:
		return "not checked: " + command.ForeignDigests + `; "ensemble --verify" compares the members`
	case v.Excused > 0:
		return "match, except for " + output.Count(v.Excused, "transaction", "transactions") + " between matching ones"
	}
	return "match"
}

func (v verifiedFiles) Render(page *output.Page) {
	var facts factList
	v.addTo(&facts)
	facts.add("digests", v.digestVerdict())
	if !v.has(datadir.Damage) {
		facts.add("checksums", "match")
	}
	switch {
	case !v.Starts:
		facts.add("starts", "no")
	case v.report.NeedsTrust:
		facts.add("starts", "yes, at "+v.report.Latest.Zxid.String()+"; without a snapshot, 3.5.5 and later need snapshot.trust.empty=true")
	default:
		facts.add("starts", "yes, at "+v.report.Latest.Zxid.String())
	}
	page.Table(nil, facts)
	for _, problem := range v.Problems {
		page.Message(output.Bad, problem.Message)
		if problem.Repair != "" {
			page.Message(output.Normal, "Repair: "+problem.Repair)
		}
	}
}
