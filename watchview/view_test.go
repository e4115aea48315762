package watchview

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"zksh/internal/output"
	"zksh/internal/value"
	"zksh/internal/watch"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

func state(version int32, data string) *watch.State {
	return &watch.State{Exists: true, Data: []byte(data), Stat: znode.Stat{Version: version}}
}

func watching(path string, kind watch.Kind) *watch.Watch {
	return &watch.Watch{Spec: watch.Spec{Path: path, Kind: kind}}
}

func printerTo(screen *strings.Builder, terminal bool) output.Printer {
	return output.Printer{Stdout: output.Stream{Writer: screen, Terminal: terminal}}
}

func TestTerminalLines(t *testing.T) {
	data, children := watching("/a", watch.Data), watching("/a", watch.Children)
	changed := func(old, next string) watch.Event {
		return watch.Event{Watch: data, Type: watch.Changed, Old: state(0, old), New: state(1, next)}
	}
	for want, event := range map[string]watch.Event{
		`changed /a v1 "on" → "off"`:                                 changed("on", "off"),
		`changed /a v1 (same value) "on"`:                            changed("on", "on"),
		"changed /a v1\n  -pool: 1\n  +pool: 2":                      changed(`{"pool":1,"same":"a long value that stays"}`, `{"pool":2,"same":"a long value that stays"}`),
		"changed /a v1\n  @@ -1,2 +1,2 @@\n   a\n  -b\n  +c":         changed("a\nb\n", "a\nc\n"),
		"changed /a v1 (binary, 2 B) 00 ff → (binary, 2 B) 01 ff":    changed("\x00\xff", "\x01\xff"),
		`changed /a v4 (3 versions skipped) "a" → "b"`:               {Watch: data, Type: watch.Changed, Old: state(0, "a"), New: state(4, "b"), Skipped: 3},
		`deleted /a was "a"`:                                         {Watch: data, Type: watch.Deleted, Old: state(0, "a")},
		"initial /a (we may not read it)":                            {Watch: data, New: &watch.State{Exists: true, Unreadable: true}},
		"watching /a (does not exist yet)":                           {Watch: data, Opening: true, New: &watch.State{}},
		"watching /a (1,200 nodes)":                                  {Watch: watching("/a", watch.Subtree), Opening: true, First: true, New: state(0, ""), Nodes: 1200},
		`children /a +\u202ex -y (0 now)`:                            {Watch: children, Type: watch.ChildrenChanged, New: state(0, ""), Added: []string{"\u202ex"}, Removed: []string{"y"}},
		"gap (no connection, so changes go unseen until it is back)": {Watch: data, Type: watch.Gap},
	} {
		var screen strings.Builder
		event.Path, event.Time = "/a", time.Unix(3600, 0).UTC()
		New().Sink(printerTo(&screen, true))(event)
		if got := screen.String(); got != "01:00:00.000 "+want+"\n" {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	}
}

func TestOnlyATerminalFolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen, pipe strings.Builder
		view := New()
		tree, config := watching("/busy", watch.Subtree), watching("/config", watch.Data)
		for i := range 1000 {
			event := watch.Event{Watch: tree, Type: watch.Created, Path: fmt.Sprint("/busy/", i), New: state(0, "x")}
			if i == 500 {
				event = watch.Event{Watch: config, Type: watch.Changed, Path: "/config", Old: state(0, "old"), New: state(3, "new"), Skipped: 2}
			}
			view.Sink(printerTo(&screen, true))(event)
			view.Sink(printerTo(&pipe, false))(event)
		}
		time.Sleep(2 * quiet)
		view.mu.Lock()
		defer view.mu.Unlock()
		for _, want := range []string{"folded 959 created, 1 changed, 2 skipped; the latest for 6 of 960 nodes:", `changed /config v3 "new"`, "created /busy/999"} {
			if !strings.Contains(screen.String(), want) {
				t.Errorf("no %q in\n%s", want, &screen)
			}
		}
		if onScreen, piped := strings.Count(screen.String(), "\n"), strings.Count(pipe.String(), "\n"); onScreen != burst+7 || piped != 1000 {
			t.Errorf("%d lines on the screen, %d in the pipe", onScreen, piped)
		}
	})
}

