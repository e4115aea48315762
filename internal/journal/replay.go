package journal

import (
	"bytes"
	"math"
	"slices"

	"zksh/internal/znode"
)

// nodeHistory is what the journal knows of one node, from an entry and from those after it.
type nodeHistory struct {
	path string
	// before is the node before the command, or nil if the command made it.
	before *before
	// valueWritten means that the command replaced the value, or deleted the node.
	valueWritten, deleted bool
	// states are what the journal's writes may have left. There are several where an outcome is unknown.
	states []state
	// unsure means that the write that made the node may not have happened.
	unsure bool
	// interrupted means that somebody else wrote between two of the journal's writes.
	interrupted bool
	// laterEntry is a command after this one that wrote to the node, and is not undone.
	laterEntry int
}

type state struct {
	exists bool
	// hash is nil if the value is not known. It was last written at zxid or before.
	hash       []byte
	zxid       int64
	aclVersion int32
}

// explains reports whether the journal's writes can have left a node so. hash is nil if the value cannot be read.
func (n *nodeHistory) explains(stat *znode.Stat, hash []byte) bool {
	return slices.ContainsFunc(n.states, func(s state) bool {
		if stat == nil || !s.exists {
			return stat == nil && !s.exists
		}
		mayBeSameValue := s.hash == nil || hash == nil || bytes.Equal(s.hash, hash)
		return mayBeSameValue && stat.Mzxid <= s.zxid && stat.Aversion == s.aclVersion
	})
}

// follow takes in one of the journal's writes. Unless it is an undo's, it must start from where the one before ended.
func (n *nodeHistory) follow(w *write, c nodeChange, isUndo bool) {
	var was *znode.Stat
	if old := c.Before; old != nil {
		was = &znode.Stat{Mzxid: old.Mzxid, Aversion: old.ACLVersion}
	}
	known := was == nil || c.Before.Czxid != 0
	if len(n.states) > 0 && known && !isUndo && !n.explains(was, nil) {
		n.interrupted = true
	}
	left := state{exists: c.After != nil, zxid: math.MaxInt64}
	if left.exists {
		left.hash, left.aclVersion = c.After.Hash, c.After.ACLVersion
	}
	if left.exists && left.hash == nil && was != nil && was.Mzxid != 0 {
		left.zxid = was.Mzxid // only the ACL changes
	} else if w.zxid != 0 {
		left.zxid = w.zxid
	}
	if w.zxid != 0 {
		n.states = n.states[:0]
	}
	n.states = append(n.states, left)
}

// replay is what an entry did to each node.
type replay struct {
	nodes  []*nodeHistory
	byPath map[string]*nodeHistory
	// unnamed are sequential nodes that may have been made, under a number that we never heard.
	unnamed []nodeChange
	// parents are nodes that the entry did not write to, but on which an earlier run of its undo has set an ACL.
	parents map[string]parentACL
}

// parentACL is the list that a parent had before undo added a temporary entry, and the last ACL version that undo can have left.
type parentACL struct {
	own         []znode.ACL
	lastVersion int32
}

func (r *replay) followParent(c nodeChange) {
	if c.Before == nil || len(c.Before.ACL) == 0 || c.After == nil || c.After.Hash != nil {
		return
	}
	parent, known := r.parents[c.Path]
	if !known || c.Before.ACLVersion > parent.lastVersion {
		parent.own = c.Before.ACL
	}
	parent.lastVersion = c.After.ACLVersion
	r.parents[c.Path] = parent
}

func replayEntry(entry Entry, later []Entry) (*replay, error) {
	r := &replay{byPath: map[string]*nodeHistory{}, parents: map[string]parentACL{}}
	for _, run := range append(slices.Clip(entry.earlierRuns), entry) {
		if err := r.addEntry(run); err != nil {
			return nil, err
		}
	}
	for _, next := range slices.Backward(later) {
		r.followEntry(next, entry.ID)
	}
	return r, nil
}

func (r *replay) addEntry(entry Entry) error {
	var lastACL []znode.ACL
	return entry.eachWrite(func(w *write) error {
		for _, c := range w.changes {
			if c.Before != nil && slices.Equal(c.Before.ACL, lastACL) {
				c.Before.ACL = lastACL // most nodes share a few lists
			} else if c.Before != nil {
				lastACL = c.Before.ACL
			}
			if c.Sequential {
				r.unnamed = append(r.unnamed, c)
			} else {
				r.add(w, c)
			}
		}
		return nil
	})
}

// followEntry takes in what a later entry has done to the nodes of the one with that id.
func (r *replay) followEntry(later Entry, id int) {
	// An undo that has been taken back has put back what it replaced, which may be somebody else's change.
	stands := later.UndoneBy == 0 || later.PassedOver
	isUndo := later.Undoes != 0
	// A damaged entry explains only what can be read of it. The rest counts as somebody else's change.
	_ = later.eachWrite(func(w *write) error {
		for _, c := range w.changes {
			n := r.byPath[c.Path]
			switch {
			case n != nil:
				n.follow(w, c, isUndo && stands)
				if !isUndo && stands {
					n.laterEntry = later.ID
				}
			case later.Undoes == id:
				r.followParent(c)
			}
		}
		return nil
	})
}

func (r *replay) add(w *write, c nodeChange) {
	n := r.byPath[c.Path]
	if n == nil {
		n = &nodeHistory{path: c.Path, before: c.Before, unsure: c.Before == nil && w.zxid == 0}
		r.nodes = append(r.nodes, n)
		r.byPath[c.Path] = n
		if w.zxid == 0 {
			n.states = []state{stateBefore(c)} // the write may not have happened
		}
	}
	if n.before != nil && n.before.NoData && !n.valueWritten && c.Before != nil && !c.Before.NoData {
		n.before.Data, n.before.NoData = c.Before.Data, false // an ACL of the command's own let it read
	}
	n.valueWritten = n.valueWritten || c.After == nil || c.After.Hash != nil
	n.deleted = n.deleted || c.After == nil
	n.follow(w, c, false)
}

func stateBefore(c nodeChange) state {
	if c.Before == nil {
		return state{}
	}
	return state{exists: true, zxid: c.Before.Mzxid, aclVersion: c.Before.ACLVersion}
}
