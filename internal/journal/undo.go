package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"zksh/internal/acl"
	"zksh/internal/change"
	"zksh/internal/tree"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// ErrBusy is for an entry whose command, or whose undo, is still running in another process.
var ErrBusy = errors.New("it is still running, or is being undone, in another zksh")

// Undo is what it takes to bring an entry's nodes back. Its paths include the chroot. Making one writes nothing.
type Undo struct {
	Edits []change.Edit
	// Conflicts are the nodes that have changed since. The edits replace those changes too.
	Conflicts []Remark
	// Lost names what cannot be brought back, apart from the ephemerals of other sessions, which Foreign names.
	Lost, Foreign []Remark
	// Ephemerals are our own session's, which are made again after the edits.
	Ephemerals []znode.NewNode

	job     tree.Job
	entry   Entry
	lock    *os.File
	session int64
	// now holds the nodes that exist.
	now map[string]*current
	// gained holds the nodes that others have made below those that are to go.
	gained map[string]bool
}

// Remark says something about one node.
type Remark struct{ Path, Text string }

// Prepare compares an entry's nodes with the ensemble. later are the entries after it, latest first.
// The job must have no chroot, and defaultACL goes on missing parents. The caller must close the result.
func Prepare(ctx context.Context, job tree.Job, entry Entry, later []Entry, defaultACL []znode.ACL) (_ *Undo, err error) {
	u := &Undo{job: job, entry: entry, session: job.Session.Status().ID, now: map[string]*current{}, gained: map[string]bool{}}
	if u.lock, err = os.Open(entry.file); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			u.Close()
		}
	}()
	if !tryLock(u.lock) {
		return nil, ErrBusy
	}
	r, err := replayEntry(entry, later)
	if err == nil {
		err = u.findUnnamed(ctx, r)
	}
	if err == nil {
		err = u.read(ctx, r)
	}
	if err != nil {
		return nil, err
	}
	u.Edits = make([]change.Edit, 0, len(r.nodes)+1)
	for _, n := range r.nodes {
		u.compare(n)
	}
	if err = u.replaceHiddenDigests(ctx); err == nil {
		err = u.addChildren(ctx)
	}
	if err == nil {
		err = u.addTemporaryACLs(ctx, r.parents)
	}
	if err == nil {
		err = u.addParents(ctx, defaultACL)
	}
	u.now = nil
	return u, err
}

// Close lets others undo the entry.
func (u *Undo) Close() { u.lock.Close() }

// compare adds the edit that brings one node back, and a conflict if it has changed since.
func (u *Undo) compare(n *nodeHistory) {
	now := u.now[n.path]
	var edit change.Edit
	var needed bool
	switch {
	case n.before == nil:
		edit, needed = u.editForMade(n, now)
	case n.before.Owner != 0 && (now == nil || now.Stat.EphemeralOwner != n.before.Owner):
		u.noteEphemeral(n, now)
	default:
		edit, needed = u.editForReplaced(n, now)
	}
	if !needed {
		return
	}
	edit.Path = n.path
	if now != nil {
		edit.Before = &now.Node
	}
	u.Edits = append(u.Edits, edit)
	if !writes(edit) {
		return
	}
	if why := n.changeSince(now); why != "" {
		u.Conflicts = append(u.Conflicts, Remark{n.path, why})
	}
}

func writes(edit change.Edit) bool {
	return edit.Before == nil || edit.After == nil || edit.NewValue || edit.NewACL
}

// editForMade deletes a node that the command made.
func (u *Undo) editForMade(n *nodeHistory, now *current) (_ change.Edit, needed bool) {
	if now == nil {
		return change.Edit{}, false
	}
	wasThereBefore := now.Stat.Czxid != 0 && now.Stat.Czxid <= u.entry.Ensemble.Zxid
	refusedTheCreate := n.unsure && wasThereBefore
	return change.Edit{Unreadable: now.hash == nil}, !refusedTheCreate
}

