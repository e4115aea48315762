package console

import (
	"flag"
	"regexp"
	"strings"
	"testing"

	"zksh/internal/output"

	"github.com/mattn/go-runewidth"
	"pgregory.net/rapid"
)

// A prompt area that is taller than the window could not be erased again.
func TestAnyFrameFitsAnyWindow(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	controls := regexp.MustCompile("\x1b\\[[0-9;]*[mAC]|\r$")
	text := rapid.StringOfN(rapid.SampledFrom([]rune("a 語\x1b\t")), 0, 60, -1)
	rapid.Check(t, func(t *rapid.T) {
		window := size{columns: rapid.IntRange(2, 90).Draw(t, "columns"), rows: rapid.IntRange(1, 30).Draw(t, "rows")}
		f := frame{prefix: shown(output.Normal, "> "), Advice: Advice{Suggestion: text.Draw(t, "suggestion"), Hint: text.Draw(t, "hint")}}
		f.before = text.Draw(t, "before")
		for range rapid.IntRange(0, 40).Draw(t, "items") {
			f.menu.Candidates = append(f.menu.Candidates, Candidate{Label: text.Draw(t, "label"), Detail: text.Draw(t, "detail")})
		}
		f.menu.selected = rapid.IntRange(-1, len(f.menu.Candidates)-1).Draw(t, "selected")
		f.menu.Total = len(f.menu.Candidates)
		f.menu.Preview = func(int) Preview { return Preview{} }
		f.menu.preview = Preview{Title: text.Draw(t, "title"), Text: text.Draw(t, "text")}

		drawn := f.draw(window, look{colored: rapid.Bool().Draw(t, "colour")}).text
		height := 0
		for row := range strings.SplitSeq(controls.ReplaceAllString(drawn, ""), "\r\n") {
			row = strings.TrimSuffix(row, "\r")
			if strings.ContainsFunc(row, isControl) {
				t.Fatalf("a control character in %q", row)
			}
			height += max((runewidth.StringWidth(row)+window.columns-1)/window.columns, 1)
		}
		if height > window.rows {
			t.Fatalf("%d rows: %q", height, drawn)
		}
	})
}
