package config

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"zksh/internal/bounded"
)

// readText reads a small text file, which may start with a byte order mark.
func readText(what, path string) (string, error) {
	data, err := bounded.ReadSettings(what, path)
	return decodeText(data), err
}

func decodeText(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // these decoders replace what they cannot read
	return string(text)
}

func splitLines(text string) []string {
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
}
