package datadir

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"zksh/internal/jute"
	"zksh/internal/znode"
)

func bothKindsOfServer(t *testing.T, test func(*testing.T, *forge)) {
	t.Run("with digests", func(t *testing.T) { test(t, newForge(t, true)) })
	t.Run("without", func(t *testing.T) { test(t, newForge(t, false)) })
}

func statOf(t *testing.T, reader *Reader, path string) znode.Node {
	t.Helper()
	node, err := reader.Read(t.Context(), znode.ReadStat, path)
	check(t, err)
	return node
}

func rangeOf(t *testing.T, files *Files, since, until *When) Range {
	t.Helper()
	within, err := files.Range(t.Context(), since, until)
	check(t, err)
	return within
}

func seconds(n int) *When {
	return &When{Kind: AtTime, Time: forgeStart.Add(time.Duration(n) * time.Second)}
}

// agree requires that a move gives every logged moment that Verify covers, and no other.
func agree(t *testing.T, dir string) (covered int) {
	t.Helper()
	report := verify(t, dir)
	for _, r := range open(t, dir).timeline.runs {
		for zxid := r.first; zxid <= r.last; zxid++ {
			promised := slices.ContainsFunc(report.Exact, func(s Span) bool { return s.First.Zxid <= zxid && zxid <= s.Last.Zxid })
			_, err := openNewest(t, dir).Move(t.Context(), After(zxid))
			if promised != (err == nil) {
				t.Errorf("Verify covers %+v, and %v gives %v", report.Exact, zxid, err)
			}
			if promised {
				covered++
			}
		}
	}
	return covered
}

func TestARangeIsRefusedOnlyIfTheLogsHoldNoneOfIt(t *testing.T) {
	t.Parallel()
	f := newForge(t, true)
	f.checkpoint()
	f.create("/a", "")
	f.checkpoint()
	for range 3 {
		f.set("/a", "") // 0x2 to 0x4, each in that second
	}
	f.remove("snapshot.0", "log.1")
	files := openNewest(t, f.dir).Files
	for _, c := range []struct {
		since, until *When
		want         string
	}{
		{seconds(3), seconds(300), "0x3 later"},
		{seconds(0), seconds(2), "0x0 earlier"},
		{seconds(5), nil, "outside"},
		{nil, seconds(1), "outside"},
		{new(After(4)), nil, "0x5"},
		{new(After(5)), nil, "outside"},
		{nil, new(Before(2)), "outside"},
		{seconds(4), seconds(3), "reversed"},
		{new(After(3)), new(After(2)), "reversed"},
		{new(After(3)), seconds(2), "reversed"},
	} {
		within := rangeOf(t, files, c.since, c.until)
		got := within.First.String()
		switch {
		case within.Reversed():
			got = "reversed"
		case within.OutsideLogs():
			got = "outside"
		case within.StartsEarlier:
			got += " earlier"
		case within.EndsLater:
			got += " later"
		}
		if got != c.want {
			t.Errorf("from %v to %v: %s, not %s", c.since, c.until, got, c.want)
		}
	}
}

func TestARecordThatIsStampedAheadIsNamed(t *testing.T) {
	t.Parallel()
	f := newForge(t, true)
	f.create("/a", "first")
	f.tree.time += 7_200_000
	f.set("/a", "ahead")
	f.tree.time -= 7_200_000
	f.set("/a", "hidden")
	reader := openNewest(t, f.dir)
	moment, err := reader.Move(t.Context(), *seconds(10))
	check(t, err)
	contains(t, moment.ClockFault, "0x2 (", "0x3 (")
	contains(t, rangeOf(t, reader.Files, nil, seconds(10)).Cautions, moment.ClockFault)
	equal(t, rangeOf(t, reader.Files, nil, seconds(2)).Cautions, nil)
}

