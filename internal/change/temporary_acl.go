package change

import (
	"context"
	"slices"

	"zksh/internal/acl"
	"zksh/internal/znode"
)

// withTemporaryEntry adds to a list a temporary entry that gives us perms, and the right to remove it again.
func withTemporaryEntry(list []znode.ACL, us *acl.Us, perms int32) []znode.ACL {
	entry := us.Entry
	entry.Perms = perms | acl.Admin
	return append(slices.Clip(list), entry)
}

// isTemporaryEntry reports whether withTemporaryEntry could have made the entry.
func isTemporaryEntry(entry znode.ACL, us *acl.Us) bool {
	switch {
	case !hasTemporaryPerms(entry), entry.Scheme == "world":
		return false
	case entry.Scheme == "ip":
		return entry.ID == us.Entry.ID
	}
	return us.Granted([]znode.ACL{entry}) == entry.Perms
}

func hasTemporaryPerms(entry znode.ACL) bool {
	return entry.Perms&acl.Admin != 0 && entry.Perms != acl.Admin && entry.Perms&acl.Read == 0
}

// AddsTemporaryEntries reports whether list is the other list and, besides, only what a plan may add while it runs.
func AddsTemporaryEntries(list, other []znode.ACL) bool {
	extra := without(list, other)
	keepsAll := len(without(other, list)) == 0
	addsLasting := slices.ContainsFunc(extra, func(entry znode.ACL) bool { return !hasTemporaryPerms(entry) })
	return keepsAll && len(extra) > 0 && !addsLasting
}

// without returns the entries of a list that other does not have. Order has no meaning in an ACL.
func without(list, other []znode.ACL) []znode.ACL {
	if slices.Equal(list, other) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(list), func(entry znode.ACL) bool { return slices.Contains(other, entry) })
}

// showsMore reports whether list may let somebody read whom other does not. An admin can allow itself to.
func showsMore(list, other []znode.ACL) bool {
	return slices.ContainsFunc(list, func(entry znode.ACL) bool {
		return entry.Perms&(acl.Read|acl.Admin)&^acl.GrantedTo(entry, other) != 0
	})
}

// safeForBoth returns a list under which neither an old value nor a new one has more readers than
// under its own list. It may be empty.
func safeForBoth(old, new []znode.ACL) (safe []znode.ACL) {
	switch {
	case !showsMore(new, old):
		return new
	case !showsMore(old, new):
		return old
	}
	for _, entry := range new {
		if entry.Perms &= acl.GrantedTo(entry, old); entry.Perms != 0 {
			safe = append(safe, entry)
		}
	}
	return safe
}

func (j Job) identify(ctx context.Context) (*acl.Us, error) {
	if !j.Live() {
		return &acl.Us{}, nil
	}
	return acl.Identify(ctx, j.Session)
}
