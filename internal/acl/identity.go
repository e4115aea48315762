package acl

import (
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"encoding/base64"
	"net/netip"
	"slices"
	"strings"

	"zksh/internal/session"
)

// Holder is what is known of whom the server takes us for.
type Holder struct {
	Credentials []session.Credential
	// Identities are the server's answer to whoami, if it gave one.
	Identities []session.Identity
}

// Granted returns the permissions that the list is known to give the holder.
func (h Holder) Granted(list []session.ACL) (perms int32) {
	if slices.ContainsFunc(h.Identities, func(id session.Identity) bool { return id.Scheme == "super" }) {
		return All
	}
	for _, entry := range list {
		if h.matches(entry) {
			perms |= entry.Perms
		}
	}
	return perms
}

func (h Holder) matches(entry session.ACL) bool {
	switch entry.Scheme {
	case "world":
		return entry.ID == "anyone"
	case "auth":
		return true // the server puts our identities in its place, or refuses the list
	case "digest":
		// whoami gives the user alone, which says nothing of the password.
		return slices.ContainsFunc(h.Credentials, func(c session.Credential) bool {
			return c.Scheme == "digest" && slices.Contains(digestIDs(c.Secret), entry.ID)
		})
	}
	return slices.ContainsFunc(h.Identities, func(id session.Identity) bool {
		return id.Scheme == entry.Scheme && (id.User == entry.ID || id.Scheme == "ip" && inNetwork(id.User, entry.ID))
	})
}

// digestIDs returns the ids that user:password has under the hashes that servers are usually set to.
func digestIDs(secret string) []string {
	user, _, _ := strings.Cut(secret, ":")
	one, two, three := sha1.Sum([]byte(secret)), sha256.Sum256([]byte(secret)), sha3.Sum256([]byte(secret))
	var ids []string
	for _, sum := range [][]byte{one[:], two[:], three[:]} {
		ids = append(ids, user+":"+base64.StdEncoding.EncodeToString(sum))
	}
	return ids
}

func inNetwork(address, network string) bool {
	addr, badAddress := netip.ParseAddr(address)
	prefix, badNetwork := netip.ParsePrefix(network)
	return badAddress == nil && badNetwork == nil && prefix.Contains(addr)
}

// HasPlainPassword reports whether a digest entry holds something other than a hash after its user.
// A server accepts such an entry, and nobody can ever match it.
func HasPlainPassword(entry session.ACL) bool {
	_, hash, found := strings.Cut(entry.ID, ":")
	return entry.Scheme == "digest" && found && !isHash(hash)
}

func isHash(text string) bool {
	sum, err := base64.StdEncoding.DecodeString(text)
	return err == nil && (len(sum) == sha1.Size || len(sum) == sha256.Size || len(sum) == sha512.Size)
}

// Objection returns why a server would refuse the entry, or "" if it is not plain to see.
func Objection(entry session.ACL) string {
	switch entry.Scheme {
	case "world":
		if entry.ID != "anyone" {
			return "The only id of the scheme world is anyone."
		}
	case "auth":
		return "The scheme auth stands for our identities, so addauth must come first."
	case "digest":
		if strings.Count(entry.ID, ":") != 1 {
			return "A digest entry is digest:USER:HASH:PERMS."
		}
	case "ip":
		address, _, _ := strings.Cut(entry.ID, "/")
		if _, err := netip.ParseAddr(address); err != nil {
			return "An ip entry holds an address or a network, as in ip:192.0.2.0/24:r."
		}
	default:
		return "The server may not know the scheme " + entry.Scheme + "."
	}
	return ""
}
