// Package dir keeps an image in a local folder, with a file for each node.
package dir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"zksh/internal/output"
)

var errNotRegular = errors.New("it is not a plain file")

// Dir is a local folder that holds a tree, with a file for each leaf. No value is read or written outside it.
type Dir struct {
	root  *os.Root
	index *dirIndex
}

// Open opens a folder that the caller must close.
func Open(name string) (*Dir, error) {
	// The dot makes a named pipe an error, where opening it would wait.
	if _, err := os.Stat(name + string(filepath.Separator) + "."); err != nil {
		return nil, fmt.Errorf("%s: %w", name, errors.Unwrap(err))
	}
	root, err := os.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	d := &Dir{root: root}
	if d.index, err = d.readIndex("."); err != nil {
		root.Close()
		return nil, err
	}
	return d, nil
}

// Close closes the folder.
func (d *Dir) Close() { d.root.Close() }

// label is a file as the user knows it.
func (d *Dir) label(file string) string { return filepath.Join(d.root.Name(), file) }

// errorAt says which file is at fault. It returns nil for nil.
func (d *Dir) errorAt(file string, err error) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("%s: %w", d.label(file), err)
}

// list returns a folder's entries in order of name. Unlike fs.ReadDir, it takes a name that is not UTF-8.
func (d *Dir) list(folder string) ([]fs.DirEntry, error) {
	file, err := d.root.Open(folder)
	if err != nil {
		return nil, d.errorAt(folder, err)
	}
	defer file.Close()
	entries, err := file.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, d.errorAt(folder, err)
}

// openRegular opens a plain file, or a link to one inside the folder. Opening a named pipe would wait.
func (d *Dir) openRegular(name string) (*os.File, error) {
	info, err := d.root.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errNotRegular
	}
	return d.root.Open(name)
}

// follow returns the type of what an entry is or links to. Kubernetes mounts a ConfigMap as links into a hidden folder.
// inLink means that the way to the entry has a link already. A second link to a folder could go round for ever.
func (d *Dir) follow(file string, entry fs.DirEntry, inLink bool) (fs.FileMode, error) {
	if !isLink(entry) {
		return entry.Type(), nil
	}
	info, err := d.root.Stat(file)
	switch {
	case err != nil:
		return 0, d.errorAt(file, errors.New("it is a link that leads out of the folder, or to nothing; copy the file, or exclude it"))
	case info.IsDir() && inLink:
		return 0, d.errorAt(file, errors.New("it is a link to a folder, within another such link"))
	case d.leadsIntoGit(file):
		return 0, d.errorAt(file, errors.New("it is a link into .git, which may hold credentials"))
	}
	return info.Mode().Type(), nil
}

func (d *Dir) leadsIntoGit(file string) bool {
	top, _ := filepath.EvalSymlinks(d.root.Name()) // both have just been followed
	target, _ := filepath.EvalSymlinks(d.label(file))
	return slices.Contains(strings.Split(strings.TrimPrefix(target, top), string(filepath.Separator)), ".git")
}

func isLink(entry fs.DirEntry) bool { return entry.Type()&fs.ModeSymlink != 0 }

// isHidden reports whether a file is no node. An export escapes the dot that starts a node's name.
func isHidden(name string) bool { return strings.HasPrefix(name, ".") }

func firstAndCount(files []string) string { return output.FirstFew(files, 1) }
