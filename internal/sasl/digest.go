// Package sasl has the two SASL mechanisms that ZooKeeper offers: DIGEST-MD5, and Kerberos by GSSAPI.
package sasl

import (
	"context"
	"crypto/md5"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/charmap"

	"zksh/internal/session"
	"zksh/internal/znode"
)

// digestURI is fixed in ZooKeeper, whatever the server's name.
const digestURI = "zookeeper/zk-sasl-md5"

// Digest logs in with a password by DIGEST-MD5 (RFC 2831).
type Digest struct {
	User, Password string
}

// Name implements session.Mechanism.
func (d Digest) Name() string { return d.User }

// String leaves the password out, so that formatting a configuration cannot leak it.
func (d Digest) String() string { return d.User }

// LogIn implements session.Mechanism.
func (d Digest) LogIn(_ context.Context, host string, exchange func([]byte) ([]byte, error)) error {
	challenge, err := exchange(nil)
	if failure, ok := errors.AsType[*znode.Error](err); ok && failure.Code == znode.AuthFailed {
		err = nil // no password has been sent yet
	}
	if err != nil {
		return err
	}
	offer := directives(challenge)
	if offer["nonce"] == "" {
		return session.Refuse(errors.New("it does not offer SASL DIGEST-MD5: it has no SASL, or wants Kerberos"))
	}
	realm := offer["realm"]
	nonce := offer["nonce"]
	cnonce := rand.Text()
	answer, err := exchange(fmt.Appendf(nil,
		`charset=utf-8,username=%s,realm=%s,nonce=%s,nc=00000001,cnonce="%s",digest-uri="%s",response=%s,qop=auth`,
		quote(d.User), quote(realm), quote(nonce), cnonce, digestURI, d.proof("AUTHENTICATE", realm, nonce, cnonce, digestURI)))
	if err != nil {
		return err
	}
	// A server that lets failed clients stay answers a wrong password with an empty token.
	if subtle.ConstantTimeCompare([]byte(directives(answer)["rspauth"]), []byte(d.proof("", realm, nonce, cnonce, digestURI))) != 1 {
		return session.LoginRefused(d, host)
	}
	return nil
}

// proof shows knowledge of the password. The client's method is AUTHENTICATE; the server's is empty.
func (d Digest) proof(method, realm, nonce, cnonce, uri string) string {
	secret := md5.Sum([]byte(latin1(d.User) + ":" + latin1(realm) + ":" + latin1(d.Password)))
	key := hexDigest(string(secret[:]), nonce, cnonce)
	return hexDigest(key, nonce, "00000001", cnonce, "auth", hexDigest(method, uri))
}

func hexDigest(parts ...string) string {
	return fmt.Sprintf("%x", md5.Sum([]byte(strings.Join(parts, ":"))))
}

// latin1 returns text in ISO 8859-1 if it fits, as the mechanism demands for hashing.
func latin1(text string) string {
	if encoded, err := charmap.ISO8859_1.NewEncoder().String(text); err == nil {
		return encoded
	}
	return text
}

func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}

// directives reads a list such as realm="a",charset=utf-8.
func directives(token []byte) map[string]string {
	directive := regexp.MustCompile(`([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))`)
	escape := regexp.MustCompile(`\\(.)`)
	values := map[string]string{}
	for _, match := range directive.FindAllStringSubmatch(string(token), -1) {
		values[strings.ToLower(match[1])] = escape.ReplaceAllString(match[2], "$1") + match[3]
	}
	return values
}
