package datadir

import (
	"errors"
	"fmt"
	"hash/adler32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"zksh/internal/jute"
	"zksh/internal/znode"
)

const pool8, pool16, pool0 = `{"pool":8,"mode":"safe"}`, `{"pool":16,"mode":"safe"}`, `{"pool":0,"mode":"safe"}`

var everything = Query{Path: "/", Recursive: true}

func spell(changes []Change) (lines []string) {
	for _, c := range changes {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(c.Zxid, " ", c.Op, " ", c.Path, " ", c.Cause)))
	}
	return lines
}

func historyOf(t *testing.T, files *Files, path string) (changes []Change) {
	history, err := files.History(t.Context(), path)
	check(t, err)
	for i := range history.Len() {
		change, err := history.Change(t.Context(), i)
		check(t, err)
		changes = append(changes, change)
	}
	return changes
}

func TestEachReleaseTellsTheStory(t *testing.T) {
	t.Parallel()
	for _, fixture := range []string{"story", "story-3.4", "story-3.9"} {
		t.Run(fixture, func(t *testing.T) {
			reader := open(t, filepath.Join("testdata", fixture))
			equal(t, valueAt(t, reader, When{}, "/app/config"), pool0)
			moment, _ := reader.Moment()
			equal(t, moment.Checked, fixture != "story-3.4")
			equal(t, valueAt(t, reader, Before(0xd), "/app/config"), pool16)
			equal(t, valueAt(t, reader, Before(4), "/app/config"), pool8)
			equal(t, valueAt(t, reader, Before(1), "/app"), "Node does not exist: /app")
			equal(t, valueAt(t, reader, After(6), "/app/void"), "Node does not exist: /app/void")
			equal(t, valueAt(t, reader, After(9), "/app/worker"), "host-7")
			sessions, err := reader.Sessions(t.Context())
			check(t, err)
			if len(sessions) != 2 || !slices.Equal(sessions[1].Ephemerals, []string{"/app/worker"}) {
				t.Fatalf("sessions: %+v", sessions)
			}
			life, err := reader.Trace(t.Context(), sessions[1].ID)
			if err != nil || life.Start.Zxid != 7 || life.End.Zxid != 0xa || life.Expired || life.Writes != 1 {
				t.Errorf("life: %+v, %v", life, err)
			}

			equal(t, spell(changesOf(t, reader.Files, Query{Path: "/app", Recursive: true, Since: new(After(4)), Until: new(After(0xe))})), []string{
				"0x5 create /app/a", "0x5 create /app/b", "0x8 create /app/worker", "0x9 setAcl /app/config",
				"0xa delete /app/worker session-end", "0xd set /app/config", "0xe delete /app/a",
			})
			history := historyOf(t, reader.Files, "/app/config")
			equal(t, spell(history), []string{"0x3 create /app/config", "0x4 set /app/config", "0x9 setAcl /app/config", "0xd set /app/config"})
			equal(t, []string{string(history[3].Old), string(history[3].Data)}, []string{pool16, pool0})
			equal(t, history[2].OldACL, znode.OpenACL())
			equal(t, verified(t, filepath.Join("testdata", fixture)), nil)
		})
	}
}

func TestMomentsByTime(t *testing.T) {
	t.Parallel()
	reader := open(t, "testdata/story")
	changes := changesOf(t, reader.Files, Query{Path: "/app/config"})
	at := func(moment time.Time) When { return When{Kind: AtTime, Time: moment} }
	set := changes[1].Time
	equal(t, valueAt(t, reader, at(set), "/app/config"), pool16)
	equal(t, valueAt(t, reader, at(set.Add(-time.Millisecond)), "/app/config"), pool8)
	equal(t, reader.Now(), set.Add(-time.Millisecond))
	equal(t, refused(t, reader, at(set.Add(-time.Hour))), []Zxid{0})
	equal(t, refused(t, reader, at(set.Add(time.Hour))), []Zxid{0x19})
	equal(t, spell(changesOf(t, reader.Files, Query{Path: "/", Recursive: true, Since: new(at(set)), Until: new(at(set))})), []string{"0x4 set /app/config"})
}

