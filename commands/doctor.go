package commands

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"zksh/internal/command"
	"zksh/internal/doctor"
	"zksh/internal/output"
)

func init() {
	codes := doctor.Codes()
	declare(command.Command{
		Name: "doctor", Family: command.Servers,
		Summary: "find what will break next",
		Detail: "Reads the tree once and asks the servers. It repairs nothing. A figure is a warning from 80% of its limit, and critical past it. " +
			"The worst finding comes first, and the checks that could not be made come last. The status is 1 if there is a finding. " +
			"The codes are " + output.Series(codes) + ".",
		Flags: []command.Flag{
			{Long: "skip", Takes: command.Value{Name: "CODE", Choices: codes, Brief: true}, Repeats: true, Help: "leave a check out"},
			{Long: "max-buffer", Takes: command.Value{Name: "BYTES", Kind: command.Size}, Help: "the jute.maxbuffer of your clients and servers (1048575)"},
			rateFlag,
		},
		Args:     []command.Arg{command.OptionalPath},
		Examples: []string{"doctor", "doctor /app --skip no-purge", "doctor --max-buffer 4M"},
		Run:      runDoctor,
	})
}

func runDoctor(ctx context.Context, call *command.Call) error {
	options := doctor.Options{Root: call.Path(0), Files: call.DataFiles(), MaxBuffer: int64(call.Number("max-buffer", 0)), Skip: call.Texts("skip")}
	var report doctor.Report
	err := withTree(call, func(w *treeWork) (err error) {
		options.Job = w.Job
		report, err = doctor.Examine(ctx, options)
		return err
	})
	if err != nil && len(report.Findings) == 0 {
		return stoppedAfter(err, "reading", report.Nodes)
	}
	if err := showDoctorReport(call.Out, options.Root, report); err != nil {
		return err
	}
	if options.Files != nil && !call.Out.JSON {
		call.Out.InfoToStderr(output.Faint, `"verify" says whether a server starts from these files.`)
	}
	if len(report.Findings) > 0 {
		return command.Exit(command.StatusRefused)
	}
	return nil
}

func showDoctorReport(out output.Printer, root string, report doctor.Report) error {
	var records []output.Record
	for _, finding := range report.Findings {
		records = append(records, doctorFinding{finding})
	}
	if out.Readable() {
		return output.AllToStdout(out, append(records, doctorSummary{root, report}))
	}
	for _, unchecked := range report.Unchecked {
		records = append(records, uncheckedRecord{unchecked})
	}
	return output.AllToStdout(out, records)
}

type doctorFinding struct{ doctor.Finding }

func (f doctorFinding) Render(page *output.Page) {
	if !page.Terminal {
		limit := "-"
		if f.Limit != nil {
			limit = strconv.FormatInt(*f.Limit, 10)
		}
		page.Row(string(f.Severity), f.Code, cmp.Or(f.Subject(), "-"), strconv.FormatInt(f.Figure, 10), limit, f.Message, f.Next)
		return
	}
	style := output.Caution
	if f.Severity == doctor.Critical {
		style = output.Bad
	}
	page.Put(style, strings.ToUpper(string(f.Severity))).Put(output.Strong, " "+f.Code).End()
	page.Paragraph("  ", f.Message)
	page.Put(output.Faint, "  Next: ").Put(output.Accent, f.Next).End()
	page.End()
}

type uncheckedRecord struct{ doctor.Unchecked }

func (u uncheckedRecord) Render(page *output.Page) { page.Row("unchecked", u.Code, u.Reason) }

// doctorSummary ends the report for people.
type doctorSummary struct {
	root string
	doctor.Report
}

func (s doctorSummary) Render(page *output.Page) {
	if len(s.Findings) == 0 {
		page.Put(output.Good, "Nothing found.")
	} else {
		page.Put(output.Strong, output.Count(len(s.Findings), "finding", "findings")+".")
	}
	if s.Nodes > 0 {
		page.Put(output.Normal, " Read "+countNodes(s.Nodes)+" from "+s.root+".")
	}
	page.End()

	var groups []doctor.Unchecked
	for _, unchecked := range s.Unchecked {
		i := slices.IndexFunc(groups, func(group doctor.Unchecked) bool { return group.Reason == unchecked.Reason })
		if i < 0 {
			groups = append(groups, unchecked)
		} else {
			groups[i].Code += ", " + unchecked.Code
		}
	}
	for _, group := range groups {
		heading := "Not checked: "
		if group.Partial {
			heading = "Checked only in part: "
		}
		page.Message(output.Caution, heading+group.Code)
		page.Paragraph("  ", group.Reason)
	}
}
