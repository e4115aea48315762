package dir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"zksh/internal/bounded"
	"zksh/internal/image"
	"zksh/internal/session"
	"zksh/internal/tree"
	"zksh/internal/zpath"
)

// EmptyFolder is a folder without a file for any node. No export writes one, but git leaves one for a submodule that it has not fetched.
type EmptyFolder struct{ Folder, Node string }

// Read reads a folder into an image at the root of its records. The caller must close the image.
func Read(ctx context.Context, j tree.Job, name string, records *Records) (*image.Image, []EmptyFolder, error) {
	d, err := Open(name)
	if err != nil {
		return nil, nil, err
	}
	defer d.Close()
	root := records.root
	if records.unfinished != "" {
		return nil, nil, fmt.Errorf("%s: an export into this folder did not finish; run it again", records.unfinished)
	}
	if records.unreadable[root] {
		return nil, nil, d.errorAt(".", errors.New("the last export could not read its node, so its files may be out of date"))
	}
	r := reader{Job: j, Dir: d, records: records, image: image.New(root, false)}
	r.image.HasCounters = false
	r.image.WasPrivate = map[int]bool{}
	r.image.ExportedFrom = records.ExportedFrom
	r.image.Displaced = records.displaced
	r.image.Excluded = records.Exclude
	for path := range records.unreadable {
		if !j.Exclude.Covers(path, root) {
			r.image.Unreadable[path] = true
			r.image.Census.Unreadable++
		}
	}
	err = r.readFolder(ctx, place{file: ".", node: root}, 0)
	if err == nil && r.hasNoNodes() {
		// Most likely it is the wrong folder, and pruning would empty the tree.
		err = d.errorAt(".", errors.New("the folder has no files for nodes"))
	}
	if err != nil {
		r.image.Close()
		return nil, nil, err
	}
	if len(r.hidden) > 0 {
		j.Warn("Passed over " + firstAndCount(r.hidden) + ". For a node whose name starts with a dot, write the dot as %2E.")
	}
	if len(r.outdated) > 0 {
		j.Warn("Passed over " + firstAndCount(r.outdated) + ", which may be out of date: the last export could not read the node.")
	}
	r.image.Census.Nodes = r.image.Len()
	return r.image, r.empty, nil
}

type reader struct {
	tree.Job
	*Dir
	records *Records
	image   *image.Image
	empty   []EmptyFolder
	// hidden and outdated list files that were passed over.
	hidden, outdated []string
}

// place is a file or a folder, and the node that it stands for.
type place struct {
	file, node string
	// indexed means that an export wrote this folder or one above it, and inLink that one of those is a link.
	indexed, inLink bool
}

func (r *reader) hasNoNodes() bool {
	isEmpty := len(r.empty) > 0 && r.empty[0].Node == r.image.Root
	isAllExcluded := r.image.Len() == 1 && r.image.AllowsAnyValue(0)
	return isEmpty || isAllExcluded
}

func (r *reader) readFolder(ctx context.Context, folder place, parent int) error {
	entries, err := r.list(folder.file)
	if err != nil {
		return err
	}
	folder.indexed = folder.indexed || r.records.indexed[folder.file]
	isEmpty := !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return !isHidden(entry.Name()) })
	if isEmpty {
		r.empty = append(r.empty, EmptyFolder{r.label(folder.file), folder.node})
	}
	self := r.image.Len()
	if own := slices.IndexFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == ownValueFile }); own >= 0 {
		err = r.readOwnValue(folder, entries[own], parent)
		entries = slices.Delete(entries, own, own+1)
	} else {
		// Only an export means a null value by leaving the file out. Solr leaves the value as it is.
		_, err = r.image.Add(parent, zpath.Base(folder.node), nil, nil)
		if err == nil && (isEmpty || !folder.indexed) {
			r.image.AllowAnyValue(self)
		}
	}
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := r.readEntry(ctx, folder, entry, self); err != nil {
			return err
		}
		r.Progress("checked", r.image.Len())
	}
	return nil
}