func TestAStandaloneServerThatBecameAnEnsemble(t *testing.T) {
	t.Parallel()
	for _, oldNodeStays := range []bool{true, false} {
		f := newForge(t, false)
		f.create("/old", "")
		f.elect()
		first := f.create("/new", "")
		f.set("/new", "0")
		if !oldNodeStays {
			f.record(typeDelete, jute.Encoder(nil).Text("/old"))
		}
		f.checkpoint()
		f.set("/new", "1")
		f.remove("log.1")
		reader := openNewest(t, f.dir)
		equal(t, valueAt(t, reader, When{}, "/old") == "", oldNodeStays)
		refused(t, reader, After(first))
		equal(t, verified(t, f.dir), nil)
	}

	fresh := newForge(t, false)
	fresh.elect()
	first := fresh.create("/new", "0")
	fresh.set("/new", "1")
	fresh.checkpoint()
	equal(t, valueAt(t, openNewest(t, fresh.dir), After(first), "/new"), "0")
}

func TestALocalSessionsUpgradeProvesNothing(t *testing.T) {
	t.Parallel()
	leader := newForge(t, true)
	others := newForge(t, true)
	for _, f := range []*forge{leader, others} {
		f.elect()
		f.checkpoint()
		f.create("/config", "committed")
	}
	leader.set("/config", "never")
	leader.session++
	leader.connect()
	leader.createEphemeral("/lock")
	leader.set("/config", "never again")
	others.elect()
	others.create("/later", "")
	others.dir = leader.dir
	others.checkpoint()
	equal(t, spell(changesOf(t, open(t, leader.dir).Files, everything)), []string{"0x100000001 create /config"})
}

func TestHalfOfATransaction(t *testing.T) {
	t.Parallel()
	f := newForge(t, false)
	f.create("/a", "old")
	f.create("/b", "old")
	before := *f.tree.nodes["/b"]
	whole := f.record(typeMulti, jute.Encoder(nil).Int(2).Int(typeSetData).Bytes(f.setBody("/a", "new")).Int(typeSetData).Bytes(f.setBody("/b", "new")))
	*f.tree.nodes["/b"] = before
	snapshot := f.snapshot(whole)

	alone := openNewest(t, snapshot)
	refused(t, alone, When{})
	equal(t, valueAt(t, alone, When{Kind: Fuzzy}, "/b"), "old")

	log := contents(t, f.log)
	replace(t, f.log, append(log[:headerSize], log[offsetOf(t, open(t, f.dir).Files, whole):]...))
	equal(t, valueAt(t, openNewest(t, f.dir), When{}, "/b"), "new")
	contains(t, verify(t, f.dir).NoStart, "not those of 0x3")
}

func TestASavedMomentWithoutDigestsIsExact(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "saved")
	_, err := openNewest(t, "testdata/story-3.4").Save(t.Context(), dir)
	check(t, err)
	equal(t, valueAt(t, openNewest(t, dir), When{}, "/app/config"), pool0)
	equal(t, verify(t, dir).NoStart, nil)
}

func TestASnapshotThatBridgesAMissingRecord(t *testing.T) {
	t.Parallel()
	for _, holdsIt := range []bool{true, false} {
		f := newForge(t, true)
		f.create("/a", "0")
		name := f.create("/b", "0")
		if !holdsIt {
			f.snapshot(name)
		}
		f.set("/a", "1")
		if holdsIt {
			f.snapshot(name)
		}
		f.roll()
		f.set("/b", "1")
		f.remove("log.1")
		report := verify(t, f.dir)
		equal(t, report.NoStart == nil && len(report.Problems) == 0, holdsIt)
		if holdsIt {
			equal(t, latest(t, f.dir), Moment{Zxid: 4, Time: timeAt(f.tree.time), Checked: true})
			equal(t, valueAt(t, openNewest(t, f.dir), When{}, "/a"), "1")
		} else {
			refused(t, openNewest(t, f.dir), After(4))
		}
	}
}

