package acl

import (
	"context"
	"errors"
	"net"
	"slices"

	"zksh/internal/session"
	"zksh/internal/znode"
)

// Us is who the server takes us for, as far as can be told from here.
type Us struct {
	Credentials []session.Credential
	// Identities are the server's answer to whoami, if it gave one.
	Identities []session.Identity
	// Entry names us in an ACL.
	Entry znode.ACL
}

// Identify asks the server who we are. An old server cannot say, and then our own logins count.
func Identify(ctx context.Context, s *session.Session) (*Us, error) {
	known, err := s.WhoAmI(ctx)
	loggedIn := slices.ContainsFunc(known, func(id session.Identity) bool { return id.Scheme != "ip" })
	if errors.Is(err, znode.Unimplemented) {
		hasDigest := slices.ContainsFunc(s.Credentials(), func(c session.Credential) bool { return c.Scheme == "digest" })
		loggedIn = hasDigest || s.Config().SASL != nil
		err = s.Retry(ctx, "", func(link *session.Link) error {
			address, _, err := net.SplitHostPort(link.LocalAddr().String())
			known = []session.Identity{{Scheme: "ip", User: address}}
			return err
		})
	}
	// The server replaces "auth" with each identity that we have logged in as.
	us := &Us{Credentials: s.Credentials(), Identities: known, Entry: znode.ACL{Scheme: "auth"}}
	if !loggedIn && len(known) > 0 {
		us.Entry = znode.ACL{Scheme: "ip", ID: known[0].User}
	}
	return us, err
}

// Lacks returns those of the permissions that the list is not sure to give us.
func (us *Us) Lacks(list []znode.ACL, perms int32) int32 {
	if perms == 0 {
		return 0
	}
	return perms &^ us.Granted(list)
}
