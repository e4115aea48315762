package discovery

import (
	"slices"
	"strings"
	"testing"
)

func TestExhibitorsList(t *testing.T) {
	got, err := parseList("count=2&server0=zk%2D1.test&server1=%3A%3A1&port=2182\r\n")
	if want := []string{"zk-1.test:2182", "[::1]:2182"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	for body, want := range map[string]string{
		"count=0&port=2181":                    "lists no server",
		"count=2&server0=a&port=2181":          "bad host",
		"count=1&server0=a":                    "bad port",
		"count=2000000000&server0=a&port=2181": "not a list",
		`{"servers":["a"],"port":2181}`:        "not a list",
	} {
		if _, err := parseList(body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
	if _, err := parseList(strings.Repeat(" ", maxList+1)); err == nil || !strings.Contains(err.Error(), "over the limit of 64 KiB") {
		t.Errorf("a long answer: got %v", err)
	}
}

func TestEachListedServerHasAnExhibitorToo(t *testing.T) {
	given, err := ParseExhibitors("zk1.test:8080, https://other.test/list")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, instance := range given.withMembers([]string{"zk1.test:2181", "zk2.test:2181"}) {
		got = append(got, instance.String())
	}
	if want := []string{"http://zk1.test:8080" + listPath, "https://other.test/list", "http://zk2.test:8080" + listPath}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