func TestASnapshotThatIsExactAfterItsName(t *testing.T) {
	t.Parallel()
	f := newForge(t, true)
	name := f.create("/a", "0")
	exact := f.set("/a", "1")
	snapshot := f.snapshot(name)
	equal(t, verify(t, snapshot).Exact[0].First.Zxid, exact)
	equal(t, valueAt(t, openNewest(t, snapshot), After(exact), "/a"), "1")
	equal(t, refused(t, openNewest(t, snapshot), After(name)), []Zxid{exact})
}

func TestAFollowerWithAnotherPzxid(t *testing.T) {
	t.Parallel()
	f := newForge(t, false)
	f.elect()
	f.create("/parent", "")
	f.create("/parent/child", "")
	f.create("/config", "")
	parent := f.leader.nodes["/parent"]
	parent.pzxid--
	f.leader.digest.renew([]byte("/parent"), parent)
	f.checkpoint()
	f.digests = true // the upgrade
	for round := range 3 {
		f.elect()
		f.connect()
		f.set("/parent", fmt.Sprint(round))
		f.checkpoint()
		f.set("/config", fmt.Sprint(round))
	}
	equal(t, agree(t, f.dir), 12)
	equal(t, verified(t, f.dir), nil)
	moment := latest(t, f.dir)
	if moment.Zxid != f.tree.zxid || moment.Incomplete || moment.Checked || !moment.ForeignDigests {
		t.Errorf("%#v", moment)
	}

	// A missing log is still noticed.
	f.roll()
	f.set("/config", "lost")
	lost := filepath.Base(f.log)
	f.elect()
	f.connect()
	f.remove(lost)
	equal(t, latest(t, f.dir).Incomplete, true)
	contains(t, rangeOf(t, open(t, f.dir).Files, nil, nil).Gaps, "the tree changed")
	agree(t, f.dir)
}

func TestCharsets(t *testing.T) {
	t.Parallel()
	for encoded, known := range map[string]bool{"/caf\xe9\x80": true, "/caf\xe9?": true, "/caf??": true, "/caf\xa8\xa6\xa2\xe3": false} {
		f := newForge(t, true)
		f.encode = func([]byte) []byte { return []byte(encoded) }
		f.checkpoint()
		f.create("/café€", "0")
		f.create("/plain", "")
		f.checkpoint()
		f.set("/café€", "1")
		f.set("/plain", "1")
		equal(t, agree(t, f.dir), 4)
		equal(t, verified(t, f.dir), nil)
		moment := latest(t, f.dir)
		if moment.Zxid != 4 || moment.Incomplete || moment.Checked != known {
			t.Errorf("%q: %#v", encoded, moment)
		}
	}
}

func TestDamageThatTheServerHasRecoveredFrom(t *testing.T) {
	t.Parallel()
	bothKindsOfServer(t, func(t *testing.T, f *forge) {
		f.checkpoint()
		f.create("/a", "0")
		torn := append(contents(t, f.log), jute.Encoder(nil).Long(7).Int(50).Long(1)...)
		replace(t, f.log, append(torn, make([]byte, 100)...))
		equal(t, latest(t, f.dir).Incomplete, true)
		equal(t, verify(t, f.dir).NoStart, nil)

		f.elect()
		f.set("/a", "1")
		half := f.checkpoint()
		replace(t, half, contents(t, half)[:100])
		f.set("/a", "2")
		if moment := latest(t, f.dir); moment.Incomplete || moment.Zxid != f.tree.zxid {
			t.Errorf("%#v", moment)
		}
		within := rangeOf(t, openNewest(t, f.dir).Files, nil, nil)
		equal(t, within.Gaps, nil)
		contains(t, within.Cautions, "incomplete")
		equal(t, verified(t, f.dir), []string{"damage log.1", "damage snapshot.100000001"})
		equal(t, verify(t, f.dir).NoStart, nil)
	})
}

