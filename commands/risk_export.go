package commands

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"zksh/internal/change"
	"zksh/internal/image"
	"zksh/internal/syntax"
	"zksh/internal/zpath"
)

// findWrongRoot returns the risk WrongRoot for an export that is set against root, or none.
// pruned is how many nodes that would delete.
func (w *treeWork) findWrongRoot(at site, img *image.Image, root string, pruned int) []change.Risk {
	from := img.ExportedFrom
	risk := change.Risk{Name: change.WrongRoot, Path: root}
	switch {
	case from == root, from == at.ServerPath(root):
		return nil
	case img.Displaced != nil && pruned > 0:
		part := img.Displaced
		risk.Reason = fmt.Sprintf("%s is an export of %s. This would put it at %s, and prune %s.", part.Folder, part.ExportedFrom, part.At, countNodes(pruned))
		risk.Advice = "To restore that branch: " + w.againWithDir(part.ExportedFrom, part.Folder)
	case from == "":
		return nil
	case zpath.Within(from, root) && pruned > 0:
		return w.prunesAbove("The export is of "+from, root, at.withoutChroot(from), pruned)
	case zpath.Within(root, from) && w.holdsFurtherDown(img, root, pruned):
		risk.Reason = fmt.Sprintf("The export is of %s, and has %s further down. This would take all of it for %s.", from, root, root)
		risk.Advice = "For that branch alone: " + w.commandForBranch(at, img, root)
	default:
		return nil
	}
	return []change.Risk{risk}
}

// findBetterRoot returns the risk WrongRoot for a plan that would prune the very branch that it should restore, or none.
func (w *treeWork) findBetterRoot(plan *change.Copy) []change.Risk {
	branch, found := plan.FitsBetterAt()
	if !found {
		return nil
	}
	return w.prunesAbove("The export looks like "+branch, plan.Root, branch, plan.Pruned())
}

// findPruneAboveSource returns the risk WrongRoot for a copy from a server or its files that prunes at an ancestor of source, or none.
func (w *treeWork) findPruneAboveSource(at site, plan *change.Copy, source string) []change.Risk {
	samePlace := source == plan.Root || source == at.ServerPath(plan.Root)
	if samePlace || !zpath.Within(source, plan.Root) || plan.Pruned() == 0 {
		return nil
	}
	return w.prunesAbove("The source is "+source, plan.Root, at.withoutChroot(source), plan.Pruned())
}

// prunesAbove is the risk WrongRoot for a call whose last path is root, and was probably meant to be branch.
func (w *treeWork) prunesAbove(sign, root, branch string, pruned int) []change.Risk {
	again := strings.TrimSuffix(w.call.Again(""), syntax.Quote(root)) + syntax.Quote(branch)
	return []change.Risk{{
		Name: change.WrongRoot, Path: root,
		Reason: fmt.Sprintf("%s. This would put it at %s, and prune %s there.", sign, root, countNodes(pruned)),
		Advice: "To restore that branch: " + again,
	}}
}

// withoutChroot respells a path that starts with the site's chroot, as one from an export that was made without it does.
func (s site) withoutChroot(path string) string {
	if chroot := s.ServerPath(zpath.Root); zpath.Within(path, chroot) {
		return zpath.Rebase(path, chroot, zpath.Root)
	}
	return path
}

// holdsFurtherDown reports whether an export has the node at root. One that it left out counts if that is to be pruned.
func (w *treeWork) holdsFurtherDown(img *image.Image, root string, pruned int) bool {
	inImage := zpath.Rebase(root, img.ExportedFrom, img.Root)
	leftOut := img.Unknown(inImage) || w.Exclude.Covers(inImage, img.Root)
	return img.Has(inImage) || leftOut && pruned > 0
}

func (w *treeWork) againWithDir(root, folder string) string {
	return w.call.At(root).Again("", "dir") + " --dir " + syntax.Quote(folder)
}

// commandForBranch spells the call for the part of the export that stands for root.
func (w *treeWork) commandForBranch(at site, img *image.Image, root string) string {
	call, path := w.call, syntax.Quote(root)
	if call.Has("dir") {
		branch := filepath.Join(call.Text("dir"), root[len(img.ExportedFrom):])
		if info, err := os.Stat(branch); err == nil && !info.IsDir() && call.Writes() {
			return "set " + path + " --file " + syntax.Quote(branch)
		}
		return w.againWithDir(root, branch)
	}
	command := "diff "
	if call.Writes() {
		command = "cp -R "
	}
	for _, flag := range []string{"overwrite", "prune"} {
		if call.Has(flag) {
			command += "--" + flag + " "
		}
	}
	command += path + " --to " + syntax.Quote(at.Session.Config().Address.String())
	switch file := call.Text("file"); {
	case call.Has("to"): // the export is open already
		return command
	case file == "" || file == "-":
		return "zksh --open FILE " + command
	default:
		return "zksh --open " + syntax.Quote(file) + " " + command
	}
}

// findUnmatchedExclude returns the risk UnmatchedExclude, or none. It judges by the nodes that the work has met.
func (w *treeWork) findUnmatchedExclude() []change.Risk {
	glob, nearMiss, found := w.Exclude.Misanchored()
	if !found {
		return nil
	}
	return []change.Risk{{
		Name: change.UnmatchedExclude, Path: nearMiss,
		Reason: fmt.Sprintf("--exclude %s matches nothing, so %s is not left out.", syntax.Quote(glob.String()), nearMiss),
		Advice: "A whole path leaves it out: --exclude " + syntax.Quote(zpath.EscapePattern(nearMiss)),
	}}
}

// findExcludedRoot returns the risk UnmatchedExclude for work that would delete its own root, although a pattern names that.
func (w *treeWork) findExcludedRoot(root string) []change.Risk {
	glob, found := w.Exclude.NamesRoot(root)
	if !found {
		return nil
	}
	return []change.Risk{{
		Name: change.UnmatchedExclude, Path: root,
		Reason: fmt.Sprintf("--exclude %s does not spare %s, because PATH itself is never left out.", syntax.Quote(glob.String()), root),
	}}
}
