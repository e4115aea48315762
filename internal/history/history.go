// Package history saves the prompt's commands in a file that shells can share.
package history

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
)

const (
	maxEntries    = 10_000
	trimAbove     = maxEntries * 3 / 2 // slack, so that few starts rewrite the file
	maxSavedEntry = 64 << 10
	fileMode      = 0o600
	folderMode    = 0o700
)

// StatePath returns where zksh keeps the state with that name, by the XDG convention.
func StatePath(name string) (string, error) {
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) { // the convention ignores a relative one
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("no place for the %s: %w", name, err)
		}
		state = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(state, "zksh", name), nil
}

// File is a history. The zero value keeps its entries in memory only.
type File struct {
	path    string // empty if nothing is to be saved
	entries []Entry
}

// Load reads the history at path, creating it if need be. The File is usable
// even with an error; if path could not be read, it is then left alone.
func Load(path string) (*File, error) {
	entries, size, err := read(path)
	if err != nil {
		return &File{}, fmt.Errorf("history is not saved to %s: %w", path, err)
	}
	f := &File{path: path, entries: newest(entries)}
	if len(entries) > trimAbove {
		if err := rewrite(path, f.entries, size); err != nil {
			return f, fmt.Errorf("cannot trim the history in %s: %w", path, err)
		}
	}
	return f, nil
}

// Entries returns the entries, oldest first. They must not be changed.
func (f *File) Entries() []Entry { return slices.Clip(f.entries) }

// Lines returns the entries' lines, oldest first.
func (f *File) Lines() []string {
	lines := make([]string, len(f.entries))
	for i, entry := range f.entries {
		lines[i] = entry.Line
	}
	return lines
}

// Add records entry, unless it is empty or repeats the last one, and saves it
// at once. One that is very long, or cannot be saved, is still kept in memory.
func (f *File) Add(entry Entry) error {
	if entry.Line == "" || len(f.entries) > 0 && entry.repeats(f.entries[len(f.entries)-1]) {
		return nil
	}
	f.entries = newest(append(f.entries, entry))
	if f.path == "" || len(entry.Line) > maxSavedEntry {
		return nil
	}
	if err := save(f.path, entry); err != nil {
		return fmt.Errorf("history is not saved to %s: %w", f.path, err)
	}
	return nil
}

func newest(entries []Entry) []Entry { return entries[max(len(entries)-maxEntries, 0):] }

// open returns the file and its size, once it is known to be ours, private and of this version.
func open(path string) (file *os.File, size int64, err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, 0, errors.New("it is not a regular file")
	}
	if err := os.MkdirAll(filepath.Dir(path), folderMode); err != nil {
		return nil, 0, err
	}
	file, err = os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, fileMode)
	if err != nil {
		return nil, 0, err
	}
	size, err = prepare(file)
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, size, nil
}

func prepare(file *os.File) (size int64, err error) {
	oldVersionAt, err := checkHeader(file)
	if err != nil {
		return 0, err
	}
	if oldVersionAt > 0 {
		if err := upgrade(file.Name(), oldVersionAt); err != nil {
			return 0, err
		}
	}
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	if info.Mode().Perm() != fileMode {
		err = os.Chmod(file.Name(), fileMode)
	}
	return info.Size(), err
}

// upgrade changes the header's one digit, so it cannot lose a line that another shell is adding.
func upgrade(path string, versionAt int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt([]byte(version), versionAt)
	return errors.Join(err, file.Close())
}

func read(path string) (entries []Entry, size int64, err error) {
	file, size, err := open(path)
	if err != nil {
		return nil, 0, err
	}
	text, err := io.ReadAll(file)
	return parseEntries(string(text)), size, errors.Join(err, file.Close())
}

// save opens the file each time, since another shell may have replaced it, and
// appends in one write, which other shells' writes cannot split.
func save(path string, entry Entry) error {
	file, size, err := open(path)
	if err != nil {
		return err
	}
	var text []byte
	var last [1]byte
	if size == 0 {
		text = []byte(header)
	} else if _, err := file.ReadAt(last[:], size-1); err != nil || last[0] != '\n' {
		text = []byte("\n") // do not join a line that was cut short
	}
	_, err = file.Write(appendEntry(text, entry))
	return errors.Join(err, file.Close())
}

// rewrite replaces the file with entries, whole or not at all. If it is no
// longer sizeRead long, another shell is using it, and a later start will trim it.
func rewrite(path string, entries []Entry, sizeRead int64) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	text := []byte(header)
	for _, entry := range entries {
		text = appendEntry(text, entry)
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".history-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(text)
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if info, err := os.Stat(path); err != nil || info.Size() != sizeRead {
		return err
	}
	return os.Rename(temp.Name(), path)
}
