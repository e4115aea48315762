package command

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"zksh/internal/output"
)

func TestMain(m *testing.M) {
	// Defaults only: the command line is parsed later.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "2000")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

var (
	put = &Command{
		Name: "put", Writes: true,
		Flags: []Flag{
			{Short: "s"}, {Short: "e"}, {Short: "1"}, {Long: "raw"},
			{Short: "v", Long: "version", Takes: Value{Name: "VERSION", Kind: Number}},
			{Short: "m", Takes: Value{Name: "MODE", Choices: []string{"Fast", "slow"}}},
			{Long: "tag", Takes: Value{Name: "TAG"}, Repeats: true},
		},
		Exclusive: [][]string{{"raw", "1"}},
		Args: []Arg{
			{Value: PathArg.Value, SlashWith: "s"},
			{Value: Value{Name: "DATA"}, Optional: true},
			{Value: Value{Name: "VERSION", Kind: Number}, Legacy: true},
		},
	}
	hold    = &Command{Name: "hold", Child: true, Args: []Arg{PathArg}}
	timed   = &Command{Name: "time", Wraps: true, Args: []Arg{{Value: Value{Name: "COMMAND"}, Repeated: true}}}
	addauth = &Command{Name: "addauth", Args: []Arg{{Value: Value{Name: "SCHEME"}}, {Value: Value{Name: "SECRET", Kind: Secret}, Optional: true}}}
	grant   = &Command{Name: "grant", Args: []Arg{PathArg, {Value: Value{Name: "ACL", Kind: ACL}}}}
	table   = NewTable([]*Command{put, grant, hold, timed, addauth})
)

func parse(c *Command, words []string) (*Call, error) {
	return (&Env{Input: Input{Form: Piped}}).NewCall(c, output.Printer{}, words)
}

// plainWords spells a call in the one way that has no shorthand.
func plainWords(call *Call) []string {
	var words []string
	for _, given := range call.flags {
		if words = append(words, given.String()); given.TakesValue() {
			words = append(words, given.value)
		}
	}
	switch {
	case len(call.Child) > 0:
		return slices.Concat(words, call.args, []string{"--"}, call.Child)
	case call.Command.Child:
		return slices.Concat(words, call.args)
	}
	return slices.Concat(words, []string{"--"}, call.args)
}

func TestParse(t *testing.T) {
	for line, want := range map[string]string{
		"put /a x -es -v1":                "-e -s -v 1 -- /a x",
		"put -sv=2 a":                     "-s -v 2 -- /a",
		"put -version -1 --version=-1 /a": "-v -1 -v -1 -- /a",
		"put -m FAST /a -":                "-m Fast -- /a -",
		"put /a -2 -1":                    "-1 -- /a -2",
		"put --tag -- --tag=a=b /a":       "--tag -- --tag a=b -- /a",
		"put -- /a -s 7":                  "-- /a -s 7",
		"put -s /a/":                      "-s -- /a/",
		"hold /a -- sh -c --":             "/a -- sh -c --",
		"time --json put -z --":           "--json -- put -z --",

		"put":                  "put: missing PATH; usage: put [-s] [-e] [-1] [--raw] [-v VERSION] [-m Fast|slow] [--tag TAG] PATH [DATA]",
		"put /a two words":     "put: too many words; quote a value that holds spaces, as in 'a b'",
		"put /a x 1 2":         "put: too many words; quote a value that holds spaces, as in 'a b'",
		"put /a/":              "Path must not end with / character",
		"put -s /a//":          "Path must not end with / character",
		"put /a -v":            "put: -v needs VERSION",
		"put /a -v1 -v2":       "put: -v is given twice",
		"put /a -v 2147483648": `put: -v must be a whole number that fits 32 bits, not "2147483648"`,
		"put /a -m quick":      `put: -m must be one of Fast, slow, not "quick"`,
		"put /a --raw -1":      "put: --raw cannot be combined with -1",
		"put /a --raw=yes":     "put: --raw takes no value",
		"put /a --verison=1":   "put: unknown flag --verison (did you mean --version?)",
		"put /a -Xmx1g":        `put: unknown flag -Xmx1g (put "--" before data that starts with a dash)`,
		"hold /a --":           `hold: a command must follow "--"`,
		"addauth digest -pw":   `addauth: unknown flag (put "--" before data that starts with a dash)`,
	} {
		words := strings.Fields(line)
		call, err := parse(table.Find(words[0]), words[1:])
		got := fmt.Sprint(err)
		if err == nil {
			got = strings.Join(plainWords(call), " ")
		}
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestAValueThatNoFlagResemblesIsData(t *testing.T) {
	for _, data := range []string{"---\na: 1", "---\r\na: 1", "--\n", "-s\n", "-version: 1\nb: 2", "--raw=1\n2", "-----BEGIN KEY-----", "---", "- item"} {
		if call, err := parse(put, []string{"/a", data, "-e"}); err != nil || call.Arg(1) != data || len(call.flags) != 1 {
			t.Errorf("%q became %q, %v", data, plainWords(call), err)
		}
	}
	for _, typo := range []string{"---raw", "-e -s", "-e\r"} {
		if call, err := parse(put, []string{"/a", typo}); err == nil {
			t.Errorf("%q became %q", typo, plainWords(call))
		}
	}
	if call, err := parse(put, []string{"/a", "--tag=a\nb"}); err != nil || call.Text("tag") != "a\nb" {
		t.Errorf("a long flag's value became %q, %v", plainWords(call), err)
	}
	search := &Command{Name: "search", Flags: []Flag{{Short: "e", Takes: Value{Name: "PATTERN"}}}}
	if call, err := parse(search, []string{"-ea\nb"}); err != nil || call.Text("e") != "a\nb" {
		t.Errorf("a short flag's value became %q, %v", plainWords(call), err)
	}
}

func TestZkCliModePassesOverOnlySurplusEmptyWords(t *testing.T) {
	for _, c := range []struct {
		command     *Command
		words, want []string // want is nil for an error
	}{
		{hold, []string{"/a", "", ""}, []string{"/a"}},
		{put, []string{"/a", "x", ""}, []string{"/a", "x"}},
		{put, []string{"/a", "", "", "-s", ""}, []string{"/a", ""}},
		{put, []string{"/a", "x", "7", ""}, []string{"/a", "x", "7"}},
		{put, []string{"/a", "x", "", "7"}, nil},
		{hold, []string{"/a", "", "/b"}, nil},
		{hold, []string{"", "/a"}, nil},
		{hold, []string{""}, nil},
		{grant, []string{"/a", ""}, nil},
	} {
		call, err := (&Env{Input: Input{Form: OneCommand, ZkCli: true}}).NewCall(c.command, output.Printer{}, c.words)
		if (err != nil) != (c.want == nil) || err == nil && !slices.Equal(call.Args(), c.want) {
			t.Errorf("%s %q gave %q, %v", c.command.Name, c.words, call.Args(), err)
		}
		if _, err := parse(c.command, c.words); err == nil {
			t.Errorf("%s %q was taken outside zkCli mode", c.command.Name, c.words)
		}
	}
}

// Flags may stand anywhere, bundled or attached, without changing what they or the arguments are.
func TestEverySpellingMeansTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		switches := strings.Join(rapid.SliceOfDistinct(rapid.SampledFrom([]string{"s", "e"}), rapid.ID).Draw(t, "switches"), "")
		version := fmt.Sprint(rapid.Int32().Draw(t, "version"))
		tag, data := rapid.String().Draw(t, "tag"), rapid.OneOf(rapid.String(), rapid.StringMatching(`-{0,2}[sv1-]{0,2}`)).Draw(t, "data")

		groups := [][]string{rapid.SampledFrom([][]string{{"--tag", tag}, {"-tag", tag}, {"--tag=" + tag}}).Draw(t, "tag flag")}
		lead := "-" + switches
		if rapid.Bool().Draw(t, "apart") {
			lead = "-"
			for _, letter := range switches {
				groups = append(groups, []string{"-" + string(letter)})
			}
		}
		groups = append(groups, rapid.SampledFrom([][]string{{lead + "v", version}, {lead + "v" + version}, {lead + "v=" + version}}).Draw(t, "version flag"))
		groups = rapid.Permutation(append(groups, []string{"/a"})).Draw(t, "order")
		if afterPath := slices.IndexFunc(groups, func(g []string) bool { return g[0] == "/a" }) + 1; strings.HasPrefix(data, "-") {
			groups = append(groups, []string{"--", data})
		} else {
			groups = slices.Insert(groups, rapid.IntRange(afterPath, len(groups)).Draw(t, "place"), []string{data})
		}

		call, err := parse(put, slices.Concat(groups...))
		if err != nil || !slices.Equal(call.Args(), []string{"/a", data}) || call.Text("version") != version || call.Text("tag") != tag ||
			call.Has("s") != strings.Contains(switches, "s") || call.Has("e") != strings.Contains(switches, "e") {
			t.Fatalf("%q became %q, %v", groups, plainWords(call), err)
		}
	})
}

