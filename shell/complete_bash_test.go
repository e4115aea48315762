package shell

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestBashReadsBackWhatIsQuotedForIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line, texts := `printf '%s\n'`, rapid.SliceOfN(rapid.StringMatching(`/[ -~é]{0,12}`), 1, 8).Draw(t, "texts")
		for _, text := range texts {
			quote := rapid.SampledFrom([]rune{0, '\'', '"'}).Draw(t, "quote")
			mark := strings.Trim(string(quote), "\x00")
			line += " " + mark + quoteForBash(text, quote) + mark
		}
		if words, open := splitLikeBash(line); open != 0 || !slices.Equal(words[2:], texts) {
			t.Fatalf("we split %s into %q", line, words)
		}
		if printed, err := exec.Command("bash", "-c", line).Output(); err != nil || string(printed) != strings.Join(texts, "\n")+"\n" {
			t.Fatalf("bash ran %s with %v and printed %q", line, err, printed)
		}
	})
}

func FuzzSplitLikeBash(f *testing.F) {
	f.Add(`zksh -server "$ZK" get '/a b'/c\ `)
	f.Fuzz(func(t *testing.T, line string) {
		words, _ := splitLikeBash(line)
		last := words[len(words)-1]
		if again, open := splitLikeBash(quoteForBash(last, 0)); open != 0 || !slices.Equal(again, []string{last}) {
			t.Errorf("%q comes back as %q", last, again)
		}
	})
}
