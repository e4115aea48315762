package commands_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/watchtest"
	"zksh/internal/testkit/zktest"
)

// TestWatchStreamsReplayToTheServersTree is the proof of the promises in docs/watches.md.
func TestWatchStreamsReplayToTheServersTree(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			server, root := zktest.Server(t), zktest.Root(t)
			client, proxy := zktest.Client(t, server), zktest.NewProxy(t, server)
			counter := root + "/counter"
			if _, err := client.Create(counter, nil, 0, zk.WorldACL(zk.PermAll)); err != nil {
				t.Fatal(err)
			}
			if seed == 3 {
				const addWatch = 106
				proxy.Lack(addWatch) // as servers before 3.6 do
			}
			sh := shelltest.At(t, proxy.Addr())
			tree := sh.Start("--json", "watch", "-R", root)
			single := sh.Start("--json", "watch", root+"/a")
			listing := sh.Start("--json", "watch", "--children", root)
			pattern := sh.Start("--json", "watch", "--glob", root+"/*/x")
			anyLevel := sh.Start("--json", "watch", "--glob", root+"/**/{x,deep,counter}", "--exclude", root+"/b")
			key := sh.Start("--json", "watch", "--glob", root+"/{a,counter}", "--key", "slow")
			for _, p := range []*shelltest.Process{tree, single, listing, pattern, anyLevel, key} {
				p.WaitFor(`"initial"`)
			}

			counted := writeUnderFaults(t, rand.New(rand.NewPCG(seed, 1)), client, proxy, root)

			want := watchtest.ReadTree(t, client, root)
			model := awaitModel(t, tree, want)
			if model.Writes[counter] != counted || model.Gaps == 0 {
				t.Errorf("%d of %d writes accounted for, with %d gaps", model.Writes[counter], counted, model.Gaps)
			}
			only := func(names ...string) map[string]watchtest.Node {
				nodes := maps.Clone(want)
				maps.DeleteFunc(nodes, func(path string, _ watchtest.Node) bool { return !slices.Contains(names, path[len(root):]) })
				return nodes
			}
			awaitModel(t, single, only("/a"))
			awaitModel(t, pattern, only("/a/x", "/b/x"))
			if model := awaitModel(t, anyLevel, only("/a/x", "/a/x/deep", "/counter")); model.Writes[counter] != counted {
				t.Errorf("the pattern accounts for %d of %d writes", model.Writes[counter], counted)
			}
			awaitKeys(t, key, only("/a", "/counter"))
			children, _, err := client.Children(root)
			if err != nil {
				t.Fatal(err)
			}
			slices.Sort(children)
			zktest.Eventually(t, "the children", func() bool { return slices.Equal(replayChildren(t, listing.Stdout()), children) })
		})
	}
}

// writeUnderFaults returns how often it set root/counter, which it never deletes.
func writeUnderFaults(t *testing.T, random *rand.Rand, client *zk.Conn, proxy *zktest.Proxy, root string) (counted int) {
	names := []string{"/a", "/a", "/b", "/c", "/a/x", "/a/y", "/b/x", "/a/x/deep"}
	faults := []func(){proxy.Cut, proxy.Mute, proxy.Refuse, proxy.Expire}
	for step := range 1500 {
		path := root + names[random.IntN(len(names))]
		data := fmt.Appendf(nil, `{"step":%d,"slow":%d}`, step, step/30)
		var err error
		switch dice := random.IntN(100); {
		case dice < 25:
			_, err = client.Create(path, data, 0, zk.WorldACL(zk.PermAll))
		case dice < 50:
			err = client.Delete(path, -1)
		case dice < 75:
			_, err = client.Set(path, data, -1)
		case dice < 94:
			_, err = client.Set(root+"/counter", data, -1)
			counted++
		case dice < 95:
			faults[random.IntN(len(faults))]()
		default:
			proxy.Heal()
			time.Sleep(time.Duration(random.IntN(40)) * time.Millisecond) // varies how far a reconnect gets
		}
		if err != nil && err != zk.ErrNoNode && err != zk.ErrNodeExists && err != zk.ErrNotEmpty {
			t.Fatal(err)
		}
	}
	proxy.Heal()
	return counted
}

func awaitModel(t *testing.T, p *shelltest.Process, want map[string]watchtest.Node) (model *watchtest.Model) {
	t.Helper()
	zktest.Eventually(t, fmt.Sprint("the stream to end at ", want), func() bool {
		var err error
		if model, err = watchtest.Replay(p.Stdout()); err != nil {
			t.Fatal(err)
		}
		return maps.Equal(model.Nodes, want)
	})
	return model
}

// awaitKeys is awaitModel for a watch of the key "slow", whose last record may be of an earlier version.
func awaitKeys(t *testing.T, p *shelltest.Process, want map[string]watchtest.Node) {
	t.Helper()
	zktest.Eventually(t, fmt.Sprint("the keys to end at ", want), func() bool {
		model, err := watchtest.Replay(p.Stdout())
		if err != nil {
			t.Fatal(err)
		}
		return maps.EqualFunc(model.Nodes, want, func(key, node watchtest.Node) bool {
			return strings.HasSuffix(node.Data, `"slow":`+key.Data+"}")
		})
	})
}

func replayChildren(t *testing.T, stream string) []string {
	t.Helper()
	records, err := watchtest.Parse(stream)
	if err != nil {
		t.Fatal(err)
	}
	children := records[0].Children
	for _, r := range records[1:] {
		children = slices.DeleteFunc(append(children, r.Added...), func(name string) bool { return slices.Contains(r.Removed, name) })
		slices.Sort(children)
		if r.Event == "children" && !slices.Equal(children, r.Children) {
			t.Fatalf("added and removed lead to %q, but the record lists %q", children, r.Children)
		}
	}
	return children
}
