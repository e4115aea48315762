package dir

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"zksh/internal/image"
	"zksh/internal/tree"
	"zksh/internal/zpath"
)

// Records are what exports have noted of a folder: in its own index, and in any above or below it.
type Records struct {
	// ExportedFrom is the path that the folder stands for, or "" if no index tells.
	ExportedFrom string
	// Exclude has the patterns that hold for the folder.
	Exclude []tree.Glob

	// root is the path that the folder is set against.
	root string
	// indexed holds the topmost folders that an export wrote.
	indexed map[string]bool
	// files and longNames are as in an index.
	files     map[string]fileNote
	longNames map[string]string
	// unreadable holds paths within root.
	unreadable map[string]bool
	// unfinished is a folder into which an export did not finish.
	unfinished string
	displaced  *image.Part
}

// ReadRecords reads the indexes that concern a folder, which need not exist, for work on the subtree at root.
// It does not search the parts that are excluded.
func ReadRecords(ctx context.Context, name, root string, typed tree.Exclusion) (*Records, error) {
	r := &Records{root: root, indexed: map[string]bool{}, files: map[string]fileNote{}, longNames: map[string]string{}, unreadable: map[string]bool{}}
	d, err := Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return r, r.addAbove(name)
	}
	if err != nil {
		return nil, err
	}
	defer d.Close()
	if d.index.Root != "" {
		r.addWithin(d, d.index, ".", root)
	}
	if err := r.addAbove(name); err != nil {
		return nil, err
	}
	search := indexSearch{Records: r, dir: d}
	search.skipped.Globs = slices.Concat(typed.Globs, r.Exclude)
	search.skipped.Roots = []string{root}
	if r.ExportedFrom != "" {
		search.skipped.Roots = append(search.skipped.Roots, r.ExportedFrom)
	}
	return r, search.below(ctx, ".", root, false)
}

// addWithin adds the index of the folder itself, or of one below it, which stands for node.
func (r *Records) addWithin(d *Dir, index *dirIndex, folder, node string) {
	r.indexed[folder] = true
	if index.Unfinished {
		r.unfinished = d.label(folder)
	}
	for file, note := range index.files {
		r.addFile(norm.NFC.String(path.Join(folder, file)), note)
	}
	maps.Copy(r.longNames, index.longNames)
	for unreadable := range index.unreadable {
		r.unreadable[zpath.Rebase(unreadable, index.Root, node)] = true
	}
	way := zpath.Names(node[len(r.root):])
	switch {
	case len(way) > 0:
		r.addGlobs(index, tree.GlobsAbove(index.globs, index.Root, way))
	case index.Root == r.root:
		r.Exclude = append(r.Exclude, index.globs...)
	default:
		r.addGlobs(index, tree.GlobsBelow(index.globs, index.Root, index.Root))
	}
	top := index.Root
	for range way {
		top = zpath.Parent(top)
	}
	if r.ExportedFrom == "" && zpath.Rebase(node, r.root, top) == index.Root {
		r.ExportedFrom = top
	}
	if len(way) > 0 && node != index.Root && zpath.Within(index.Root, r.root) {
		r.displaced = &image.Part{Folder: d.label(folder), ExportedFrom: index.Root, At: node}
	}
}

// addGlobs adds an index's patterns for the same places in the folder. Where its tree and ours overlap,
// it also adds them for the same nodes, in case the path or the folder is a level off.
func (r *Records) addGlobs(index *dirIndex, samePlaces []tree.Glob) {
	r.Exclude = append(r.Exclude, samePlaces...)
	switch {
	case zpath.Within(r.root, index.Root):
		r.Exclude = append(r.Exclude, tree.GlobsBelow(index.globs, index.Root, r.root)...)
	case zpath.Within(index.Root, r.root):
		r.Exclude = append(r.Exclude, tree.GlobsAbove(index.globs, index.Root, zpath.Names(index.Root[len(r.root):]))...)
	}
}

// addFile lets the first index that lists a file decide whether it is null. Any of them may know that it is private.
func (r *Records) addFile(file string, note fileNote) {
	if first, listed := r.files[file]; listed {
		note = fileNote{null: first.null, private: first.private || note.private}
	}
	r.files[file] = note
}

