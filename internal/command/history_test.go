package command

import (
	"strings"
	"testing"
)

func TestHistoryCountsWhatRedactionHides(t *testing.T) {
	var history History
	entry := HistoryEntry{Shown: "key:", Text: "key:" + strings.Repeat("x", maxHistoryBytes)}
	for range 3 {
		history.Add(entry)
	}
	if len(history.Entries) != 1 || history.First != 2 {
		t.Errorf("%d entries are kept, from number %d", len(history.Entries), history.First)
	}
}
