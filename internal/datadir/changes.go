package datadir

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Cause says why a node was deleted, if no client asked for it.
type Cause string

const (
	SessionEnd Cause = "session-end"
	// Server removes empty containers and expired TTL nodes.
	Server Cause = "server"
)

// Change is what one transaction did to one node.
type Change struct {
	Zxid    Zxid
	Time    time.Time
	Session int64
	Op      Op
	Path    string
	// Version is the node's new data version, or for SetACL that of its access list.
	Version int32
	// Data is the new value. It is nil for a null one, and for a Delete and a SetACL.
	Data []byte
	// ACL is set for a Create and a SetACL.
	ACL []znode.ACL
	// Old is the value before a Set, Reconfig or Delete. HasOld is false if it was not asked for or is not known.
	Old    []byte
	HasOld bool
	// OldACL is the list before a SetACL, or nil likewise.
	OldACL []znode.ACL
	// Ephemeral, Kind and TTL describe a new node.
	Ephemeral bool
	Kind      znode.Kind
	TTL       time.Duration
	Cause     Cause
	// Expired goes with SessionEnd, and means that the client did not close the session.
	Expired bool
	// Client and User come from an audit log.
	Client, User string
	// Unconfirmed marks a change that may not have committed.
	Unconfirmed bool

	// oldIsSaved means that Old comes from a snapshot.
	oldIsSaved bool
}

// Query selects changes.
type Query struct {
	// Path is one node, or with Recursive a subtree.
	Path      string
	Recursive bool
	// Match, if set, picks among those nodes.
	Match func(path string) bool
	// Since and Until, if set, are moments: the changes lead from the one to the other.
	Since, Until *When
	// Session, if set, is the one that made the changes.
	Session *int64
	// Old asks for the earlier values. They are held in memory for the nodes of Path.
	Old bool

	// onlySavedOld leaves Change.Old nil unless it comes from a snapshot.
	onlySavedOld bool
}

func (q *Query) covers(path []byte) bool {
	rest, hasPrefix := bytes.CutPrefix(path, []byte(q.Path))
	if !hasPrefix {
		return false
	}
	if len(rest) > 0 {
		isBelow := rest[0] == '/' || q.Path == zpath.Root
		if !isBelow || !q.Recursive {
			return false
		}
	}
	return q.Match == nil || q.Match(string(path))
}

// Knows reports whether the files show, at any time, a node that the query's paths select.
func (f *Files) Knows(ctx context.Context, query Query) (known bool, err error) {
	inRecord := func(r *record) bool {
		known = slices.ContainsFunc(r.steps, func(st step) bool { return query.covers(st.path) })
		return !known
	}
	inSnapshot := func(n *savedNode) bool {
		known = known || query.covers(n.path)
		return true
	}
	err = f.withAllFiles(ctx, func() error {
		err := f.timeline.runs.each(ctx, 0, endOfTime, inRecord)
		// A node that no record names is in every snapshot of its segment, so the first sound one will do.
		for _, s := range f.timeline.segments {
			for i := 0; i < len(s.snapshots) && !known && err == nil; i++ {
				if failure := s.snapshots[i].load(ctx, inSnapshot); !isUnusable(failure) {
					err = failure
					break
				}
			}
		}
		return err
	})
	return known, err
}

// Changes is a stream of changes in zxid order. It needs no tree.
type Changes struct {
	files *Files
	query Query
	// next is the first zxid that has not been read, and lastSum the checksum of the record before it.
	next    Zxid
	lastSum uint32
	bounds  Range

	// earlier holds the selected nodes as far as they are known, if they are needed.
	earlier *earlierNodes
	acls    aclCache
	// users is nil without an audit log.
	users  *auditMatch
	change Change
}

// Changes returns a stream that starts at the beginning.
func (f *Files) Changes(query Query) *Changes {
	c := &Changes{files: f, query: query, bounds: Range{Since: query.Since}, acls: aclCache{}}
	if f.HasAuditLog() {
		c.users = &auditMatch{audit: f.audit, logged: map[auditKey]int{}, seen: map[auditKey]int{}}
	}
	return c
}

var (
	errTakenBack = errors.New("the server has taken back the last transactions, which never committed")
	errOvertaken = errors.New("the server has purged logs before they were read")
)

// Read visits the changes that it has not visited yet. The change and its Data last only for the call.
// It returns their range, with its gaps. After Files.Refresh it can be called again.
func (c *Changes) Read(ctx context.Context, visit func(*Change) error) (Range, error) {
	var segments []*segment
	err := c.files.withAllFiles(ctx, func() error {
		segments = c.files.timeline.segments
		return c.prepare(ctx, c.files.timeline)
	})
	if err != nil {
		return Range{}, err
	}
	first := c.bounds.First
	if c.users != nil {
		first = 0 // lines and changes are paired from the beginning
	}
	for i, s := range segments {
		if len(s.runs) > 0 && s.last >= max(c.next, first) && s.first <= c.bounds.Last {
			if err := c.readSegment(ctx, s, i == 0, visit); err != nil {
				return Range{}, err
			}
		}
	}
	return c.bounds, nil
}

