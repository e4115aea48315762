// Package localfile opens, reads and writes the files that a user names. Such a file may be a named pipe
// or a device with nobody at the other end, so every call that can wait ends when its context does.
package localfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/term"

	"zksh/internal/await"
)

// File is an open file. When the context that it was opened with ends, a call that waits returns the context's cause.
type File struct {
	ctx  context.Context
	file *os.File
	// regular files wait for nobody, so they are used directly.
	regular bool
}

// Open opens a file for reading.
func Open(ctx context.Context, name string) (*File, error) { return open(ctx, name, os.O_RDONLY) }

// Create opens a file for writing and empties it, as > does in a shell.
// A name for an open descriptor, such as /dev/stdout, is not emptied: writing goes on where the descriptor stands.
func Create(ctx context.Context, name string) (*File, error) {
	return open(ctx, name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
}

// Append opens a file for writing at its end, as >> does in a shell.
func Append(ctx context.Context, name string) (*File, error) {
	return open(ctx, name, os.O_WRONLY|os.O_CREATE|os.O_APPEND)
}

// Wrap makes the waits on a file that is open already, such as stdin, end with ctx.
func Wrap(ctx context.Context, file *os.File) *File {
	info, err := file.Stat()
	return &File{ctx: ctx, file: file, regular: err == nil && info.Mode().IsRegular()}
}

func open(ctx context.Context, name string, flag int) (*File, error) {
	file, err := await.CallOrDiscard(ctx, func() (*os.File, error) {
		if flag != os.O_RDONLY {
			if descriptor, found := descriptorPath(name); found {
				return openDescriptor(descriptor)
			}
		}
		return openFile(ctx, name, flag)
	}, func(late *os.File) { late.Close() })
	if err != nil {
		return nil, err
	}
	return Wrap(ctx, file), nil
}

func (f *File) Read(p []byte) (int, error) {
	if f.regular {
		if f.ctx.Err() != nil {
			return 0, context.Cause(f.ctx)
		}
		return f.file.Read(p)
	}
	// A read that is given up must not fill the caller's buffer later.
	buffer := make([]byte, min(len(p), 64<<10))
	count, err := await.Call(f.ctx, func() (int, error) { return f.file.Read(buffer) })
	return copy(p, buffer[:count]), err
}

func (f *File) Write(p []byte) (int, error) {
	if f.regular {
		return f.file.Write(p)
	}
	data := bytes.Clone(p)
	return await.Call(f.ctx, func() (int, error) { return f.file.Write(data) })
}

// RefuseTerminal is for a caller whose prompt reads the terminal. Two readers would each get some of the keys, Ctrl-C among them.
func (f *File) RefuseTerminal() (err error) {
	if raw, closed := f.file.SyscallConn(); closed == nil {
		_ = raw.Control(func(fd uintptr) { // unlike Fd, this leaves the file's mode alone
			if term.IsTerminal(int(fd)) {
				err = fmt.Errorf("%s is a terminal, which cannot be read as a file at the prompt", f.file.Name())
			}
		})
	}
	return err
}

// Close closes the file. On Linux that also ends a read or write of a pipe that was given up.
func (f *File) Close() error { return f.file.Close() }

// IsStream reports whether name is a named pipe, a device or an open descriptor: something
// to write to as it is, which must not be replaced, nor opened just to test it.
func IsStream(name string) bool {
	if _, found := descriptorPath(name); found {
		return true
	}
	info, err := os.Stat(name)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

// Replace puts what fill writes in the place of a file, or leaves the file as it is. The new file has mode 0600.
// A stream (see IsStream) is written to instead, and keeps what was written before a failure.
func Replace(ctx context.Context, name string, fill func(io.Writer) error) error {
	info, err := os.Stat(name)
	isFolder := err == nil && info.IsDir()
	if IsStream(name) || isFolder { // opening a folder gives the right error
		file, err := open(ctx, name, os.O_WRONLY)
		if err != nil {
			return err
		}
		fillErr := fill(file)
		closeErr := file.Close()
		return cmp.Or(fillErr, closeErr)
	}
	if linked, err := filepath.EvalSymlinks(name); err == nil {
		name = linked
	}
	draft, err := os.CreateTemp(filepath.Dir(name), ".zksh-export-")
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot make a file in %s: %w", filepath.Dir(name), failure.Err)
	} else if err != nil {
		return err
	}
	err = fill(draft)
	if err == nil {
		err = draft.Sync()
	}
	closeErr := draft.Close()
	err = cmp.Or(err, closeErr)
	if err == nil {
		err = os.Rename(draft.Name(), name)
	}
	if err != nil {
		os.Remove(draft.Name())
	}
	return err
}