func (r *reader) readOwnValue(folder place, entry fs.DirEntry, parent int) error {
	folder.file = path.Join(folder.file, ownValueFile)
	if _, err := r.follow(folder.file, entry, folder.inLink); err != nil {
		return err
	}
	return r.readFile(folder, parent)
}

// readEntry adds the nodes that an entry of a folder stands for, if any.
func (r *reader) readEntry(ctx context.Context, folder place, entry fs.DirEntry, parent int) error {
	name, badName := nodeName(entry.Name(), r.records.longNames)
	if badName != nil {
		name = entry.Name() // so that it can be excluded
	}
	child := folder
	child.file = path.Join(folder.file, entry.Name())
	child.node = zpath.Child(folder.node, name)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case belongsToATool(entry.Name()), r.Exclude.Matches(child.node, r.image.Root):
		return nil
	case isHidden(entry.Name()):
		// Solr writes a node of such a name as it is, so that node must not be pruned.
		r.image.Unreadable[child.node] = true
		if !strings.HasPrefix(name, ".git") {
			r.hidden = append(r.hidden, r.label(child.file))
		}
		return nil
	case badName != nil:
		return r.errorAt(child.file, badName)
	case r.records.unreadable[child.node]:
		r.outdated = append(r.outdated, r.label(child.file))
		return nil
	case r.image.Has(child.node):
		return r.errorAt(child.file, fmt.Errorf("another file or folder stands for %s too", child.node))
	}
	mode, err := r.follow(child.file, entry, folder.inLink)
	switch {
	case err != nil:
		return err
	case mode.IsDir():
		child.inLink = child.inLink || isLink(entry)
		return r.readFolder(ctx, child, parent)
	case r.isBackup(child.file):
		last := len(entry.Name()) - 1
		return r.errorAt(child.file, fmt.Errorf("it looks like a backup file, such as an editor leaves. Remove or exclude it. For a node of that name, call it %s%%%02X",
			entry.Name()[:last], entry.Name()[last]))
	}
	return r.readFile(child, parent)
}

// belongsToATool reports whether a file is git's, ours, or part of how Kubernetes mounts a volume.
func belongsToATool(name string) bool {
	return name == ".git" || strings.HasPrefix(name, ownPrefix) || strings.HasPrefix(name, "..")
}

// backupEndings are those that editors, patch and git's merge tools add to the name of a file that stays beside the copy.
var backupEndings = []string{".bak", ".orig", ".rej", ".save", ".swp"}

// isBackup reports whether a file that no export wrote seems to be an old copy of another, and so may hold an old secret.
func (r *reader) isBackup(file string) bool {
	if _, listed := r.records.files[norm.NFC.String(file)]; listed {
		return false
	}
	name := path.Base(file)
	if len(name) > 1 && strings.HasSuffix(name, "~") {
		return true
	}
	if len(name) > 2 && strings.HasPrefix(name, "#") && strings.HasSuffix(name, "#") {
		return true
	}
	ending := path.Ext(name)
	if !slices.Contains(backupEndings, ending) {
		return false
	}
	_, err := r.root.Lstat(strings.TrimSuffix(file, ending))
	return err == nil
}

func (r *reader) readFile(at place, parent int) error {
	file, err := r.openRegular(at.file)
	if err != nil {
		return r.errorAt(at.file, err)
	}
	defer file.Close()
	value, err := bounded.ReadAll(file, session.MaxValue)
	if errors.Is(err, bounded.ErrTooLarge) {
		err = fmt.Errorf("it is larger than the limit of %d MiB", session.MaxValue>>20)
	}
	if err != nil {
		return r.errorAt(at.file, err)
	}
	note, listed := r.records.files[norm.NFC.String(at.file)]
	if len(value) == 0 && note.null {
		value = nil
	}
	index, err := r.image.Add(parent, zpath.Base(at.node), value, nil)
	if err == nil && len(value) == 0 && !listed {
		r.image.AllowNull(index)
	}
	if note.private {
		r.image.WasPrivate[index] = true
	}
	return err
}
