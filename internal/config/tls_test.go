package config

import (
	"os"
	"strings"
	"testing"

	"zksh/internal/securetest"
)

func TestKeysAsOpensslWritesThem(t *testing.T) {
	pki := securetest.NewPKI(t)
	const encrypt = "openssl pkcs8 -topk8 -in client.key -passout pass:" + securetest.Password
	pki.Run(encrypt+" -out aes.key", encrypt+" -v1 PBE-SHA1-3DES -out des.key", "openssl ec -in client.key -out ec.key",
		"openssl ec -in client.key -aes128 -out old.key -passout pass:"+securetest.Password,
		"openssl x509 -in ca.pem -outform der -out ca.der", "openssl pkcs12 -export -nokeys -in ca.pem -out bare.p12 -passout pass:")
	pair := func(key, password string) []string {
		return []string{password, "tls-cert", pki.Path("client.pem"), "tls-key", pki.Path(key)}
	}
	load := func(words []string) error {
		config, _, err := resolve(environment{"ZKSH_KEY_PASSWORD": words[0]}, words[1:]...)
		if err == nil && config.TLS.Certificate.Leaf.Subject.CommonName != "ops" {
			t.Errorf("%q gave %v", words, config.TLS.Certificate.Leaf.Subject)
		}
		return err
	}
	for _, key := range []string{"client.key", "ec.key"} {
		check(t, load(pair(key, "")))
	}
	for _, key := range []string{"aes.key", "des.key", "client.p12"} {
		check(t, load(pair(key, securetest.Password)))
		wantError(t, load(pair(key, "wrong-secret")), "wrong password for the key file "+pki.Path(key))
		wantError(t, load(pair(key, "")), "needs a password: set $ZKSH_KEY_PASSWORD")
	}
	wantError(t, load(pair("old.key", securetest.Password)), "openssl pkcs8 -topk8")
	wantError(t, load(pair("ca.key", "")), "holds no certificate for the key in")
	wantError(t, load(pair("client.pem", "")), "holds no private key")
	pki.Write("empty", "")
	for file, want := range map[string]string{"ca.key": "holds no certificate", "ca.der": "DER", "empty": "not JKS, PKCS12 or PEM", "bare.p12": "keytool -importcert", "client.p12": "needs a password"} {
		_, _, err := resolve(nil, "tls-ca", pki.Path(file))
		wantError(t, err, want)
	}

	var bundle string
	for _, part := range []string{"ca.pem", "client.key", "client.pem"} {
		text, err := os.ReadFile(pki.Path(part))
		check(t, err)
		bundle += string(text)
	}
	for _, text := range asSaved(bundle) {
		check(t, load([]string{"", "tls-cert", pki.Write("bundle.pem", text)}))
	}
}

func TestClientConfigurationAsPeopleSaveIt(t *testing.T) {
	pki := securetest.NewPKI(t)
	pki.Write("password", securetest.Password+"\r\n")
	text := strings.ReplaceAll(`zookeeper.client.secure = TRUE
! a comment
zookeeper.ssl.keyStore.location: $DIR/client.p12
zookeeper.ssl.keyStore.passwordPath=$DIR/password
zookeeper.ssl.trustStore.location=$DIR/ca.pem
unrelated=${not.expanded
zookeeper.ssl.hostnameVerification=false
`, "$DIR", pki.Path(""))
	for how, text := range asSaved(text) {
		got := mustResolve(t, environment{"JVMFLAGS": "-Dzookeeper.client.secure=false"}, "client-configuration", pki.Write("client.properties", text)).TLS
		if got == nil || got.Certificate == nil || got.Roots == nil || !got.AnyHostName {
			t.Errorf("%s: %+v", how, got)
		}
	}
}

func TestPropertiesThatWouldWeakenTLSAreNotPassedOver(t *testing.T) {
	read := func(text string) ([]string, error) {
		_, warnings, err := resolve(nil, "client-configuration", securetest.NewDir(t).Write("client.properties", text))
		return warnings, err
	}
	const secure = "zookeeper.client.secure=true\n"
	for text, want := range map[string]string{
		"zookeeper.client.secure=yes":                      "must be true or false",
		secure + "zookeeper.ssl.hostnameVerification=ture": "must be true or false",
		secure + "zookeeper.ssl.enabledProtocols=TLSv1.1":  "TLSv1.2 or TLSv1.3",
	} {
		_, err := read(text)
		wantError(t, err, want)
	}
	for text, want := range map[string]string{
		secure + "zookeeper.ssl.ocsp=true":         "ignores zookeeper.ssl.ocsp",
		"zookeeper.ssl.trustStore.location=ca.pem": "TLS is off",
	} {
		if warnings, err := read(text); err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], want) {
			t.Errorf("%q: %q, %v", text, warnings, err)
		}
	}
}
