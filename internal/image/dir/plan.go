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

	"zksh/internal/image"
	"zksh/internal/tree"
	"zksh/internal/zpath"
)

var (
	// ErrNotOurs means that an export would replace what no export of that tree has written.
	ErrNotOurs = errors.New("no export of this tree wrote it")
	// ErrEdited means that an export would replace or remove a file that has changed since the last one.
	ErrEdited = errors.New("edited since the last export")
)

// Plan is what it takes to make a folder match an image. Making one writes nothing.
type Plan struct {
	// Written and Removed count the files that are to be.
	Written, Removed int

	*Dir
	job       tree.Job
	image     *image.Image
	overwrite bool
	// found is what the folder has now, and wanted what the image needs. Both have a folder before its contents.
	found  []foundEntry
	wanted []wantedEntry
	// ourFolders are those that lead to a file of the index, and occupied those that something stays in.
	ourFolders, occupied map[string]bool
	stale                []string
	final                *dirIndex
	// replacedSums are those of the files that are to be replaced or removed.
	oldSums, replacedSums, finalSums sums
}

type foundEntry struct {
	file string
	// node is the path that it stands for, or "".
	node string
	mode fs.FileMode
	// listed means that the index has the file, and replaceable that it may go.
	listed, replaceable bool
	// An entry that is excluded or unreadable stays as it is.
	excluded, unreadable bool
}

func (e foundEntry) spared() bool { return e.excluded || e.unreadable }

type wantedEntry struct {
	file string
	mode fs.FileMode
	// index is that of a file's node in the image.
	index int
	// exists means that the folder has it, and current that it has the right value.
	exists, current bool
	// permissions are those of the file that it replaces.
	permissions fs.FileMode
}

// PlanExport compares an image with a folder. Only the files that the last export left there may be
// replaced or removed, and with overwrite also those that were edited or that stand for the image's nodes.
func PlanExport(ctx context.Context, j tree.Job, img *image.Image, dir *Dir, overwrite bool) (_ *Plan, err error) {
	if held := dir.index.Root; held != "" && held != img.Root && !overwrite {
		return nil, dir.errorAt(".", fmt.Errorf("it holds %s, so %w", held, ErrNotOurs))
	}
	p := &Plan{
		Dir: dir, job: j, image: img, overwrite: overwrite, final: newDirIndex(),
		ourFolders: map[string]bool{}, occupied: map[string]bool{}, replacedSums: sums{}, finalSums: sums{},
	}
	if p.oldSums, err = dir.readSums(); err != nil {
		return nil, err
	}
	// The order of the patterns must not depend on which of them were typed this time.
	exclude := slices.Compact(slices.Sorted(slices.Values(tree.GlobTexts(j.Exclude.Globs))))
	p.final.dirHeader = dirHeader{Format: dirFormat, Version: dirVersion, Root: img.Root, Exclude: exclude}
	p.final.unreadable = img.Unreadable
	for file := range dir.index.files {
		for folder := path.Dir(file); !p.ourFolders[folder]; folder = path.Dir(folder) {
			p.ourFolders[folder] = true
		}
	}
	if err := p.scan(ctx, foundEntry{file: ".", node: img.Root}); err != nil {
		return nil, err
	}
	if err := p.layOut(); err != nil {
		return nil, err
	}
	return p, p.reconcile(ctx)
}

// scan lists a folder, and finds out what stays whatever the image holds.
func (p *Plan) scan(ctx context.Context, folder foundEntry) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	entries, err := p.list(folder.file)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if isHidden(entry.Name()) {
			p.occupied[folder.file] = true
			continue
		}
		e := p.describe(folder, entry)
		place := len(p.found)
		p.found = append(p.found, e)
		ours := e.listed
		if entry.IsDir() {
			if err := p.scan(ctx, e); err != nil {
				return err
			}
			hasEntries := len(p.found) > place+1
			ours = !p.occupied[e.file] && (hasEntries || p.ourFolders[norm.NFC.String(e.file)])
		}
		overwritten := p.overwrite && e.mode.IsRegular() && p.image.Has(e.node)
		if !e.spared() && (ours || overwritten) {
			p.found[place].replaceable = true
		} else {
			p.occupied[folder.file] = true
		}
	}
	return nil
}

// describe says what an entry stands for. For one that is spared, it keeps what the last export noted.
func (p *Plan) describe(folder foundEntry, entry fs.DirEntry) foundEntry {
	e := foundEntry{file: path.Join(folder.file, entry.Name()), mode: entry.Type(), excluded: folder.excluded, unreadable: folder.unreadable}
	name, err := nodeName(entry.Name(), p.index.longNames)
	if entry.Name() == ownValueFile && !entry.IsDir() {
		e.node = folder.node
	} else if err == nil && folder.node != "" {
		e.node = zpath.Child(folder.node, name)
		e.excluded = e.excluded || p.job.Exclude.Matches(e.node, p.image.Root)
		e.unreadable = e.unreadable || p.image.Unreadable[e.node]
	}
	composed := norm.NFC.String(e.file)
	note, listed := p.index.files[composed]
	e.listed = listed && e.mode.IsRegular()
	if e.spared() && err == nil && strings.Contains(entry.Name(), hashMark) {
		p.final.longNames[hashName(name)] = name
	}
	if e.spared() && e.listed {
		p.final.files[composed] = note
		p.finalSums[composed] = p.oldSums[composed]
	}
	return e
}

