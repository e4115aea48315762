package datadir

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"zksh/internal/sandbox"
	"zksh/internal/session"
	"zksh/internal/testkit/zktest"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

var seed = flag.Uint64("seed", 1, "the seed of the loads on real servers")

func TestMain(m *testing.M) { os.Exit(zktest.Main(m)) }

func connect(t testing.TB, hosts string) *session.Session {
	address, err := session.ParseAddress(hosts)
	check(t, err)
	s := session.Open(session.Config{
		Address: address, Timeout: 30 * time.Second, ConnectTimeout: time.Minute,
		Credentials: []session.Credential{{Scheme: "digest", Secret: "ops:secret"}},
	})
	t.Cleanup(func() { s.Close() })
	return s
}

// load writes at random from several sessions. Many of its writes fail, as they are meant to.
type load struct {
	t        *testing.T
	hosts    string
	extended bool // the server has containers and TTL nodes
	rounds   uint64
	clients  []*session.Session
}

func newLoad(t *testing.T, hosts string, extended bool) *load {
	l := &load{t: t, hosts: hosts, extended: extended, clients: make([]*session.Session, 4)}
	for i := range l.clients {
		l.clients[i] = connect(t, hosts)
	}
	return l
}

// addBallast makes snapshots slow enough to be fuzzy.
func (l *load) addBallast(nodes int) {
	for group := range nodes / 100 {
		parent := fmt.Sprintf("/%c-ballast-%d", 'a'+group%4, group)
		steps := []znode.Step{znode.CreateStep(znode.NewNode{Path: parent, ACL: znode.OpenACL()})}
		for i := range 99 {
			steps = append(steps, znode.CreateStep(znode.NewNode{Path: fmt.Sprint(parent, "/", i), Data: make([]byte, 500), ACL: znode.OpenACL()}))
		}
		_, err := l.clients[0].Write(l.t.Context(), steps...)
		check(l.t, err)
	}
}

func (l *load) round(writes int) {
	var clients sync.WaitGroup
	l.rounds++
	for i := range l.clients {
		random := rand.New(rand.NewPCG(*seed, l.rounds<<8|uint64(i)))
		clients.Go(func() {
			for range writes/len(l.clients) + random.IntN(10) {
				l.write(random, i)
			}
		})
	}
	clients.Wait()
}

func (l *load) write(random *rand.Rand, client int) {
	if random.IntN(40) == 0 {
		l.clients[client].Close()
		l.clients[client] = connect(l.t, l.hosts)
	}
	path := ""
	for range 1 + random.IntN(3) {
		path += "/" + []string{"a", "b", "c", "dé"}[random.IntN(4)]
	}
	data := [][]byte{nil, {}, fmt.Append(nil, random.Uint64()), {0xff, byte(random.Uint32())}}[random.IntN(4)]
	list := [][]znode.ACL{
		znode.OpenACL(), {{Perms: 31, Scheme: "auth"}},
		append(znode.OpenACL(), znode.ACL{Perms: 1, Scheme: "ip", ID: fmt.Sprint("192.0.2.", random.IntN(250))}),
	}[random.IntN(3)]
	node := znode.NewNode{Path: path, Data: data, ACL: list}
	var steps []znode.Step
	switch kind := random.IntN(14); {
	case kind < 3:
		steps = append(steps, znode.DeleteStep(path, -1))
	case kind < 5:
		steps = append(steps, znode.SetStep(zpath.Parent(path), data, -1))
	case kind == 5:
		steps = append(steps, znode.SetACLStep(path, list, -1))
	case kind == 6: // whole, or void because of its last step
		child := znode.NewNode{Path: path + "/x", ACL: list}
		steps = append(steps, znode.CreateStep(child), znode.SetStep(child.Path, data, 0), znode.SetStep(path, data, -1),
			znode.DeleteStep(child.Path, 1), znode.CheckStep(zpath.Parent(path), int32(random.IntN(2)*1000-1)))
	case kind == 7:
		steps = append(steps, znode.DeleteStep(path, -1), znode.CreateStep(node))
	default:
		node.Ephemeral = kind == 8 || kind == 9
		node.Sequential = kind == 9
		if kind == 10 && l.extended {
			node.Container = true
		} else if kind == 11 && l.extended {
			node.TTL = time.Duration(1+random.IntN(2000)) * time.Millisecond
		}
		steps = append(steps, znode.CreateStep(node))
	}
	_, _ = l.clients[client].Write(l.t.Context(), steps...)
}

// picture is every node's value, stat, ACL and children.
type picture map[string]znode.Node

