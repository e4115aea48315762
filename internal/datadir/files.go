// Package datadir reads a ZooKeeper server's snapshots and transaction logs. It gives the tree at a moment
// and the changes that led to it, and never a state that the files cannot vouch for. It never writes to them.
package datadir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// depth says how far back the files have been read. The latest moment seldom needs more than the newest.
type depth int

const (
	newestSnapshot depth = iota + 1
	twoSnapshots
	allFiles
)

// Files are the data files of one server. They are safe for concurrent use.
type Files struct {
	// Unchecked lets a replay pass holes and mismatches. It is set before the first move.
	Unchecked bool

	// given are the directories that were named, and folders those in them that hold the files.
	given, folders []string
	singles        []entry

	mu    sync.Mutex
	audit *audit
	// listed is all that the folders held at the last look, in order of zxid.
	listed []entry
	// logs and snapshots are those within the depth, from which the timeline is made.
	depth     depth
	logs      []*logFile
	snapshots []*snapshotFile
	timeline  *timeline
	// mismatches and excused are those that replays have met so far.
	mismatches []*Problem
	excused    []wrongDigests
	unpacked   atomic.Pointer[unpackedLog]
}

// Open finds the files that the paths stand for, and checks the newest logs. It loads no tree.
func Open(ctx context.Context, paths []string) (*Files, error) {
	f := &Files{depth: newestSnapshot, audit: newAudit()}
	for _, path := range paths {
		if err := f.add(ctx, path); err != nil {
			return nil, err
		}
	}
	if len(f.folders)+len(f.singles) == 0 {
		return nil, errors.New("an audit log only says who made the changes: open the server's data directory with it")
	}
	if err := f.setListed(slices.Concat(f.singles, f.listed)); err != nil {
		return nil, err
	}
	if len(f.listed) == 0 {
		return nil, errNoFiles(f.folders[0])
	}
	if err := f.readListed(ctx); err != nil {
		return nil, err
	}
	return f, f.audit.update(ctx)
}

// Close frees the memory of a compressed log. No file stays open.
func (f *Files) Close() { f.unpacked.Store(nil) }

// Refresh takes in what a running server has written and purged since.
func (f *Files) Refresh(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.refresh(ctx)
}

func (f *Files) refresh(ctx context.Context) error {
	if err := f.list(); err != nil {
		return err
	}
	return f.readListed(ctx)
}

func (f *Files) readListed(ctx context.Context) error {
	err := f.despitePurges(ctx, func() error { return f.read(ctx) })
	if err != nil || f.depth == allFiles {
		return err
	}
	// Without digests a snapshot is checked against the one before it.
	if !f.timeline.runs.hasDigests() {
		return f.deepen(ctx, twoSnapshots)
	}
	return nil
}

// despitePurges does some work again, on the files that are left, if one was purged meanwhile.
func (f *Files) despitePurges(ctx context.Context, work func() error) error {
	const attempts = 5
	err := work()
	for attempt := 1; attempt < attempts && errors.Is(err, errPurged); attempt++ {
		if err = f.list(); err != nil {
			return err
		}
		if err = f.read(ctx); err == nil {
			err = work()
		}
	}
	return err
}

// deepen reads older files too.
func (f *Files) deepen(ctx context.Context, to depth) error {
	if f.depth >= to {
		return nil
	}
	before := f.depth
	f.depth = to
	if err := f.despitePurges(ctx, func() error { return f.read(ctx) }); err != nil {
		f.depth = before
		return err
	}
	// What was concluded without the older files may not hold with them.
	f.mismatches = nil
	for _, snapshot := range f.snapshots {
		snapshot.verdict = verdict{}
	}
	return nil
}

// withAllFiles does some work under the lock, once the oldest files have been read too. After a purge it does it again.
func (f *Files) withAllFiles(ctx context.Context, work func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.deepen(ctx, allFiles); err != nil {
		return err
	}
	return f.despitePurges(ctx, work)
}

// list looks at the folders again.
func (f *Files) list() error {
	entries := slices.Clone(f.singles)
	for _, folder := range f.folders {
		found, err := listFolder(folder)
		if err != nil {
			return err
		}
		entries = append(entries, found...)
	}
	return f.setListed(entries)
}

// setListed puts the files in order. One that was given twice counts once.
func (f *Files) setListed(entries []entry) error {
	slices.SortFunc(entries, func(a, b entry) int {
		if a.zxid != b.zxid {
			return cmp.Compare(a.zxid, b.zxid)
		}
		return strings.Compare(filepath.Base(a.path), filepath.Base(b.path))
	})
	for i := 1; i < len(entries); i++ {
		if a, b := entries[i-1], entries[i]; sameName(a, b) && !sameFile(a.path, b.path) {
			return fmt.Errorf("%s and %s have the same name: open the files of one server at a time", a.path, b.path)
		}
	}
	f.listed = slices.CompactFunc(entries, sameName)
	return nil
}