func TestACutLogBeforeAnElection(t *testing.T) {
	t.Parallel()
	bothKindsOfServer(t, func(t *testing.T, f *forge) {
		f.checkpoint()
		f.create("/a", "0")
		f.set("/a", "lost")
		replace(t, f.log, contents(t, f.log)[:len(contents(t, f.log))-9])
		f.elect()
		f.create("/b", "")
		equal(t, latest(t, f.dir).Incomplete, true)
		agree(t, f.dir)
	})
}

func TestTheLatestMomentReadsOnlyTheNewestFiles(t *testing.T) {
	t.Parallel()
	bothKindsOfServer(t, func(t *testing.T, f *forge) {
		f.create("/a", "")
		for i := range 30 {
			f.checkpoint()
			f.set("/a", fmt.Sprint(i))
		}
		reader := openNewest(t, f.dir)
		equal(t, valueAt(t, reader, When{}, "/a"), "29")
		if read := len(reader.logs) + len(reader.snapshots); read > 5 || f.digests && read > 2 {
			t.Errorf("it read %d files", read)
		}
		equal(t, valueAt(t, reader, After(2), "/a"), "0")
		equal(t, openBelow(t, f.dir), nil)
	})
}

// openBelow lists the files of a directory that this process has open. Only Linux tells.
func openBelow(t *testing.T, dir string) (paths []string) {
	links, err := filepath.Glob("/proc/self/fd/*")
	check(t, err)
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, dir) {
			paths = append(paths, target)
		}
	}
	return paths
}

func TestFollowingThroughPurges(t *testing.T) {
	t.Parallel()
	bothKindsOfServer(t, func(t *testing.T, f *forge) {
		f.create("/a", "0")
		reader := openNewest(t, f.dir)
		stream := reader.Changes(Query{Path: "/a", Old: true})
		var seen []string
		for i := range 4 {
			check(t, reader.Refresh(t.Context()))
			within, err := stream.Read(t.Context(), func(c *Change) error {
				seen = append(seen, string(c.Old)+">"+string(c.Data))
				return nil
			})
			check(t, err)
			equal(t, within.Gaps, nil)
			old, err := filepath.Glob(f.path("*"))
			check(t, err)
			f.checkpoint()
			f.set("/a", fmt.Sprint(i+1))
			for _, path := range old {
				check(t, os.Remove(path))
			}
			equal(t, openBelow(t, f.dir), nil)
		}
		equal(t, seen, []string{">0", "0>1", "1>2", "2>3"})
	})
}

func TestAHistoryHoldsNoValues(t *testing.T) {
	const writes, size = 60, 50_000
	f := newForge(t, true)
	f.create("/a", "saved")
	f.checkpoint()
	f.remove("log.1")
	for i := range writes {
		f.roll()
		f.set("/a", strings.Repeat(fmt.Sprint(i%10), size))
	}
	first := f.setBody("/a", "first")
	f.record(typeMulti, jute.Encoder(nil).Int(2).Int(typeSetData).Bytes(first).Int(typeSetData).Bytes(jute.Encoder(nil).Text("/a").Text("second").Int(writes+2)))
	files := open(t, f.dir).Files
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	history, err := files.History(t.Context(), "/a")
	check(t, err)
	if grown := heap() - before; grown > writes*size/3 {
		t.Errorf("%d changes hold %d bytes", history.Len(), grown)
	}
	want := changesOf(t, files, Query{Path: "/a", Old: true})
	for i, got := range historyOf(t, files, "/a") {
		if !got.HasOld || !bytes.Equal(got.Old, want[i].Old) || !bytes.Equal(got.Data, want[i].Data) {
			t.Errorf("change %d is from %.10q to %.10q", i, got.Old, got.Data)
		}
	}
	equal(t, history.Len(), writes+2)
}

