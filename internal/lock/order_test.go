package lock

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"zksh/internal/znode"
)

const (
	uuid = "_c_0b6f4c0e-51d2-4a6b-9c1d-2f3a4b5c6d7e-"
	hex  = "0b6f4c0e51d24a6b9c1d2f3a4b5c6d7e"
)

func TestRecognise(t *testing.T) {
	for name, want := range map[string]entry{
		uuid + "lock-0000000007":            {Form: mutex, sequence: 7},
		uuid + "lock--000000007":            {Form: mutex, sequence: -7},
		uuid + "__WRIT__-2147483648":        {Form: writer, sequence: -2147483648},
		"_c_" + hex + "-lock-0000000001":    {Form: Form{GoZookeeper, Mutex}, sequence: 1},
		"guid-lock-0000000002":              {Form: Form{Generic, Mutex}, sequence: 2},
		hex + "__rlock__0000000003":         {Form: kazooRead, sequence: 3},
		"x-72057594037927936-0000000004":    {Form: Form{WriteLock, Mutex}, sequence: 4},
		"x--72057594037927936--2147483647":  {Form: Form{WriteLock, Mutex}, sequence: -2147483647},
		"LOCK-EXCLUSIVE-0000000005":         {Form: Form{Hive, Write}, sequence: 5},
		"my-LOCK-SHARED-0000000005":         {},
		uuid + "lock-7":                     {},
		uuid + "lock-9999999999":            {},
		uuid + "lock-+000000007":            {},
		"x-ray-0000000004":                  {},
		"worker-0000000001":                 {},
		uuid + "lock-0000000007.unfinished": {},
	} {
		want.name = name
		if recognise(name) != want {
			t.Errorf("got %+v, want %+v", recognise(name), want)
		}
	}
}

func FuzzRecognise(f *testing.F) {
	f.Add(uuid+"lock-0000000007", "x--1--000000001")
	f.Add(".keep", "__WRIT____READ__0000000001")
	f.Add("LOCK-SEMI_SHARED-0000000001", "\x12\x03nn1\x20\x01")
	f.Fuzz(func(t *testing.T, a, b string) {
		hadoopMember([]byte(b)) // must not panic
		children := recogniseAll([]string{a, b})
		for _, family := range familiesOf(children) {
			sorted := sortEntries(family, children)
			if !slices.Contains(sorted.holders(), true) && len(sorted.blockingStrays()) == 0 {
				t.Errorf("%+v waits for nothing", sorted)
			}
		}
	})
}

func TestNegativeNumbersSortAsEachRecipeSortsThem(t *testing.T) {
	for prefix, want := range map[string]string{
		uuid + "lock-":         "-2147483647 -2147483648 0000000001",
		hex + "__lock__":       "-2147483647 -2147483648 0000000001",
		"_c_" + hex + "-lock-": "-2147483648 -2147483647 0000000001",
		"x-1-":                 "-2147483648 -2147483647 0000000001",
	} {
		children := recogniseAll([]string{prefix + "0000000001", prefix + "-2147483648", prefix + "-2147483647"})
		var numbers []string
		for _, e := range sortEntries(children[0].Recipe.family(), children) {
			numbers = append(numbers, strings.TrimPrefix(e.name, prefix))
		}
		if got := strings.Join(numbers, " "); got != want {
			t.Errorf("%s: got %s, want %s", prefix, got, want)
		}
	}
}

func TestEveryEphemeralChildIsAContender(t *testing.T) {
	stems := []string{uuid + "lock-", uuid + writeMarker, uuid + latchMarker, "_c_" + hex + "-lock-", hex + "__lock__", hex + "__rlock__",
		"x-1-", "LOCK-SHARED-", "LOCK-EXCLUSIVE-", hiveSemiShared, "n_", "", "host,16020,170"}
	rapid.Check(t, func(t *rapid.T) {
		l, nodes := listing{folder: folder{path: "/l"}}, nodeSet{}
		l.names = rapid.SliceOfDistinct(rapid.SampledFrom([]string{"0", "leader", hadoopLockName}), rapid.ID).Draw(t, "names")
		for _, number := range rapid.SliceOfNDistinct(rapid.IntRange(0, 12), 1, 6, rapid.ID).Draw(t, "numbers") {
			l.names = append(l.names, fmt.Sprintf("%s%010d", rapid.SampledFrom(stems).Draw(t, "stem"), number))
		}
		for _, name := range l.names {
			nodes["/l/"+name] = node{Stat: znode.Stat{EphemeralOwner: 1}}
		}
		if q := newQueue(l, nodes, time.Time{}); len(q.Contenders) != len(l.names) || len(q.Holders()) == 0 {
			t.Fatalf("%q gives %+v", l.names, q)
		}
	})
}