// addAbove looks in each folder above, for as long as the way down could be a path of nodes.
func (r *Records) addAbove(name string) error {
	folder, err := realPath(name)
	if err != nil {
		return err
	}
	var way []string
	for folder != filepath.Dir(folder) && !isHidden(filepath.Base(folder)) {
		way = slices.Insert(way, 0, filepath.Base(folder))
		folder = filepath.Dir(folder)
		if _, err := os.Lstat(filepath.Join(folder, dirIndexFile)); err != nil {
			continue
		}
		above, err := Open(folder)
		if err != nil {
			return err
		}
		r.addFrom(above, way)
		above.Close()
	}
	return nil
}

// realPath is the absolute path without links. Its last names need not exist.
func realPath(name string) (string, error) {
	resolved, err := filepath.EvalSymlinks(name)
	name = filepath.Clean(name)
	if errors.Is(err, fs.ErrNotExist) && name != filepath.Dir(name) {
		parent, err := realPath(filepath.Dir(name))
		return filepath.Join(parent, filepath.Base(name)), err
	}
	if err != nil || filepath.IsAbs(resolved) {
		return resolved, err
	}
	// The working directory may have been entered through a link.
	working, err := os.Getwd()
	if err == nil {
		working, err = filepath.EvalSymlinks(working)
	}
	return filepath.Join(working, resolved), err
}

// addFrom adds the index of a folder above ours. way has the names of the folders that lead down to ours.
func (r *Records) addFrom(above *Dir, way []string) {
	index := above.index
	branch := index.Root
	for _, folder := range way {
		name, err := nodeName(folder, index.longNames)
		if err != nil {
			return
		}
		branch = zpath.Child(branch, name)
	}
	if (tree.Exclusion{Globs: index.globs}).Covers(branch, index.Root) {
		return // our folder is no part of that export
	}
	r.addGlobs(index, tree.GlobsBelow(index.globs, index.Root, branch))
	if index.Unfinished {
		r.unfinished = above.label(".")
	}
	maps.Copy(r.longNames, index.longNames)
	hasOwnIndex := r.indexed["."]
	for unreadable := range index.unreadable {
		if zpath.Within(zpath.Parent(unreadable), branch) {
			r.unreadable[zpath.Rebase(unreadable, branch, r.root)] = true
		} else if zpath.Within(branch, unreadable) && !hasOwnIndex {
			r.unreadable[r.root] = true
		}
	}
	prefix := norm.NFC.String(path.Join(way...)) + "/"
	for file, note := range index.files {
		if ours, found := strings.CutPrefix(file, prefix); found {
			r.addFile(ours, note)
			r.indexed["."] = true
		}
	}
	if r.ExportedFrom == "" && r.indexed["."] {
		r.ExportedFrom = branch
	}
}

// indexSearch finds the indexes below a folder. What cannot be entered is left for the work itself to report.
type indexSearch struct {
	*Records
	dir     *Dir
	skipped tree.Exclusion
}

func (s indexSearch) below(ctx context.Context, folder, node string, inLink bool) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	entries, _ := s.dir.list(folder)
	isIndex := func(entry fs.DirEntry) bool { return entry.Name() == dirIndexFile }
	if folder != "." && slices.ContainsFunc(entries, isIndex) {
		index, err := s.dir.readIndex(folder)
		if err != nil {
			return err
		}
		s.addWithin(s.dir, index, folder, node)
	}
	for _, entry := range entries {
		if entry.Type().IsRegular() || isHidden(entry.Name()) {
			continue
		}
		file := path.Join(folder, entry.Name())
		if mode, err := s.dir.follow(file, entry, inLink); err != nil || !mode.IsDir() {
			continue
		}
		name, err := nodeName(entry.Name(), s.longNames)
		if err != nil || s.skipped.Matches(zpath.Child(node, name), s.root) {
			continue
		}
		if err := s.below(ctx, file, zpath.Child(node, name), inLink || isLink(entry)); err != nil {
			return err
		}
	}
	return nil
}