// prepare works out what is left of the range.
func (c *Changes) prepare(ctx context.Context, t *timeline) error {
	if err := c.checkLastRead(ctx, t.runs); err != nil {
		return err
	}
	if c.users != nil {
		if err := c.users.update(ctx, t); err != nil {
			return err
		}
	}
	since := c.bounds.Since
	if c.next > c.bounds.First {
		since = new(After(c.next - 1)) // what was read needs no second look
	}
	bounds, err := c.files.rangeOf(ctx, since, c.query.Until)
	if err == nil {
		c.bounds = bounds
	}
	return err
}

// checkLastRead makes sure that the logs go on from the record that was read last.
func (c *Changes) checkLastRead(ctx context.Context, runs runList) error {
	if c.next == 0 {
		return nil
	}
	if len(runs) > 0 && runs[0].first >= c.next {
		if !runs[0].first.follows(c.next - 1) {
			return errOvertaken
		}
		return nil
	}
	last, err := runs.record(ctx, c.next-1)
	if err == nil && (last == nil || last.sum != c.lastSum) {
		return errTakenBack
	}
	return err
}

func (c *Changes) readSegment(ctx context.Context, s *segment, oldest bool, visit func(*Change) error) error {
	lacksLists := slices.ContainsFunc(s.runs, func(r run) bool { return r.unlisted || !r.digests })
	// A purge moves the start of the oldest segment, but leaves no hole.
	afterHole := s.first >= c.next && !oldest
	switch {
	case !c.query.Old && !lacksLists:
		c.earlier = nil
	case c.earlier == nil || afterHole:
		c.earlier = &earlierNodes{withValues: c.query.Old, onlySaved: c.query.onlySavedOld, nodes: map[string]*earlierNode{}, ephemerals: sets[int64]{}}
	}
	from := c.next
	if c.earlier == nil && c.users == nil {
		from = max(from, c.bounds.First)
	}
	// The nodes as they were before the first record come from the first sound snapshot. An older one would be stale by now.
	snapshots := slices.DeleteFunc(slices.Clone(s.snapshots), func(f *snapshotFile) bool { return f.zxid < c.next-1 })
	var failure error
	err := s.runs.each(ctx, from, c.bounds.Last, func(r *record) bool {
		for c.earlier != nil && !c.earlier.seeded && len(snapshots) > 0 && snapshots[0].zxid < r.zxid {
			c.files.mu.Lock()
			c.earlier.seed(ctx, snapshots[0], &c.query)
			c.files.mu.Unlock()
			snapshots = snapshots[1:]
		}
		failure = c.readRecord(r, r.zxid > s.sure, visit)
		c.next = r.zxid + 1
		c.lastSum = r.sum
		return failure == nil
	})
	return errors.Join(err, failure)
}

func (c *Changes) readRecord(r *record, unconfirmed bool, visit func(*Change) error) error {
	if r.unlisted && c.earlier != nil {
		for _, path := range slices.Sorted(maps.Keys(c.earlier.ephemerals[r.session])) {
			r.steps = append(r.steps, step{op: Delete, path: []byte(path)})
		}
	}
	wanted := r.zxid >= c.bounds.First && (c.query.Session == nil || *c.query.Session == r.session)
	if !wanted && c.earlier == nil && c.users == nil {
		return nil
	}
	for i := range r.steps {
		st := &r.steps[i]
		if !c.query.covers(st.path) {
			continue
		}
		c.change = changeOf(r, st)
		change := &c.change
		change.Unconfirmed = unconfirmed
		if st.acl != nil {
			change.ACL = *c.acls.decode(st.acl)
		}
		if c.earlier != nil {
			c.earlier.track(change)
		}
		if c.users != nil {
			c.users.attribute(change)
		}
		if !wanted {
			continue
		}
		if err := visit(change); err != nil {
			return err
		}
	}
	return nil
}

func changeOf(r *record, st *step) Change {
	change := Change{Zxid: r.zxid, Time: time.UnixMilli(r.time), Session: r.session, Op: st.op, Path: string(st.path), Data: st.data}
	switch {
	case st.ephemeral:
		change.Ephemeral = true
	case st.op == Create:
		change.Kind, change.TTL = kindOf(st.owner)
	case r.kind == typeCloseSession:
		change.Cause = SessionEnd
		change.Expired = r.expired()
	case r.kind == typeDeleteContainer:
		change.Cause = Server
	default:
		change.Version = st.version
	}
	return change
}