// checkAnyWords requires a refusal with a reason, or a call that its plain spelling gives again.
func checkAnyWords(t rapid.TB, words []string) {
	for _, c := range table.All() {
		given := slices.Clone(words)
		call, err := parse(c, given)
		switch {
		case !slices.Equal(given, words):
			t.Fatalf("%s changed its words, which redo needs again, to %q", c.Name, given)
		case err != nil:
			if failure := Explain(err); failure.Status != StatusRefused || failure.Message == "" {
				t.Fatalf("%s %q: %+v", c.Name, words, failure)
			}
		case !call.Has("help"):
			plain := plainWords(call)
			if again, err := parse(c, plain); err != nil || !slices.Equal(plainWords(again), plain) {
				t.Fatalf("%s %q is %q, but that is %q, %v", c.Name, words, plain, plainWords(again), err)
			}
		}
	}
}

func TestAnyWordsParseOrAreRefused(t *testing.T) {
	word := rapid.OneOf(rapid.StringMatching(`-{0,2}[sev1m?=é]{0,3}`),
		rapid.SampledFrom([]string{"/a", "a/", "..", "--", "--tag", "--raw", "--json", "-v", "7", "-7", "slow", "auth::r"}))
	rapid.Check(t, func(t *rapid.T) { checkAnyWords(t, rapid.SliceOfN(word, 0, 6).Draw(t, "words")) })
}

