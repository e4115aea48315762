package shell

import (
	"strconv"
	"strings"
	"testing"

	"zksh/internal/output"
)

func TestDroppedAnnouncementsAreCounted(t *testing.T) {
	var stderr strings.Builder
	a := &announcer{out: output.Printer{Stderr: output.Stream{Writer: &stderr}}}
	a.printing.Lock() // as a stalled stderr holds it
	for i := range maxAnnouncements + 3 {
		a.add(output.Notice{Message: strconv.Itoa(i)})
	}
	a.printing.Unlock()
	a.flush()
	a.add(output.Notice{Message: "later"})
	a.flush()

	lines := strings.Split(strings.TrimSuffix(stderr.String(), "\n"), "\n")
	if want := "Dropped 3 notices or trace lines: stderr fell behind."; lines[0] != want || lines[1] != "3" {
		t.Errorf("stderr starts with %q, want %q and then 3", lines[:2], want)
	}
	if len(lines) != 1+maxAnnouncements+1 || lines[len(lines)-1] != "later" {
		t.Errorf("%d lines, the last %q", len(lines), lines[len(lines)-1])
	}
}
