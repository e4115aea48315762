package zpath

import (
	"errors"
	"flag"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// Defaults only: the command line is parsed later.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "1000")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func pathOrMessage(path string, err error) string {
	if err != nil {
		return err.Error()
	}
	return path
}

func TestResolve(t *testing.T) {
	for _, c := range []struct{ typed, lenient, strict string }{
		{"/", "/", "/"},
		{"c", "/a/b/c", "/a/b/c"},
		{"../c/./d", "/a/c/d", "/a/c/d"},
		{"../../..", "/", "/"},
		{"/x/...", "/x/...", "/x/..."},
		{"", "/a/b", "Path length must be > 0"},
		{"/x/", "/x", "Path must not end with / character"},
		{"./", "/a/b", "Path must not end with / character"},
		{"/é//y", "/é/y", `Invalid path string "/é//y" caused by empty node name specified @3`},
	} {
		if got := pathOrMessage(Resolve("/a/b", c.typed)); got != c.lenient {
			t.Errorf("Resolve(%q) = %s", c.typed, got)
		}
		if got := pathOrMessage(ResolveStrict("/a/b", c.typed)); got != c.strict {
			t.Errorf("ResolveStrict(%q) = %s", c.typed, got)
		}
	}
}

func TestValidateSpeaksAsZkCli(t *testing.T) {
	for path, want := range map[string]string{
		"a":        "Path must start with / character",
		"/T/.":     "relative paths not allowed @3",
		"/T/../a":  "relative paths not allowed @4",
		"/T/\x00":  "null character not allowed @3",
		"/é/😀":     "invalid character @3",
		"/\x1f":    "invalid character @1",
		"/\u009f":  "invalid character @1",
		"/\ue000":  "invalid character @1",
		"/\ufff0":  "invalid character @1",
		"/bad\xff": "invalid character @4",
	} {
		if err := Validate(path); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("Validate(%q) = %v, want %s", path, err, want)
		}
	}
	if err := Validate("/ ~\u00a0/\ud7ff\uf900\uffef/.a/..."); err != nil {
		t.Error(err)
	}
}

func TestWithinGoesByWholeNames(t *testing.T) {
	if !Within("/a/b", "/a") || !Within("/a", "/a") || !Within("/a", Root) || Within("/ab", "/a") || Within(Root, "/a") {
		t.Error("a path is within itself and its ancestors, and no others")
	}
}

var validPath = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "ab", "é", "...", " "}), 0, 4),
	func(names []string) string { return Root + strings.Join(names, "/") })

func TestRebaseGoesThereAndBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		path, chroot := validPath.Draw(t, "path"), validPath.Draw(t, "chroot")
		moved := Rebase(path, Root, chroot)
		if Validate(moved) != nil || !Within(moved, chroot) || Rebase(moved, chroot, Root) != path {
			t.Fatalf("moved to %q", moved)
		}
	})
}

func checkResolve(t rapid.TB, typed string) {
	path, err := Resolve("/a/b", typed)
	strict, strictErr := ResolveStrict("/a/b", typed)
	if strictErr == nil && (err != nil || strict != path) || Validate(typed) == nil && path != typed {
		t.Fatalf("%q is %q, %v, but strictly %q", typed, path, err, strict)
	}
	if err == nil && (Validate(path) != nil || Child(Parent(path), Base(path)) != path) {
		t.Fatalf("%q is %q, which is not in a server's form", typed, path)
	}
}

func TestResolveGivesAValidPath(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { checkResolve(t, rapid.StringMatching(`[//..aé\n]{0,10}`).Draw(t, "typed")) })
}

func FuzzResolve(f *testing.F) {
	f.Add("../x//./é/")
	f.Fuzz(func(t *testing.T, typed string) { checkResolve(t, typed) })
}
