package tree

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"

	"zksh/internal/acl"
	"zksh/internal/session"
)

// identity is who the server takes us for, as far as can be told from here.
type identity struct {
	acl.Holder
	// foothold names us in an ACL.
	foothold session.ACL
}

func (j Job) identify(ctx context.Context) (*identity, error) {
	known, err := j.Session.WhoAmI(ctx)
	loggedIn := slices.ContainsFunc(known, func(id session.Identity) bool { return id.Scheme != "ip" })
	if errors.Is(err, session.Unimplemented) {
		loggedIn = j.Session.Config().SASL != nil || slices.ContainsFunc(j.Session.Credentials(), func(c session.Credential) bool { return c.Scheme == "digest" })
		err = j.Session.Retry(ctx, "", func(link *session.Link) error {
			address, _, err := net.SplitHostPort(link.LocalAddr().String())
			known = []session.Identity{{Scheme: "ip", User: address}}
			return err
		})
	}
	// The server replaces "auth" with each identity that we have logged in as.
	us := &identity{acl.Holder{Credentials: j.Session.Credentials(), Identities: known}, session.ACL{Scheme: "auth"}}
	if !loggedIn && len(known) > 0 {
		us.foothold = session.ACL{Scheme: "ip", ID: known[0].User}
	}
	return us, err
}

// lacks returns those of the permissions that the list is not sure to give us.
func (us *identity) lacks(list []session.ACL, perms int32) int32 {
	if perms == 0 {
		return 0
	}
	return perms &^ us.Granted(list)
}

// withFoothold adds to a list a temporary entry that gives us perms, and the right to remove it again.
func (us *identity) withFoothold(list []session.ACL, perms int32) []session.ACL {
	entry := us.foothold
	entry.Perms = perms | acl.Admin
	return append(slices.Clip(list), entry)
}

// isFoothold reports whether withFoothold could have made the entry.
func (us *identity) isFoothold(entry session.ACL) bool {
	ours := entry.Scheme == "ip" && entry.ID == us.foothold.ID || entry.Scheme != "ip" && entry.Scheme != "world" && us.Granted([]session.ACL{entry}) == entry.Perms
	return ours && entry.Perms&acl.Admin != 0 && entry.Perms != acl.Admin && entry.Perms&acl.Read == 0
}

// looksMasked reports whether the entry is a digest as the server shows it to those who are not admins.
func looksMasked(entry session.ACL) bool {
	return entry.Scheme == "digest" && strings.HasSuffix(entry.ID, ":x")
}

// without returns the entries of a list that other does not have. Order has no meaning in an ACL.
func without(list, other []session.ACL) []session.ACL {
	if slices.Equal(list, other) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(list), func(entry session.ACL) bool { return slices.Contains(other, entry) })
}

// masked returns a list as the server shows it to those who are not admins.
func masked(list []session.ACL) []session.ACL {
	list = slices.Clone(list)
	for i, entry := range list {
		if user, _, found := strings.Cut(entry.ID, ":"); found && entry.Scheme == "digest" {
			list[i].ID = user + ":x"
		}
	}
	return list
}

func sameACL(a, b []session.ACL) bool { return len(without(a, b)) == 0 && len(without(b, a)) == 0 }