func sameName(a, b entry) bool {
	return a.zxid == b.zxid && filepath.Base(a.path) == filepath.Base(b.path)
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// withinDepth returns the listed files that a replay from the oldest snapshot within the depth reads.
func (f *Files) withinDepth() []entry {
	if f.depth == allFiles {
		return f.listed
	}
	start := len(f.listed)
	for wanted := int(f.depth); wanted > 0; {
		if start == 0 {
			return f.listed
		}
		start--
		if f.listed[start].kind == snapshotKind {
			wanted--
		}
	}
	// A check of the snapshot itself needs the record that it is named for. A replay needs only the next.
	firstRecord := f.listed[start].zxid
	if f.depth == newestSnapshot {
		firstRecord++
	}
	isLog := func(e entry) bool { return e.kind == logKind }
	if slices.ContainsFunc(f.listed[start:], func(e entry) bool { return isLog(e) && e.zxid <= firstRecord }) {
		return f.listed[start:]
	}
	for _, e := range slices.Backward(f.listed[:start]) {
		if isLog(e) {
			return append([]entry{e}, f.listed[start:]...)
		}
	}
	return f.listed[start:]
}

// read indexes the logs within the depth, as far as they are new, and makes the timeline.
func (f *Files) read(ctx context.Context) error {
	entries := f.withinDepth()
	logs := f.logsOf(entries)
	var reader logReader
	for i, log := range logs {
		next := noZxid
		if i+1 < len(logs) {
			next = logs[i+1].zxid
		}
		if err := log.update(ctx, &reader, next); err != nil {
			return err
		}
	}
	snapshots := f.snapshotsOf(entries)
	t, err := newTimeline(ctx, logs, snapshots, len(entries) == len(f.listed))
	if err != nil {
		return err
	}
	grown := f.timeline != nil && f.timeline.last() != t.last()
	if grown || slices.ContainsFunc(f.mismatches, isRecent) {
		f.mismatches = nil // new records may excuse them
	}
	f.logs = logs
	f.snapshots = snapshots
	f.timeline = t
	return nil
}

// logsOf keeps the index of each log that was read before.
func (f *Files) logsOf(entries []entry) []*logFile {
	known := map[string]*logFile{}
	for _, log := range f.logs {
		known[log.path] = log
	}
	var logs []*logFile
	for _, e := range entries {
		if e.kind != logKind {
			continue
		}
		log := known[e.path]
		if log == nil {
			log = &logFile{dataFile: dataFile{path: e.path, zxid: e.zxid}, unpacked: &f.unpacked}
		}
		logs = append(logs, log)
	}
	return logs
}

// snapshotsOf keeps what is known of each snapshot that has not changed.
func (f *Files) snapshotsOf(entries []entry) []*snapshotFile {
	known := map[string]*snapshotFile{}
	for _, snapshot := range f.snapshots {
		known[snapshot.path] = snapshot
	}
	var snapshots []*snapshotFile
	for _, e := range entries {
		if e.kind != snapshotKind {
			continue
		}
		snapshot := known[e.path]
		if snapshot == nil || snapshot.info != nil && snapshot.changed() {
			snapshot = &snapshotFile{dataFile: dataFile{path: e.path, zxid: e.zxid}, unnamed: e.unnamed}
		}
		snapshots = append(snapshots, snapshot)
	}
	return snapshots
}

// Problems returns the flaws that are known so far. Only Verify looks for them all.
func (f *Files) Problems() []Problem {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.problems()
}

func (f *Files) problems() []Problem {
	problems := slices.Clone(f.timeline.problems)
	for _, s := range f.snapshots {
		if problem := cmp.Or(s.damage, s.mismatch); problem != nil && !s.unfinished {
			problems = append(problems, *problem)
		}
	}
	for _, mismatch := range f.mismatches {
		if !mismatch.recent {
			problems = append(problems, *mismatch)
		}
	}
	return problems
}

// HasLogs reports whether any transaction log is open.
func (f *Files) HasLogs() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.logs) > 0
}

// End returns the time of the last transaction. Without logs it is the latest time in the newest snapshot.
func (f *Files) End(ctx context.Context) time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range slices.Backward(f.timeline.segments) {
		if len(s.runs) > 0 {
			return s.runs.moment(ctx, s.last).Time
		}
		if s.snapshots[0].sound(ctx) {
			return time.UnixMilli(s.snapshots[0].summary.latest)
		}
	}
	return time.UnixMilli(0)
}
