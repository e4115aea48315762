package value

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestEntriesAt(t *testing.T) {
	const document = `{"a": {"b":[1,{"c.d":"x,]"},[]], "e": {"f":7}}, "g":true}`
	for at, want := range map[string]string{
		`1`: `a.b[0] 1`, `x,`: `a.b[1]."c.d" "x,]"`, `"e"`: `a.e {"f":7}`, `{"f`: `a.e {"f":7}`, `7`: `a.e.f 7`, `rue`: `g true`, `{"a`: " " + document,
	} {
		entry := EntriesAt([]byte(document), []int{strings.Index(document, at)})[0]
		if got := entry.Path() + " " + document[entry.Start:entry.End]; got != want {
			t.Errorf("at %s: got %s, want %s", at, got, want)
		}
	}
}

func FuzzEntriesAt(f *testing.F) {
	f.Add([]byte(` {"a":[1,{},[[]],{"b":"\""}], "":{ }} `))
	f.Fuzz(func(t *testing.T, document []byte) {
		if !IsJSON(document) {
			return
		}
		var offsets []int
		for offset := range len(document) + 1 {
			offsets = append(offsets, offset)
		}
		for offset, entry := range EntriesAt(document, offsets) {
			if !json.Valid(document[entry.Start:entry.End]) || offset < entry.keyStart || offset > entry.End {
				t.Fatalf("offset %d gave %+v", offset, entry)
			}
		}
		if indented, _ := Indent(document); string(Unindent(document, indented)) != string(document) {
			t.Fatalf("%q came back changed", document)
		}
	})
}

func TestShortArraysStayOnOneLine(t *testing.T) {
	long := `"` + strings.Repeat("x", 50) + `"`
	got := Describe([]byte(`{"a":[1,"],",null],"b":[[],{}],"c":[` + long + `],"d":{"e":[]}}`)).Text
	want := `{
  "a": [1, "],", null],
  "b": [
    [],
    {}
  ],
  "c": [
    ` + long + `
  ],
  "d": {
    "e": []
  }
}`
	if got != want {
		t.Errorf("got %s", got)
	}
}

func TestDamage(t *testing.T) {
	packed := string(Gzip.Pack([]byte(`{"a":1}`)))
	for _, c := range []struct{ old, new, want string }{
		{"on", "", "is now empty"},
		{packed, string(Gzip.Pack(nil)), "is now empty"},
		{packed, "{\n\"a\":}", "is no longer valid JSON: line 2: invalid character '}' looking for beginning of value"},
		{packed, packed[:12], "is no longer valid JSON: cannot unpack the gzip value: unexpected EOF"},
		{`{"a":2}`, packed, ""},
		{"on", "{", ""},
		{"", "", ""},
	} {
		if got := Damage([]byte(c.old), []byte(c.new)); got != c.want {
			t.Errorf("Damage(%q, %q) = %q, want %q", c.old, c.new, got, c.want)
		}
	}
}
