package datadir

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"zksh/internal/sandbox"
	"zksh/internal/testkit/zktest"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

func TestARealServerJudgesSpoiltFolders(t *testing.T) {
	t.Parallel()
	newCourt(t).hear(writeStandaloneFolder(t), 4)
}

// keepsStill stops a server from deleting containers and TTL nodes by itself.
const keepsStill = "-Dznode.container.checkIntervalMs=3600000"

// manyFiles also makes sessions outlast a slow reading of the tree.
var manyFiles = []string{"snapCount=200", "preAllocSize=16", "minSessionTimeout=3600000", "maxSessionTimeout=3600000"}

// original is a folder as a real server left it.
type original struct {
	dir   string
	files *Reader
	// seen is what the server showed its clients.
	seen    pictures
	changes []Change
}

func keepOriginal(t *testing.T, member *sandbox.Member, seen pictures) *original {
	o := &original{dir: filepath.Join(t.TempDir(), versionDir), seen: seen}
	copyFolder(t, filepath.Join(member.DataDir(), versionDir), o.dir)
	o.files = open(t, o.dir)
	o.changes = changesOf(t, o.files.Files, everything)
	if seen.compare(t, o.dir) == 0 {
		t.Fatal("the folder covers nothing that the server showed")
	}
	return o
}

// copyFolder makes the files look old, so that no server seems to be writing them.
func copyFolder(t *testing.T, from, to string) {
	check(t, os.RemoveAll(to))
	check(t, os.CopyFS(to, os.DirFS(from)))
	for _, name := range namesIn(t, to) {
		age(t, filepath.Join(to, name))
	}
}