func TestAValueThatWasReadOutlivesAMove(t *testing.T) {
	t.Parallel()
	f := newForge(t, true)
	f.create("/a", "value 01")
	first := f.set("/a", "value 02")
	f.set("/a", "value 03")
	f.set("/a", "value 04")
	reader := openNewest(t, f.dir)
	equal(t, valueAt(t, reader, After(first), "/a"), "value 02")
	held, err := reader.Read(t.Context(), znode.ReadData, "/a")
	check(t, err)
	equal(t, valueAt(t, reader, When{}, "/a"), "value 04")
	equal(t, string(held.Data), "value 02")
}

func TestSavingKeepsEpochs(t *testing.T) {
	t.Parallel()
	dir := scratch(t, "rejoined")
	replace(t, dir+"/acceptedEpoch", []byte("5"))
	replace(t, dir+"/currentEpoch", []byte("4"))
	saved := filepath.Join(t.TempDir(), "saved")
	_, err := openNewest(t, dir).Save(t.Context(), saved)
	check(t, err)
	equal(t, string(contents(t, saved+"/version-2/acceptedEpoch")), "5")
	equal(t, string(contents(t, saved+"/version-2/currentEpoch")), "4")
}

func TestACounterThatWraps(t *testing.T) {
	t.Parallel()
	f := newForge(t, false)
	f.create("/queue", "")
	f.tree.nodes["/queue"].counter = math.MaxInt32
	f.checkpoint()
	f.remove("log.1")
	last := f.create("/queue/a", "")
	reader := openNewest(t, f.dir)
	equal(t, Zxid(statOf(t, reader, "/queue").Stat.Pzxid), last)
	equal(t, reader.tree.nodes["/queue"].counter, math.MinInt32)
}

func TestTheEphemeralsOfServer255(t *testing.T) {
	t.Parallel()
	f := newForge(t, false)
	f.session = ttlOwner | 0x12340001
	f.connect()
	f.createEphemeral("/saved")
	f.checkpoint()
	f.remove("log.1")
	last := f.createEphemeral("/logged")
	f.tree.time += 60_000
	f.record(typeCloseSession, nil)
	reader := openNewest(t, f.dir)
	equal(t, valueAt(t, reader, When{}, "/saved"), "Node does not exist: /saved")
	equal(t, valueAt(t, reader, After(last), "/saved"), "")
	for _, path := range []string{"/saved", "/logged"} {
		if node := statOf(t, reader, path); node.Kind != znode.Plain || node.Stat.EphemeralOwner != f.session {
			t.Errorf("%s is %+v", path, node)
		}
	}
	equal(t, len(changesOf(t, reader.Files, everything)), 3)
}

func TestWhyAServerWouldNotStart(t *testing.T) {
	t.Parallel()
	write := func(name, text string) func(*forge) {
		return func(f *forge) { replace(f.t, f.path(name), []byte(text)) }
	}
	rename := func(from, to string) func(*forge) {
		return func(f *forge) { check(f.t, os.Rename(f.path(from), f.path(to))) }
	}
	for want, spoil := range map[string]func(*forge){
		"<nil>":                      write("currentEpoch", "1\r\n"),
		"epoch 0 is older":           write("currentEpoch", "0"),
		"it is empty":                write("currentEpoch", ""),
		"is not a number":            write("acceptedEpoch", "1 "),
		"is less than the current":   write("currentEpoch", "2"),
		"stops at an empty log":      write("log.100000009", ""),
		"stops at the damage":        write("log.100000003.bak", "what an operator set aside"),
		"would have to be snapshot.": rename("snapshot.100000002", "snapshot.100000002.gz"),
		"3 nodes instead of 5":       rename("snapshot.100000002", "snapshot.100000004"),
		"there is no tree":           func(f *forge) { f.remove("snapshot.100000000", "snapshot.100000002", "log.100000001") },
		"do not give that tree": func(f *forge) {
			f.remove("snapshot.100000002", "log.100000001")
		},
		"stops at the damage at offset 16": func(f *forge) {
			log := contents(f.t, f.path("log.100000001"))
			log[headerSize+9] = 0x40 // the first record's length; the snapshot holds that record
			replace(f.t, f.path("log.100000001"), log)
		},
		"compressed log": func(f *forge) {
			replace(f.t, f.log+".gz", gzipped(f.t, contents(f.t, f.log)))
		},
		"0x100000006 of session 0x100000000000001 has 25": func(f *forge) { f.set("/a", strings.Repeat("x", 2_500_000)) },
	} {
		t.Run(want, func(t *testing.T) {
			bothKindsOfServer(t, func(t *testing.T, f *forge) {
				f.elect()
				f.checkpoint()
				f.create("/a", "")
				f.create("/b", "")
				f.checkpoint()
				for _, path := range []string{"/c", "/d", "/e"} {
					f.create(path, "")
				}
				spoil(f)
				contains(t, verify(t, f.dir).NoStart, want)
				agree(t, f.dir)
				if moment, err := openNewest(t, f.dir).Move(t.Context(), When{}); err == nil && !moment.Incomplete {
					equal(t, valueAt(t, openNewest(t, f.dir), When{}, "/c"), "")
				}
			})
		})
	}
}

