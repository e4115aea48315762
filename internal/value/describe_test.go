package value

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"pgregory.net/rapid"
)

var (
	Zlib     = Packing{header: "\x78\x9c"}
	SolrZlib = Packing{header: "\x78\x01", solr: true}
)

func nested(number protowire.Number, content string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), content))
}

var hbaseMaster = "\xff\x00\x00\x00\x0cpid:\x01\x02\x03\x04\x05\x06\x07\x08PBUF" + nested(1, nested(1, "master")+"\x10\x80\x7d") + "\x10\x00"

func TestDescribe(t *testing.T) {
	for _, c := range []struct {
		data        []byte
		kind        Kind
		steps, text string
	}{
		{nil, Null, "", "(null)"},
		{[]byte{}, Empty, "", "(empty)"},
		{Gzip.Pack(nil), Empty, "gzip", "(empty)"},
		{[]byte("42"), Text, "", "42"},
		{[]byte("x^2 + 1"), Text, "", "x^2 + 1"},
		{[]byte("{broken\x1b\n"), Text, "", "{broken\\x1b\n"},
		{[]byte(` {"b":1.0,"a":[],"b":1e3}` + "\r\n"), JSON, "JSON", "{\n  \"b\": 1.0,\n  \"a\": [],\n  \"b\": 1e3\n}"},
		{SolrZlib.Pack([]byte("{}")), JSON, "zlib (Solr), JSON", "{}"},
		{append(Zlib.Pack([]byte("{}")), "12345678"...), JSON, "zlib, 8 bytes after its end: 31 32 33 34 35 36 37 38, JSON", "{}"},
		{[]byte(hbaseMaster), Protobuf, "HBase header, protobuf (no schema)", "1 {\n  1: \"master\"\n  2: 16000\n}\n2: 0"},
		{[]byte(nested(1, "ns1") + nested(2, "nn1") + "\x20\x01"), Protobuf, "protobuf (no schema)", "1: \"ns1\"\n2: \"nn1\"\n4: 1"},
		{[]byte("\xac\xed\x00\x05"), Java, "Java serialization", "(no objects)"},
		{[]byte("true"), Text, "", "true"},
		{[]byte("\xff\xff\xff\xfe"), Binary, "", "00000000  ff ff ff fe" + strings.Repeat(" ", 39) + "|....|\nas a big-endian int32: -2"},
		{[]byte("\x00\x00\x00\x00\x00\x00\x30\x39"), Binary, "", "00000000  00 00 00 00 00 00 30 39" + strings.Repeat(" ", 27) + "|......09|\nas a big-endian int64: 12345"},
		{[]byte("\x00ABC"), Text, "", "\\x00ABC\nas a big-endian int32: 4276803"},
		{[]byte("\x1f\x8b"), Binary, "", "(cannot unpack the gzip value: unexpected EOF)\n00000000  1f 8b" + strings.Repeat(" ", 45) + "|..|"},
	} {
		if got := Describe(c.data); got.Kind != c.kind || strings.Join(got.Steps, ", ") != c.steps || got.Text != c.text {
			t.Errorf("Describe(%q) = %#v", c.data, got)
		}
	}
}

func TestRandomBytesAreHardlyEverProtobuf(t *testing.T) {
	const samples = 100_000
	random, mistaken := rand.NewChaCha8([32]byte{}), 0
	for i := range samples {
		data := make([]byte, 1+i%32)
		_, _ = random.Read(data)
		if isProtobuf(data) {
			mistaken++
		}
	}
	if mistaken > samples/10_000 {
		t.Errorf("%d of %d were taken for protobuf", mistaken, samples)
	}
}

func TestDeepNestingStaysProportionate(t *testing.T) {
	message := "\x08\x01"
	for range 2000 {
		message = nested(1, message)
	}
	for _, data := range []string{strings.Repeat("[", 5000) + strings.Repeat("]", 5000), message} {
		if view := Describe([]byte(data)); view.Steps == nil || len(view.Text) > 4*len(data) {
			t.Errorf("%v: %d bytes became %d", view.Steps, len(data), len(view.Text))
		}
	}
}

func TestPackRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(rapid.Byte()).Draw(t, "plain")
		packing := rapid.SampledFrom([]Packing{Gzip, Zlib, SolrZlib}).Draw(t, "packing")
		if got := Decode(packing.Pack(want)); got.Err != nil || got.Packing != packing || !bytes.Equal(got.Plain, want) {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestSolrFraming(t *testing.T) {
	got := string(SolrZlib.Pack([]byte("{}")))
	if !strings.HasPrefix(got, "\x78\x01") || !strings.HasSuffix(got, "\x00\x00\x00\x02\x78\x4d\xe5\xa1") {
		t.Errorf("got % x", got)
	}
}

func TestUnpackRefusesATruncatedValue(t *testing.T) {
	text := []byte("some text")
	for _, packed := range [][]byte{Gzip.Pack(text), Zlib.Pack(text), bytes.Repeat(Gzip.Pack(text), 2)} {
		if got := Decode(packed[:len(packed)-1]); got.Err == nil {
			t.Errorf("% x gave %q", packed, got.Plain)
		}
	}
}

func TestRepackingKeepsTheHeaderAndWhatFollowsTheEnd(t *testing.T) {
	for _, header := range []string{"\x1f\x8b", "\x78\x01", "\x78\x5e", "\x78\x9c", "\x78\xda"} {
		for _, rest := range []string{"", "\x00", "12345678", "\x00\x00\x00\x03\x00\x00\x00\x00"} {
			old := Decode(append(Packing{header: header}.Pack([]byte("old")), rest...))
			if old.Err != nil || string(old.Plain) != "old" || old.Packing.Rest != rest {
				t.Fatalf("%q, %q: got %#v", header, rest, old)
			}
			if got := string(old.Packing.Pack([]byte("newer"))); !strings.HasPrefix(got, header) || !strings.HasSuffix(got, rest) {
				t.Errorf("%q, %q: got % x", header, rest, got)
			}
		}
	}
}

func TestDiffShowsWhatFollowsTheEnd(t *testing.T) {
	packed := string(Zlib.Pack([]byte("same")))
	want := []Change{{Hunk, "after the compressed data"}, {Removed, `"a"`}, {Added, `"b"`}}
	if got := Diff([]byte(packed+"a"), []byte(packed+"b")); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestUnpackStopsAtTheLimit(t *testing.T) {
	bomb := bytes.Repeat(Gzip.Pack(make([]byte, 1<<20)), MaxUnpacked>>20+1)
	if err := Decode(bomb).Err; !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}
