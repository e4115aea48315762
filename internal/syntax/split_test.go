package syntax

import (
	"errors"
	"flag"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// Defaults only: the command line is parsed later.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "2000")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func texts(words []Word) []string {
	var out []string
	for _, word := range words {
		out = append(out, word.Text)
	}
	return out
}

// trickyText draws text that is dense in what the tokenizer cares about.
func trickyText(extra ...string) *rapid.Generator[string] {
	pieces := append([]string{" ", " ", "\t", "\v", "\f", `"`, `'`, `\`, "$", "#", "|", ">", "a", "n", "é", "\u00a0", "\u202e", "\xff"}, extra...)
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 16), func(p []string) string { return strings.Join(p, "") })
}

func TestSplit(t *testing.T) {
	for line, want := range map[string][]string{
		"":                              nil,
		" \t":                           nil,
		"  # it's a comment":            nil,
		"ls  /a\t#b":                    {"ls", "/a", "#b"},
		`"#" {"a":1} it's a$'b`:         {"#", `{"a":1}`, "it's", "a$'b"},
		`"a"b '"x"' "" ''""`:            {"a", "b", `"x"`, "", "", ""},
		`"C:\dir\" a\ b`:                {`C:\dir\`, `a\`, "b"},
		"'a\nb' \xff\x00 a\u00a0b":      {"a\nb", "\xff\x00", "a\u00a0b"},
		`$'it\'s "on"\n\xff'`:           {"it's \"on\"\n\xff"},
		`$'\0\33\1011\e\xa\x414\\' $''`: {"\x00\x1bA1\x1b\nA4\\", ""},
		`$'\u00e9\U0001F600' $"a"`:      {"é😀", `$"a"`},
	} {
		words, err := Split(line)
		if got := texts(words); err != nil || !slices.Equal(got, want) {
			t.Errorf("Split(%q) = %q, %v; want %q", line, got, err, want)
		}
	}
}

func TestSplitGivesPositionsAndTheOpenWord(t *testing.T) {
	words, err := Split(` é "b" 'c' $'d\t e`)
	want := []Word{{"é", 1, 3, None}, {"b", 4, 7, Double}, {"c", 8, 11, Single}, {"d\t e", 12, 19, Escaped}}
	if !errors.Is(err, ErrIncomplete) || !slices.Equal(words, want) {
		t.Errorf("got %v, %v; want %v", words, err, want)
	}
}

func TestSplitNamesABadEscape(t *testing.T) {
	for _, bad := range []string{`\q`, `\x`, `\400`, `\u12`, `\ud800`, `\UFFFFFFFF`, `\é`} {
		words, err := Split("set $'" + bad + "' z")
		if err == nil || !strings.Contains(err.Error(), bad+" ") || !slices.Equal(texts(words), []string{"set", bad, "z"}) {
			t.Errorf("%s: got %v, %v", bad, words, err)
		}
	}
}

// zkCli's pattern, with Java's \s spelled out because Go's lacks \v.
var zkCliWord = regexp.MustCompile(`[\s\v]*([^"'][^\s\v]*|"[^"]*"|'[^']*')[\s\v]*`)

// zkCliSplit models zkCli, and says whether the line is one of the deliberate exceptions.
func zkCliSplit(line string) (words []string, exception bool) {
	line = strings.Trim(line, blanks)
	end := 0
	for _, match := range zkCliWord.FindAllStringSubmatchIndex(line, -1) {
		word := line[match[2]:match[3]]
		if droppedQuote := match[0] != end; droppedQuote || strings.HasPrefix(word, "$'") {
			return nil, true
		}
		if word[0] == '"' || word[0] == '\'' {
			word = word[1 : len(word)-1]
		}
		words, end = append(words, word), match[1]
	}
	return words, end != len(line) || strings.HasPrefix(line, "#")
}

func TestSplitAgreesWithZkCli(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line := trickyText().Filter(func(line string) bool {
			_, exception := zkCliSplit(line)
			return !exception
		}).Draw(t, "line")
		want, _ := zkCliSplit(line)
		if words, err := Split(line); err != nil || !slices.Equal(texts(words), want) {
			t.Fatalf("got %q, %v; want %q", texts(words), err, want)
		}
	})
}

func FuzzSplit(f *testing.F) {
	f.Add(`set "a b"c $'\x41\'' 'open`)
	f.Fuzz(func(t *testing.T, line string) {
		words, _ := Split(line)
		end := 0
		for _, word := range words {
			if word.Start < end || word.End <= word.Start || word.End > len(line) {
				t.Fatalf("misplaced word %+v", word)
			}
			end = word.End
		}
		checkRoundTrip(t, append(texts(words), line))
	})
}
