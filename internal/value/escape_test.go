package value

import (
	"errors"
	"flag"
	"os"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// Defaults only: the command line is parsed later.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "500")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestEscape(t *testing.T) {
	const text = "é日\\\ufffd\n\t\r\x1b[2J\x7f\u009b\xff\u202e\u200b\u2028\U000e0041"
	const escaped = `\r\x1b[2J\x7f\u009b\xff\u202e\u200b\u2028\U000e0041`
	if got := Escape(text); got != "é日\\\ufffd"+`\n\t`+escaped {
		t.Errorf("Escape gave %q", got)
	}
	if got := EscapeBlock(text); got != "é日\\\ufffd\n\t"+escaped {
		t.Errorf("EscapeBlock gave %q", got)
	}
	if n := testing.AllocsPerRun(10, func() { Escape("/clean/日本語") }); n != 0 {
		t.Errorf("clean text cost %v allocations", n)
	}
}

func TestBrief(t *testing.T) {
	if got := Brief(nil, 30); got != "(null)" {
		t.Errorf("null gave %s", got)
	}
	for data, want := range map[string]string{
		"":                                    "(empty)",
		"null":                                `"null"`,
		`{"a":1}`:                             `{"a":1}`,
		"{\n  \"a\": \"\\\"\"\n}\n":           `{"a":"\""}`,
		"[" + strings.Repeat("1,", 20) + "1]": `[1,1,1,1,1,1,1,1,1,1,1… (43 B)`,
		`{"a":`:                               `"{"a":"`,
		"a\n\\n":                              `"a\n\\n"`,
		strings.Repeat("日", 100):              `"日日日日日日日日日"… (300 B)`,
		"\x00\x00\x00\x01":                    "(binary, 4 B) 00 00 00 01 = 1",
		strings.Repeat("\xff", 99):            "(binary, 99 B) ff ff ff ff ff…",
	} {
		if got := Brief([]byte(data), 30); got != want {
			t.Errorf("Brief(%q) = %s, want %s", data, got, want)
		}
	}
}

func TestAPipeGetsBriefJSONAsItIsStored(t *testing.T) {
	if got := BriefStored([]byte(`{"a": 1}`), 30); got != `"{"a": 1}"` {
		t.Errorf("got %s", got)
	}
}

func TestDecodeName(t *testing.T) {
	for name, want := range map[string]string{
		"dubbo%3A%2F%2Fh%3Fa%3Db+c": "dubbo://h?a=b+c",
		"a%25252Fb":                 "a/b",
		"100%25":                    "100%",
		"%1b%0a":                    `\x1b\n`,
		"100%":                      "100%",
		"plain":                     "plain",
	} {
		if got, decoded := DecodeName(name); got != want || decoded != (want != name) {
			t.Errorf("DecodeName(%q) = %q, %t", name, got, decoded)
		}
	}
}

func checkSafe(t rapid.TB, text, allowed string) {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool {
		return unicode.In(r, unicode.Cc, unicode.Cf) && !strings.ContainsRune(allowed, r)
	}) {
		t.Fatalf("%q is not safe on a terminal", text)
	}
}

func checkEveryOutput(t rapid.TB, data, other []byte) {
	const width = 30
	name, _ := DecodeName(string(data))
	brief := Brief(data, width)
	checkSafe(t, Escape(string(data))+name+brief, "")
	checkSafe(t, EscapeBlock(string(data))+Describe(data).Text, "\n\t")
	for _, change := range Diff(data, other) {
		checkSafe(t, change.Text, "")
	}
	if runewidth.StringWidth(brief) > width {
		t.Fatalf("%s is too wide", brief)
	}
}

// hostileValue draws untrusted text inside each of the wrappers that are decoded.
var hostileValue = rapid.Custom(func(t *rapid.T) []byte {
	piece := rapid.SampledFrom([]string{"a", "日本語のテキスト", "\n", "\r", "\x1b", "\x7f", "\u009b", "\u202e", "%1b", `\"`})
	text := strings.Join(rapid.SliceOfN(piece, 0, 20).Draw(t, "pieces"), "")
	plain := rapid.SampledFrom([]string{
		text, `{"` + text + `":["` + text + `"]}`, "PBUF" + nested(1, text),
		string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")),
	}).Draw(t, "plain")
	return rapid.SampledFrom([]Packing{None, None, None, Gzip}).Draw(t, "packing").Pack([]byte(plain))
})

func TestOutputIsSafe(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { checkEveryOutput(t, hostileValue.Draw(t, "data"), hostileValue.Draw(t, "other")) })
}

func FuzzOutputIsSafe(f *testing.F) {
	f.Add([]byte(`{"a":[1,{"b":"\""}]}`), []byte(`{"a":[{}],"a.b":2}`))
	f.Add([]byte("a\nb\n"), []byte("a\n--- \nc"))
	f.Add([]byte(hbaseMaster), Zlib.Pack([]byte("x")))
	f.Fuzz(func(t *testing.T, data, other []byte) { checkEveryOutput(t, data, other) })
}
