package session_test

import (
	"strings"
	"testing"

	"zksh/internal/session"
)

func TestAddressesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"zk1":                      "zk1:2181",
		" zk1:2182 , zk2,\tzk1, ":  "zk1:2182,zk2:2181,zk1:2181",
		"zk1,zk1:2181\r\n":         "zk1:2181",
		"[::1],[fe80::1%eth0]:7/a": "[::1]:2181,[fe80::1%eth0]:7/a",
		"zk1:2181/":                "zk1:2181",
		"zk1,zk2/kafka/prod":       "zk1:2181,zk2:2181/kafka/prod",
	} {
		if got, err := session.ParseAddress(text); err != nil || got.String() != want {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestBadAddressesNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                    "no host",
		"/a":                  "no host",
		"::1":                 "brackets",
		"zk1:":                "bad port",
		"zk1:70000":           "bad port",
		"zk1 zk2":             "commas",
		"zk1;zk2":             "commas",
		"zk1:2181;zk2:2181":   "commas",
		"zk1/a//b":            "bad chroot",
		"zk1:2181/a,zk2:2181": "once",
		"zk://zk1:2181":       "without zk://",
	} {
		if _, err := session.ParseAddress(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
