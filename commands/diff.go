package commands

import (
	"context"
	"errors"
	"fmt"
	"math"

	"zksh/internal/acl"
	"zksh/internal/command"
	"zksh/internal/image"
	"zksh/internal/output"
	"zksh/internal/value"
	"zksh/internal/znode"
)

func init() {
	declare(command.Command{
		Name: "diff", Family: command.Trees,
		Summary: "compare two subtrees, or one with an export",
		Detail: "Shows what leads from PATH to OTHER: - for a node that only PATH has, + for one that only OTHER has, ~ for a value, an ACL or an empty node's version that differs. " +
			"With --file or --dir it leads from the export to PATH. Ephemerals are skipped and counted. The status is 1 if anything differs.",
		Flags: []command.Flag{
			{Long: "to", Takes: serverValue, Help: "OTHER, by default the same path, is on another ensemble"},
			{Long: "from", Takes: serverValue, Help: "PATH is on another ensemble"},
			{Long: "at", Takes: command.MomentValue, Needs: znode.History, Help: "PATH is at that moment of the data files"},
			{Long: "file", Takes: exportFile, Help: "compare an export with PATH; - is stdin"},
			{Long: "dir", Takes: exportDir, Help: "compare a folder of files with PATH"},
			excludeFlag,
			{Long: "exit-code", Takes: countValue, Help: "end with status N, not 1, if anything differs"},
			{Short: "q", Long: "brief", Help: "name the nodes only"},
			{Long: "exact", Help: "compare sequence counters and data versions too"},
			noACLFlag, rateFlag, allowFlag,
		},
		Exclusive: [][]string{{"file", "dir", "from", "at"}, {"file", "dir", "to"}},
		Args:      []command.Arg{command.AnyPathArg, {Value: command.Value{Name: "OTHER", Kind: command.Path, MayBeMissing: true}, Optional: true}},
		Examples:  []string{"diff /app/flags /app/flags"},
		Run:       runDiff,
	})
}

func runDiff(ctx context.Context, call *command.Call) error {
	other, err := secondPath(call, "to", "from", "file", "dir", "at")
	if err != nil {
		return err
	}
	for _, flag := range []string{"file", "dir"} {
		if call.Has(flag) && call.HasArg(1) {
			return call.Usagef("OTHER cannot be combined with --%s", flag)
		}
	}
	status := call.Number("exit-code", command.StatusRefused)
	if status < 0 || status > math.MaxUint8 {
		return call.Usagef("--exit-code must be from 0 to 255")
	}
	var c comparison
	err = withTree(call, func(w *treeWork) error {
		c.treeWork = w
		return c.run(ctx, other)
	})
	if err == nil && c.differences > 0 && status != 0 {
		return command.Exit(status)
	}
	return err
}

// comparison is one run of diff.
type comparison struct {
	*treeWork
	old                *image.Image
	oldLabel, newLabel string
	differences        int
	// otherCounters and otherVersions count what differs, or may, but is not shown without --exact.
	otherCounters, otherVersions int
}

func (c *comparison) run(ctx context.Context, other string) (err error) {
	call := c.call
	if c.old, c.oldLabel, err = c.oldSide(ctx, other); err != nil {
		return err
	}
	defer c.old.Close()
	if err := c.acceptRisks(ctx, c.findWrongRoot(c.here(), c.old, other, 0)...); err != nil {
		return err
	}
	newSide, err := c.siteOf("to")
	if err != nil {
		return err
	}
	c.newLabel = pathOn(other, newSide.name)

	census, err := image.Compare(ctx, newSide.Job, c.old, copyScope(call, other), c.show)
	if call.Has("at") && errors.Is(err, znode.NoNode) && c.old.Census.Nodes > 0 {
		err = c.visitAllAsRemoved(ctx, copyScope(call, c.old.Root), c.show)
	}
	if err != nil {
		return newSide.explain(err, other)
	}
	if err := c.print(); err != nil {
		return err
	}
	if c.differences == 0 {
		c.sayWhatMatches(census.Nodes)
	}
	sayNotCompared(call, c.oldLabel, c.old.Census)
	sayNotCompared(call, c.newLabel, census)
	return nil
}

func (c *comparison) show(d image.Difference) error {
	if !c.call.Has("exact") && d.Old != nil && d.New != nil {
		d.Aspects = c.plainAspects(d)
		if d.Aspects == (image.Aspects{}) {
			return nil
		}
	}
	record, bytes := describeDifference(c.call, d)
	if c.differences == 0 {
		record.labels = []string{"--- " + c.oldLabel, "+++ " + c.newLabel}
	}
	c.differences++
	return c.emit(record, bytes)
}