func namesIn(t *testing.T, dir string) (names []string) {
	entries, err := os.ReadDir(dir)
	check(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func writeStandaloneFolder(t *testing.T, flags ...string) *original {
	member := zktest.Start(t, sandbox.Options{Config: manyFiles, JVMFlags: append(flags, keepsStill)}).Members()[0]
	l := newLoad(t, member.Addr(), zktest.Since(t, "3.5"))
	l.addBallast(200)
	seen := pictures{}
	for range 4 {
		l.round(100)
		seen.add(t, member, l.clients[0])
	}
	waitForSnapshots(t, member)
	member.Stop()
	return keepOriginal(t, member, seen)
}

// treeAt is what the server showed at a zxid. Between those moments it is the replay of the whole folder, which matches them.
func (o *original) treeAt(t *testing.T, zxid Zxid) picture {
	if seen := o.seen[zxid]; seen != nil {
		return seen
	}
	_, err := o.files.Move(t.Context(), After(zxid))
	check(t, err)
	tree, err := takePicture(t.Context(), o.files)
	check(t, err)
	return tree
}

// spoil drops, cuts, renames or flips one file, and says what it did.
func (o *original) spoil(t *testing.T, random *rand.Rand, dir string) (name, what string) {
	names := namesIn(t, dir)
	if random.IntN(2) == 0 { // a server reads mostly these
		names = slices.DeleteFunc(names, func(name string) bool {
			_, zxid, found := parseName(name)
			return found && len(o.files.snapshots) > 1 && zxid <= o.files.snapshots[len(o.files.snapshots)-2].zxid
		})
	}
	name = names[random.IntN(len(names))]
	path := filepath.Join(dir, name)
	data := contents(t, path)
	at := random.IntN(len(strings.TrimRight(string(data), "\x00")))
	_, zxid, hasZxid := parseName(name)
	switch kind := random.IntN(4); {
	case kind == 0:
		replace(t, path, data[:at])
		return name, fmt.Sprint("cut at ", at)
	case kind == 1:
		data[at] ^= 1 << random.IntN(8)
		replace(t, path, data)
		return name, fmt.Sprint("flipped at ", at)
	case kind == 2 && hasZxid:
		shift := []Zxid{-60, -10, -1, 1, 2, 10, 60}[random.IntN(7)]
		if Zxid(zxid.counter())+shift < 0 {
			shift = -shift
		}
		renamed := strings.Replace(name, fmt.Sprintf(".%x", int64(zxid)), fmt.Sprintf(".%x", int64(zxid+shift)), 1)
		check(t, os.Rename(path, filepath.Join(dir, renamed)))
		return name, "renamed to " + renamed
	}
	check(t, os.Remove(path))
	return name, "dropped"
}

// court starts real servers on spoilt folders.
type court struct {
	t      *testing.T
	random *rand.Rand
	// standalone shows the tree. member has no quorum, and shows only whether it accepts the epochs.
	standalone, member *sandbox.Member
	tally              map[string]int
}

func newCourt(t *testing.T) *court {
	c := &court{t: t, random: rand.New(rand.NewPCG(*seed, 0)), tally: map[string]int{}}
	c.standalone = zktest.Start(t, sandbox.Options{JVMFlags: []string{keepsStill, "-Xmx512m"}}).Members()[0]
	c.standalone.Stop()
	return c
}

// serve returns the tree of a server that starts from a copy of a folder.
func (c *court) serve(t *testing.T, dir string, checkEpochs bool) (picture, error) {
	if checkEpochs {
		copyFolder(t, dir, filepath.Join(c.member.DataDir(), versionDir))
		err := c.member.Start(t.Context())
		c.member.Stop()
		if err != nil {
			return nil, err
		}
	}
	copyFolder(t, dir, filepath.Join(c.standalone.DataDir(), versionDir))
	defer c.standalone.Stop()
	if err := c.standalone.Start(t.Context()); err != nil {
		return nil, err
	}
	client := connect(t, c.standalone.Addr())
	defer client.Close()
	return takePicture(t.Context(), client)
}

func (c *court) hear(o *original, cases int) {
	dir := filepath.Join(c.t.TempDir(), versionDir)
	for range cases {
		copyFolder(c.t, o.dir, dir)
		name, what := o.spoil(c.t, c.random, dir)
		c.t.Run(name+" "+what, func(t *testing.T) {
			t.Log(namesIn(t, dir))
			c.judgeVerify(t, o, dir, name)
			c.judgeAnswers(t, o, dir)
		})
	}
}

func (c *court) judgeVerify(t *testing.T, o *original, dir, spoilt string) {
	report := verify(t, dir)
	passes := report.NoStart == nil && len(report.Problems) == 0
	served, failure := c.serve(t, dir, strings.HasSuffix(spoilt, "Epoch"))
	end := o.files.timeline.last()
	whole := failure == nil && served.lacks(o.treeAt(t, end)) == nil
	for _, problem := range report.Problems {
		t.Log(problem.Message)
	}
	c.tally["folders"]++
	switch {
	case report.NoStart != nil && whole:
		t.Log("doubted:", report.NoStart)
		c.tally["verify doubts a server that is whole"]++
	case report.NoStart != nil && failure != nil:
		c.tally["verify foretells a refusal"]++
	case report.NoStart != nil:
		c.tally["verify foretells a wrong tree"]++
	case failure != nil:
		t.Errorf("verify says that a server starts: %v", failure)
	case whole:
		c.tally["verify foretells a whole server"]++
	case spoilt != o.files.logs[len(o.files.logs)-1].name():
		t.Errorf("verify says that a server is whole: %v", served.lacks(o.treeAt(t, end)))
	default:
		// Without the end of the newest log, the files can be those of an earlier moment, which verify names.
		check(t, served.lacks(o.treeAt(t, report.Latest.Zxid)))
		if passes {
			c.tally["the files are whole as of an earlier moment"]++
		} else {
			c.tally["verify names a torn last record"]++
		}
	}
	for _, span := range report.Exact {
		for _, moment := range []Moment{span.First, span.Last} {
			_, err := openNewest(t, dir).Move(t.Context(), After(moment.Zxid))
			check(t, err)
		}
	}
}

// judgeAnswers checks all that would be shown with status 0.
func (c *court) judgeAnswers(t *testing.T, o *original, dir string) {
	moments := []When{{Kind: Latest}, After(o.changes[c.random.IntN(len(o.changes))].Zxid)}
	for _, zxid := range slices.Sorted(maps.Keys(o.seen)) {
		moments = append(moments, After(zxid))
	}
	for _, when := range moments {
		reader := openNewest(t, dir)
		moment, err := reader.Move(t.Context(), when)
		if errors.As(err, new(*NotCovered)) || moment.Incomplete {
			c.tally["moments refused"]++
			continue
		}
		check(t, err)
		got, err := takePicture(t.Context(), reader)
		check(t, err)
		want := o.treeAt(t, moment.Zxid)
		for path, node := range got {
			if !moment.Checked && node.Stat.Pzxid < want[path].Stat.Pzxid {
				node.Stat.Pzxid = want[path].Stat.Pzxid // a known limit: the end of a session does not name its nodes
			}
			if !reflect.DeepEqual(node, want[path]) {
				t.Fatalf("%v: at %v %s is\n%+v, and was\n%+v", when, moment, path, node, want[path])
			}
		}
		c.tally["moments equal"]++
	}

	files := openNewest(t, dir).Files
	within := rangeOf(t, files, nil, nil)
	if len(within.Gaps) > 0 {
		return
	}
	// Before 3.6 the deletes at the end of a session are known only from a snapshot on.
	unknown := func(change Change) bool {
		outside := change.Zxid < within.Logged.First.Zxid || change.Zxid > within.Logged.Last.Zxid
		return outside || change.Cause == SessionEnd && !files.timeline.runs[0].digests
	}
	want := slices.DeleteFunc(slices.Clone(o.changes), unknown)
	got := slices.DeleteFunc(changesOf(t, files, everything), unknown)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the log has no gap, but %d changes for %d", len(got), len(want))
	}
	c.tally["logs equal"]++
}

// lacks returns how a restarted server differs from a tree. Its replay may leave the stats of children otherwise.
func (p picture) lacks(want picture) error {
	essence := func(node znode.Node) string {
		return fmt.Sprintf("%q %v %x %x %q", node.Data, node.ACL, node.Stat.Czxid, node.Stat.Mzxid, node.Children)
	}
	for _, path := range slices.Sorted(maps.Keys(want)) {
		if !zpath.Within(path, zpath.System) && essence(p[path]) != essence(want[path]) {
			return fmt.Errorf("%s is %s, and was %s", path, essence(p[path]), essence(want[path]))
		}
	}
	return nil
}
