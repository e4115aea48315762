package datadir

import (
	"bytes"
	"context"

	"zksh/internal/znode"
)

// earlierNodes follows some nodes through the changes, for what a record does not say:
// the value that it replaces, and before 3.6 the nodes that the end of a session deletes.
type earlierNodes struct {
	// withValues is false if only the ephemerals' owners are needed.
	withValues bool
	// onlySaved leaves out the values that records hold, for a caller that reads those again.
	onlySaved  bool
	nodes      map[string]*earlierNode
	ephemerals sets[int64]
	// seeded means that a snapshot has added the nodes that are older than the logs.
	seeded bool
}

type earlierNode struct {
	data     []byte
	hasData  bool
	acl      []znode.ACL // nil if it is not known
	aversion int32
	owner    int64
	// savedAt is the mzxid of a value that comes from a snapshot, which may be fuzzy. For one from a record it is 0.
	savedAt Zxid
}

// seed adds from a snapshot what no record has shown yet. A snapshot that cannot be read adds nothing.
func (e *earlierNodes) seed(ctx context.Context, from *snapshotFile, query *Query) {
	saved := map[string]*earlierNode{}
	err := from.load(ctx, func(n *savedNode) bool {
		if query.covers(n.path) && (e.withValues || n.ephemeral) {
			saved[string(n.path)] = e.fromSnapshot(n)
		}
		return true
	})
	if err != nil || from.namedTooLate() {
		return
	}
	e.seeded = true
	for path, n := range saved {
		if known := e.nodes[path]; known != nil {
			n.overlay(known)
			e.ephemerals.remove(known.owner, path)
		}
		e.nodes[path] = n
		if n.owner != 0 {
			e.ephemerals.add(n.owner, path)
		}
	}
}

func (e *earlierNodes) fromSnapshot(saved *savedNode) *earlierNode {
	n := &earlierNode{aversion: saved.aversion}
	if saved.acl != nil {
		n.acl = *saved.acl
	}
	if saved.ephemeral {
		n.owner = saved.owner
	}
	if e.withValues {
		n.setData(saved.data, saved.mzxid)
	}
	return n
}

func (n *earlierNode) setData(data []byte, savedAt Zxid) {
	n.data = bytes.Clone(data)
	n.hasData = true
	n.savedAt = savedAt
}

// overlay prefers what records have shown.
func (n *earlierNode) overlay(logged *earlierNode) {
	if logged.hasData {
		n.setData(logged.data, 0)
	}
	if logged.acl != nil {
		n.acl = logged.acl
		n.aversion = logged.aversion
	}
}

// track gives a change its old value, and remembers the new one.
func (e *earlierNodes) track(change *Change) {
	n := e.nodes[change.Path]
	if n != nil && e.withValues {
		n.giveOld(change)
	}
	if n != nil && (change.Op == Create || change.Op == Delete) {
		e.ephemerals.remove(n.owner, change.Path)
		delete(e.nodes, change.Path)
		n = nil
	}
	if change.Op == Delete || !e.withValues && !change.Ephemeral {
		return
	}
	if n == nil {
		n = &earlierNode{}
		e.nodes[change.Path] = n
	}
	if change.Ephemeral {
		n.owner = change.Session
		e.ephemerals.add(n.owner, change.Path)
	}
	if change.ACL != nil {
		n.acl = change.ACL
		n.aversion = change.Version
	}
	switch {
	case !e.withValues || !change.Op.HasData():
	case e.onlySaved:
		n.setData(nil, 0)
	default:
		n.setData(change.Data, 0)
	}
}

// giveOld leaves out what a fuzzy snapshot holds from after the change.
func (n *earlierNode) giveOld(change *Change) {
	switch change.Op {
	case Create:
	case SetACL:
		if isNextVersion(n.aversion, change.Version) {
			change.OldACL = n.acl
		}
	default:
		if n.hasData && n.savedAt < change.Zxid {
			change.Old = n.data
			change.HasOld = true
			change.oldIsSaved = n.savedAt != 0
		}
	}
}
