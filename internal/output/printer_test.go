package output

import (
	"encoding/json"
	"strings"
	"testing"

	"zksh/internal/value"
)

func TestJSONOnATerminalIsSafeAndStillValid(t *testing.T) {
	var screen strings.Builder
	sent := Notice{Message: "é\x1b\x7f\u009b\u202e\U000e0001😀"}
	if err := (Printer{Stdout: Stream{Writer: &screen, Terminal: true}, JSON: true}).ToStdout(sent); err != nil {
		t.Fatal(err)
	}
	var got Notice
	shown := screen.String()
	if err := json.Unmarshal([]byte(shown), &got); err != nil || got != sent || value.EscapeBlock(shown) != shown {
		t.Errorf("%q decodes to %+v, %v", shown, got, err)
	}
}

type twoLines struct{}

func (twoLines) Render(page *Page) {
	page.Put(Bad, "red").Put(Normal, " plain\x1b[2J").End()
	page.Block("a\tb\n\nc")
}

func TestACopyHasTheStylesAndNoControlCharacters(t *testing.T) {
	var copied []string
	stream := Stream{Writer: new(strings.Builder), Terminal: true}
	stream.Copy = func(lines []Line) {
		for _, line := range lines {
			copied = append(copied, line.Encode(true))
		}
	}
	if err := (Printer{Stdout: stream}).ToStdout(twoLines{}); err != nil {
		t.Fatal(err)
	}
	if got, want := strings.Join(copied, "|"), Bad.Paint("red")+` plain\x1b[2J|a    b||c`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyACommandAfterAColonStaysOnOneLine(t *testing.T) {
	for message, want := range map[string]string{
		"To see it: session 0x1 and more words":   "To see it:\nsession 0x1 and more words\n",
		"To see it: session 0x1 and more ...":     "To see it:\nsession 0x1 and more ...\n",
		"In all: session 0x1 held it, and lost.":  "In all: session 0x1\nheld it, and lost.\n",
		"Unknown: zksh cannot tell (it is gone).": "Unknown: zksh cannot\ntell (it is gone).\n",
	} {
		var screen strings.Builder
		stream := Stream{Writer: &screen, Terminal: true, Width: func() int { return 20 }}
		stream.IsCommand = func(name string) bool { return name == "session" }
		Printer{Stderr: stream}.WarnToStderr(message)
		if screen.String() != want {
			t.Errorf("got %q, want %q", screen.String(), want)
		}
	}
}
