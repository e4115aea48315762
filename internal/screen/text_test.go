package screen

import (
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"zksh/internal/output"
)

func TestLinesFitAndStayText(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "word ", "  ", "-", "界", "e\u0301", "\x1b[31m", "\n", "\t", "\xff", "\u202e", "👍"})
	rapid.Check(t, func(t *rapid.T) {
		var l line
		for _, parts := range rapid.SliceOfN(rapid.SliceOf(pieces), 0, 4).Draw(t, "spans") {
			l = l.Add(output.Bad, strings.Join(parts, ""))
		}
		width := rapid.IntRange(4, 40).Draw(t, "width")
		if strings.ContainsFunc(l.String(), unicode.IsControl) {
			t.Fatalf("%q holds a control character", l)
		}
		if fitted := l.Fit(width); fitted.Width() != width {
			t.Fatalf("fit gave %q", fitted)
		}
		wrapped := l.Wrap(width)
		for _, row := range append(append(wrapIndented(l, width), wrapped...), l.Clip(width), l.ClipStart(width), l.ClipMiddle(width, width/3)) {
			if row.Width() > width {
				t.Fatalf("%q is too wide", row)
			}
		}
		if whole := line(nil).Join(wrapped...).String(); whole != l.String() {
			t.Fatalf("wrap turned %q into %q", l, whole)
		}
	})
}
