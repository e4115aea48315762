package datadir

import (
	"bytes"
	"compress/gzip"
	"errors"
	"hash/adler32"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"zksh/internal/jute"
)

// TestDamageNeverGivesAWrongTree changes a bit, zeroes a part or cuts a file, at random.
func TestDamageNeverGivesAWrongTree(t *testing.T) {
	t.Parallel()
	for _, fixture := range []string{"story", "story-3.4", "story-3.9"} {
		sound, want := open(t, filepath.Join("testdata", fixture)), map[Zxid]picture{}
		for zxid := range sound.timeline.last() + 1 {
			_, err := sound.Move(t.Context(), After(zxid))
			check(t, err)
			want[zxid], err = takePicture(t.Context(), sound)
			check(t, err)
		}
		ends := map[string]int64{}
		for _, log := range sound.logs {
			ends[filepath.Base(log.path)] = log.end
		}
		for _, snapshot := range sound.snapshots {
			ends[filepath.Base(snapshot.path)] = int64(len(contents(t, snapshot.path))) - 10 // gzip's own trailer is checked last
		}
		random, dir := rand.New(rand.NewPCG(*seed, 0)), scratch(t, fixture)
		for name, end := range ends {
			path := filepath.Join(dir, name)
			original := contents(t, path)
			for trial := range 15 {
				data, at := slices.Clone(original), 24+random.Int64N(end-25)
				switch trial % 3 {
				case 0:
					data[at] ^= 1 << random.IntN(8)
				case 1:
					clear(data[at : at+1+random.Int64N(min(end-at-1, 200))])
				default:
					data = data[:at]
				}
				replace(t, path, data)
				reader := open(t, dir)
				for _, zxid := range []Zxid{2, 9, 0xb, 0xd, 0xf} {
					if _, err := reader.Move(t.Context(), After(zxid)); err == nil {
						want[zxid].compare(t, path, reader)
					} else if !errors.As(err, new(*NotCovered)) {
						t.Fatal(err)
					}
				}
				coverage, err := reader.Verify(t.Context(), 0)
				check(t, err)
				named := slices.ContainsFunc(coverage.Problems, func(p Problem) bool { return p.File == path && p.Offset != nil })
				// A cut between two records leaves a sound file.
				if trial%3 != 2 && !named && !bytes.Equal(data, original) && strings.HasPrefix(name, "log") || trial%3 == 2 && !named && strings.HasPrefix(name, "snapshot") {
					t.Errorf("%s, trial %d at %d: %+v", path, trial, at, coverage.Problems)
				}
			}
			replace(t, path, original)
		}
	}
}

func TestWhatFollowsDamageStaysReadable(t *testing.T) {
	t.Parallel()
	dir := scratch(t, "story")
	log, offset := contents(t, dir+"/log.1"), offsetOf(t, open(t, dir).Files, 4)
	copy(log[offset+8:], "\x7f\xff\xff\xff") // the length
	replace(t, dir+"/log.1", log)
	reader := open(t, dir)
	equal(t, spell(changesOf(t, reader.Files, Query{Path: "/app/config"})), []string{"0x3 create /app/config", "0x9 setAcl /app/config", "0xd set /app/config"})
	equal(t, *reader.Problems()[0].Offset, offset)
	equal(t, refused(t, reader, After(8)), []Zxid{3, 0xb})
	equal(t, valueAt(t, reader, When{}, "/app/config"), pool0)
	equal(t, verified(t, dir), []string{"damage log.1", "hole log.1"})
}

func TestForeignFiles(t *testing.T) {
	t.Parallel()
	dir := scratch(t, "story")
	replace(t, dir+"/log.5", contents(t, "testdata/story-3.9/version-2/log.c"))
	replace(t, dir+"/log.6", []byte("not a log at all, but long enough"))
	replace(t, dir+"/snapshot.7", contents(t, dir+"/log.1"))
	replace(t, dir+"/snapshot.8.tmp", nil)
	check(t, os.Rename(dir+"/log.5", dir+"/log.d"))
	equal(t, verified(t, dir), []string{"damage log.6", "damage log.d", "damage snapshot.7"})
	equal(t, valueAt(t, open(t, dir), After(9), "/app/config"), pool16)

	replace(t, dir+"/binary", []byte("\x00\x01"))
	replace(t, dir+"/plain", contents(t, "testdata/rejoined/version-2/snapshot.0"))
	for message, paths := range map[string][]string{
		"one server at a time": {"testdata/story", "testdata/story-3.9"},
		"holds no snapshot":    {t.TempDir()},
		"original name":        {dir + "/plain"},
		"offset 0":             {dir, dir + "/binary"},
		"data directory":       {"testdata/story/audit.log"},
	} {
		if _, err := Open(t.Context(), paths); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%q: %v", paths, err)
		}
	}
	equal(t, verified(t, "testdata/story", "testdata/story/version-2", "testdata/story/version-2/log.1"), nil)
}

