package console_test

import (
	"strings"
	"testing"
)

func TestPlainModeRefusesALineThatTheDriverCut(t *testing.T) {
	s := start(t, 80, 24, "TERM=dumb")
	s.Type(strings.Repeat("x", 5000) + "\r")
	s.WaitFor("line too long: plain mode takes at most 4094 bytes")
	s.Type(strings.Repeat("x", 4094) + "\r")
	s.WaitFor("got 4094 bytes")
}
