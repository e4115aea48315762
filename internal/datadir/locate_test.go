package datadir

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// splitStory copies the story as a server with a dataLogDir keeps it.
func splitStory(t *testing.T) string {
	top := t.TempDir()
	for name, dir := range map[string]string{"log.1": "log", "log.c": "log", "snapshot.0.gz": "data", "snapshot.b.gz": "data"} {
		check(t, os.MkdirAll(filepath.Join(top, dir, versionDir), 0o700))
		replace(t, filepath.Join(top, dir, versionDir, name), contents(t, "testdata/story/version-2/"+name))
	}
	return top
}

func TestFoldersAsPeopleHaveThem(t *testing.T) {
	t.Parallel()
	top := splitStory(t)
	check(t, os.Mkdir(top+"/conf", 0o700))
	replace(t, top+"/conf/zoo.cfg", []byte("#dataDir=/old\r\ntickTime=2000\r\ndataDir = "+top+"/data \r\ndataLogDir=./log\r\n"))
	nested := splitStory(t)
	check(t, os.Rename(nested+"/log", nested+"/data/txlog"))
	for _, path := range []string{top, top + "/conf/zoo.cfg", nested + "/data"} {
		equal(t, Recognize(path), true)
		equal(t, valueAt(t, openNewest(t, path), When{}, "/app/config"), pool0)
	}

	check(t, os.CopyFS(top+"/other", os.DirFS("testdata/story-3.9")))
	_, err := Open(t.Context(), []string{top})
	contains(t, err, "one server at a time")
}

func TestArchivesGetAHint(t *testing.T) {
	t.Parallel()
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	check(t, errors.Join(writer.AddFS(os.DirFS("testdata/story")), writer.Close()))
	for _, data := range [][]byte{archive.Bytes(), gzipped(t, archive.Bytes())} {
		path := filepath.Join(t.TempDir(), "backup")
		replace(t, path, data)
		equal(t, Recognize(path), true)
		_, err := Open(t.Context(), []string{path})
		contains(t, err, "unpack it")
	}
	export := filepath.Join(t.TempDir(), "snapshot.1a.jsonl.gz")
	replace(t, export, gzipped(t, []byte(`{"zksh":2}`)))
	equal(t, Recognize(export), false)
}

func TestCompressedLogs(t *testing.T) {
	t.Parallel()
	dir := scratch(t, "story")
	for _, name := range []string{"/log.1", "/log.c"} {
		padded := append(contents(t, dir+name), make([]byte, 1<<20)...)
		replace(t, dir+name+".gz", gzipped(t, padded))
		check(t, os.Remove(dir+name))
	}
	equal(t, valueAt(t, openNewest(t, dir), When{}, "/app/config"), pool0)
	equal(t, changesOf(t, open(t, dir).Files, everything), changesOf(t, open(t, "testdata/story").Files, everything))
	equal(t, verified(t, dir), nil)

	packed := contents(t, dir+"/log.c.gz")
	replace(t, dir+"/log.c.gz", packed[:200])
	equal(t, latest(t, dir).Incomplete, true)
}

func TestASnapshotThatLostItsName(t *testing.T) {
	t.Parallel()
	f := newForge(t, true)
	f.create("/a", "0")
	f.set("/a", "saved")
	backup := contents(t, f.checkpoint())
	f.set("/a", "later")
	for _, name := range []string{"backup.bin", "snapshot.2026-12-30", "snapshot.20261230", "zk1-snapshot.2.bak"} {
		path := filepath.Join(t.TempDir(), name)
		replace(t, path, backup)
		equal(t, Recognize(path), true)
		equal(t, latest(t, path).Zxid, 2)
		equal(t, valueAt(t, openNewest(t, path, f.log), When{}, "/a"), "later")
		contains(t, verify(t, path).NoStart, "snapshot.2")
	}
}

// auditMessage is the server's text for the story's set of /app/config at 0x4.
const auditMessage = "session=0x1000038e36b0000\tuser=ann\tip=192.0.2.1\toperation=setData\tznode=/app/config\tresult=success"

func TestAuditLayouts(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"kafka":        "[2026-12-26 03:12:05,001] INFO " + auditMessage + " (org.apache.zookeeper.audit.Slf4jAuditLogger)\n",
		"tabs":         "2026-12-26\tINFO\t" + auditMessage + "\tmain\n",
		"json":         fmt.Sprintf(`{"level":"INFO","message":%q}`+"\n", auditMessage),
		"late":         strings.Repeat("INFO the server's own log\n", 4000) + auditMessage + "\n",
		"no line end":  auditMessage,
		"rotated, .gz": string(gzipped(t, []byte(auditMessage+"\n"))),
	} {
		path := filepath.Join(t.TempDir(), "audit")
		replace(t, path, []byte(text))
		files := openNewest(t, "testdata/story", path).Files
		if user := changesOf(t, files, Query{Path: "/app/config"})[1].User; user != "ann" || files.UselessAuditLogs() != nil {
			t.Errorf("%s gives the user %q", name, user)
		}
	}
}

func TestAnAuditLogThatGrows(t *testing.T) {
	t.Parallel()
	f := newForge(t, true)
	f.create("/a", "")
	path := filepath.Join(t.TempDir(), "audit.log")
	replace(t, path, nil)
	files := openNewest(t, f.dir, path).Files
	equal(t, files.UselessAuditLogs(), []string{path})
	stream := files.Changes(Query{Path: "/a"})
	var users []string
	follow := func() {
		check(t, files.Refresh(t.Context()))
		_, err := stream.Read(t.Context(), func(c *Change) error {
			users = append(users, c.User)
			return nil
		})
		check(t, err)
	}
	line := func(user string) string {
		return fmt.Sprintf("session=%#x\tuser=%s\tip=192.0.2.1\toperation=setData\tznode=/a\tresult=success\n", f.session, user)
	}
	follow()
	f.set("/a", "1")
	replace(t, path, []byte(line("ann")+line("bob")[:30]))
	follow()
	f.set("/a", "2")
	replace(t, path, []byte(line("ann")+line("bob")))
	follow()
	f.set("/a", "3")
	check(t, os.Rename(path, path+".1"))
	replace(t, path, []byte(line("cy")))
	follow()
	equal(t, users, []string{"", "ann", "bob", "cy"})
}
