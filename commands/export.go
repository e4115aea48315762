package commands

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"zksh/internal/change"
	"zksh/internal/image"
	"zksh/internal/image/dir"
	"zksh/internal/znode"

	"zksh/internal/command"
	"zksh/internal/localfile"
	"zksh/internal/output"
	"zksh/internal/tree"
)

var (
	exportFile = command.Value{Name: "FILE", Kind: command.File}
	exportDir  = command.Value{Name: "DIR", Kind: command.File}
	noACLFlag  = command.Flag{Long: "no-acl", Help: "leave ACLs out, which is much faster"}
)

func init() {
	declare(command.Command{
		Name: "export", Family: command.Trees,
		Summary: "save a subtree's values, ACLs and sequence counters",
		Detail: "Prints one line for each node, which import reads. Ephemerals and the server's own /zookeeper are skipped and counted. " +
			"A file appears whole or not at all, with mode 0600. The export is not a snapshot: others can write while it runs.",
		Flags: []command.Flag{
			{Long: "file", Takes: exportFile, Help: "write to a file, in gzip if its name ends in .gz"},
			{Long: "dir", Takes: exportDir, Help: "write a file for each node into a folder, without ACLs or counters"},
			{Long: "overwrite", With: "dir", Help: "with --dir, also replace files that were edited, or that no export wrote"},
			excludeFlag, noACLFlag,
			{Long: "exact", Help: "save the data versions too"},
			{Long: "no-counters", Help: "leave out the sequence counters, and the versions of empty nodes"},
			{Long: "partial", Help: "keep the export even if some nodes were unreadable"},
			rateFlag, allowFlag,
		},
		Exclusive: append([][]string{{"dir", "file"}, {"dir", "exact"}}, exactOrNoCounters...),
		Args:      []command.Arg{command.PathArg},
		Examples:  []string{"export /app/flags", "export /app --file app.jsonl", "export /app/flags --dir flags"},
		Run:       runExport,
	})
}

// copyScope covers a subtree's values and, without --no-acl, its ACLs.
func copyScope(call *command.Call, root string) tree.Scope {
	if call.Has("no-acl") {
		return tree.Scope{Root: root, Detail: tree.Values}
	}
	return tree.Scope{Root: root, Detail: tree.ACLs}
}

func runExport(ctx context.Context, call *command.Call) error {
	return withTree(call, func(w *treeWork) error {
		if err := w.settleExclusion(ctx); err != nil {
			return err
		}
		switch name := call.Text("file"); {
		case call.Has("dir"):
			return w.exportToDir(ctx, call.Text("dir"))
		case name == "" || name == "-":
			return w.exportToStdout(ctx)
		default:
			return w.exportToFile(ctx, name)
		}
	})
}

func (w *treeWork) export(ctx context.Context, out io.Writer) (image.Census, error) {
	root := w.call.Path(0)
	if err := warnOfLostKinds(ctx, w.call, root, func(path string) bool { return !w.Exclude.Covers(path, root) }); err != nil {
		return image.Census{}, err
	}
	return image.Export(ctx, w.Job, copyScope(w.call, root), keepOf(w.call), out)
}

// settleExclusion adds the recorded patterns, and tries the typed ones. That takes
// a walk of its own, since what has gone into a pipe cannot be taken back.
func (w *treeWork) settleExclusion(ctx context.Context) error {
	call, root := w.call, w.call.Path(0)
	if err := w.excludeOnBothSides(root); err != nil {
		return err
	}
	if call.Has("dir") {
		if _, err := w.readRecords(ctx, call.Text("dir"), root); err != nil {
			return err
		}
	}
	if allows(call, change.UnmatchedExclude) {
		return nil
	}
	if err := w.TryExclusion(ctx, root); err != nil {
		return err
	}
	return w.acceptRisks(ctx, w.findUnmatchedExclude()...)
}

func (w *treeWork) exportToStdout(ctx context.Context) error {
	call := w.call
	census, err := w.export(ctx, exportPrinter{output.Printer{Stdout: call.Out.Stdout}})
	if err == nil && (call.AtPrompt() || skipped(census) != "") {
		call.Out.ToStderr(exportSummary{Path: call.Path(0), Census: census})
	}
	return stoppedAfter(err, "exporting", census.Nodes)
}