func TestAQueryNeedsNoTreeAndAMoveForwardNoSnapshot(t *testing.T) {
	t.Parallel()
	dir := scratch(t, "story")
	reader := open(t, dir)
	if _, err := reader.History(t.Context(), "/app/config"); err != nil || reader.tree != nil {
		t.Fatal("a tree was loaded, or", err)
	}
	equal(t, valueAt(t, reader, After(3), "/app/config"), pool8)
	for _, snapshot := range reader.snapshots {
		check(t, os.Truncate(snapshot.path, 0))
	}
	equal(t, valueAt(t, reader, After(0xd), "/app/config"), pool0)
}

func TestPurgedFiles(t *testing.T) {
	t.Parallel()
	dir := scratch(t, "story")
	early := open(t, dir)
	check(t, errors.Join(os.Remove(dir+"/snapshot.0.gz"), os.Remove(dir+"/log.1")))
	equal(t, refused(t, early, After(3)), []Zxid{0xb})

	late := open(t, dir)
	equal(t, valueAt(t, late, Before(0xc), "/app/config"), pool16)
	equal(t, refused(t, late, After(3)), []Zxid{0xb})
	equal(t, string(changesOf(t, late.Files, Query{Path: "/app/config", Old: true})[0].Old), pool16)

	logOnly := open(t, dir+"/log.c")
	equal(t, refused(t, logOnly, When{}), nil)
	equal(t, changesOf(t, logOnly.Files, Query{Path: "/app/config", Old: true})[0].HasOld, false)
	equal(t, valueAt(t, open(t, dir+"/snapshot.b.gz"), When{}, "/app/config"), pool16)
}

func TestADataDirWithoutASnapshotYet(t *testing.T) {
	t.Parallel()
	dataDir := t.TempDir()
	check(t, os.Mkdir(filepath.Join(dataDir, versionDir), 0o700))
	equal(t, valueAt(t, open(t, dataDir, "testdata/story-3.4"), When{}, "/app/config"), pool0)
}

func TestAFuzzySnapshotIsNeverShownUnasked(t *testing.T) {
	t.Parallel()
	dir := scratch(t, "fuzzy")
	whole := open(t, "testdata/fuzzy")
	snapshot := whole.snapshots[0]
	// Without its first records the history cannot start from the empty tree.
	log := contents(t, dir+"/log.1")
	replace(t, dir+"/log.1", append(log[:headerSize], log[offsetOf(t, whole.Files, snapshot.zxid-3):]...))
	reader := open(t, dir)
	nearest := refused(t, reader, After(snapshot.zxid+1))
	if len(nearest) != 1 || nearest[0] <= snapshot.zxid+5 {
		t.Fatal("nearest:", nearest)
	}
	for _, r := range []*Reader{whole, reader} {
		_, err := r.Move(t.Context(), After(nearest[0]))
		check(t, err)
	}
	want, err := takePicture(t.Context(), whole)
	check(t, err)
	want.compare(t, "the first exact moment", reader)

	alone := open(t, snapshot.path)
	refused(t, alone, When{})
	if moment, err := alone.Move(t.Context(), When{Kind: Fuzzy}); err != nil || !moment.Fuzzy {
		t.Fatal(moment, err)
	}
	if _, err := alone.Save(t.Context(), t.TempDir()); err == nil {
		t.Error("a fuzzy state was saved")
	}
}