// shown returns what a terminal shows of the events, without their times.
func shown(events ...watch.Event) string {
	var screen strings.Builder
	sink := New().Sink(printerTo(&screen, true))
	for _, event := range events {
		event.Path = cmp.Or(event.Path, event.Watch.Path)
		sink(event)
	}
	return strings.ReplaceAll(screen.String(), "00:00:00.000 ", "")
}

func TestASpoiltValueIsFlagged(t *testing.T) {
	w := watching("/a b", watch.Data)
	event := watch.Event{Watch: w, Type: watch.Changed, Old: state(3, "on"), New: state(4, "")}
	const flagged = "changed /a b v4 \"on\" → (empty)\n  The value is now empty.\n"
	if got := shown(event); got != flagged {
		t.Errorf("without a memory got\n%s", got)
	}
	w.Remembers = true
	if got := shown(event); got != flagged+"  To put back the one before: revert '/a b' 3\n" {
		t.Errorf("got\n%s", got)
	}
}

func TestAFloodDoesNotHideSpoiltValues(t *testing.T) {
	var screen strings.Builder
	synctest.Test(t, func(t *testing.T) {
		view, tree := New(), watching("/app", watch.Subtree)
		for i := range burst + 30 {
			event := watch.Event{Watch: tree, Type: watch.Changed, Path: fmt.Sprint("/app/", i), Old: state(0, "{}"), New: state(1, "[]")}
			if i == burst || i == burst+1 {
				event.New = state(1, "{")
			}
			view.Sink(printerTo(&screen, true))(event)
		}
		view.Flush()
	})
	if !strings.HasSuffix(screen.String(), "Emptied, or no longer valid JSON: 2 values in all.\n") {
		t.Errorf("got\n%s", &screen)
	}
}

func TestKeyLines(t *testing.T) {
	w := watching("/a", watch.Data)
	w.Key = "db"
	key, _ := value.ParseKey(w.Key)
	filter := watch.NewKeyFilter(key)
	var events []watch.Event
	var old *watch.State
	for version, data := range []string{`{}`, `{"db":1}`, `{"db":1,"x":1}`, `{"db":"1"}`, `{"db":{"a":1}}`, `{"db":{"a":2}}`, `{"db":`} {
		event := watch.Event{Watch: w, Type: watch.Changed, Path: "/a", Old: old, New: state(int32(version), data)}
		if old == nil {
			event.Type, event.Opening = watch.Initial, true
		}
		old = event.New
		if event, changed := filter.Narrow(event); changed {
			events = append(events, event)
		}
	}
	want := `watching /a v0 (no key db)
changed /a v1 db: (missing) → 1
changed /a v3 db: 1 → "1"
changed /a v4 db: "1" → {"a":1}
changed /a v5 db:
  -db.a: 1
  +db.a: 2
changed /a v6 db: {"a":2} → (missing)
  The value is no longer valid JSON: line 1: unexpected end of JSON input.
`
	if got := shown(events...); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestAPatternOpensWithItsMatches(t *testing.T) {
	w := watching("/*/db", watch.Subtree)
	w.Only = &watch.Selection{Pattern: zpath.Pattern{{"*", "db"}}}
	for nodes, want := range map[int]string{
		0:  "watching /*/db (nothing matches yet)\n",
		1:  "watching /*/db (1 node)\ninitial /a/db v0 \"x\"\n",
		11: "watching /*/db (11 nodes)\n",
	} {
		event := watch.Event{Watch: w, Opening: true, First: true, Nodes: nodes, New: &watch.State{}}
		if nodes > 0 {
			event.Path, event.New = "/a/db", state(0, "x")
		}
		if got := shown(event); got != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	}
}
