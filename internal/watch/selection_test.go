package watch

import (
	"testing"

	"github.com/go-zookeeper/zk"

	"zksh/internal/testkit/zktest"
	"zksh/internal/zpath"
)

func (r *rig) watchPattern(text string) *log {
	r.t.Helper()
	pattern, err := zpath.ParsePattern(text)
	r.must(err)
	return r.watch(Spec{Path: text, Kind: Subtree, Only: &Selection{Root: pattern.Root(), Pattern: pattern}})
}

func TestAPatternFollowsMatchesThatComeLater(t *testing.T) {
	t.Parallel()
	for name, lacking := range map[string][]int32{"recursive": nil, "one-shot": {106}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.proxy.Lack(lacking...)
			dbs := r.watchPattern("/config/*/db")
			if again := r.watchPattern("/config/*/db"); again.Watch != dbs.Watch {
				t.Error("the same pattern gave two watches")
			}
			for range 2 {
				r.create("/config", "")
				r.create("/config/a", "")
				r.create("/config/a/cache", "")
				r.create("/config/a/db", "0")
				dbs.await("created /config/a/db 0")
				r.create("/config/a/db/below", "")
				r.set("/config/a", "1")
				r.set("/config/a/cache", "1")
				r.set("/config/a/db", "1")
				dbs.expect("changed /config/a/db 1")
				for _, path := range []string{"/config/a/db/below", "/config/a/db", "/config/a/cache", "/config/a", "/config"} {
					r.delete(path)
				}
				dbs.expect("deleted /config/a/db")
			}
		})
	}
}

func TestAPatternKeepsOnlyWhatMatches(t *testing.T) {
	r := newRig(t)
	r.create("/a", "root")
	r.createMany("/a", 50)
	r.create("/a/7/db", "match")
	r.set("/a/7", "on the way")
	dbs := r.watchPattern("/a/**/db")
	r.Close()
	for path, node := range dbs.nodes {
		if len(node.Data) > 0 && path != r.root+"/a/7/db" {
			t.Errorf("it has read %s", path)
		}
	}
	if kept := len(dbs.nodes); kept != 2 && !dbs.emulated {
		t.Errorf("it keeps %d nodes, not just the root and the match", kept)
	}
}

func TestAPatternSaysWhereItCannotLook(t *testing.T) {
	r := newRig(t)
	r.create("/a", "")
	r.create("/a/db", "0")
	dbs := r.watchPattern("/*/db")
	r.allow("/a", zk.PermAdmin)
	r.Reread()
	dbs.expect("initial /a unreadable")
	r.set("/a/db", "1")
	dbs.expect("changed /a/db 1")
}

func TestOnlyAWatchOnTheScreenIsToldOfAGapsEnd(t *testing.T) {
	r := newRig(t)
	r.create("/a", "0")
	forPeople := r.watch(Spec{Path: "/a", Permanent: true, OnScreen: true})
	forPrograms := r.watch(Spec{Path: "/a", Permanent: true})
	r.proxy.Refuse()
	forPeople.await("gap /a")
	r.set("/a", "1")
	r.proxy.Heal()
	forPeople.await("changed /a 1", "resumed /a")
	zktest.Eventually(t, "the change", func() bool { return len(forPrograms.snapshot()) > 1 })
	r.Reread()
	forPrograms.expect("gap /a", "changed /a 1")
	forPeople.expect()
}