// noteEphemeral is for an ephemeral node that is gone.
func (u *Undo) noteEphemeral(n *nodeHistory, now *current) {
	old := n.before
	_, sequential := zpath.Sequence(zpath.Base(n.path))
	switch {
	case old.Owner != u.session || now != nil || old.NoData:
		u.Foreign = append(u.Foreign, Remark{n.path, "it belonged to another session"})
	case sequential:
		// Recreating a sequential lock node would put it ahead of the current holder.
		u.Foreign = append(u.Foreign, Remark{n.path, "its place in a queue has passed on"})
	default:
		u.Ephemerals = append(u.Ephemerals, znode.NewNode{Path: n.path, Data: old.Data, ACL: old.ACL, Ephemeral: true})
	}
}

// editForReplaced brings back a node that the command deleted or wrote to.
func (u *Undo) editForReplaced(n *nodeHistory, now *current) (_ change.Edit, needed bool) {
	old := n.before
	list := old.ACL
	masked := slices.ContainsFunc(list, acl.LooksMasked)
	valueLost := old.NoData && (n.valueWritten || now == nil)
	aclLost := len(list) == 0 && (now == nil || !n.valueWritten)
	switch {
	case valueLost || aclLost:
		u.Lost = append(u.Lost, Remark{n.path, "it could not be read before the command"})
		return change.Edit{}, false
	case masked && now != nil && len(now.ACL) > 0 && !acl.Same(acl.Masked(now.ACL), list):
		u.Lost = append(u.Lost, Remark{n.path, "it has another ACL now, and the server hid the digests in the old one"})
		return change.Edit{}, false
	}
	edit := change.Edit{After: &change.State{Value: old.Data, ACL: list}}
	if n.deleted || now == nil {
		edit.After.Counter, edit.After.Version = old.Counter, old.Version
	}
	if now != nil {
		edit.NewValue = n.valueWritten && !bytes.Equal(now.hash, hashOf(old.Data))
		edit.NewACL = !masked && len(list) > 0 && !acl.Same(now.ACL, list)
	}
	return edit, true
}

// replaceHiddenDigests makes us an admin of each node that comes back without its digests, so that its ACL can be repaired.
func (u *Undo) replaceHiddenDigests(ctx context.Context) (err error) {
	var us *acl.Us
	for _, edit := range u.Edits {
		if edit.Before != nil || !slices.ContainsFunc(edit.After.ACL, acl.LooksMasked) {
			continue
		}
		if us == nil {
			if us, err = acl.Identify(ctx, u.job.Session); err != nil {
				return err
			}
		}
		why := "the server hid the digests in its ACL, " + acl.Format(edit.After.ACL) + ". It comes back without them, and with us as its admin"
		u.Lost = append(u.Lost, Remark{edit.Path, why})
		ours := us.Entry
		ours.Perms = acl.Read | acl.Admin
		edit.After.ACL = append(slices.DeleteFunc(slices.Clone(edit.After.ACL), acl.LooksMasked), ours)
	}
	return nil
}

// changeSince says how a node has changed since the command, or is "".
func (n *nodeHistory) changeSince(now *current) string {
	var stat *znode.Stat
	var hash []byte
	if now != nil {
		stat, hash = &now.Stat, now.hash
	}
	switch {
	case strings.HasPrefix(n.path, zpath.System+"/quota/") && zpath.Base(n.path) == "zookeeper_stats":
		return "" // the server itself keeps it up to date
	case n.laterEntry != 0:
		return fmt.Sprintf("command %d has written to it since", n.laterEntry)
	case now != nil && stat.Czxid == 0 && n.path != zpath.Root && !zpath.Within(n.path, zpath.System):
		return "we may not read it, so it may have changed"
	case !n.interrupted && n.explains(stat, hash):
		return ""
	case now == nil:
		return "it has been deleted since"
	case n.deleted:
		return "it has been made again since"
	}
	return "it has changed since"
}
