package datadir

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
)

// Session is a client's session.
type Session struct {
	ID      int64
	Timeout time.Duration
	// Ephemerals are its nodes at a reader's moment, sorted.
	Ephemerals []string
	// Clients and Users are those that an audit log names for it.
	Clients, Users []string
}

// Server returns the id of the server that gave out the session.
func (s Session) Server() int { return int(uint64(s.ID) >> 56) }

func compareSessions(a, b int64) int { return cmp.Compare(uint64(a), uint64(b)) }

func timeoutOf(millis int32) time.Duration { return time.Duration(millis) * time.Millisecond }

// Sessions lists the open sessions in order of id.
func (r *Reader) Sessions(ctx context.Context) ([]Session, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.load(ctx); err != nil {
		return nil, err
	}
	if err := r.audit.update(ctx); err != nil {
		return nil, err
	}
	var sessions []Session
	for _, id := range slices.SortedFunc(maps.Keys(r.tree.sessions), compareSessions) {
		s := Session{ID: id, Timeout: timeoutOf(r.tree.sessions[id]), Ephemerals: slices.Sorted(maps.Keys(r.tree.ephemerals[id]))}
		r.audit.name(&s)
		sessions = append(sessions, s)
	}
	return sessions, nil
}

// Life is what the logs say of one session.
type Life struct {
	Session
	// Start and End are nil if the logs lack them.
	Start, End *Moment
	// Expired means that a server ended it, not its client.
	Expired bool
	// GoneBy, if not 0, is a snapshot that lacks the session although the logs lack its end.
	GoneBy Zxid
	// Writes counts the changes that it asked for, and Refused its transactions that failed.
	Writes, Refused int
}

// note takes in a record of the session. Only those that are counted add to Writes and Refused.
func (l *Life) note(r *record, counted bool) {
	switch {
	case r.kind == typeCreateSession:
		l.Start = new(r.moment())
		l.Timeout = timeoutOf(r.timeout)
	case r.kind == typeCloseSession && l.End == nil:
		l.End = new(r.moment())
		l.Expired = r.expired()
	case r.kind == typeCloseSession || !counted:
	case r.failed:
		l.Refused++
	default:
		l.Writes += len(r.steps)
	}
	l.GoneBy = 0
}

// Lives lists the sessions that were open at some time in a range, in order of their start.
// It counts their writes in that range.
func (f *Files) Lives(ctx context.Context, within Range) ([]Life, error) {
	lives, err := f.followSessions(ctx, within.First, within.Last, func(*record) bool { return true })
	var list []Life
	for _, life := range lives {
		if life.GoneBy == 0 || life.GoneBy >= within.First {
			list = append(list, *life)
		}
	}
	slices.SortFunc(list, func(a, b Life) int {
		return cmp.Or(cmp.Compare(a.startZxid(), b.startZxid()), compareSessions(a.ID, b.ID))
	})
	return list, err
}

func (l Life) startZxid() Zxid {
	if l.Start == nil {
		return 0
	}
	return l.Start.Zxid
}

// followSessions returns the sessions that were open from first to last, as the records that pick accepts tell them.
// The first sound snapshot of each segment adds those that are older than its records.
func (f *Files) followSessions(ctx context.Context, first, last Zxid, pick func(*record) bool) (map[int64]*Life, error) {
	lives := map[int64]*Life{}
	follow := func(r *record) bool {
		if r.session == 0 || !pick(r) {
			return true
		}
		if lives[r.session] == nil && r.zxid <= last {
			lives[r.session] = &Life{Session: Session{ID: r.session}}
		}
		if life := lives[r.session]; life != nil {
			life.note(r, first <= r.zxid && r.zxid <= last)
			if life.startZxid() > last || life.End != nil && life.End.Zxid < first {
				delete(lives, r.session)
			}
		}
		return true
	}
	err := f.withAllFiles(ctx, func() error {
		clear(lives)
		for _, s := range f.timeline.segments {
			if i := slices.IndexFunc(s.snapshots, func(f *snapshotFile) bool { return f.sound(ctx) }); i >= 0 {
				noteSaved(lives, s.snapshots[i], s.first <= last)
			}
			if err := s.runs.each(ctx, 0, endOfTime, follow); err != nil {
				return err
			}
		}
		err := f.audit.update(ctx)
		for _, life := range lives {
			f.audit.name(&life.Session)
		}
		return err
	})
	return lives, err
}

// noteSaved marks the sessions that a snapshot lacks, and may add those that it has.
func noteSaved(lives map[int64]*Life, snapshot *snapshotFile, add bool) {
	saved := snapshot.summary.sessions
	for id, life := range lives {
		if _, open := saved[id]; !open && life.End == nil && life.GoneBy == 0 {
			life.GoneBy = snapshot.zxid
		}
	}
	for id, timeout := range saved {
		if add && lives[id] == nil {
			lives[id] = &Life{Session: Session{ID: id, Timeout: timeoutOf(timeout)}}
		}
	}
}

// Trace is all that the files say of one session.
type Trace struct {
	Life
	// Open says whether it is open at the reader's moment. Orphaned means that it is not, although its nodes are still there.
	Open, Orphaned bool
	// Held lists, sorted, the ephemeral nodes that it had at any time.
	Held []string
}

// Trace looks a session up in the files and at the reader's moment. It returns nil if neither has it.
func (r *Reader) Trace(ctx context.Context, id int64) (*Trace, error) {
	held := map[string]struct{}{}
	lives, err := r.followSessions(ctx, 0, endOfTime, func(rec *record) bool {
		for _, st := range rec.steps {
			if rec.session == id && (st.ephemeral || rec.kind == typeCloseSession) {
				held[string(st.path)] = struct{}{}
			}
		}
		return rec.session == id
	})
	if err != nil {
		return nil, err
	}
	trace := &Trace{Life: Life{Session: Session{ID: id}}}
	if lives[id] != nil {
		trace.Life = *lives[id]
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.load(ctx) == nil { // logs alone still tell much
		timeout, open := r.tree.sessions[id]
		trace.Timeout = cmp.Or(trace.Timeout, timeoutOf(timeout))
		trace.Ephemerals = slices.Sorted(maps.Keys(r.tree.ephemerals[id]))
		trace.Open = open
		trace.Orphaned = !open && len(trace.Ephemerals) > 0 && !r.moment.Load().Fuzzy
		maps.Copy(held, r.tree.ephemerals[id])
	}
	if lives[id] == nil && !trace.Open && len(held) == 0 {
		return nil, context.Cause(ctx)
	}
	r.audit.name(&trace.Session)
	trace.Held = slices.Sorted(maps.Keys(held))
	return trace, context.Cause(ctx)
}