// plainAspects leaves out the counter, and the version unless that is all the state that the node has.
func (c *comparison) plainAspects(d image.Difference) image.Aspects {
	if d.Counter {
		c.otherCounters++
	}
	versionMatters := d.Version && d.Empty && c.old.HasCounters
	if versionMatters && !d.VersionsKnown {
		c.otherVersions++
	}
	return image.Aspects{Value: d.Value, ACL: d.ACL, Version: versionMatters && d.VersionsKnown}
}

func (c *comparison) sayWhatMatches(nodes int) {
	if c.otherCounters > 0 {
		c.warn("The values match, but " + output.Count(c.otherCounters, "sequence counter differs", "sequence counters differ") + ". --exact compares those too.")
	}
	if c.otherVersions > 0 {
		c.warn("The values match, but " + output.Count(c.otherVersions, "empty node has", "empty nodes have") + " a data version that the export does not record. --exact takes that for 0.")
	}
	if c.otherCounters+c.otherVersions == 0 && c.problem == nil {
		c.summarizeAtPrompt("No differences in " + countNodes(nodes) + ".")
	}
}

// oldSide reads what the subtree at other is compared with.
func (w *treeWork) oldSide(ctx context.Context, other string) (_ *image.Image, label string, _ error) {
	if w.call.Has("file") || w.call.Has("dir") {
		return w.readExport(ctx, other)
	}
	root := w.call.Path(0)
	if err := w.excludeOnBothSides(root, other); err != nil {
		return nil, "", err
	}
	if w.call.Has("at") {
		return w.pastSide(ctx, copyScope(w.call, root))
	}
	side, err := w.siteOf("from")
	if err != nil {
		return nil, "", err
	}
	img, err := image.Load(ctx, side.Job, copyScope(w.call, root))
	return img, pathOn(root, side.name), side.explain(err, root)
}

func sayNotCompared(call *command.Call, label string, census image.Census) {
	if sentence := skipped(census); sentence != "" {
		call.Out.InfoToStderr(output.Faint, label+": "+sentence)
	}
}

type difference struct {
	Change string          `json:"change"` // added, removed or changed
	Path   string          `json:"path"`
	Old    *differenceSide `json:"old,omitempty"`
	New    *differenceSide `json:"new,omitempty"`

	labels  []string
	differs image.Aspects
}

type differenceSide struct {
	Path string `json:"path"`
	encodedValue
	ACL string `json:"acl,omitempty"`
	// These are there with --exact, and DataVersion also if it differs.
	Counter     *int32 `json:"counter,omitempty"`
	DataVersion *int32 `json:"dataVersion,omitempty"`
}

func describeDifference(call *command.Call, d image.Difference) (record difference, bytes int) {
	record = difference{Change: "changed", differs: d.Aspects}
	side := func(side *image.Side, ifAbsent string) *differenceSide {
		if side == nil {
			record.Change = ifAbsent
			return nil
		}
		record.Path = side.Path
		bytes += len(side.Path) + len(side.Data)
		if call.Has("brief") {
			return nil
		}
		described := &differenceSide{Path: side.Path, encodedValue: encodeValue(call, side.Data), ACL: acl.Format(side.ACL)}
		if call.Has("exact") {
			described.Counter = &side.Counter
		}
		if call.Has("exact") || d.Version {
			described.DataVersion = &side.Version
		}
		return described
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
		page.Put(output.Caution, "~ "+d.Path).Put(output.Faint, " ("+nameAspects(d.differs)+")").End()
	}
	if d.Old == nil || d.New == nil {
		return
	}
	if d.differs.Value {
		renderValueChange(page, d.Old.raw, d.New.raw)
	}
	change := func(label, old, new string) {
		page.Diff([]value.Change{{Op: value.Removed, Text: value.Escape(label + old)}, {Op: value.Added, Text: value.Escape(label + new)}}, diffIndent, 0)
	}
	if d.differs.ACL {
		change("ACL ", d.Old.ACL, d.New.ACL)
	}
	if d.differs.Counter {
		change("counter ", fmt.Sprint(*d.Old.Counter), fmt.Sprint(*d.New.Counter))
	}
	if d.differs.Version {
		change("version ", fmt.Sprint(*d.Old.DataVersion), fmt.Sprint(*d.New.DataVersion))
	}
}

const diffIndent = "    "

func renderValueChange(page *output.Page, old, new []byte) {
	if page.Terminal {
		page.Diff(value.Diff(old, new), diffIndent, 0)
	} else {
		page.Diff(value.DiffStored(old, new, page.Width-len(diffIndent)-1), diffIndent, 0)
	}
}
