package commands

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"

	"zksh/internal/command"
	"zksh/internal/image"
	"zksh/internal/image/dir"
	"zksh/internal/localfile"
	"zksh/internal/tree"
	"zksh/internal/znode"
)

// readExport reads what --file or --dir names, or else stdin, less what is excluded. It is to be set against the subtree at root.
func (w *treeWork) readExport(ctx context.Context, root string) (img *image.Image, label string, err error) {
	if w.call.Has("dir") {
		label = w.call.Text("dir")
		img, err = w.readDir(ctx, label, root)
	} else {
		label = w.call.Text("file")
		if label == "-" || !w.call.Has("file") {
			label = "stdin"
		}
		img, err = w.readLines(ctx, label, root)
	}
	if err == nil && w.call.Has("exact") {
		warnIfInexact(w.call, img)
	}
	return img, label, err
}

// warnIfInexact is for --exact with an export that may not have been made with it.
func warnIfInexact(call *command.Call, img *image.Image) {
	switch {
	case call.Has("dir"):
		call.Out.WarnToStderr("A folder has no counters, and its data versions count as 0.")
	case !img.HasCounters:
		call.Out.WarnToStderr("This export has no counters, and its data versions count as 0.")
	case !img.HasVersions():
		call.Out.WarnToStderr("This export has no data versions for nodes with a value, so they count as 0. export --exact saves them.")
	}
}

func (w *treeWork) readLines(ctx context.Context, label, root string) (img *image.Image, err error) {
	parse := func(input io.Reader) (*image.Image, error) {
		return image.Parse(ctx, label, input, func(nodes int) { w.showProgress("checked", nodes) })
	}
	if w.call.Has("file") {
		img, err = readFileFlag(ctx, w.call, parse)
	} else {
		img, err = parse(localfile.Wrap(ctx, w.call.Stdin))
	}
	if err != nil {
		return nil, err
	}
	if err := w.excludeOnBothSides(img.Root, root); err != nil {
		img.Close()
		return nil, err
	}
	w.alsoExclude(img.Excluded)
	img.Exclude(w.Exclude)
	return img, nil
}

// readRecords reads the indexes in and around a folder, and makes their patterns hold.
func (w *treeWork) readRecords(ctx context.Context, name, root string) (*dir.Records, error) {
	if absolute, err := filepath.Abs(name); err == nil {
		w.Exclude.Aliases = append(w.Exclude.Aliases, filepath.ToSlash(absolute))
	}
	records, err := dir.ReadRecords(ctx, name, root, w.Exclude)
	if err == nil {
		w.alsoExclude(records.Exclude)
	}
	return records, err
}

func (w *treeWork) readDir(ctx context.Context, name, root string) (*image.Image, error) {
	records, err := w.readRecords(ctx, name, root)
	if err != nil {
		return nil, err
	}
	if err := w.excludeOnBothSides(cmp.Or(records.ExportedFrom, root), root); err != nil {
		return nil, err
	}
	img, empty, err := dir.Read(ctx, w.Job, name, records)
	if err != nil {
		return nil, err
	}
	for _, folder := range empty {
		if err := w.checkEmptyFolder(ctx, folder, root); err != nil {
			img.Close()
			return nil, err
		}
	}
	return img, nil
}

// checkEmptyFolder keeps a folder whose files are missing from standing for a node without children.
func (w *treeWork) checkEmptyFolder(ctx context.Context, empty dir.EmptyFolder, root string) error {
	if w.call.Has("prune") {
		job := w.Job
		job.Exclude = tree.Exclusion{} // its patterns count from root
		err := job.Walk(ctx, tree.Scope{Root: empty.Node, Detail: tree.Stats, Levels: 2}, func(node *tree.Node) error {
			if node.Depth == 0 || node.Ephemeral() || w.Exclude.Covers(node.Path, root) {
				return nil
			}
			failure := command.Refuse("BadArguments", empty.Node, empty.Folder+" is an empty folder, so --prune would delete all below "+empty.Node)
			return command.WithHint(failure, "If it is a git submodule, fetch it. For a node without children, put a file in its place.")
		})
		if err != nil && !errors.Is(err, znode.NoNode) {
			return err
		}
	}
	w.warn(empty.Folder + " is an empty folder. If it is a git submodule, fetch it.")
	return nil
}
