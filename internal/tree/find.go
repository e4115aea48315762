package tree

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"zksh/internal/acl"
	"zksh/internal/value"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Test is one condition of a search.
type Test struct {
	// needs is how much of a node must be read for it.
	needs  Detail
	passes func(*Node) bool
	// before is set if the test asks for nodes that are older than that moment.
	before time.Time
}

// Search finds the nodes of a scope that pass every test.
type Search struct {
	Scope
	tests []Test
}

// Add adds a test, and has the walk read what the test needs.
func (s *Search) Add(test Test) {
	s.tests = append(s.tests, test)
	s.Detail = max(s.Detail, test.needs)
}

// Matches reports whether a node passes every test. Of an unreadable node only the path can be tested.
func (s *Search) Matches(node *Node) bool {
	known := node.Err == nil && node.Kind != znode.AboveExport
	return !slices.ContainsFunc(s.tests, func(test Test) bool { return test.needs > Names && !known || !test.passes(node) })
}

func statTest(passes func(*znode.Stat) bool) Test {
	return Test{needs: Stats, passes: func(node *Node) bool { return passes(&node.Stat) }}
}

// NameTest matches a node's own name against a pattern.
func NameTest(glob string, ignoreCase bool) (Test, error) {
	fold := func(text string) string { return text }
	if ignoreCase {
		fold = strings.ToLower
	}
	pattern, err := zpath.ParseNamePattern(fold(glob))
	return Test{passes: func(node *Node) bool { return pattern.Matches(fold(zpath.Base(node.Path))) }}, err
}

// MinDepthTest passes the nodes that are at least so many levels below the root.
func MinDepthTest(depth int) Test {
	return Test{passes: func(node *Node) bool { return node.Depth >= depth }}
}

// EphemeralTest passes the nodes that belong to a session, or those that do not.
func EphemeralTest(ephemeral bool) Test {
	return statTest(func(stat *znode.Stat) bool { return (stat.EphemeralOwner != 0) == ephemeral })
}

// OwnerTest passes the nodes of the session with that id.
func OwnerTest(text string) (Test, error) {
	id, err := znode.ParseSessionID(text)
	if err == nil && id == 0 {
		return Test{}, errors.New("0 is no session: it is what stat shows for a persistent node")
	}
	return statTest(func(stat *znode.Stat) bool { return stat.EphemeralOwner == id }), err
}

// KindTest passes the containers, or the TTL nodes.
func KindTest(kind znode.Kind) Test {
	return Test{needs: Stats, passes: func(node *Node) bool { return node.Kind == kind }}
}

// SizeTest compares the length of a node's value with an amount such as 0, +100k or -5.
func SizeTest(amount string) (Test, error) {
	return amountTest(amount, func(stat *znode.Stat) int32 { return stat.DataLength })
}

// ChildrenTest compares the number of a node's children with an amount.
func ChildrenTest(amount string) (Test, error) {
	return amountTest(amount, func(stat *znode.Stat) int32 { return stat.NumChildren })
}

func amountTest(text string, field func(*znode.Stat) int32) (Test, error) {
	number := text
	sign := 0
	if rest, found := strings.CutPrefix(number, "+"); found {
		number, sign = rest, +1
	} else if rest, found := strings.CutPrefix(number, "-"); found {
		number, sign = rest, -1
	}
	amount, ok := value.ParseSize(number)
	if !ok {
		return Test{}, fmt.Errorf("%q is not an amount such as 0, +100k or -5", text)
	}
	return statTest(func(stat *znode.Stat) bool { return cmp.Compare(float64(field(stat)), amount) == sign }), nil
}

// SinceTest passes the nodes that were written, or with created made, at that moment or later.
func SinceTest(moment time.Time, created bool) Test {
	return statTest(func(stat *znode.Stat) bool { return !timeOf(stat, created).Before(moment) })
}

// UntilTest passes the nodes that were last written, or with created made, at that moment or earlier.
func UntilTest(moment time.Time, created bool) Test {
	test := statTest(func(stat *znode.Stat) bool { return !timeOf(stat, created).After(moment) })
	test.before = moment
	return test
}

// ZxidTest passes the nodes that were last written, or with created made, after a transaction, or else those that were not.
func ZxidTest(zxid int64, after, created bool) Test {
	return statTest(func(stat *znode.Stat) bool {
		if created {
			return stat.Czxid > zxid == after
		}
		return stat.Mzxid > zxid == after
	})
}

func timeOf(stat *znode.Stat, created bool) time.Time {
	if created {
		return time.UnixMilli(stat.Ctime)
	}
	return time.UnixMilli(stat.Mtime)
}

// ACLTest passes the nodes whose ACL grants at least what each of the entries does.
// A scheme or an id may be *, and a digest id may be the user alone.
func ACLTest(entries string) (Test, error) {
	wanted, err := acl.Parse(entries)
	return Test{needs: ACLs, passes: func(node *Node) bool {
		return !slices.ContainsFunc(wanted, func(want znode.ACL) bool { return !grants(node.ACL, want) })
	}}, err
}

// grants adds up the entries for one identity, since a list may have several.
func grants(list []znode.ACL, want znode.ACL) bool {
	return slices.ContainsFunc(list, func(entry znode.ACL) bool {
		user, _, _ := strings.Cut(entry.ID, ":")
		sameUser := entry.Scheme == "digest" && user == strings.TrimSuffix(want.ID, ":*")
		if want.Scheme != "*" && want.Scheme != entry.Scheme || want.ID != "*" && want.ID != entry.ID && !sameUser {
			return false
		}
		lacking := want.Perms
		for _, other := range list {
			if other.Scheme == entry.Scheme && other.ID == entry.ID {
				lacking &^= other.Perms
			}
		}
		return lacking == 0
	})
}

// Match is a node that a search has found. Stat is nil if it was not read.
type Match struct {
	Path string
	Stat *znode.Stat
	// Kind and TTL are as in a znode.Node.
	Kind znode.Kind
	TTL  time.Duration
}

// SortKeys are what SortMatches can order by.
var SortKeys = []string{"name", "mtime", "ctime", "size", "children"}

// SortMatches orders by one of SortKeys, the least first. Matches without a stat come before the others.
func SortMatches(matches []Match, key string) {
	unread := &znode.Stat{Mtime: znode.Unknown, Ctime: znode.Unknown, DataLength: znode.Unknown, NumChildren: znode.Unknown}
	slices.SortStableFunc(matches, func(first, second Match) int {
		a, b := cmp.Or(first.Stat, unread), cmp.Or(second.Stat, unread)
		switch key {
		case "mtime":
			return cmp.Or(cmp.Compare(a.Mtime, b.Mtime), cmp.Compare(a.Mzxid, b.Mzxid))
		case "ctime":
			return cmp.Or(cmp.Compare(a.Ctime, b.Ctime), cmp.Compare(a.Czxid, b.Czxid))
		case "size":
			return cmp.Compare(a.DataLength, b.DataLength)
		case "children":
			return cmp.Compare(a.NumChildren, b.NumChildren)
		}
		return strings.Compare(zpath.Base(first.Path), zpath.Base(second.Path))
	})
}

// Cutoff returns the moment before which the search takes a node for old, if that is in the past.
func (s *Search) Cutoff(now time.Time) (moment time.Time, found bool) {
	moment = now
	for _, test := range s.tests {
		if !test.before.IsZero() && test.before.Before(moment) {
			moment, found = test.before, true
		}
	}
	return moment, found
}
