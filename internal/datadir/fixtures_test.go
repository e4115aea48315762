//go:build fixtures

package datadir

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"zksh/internal/acl"
	"zksh/internal/sandbox"
	"zksh/internal/session"
	"zksh/internal/testkit/zktest"
	"zksh/internal/znode"
)

var (
	storyName   = flag.String("name", "story", "the directory in testdata")
	compression = flag.String("compression", "", "gz or snappy")
	noPadding   = "preAllocSize=1"
)

func keep(t *testing.T, member *sandbox.Member, name string) string {
	member.Stop()
	dir := filepath.Join("testdata", name)
	check(t, os.RemoveAll(dir))
	check(t, os.CopyFS(filepath.Join(dir, versionDir), os.DirFS(filepath.Join(member.DataDir(), versionDir))))
	return dir
}

func write(t *testing.T, client *session.Session, steps ...znode.Step) {
	time.Sleep(1100 * time.Millisecond) // each change gets a second of its own
	_, err := client.Write(t.Context(), steps...)
	t.Log(err)
}

func create(path, data string) znode.Step {
	return znode.CreateStep(znode.NewNode{Path: path, Data: []byte(data), ACL: znode.OpenACL()})
}

func TestWriteStory(t *testing.T) {
	member := zktest.Start(t, sandbox.Options{Config: []string{noPadding}, JVMFlags: []string{
		"-Dzookeeper.snapshot.compression.method=" + *compression, "-Dznode.container.checkIntervalMs=200",
		"-Dzookeeper.audit.enable=true", "-Dorg.slf4j.simpleLogger.log.org.apache.zookeeper.audit=INFO",
	}}).Members()[0]
	ops := connect(t, member.Addr())
	write(t, ops, create("/app", ""))                                                   // 0x2
	write(t, ops, create("/app/config", `{"pool":8,"mode":"safe"}`))                    // 0x3
	write(t, ops, znode.SetStep("/app/config", []byte(`{"pool":16,"mode":"safe"}`), 0)) // 0x4
	write(t, ops, create("/app/a", "1"), create("/app/b", "\xff\x00"))                  // 0x5
	write(t, ops, create("/app/void", ""), znode.DeleteStep("/absent", -1))             // 0x6, which fails
	worker := connect(t, member.Addr())
	write(t, worker, znode.CreateStep(znode.NewNode{Path: "/app/worker", Data: []byte("host-7"), ACL: znode.OpenACL(), Ephemeral: true})) // 0x8
	closed, _ := acl.Parse("auth::cdrwa,world:anyone:r")
	write(t, ops, znode.SetACLStep("/app/config", closed, -1)) // 0x9
	worker.Close()                                             // 0xa
	ops.Close()                                                // 0xb
	member.Stop()
	check(t, member.Start(t.Context()))
	ops = connect(t, member.Addr())
	write(t, ops, znode.SetStep("/app/config", []byte(`{"pool":0,"mode":"safe"}`), 1)) // 0xd
	write(t, ops, znode.DeleteStep("/app/a", -1))                                      // 0xe
	write(t, ops, znode.SetStep("/app/b", nil, -1))                                    // 0xf
	if zktest.Since(t, "3.5") {
		write(t, ops, znode.CreateStep(znode.NewNode{Path: "/app/locks", ACL: znode.OpenACL(), Container: true})) // 0x13, after the probes for the feature
		write(t, ops, znode.CreateStep(znode.NewNode{Path: "/app/lease", ACL: znode.OpenACL(), TTL: time.Hour}))  // 0x17
		write(t, ops, create("/app/locks/x", ""), znode.DeleteStep("/app/locks/x", -1))                           // 0x18
		zktest.Eventually(t, "the container's end", func() bool {                                                 // 0x19
			_, err := ops.Read(t.Context(), znode.ReadStat, "/app/locks")
			return errors.Is(err, znode.NoNode)
		})
	}
	dir := keep(t, member, *storyName)
	output, err := os.ReadFile(filepath.Join(member.DataDir(), "..", "server.log"))
	check(t, err)
	var audited []byte
	for _, line := range regexp.MustCompile(`.*Slf4jAuditLogger.*\n`).FindAll(output, -1) {
		audited = append(audited, line...)
	}
	if *storyName == "story" {
		check(t, os.WriteFile(filepath.Join(dir, "audit.log"), audited, 0o644))
	}
}

func TestWriteFuzzy(t *testing.T) {
	member := zktest.Start(t, sandbox.Options{Config: []string{noPadding, "snapCount=200"}, JVMFlags: []string{"-Dzookeeper.snapshot.compression.method=gz"}}).Members()[0]
	l := newLoad(t, member.Addr(), false)
	l.addBallast(500)
	l.round(450)
	waitForSnapshots(t, member)
	dir := keep(t, member, "fuzzy")
	files := open(t, dir)
	var kept *snapshotFile
	for _, s := range files.snapshots {
		if kept == nil && s.sound(t.Context()) && s.summary.reach > s.zxid+5 {
			kept = s
		} else {
			check(t, os.Remove(s.path))
		}
	}
	for _, log := range files.logs {
		if log.runs.last() <= kept.zxid {
			check(t, os.Remove(log.path))
		}
	}
}

func TestWriteRejoined(t *testing.T) {
	ensemble := zktest.Start(t, sandbox.Options{Members: 3, Config: []string{noPadding}, JVMFlags: []string{"-Dzookeeper.forceSnapSync=true"}})
	leader := zktest.Leader(t, ensemble)
	client := connect(t, leader.Addr())
	write(t, client, create("/sure", "")) // 0x100000002
	write(t, client, znode.SetStep("/sure", []byte("1"), -1))
	time.Sleep(time.Second)
	for _, member := range ensemble.Members() {
		if member != leader {
			check(t, member.Pause())
		}
	}
	client.StartWrite(t.Context(), create("/ghost", "")) // 0x100000004
	time.Sleep(time.Second)
	for _, member := range ensemble.Members() {
		member.Stop()
	}
	for _, member := range ensemble.Members() {
		if member != leader {
			check(t, member.Start(t.Context()))
		}
	}
	client = connect(t, zktest.Leader(t, ensemble).Addr())
	for i := range 3 {
		write(t, client, create(fmt.Sprint("/missed-", i), ""))
	}
	check(t, leader.Start(t.Context()))
	check(t, ensemble.AwaitService(t.Context()))
	write(t, client, create("/after", ""))
	time.Sleep(time.Second)
	keep(t, leader, "rejoined")
}
