package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func mustKey(t interface{ Fatal(...any) }, text string) Key {
	key, err := ParseKey(text)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func outcome(data []byte, err error) string {
	if problem, ok := errors.AsType[*KeyError](err); ok {
		return problem.Reason + ": " + problem.Error()
	}
	return string(data)
}

func TestGetKey(t *testing.T) {
	const document = `{"pool": {"max": 1e400}, "h": ["a\n", {"x": [1, 2]}], "labels": {"app.kind": "web"}, "d": 1, "\u0064": 2}`
	for text, want := range map[string]string{
		`pool.max`:          `1e400`,
		`.pool`:             `{"max": 1e400}`,
		`h[0]`:              "a\n",
		`h[1].x`:            `[1, 2]`,
		`labels."app.kind"`: `web`,
		`labels.app.kind`:   `web`,
		`pool.min`:          `NoKey: no key pool.min`,
		`pol.max`:           `NoKey: no key pol`,
		`h[2]`:              `NoKey: h[2] is past the end: h has length 2`,
		`h.0`:               `NoKey: no key h.0: h is not an object`,
		`[0]`:               `NoKey: no key [0]: the value is not an array`,
		`d`:                 `RepeatedKey: the key d appears 2 times, and programs differ in which one they read`,
	} {
		field, err := mustKey(t, text).Get([]byte(document))
		if got := outcome(field.Text(), err); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestAValueWithoutKeysSaysWhy(t *testing.T) {
	for data, want := range map[string]string{
		"":             "it is empty",
		"12":           "it is not a JSON object or array",
		"{\n\"a\":1,}": "it is not valid JSON: line 2: invalid character '}'",
		"\ufeff{}":     "it starts with a byte order mark",
		"\x1f\x8b":     "cannot unpack the gzip value",
		"\xff\xfe":     "it is binary",
	} {
		if got := outcome(mustKey(t, "a").Set([]byte(data), []byte("1"))); !strings.HasPrefix(got, "NotJSON: the value has no keys: "+want) {
			t.Errorf("%q: got %s", data, got)
		}
	}
}

func TestBadKeys(t *testing.T) {
	for _, text := range []string{"", ".", "a.", "a..b", "a[", "a[-1]", "a[x]", "a[0]b", `a."b`, `a."b"c`, `a"b`, "a]", "\xff", strings.Repeat("a.", 600) + "a"} {
		if _, err := ParseKey(text); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
}

func TestNearestKeys(t *testing.T) {
	const document = `{"name":"x","pool":{"max":1,"idle":2},"timeout":3}`
	for text, want := range map[string]string{"pool.mx": "pool.max", "pol.idle": "pool.idle", "max": "pool.max", "TIMEOUT": "timeout"} {
		_, err := mustKey(t, text).Get([]byte(document))
		if nearest := err.(*KeyError).Nearest(); nearest[0] != want || slices.Contains(nearest, "name") {
			t.Errorf("%s: got %q", text, nearest)
		}
	}
}

func TestSetKey(t *testing.T) {
	for _, c := range []struct{ document, key, text, want string }{
		{`{"a": "x"}`, "a", `20`, `{"a": "20"}`},
		{`{"a": "x"}`, "a", `<"é">`, `{"a": "<\"é\">"}`},
		{`{"a": "\u0078"}`, "a", `x`, `{"a": "\u0078"}`},
		{`{"a": 1}`, "a", " [2]\n", `{"a": [2]}`},
		{`{"a": 1}`, "b", `2`, `{"a": 1, "b": 2}`},
		{`{"a":1}`, "b", `007`, `{"a":1,"b":"007"}`},
		{"{\r\n\t\"a\": 1\r\n}", `"b.c"`, ``, "{\r\n\t\"a\": 1,\r\n\t\"b.c\": \"\"\r\n}"},
		{`{"a":{}}`, "a.b", `true`, `{"a":{"b":true}}`},
		{`{"a":{},"a.b":1}`, "a.b", `2`, `{"a":{},"a.b":2}`},
		{`{"a":{},"a.b":1}`, `a."b"`, `2`, `{"a":{"b":2},"a.b":1}`},
		{`{"a.b":{"c":1},"a":{"b.c":1}}`, "a.b.c", `2`, "RepeatedKey: a.b.c could mean more than one key; give it in full, with its quotes"},
		{`{"a":1}`, "a", `2O`, `BadValue: a holds a number, so its new value must be JSON, such as 20, true or '"text"'`},
		{`{"a":[]}`, "a", `[1`, "BadValue: a holds an array, so its new value must be JSON: line 1: unexpected end of JSON input"},
		{`{"a":""}`, "a", "\xff", "BadValue: the new value of a is not UTF-8 text"},
		{`{"a":1}`, "b.c", `2`, "NoKey: no key b"},
		{`[1]`, "[1]", `2`, "NoKey: [1] is past the end: the value has length 1"},
	} {
		if got := outcome(mustKey(t, c.key).Set([]byte(c.document), []byte(c.text))); got != c.want {
			t.Errorf("%s with %s = %s: got %s, want %s", c.document, c.key, c.text, got, c.want)
		}
	}
}

func TestCompleteKey(t *testing.T) {
	data := Zlib.Pack([]byte(`{"pool":{"max":1,"min":{}},"ports":[80],"x":0}`))
	for typed, want := range map[string]string{"": "pool. ports[ x", "pool": "pool.", "pool.": "pool.max pool.min", "ports[": "ports[0]", "y": ""} {
		var got []string
		for _, choice := range CompleteKey(data, typed) {
			got = append(got, choice.Key+choice.Opens)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %q, want %s", typed, got, want)
		}
	}
}

var (
	oddSpace   = rapid.SampledFrom([]string{"", "", " ", "\n  ", "\t", "\r\n"})
	oddScalars = []string{`0`, `-0.10`, `1E+400`, `9007199254740993`, `true`, `null`, `""`, `"a,]}\\"`, `"\u00e9\"\/"`, `"日本: {"`}
	// No two of these are the same name.
	oddNames = []string{
		`"a"`, `"\u0062"`, `""`, `"a.b"`, `"x y"`, `"[0]"`, `"q\"\\"`, `"0"`, `"é"`, "\"zero\u200bwidth\"", `"…"`, `"k:\n"`,
		`"` + strings.Repeat("long", 60) + `"`,
	}
)

func oddJSON(t *rapid.T, depth int) string {
	if depth > 0 && (depth > 3 || rapid.Bool().Draw(t, "scalar")) {
		return rapid.SampledFrom(oddScalars).Draw(t, "value")
	}
	space := func() string { return oddSpace.Draw(t, "space") }
	isArray := rapid.Bool().Draw(t, "array")
	var entries []string
	for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom(oddNames), 0, 4, rapid.ID).Draw(t, "names") {
		entry := space() + oddJSON(t, depth+1) + space()
		if !isArray {
			entry = space() + name + space() + ":" + entry
		}
		entries = append(entries, entry)
	}
	if isArray {
		return "[" + strings.Join(entries, ",") + space() + "]"
	}
	return "{" + strings.Join(entries, ",") + space() + "}"
}

func parsed(t *rapid.T, text []byte) (tree any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil || !json.Valid(text) {
		t.Fatalf("not JSON: %s", text)
	}
	return tree
}

// keyWrite is a random write, made on a document as encoding/json has parsed it.
type keyWrite struct {
	t       *rapid.T
	key     string
	text    string
	deletes bool
}

// replacement returns what a key that holds old gets.
func (w *keyWrite) replacement(old any) any {
	if _, isString := old.(string); isString {
		w.text = rapid.StringN(0, 8, -1).Draw(w.t, "text")
		return w.text
	}
	w.text = oddJSON(w.t, 3)
	return parsed(w.t, []byte(w.text))
}

// apply picks a key at or below node, and returns node as the write leaves it.
func (w *keyWrite) apply(node any) any {
	if array, isArray := node.([]any); isArray {
		i := rapid.IntRange(0, len(array)-1).Draw(w.t, "index")
		w.key += fmt.Sprintf("[%d]", i)
		switch {
		case w.goesInto(array[i]):
			array[i] = w.apply(array[i])
		case w.deletes:
			return slices.Delete(array, i, i+1)
		default:
			array[i] = w.replacement(array[i])
		}
		return array
	}
	object := node.(map[string]any)
	spelled := rapid.SampledFrom(oddNames).Draw(w.t, "name")
	name := parsed(w.t, []byte(spelled)).(string)
	w.key += "." + spelled
	old, exists := object[name]
	switch {
	case w.goesInto(old):
		object[name] = w.apply(old)
	case w.deletes && exists:
		delete(object, name)
	default:
		w.deletes = false
		object[name] = w.replacement(old)
	}
	return object
}

func (w *keyWrite) goesInto(node any) bool {
	return canHoldAKey(node) && rapid.Bool().Draw(w.t, "deeper")
}

func canHoldAKey(node any) bool {
	array, _ := node.([]any)
	_, isObject := node.(map[string]any)
	return isObject || len(array) > 0
}

func TestAKeyWriteChangesOnePlace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		document := []byte(oddSpace.Draw(t, "lead") + oddJSON(t, 0) + oddSpace.Draw(t, "trail"))
		packing := rapid.SampledFrom([]Packing{None, None, Gzip, SolrZlib}).Draw(t, "packing")
		stored := packing.Pack(document)
		for range 10 {
			tree := parsed(t, document)
			if !canHoldAKey(tree) {
				return
			}
			write := keyWrite{t: t, deletes: rapid.Bool().Draw(t, "deletes")}
			want := write.apply(tree)
			key := mustKey(t, write.key)
			old, absent := key.Get(stored)
			var err error
			if write.deletes {
				stored, err = key.Delete(stored)
			} else {
				stored, err = key.Set(stored, []byte(write.text))
			}
			result := Decode(stored)
			if err != nil || result.Packing != packing || !reflect.DeepEqual(parsed(t, result.Plain), want) {
				t.Fatalf("%+v on %s gave %s, %v", write, document, result.Plain, err)
			}
			head, tail := commonEnds(document, result.Plain, func(a, b byte) bool { return a == b })
			removed, added := len(document)-head-tail, len(result.Plain)-head-tail
			if write.deletes && added > 0 || absent != nil && removed > 0 || !write.deletes && removed > len(old) {
				t.Fatalf("%+v changed other bytes of %s: %s", write, document, result.Plain)
			}
			document = result.Plain
		}
	})
}

