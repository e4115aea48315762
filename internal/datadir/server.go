package datadir

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"zksh/internal/jute"
)

const (
	defaultMaxBuffer = 1<<20 - 1
	// leastExtraBuffer is what a server before 3.6 reads from its files beyond jute.maxbuffer. Later ones read twice that setting.
	leastExtraBuffer = 1024
)

// server does with the files what ZooKeeper does as it starts. It trusts their names, and checks no digest.
type server struct {
	*Files
	// modern means that the files are from 3.6 or later.
	modern   bool
	maxField int
	snapshot *snapshotFile
}

func (f *Files) newServer(maxBuffer int) *server {
	if maxBuffer == 0 {
		maxBuffer = defaultMaxBuffer
	}
	s := &server{Files: f, maxField: maxBuffer + leastExtraBuffer}
	s.modern = slices.ContainsFunc(f.timeline.runs, func(r run) bool { return r.digests || r.listed }) ||
		slices.ContainsFunc(f.snapshots, func(file *snapshotFile) bool { return file.summary != nil && file.summary.hasDigest })
	if s.modern {
		s.maxField = max(s.maxField, 2*maxBuffer)
	}
	return s
}

func (f *dataFile) noStart(repair, format string, operands ...any) *Problem {
	problem := f.problem(NoStart, 0, 0, format, operands...)
	problem.Repair = repair
	return problem
}

// start returns why the server would not have the tree of the latest moment, or nil if it would.
func (s *server) start(ctx context.Context, latest *Moment, want outline) (*Problem, error) {
	if problem := s.chooseSnapshot(ctx); problem != nil {
		return problem, nil
	}
	logs := s.logsToRead()
	for _, log := range logs {
		if problem := s.checkLog(log); problem != nil {
			return problem, nil
		}
	}
	p, problem, err := s.replay(ctx, logs)
	if problem != nil || err != nil {
		return problem, err
	}
	if problem := s.checkEpochs(p.zxid); problem != nil {
		return problem, nil
	}
	got := p.outline()
	switch {
	case latest == nil || latest.Zxid < p.zxid && !slices.ContainsFunc(s.mismatches, isRecent):
		return s.snapshot.noStart("", "a server would start from it at %v, but the files do not give that tree exactly: nodes may be missing or wrong", p.zxid), nil
	case latest.Zxid < p.zxid:
		return nil, nil // a running server has just written these
	case got.nodes != want.nodes:
		return s.snapshot.noStart("", "a server would start from it with %d nodes instead of %d", got.nodes, want.nodes), nil
	case got != want:
		return s.snapshot.noStart("", "a server would start from it with nodes that are not those of %v", latest.Zxid), nil
	case latest.Incomplete && !s.endsTorn(latest.Zxid):
		return s.snapshot.noStart("", "a server would start from it, but without the transactions after %v", latest.Zxid), nil
	}
	return nil, nil
}

// endsTorn reports whether all that follows a zxid is a record that the server never finished, and so never confirmed.
func (s *server) endsTorn(zxid Zxid) bool {
	if zxid != s.timeline.last() || len(s.logs) == 0 {
		return false
	}
	log := s.logs[len(s.logs)-1]
	return log.badTail && log.damage[len(log.damage)-1].cause == errIncomplete
}

// chooseSnapshot takes the newest snapshot that looks finished.
func (s *server) chooseSnapshot(ctx context.Context) *Problem {
	for _, snapshot := range slices.Backward(s.snapshots) {
		if !snapshot.sound(ctx) {
			if snapshot.damage != nil && snapshot.looksFinished() {
				return snapshot.noStart("Move that file out of the folder, and verify again.", "a server tries to load this damaged snapshot, and may stop or keep a part of it")
			}
			continue
		}
		if snapshot.exact == nil && snapshot.mismatch == nil && len(s.logs) > 0 && s.logs[len(s.logs)-1].changed() {
			continue // a running server has finished it since the logs were read
		}
		name := fmt.Sprintf("snapshot.%x%s", int64(snapshot.zxid), packingOf(&snapshot.dataFile))
		if !snapshot.hasUsableName() {
			return snapshot.noStart("", "a server does not read it under this name; it would have to be %s", name)
		}
		if saved := snapshot.summary; saved.largest > s.maxField {
			return snapshot.tooLarge("the value of "+saved.largestPath, saved.largest, true)
		}
		s.snapshot = snapshot
		return nil
	}
	if len(s.logs) == 0 {
		return s.snapshots[len(s.snapshots)-1].noStart("", "no snapshot is sound, so a server has no tree")
	}
	segments := s.timeline.segments
	if len(segments) == 0 || len(segments[0].snapshots) == 0 || segments[0].snapshots[0].builtIn == nil {
		return s.logs[0].noStart("", "there is no tree: no snapshot is sound, and the logs do not begin with the server's first transaction")
	}
	if s.modern {
		return s.logs[0].noStart("", "a server refuses logs without a sound snapshot")
	}
	s.snapshot = segments[0].snapshots[0]
	return nil
}

