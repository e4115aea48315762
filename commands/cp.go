package commands

import (
	"cmp"
	"context"
	"fmt"

	"zksh/internal/command"
	"zksh/internal/image"
	"zksh/internal/output"
)

var (
	sourceArg   = command.Arg{Value: command.Value{Name: "SOURCE", Kind: command.Path}}
	targetValue = command.Value{Name: "TARGET", Kind: command.Path, MayBeMissing: true}
	serverValue = command.Value{Name: "SERVER", Kind: command.Server}
)

func init() {
	declareWriter(writer{
		Command: command.Command{
			Name: "cp", Family: command.Trees,
			Summary: "copy a node or a subtree",
			Detail: "TARGET is the path of the copy itself, and its missing parents are made. Values, ACLs and sequence counters are copied; ephemerals are skipped and counted. " +
				"SERVER is a host list or a profile, and with one TARGET defaults to SOURCE.",
			Flags: []command.Flag{
				recursiveFlag("copy everything below too"),
				{Long: "to", Takes: serverValue, Elsewhere: true, Help: "TARGET is on another ensemble"},
				{Long: "from", Takes: serverValue, Help: "SOURCE is on another ensemble"},
				overwriteFlag,
				{Long: "prune", With: "R", Help: "delete the nodes below TARGET that SOURCE does not have"},
				excludeFlag,
				{Long: "no-acl", Help: "give new nodes the ACL from --acl"},
				exactFlag, noCountersFlag, rateFlag,
			},
			Exclusive: exactOrNoCounters,
			Args:      []command.Arg{sourceArg, {Value: targetValue, Optional: true}},
			Examples:  []string{"cp /app/config /app/config.old", "cp -R /app/flags /staging/flags"},
		},
		Plan:    planCp,
		OnePath: true, NoTxn: true,
	})
}

// secondPath returns the second argument, which with one of the flags defaults to the first.
func secondPath(call *command.Call, flags ...string) (string, error) {
	if call.HasArg(1) {
		return call.Arg(1), nil
	}
	for _, flag := range flags {
		if call.Has(flag) {
			return call.Path(0), nil
		}
	}
	return "", call.Missing(call.Command.Args[1].Name)
}

func planCp(ctx context.Context, w *treeWork) (*write, error) {
	call := w.call
	target, err := secondPath(call, "to", "from")
	if err != nil {
		return nil, err
	}
	scope := copyScope(call, call.Path(0))
	if !call.Has("R") {
		scope.Levels = 1
	}
	if err := w.excludeOnBothSides(scope.Root, target); err != nil {
		return nil, err
	}
	from, err := w.siteOf("from")
	if err != nil {
		return nil, err
	}
	to, err := w.siteOf("to")
	if err != nil {
		return nil, err
	}
	if err := to.checkWritable(call); err != nil {
		return nil, err
	}
	overlap, err := findOverlap(ctx, from, to, scope.Root, target)
	if err == nil && overlap != nil {
		err = overlap.limit(call, &scope)
	}
	if err != nil {
		return nil, err
	}
	img, err := image.Load(ctx, from.Job, scope)
	if err != nil {
		return nil, from.explain(err, scope.Root)
	}
	w.atEnd(img.Close)
	if overlap != nil {
		if err := overlap.checkLanding(img); err != nil {
			return nil, err
		}
	}
	if _, isExport := from.Reader.(*image.ExportReader); isExport {
		img.ExportedFrom = scope.Root
	}
	if img.BelowLimit > 0 {
		w.warn(fmt.Sprintf("%s has %s, which only cp -R copies.", scope.Root, output.Count(img.BelowLimit, "child", "children")))
	}
	plan, planned, err := w.planImage(ctx, to, img, target, img.Census)
	if err != nil {
		return nil, err
	}
	if img.ExportedFrom == "" {
		planned.risks = w.findPruneAboveSource(to, plan, scope.Root)
	}
	if !call.Has("from") {
		planned.refusal = cmp.Or(refuseIncompleteFiles(call), planned.refusal)
	}
	if mayOpenValues(call, to, img) {
		err = plan.LearnSourceACLs(ctx, from.Job)
	}
	return planned, err
}

// refuseIncompleteFiles keeps a tree from being rolled back to a moment that only the damage to its files has chosen.
func refuseIncompleteFiles(call *command.Call) error {
	files := call.DataFiles()
	if files == nil {
		return nil
	}
	moment, _ := files.Moment()
	if !moment.Incomplete {
		return nil
	}
	failure := command.Refuse("Incomplete", call.Path(0), "The files are damaged, so they show "+moment.String()+" and not the latest state.")
	at := "--at "
	if call.HasPrompt() {
		at = "at "
	}
	return command.WithHint(failure, "Nothing was written. To copy that moment, name it: "+at+moment.Zxid.String())
}