// What locks shows as a holder is what lock takes for one, and no writer holds beside anybody.
func TestHoldersAreThoseWithoutAPredecessor(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		forms := rapid.SampledFrom([][]Form{{mutex}, {reader, writer}, {kazooRead, kazooMutex}}).Draw(t, "family")
		names := rapid.SliceOfDistinct(rapid.SampledFrom([]string{".keep", "0", "00000000055", "notes"}), rapid.ID).Draw(t, "strays")
		for _, number := range rapid.SliceOfDistinct(rapid.IntRange(0, 12), rapid.ID).Draw(t, "numbers") {
			names = append(names, fmt.Sprintf("%s%010d", rapid.SampledFrom(forms).Draw(t, "form").newPrefix(), number))
		}
		sorted := sortEntries(forms[0].Recipe, recogniseAll(names))
		var holding []Kind
		for i, holds := range sorted.holders() {
			if _, blocked := sorted.predecessor(i); holds != (!blocked && !sorted[i].stray()) {
				t.Fatalf("%s: holder %v, blocked %v", sorted[i].name, holds, blocked)
			}
			if holds {
				holding = append(holding, sorted[i].Kind)
			}
		}
		if len(holding) > 1 && slices.ContainsFunc(holding, func(kind Kind) bool { return kind != Read }) {
			t.Fatalf("%v hold together", holding)
		}
	})
}

// The model is a follower that tells its leader every half tick whom it has heard from,
// and is cut off just after it has passed on a commit. Requests may be delayed on their way to it.
func TestTheLeaseNeverOutlastsTheLeadersView(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const timeout = 24_000
		halfTick := rapid.IntRange(50, timeout/4).Draw(t, "half tick")
		firstPing, firstReport := rapid.IntRange(0, timeout/3).Draw(t, "ping"), rapid.IntRange(0, halfTick).Draw(t, "report")
		at := func(millis int) time.Time { return time.UnixMilli(int64(millis)) }

		l := lease{timeout: timeout * time.Millisecond, renewedAt: at(0)}
		var packets []int
		cut, ping := 0, firstPing
		for _, pause := range rapid.SliceOfN(rapid.IntRange(1, timeout), 1, 8).Draw(t, "pauses") {
			sent := cut + pause
			cut = sent + rapid.IntRange(0, timeout/2).Draw(t, "delay")
			for ; ping < cut; ping += timeout / 3 {
				if ping < sent { // a later one arrives with the request
					packets = append(packets, ping)
				}
			}
			packets = append(packets, cut)
			l.confirm(commit{at(sent), at(cut)})
		}
		touched := 0
		for report := firstReport; report <= cut; report += halfTick {
			if slices.ContainsFunc(packets, func(sent int) bool { return report-halfTick < sent && sent <= report }) {
				touched = report
			}
		}
		if expiry := at(touched + timeout); l.expiry().After(expiry) || !l.end().Add(l.grace()).Before(expiry) {
			t.Fatalf("the lease runs to %d, the session to %d", l.expiry().UnixMilli(), expiry.UnixMilli())
		}
	})
}

func TestASteadyLeaseOutlastsHalfATimeout(t *testing.T) {
	l, now := lease{timeout: 30 * time.Second}, time.Unix(1000, 0)
	for range 3 {
		l.confirm(commit{now, now})
		now = l.due()
	}
	if left := l.end().Sub(now); left != 15*time.Second {
		t.Errorf("at the next renewal %v are left", left)
	}
}
