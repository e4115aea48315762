package history

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
)

// The file is a header line, then one line for each entry:
//
//	2026-03-01T12:00:00Z 0x1000a2b3c4d0001 "zk1:2181" "get /app"
//
// The last two fields are Go string literals. Version 1 had only the last, and such lines remain valid.
const (
	headerPrefix = "zksh history "
	version      = "2"
	firstVersion = "1"
	header       = headerPrefix + version + "\n"
)

func appendEntry(text []byte, entry Entry) []byte {
	if !entry.Time.IsZero() {
		text = fmt.Appendf(text, "%s %#x %q ", entry.Time.UTC().Format(time.RFC3339), uint64(entry.Session), entry.Ensemble)
	}
	return append(strconv.AppendQuote(text, entry.Line), '\n')
}

func parseEntry(text string) (entry Entry, ok bool) {
	if line, err := strconv.Unquote(text); err == nil {
		return Entry{Line: line}, true
	}
	fields := strings.SplitN(text, " ", 3)
	if len(fields) < 3 {
		return Entry{}, false
	}
	when, timeErr := time.Parse(time.RFC3339, fields[0])
	session, sessionErr := strconv.ParseUint(fields[1], 0, 64)
	quoted, _ := strconv.QuotedPrefix(fields[2]) // Unquote refuses an empty one
	ensemble, ensembleErr := strconv.Unquote(quoted)
	line, lineErr := strconv.Unquote(strings.TrimSpace(fields[2][len(quoted):]))
	if errors.Join(timeErr, sessionErr, ensembleErr, lineErr) != nil {
		return Entry{}, false
	}
	return Entry{Line: line, Time: when, Ensemble: ensemble, Session: int64(session)}, true
}

// checkHeader accepts an empty file, or one of a known version.
// If that is version 1, oldVersionAt is the offset of its digit, and otherwise 0.
func checkHeader(file io.ReaderAt) (oldVersionAt int64, err error) {
	start := make([]byte, 64)
	n, err := file.ReadAt(start, 0)
	if err != nil && err != io.EOF {
		return 0, err
	}
	line, _, _ := strings.Cut(string(start[:n]), "\n")
	found, ours := strings.CutPrefix(strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")), headerPrefix)
	switch {
	case n == 0:
		return 0, nil
	case !ours:
		return 0, errors.New("it is not a zksh history file")
	case found == firstVersion:
		return int64(strings.LastIndex(line, firstVersion)), nil
	case found != version:
		return 0, fmt.Errorf("it has format version %q and this zksh knows only versions up to %s", found, version)
	}
	return 0, nil
}

// parseEntries skips other lines: the header, which two shells starting
// together may both write, and whatever a full disk cut short.
func parseEntries(text string) []Entry {
	var entries []Entry
	for line := range strings.Lines(text) {
		if entry, ok := parseEntry(strings.TrimSpace(line)); ok {
			entries = append(entries, entry)
		}
	}
	return entries
}