func takePicture(ctx context.Context, reader znode.Reader) (picture, error) {
	all := picture{}
	for level := []string{zpath.Root}; len(level) > 0; {
		var reads []znode.Read
		for _, path := range level {
			for _, kind := range []znode.ReadKind{znode.ReadData, znode.ReadNames, znode.ReadACL} {
				reads = append(reads, znode.Read{Kind: kind, Path: path})
			}
		}
		level = nil
		err := reader.ReadEach(ctx, reads, func(i int, found znode.Node, err error) error {
			path := reads[i].Path
			node := all[path]
			switch reads[i].Kind {
			case znode.ReadData:
				node.Data, node.Stat = found.Data, found.Stat
			case znode.ReadACL:
				node.ACL = found.ACL
			default:
				for _, name := range found.Children {
					node.Children = append(node.Children, name)
					// Elections rewrite the membership without a transaction.
					if zpath.Child(path, name) != configPath {
						level = append(level, zpath.Child(path, name))
					}
				}
			}
			all[path] = node
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (want picture) compare(t *testing.T, what string, reader znode.Reader) {
	t.Helper()
	got, err := takePicture(t.Context(), reader)
	check(t, err)
	for _, path := range slices.Sorted(maps.Keys(want)) {
		if !reflect.DeepEqual(got[path], want[path]) {
			t.Fatalf("%s: %s is\n%+v, and should be\n%+v", what, path, got[path], want[path])
		}
	}
}

var zxidLine = regexp.MustCompile(`Zxid: 0x(\w+)`)

func zxidOf(t *testing.T, member *sandbox.Member) Zxid {
	found := zxidLine.FindStringSubmatch(zktest.FourLetter(t, member.Addr(), "srvr"))
	if found == nil {
		return noZxid
	}
	zxid, err := strconv.ParseInt(found[1], 16, 64)
	check(t, err)
	return Zxid(zxid)
}

// pictures holds what servers showed, by zxid.
type pictures map[Zxid]picture

// add reads the member's tree while nothing changes it.
func (p pictures) add(t *testing.T, member *sandbox.Member, client *session.Session) (zxid Zxid) {
	zktest.Eventually(t, "a quiet moment", func() bool {
		// A standalone server shows a zxid before it has applied it.
		zxid = zxidOf(t, member)
		if client.Sync(t.Context(), zpath.Root) != nil {
			return false
		}
		seen, err := takePicture(t.Context(), client)
		if err != nil || zxid != zxidOf(t, member) {
			return false
		}
		p[zxid] = seen
		return true
	})
	return zxid
}

// compare checks the files at each zxid, in random order, and returns how many they cover.
func (p pictures) compare(t *testing.T, dirs ...string) (covered int) {
	t.Helper()
	reader := open(t, dirs...)
	for zxid, want := range p {
		if _, err := reader.Move(t.Context(), After(zxid)); errors.As(err, new(*NotCovered)) {
			t.Log(err)
			continue
		} else {
			check(t, err)
		}
		want.compare(t, fmt.Sprint(dirs, " at ", zxid), reader)
		covered++
	}
	return covered
}

func TestFilesEqualAStandaloneServer(t *testing.T) {
	t.Parallel()
	compareWithStandaloneServers(t, 300, 5)
}

// compareWithStandaloneServers starts with a ballast of so many nodes, and writes for so many rounds.
func compareWithStandaloneServers(t *testing.T, ballast, rounds int) {
	extended, digests := zktest.Since(t, "3.5"), zktest.Since(t, "3.6")
	for name, flags := range map[string][]string{
		"plain":      nil,
		"gzip":       {"-Dzookeeper.snapshot.compression.method=gz", "-Dfile.encoding=UTF-8"},
		"no digests": {"-Dzookeeper.snapshot.compression.method=snappy", "-Dzookeeper.digest.enabled=false", "-Dzookeeper.closeSessionTxn.enabled=false"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			logDir := t.TempDir()
			member := zktest.Start(t, sandbox.Options{
				Config: []string{"snapCount=300", "dataLogDir=" + logDir}, JVMFlags: append(flags, "-Dznode.container.checkIntervalMs=300"),
			}).Members()[0]
			l := newLoad(t, member.Addr(), extended)
			seen := pictures{}
			observer := connect(t, member.Addr())
			l.addBallast(ballast)
			addQuota(t, observer, "/a")
			l.round(10)

			live := open(t, member.DataDir(), logDir)
			followed, stream := 0, live.Changes(Query{Path: zpath.Root, Recursive: true})
			for range rounds {
				var writing sync.WaitGroup
				writing.Go(func() { l.round(300) })
				// A busy server's files must not look damaged.
				if moment, err := openNewest(t, member.DataDir(), logDir).Move(t.Context(), When{}); err != nil || moment.Incomplete {
					t.Errorf("beside the running server: %+v, %v", moment, err)
				}
				writing.Wait()
				zxid := seen.add(t, member, observer)
				check(t, live.Refresh(t.Context()))
				_, err := live.Move(t.Context(), After(zxid))
				check(t, err)
				seen[zxid].compare(t, "moving forward", live)
				_, err = stream.Read(t.Context(), func(*Change) error { followed++; return nil })
				check(t, err)
			}
			if all := changesOf(t, live.Files, Query{Path: zpath.Root, Recursive: true}); followed != len(all) {
				t.Errorf("followed %d of %d changes", followed, len(all))
			}
			waitForSnapshots(t, member, logDir)
			member.Stop()

			if covered := seen.compare(t, member.DataDir(), logDir); covered != len(seen) {
				t.Errorf("the files cover %d of %d moments", covered, len(seen))
			}
			coverage, err := open(t, member.DataDir(), logDir).Verify(t.Context(), 0)
			if err != nil || len(coverage.Problems) > 0 || coverage.Digests != (digests && name != "no digests") || coverage.Snapshots < 4 {
				t.Fatalf("verify: %+v, %v", coverage, err)
			}
			seen.compareWithChanges(t, open(t, member.DataDir(), logDir).Files)
			compareEachSnapshot(t, member.DataDir(), logDir)
		})
	}
}

func waitForSnapshots(t *testing.T, member *sandbox.Member, more ...string) {
	zktest.Eventually(t, "the last snapshot", func() bool {
		snapshots := open(t, append(more, member.DataDir())...).snapshots
		return len(snapshots) == 0 || snapshots[len(snapshots)-1].sound(t.Context())
	})
}

func addQuota(t *testing.T, client *session.Session, path string) {
	dir := "/zookeeper/quota" + path
	for _, node := range []znode.NewNode{{Path: dir}, {Path: dir + "/zookeeper_limits", Data: []byte("count=1000,bytes=-1")}, {Path: dir + "/zookeeper_stats", Data: []byte("count=0,bytes=0")}} {
		node.ACL = znode.OpenACL()
		_, err := client.Create(t.Context(), node)
		check(t, err)
	}
}

// compareWithChanges checks that the changes, with their old values, lead to each picture.
func (p pictures) compareWithChanges(t *testing.T, files *Files) {
	for zxid, want := range p {
		values := map[string][]byte{zpath.Root: {}}
		for _, c := range changesOf(t, files, Query{Path: zpath.Root, Recursive: true, Old: true, Until: new(After(zxid))}) {
			old, exists := values[c.Path]
			if exists == (c.Op == Create) || c.Op != Create && c.Op != SetACL && (!c.HasOld || !reflect.DeepEqual(old, c.Old)) {
				t.Fatalf("%+v comes after the value %q", c, old)
			}
			if c.Op == Delete {
				delete(values, c.Path)
			} else if c.Op != SetACL {
				values[c.Path] = c.Data
			}
		}
		for path := range values {
			if _, exists := want[path]; !exists {
				t.Fatalf("at %v the changes leave %s", zxid, path)
			}
		}
		for path, node := range want {
			if data, exists := values[path]; !zpath.Within(path, zpath.System) && (!exists || !reflect.DeepEqual(data, node.Data)) {
				t.Fatalf("at %v the changes give %s the value %q, not %q", zxid, path, data, node.Data)
			}
		}
	}
}

// compareEachSnapshot opens each snapshot as if the older ones were purged. From the first moment that
// it gives, it must agree with the replay of the whole history.
func compareEachSnapshot(t *testing.T, dataDir, logDir string) {
	whole, fuzzy := open(t, dataDir, logDir), 0
	for _, snapshot := range whole.snapshots {
		alone := open(t, snapshot.path, logDir)
		for _, s := range alone.timeline.segments {
			s.snapshots = slices.DeleteFunc(s.snapshots, func(f *snapshotFile) bool { return f.builtIn != nil })
		}
		coverage, err := alone.Coverage(t.Context())
		if err != nil || len(coverage.Exact) != 1 {
			t.Fatalf("%s covers %+v, %v", snapshot.path, coverage, err)
		}
		first := coverage.Exact[0].First.Zxid
		if first > snapshot.zxid {
			fuzzy++
			if _, err := alone.Move(t.Context(), Before(first)); err == nil {
				t.Errorf("%s gives the moment before %v", snapshot.path, first)
			}
		}
		for _, reader := range []*Reader{whole, alone} {
			_, err := reader.Move(t.Context(), After(first))
			check(t, err)
		}
		if !coverage.Digests {
			for path, n := range alone.tree.nodes {
				if other := whole.tree.nodes[path]; other != nil && n.pzxid < other.pzxid {
					n.pzxid = other.pzxid // a known limit: the end of a session does not name its nodes
				}
			}
		}
		want, err := takePicture(t.Context(), whole)
		check(t, err)
		want.compare(t, fmt.Sprint(snapshot.path, " at ", first), alone)
		if !maps.Equal(whole.tree.sessions, alone.tree.sessions) {
			t.Errorf("%s has at %v the sessions %x, not %x", snapshot.path, first, alone.tree.sessions, whole.tree.sessions)
		}
	}
	t.Logf("%d of %d snapshots were fuzzy", fuzzy, len(whole.snapshots))
}

func TestAServerWithAFullCounterAndAWesternCharset(t *testing.T) {
	t.Parallel()
	member := zktest.Start(t, sandbox.Options{JVMFlags: []string{"-Dfile.encoding=Cp1252"}}).Members()[0]
	member.Stop()
	f := newForge(t, false)
	f.create("/queue", "")
	f.tree.nodes["/queue"].counter = math.MaxInt32 - 1
	f.checkpoint()
	f.remove("log.1")
	copyFolder(t, f.dir, filepath.Join(member.DataDir(), versionDir))
	check(t, member.Start(t.Context()))

	client, seen := connect(t, member.Addr()), pictures{}
	for _, path := range []string{"/queue/a", "/queue/b", "/queue/c", "/café€"} {
		_, err := client.Create(t.Context(), znode.NewNode{Path: path, ACL: znode.OpenACL()})
		check(t, err)
		seen.add(t, member, client)
	}
	member.Stop()
	equal(t, seen.compare(t, member.DataDir()), len(seen))
	equal(t, verified(t, member.DataDir()), nil)
	equal(t, latest(t, member.DataDir()).Checked, zktest.Since(t, "3.6"))
}

// TestRewindingAnEnsemble follows the steps in the manual.
func TestRewindingAnEnsemble(t *testing.T) {
	t.Parallel()
	extended := zktest.Since(t, "3.5")
	ensemble := zktest.Start(t, sandbox.Options{Members: 3, Config: []string{"snapCount=300"}, JVMFlags: []string{"-Dznode.container.checkIntervalMs=3600000"}})
	leader := zktest.Leader(t, ensemble)
	l, seen := newLoad(t, leader.Addr(), extended), pictures{}
	l.round(400)
	good := seen.add(t, leader, l.clients[0])
	l.round(200)
	for _, client := range l.clients {
		client.Close()
	}
	leader.Stop() // so that the files end in a later epoch than the moment
	source := zktest.Leader(t, ensemble)
	later := connect(t, source.Addr())
	_, err := later.Create(t.Context(), znode.NewNode{Path: "/mistake", ACL: znode.OpenACL()})
	check(t, err)
	later.Close()
	end := zxidOf(t, source)

	for _, member := range ensemble.Members() {
		member.Stop()
	}
	reader, rewound := open(t, source.DataDir()), filepath.Join(t.TempDir(), "rewound")
	_, err = reader.Move(t.Context(), After(good))
	check(t, err)
	_, err = reader.Save(t.Context(), rewound)
	check(t, err)
	for _, member := range ensemble.Members() {
		data := filepath.Join(member.DataDir(), versionDir)
		check(t, os.Rename(data, data+".old"))
		check(t, os.CopyFS(data, os.DirFS(filepath.Join(rewound, versionDir))))
		check(t, member.Start(t.Context()))
	}
	check(t, ensemble.AwaitService(t.Context()))

	for _, member := range ensemble.Members() {
		seen[good].compare(t, fmt.Sprint("member ", member.ID), connect(t, member.Addr()))
	}
	leader = zktest.Leader(t, ensemble)
	l = newLoad(t, leader.Addr(), extended)
	l.round(100)
	if now := seen.add(t, leader, l.clients[0]); now.epoch() <= end.epoch() {
		t.Errorf("the ensemble is at %v, and reuses zxids up to %v", now, end)
	}
	// Its new digests prove that the server has the very tree that was saved.
	waitForSnapshots(t, leader)
	coverage, err := open(t, leader.DataDir()).Verify(t.Context(), 0)
	if covered := seen.compare(t, leader.DataDir()); cmp.Or(len(coverage.Problems), len(seen)-covered) != 0 || err != nil {
		t.Errorf("the new files cover %d moments: %+v, %v", covered, coverage, err)
	}
}