func TestUncommittedRecordsAndHoles(t *testing.T) {
	t.Parallel()
	reader := open(t, "testdata/rejoined")
	equal(t, spell(changesOf(t, reader.Files, everything)), []string{"0x100000002 create /sure", "0x100000003 set /sure", "0x200000005 create /after"})
	equal(t, valueAt(t, reader, After(0x100000003), "/sure"), "1")
	sure, _ := reader.Moment()
	for _, when := range []When{After(0x100000004), After(0x200000002), Before(0x200000004), {Kind: AtTime, Time: sure.Time.Add(time.Second)}} {
		equal(t, refused(t, reader, when), []Zxid{0x100000003, 0x200000004})
	}
	if moment, _ := reader.Moment(); moment != sure {
		t.Errorf("a refusal moved the reader to %v", moment)
	}
	equal(t, valueAt(t, reader, When{}, "/missed-2"), "")
	equal(t, verified(t, "testdata/rejoined"), []string{"uncommitted log.100000001", "hole snapshot.200000004"})

	dir := scratch(t, "rejoined")
	replace(t, dir+"/snapshot.200000004", nil) // now nothing can prove or disprove the last records
	reader = open(t, dir)
	equal(t, changesOf(t, reader.Files, Query{Path: "/ghost"})[0].Unconfirmed, true)
	refused(t, reader, After(0x100000004))
}

// renumber gives the records of a log the zxids from first on, as if those before them had not been.
func renumber(t *testing.T, path string, first Zxid) {
	log := contents(t, path)
	for d := jute.Decode(log[headerSize:]); d.Long() != 0; first++ {
		start := headerSize + d.Offset() - 8
		payload := d.Bytes()
		copy(payload[12:], jute.Encoder(nil).Long(int64(first)))
		copy(log[start:], jute.Encoder(nil).Long(int64(adler32.Checksum(payload))))
		d.Take(1)
	}
	replace(t, path, log)
}

func TestAHoleThatTheZxidsHide(t *testing.T) {
	t.Parallel()
	for fixture, firstWrong := range map[string]Zxid{"story": 0x100000001, "story-3.4": 0x100000002} {
		dir := scratch(t, fixture)
		replace(t, dir+"/log.1", contents(t, dir+"/log.1")[:offsetOf(t, open(t, dir).Files, 4)])
		_ = os.Remove(dir + "/snapshot.b.gz") // 3.4 has none
		renumber(t, dir+"/log.c", 0x100000001)
		reader := open(t, dir)
		equal(t, valueAt(t, reader, After(3), "/app/config"), pool8)
		refused(t, reader, After(firstWrong))
		if node, err := reader.Read(t.Context(), znode.ReadData, "/app/config"); err != nil || string(node.Data) != pool8 {
			t.Errorf("after the refusal: %q, %v", node.Data, err)
		}
		equal(t, valueAt(t, reader, When{}, "/app/config"), pool8)
		moment, _ := reader.Moment()
		equal(t, moment.Incomplete, true)
		equal(t, verified(t, dir), []string{"mismatch log.c"})
	}
}

func TestBesideAWritingServer(t *testing.T) {
	t.Parallel()
	dir := scratch(t, "story")
	path := dir + "/log.c"
	log, source := contents(t, path), open(t, "testdata/story").Files
	upTo := func(offset int64) {
		check(t, os.WriteFile(path, append(slices.Clone(log[:offset]), make([]byte, 4096)...), 0o600))
	}
	upTo(offsetOf(t, source, 0xd))
	reader := open(t, dir)
	stream, seen := reader.Changes(Query{Path: "/", Recursive: true, Since: &When{}}), []Zxid(nil)
	follow := func() error {
		check(t, reader.Refresh(t.Context()))
		within, err := stream.Read(t.Context(), func(c *Change) error { seen = append(seen, c.Zxid); return nil })
		equal(t, within.Gaps, nil)
		return err
	}
	check(t, follow())
	upTo(offsetOf(t, source, 0xe) + 20) // half of a record
	check(t, follow())
	equal(t, seen, []Zxid{0xd})
	upTo(offsetOf(t, source, 0xf))
	check(t, follow())
	equal(t, seen, []Zxid{0xd, 0xe})
	equal(t, valueAt(t, reader, When{}, "/app/config"), pool0)

	upTo(offsetOf(t, source, 0xd)) // as when a leader tells it to drop what never committed
	equal(t, follow(), errTakenBack)
	equal(t, valueAt(t, reader, When{}, "/app/config"), pool16)
}

