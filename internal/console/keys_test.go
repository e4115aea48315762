package console

import (
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"zksh/internal/output"

	"pgregory.net/rapid"
)

func checkSeeded(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, property)
}

// tokenize feeds input in reads of the given size, and joins the runs of text that they split.
func tokenize(input string, readSize int) []key {
	var cutter tokenizer
	var keys []key
	for read := range slices.Chunk([]byte(input), readSize) {
		keys = appendKeys(keys, cutter.feed(read)...)
	}
	return appendKeys(keys, cutter.pause()...)
}

func appendKeys(keys []key, more ...key) []key {
	for _, k := range more {
		if last := len(keys) - 1; last >= 0 && k.code == keyText && keys[last].code == keyText && keys[last].paste == k.paste {
			keys[last].text += k.text
		} else {
			keys = append(keys, k)
		}
	}
	return keys
}

func TestTokenizerFindsTheKeysHoweverReadsSplitThem(t *testing.T) {
	// Escape is left out: only a pause tells it from the start of a sequence.
	sequences := slices.DeleteFunc(slices.Sorted(maps.Keys(keyCodes)), func(s string) bool { return s == "\x1b" })
	checkSeeded(t, func(t *rapid.T) {
		var input strings.Builder
		var want []key
		add := func(sent string, keys ...key) {
			input.WriteString(sent)
			want = appendKeys(want, keys...)
		}
		pastes := 0
		t.Repeat(map[string]func(*rapid.T){
			"key": func(t *rapid.T) {
				sequence := rapid.SampledFrom(sequences).Draw(t, "sequence")
				add(sequence, key{code: keyCodes[sequence]})
			},
			"text": func(t *rapid.T) {
				text := rapid.StringMatching(`[ -~é語😀]+`).Draw(t, "text")
				add(text, key{code: keyText, text: text})
			},
			"paste": func(t *rapid.T) {
				text := rapid.StringMatching(`([a語\t\x03\x1b]|\x1b\[20)+`).Draw(t, "pasted")
				pastes++
				add(pasteStart+text+pasteEnd, key{code: keyText, text: text, paste: pastes})
			},
			"enter":   func(t *rapid.T) { add(rapid.SampledFrom([]string{"\r", "\r\n"}).Draw(t, "enter"), key{code: keyEnter}) },
			"unknown": func(*rapid.T) { add("\x1b[15;2~") },
		})
		if got := tokenize(input.String(), rapid.IntRange(1, 40).Draw(t, "read size")); !slices.Equal(got, want) {
			t.Fatalf("%q gave %v, want %v", input.String(), got, want)
		}
	})
}

func FuzzTokenizer(f *testing.F) {
	for _, seed := range []string{"ls\r\n", "\x1b", "\x1b\x1b[A\x1b[1;", "\xe8\xaa", "\x1b語", pasteStart + "a\x1b\r\xff" + pasteEnd + "\t"} {
		f.Add(seed, uint8(0))
	}
	f.Fuzz(func(t *testing.T, input string, readSize uint8) {
		whole, split := tokenize(input, len(input)+1), tokenize(input, int(readSize)+1)
		if !slices.Equal(whole, split) {
			t.Fatalf("one read gave %v, several gave %v", whole, split)
		}
		for _, k := range whole {
			if k.paste == 0 && strings.ContainsFunc(k.text, isControl) {
				t.Fatalf("typed text %q holds a control character", k.text)
			}
		}
	})
}

func TestAnyBytesSurviveEditingAndAreShownSafely(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "語", "\n", "\x1b", "\xff", "\xe8", "\xaa", "\u009b", "\u202e", "\ufffd", "\U0010fe0a"})
	checkSeeded(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")
		encoded := encodeLine(text)
		if !utf8.ValidString(encoded) || strings.Contains(encoded, "\n") || decodeLine(encoded) != text {
			t.Fatalf("%q was encoded as %q", text, encoded)
		}
		if safe := shown(output.Normal, text).String(); !utf8.ValidString(safe) || strings.ContainsAny(safe, "\n\x1b\u009b\u202e") {
			t.Fatalf("%q is shown as %q", text, safe)
		}
	})
}
