package dir

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"zksh/internal/tree"
	"zksh/internal/zpath"
)

const (
	// ownPrefix starts the names of the index and of files that are still being written.
	ownPrefix    = ".zksh-"
	dirIndexFile = ownPrefix + "index.jsonl"
	dirFormat    = "zksh-dir"
	dirVersion   = 1
)

// dirIndex says which of a folder's files an export has written, and holds what files cannot.
// A folder can be read without one. docs/formats.md has the format.
type dirIndex struct {
	dirHeader
	globs    []tree.Glob
	modified time.Time
	files    map[string]fileNote
	// longNames holds the names that were shortened, by their hashes.
	longNames  map[string]string
	unreadable map[string]bool
}

// fileNote is what an index says of a file.
type fileNote struct {
	// null means that it stands for a null value while it is empty, and private that not everybody could read its node.
	null, private bool
}

type dirHeader struct {
	Format     string   `json:"format"`
	Version    int      `json:"version"`
	Root       string   `json:"root"`
	Exclude    []string `json:"exclude,omitempty"`
	Unfinished bool     `json:"unfinished,omitempty"`
	// Private names files and folders. It stands here, where every release passes over an unknown key.
	Private []string `json:"private,omitempty"`
}

type dirIndexLine struct {
	File       string `json:"file,omitempty"`
	Null       bool   `json:"null,omitempty"`
	Name       string `json:"name,omitempty"`
	Unreadable string `json:"unreadable,omitempty"`
}

func newDirIndex() *dirIndex {
	return &dirIndex{files: map[string]fileNote{}, longNames: map[string]string{}, unreadable: map[string]bool{}}
}

// readIndex returns an index without a Root if the folder has none.
func (d *Dir) readIndex(folder string) (*dirIndex, error) {
	index := newDirIndex()
	name := path.Join(folder, dirIndexFile)
	info, err := d.root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return index, nil
	}
	if err != nil {
		return nil, d.errorAt(name, err)
	}
	index.modified = info.ModTime()
	file, err := d.openRegular(name)
	if err != nil {
		return nil, d.errorAt(name, err)
	}
	defer file.Close()
	return index, d.errorAt(name, index.decode(file))
}

// asUTF8 drops a byte order mark, and decodes UTF-16 that has one.
func asUTF8(input io.Reader) io.Reader {
	return transform.NewReader(input, unicode.BOMOverride(transform.Nop))
}

func (x *dirIndex) decode(input io.Reader) error {
	lines := json.NewDecoder(asUTF8(input))
	err := lines.Decode(&x.dirHeader)
	switch {
	case err != nil || x.Format != dirFormat || zpath.Validate(x.Root) != nil:
		return errors.New("its first line is not the one that export writes")
	case x.Version != dirVersion:
		return fmt.Errorf("it has format version %d, and this zksh reads version %d", x.Version, dirVersion)
	}
	if x.globs, err = tree.RecordedGlobs(x.Exclude); err != nil {
		return err
	}
	slices.Sort(x.Private)
	lines.DisallowUnknownFields()
	for {
		var line dirIndexLine
		switch err := lines.Decode(&line); {
		case err == io.EOF:
			return nil
		case err != nil:
			return fmt.Errorf("it is damaged after byte %d: %w", lines.InputOffset(), err)
		case line.File != "":
			x.files[line.File] = fileNote{null: line.Null, private: x.isPrivate(line.File)}
		case line.Name != "":
			x.longNames[hashName(line.Name)] = line.Name
		case zpath.Validate(line.Unreadable) == nil && zpath.Within(zpath.Parent(line.Unreadable), x.Root):
			x.unreadable[line.Unreadable] = true
		default:
			return fmt.Errorf(`the line before byte %d needs a "file", a "name", or an "unreadable" below the root`, lines.InputOffset())
		}
	}
}

// encode sorts the lines, so that the same tree gives the same bytes and git can merge them.
func (x *dirIndex) encode() []byte {
	var text bytes.Buffer
	lines := json.NewEncoder(&text)
	_ = lines.Encode(x.dirHeader) // strings, numbers and booleans cannot fail
	for _, file := range slices.Sorted(maps.Keys(x.files)) {
		_ = lines.Encode(dirIndexLine{File: file, Null: x.files[file].null})
	}
	for _, name := range slices.Sorted(maps.Values(x.longNames)) {
		_ = lines.Encode(dirIndexLine{Name: name})
	}
	for _, node := range slices.Sorted(maps.Keys(x.unreadable)) {
		_ = lines.Encode(dirIndexLine{Unreadable: node})
	}
	return text.Bytes()
}
