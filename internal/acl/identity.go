package acl

import (
	"crypto"
	_ "crypto/md5" // these register the digestHashes
	_ "crypto/sha1"
	_ "crypto/sha256"
	_ "crypto/sha3"
	_ "crypto/sha512"
	"encoding/base64"
	"net/netip"
	"slices"
	"strings"

	"zksh/internal/session"
	"zksh/internal/znode"
)

// Granted returns the permissions that the list is known to give us.
func (us *Us) Granted(list []znode.ACL) (perms int32) {
	if slices.ContainsFunc(us.Identities, func(id session.Identity) bool { return id.Scheme == "super" }) {
		return All
	}
	for _, entry := range list {
		if us.matches(entry) {
			perms |= entry.Perms
		}
	}
	return perms
}

func (us *Us) matches(entry znode.ACL) bool {
	switch entry.Scheme {
	case "world":
		return entry.ID == "anyone"
	case "auth":
		return true // the server puts our identities in its place, or refuses the list
	case "digest":
		// whoami gives only the user name, so it cannot show that the password is right.
		return slices.ContainsFunc(us.Credentials, func(c session.Credential) bool {
			return c.Scheme == "digest" && slices.Contains(digestIDs(c.Secret), entry.ID)
		})
	}
	return slices.ContainsFunc(us.Identities, func(id session.Identity) bool {
		return id.Scheme == entry.Scheme && (id.User == entry.ID || id.Scheme == "ip" && inNetwork(id.User, entry.ID))
	})
}

// digestHashes are those that a server can be set to with DigestAuthenticationProvider.digestAlg.
var digestHashes = []crypto.Hash{
	crypto.MD5, crypto.SHA1, crypto.SHA224, crypto.SHA256, crypto.SHA384, crypto.SHA512, crypto.SHA512_224, crypto.SHA512_256,
	crypto.SHA3_224, crypto.SHA3_256, crypto.SHA3_384, crypto.SHA3_512,
}

// digestIDs returns the id that user:password has under each hash.
func digestIDs(secret string) []string {
	user, _, _ := strings.Cut(secret, ":")
	var ids []string
	for _, algorithm := range digestHashes {
		hash := algorithm.New()
		hash.Write([]byte(secret))
		ids = append(ids, user+":"+base64.StdEncoding.EncodeToString(hash.Sum(nil)))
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
func HasPlainPassword(entry znode.ACL) bool {
	_, hash, found := strings.Cut(entry.ID, ":")
	return entry.Scheme == "digest" && found && !isHash(hash)
}

func isHash(text string) bool {
	sum, err := base64.StdEncoding.DecodeString(text)
	return err == nil && slices.ContainsFunc(digestHashes, func(hash crypto.Hash) bool { return hash.Size() == len(sum) })
}

// Objection returns why a server would refuse the entry, or "" if there is no obvious reason.
func Objection(entry znode.ACL) string {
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

// LooksMasked reports whether the entry is a digest as the server shows it to those who are not admins.
func LooksMasked(entry znode.ACL) bool {
	return entry.Scheme == "digest" && strings.HasSuffix(entry.ID, ":x")
}

// Masked returns a list as the server shows it to those who are not admins.
func Masked(list []znode.ACL) []znode.ACL {
	list = slices.Clone(list)
	for i, entry := range list {
		if user, _, found := strings.Cut(entry.ID, ":"); found && entry.Scheme == "digest" {
			list[i].ID = user + ":x"
		}
	}
	return list
}

// Same reports whether two lists have the same entries. Their order has no meaning.
func Same(a, b []znode.ACL) bool {
	covers := func(list, other []znode.ACL) bool {
		return !slices.ContainsFunc(other, func(entry znode.ACL) bool { return !slices.Contains(list, entry) })
	}
	return slices.Equal(a, b) || covers(a, b) && covers(b, a)
}
