package datadir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	// writeTimeout is how long a running server gets to go on with a file that is half written.
	writeTimeout = 2 * time.Second
	pollInterval = 50 * time.Millisecond
)

// errPurged is the cause of the error for a file that was listed and is gone.
var errPurged = errors.New("it was removed while it was being read, as by the server's purge")

// dataFile is a snapshot or log. It is open only during a read, so a purge frees its disk space at once.
type dataFile struct {
	path string
	zxid Zxid        // from its name
	info fs.FileInfo // nil until it is first read
}

func (f *dataFile) name() string { return filepath.Base(f.path) }

// stat renews info. It must come before the first read, since opening a pipe would block.
func (f *dataFile) stat() error {
	info, err := os.Stat(f.path)
	if err != nil {
		return f.unavailable(err)
	}
	if !info.Mode().IsRegular() {
		return &openError{fmt.Errorf("%s is not a regular file", f.path)}
	}
	f.info = info
	return nil
}

// ReadAt implements io.ReaderAt.
func (f *dataFile) ReadAt(into []byte, offset int64) (int, error) {
	file, err := os.Open(f.path)
	if err != nil {
		return 0, f.unavailable(err)
	}
	defer file.Close()
	return file.ReadAt(into, offset)
}

// openError means that a file cannot be opened, which says nothing of its content.
type openError struct{ error }

func (e *openError) Unwrap() error { return e.error }

func isOpenError(err error) bool {
	_, found := errors.AsType[*openError](err)
	return found
}

func (f *dataFile) unavailable(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return &openError{fmt.Errorf("%s: %w", f.path, errPurged)}
	}
	return &openError{explainDenial(f.path, err)}
}

// awaitServer reports whether a condition holds. If a running server may be writing the file, it gets some time for that.
func (f *dataFile) awaitServer(ctx context.Context, holds func() bool) bool {
	isRecent := time.Since(f.info.ModTime()) < time.Minute
	deadline := time.Now().Add(writeTimeout)
	for !holds() {
		if !isRecent || time.Now().After(deadline) || ctx.Err() != nil {
			return false
		}
		time.Sleep(pollInterval)
	}
	return true
}

func (f *dataFile) changed() bool {
	now, err := os.Stat(f.path)
	return err == nil && (now.Size() != f.info.Size() || !now.ModTime().Equal(f.info.ModTime()))
}

// explainDenial adds to a permission error who owns the path, or the nearest directory that can be seen.
func explainDenial(path string, err error) error {
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	for seen := path; ; seen = filepath.Dir(seen) {
		info, statErr := os.Stat(seen)
		if statErr == nil && ownerOf(info) != "" {
			return fmt.Errorf("%w: %s belongs to user %s, so run zksh as that user or open a copy", err, seen, ownerOf(info))
		}
		if statErr == nil || seen == filepath.Dir(seen) {
			return err
		}
	}
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
