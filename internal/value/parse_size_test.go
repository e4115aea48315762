package value

import (
	"math"
	"testing"
)

func FuzzParseSize(f *testing.F) {
	for text, want := range map[string]float64{"0": 0, "150": 150, "150B": 150, "1.5k": 1536, "4M": 4 << 20, "4MiB": 4 << 20, "0xFFFFB": 0xffffb} {
		if got, ok := ParseSize(text); !ok || got != want {
			f.Errorf("%q gave %v, %t", text, got, ok)
		}
		f.Add(text)
	}
	for _, text := range []string{"", "k", "-1", "+1", "1e3", "inf", "4X", "4kM", "0x", "0x4M"} {
		if got, ok := ParseSize(text); ok {
			f.Errorf("%q gave %v", text, got)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got, ok := ParseSize(text); ok && (got < 0 || math.IsNaN(got)) {
			t.Errorf("%q gave %v", text, got)
		}
	})
}
