package datadir

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sort"
)

// History lists the changes of one node without their values, which Change reads two at a time.
type History struct {
	Path string
	// Range is the whole history, with its gaps.
	Range   Range
	files   *Files
	entries []historyEntry
}

type historyEntry struct {
	zxid        Zxid
	unconfirmed bool
	// old is the index of the entry that wrote the value before, or -1.
	old int
	// whole is kept for the few changes that their records do not tell.
	whole *Change
}

// History reads all logs for the changes of one node.
func (f *Files) History(ctx context.Context, path string) (h *History, err error) {
	h = &History{files: f, Path: path}
	stream := f.Changes(Query{Path: path, Old: true, onlySavedOld: true})
	stream.users = nil
	written := -1 // the last entry with a value
	h.Range, err = stream.Read(ctx, func(c *Change) error {
		entry := historyEntry{zxid: c.Zxid, unconfirmed: c.Unconfirmed, old: -1}
		if c.Op == SetACL || c.oldIsSaved {
			entry.whole = new(*c)
			entry.whole.Data = bytes.Clone(c.Data)
		} else if c.HasOld {
			entry.old = written
		}
		if c.Op.HasData() {
			written = len(h.entries)
		}
		h.entries = append(h.entries, entry)
		return nil
	})
	return h, err
}

// Len returns the number of changes.
func (h *History) Len() int { return len(h.entries) }

// Zxid returns the transaction of a change.
func (h *History) Zxid(i int) Zxid { return h.entries[i].zxid }

// Applied counts the changes that have taken effect at a zxid.
func (h *History) Applied(zxid Zxid) int {
	return sort.Search(len(h.entries), func(i int) bool { return h.entries[i].zxid > zxid })
}

// GapSince returns a problem that may hide a change between the last listed one and a zxid, or nil.
func (h *History) GapSince(zxid Zxid) *Problem {
	var last Zxid
	if applied := h.Applied(zxid); applied > 0 {
		last = h.Zxid(applied - 1)
	}
	return h.GapBetween(last, zxid)
}

// GapBetween returns a problem that may hide a change after one zxid and up to another, or nil.
func (h *History) GapBetween(after, until Zxid) *Problem {
	for _, gap := range h.Range.Gaps {
		if gap.Kind != Unconfirmed && gap.between(after+1, until) {
			return &gap
		}
	}
	return nil
}

// Change reads a change with its value and the one before.
func (h *History) Change(ctx context.Context, i int) (Change, error) {
	entry := h.entries[i]
	if entry.whole != nil {
		return *entry.whole, nil
	}
	c, err := h.logged(ctx, i)
	c.Unconfirmed = entry.unconfirmed
	if err != nil || entry.old < 0 {
		return c, err
	}
	before, err := h.logged(ctx, entry.old)
	c.Old, c.HasOld = before.Data, true
	return c, err
}

// logged reads a change from its record. One transaction can change a node several times.
func (h *History) logged(ctx context.Context, i int) (Change, error) {
	zxid := h.Zxid(i)
	h.files.mu.Lock()
	defer h.files.mu.Unlock()
	r, err := h.files.timeline.runs.record(ctx, zxid)
	if r == nil {
		return Change{}, cmp.Or(err, errOvertaken)
	}
	steps := slices.DeleteFunc(r.steps, func(st step) bool { return string(st.path) != h.Path })
	if r.unlisted {
		steps = []step{{op: Delete, path: []byte(h.Path)}}
	}
	nth := i - h.Applied(zxid-1)
	if nth >= len(steps) {
		return Change{}, errTakenBack
	}
	return changeOf(r, &steps[nth]), nil
}
