package value

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func render(changes []Change) string {
	var lines []string
	for _, change := range changes {
		lines = append(lines, [...]string{" ", "-", "+", ""}[change.Op]+change.Text)
	}
	return strings.Join(lines, "|")
}

func TestDiff(t *testing.T) {
	pack := func(p Packing, text string) string { return string(p.Pack([]byte(text))) }
	long, margin := strings.Repeat("x", 500), strings.Repeat("x", 24)
	for _, c := range []struct{ old, new, want string }{
		{"a\nb", "a\nb", ""},
		{"on", "off\n", `-"on"|+"off\n"`},
		{"", long, `-(empty)|+"` + long[:64] + `"… (500 B)`},
		{"\xff\na", "\xff\nb", "-(binary, 3 B) ff 0a 61|+(binary, 3 B) ff 0a 62"},
		{"\x00\x00\x00\x09", "\x00\x00\x00\x0a", "-(binary, 4 B) 00 00 00 09 = 9|+(binary, 4 B) 00 00 00 0a = 10"},
		{hbaseMaster, strings.Replace(hbaseMaster, "master", "backup", 1), `@@ -1,5 +1,5 @@| 1 {|-  1: "master"|+  1: "backup"|   2: 16000| }| 2: 0`},
		{`{"a":1}`, pack(Gzip, `{"a":2}`), "-a: 1|+a: 2|compression: none → gzip"},
		{`{"db":{"pool":10,"x":1},"a.b":1}`, `{"n":[],"db":{"x":1, "pool":20}}`, `-db.pool: 10|+db.pool: 20|-"a.b": 1|+n: []`},
		{`{"a":1}`, `{"a": 1}`, `-"{"a":1}"|+"{"a": 1}"`},
		{"on", `{"a":1}`, `-"on"|+{"a":1}`},
		{`{"h":["a","b"]}`, `{"h":["z","a","b"]}`, `+h[0]: "z"`},
		{`[{"id":9007199254740992}]`, `[{"id":9007199254740993}]`, `-[0].id: 9007199254740992|+[0].id: 9007199254740993`},
		{`{"a":1,"a":2}`, `{"a":0,"a":2}`, `-{"a":1,"a":2}|+{"a":0,"a":2}`},
		{"{\n\"a\":1}\n", "{\n \"a\":1}\n", `@@ -1,2 +1,2 @@| {|-"a":1}|+ "a":1}`},
		{"a\nb\n", "a\r\nb", `@@ -1,2 +1,2 @@|-a|-b|+a\r|+b|\ No newline at end of file`},
		{pack(Gzip, "on"), pack(Zlib, "off"), `-"on"|+"off"`},
		{pack(Gzip, "on"), pack(Zlib, "on"), "same content, compressed differently"},
		{long + "1" + long, long + "2" + long, `-…"` + margin + "1" + margin + `"…|+…"` + margin + "2" + margin + `"…`},
	} {
		if got := render(Diff([]byte(c.old), []byte(c.new))); got != c.want {
			t.Errorf("Diff(%q, %q) = %s, want %s", c.old, c.new, got, c.want)
		}
	}
}

func TestAWholeValueIsSpeltAsInADiff(t *testing.T) {
	for data, want := range map[string]string{
		"":        "",
		"on\n":    `+"on\n"`,
		"a\nb\t":  `+a|+b\t`,
		`{"a":1}`: `+{|+  "a": 1|+}`,
		"\xff":    "+(binary, 1 B) ff",
	} {
		if got := render(DiffWhole(Added, []byte(data))); got != want {
			t.Errorf("%q: got %s, want %s", data, got, want)
		}
	}
}

func TestAChangeInALongLineIsVisible(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("ab日本")), 0, 80, -1)
	rapid.Check(t, func(t *rapid.T) {
		head, tail := text.Draw(t, "head")+strings.Repeat("-", 30), text.Draw(t, "tail")
		old, new := head+text.Draw(t, "old")+tail, head+text.Draw(t, "new")+tail
		changes := Diff([]byte(old), []byte(new))
		if old != new && (len(changes) != 2 || changes[0].Text == changes[1].Text || strings.Contains(render(changes), `\x`)) {
			t.Fatalf("got %s", render(changes))
		}
	})
}

// The texts differ in enough places to pass the bound on udiff's search.
func TestALineDiffTurnsOldIntoNew(t *testing.T) {
	lines := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "", "-- ", "@@"}), 150, 300)
	rapid.Check(t, func(t *rapid.T) {
		old, new := lines.Draw(t, "old"), lines.Draw(t, "new")
		var patched []string
		next := 0
		for _, change := range Diff([]byte(strings.Join(old, "\n")+"\n"), []byte(strings.Join(new, "\n")+"\n")) {
			if change.Op == Hunk {
				var from int
				if _, err := fmt.Sscanf(change.Text, "@@ -%d", &from); err != nil {
					t.Fatal(err)
				}
				patched, next = append(patched, old[next:from-1]...), from-1
				continue
			}
			if change.Op != Removed {
				patched = append(patched, change.Text)
			}
			if change.Op != Added {
				next++
			}
		}
		if patched = append(patched, old[next:]...); !slices.Equal(patched, new) {
			t.Fatalf("got %q", patched)
		}
	})
}

func BenchmarkDiffMegabyte(b *testing.B) {
	for _, c := range []struct{ name, opening, entry, closing string }{
		{"line", "", "%d=%d ", ""},
		{"lines", "", "%d=%d\n", ""},
		{"json", "{", `"%d":%d,`, `"":0}`},
	} {
		var values [2][]byte
		for side := range values {
			data := []byte(c.opening)
			for i := 0; len(data) < 1<<20; i++ {
				data = fmt.Appendf(data, c.entry, i, side)
			}
			values[side] = append(data, c.closing...)
		}
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				Diff(values[0], values[1])
			}
		})
	}
}

func TestDiffOfTooManyPiecesIsAnExcerpt(t *testing.T) {
	for separator, want := range map[string]string{",": `-"[1,1,`, "\n": "more than 500000 lines"} {
		text := func(digit string) []byte {
			return []byte("[" + strings.Repeat(digit+separator, maxDiffPieces+1) + "0]")
		}
		if changes := Diff(text("1"), text("2")); len(changes) > 3 || !strings.HasPrefix(render(changes), want) {
			t.Errorf("%q: %d changes, %.80s", separator, len(changes), render(changes))
		}
	}
}