func (w *treeWork) exportToFile(ctx context.Context, name string) error {
	summary := exportSummary{Path: w.call.Path(0), File: name}
	fill := func(file io.Writer) (err error) {
		if summary.Census, err = w.export(ctx, file); err != nil {
			return err
		}
		return refuseIfPartial(w.call, summary.Census)
	}
	if strings.HasSuffix(strings.ToLower(name), ".gz") {
		fill = inGzip(fill)
	}
	switch err := localfile.Replace(ctx, name, fill); {
	case err == nil:
		return w.call.Out.SummaryToStderr(summary)
	case localfile.IsStream(name):
		return stoppedAfter(err, "exporting", summary.Nodes)
	default:
		return withOutcome(stoppedAfter(err, "reading", summary.Nodes), name+" was not written.")
	}
}

func inGzip(fill func(io.Writer) error) func(io.Writer) error {
	return func(file io.Writer) error {
		packer := gzip.NewWriter(file)
		if err := fill(packer); err != nil {
			return err
		}
		return packer.Close()
	}
}

func refuseIfPartial(call *command.Call, census image.Census) error {
	if census.Unreadable == 0 || call.Has("partial") {
		return nil
	}
	return command.Refuse("NoAuth", call.Path(0), countNodes(census.Unreadable)+" could not be read; --partial exports the rest.")
}

// exportToDir reads the whole tree, and looks at the whole folder, before it writes a file.
func (w *treeWork) exportToDir(ctx context.Context, name string) error {
	call, root := w.call, w.call.Path(0)
	untouched := func(err error) error {
		if errors.Is(err, dir.ErrNotOurs) {
			err = command.WithHint(err, "--overwrite replaces it.")
		}
		if errors.Is(err, dir.ErrEdited) {
			err = command.WithHint(err, "Import the edit first, or drop it with --overwrite.")
		}
		return withOutcome(err, name+" was not written.")
	}
	img, err := image.Load(ctx, w.Job, tree.Scope{Root: root, Detail: tree.Values})
	if err != nil {
		return untouched(err)
	}
	defer img.Close()
	if err := refuseIfPartial(call, img.Census); err != nil {
		return untouched(err)
	}
	if err := os.MkdirAll(name, 0o700); err != nil {
		return untouched(err)
	}
	folder, err := dir.Open(name)
	if err != nil {
		return untouched(err)
	}
	defer folder.Close()
	plan, err := dir.PlanExport(ctx, w.Job, img, folder, call.Has("overwrite"))
	if err == nil && !call.Has("no-acl") && !w.Reader.Lacks().Has(znode.ACLs) {
		err = plan.NotePrivate(ctx)
	}
	if err != nil {
		return untouched(err)
	}
	if err := plan.Apply(ctx); err != nil {
		return withOutcome(err, "Some of "+name+" may have been written. Run it again to finish.")
	}
	return call.Out.SummaryToStderr(exportSummary{Path: root, Dir: name, Census: img.Census, Written: plan.Written, Removed: plan.Removed})
}

// exportPrinter prints whole lines of an export, which are JSON with or without --json.
type exportPrinter struct{ out output.Printer }

func (p exportPrinter) Write(lines []byte) (int, error) {
	return len(lines), p.out.ToStdout(exportLines(lines))
}

type exportLines []byte

func (l exportLines) Render(page *output.Page) { page.Bytes(l) }

type exportSummary struct {
	Path string `json:"path"`
	File string `json:"file,omitempty"`
	Dir  string `json:"dir,omitempty"`
	image.Census
	// Written and Removed count a folder's files.
	Written int `json:"written,omitempty"`
	Removed int `json:"removed,omitempty"`
}

func (s exportSummary) Render(page *output.Page) {
	page.Put(output.Normal, "Exported "+countNodes(s.Nodes))
	if to := cmp.Or(s.File, s.Dir); to != "" {
		page.Put(output.Normal, " to "+to)
	}
	if s.Dir != "" {
		page.Put(output.Normal, ": wrote "+output.Count(s.Written, "file", "files"))
	}
	if s.Removed > 0 {
		page.Put(output.Normal, ", removed "+output.Comma(s.Removed))
	}
	page.Line(strings.TrimSpace(". " + skipped(s.Census)))
}

// skipped is a sentence on what was left out, or "".
func skipped(census image.Census) string {
	var parts []string
	system := "/zookeeper"
	if census.OnKeeper {
		system = "/keeper and /zookeeper"
	}
	for _, part := range []struct {
		count     int
		one, many string
	}{
		{census.Ephemeral, "ephemeral node", "ephemeral nodes"},
		{census.System, "node of " + system, "nodes of " + system},
		{census.Unreadable, "unreadable node", "unreadable nodes"},
	} {
		if part.count > 0 {
			parts = append(parts, output.Count(part.count, part.one, part.many))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return "Skipped " + strings.Join(parts, ", ") + "."
}
