package commands

import (
	"context"

	"zksh/internal/acl"
	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/tree"
	"zksh/internal/value"
)

func init() {
	declare(command.Command{
		Name: "diff", Family: command.Trees,
		Summary: "compare two subtrees, or one with an export",
		Detail: "Shows what leads from PATH to OTHER: - for a node that only PATH has, + for one that only OTHER has, ~ for a value or ACL that differs. " +
			"With --file it leads from the export to PATH. Ephemerals are skipped and counted. The status is 1 if anything differs.",
		Flags: []command.Flag{
			{Long: "to", Takes: serverValue, Help: "OTHER, by default the same path, is on another ensemble"},
			{Long: "from", Takes: serverValue, Help: "PATH is on another ensemble"},
			{Long: "file", Takes: exportFile, Help: "compare an export with PATH; - is stdin"},
			{Short: "q", Long: "brief", Help: "name the nodes only"},
			noACLFlag, rateFlag,
		},
		Exclusive: [][]string{{"file", "from"}, {"file", "to"}},
		Args:      []command.Arg{command.PathArg, {Value: command.Value{Name: "OTHER", Kind: command.Path}, Optional: true}},
		Examples:  []string{"diff /app/flags /app/flags"},
		Run:       runDiff,
	})
}

func runDiff(ctx context.Context, call *command.Call) error {
	other, err := secondPath(call, "to", "from", "file")
	if err != nil {
		return err
	}
	if call.Has("file") && call.HasArg(1) {
		return call.Usagef("OTHER cannot be combined with --file")
	}
	differences := 0
	err = withTree(call, func(w *treeWork) error {
		old, oldLabel, err := w.oldSide(ctx)
		if err != nil {
			return err
		}
		defer old.Close()
		scope := copyScope(call, other)
		if !old.HasACLs {
			scope.Detail = tree.Values
		}
		new, newLabel, err := w.liveSide(ctx, "to", scope)
		if err != nil {
			return err
		}
		defer new.Close()

		err = tree.Compare(ctx, old, new, func(d tree.Difference) error {
			record, bytes := describeDifference(call, d)
			if differences++; differences == 1 {
				record.labels = []string{"--- " + oldLabel, "+++ " + newLabel}
			}
			return w.emit(record, bytes)
		})
		if err != nil || w.print() != nil {
			return err
		}
		if differences == 0 && w.problem == nil {
			w.sayDone("No differences in " + countNodes(new.Census.Nodes) + ".")
		}
		sayNotCompared(call, oldLabel, old.Census)
		sayNotCompared(call, newLabel, new.Census)
		return nil
	})
	if err == nil && differences > 0 {
		return command.Exit(command.StatusRefused)
	}
	return err
}

func (w *treeWork) oldSide(ctx context.Context) (_ *tree.Image, label string, _ error) {
	if !w.call.Has("file") {
		return w.liveSide(ctx, "from", copyScope(w.call, w.call.Path(0)))
	}
	image, err := w.readExport(ctx)
	return image, exportLabel(w.call.Text("file")), err
}

func (w *treeWork) liveSide(ctx context.Context, serverFlag string, scope tree.Scope) (_ *tree.Image, label string, _ error) {
	side, done, err := w.siteOf(serverFlag)
	if err != nil {
		return nil, "", err
	}
	defer done()
	image, err := side.load(ctx, scope)
	return image, pathOn(scope.Root, side.name), err
}

func sayNotCompared(call *command.Call, label string, census tree.Census) {
	if sentence := skipped(census); sentence != "" {
		call.Out.Say(output.Faint, label+": "+sentence)
	}
}

type difference struct {
	Change string          `json:"change"` // added, removed or changed
	Path   string          `json:"path"`
	Old    *differenceSide `json:"old,omitempty"`
	New    *differenceSide `json:"new,omitempty"`

	labels                   []string
	valueDiffers, aclDiffers bool
}

type differenceSide struct {
	Path string `json:"path"`
	encodedValue
	ACL string `json:"acl,omitempty"`
}

func describeDifference(call *command.Call, d tree.Difference) (record difference, bytes int) {
	record = difference{Change: "changed", valueDiffers: d.Value, aclDiffers: d.ACL}
	side := func(side *tree.Side, ifAbsent string) *differenceSide {
		if side == nil {
			record.Change = ifAbsent
			return nil
		}
		record.Path, bytes = side.Path, bytes+len(side.Path)+len(side.Data)
		if call.Has("brief") {
			return nil
		}
		return &differenceSide{side.Path, encodeValue(call, side.Data), acl.Format(side.ACL)}
	}
	record.Old = side(d.Old, "added")
	record.New = side(d.New, "removed")
	return record, bytes
}

func (d difference) Render(page *output.Page) {
	for _, label := range d.labels {
		page.Put(output.Faint, label).End()
	}
	switch d.Change {
	case "removed":
		page.Put(output.Bad, "- "+d.Path).End()
	case "added":
		page.Put(output.Good, "+ "+d.Path).End()
	default:
		page.Put(output.Caution, "~ "+d.Path).Put(output.Faint, " ("+valueOrACL(d.valueDiffers, d.aclDiffers)+")").End()
	}
	if d.Old != nil && d.valueDiffers {
		renderValueChange(page, d.Old.raw, d.New.raw)
	}
	if d.Old != nil && d.aclDiffers {
		page.Diff([]value.Change{{Op: value.Removed, Text: value.Escape("ACL " + d.Old.ACL)}, {Op: value.Added, Text: value.Escape("ACL " + d.New.ACL)}}, diffIndent, 0)
	}
}

const diffIndent = "    "

func renderValueChange(page *output.Page, old, new []byte) {
	changes := value.Diff(old, new)
	if changes == nil {
		room := page.Width - len(diffIndent) - 1
		changes = []value.Change{{Op: value.Removed, Text: value.Brief(old, room)}, {Op: value.Added, Text: value.Brief(new, room)}}
	}
	page.Diff(changes, diffIndent, 0)
}
