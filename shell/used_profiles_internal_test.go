package shell

import (
	"context"
	"errors"
	"net/netip"
	"testing"
)

func TestAServerIsRecognisedUnderAnotherName(t *testing.T) {
	known := map[string]string{"zk1": "127.0.0.1", "zk1.example": "::ffff:127.0.0.1", "127.0.0.1": "127.0.0.1", "zk2": "127.0.0.2"}
	servers := serverMatcher{names: map[string][]string{}, lookup: func(_ context.Context, _, host string) ([]netip.Addr, error) {
		if known[host] == "" {
			return nil, errors.New("no such host")
		}
		return []netip.Addr{netip.MustParseAddr(known[host])}, nil
	}}
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"zk1:1", "ZK1.example:1", true},
		{"zk1:1", "127.0.0.1:01", true},
		{"unknown.example:1", "Unknown.example.:1", true},
		{"zk1:1", "zk1:2", false},
		{"zk1:1", "zk2:1", false},
		{"unknown:1", "other:1", false},
	} {
		if got := servers.same(t.Context(), c.a, c.b); got != c.same {
			t.Errorf("%s and %s: got %v", c.a, c.b, got)
		}
	}
}
