package syntax

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestQuoteAs(t *testing.T) {
	for _, c := range []struct {
		text  string
		style QuoteStyle
		open  bool
		want  string
	}{
		{`{"é":1}`, None, false, `{"é":1}`},
		{"", None, false, `''`},
		{"|", None, false, `'|'`},
		{">", None, false, `'>'`},
		{">>", None, false, `'>>'`},
		{"#a", None, false, `'#a'`},
		{"$'a", None, false, `"$'a"`},
		{`it's "on"`, None, false, `$'it\'s "on"'`},
		{"é\n\xff\u202e\u3164", None, false, `$'é\n\xff\u202e\u3164'`},
		{"/a", Double, false, `"/a"`},
		{"/a", Escaped, true, `$'/a`},
		{"/a b/", None, true, `'/a b/`},
		{"/it's so", Single, true, `"/it's so`},
	} {
		if got := QuoteAs(c.text, c.style, c.open); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func checkRoundTrip(t rapid.TB, want []string) {
	line := Join(want)
	if words, err := Split(line); err != nil || !slices.Equal(texts(words), want) {
		t.Fatalf("%s splits into %q, %v; want %q", line, texts(words), err, want)
	}
	if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return !strconv.IsPrint(r) }) {
		t.Fatalf("%q is not safe to show", line)
	}
}

var anyBytes = rapid.OneOf(trickyText("\n", "\r", "\x00"), rapid.String(),
	rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))

func TestJoinSplitsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { checkRoundTrip(t, rapid.SliceOf(anyBytes).Draw(t, "words")) })
}

func TestQuoteAsSplitsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, open := anyBytes.Draw(t, "text"), rapid.Bool().Draw(t, "open")
		style := rapid.SampledFrom([]QuoteStyle{None, Single, Double, Escaped}).Draw(t, "style")
		words, err := Split(QuoteAs(text, style, open))
		if len(words) != 1 || words[0].Text != text || errors.Is(err, ErrIncomplete) != (open && words[0].Quote != None) {
			t.Fatalf("got %v, %v", words, err)
		}
	})
}
