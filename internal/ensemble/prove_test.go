package ensemble

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"zksh/internal/znode"
)

// Any three moments of one history are consistent, whatever happens to the node in between.
func TestOneHistoryNeverContradictsItself(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	history := []observation{{}}
	for zxid := int64(1); zxid < 2000; zxid++ {
		o := history[len(history)-1]
		switch step := random.IntN(8); {
		case !o.exists:
			o = observation{exists: true, readable: true, stat: znode.Stat{Czxid: zxid, Mzxid: zxid, Version: math.MaxInt32 - 1}}
		case step == 0:
			o = observation{}
		case step < 3:
			o.stat.Version++
			o.stat.Mzxid = zxid
			o.stat.DataLength = random.Int32N(3)
		case step < 5:
			o.stat.Aversion, o.readable = o.stat.Aversion+1, step == 3
		case step < 7:
			o.stat.Cversion, o.stat.NumChildren = o.stat.Cversion+1, 1-o.stat.NumChildren
		}
		history = append(history, o)
	}
	for range 50_000 {
		first := random.IntN(len(history) - 8)
		second := first + random.IntN(4)
		before := history[first]
		other := history[second]
		after := history[second+random.IntN(4)]
		for _, kind := range []znode.ReadKind{znode.ReadData, znode.ReadACL, znode.ReadStat} {
			for _, o := range []*observation{&before, &other, &after} {
				o.content = map[znode.ReadKind]string{znode.ReadData: fmt.Sprint(o.stat.Mzxid), znode.ReadACL: fmt.Sprint(o.stat.Aversion)}[kind]
			}
			if aspect := contradiction(kind, before, other, after); aspect != "" {
				t.Fatalf("%s: %+v, %+v, %+v", aspect, before, other, after)
			}
		}
	}
}

func TestContradictionsShowOnABusyNode(t *testing.T) {
	at := func(version int32) observation {
		return observation{exists: true, readable: true, stat: znode.Stat{Czxid: 1, Version: version, Mzxid: int64(version), Cversion: version}}
	}
	changed := func(change func(*observation)) observation {
		o := at(6)
		change(&o)
		return o
	}
	for want, other := range map[Aspect]observation{
		"":       at(6),
		Missing:  {},
		Creation: changed(func(o *observation) { o.stat.EphemeralOwner = 7 }),
		Value:    changed(func(o *observation) { o.stat.Version = 4 }),
		Access:   {exists: true},
		Children: changed(func(o *observation) { o.stat.Cversion = 9 }),
	} {
		if got := contradiction(znode.ReadData, at(5), other, at(8)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// ZooKeeper 3.9 hides the stat of a node that we may not read, and 3.4.14 was the first to hide its ACL, or the hashes in it.
func TestReleasesThatHideMoreAreNoDifference(t *testing.T) {
	shown := observation{exists: true, readable: true, stat: znode.Stat{Czxid: 1}}
	for _, kind := range []znode.ReadKind{znode.ReadStat, znode.ReadACL} {
		if aspect := contradiction(kind, shown, observation{exists: true}, shown); aspect != "" {
			t.Errorf("a hidden read of kind %d differs in %s", kind, aspect)
		}
	}
	with := func(id string) observation {
		return observationOf(znode.ReadACL, znode.Node{Stat: shown.stat, ACL: []znode.ACL{{Perms: 1, Scheme: "digest", ID: id}}}, nil)
	}
	for other, want := range map[string]Aspect{"ops:x": "", "dev:x": Access, "ops:b3RoZXI=": Access} {
		if got := contradiction(znode.ReadACL, with("ops:aGFzaA=="), with(other), with("ops:aGFzaA==")); got != want {
			t.Errorf("beside %s: got %q, want %q", other, got, want)
		}
	}
}

func TestMembersThatAreKnownToBeMissing(t *testing.T) {
	follower := Server{Role: Follower}
	for name, test := range map[string]struct {
		survey Survey
		lacks  bool
	}{
		"no leader":              {Survey{Servers: []Server{follower, follower}}, true},
		"the leader has two":     {Survey{Servers: []Server{follower, {Role: Leader, Metrics: Metrics{"learners": 2}}}}, true},
		"the leader has one":     {Survey{Servers: []Server{follower, {Role: Leader, Metrics: Metrics{"learners": 1}}}}, false},
		"the leader keeps quiet": {Survey{Servers: []Server{follower, {Role: Leader}}}, false},
		"only these are wanted":  {Survey{Servers: []Server{follower, follower}, onlyListed: true}, false},
	} {
		if got := test.survey.lacksMembers(); got != test.lacks {
			t.Errorf("%s: %t", name, got)
		}
	}
}
