package journal

import (
	"slices"

	"zksh/internal/acl"
)

type reasonKind int

const (
	unreadable reasonKind = iota
	foreignEphemeral
	hiddenDigests
	lostRace
	noRoom
	reasonKinds
)

// Reason is why a change cannot be taken back in full.
type Reason struct {
	kind reasonKind
	Text string
}

// NoRoom reports whether the journal is full, so that nothing more of the command is saved.
func (r Reason) NoRoom() bool { return r.kind == noRoom }

// whyUnsaved looks at one change. valueKnown means that the entry has the old value already, or made the node.
func whyUnsaved(c nodeChange, where Ensemble, valueKnown bool) (_ Reason, found bool) {
	path := where.ClientPath(c.Path)
	old := c.Before
	switch {
	case old == nil, valueKnown:
	case old.NoData && (c.After == nil || c.After.Hash != nil || len(old.ACL) == 0):
		return Reason{unreadable, path + " cannot be read, so undo cannot bring its old state back."}, true
	case c.After != nil:
	case old.Owner != 0 && old.Owner != where.Session:
		return Reason{foreignEphemeral, path + " belongs to another session, so undo cannot bring it back."}, true
	case slices.ContainsFunc(old.ACL, acl.LooksMasked):
		return Reason{hiddenDigests, "The server hides the digests in the ACL of " + path + ", so undo cannot bring those back."}, true
	}
	return Reason{}, false
}

// makesValueKnown reports whether the write makes the node, or saves its value and leaves that as it is.
func (c nodeChange) makesValueKnown() bool {
	if c.After == nil {
		return false
	}
	return c.Before == nil || !c.Before.NoData && c.After.Hash == nil
}
