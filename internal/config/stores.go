package config

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"software.sslmate.com/src/go-pkcs12"

	"zksh/internal/bounded"
)

var errWrongPassword = errors.New("wrong password")

// storeFile is a JKS, PKCS12 or PEM file. The format is detected from the content, because keytool has
// written PKCS12 into files named .jks since Java 9.
type storeFile struct {
	role, path string
	// namedBy is the property that holds the path, if one does.
	namedBy property
	// passwordName is the setting or file that gives the password, for error messages.
	password, passwordName string
}

// storeContent is what a store holds. If it has a key, the certificates start with that key's chain.
type storeContent struct {
	key          crypto.PrivateKey
	certificates []*x509.Certificate
	// unreadable has an error for each certificate that Go cannot parse.
	unreadable []error
}

// keyPair joins a key and its chain, which may be in the same file.
func keyPair(chainFile, keyFile storeFile) (*tls.Certificate, error) {
	content, err := keyFile.read(true)
	if err != nil {
		return nil, err
	}
	key, isKey := content.key.(crypto.Signer)
	if !isKey {
		return nil, fmt.Errorf("the %s %s holds no private key", keyFile.role, keyFile.path)
	}
	if chainFile != keyFile {
		if content, err = chainFile.read(false); err != nil {
			return nil, err
		}
	}
	if len(content.unreadable) > 0 {
		return nil, fmt.Errorf("cannot use the %s %s: %w", chainFile.role, chainFile.path, content.unreadable[0])
	}
	public, _ := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	leaf := slices.IndexFunc(content.certificates, func(c *x509.Certificate) bool { return public.Equal(c.PublicKey) })
	if leaf < 0 {
		return nil, fmt.Errorf("the %s %s holds no certificate for the key in %s", chainFile.role, chainFile.path, keyFile.path)
	}
	pair := &tls.Certificate{PrivateKey: key, Leaf: content.certificates[leaf], Certificate: [][]byte{content.certificates[leaf].Raw}}
	for _, issuer := range slices.Delete(content.certificates, leaf, leaf+1) {
		pair.Certificate = append(pair.Certificate, issuer.Raw)
	}
	return pair, nil
}

func (f storeFile) read(wantKey bool) (content storeContent, err error) {
	data, err := bounded.ReadSettings(f.role, f.path)
	if err != nil {
		return content, err
	}
	const jksMagic, derSequence = "\xfe\xed\xfe\xed", "\x30"
	text := decodeText(data)
	switch {
	case bytes.HasPrefix(data, []byte(jksMagic)):
		content, err = readJKS(data, f.password, wantKey)
	case strings.Contains(text, "-----BEGIN "):
		content, err = readPEM(text, f.password, wantKey)
	case bytes.HasPrefix(data, []byte(derSequence)):
		content, err = readPKCS12(data, f.password)
	default:
		err = errors.New("it is not JKS, PKCS12 or PEM")
	}
	switch {
	case errors.Is(err, errWrongPassword) && f.password == "" && f.passwordName != "":
		return content, fmt.Errorf("the %s %s needs a password: set %s", f.role, f.path, f.passwordName)
	case errors.Is(err, errWrongPassword) && f.passwordName != "":
		return content, fmt.Errorf("wrong password for the %s %s (from %s)", f.role, f.path, f.passwordName)
	case errors.Is(err, errWrongPassword):
		return content, fmt.Errorf("the %s %s needs a password: name both in a -client-configuration file", f.role, f.path)
	case err != nil:
		return content, fmt.Errorf("cannot use the %s %s: %w", f.role, f.path, err)
	}
	return content, nil
}

func (c *storeContent) addCertificate(der []byte) {
	if certificate, err := x509.ParseCertificate(der); err != nil {
		c.unreadable = append(c.unreadable, err)
	} else {
		c.certificates = append(c.certificates, certificate)
	}
}

func readPKCS12(data []byte, password string) (storeContent, error) {
	key, leaf, others, err := pkcs12.DecodeChain(data, password)
	switch {
	case err == nil:
		return storeContent{key: key, certificates: append([]*x509.Certificate{leaf}, others...)}, nil
	case password != "" && strings.Contains(err.Error(), "no MAC"):
		return readPKCS12(data, "") // Java ignores the password of a store that has none
	case errors.Is(err, pkcs12.ErrIncorrectPassword), errors.Is(err, pkcs12.ErrDecryption):
		return storeContent{}, errWrongPassword
	case strings.Contains(err.Error(), "private key missing"):
		trusted, err := pkcs12.DecodeTrustStore(data, password)
		if err != nil && strings.Contains(err.Error(), "not marked as trusted") {
			err = errors.New("its certificates are not marked as trusted: add them with keytool -importcert, or use PEM")
		}
		return storeContent{certificates: trusted}, err
	}
	if _, notDER := x509.ParseCertificate(data); notDER == nil {
		return storeContent{}, errors.New("it is a DER certificate: convert it with openssl x509 -inform der")
	}
	return storeContent{}, err
}

func readPEM(text, password string, wantKey bool) (content storeContent, err error) {
	lines := splitLines(text)
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line) // text pasted from YAML is indented
	}
	block, rest := pem.Decode([]byte(strings.Join(lines, "\n")))
	for block != nil && err == nil {
		switch {
		case block.Type == "CERTIFICATE":
			content.addCertificate(block.Bytes)
		case strings.HasSuffix(block.Type, "PRIVATE KEY") && wantKey && content.key == nil:
			content.key, err = parseKey(block, password)
		}
		block, rest = pem.Decode(rest)
	}
	return content, err
}