func TestEveryPrintedPathCanBePasted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		document := []byte(oddJSON(t, 0))
		printed := map[string]int{}
		for entry := range walk(document) {
			printed[entry.Path()]++
		}
		for entry := range walk(document) {
			key := mustKey(t, entry.Path())
			field, err := key.Get(document)
			if printed[entry.Path()] > 1 { // two long paths with the same end
				if !strings.HasPrefix(outcome(field, err), RepeatedKey) {
					t.Fatalf("%s is ambiguous, and gave %s", entry.Path(), outcome(field, err))
				}
				continue
			}
			if !bytes.Equal(field, document[entry.Start:entry.End]) || Escape(entry.Path()) != entry.Path() {
				t.Fatalf("%s of %s gave %s", entry.Path(), document, outcome(field, err))
			}
			changed, _ := key.Set(document, []byte("77"))
			if diff := Diff(document, changed); !strings.HasPrefix(diff[0].Text, entry.Path()+": ") {
				t.Fatalf("the diff of %s is %s", entry.Path(), render(diff))
			}
			if without, err := key.Delete(document); err != nil || !json.Valid(without) {
				t.Fatalf("%s without %s is %s", document, entry.Path(), outcome(without, err))
			}
		}
	})
}

func FuzzKey(f *testing.F) {
	f.Add(`{"a":[1,{"b.c":"x"}]}`, `a[1]."b.c"`, `y`)
	f.Add(` [ {} ] `, `[0].a`, `{"b": 1}`)
	f.Fuzz(func(t *testing.T, document, text, newValue string) {
		key, err := ParseKey(text)
		if err != nil {
			return
		}
		changed, err := key.Set([]byte(document), []byte(newValue))
		if err != nil {
			return
		}
		without, err := key.Delete(changed)
		if err != nil || !json.Valid(Decode(changed).Plain) || !json.Valid(Decode(without).Plain) {
			t.Fatalf("got %q, then %q, %v", changed, without, err)
		}
	})
}