func TestASavedMomentOpensAsItWas(t *testing.T) {
	t.Parallel()
	reader, dir := open(t, "testdata/story"), filepath.Join(t.TempDir(), "new")
	_, err := reader.Move(t.Context(), After(0x17))
	check(t, err)
	_, err = reader.Save(t.Context(), dir)
	check(t, err)
	want, err := takePicture(t.Context(), reader)
	check(t, err)
	saved := open(t, dir)
	want.compare(t, "the saved moment", saved)
	lease, err := saved.Read(t.Context(), znode.ReadStat, "/app/lease")
	if moment, _ := saved.Moment(); err != nil || lease.TTL != time.Hour || !moment.Checked || len(saved.tree.sessions) != 1 {
		t.Errorf("%+v at %+v, %v", lease, moment, err)
	}
	for _, taken := range []string{dir, "testdata/story/inside", "testdata/README.md"} {
		if _, err := reader.Save(t.Context(), taken); err == nil {
			t.Errorf("it wrote to %s", taken)
		}
	}
}

func TestAuditLogsNameOnlyWhatIsCertain(t *testing.T) {
	t.Parallel()
	session := changesOf(t, open(t, "testdata/story").Files, everything)[0].Session
	line := func(user, ip, op, path, result string) string {
		return fmt.Sprintf("2026-12-26 03:12:05,001 INFO audit.Slf4jAuditLogger: session=0x%x\tuser=%s\tip=%s\toperation=%s\tznode=%s\tresult=%s\r\n", session, user, ip, op, path, result)
	}
	set := func(user, ip string) string { return line(user, ip, "setData", "/app/config", "success") }
	for audited, want := range map[string]author{
		set("ann", "192.0.2.1"): {"192.0.2.1", "ann"},
		set("ann", "192.0.2.1") + line("bob", "192.0.2.2", "setData", "/app/config", "failure"): {"192.0.2.1", "ann"},
		set("ann", "192.0.2.1") + set("bob", "192.0.2.1"):                                       {"192.0.2.1", ""},
		set("ann", "192.0.2.1") + set("ann", "192.0.2.2"):                                       {"", "ann"},
		line("ann", "192.0.2.1", "create", "/app", "success"):                                   {"192.0.2.1", ""},
		set("ann\tip=192.0.2.9", "192.0.2.1"):                                                   {},
	} {
		path := filepath.Join(t.TempDir(), "audit")
		replace(t, path, []byte(audited))
		changes := changesOf(t, open(t, path, "testdata/story").Files, Query{Path: "/app/config"})
		if got := (author{changes[1].Client, changes[1].User}); got != want || changes[3].Client != "" {
			t.Errorf("%q gives %+v, and to another session %q", audited, got, changes[3].Client)
		}
	}
}

func TestDigestsThatTheServerGotWrong(t *testing.T) {
	t.Parallel()
	verifier := open(t, "testdata/fuzzy")
	if coverage, err := verifier.Verify(t.Context(), 0); err != nil || len(coverage.Problems) > 0 || coverage.Excused == 0 {
		t.Fatalf("%+v, %v", coverage, err)
	}
	wrong := verifier.excused[0].first
	if moment, err := open(t, "testdata/fuzzy").Move(t.Context(), After(wrong)); err != nil || moment.Zxid != wrong {
		t.Error(moment, err)
	}

	// Where the log ends with such a record, nothing tells it from a real mismatch.
	log := verifier.timeline.runs.of(wrong).log
	if log.zxid != 1 {
		t.Fatal("the fixture needs such a record in its first log")
	}
	cut := filepath.Join(t.TempDir(), "log.1")
	replace(t, cut, contents(t, log.path)[:offsetOf(t, verifier.Files, wrong+1)])
	equal(t, refused(t, open(t, cut), After(wrong)), []Zxid{wrong - 1})
}