func FuzzParse(f *testing.F) {
	f.Add("-sv1 /a/ --tag=x -m slow -- -data 3")
	f.Fuzz(func(t *testing.T, line string) { checkAnyWords(t, strings.Split(line, " ")) })
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{"2": 2 * time.Second, "0.5": 500 * time.Millisecond, "1H30m": 90 * time.Minute} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("%s is %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", ".", "-1s", "soon", "99999999999999999999"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q is %v", text, got)
		}
	}
}

func TestRepeatedSwitchesTakeNoRoom(t *testing.T) {
	c := Command{Name: "ls", Flags: []Flag{{Short: "s"}}}
	if scan, err := c.Scan([]string{"-sss", "-s"}); err != nil || len(scan.flags) != 1 {
		t.Errorf("%d flags, %v", len(scan.flags), err)
	}
	if _, err := c.Scan([]string{"-" + strings.Repeat("s", longestName+1)}); err == nil {
		t.Error("an overlong bundle was taken")
	}
}

func TestAnEmptyNameOfAFileOrServerIsRefused(t *testing.T) {
	c := &Command{Name: "save", Flags: []Flag{{Long: "to", Takes: Value{Name: "SERVER", Kind: Server}}}, Args: []Arg{{Value: Value{Name: "DIR", Kind: File}}}}
	for label, words := range map[string][]string{"--to": {"--to=", "dir"}, "DIR": {""}} {
		if _, err := parse(c, words); fmt.Sprint(err) != "save: the name for "+label+" is empty" {
			t.Errorf("%q gave %v", words, err)
		}
	}
}
