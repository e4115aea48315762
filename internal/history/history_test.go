package history

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fileWith(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "history")
	must(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func contents(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func load(t rapid.TB, path string, add ...string) *File {
	t.Helper()
	f, err := Load(path)
	must(t, err)
	for _, entry := range add {
		must(t, f.Add(Entry{Line: entry}))
	}
	return f
}

func wantEntries(t rapid.TB, f *File, want ...string) {
	t.Helper()
	if got := f.Lines(); !slices.Equal(got, want) {
		t.Fatalf("got %.40q, want %.40q", got, want)
	}
}

func TestStatePath(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("USERPROFILE", dir)
	for state, want := range map[string]string{dir: "", "": ".local/state", "relative": ".local/state"} {
		t.Setenv("XDG_STATE_HOME", state)
		if got, err := StatePath("history"); err != nil || got != filepath.Join(dir, want, "zksh", "history") {
			t.Errorf("with %q: got %s, %v", state, got, err)
		}
	}
}

func TestVersion1(t *testing.T) {
	fixture, entries := contents(t, "testdata/version1"), []string{"ls /", "set /a \"é\n\\\"", "set /b \xff\x00"}
	wantEntries(t, load(t, fileWith(t, fixture)), entries...)
	wantEntries(t, load(t, fileWith(t, "\ufeff"+strings.ReplaceAll(fixture, "\n", "\r\n\r\n"))), entries...)
}

func TestVersion2(t *testing.T) {
	when := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	added := []Entry{
		{Line: "get /app", Time: when, Ensemble: "zk1:2181,zk2:2181/a \"b\"", Session: 0x1000a2b3c4d0001},
		{Line: "get /app", Time: when.Add(time.Minute), Ensemble: "prod", Session: -2},
	}
	path := fileWith(t, contents(t, "testdata/version1"))
	f := load(t, path)
	want := append(f.Entries(), added...)
	for _, entry := range added {
		must(t, f.Add(entry))
	}
	fixture := contents(t, "testdata/version2")
	if contents(t, path) != fixture {
		t.Errorf("version 1 became %q", contents(t, path))
	}
	if got := load(t, fileWith(t, fixture)).Entries(); len(got) != 5 || !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestALineCutAnywhereIsNotTakenForAnother(t *testing.T) {
	whole := appendEntry(nil, Entry{Line: "deleteall /app/tmp", Time: time.Now(), Ensemble: "prod"})
	for length := range len(whole) - 1 {
		if entry, ok := parseEntry(string(whole[:length])); ok {
			t.Errorf("%q gave %v", whole[:length], entry)
		}
	}
}

func TestWhichEntriesAreFromHere(t *testing.T) {
	const session = 0x1000a2b3c4d0001
	const startedASecondLater = session + 1000<<16
	for _, test := range []struct {
		entry Entry
		here  Place
		want  Origin
	}{
		{Entry{Ensemble: "zk1"}, Place{Ensemble: "zk1"}, Here},
		{Entry{Ensemble: "zk2", Session: session}, Place{Ensemble: "zk1", Session: session}, Elsewhere},
		{Entry{}, Place{Ensemble: "zk1"}, MaybeHere},
		{Entry{Ensemble: "local", Session: session}, Place{Ensemble: "local", Session: session + 5000, Loopback: true}, Here},
		{Entry{Ensemble: "local", Session: startedASecondLater}, Place{Ensemble: "local", Session: session, Loopback: true}, MaybeHere},
		{Entry{Ensemble: "local"}, Place{Ensemble: "local", Loopback: true}, MaybeHere},
	} {
		if got := test.here.OriginOf(test.entry); got != test.want {
			t.Errorf("%+v at %+v: got %d, want %d", test.entry, test.here, got, test.want)
		}
	}
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	for text, cause := range map[string]string{"zksh history 3\nnew\n": `version "3"`, "notes\n": "not a zksh history"} {
		path := fileWith(t, text)
		f, err := Load(path)
		must(t, f.Add(Entry{Line: "ls"}))
		wantEntries(t, f, "ls")
		if err == nil || !strings.Contains(err.Error(), cause) || contents(t, path) != text {
			t.Errorf("got %v, leaving %q", err, contents(t, path))
		}
	}
	if _, err := Load(t.TempDir()); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("a folder gave %v", err)
	}
}

func TestHistoryIsPrivate(t *testing.T) {
	fresh, loose := filepath.Join(t.TempDir(), "zksh", "history"), fileWith(t, header)
	load(t, fresh)
	load(t, loose)
	for path, want := range map[string]os.FileMode{fresh: 0o600, loose: 0o600, filepath.Dir(fresh): 0o700} {
		info, err := os.Stat(path)
		must(t, err)
		if runtime.GOOS != "windows" && info.Mode().Perm() != want {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestRepeatsLongEntriesAndCutLines(t *testing.T) {
	path, long := fileWith(t, header+"\"a\"\n\"cut sho"), strings.Repeat("x", maxSavedEntry+1)
	wantEntries(t, load(t, path, "a", "b", "b", "", long, "a"), "a", "b", long, "a")
	wantEntries(t, load(t, path), "a", "b", "a")
}

func TestTrimKeepsTheNewestAndOtherShellsGoOn(t *testing.T) {
	var all []string
	text := []byte(header)
	for i := range trimAbove {
		all = append(all, strconv.Itoa(i))
		text = appendEntry(text, Entry{Line: all[i]})
	}
	path := fileWith(t, string(text))
	earlier := load(t, path, "one too many")
	load(t, path)
	must(t, earlier.Add(Entry{Line: "after"}))
	if lines := strings.Count(contents(t, path), "\n"); lines != 1+maxEntries+1 {
		t.Errorf("the file has %d lines", lines)
	}
	wantEntries(t, load(t, path), append(all[len(all)-maxEntries+2:], "one too many", "after")...)
}

func TestTrimYieldsToAShellThatJustWrote(t *testing.T) {
	path := fileWith(t, header+"\"new\"\n")
	must(t, rewrite(path, nil, int64(len(header))))
	wantEntries(t, load(t, path), "new")
}

func TestShellsShareTheFile(t *testing.T) {
	const shells, each = 4, 50
	path := fileWith(t, "")
	var wg sync.WaitGroup
	for shell := range shells {
		f := load(t, path)
		wg.Go(func() {
			for i := range each {
				if err := f.Add(Entry{Line: fmt.Sprint(shell, i)}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	if got := len(load(t, path).Entries()); got != shells*each {
		t.Errorf("%d entries were kept", got)
	}
}

func TestAnyBytesSurvive(t *testing.T) {
	must(t, flag.Set("rapid.seed", "1"))
	path := fileWith(t, "")
	rapid.Check(t, func(t *rapid.T) {
		must(t, os.Remove(path))
		entry := string(rapid.SliceOfN(rapid.Byte(), 1, -1).Draw(t, "entry"))
		load(t, path, entry)
		wantEntries(t, load(t, path), entry)
	})
}

func FuzzEntryAfterDamage(f *testing.F) {
	f.Add("\"cut sho", "set /a 'b\nc'")
	f.Fuzz(func(t *testing.T, damage, entry string) {
		entries := parseEntries(string(appendEntry([]byte(damage+"\n"), Entry{Line: entry, Time: time.Now(), Ensemble: damage})))
		if len(entries) == 0 || entries[len(entries)-1].Line != entry {
			t.Fatalf("got %v", entries)
		}
	})
}
