package datadir

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"zksh/internal/znode"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openNewest opens files as the shell does.
func openNewest(t testing.TB, paths ...string) *Reader {
	t.Helper()
	files, err := Open(t.Context(), paths)
	check(t, err)
	return files.NewReader()
}

// open reads all logs, for the tests that look at the timeline.
func open(t testing.TB, paths ...string) *Reader {
	t.Helper()
	reader := openNewest(t, paths...)
	check(t, reader.deepen(t.Context(), allFiles))
	return reader
}

func changesOf(t testing.TB, files *Files, query Query) (changes []Change) {
	t.Helper()
	_, err := files.Changes(query).Read(t.Context(), func(c *Change) error {
		c.Data = bytes.Clone(c.Data)
		changes = append(changes, *c)
		return nil
	})
	check(t, err)
	return changes
}

// scratch copies a fixture, and returns its version-2. The files look old, so that no server seems to be writing them.
func scratch(t testing.TB, fixture string) string {
	dir := filepath.Join(t.TempDir(), versionDir)
	check(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", fixture, versionDir))))
	names, err := os.ReadDir(dir)
	check(t, err)
	for _, name := range names {
		age(t, filepath.Join(dir, name.Name()))
	}
	return dir
}

func age(t testing.TB, path string) { check(t, os.Chtimes(path, time.Time{}, time.Unix(1e9, 0))) }

func contents(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

func replace(t testing.TB, path string, data []byte) {
	check(t, os.WriteFile(path, data, 0o600))
	age(t, path)
}

// offsetOf returns where a record starts in its file.
func offsetOf(t testing.TB, files *Files, zxid Zxid) int64 {
	holder := files.timeline.runs.of(zxid)
	var reader logReader
	reader.seek(holder.log.content(), holder.blocks[0].offset)
	for reader.record.zxid != zxid {
		check(t, reader.next())
	}
	return reader.start
}

func valueAt(t *testing.T, reader *Reader, when When, path string) string {
	t.Helper()
	_, err := reader.Move(t.Context(), when)
	check(t, err)
	node, err := reader.Read(t.Context(), znode.ReadData, path)
	if err != nil {
		return err.Error()
	}
	return string(node.Data)
}

// refused requires that a moment is refused, and returns the nearest zxids.
func refused(t *testing.T, reader *Reader, when When) (nearest []Zxid) {
	t.Helper()
	moment, err := reader.Move(t.Context(), when)
	failure, ok := errors.AsType[*NotCovered](err)
	if !ok {
		t.Fatalf("%v gave %v, %v", when, moment, err)
	}
	for _, m := range failure.Nearest {
		nearest = append(nearest, m.Zxid)
	}
	return nearest
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// verified returns the problems as "kind file".
func verified(t *testing.T, paths ...string) (problems []string) {
	t.Helper()
	for _, problem := range verify(t, paths...).Problems {
		problems = append(problems, string(problem.Kind)+" "+filepath.Base(problem.File))
	}
	return problems
}

func verify(t *testing.T, paths ...string) Report {
	t.Helper()
	report, err := openNewest(t, paths...).Verify(t.Context(), 0)
	check(t, err)
	return report
}

// latest returns the moment that the shell would start at.
func latest(t *testing.T, paths ...string) Moment {
	t.Helper()
	moment, err := openNewest(t, paths...).Move(t.Context(), When{})
	check(t, err)
	return moment
}

func contains(t *testing.T, text any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(text), part) {
			t.Errorf("%q is not in: %v", part, text)
		}
	}
}
