package acl

import (
	"encoding/base64"
	"errors"
	"flag"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"zksh/internal/session"
	"zksh/internal/znode"
)

func TestMain(m *testing.M) {
	// Defaults only: the command line is parsed later.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "1000")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// opsDigest is the id that a server gives ops:tulip.
const opsDigest = "ops:JfkFfkCxesWjk8z/dD7AXxhjrYQ="

func mustParse(t *testing.T, text string) []znode.ACL {
	t.Helper()
	list, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return list
}

func TestParseSplitsAtTheFirstAndLastColon(t *testing.T) {
	got := mustParse(t, "digest:"+opsDigest+":awr, auth::cc ,ip:2001:db8::/32:d")
	want := []znode.ACL{
		{Scheme: "digest", ID: opsDigest, Perms: 1 | 2 | 16},
		{Scheme: "auth", Perms: 4},
		{Scheme: "ip", ID: "2001:db8::/32", Perms: 8},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestParseRefusesTheWholeList(t *testing.T) {
	for text, want := range map[string]string{
		"":                    "empty entry",
		"world:anyone:r,":     "empty entry",
		"world:anyone:r,typo": "typo does not have the form scheme:id:perm",
		"world:anyone":        "world:anyone does not have the form",
		":anyone:r":           "does not have the form",
		"world:anyone:":       "letters cdrwa",
		"world:anyone:rxa":    "letters cdrwa",
		"world:anyone:R":      "letters cdrwa",
		"auth:ops:tulip":      "the auth entry",
	} {
		if list, err := Parse(text); list != nil || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "tulip") {
			t.Errorf("Parse(%q) = %v, %v; want %q", text, list, err, want)
		}
	}
}

func TestCommasInAnX509Name(t *testing.T) {
	for _, name := range []string{"CN=svc,OU=team,O=org", `CN=svc,O=Acme\, Inc.,C=US`, `O=Acme\\,1.2.840.113549.1.9.1=#1603`, "CN=job:r,OU=a:b"} {
		got := mustParse(t, "ip:::1:r,x509:"+name+":cdrwa,world:anyone:r")
		if len(got) != 3 || got[1] != (znode.ACL{Scheme: "x509", ID: name, Perms: All}) {
			t.Errorf("%s: %v", name, got)
		}
	}
	for _, text := range []string{"x509:CN=svc,OU=team,world:anyone:r", "x509:CN=svc,digest:" + opsDigest + ":r", "sasl:a,OU=b:r", "x509:CN=svc:r,OU=team", "x509:CN=svc, OU=team:r"} {
		if list, err := Parse(text); err == nil {
			t.Errorf("%s gave %v", text, list)
		}
	}
}

func TestDigestsOfEveryAlgorithm(t *testing.T) {
	us := Us{Credentials: []session.Credential{{Scheme: "digest", Secret: "ops:tulip"}}}
	for _, algorithm := range []string{"md5", "sha1", "sha224", "sha256", "sha384", "sha512", "sha512-224", "sha512-256", "sha3-224", "sha3-256", "sha3-384", "sha3-512"} {
		openssl := exec.Command("openssl", "dgst", "-binary", "-"+algorithm)
		openssl.Stdin = strings.NewReader("ops:tulip")
		sum, err := openssl.Output()
		if err != nil {
			t.Fatal(err)
		}
		text := "digest:ops:" + base64.StdEncoding.EncodeToString(sum) + ":r"
		if list := mustParse(t, text); HasPlainPassword(list[0]) || Redact(text) != text || us.Granted(list) != Read {
			t.Errorf("a %s digest is not recognized", algorithm)
		}
	}
}

func TestFormatParsesBack(t *testing.T) {
	entry := rapid.Custom(func(t *rapid.T) znode.ACL {
		return znode.ACL{
			Scheme: rapid.StringMatching(`[a-z0-9]+`).Draw(t, "scheme"),
			ID:     rapid.StringMatching(`[^,]*`).Draw(t, "id"),
			Perms:  rapid.Int32Range(1, All).Draw(t, "perms"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(entry, 1, 5).Draw(t, "list")
		if got, err := Parse(Format(want)); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add("world:anyone:r, digest:" + opsDigest + ":cdrwa,auth:ops:tulip:a")
	f.Fuzz(func(t *testing.T, text string) {
		redacted := Redact(text)
		list, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(Format(list)); err != nil || !slices.Equal(again, list) {
			t.Fatalf("%v came back as %v, %v", list, again, err)
		}
		samePerms := func(a, b znode.ACL) bool { return a.Scheme == b.Scheme && a.Perms == b.Perms }
		if kept, err := Parse(redacted); err != nil || !slices.EqualFunc(kept, list, samePerms) {
			t.Fatalf("%q was redacted to %q", text, redacted)
		}
	})
}

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		"auth:ops:tulip:cdrwa":                   "auth:ops:cdrwa",
		"world:anyone:rx, auth:ops:tu:lip:r":     "world:anyone:rx, auth:ops:r",
		"digest:ops:tulip:r,digest:dev:daisy:rw": "digest:ops:r,digest:dev:rw",
		"digest:ops:tulip":                       "digest:ops:",
		"auth:ops:tu:lip":                        "auth:ops:",
		"digest:" + opsDigest + ":r":             "digest:" + opsDigest + ":r",
		"auth::rx":                               "auth::rx",
		"auth:ops:cdrwa":                         "auth:ops:cdrwa",
	} {
		if got := Redact(text); got != want {
			t.Errorf("Redact(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestGranted(t *testing.T) {
	us := Us{
		Credentials: []session.Credential{{Scheme: "digest", Secret: "ops:tulip"}},
		Identities:  []session.Identity{{Scheme: "digest", User: "ops"}, {Scheme: "ip", User: "192.0.2.7"}, {Scheme: "sasl", User: "kafka"}},
	}
	for text, want := range map[string]string{
		"world:anyone:r,auth::a":                    "ra",
		"digest:" + opsDigest + ":cd":               "cd",
		"digest:ops:AAAAAAAAAAAAAAAAAAAAAAAAAAA=:a": "",
		"digest:ops:tulip:a":                        "",
		"ip:192.0.2.7:r,ip:192.0.2.70:a":            "r",
		"ip:192.0.2.1/24:w,ip:192.0.3.0/24:a":       "w",
		"sasl:kafka:c,sasl:ops:a,x509:kafka:a":      "c",
	} {
		if got := Letters(us.Granted(mustParse(t, text))); got != want {
			t.Errorf("%s grants %q, want %q", text, got, want)
		}
	}
	super := Us{Identities: []session.Identity{{Scheme: "super"}}}
	if got := Letters(super.Granted(mustParse(t, "sasl:other:r"))); got != "cdrwa" {
		t.Errorf("the superuser has %s", got)
	}
}

func TestHasPlainPassword(t *testing.T) {
	for text, want := range map[string]bool{
		"digest:ops:tulip:r": true, "digest:ops:password:r": true, "digest:" + opsDigest + ":r": false, "ip:::1:r": false,
	} {
		if got := HasPlainPassword(mustParse(t, text)[0]); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func TestAListThatNoRequestHoldsIsRefused(t *testing.T) {
	if _, err := Parse("ip:" + strings.Repeat("1", session.MaxValue) + ":r"); !errors.Is(err, ErrTooLong) {
		t.Errorf("got %v", err)
	}
}