// layOut gives each node its file, its folder or both. No folder is empty, since git would drop it.
func (p *Plan) layOut() error {
	l := layout{Plan: p, children: map[int][]int{}, staying: map[string]bool{".": true}}
	for i := 1; i < p.image.Len(); i++ {
		parent := p.image.ParentOf(i)
		l.children[parent] = append(l.children[parent], i)
	}
	for _, e := range p.found {
		if e.mode.IsDir() && !e.replaceable {
			l.staying[e.file] = true
		}
	}
	return l.place(0, ".")
}

type layout struct {
	*Plan
	children map[int][]int
	// staying holds the folders that cannot become files.
	staying map[string]bool
}

func (l layout) place(i int, file string) error {
	children := l.children[i]
	valueFile := file
	if len(children) > 0 || l.staying[file] {
		l.wanted = append(l.wanted, wantedEntry{file: file, mode: fs.ModeDir, exists: i == 0})
		valueFile = path.Join(file, ownValueFile)
	}
	if len(children) == 0 || !l.image.IsNull(i) {
		value, err := l.image.Value(i)
		if err == nil {
			err = image.CheckRestorable(l.image.Path(i), value)
		}
		if err != nil {
			return err
		}
		l.wanted = append(l.wanted, wantedEntry{file: valueFile, index: i})
		l.final.files[valueFile] = fileNote{null: value == nil}
		l.finalSums[valueFile] = []string{sumOf(value)}
		l.Written++
	}
	names := make([]string, len(children))
	for n, child := range children {
		names[n] = l.image.Name(child)
	}
	for n, name := range fileNames(names) {
		if strings.Contains(name, hashMark) {
			l.final.longNames[hashName(names[n])] = names[n]
		}
		if err := l.place(children[n], path.Join(file, name)); err != nil {
			return err
		}
	}
	return nil
}

// reconcile decides what becomes of each entry that was found. It treats every file system as one that ignores case.
func (p *Plan) reconcile(ctx context.Context) error {
	byName := map[string]*wantedEntry{}
	for i, e := range p.wanted {
		if other := byName[foldedName(e.file)]; other != nil {
			return p.errorAt(e.file, fmt.Errorf("some file systems would take it for %s", p.label(other.file)))
		}
		byName[foldedName(e.file)] = &p.wanted[i]
	}
	var strangers, excluded, edited []string
	for _, e := range p.found {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		wanted := byName[foldedName(e.file)]
		fits := wanted != nil && wanted.file == e.file && wanted.mode == e.mode
		if fits && e.mode.IsRegular() {
			if err := p.compare(wanted); err != nil {
				return err
			}
		}
		if e.mode.IsRegular() && e.replaceable && !(fits && wanted.current) {
			isEdited, err := p.noteReplaced(e.file)
			if err != nil {
				return err
			}
			if isEdited && !p.overwrite {
				edited = append(edited, p.label(e.file))
			}
		}
		switch {
		case fits && (e.mode.IsDir() || wanted.current || e.replaceable):
			wanted.exists = true
		case e.replaceable:
			p.stale = append(p.stale, e.file)
			if e.mode.IsRegular() {
				p.Removed++
			}
		case e.mode.IsRegular() && p.image.Has(e.node):
			return p.errorAt(e.file, fmt.Errorf("it does not match %s, and %w", e.node, ErrNotOurs))
		case wanted != nil || p.image.Has(e.node):
			return p.errorAt(e.file, errors.New("it is in the way of a node; move it elsewhere"))
		case e.excluded && e.listed:
			excluded = append(excluded, p.label(e.file))
		case !e.spared():
			strangers = append(strangers, p.label(e.file))
		}
	}
	if len(edited) > 0 {
		return fmt.Errorf("%s: %w, and different from the tree", firstAndCount(edited), ErrEdited)
	}
	if len(strangers) > 0 {
		p.job.Warn("Left " + firstAndCount(strangers) + " alone, which " + p.image.Root + " has no node for. An import would make one.")
	}
	if len(excluded) > 0 {
		p.job.Warn("Excluded now, but still in the folder from an earlier export: " + firstAndCount(excluded) + ". Remove what must not be committed.")
	}
	return nil
}

// compare notes whether a file has its node's value already, and its permissions.
func (p *Plan) compare(wanted *wantedEntry) error {
	info, err := p.root.Lstat(wanted.file)
	if err != nil {
		return p.errorAt(wanted.file, err)
	}
	wanted.permissions = info.Mode().Perm()
	if info.Size() != int64(p.image.Size(wanted.index)) {
		return nil
	}
	sum, err := p.sumOfFile(wanted.file)
	if err == nil && sum == p.finalSums[wanted.file][0] {
		wanted.current = true
		p.Written--
	}
	return err
}

// noteReplaced notes what a file holds that is to be replaced or removed, and reports whether an export wrote something else.
func (p *Plan) noteReplaced(file string) (edited bool, _ error) {
	sum, err := p.sumOfFile(file)
	if err != nil {
		return false, err
	}
	composed := norm.NFC.String(file)
	p.replacedSums[composed] = []string{sum}
	if written := p.oldSums[composed]; len(written) > 0 {
		return !slices.Contains(written, sum), nil
	}
	// Without a sum, the time has to tell. An export writes its index last.
	info, err := p.root.Lstat(file)
	if err != nil {
		return false, p.errorAt(file, err)
	}
	return info.ModTime().After(p.index.modified), nil
}