// looksFinished reports whether a damaged snapshot passes a server's first look. One that is cut short does no harm.
func (s *snapshotFile) looksFinished() bool {
	if packingOf(&s.dataFile) != "" {
		return !errors.Is(s.damage.cause, jute.ErrEndsEarly)
	}
	seal := jute.Encoder(nil).Bytes(rootPath)
	end := make([]byte, len(seal))
	_, err := s.ReadAt(end, s.info.Size()-int64(len(end)))
	return err == nil && slices.Equal(end, seal) && !s.unfinished
}

// hasUsableName reports whether a server takes the right zxid and compression from the name.
func (s *snapshotFile) hasUsableName() bool {
	_, zxid, found := parseName(s.name())
	suffix := filepath.Ext(s.name())
	if suffix != ".gz" && suffix != ".snappy" {
		suffix = ""
	}
	return found && zxid == s.zxid && suffix == packingOf(&s.dataFile)
}

func (f *dataFile) tooLarge(what string, size int, inTree bool) *Problem {
	repair := fmt.Sprintf("Start every server with -Djute.maxbuffer=%d or more.", size)
	problem := f.noStart(repair, "%s has %d bytes, more than a server reads with this jute.maxbuffer", what, size)
	problem.NeedsBuffer = true
	problem.InTree = inTree
	return problem
}

// logsToRead returns the logs named after the snapshot, and the last one before those.
func (s *server) logsToRead() []*logFile {
	first := 0
	for i, log := range s.logs {
		if log.zxid <= s.snapshot.zxid {
			first = i
		}
	}
	return s.logs[first:]
}

// checkLog returns why a server would stop at a log. It reads even the records that its snapshot holds.
func (s *server) checkLog(log *logFile) *Problem {
	if _, _, found := parseName(log.name()); !found {
		return log.noStart("", "a server does not read it under this name")
	}
	if log.packed {
		return log.noStart("Unpack it, and keep no compressed copy in the folder.", "a server cannot read a compressed log")
	}
	if largest := log.largest; largest.bytes > s.maxField {
		what := fmt.Sprintf("transaction %v of session %#x", largest.zxid, uint64(largest.session))
		if largest.kind == typeCloseSession {
			return log.tooLarge(what+", which ends it,", largest.bytes, false)
		}
		return log.tooLarge(what, largest.bytes, true)
	}
	if len(log.damage) == 0 {
		return nil
	}
	first := log.damage[0]
	switch {
	case first.cause == errZeros, isUnfinished(first.cause) && first.length <= s.maxField:
		return nil // it takes that for the end of the file
	case first.cause == errEmptyLog:
		return log.noStart("Delete that file.", "a server stops at an empty log")
	}
	return log.noStart("", "a server stops at the damage at offset %d", *first.Offset)
}

// replay applies the logs in the order of their names, and each up to its first damage.
func (s *server) replay(ctx context.Context, logs []*logFile) (*replay, *Problem, error) {
	p, err := loadFuzzy(ctx, s.snapshot)
	if err != nil {
		return nil, nil, err
	}
	// Before 3.6 a replay does not supply an ACL that the snapshot lacks.
	lacking := ""
	if !s.modern {
		lacking = p.anyWithoutACL()
	}
	from := s.snapshot.zxid + 1
	for _, log := range logs {
		for _, r := range log.runs {
			if len(log.damage) > 0 && r.blocks[0].offset > *log.damage[0].Offset {
				break
			}
			err := runList{r}.each(ctx, from, r.last, func(next *record) bool {
				from = 0 // only the records before the first new one are skipped
				if lacking == "" {
					lacking = p.touchedWithoutACL(next)
				}
				p.apply(next)
				p.zxid = max(p.zxid, next.zxid)
				return true
			})
			if err != nil {
				return nil, nil, err
			}
		}
	}
	if lacking != "" {
		return nil, s.snapshot.noStart("", `it lacks the ACL of %s, so a server may stop with "Failed to fetch acls"`, lacking), nil
	}
	return p, nil, nil
}

func (s *state) anyWithoutACL() string {
	for path, n := range s.nodes {
		if n.acl == nil {
			return path
		}
	}
	return ""
}

// touchedWithoutACL returns a node that lacks its ACL, and whose ACL a server looks up as it applies the record.
func (s *state) touchedWithoutACL(r *record) string {
	for _, st := range r.steps {
		var lookedUp [][]byte
		switch st.op {
		case Create, Set:
			lookedUp = [][]byte{st.subject()}
		case Delete:
			lookedUp = [][]byte{st.path, parentOf(st.path)}
		}
		for _, path := range lookedUp {
			if n := s.nodes[string(path)]; n != nil && n.acl == nil {
				return string(path)
			}
		}
	}
	return ""
}