func TestAnEphemeralWithoutItsSession(t *testing.T) {
	t.Parallel()
	f := newForge(t, true)
	f.createEphemeral("/lock")
	f.checkpoint()
	f.remove("log.1")
	equal(t, verified(t, f.dir), []string{"orphan snapshot.1"})
	trace, err := openNewest(t, f.dir).Trace(t.Context(), f.session)
	if err != nil || !trace.Orphaned || !slices.Equal(trace.Held, []string{"/lock"}) {
		t.Errorf("%+v, %v", trace, err)
	}
}

func TestUncheckedReplaysPastDamage(t *testing.T) {
	t.Parallel()
	f := newForge(t, true)
	f.checkpoint()
	f.create("/a", "0")
	f.set("/a", "spoilt")
	f.create("/b", "after")
	replace(t, f.log, bytes.Replace(contents(t, f.log), []byte("spoilt"), []byte("SPOILT"), 1))
	reader := openNewest(t, f.dir)
	_, err := reader.Move(t.Context(), After(3))
	contains(t, err, "wrong checksum")
	if _, err := reader.Save(t.Context(), t.TempDir()); !errors.Is(err, ErrIncomplete) {
		t.Error(err)
	}

	reader = openNewest(t, f.dir)
	reader.Unchecked = true
	equal(t, valueAt(t, reader, When{}, "/b"), "after")
	moment, _ := reader.Moment()
	equal(t, moment, Moment{Zxid: 3, Time: timeAt(f.tree.time), Unchecked: true})
	equal(t, valueAt(t, reader, After(3), "/a"), "0")
}

func TestSessionsOfARange(t *testing.T) {
	t.Parallel()
	f := newForge(t, true)
	as := func(session int64) *forge {
		f.session = session
		return f
	}
	as(1).connect()
	as(2).connect()
	f.checkpoint()
	f.remove("log.1")
	as(3).connect()
	as(3).record(typeCloseSession, nil)
	since := as(4).connect()
	as(4).create("/a", "")
	until := as(4).record(typeError, jute.Encoder(nil).Int(-101))
	as(4).set("/a", "later")
	as(4).record(typeCloseSession, nil)
	as(5).connect()
	f.roll()
	as(2).record(typeCloseSession, nil)
	f.remove(filepath.Base(f.log))
	f.checkpoint()

	files := openNewest(t, f.dir).Files
	lives, err := files.Lives(t.Context(), rangeOf(t, files, new(After(since)), new(After(until))))
	check(t, err)
	var got []string
	for _, life := range lives {
		got = append(got, fmt.Sprint(life.ID, life.Start != nil, life.End != nil, life.GoneBy != 0, life.Writes, life.Refused))
	}
	equal(t, got, []string{"1 false false false 0 0", "2 false false true 0 0", "4 true true false 1 1"})
}