func TestADenialNamesTheOwner(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	info, err := os.Stat(dir)
	check(t, err)
	hidden := filepath.Join(dir, versionDir, "log.1")
	err = explainDenial(hidden, &fs.PathError{Op: "open", Path: hidden, Err: fs.ErrPermission})
	if runtime.GOOS != "windows" && !strings.Contains(err.Error(), dir+" belongs to user "+ownerOf(info)) {
		t.Error(err)
	}
}

func TestLengthsCauseNoLargeAllocation(t *testing.T) {
	const claimed = 100 << 20
	header := func(magic string) jute.Encoder { return jute.Encoder(magic).Int(formatVersion).Long(0) }
	for name, data := range map[string][]byte{
		"log.1":             header(logMagic).Long(1).Int(claimed),
		"snapshot.1":        header(snapshotMagic).Int(claimed),
		"snapshot.2":        header(snapshotMagic).Int(0).Int(1).Long(1).Int(claimed).Int(31).Int(claimed),
		"snapshot.3":        header(snapshotMagic).Int(0).Int(0).Text("").Int(claimed),
		"snapshot.4.snappy": jute.Encoder(snappyMagic).Long(0).Int(claimed),
		"snapshot.5.snappy": jute.Encoder(snappyMagic).Long(0).Text("\xff\xff\xff\x7f"),
	} {
		path := filepath.Join(t.TempDir(), name)
		replace(t, path, data)
		if name == "log.1" {
			check(t, os.Truncate(path, 2*claimed)) // padding
			age(t, path)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		equal(t, verified(t, path), []string{"damage " + name})
		runtime.ReadMemStats(&after)
		if after.TotalAlloc-before.TotalAlloc > claimed/10 {
			t.Errorf("%s took %d bytes", name, after.TotalAlloc-before.TotalAlloc)
		}
	}
}

func TestUnpackingHasALimit(t *testing.T) {
	t.Parallel()
	var member bytes.Buffer
	packer := gzip.NewWriter(&member)
	_, err := packer.Write(make([]byte, 1<<20))
	check(t, errors.Join(err, packer.Close()))
	bomb := bytes.Repeat(member.Bytes(), 300)
	unpacked := unpack(bytes.NewReader(bomb), int64(len(bomb)))
	if size, err := io.Copy(io.Discard, unpacked); err != errUnpacksTooFar || size > freeUnpacked+jute.BufferSize {
		t.Errorf("%d bytes, %v", size, err)
	}
}

func addSeeds(f *testing.F, pattern string, add func(data []byte)) {
	paths, err := filepath.Glob("testdata/[rs]*/version-2/" + pattern)
	check(f, err)
	for _, path := range paths {
		add(contents(f, path))
	}
}

func FuzzSnapshot(f *testing.F) {
	addSeeds(f, "snapshot.*", func(data []byte) { f.Add(data) })
	f.Fuzz(func(t *testing.T, data []byte) {
		first := &replay{state: newState()}
		// The nodes before a wrong checksum count too, or the fuzzer would get no further.
		if _, offset, _ := readSnapshot(t.Context(), bytes.NewReader(data), int64(len(data)), first.addSaved); offset < 0 || len(first.nodes) == 0 {
			return
		}
		var written bytes.Buffer
		if first.writeSnapshot(t.Context(), &written) != nil {
			return // a node lacks its ACL
		}
		second := newState()
		if _, _, err := readSnapshot(t.Context(), bytes.NewReader(written.Bytes()), int64(written.Len()), second.addSaved); err != nil || second.digest.sums != first.digest.sums {
			t.Errorf("the tree does not survive being saved: %v", err)
		}
	})
}

func FuzzLog(f *testing.F) {
	addSeeds(f, "log.*", func(data []byte) { f.Add(bytes.TrimRight(data, "\x00")) })
	f.Fuzz(func(t *testing.T, data []byte) {
		// Mend the checksums, so that the changes reach the records.
		data = slices.Clone(data)
		for d := jute.Decode(data[min(headerSize, len(data)):]); d.Long() != 0; d.Take(1) {
			start := headerSize + d.Offset() - 8
			if payload := d.Bytes(); len(payload) > 0 {
				copy(data[start:], jute.Encoder(nil).Long(int64(adler32.Checksum(payload))))
			}
		}
		dir := t.TempDir()
		replace(t, dir+"/log.1", data)
		reader := open(t, dir)
		changes := changesOf(t, reader.Files, Query{Path: "/", Recursive: true, Old: true})
		if !slices.IsSortedFunc(changes, func(a, b Change) int { return int(a.Zxid - b.Zxid) }) {
			t.Error("the changes are out of order")
		}
		_, err := reader.Verify(t.Context(), 0)
		check(t, err)
		if _, err := reader.Move(t.Context(), When{}); err == nil {
			_, err = takePicture(t.Context(), reader)
			check(t, err)
		}
	})
}
