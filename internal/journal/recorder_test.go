package journal

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"zksh/internal/session"
	"zksh/internal/testkit/zktest"
	"zksh/internal/tree"
	"zksh/internal/znode"
)

// connect opens a session and makes nodes whose values have the given sizes.
func connect(t *testing.T, server string, sizes map[string]int) *session.Session {
	address, err := session.ParseAddress(server)
	check(t, err)
	s := session.Open(session.Config{Address: address, ConnectTimeout: session.DefaultTimeout})
	t.Cleanup(func() { s.Close() })
	for path, size := range sizes {
		_, err := s.Create(t.Context(), znode.NewNode{Path: path, Data: make([]byte, size), ACL: znode.OpenACL()})
		check(t, err)
	}
	return s
}

// record returns a recorder that gives the same answer to every question.
func record(t *testing.T, s *session.Session, answer error) *Recorder {
	recorder := Journal{t.TempDir()}.Record(s, Header{}, func(context.Context, Reason) error { return answer })
	t.Cleanup(func() { recorder.Close(t.Context(), false) })
	return recorder
}

func deleteThrough(t *testing.T, w znode.Writer, path string) error {
	_, err := znode.Write(t.Context(), w, znode.DeleteStep(path, znode.AnyVersion))
	return err
}

func latest(t *testing.T, j Journal) Entry {
	entries, err := j.List()
	check(t, err)
	return entries[0]
}

func prepare(t *testing.T, s *session.Session, entry Entry) (*Undo, error) {
	return Prepare(t.Context(), tree.Job{Reader: s.Unrooted(), Session: s.Unrooted(), Progress: func(string, int) {}}, entry, nil, nil)
}

func TestAFullEntryKeepsWhatItHasAndNotesTheGapAtOnce(t *testing.T) {
	defer func(limit int64) { entryLimit = limit }(entryLimit)
	entryLimit = 4 << 10
	s := connect(t, zktest.Server(t)+zktest.Root(t), map[string]int{"/small": 10, "/large": 10_000})
	recorder := record(t, s, nil)
	small := recorder.StartWrites(t.Context(), [][]znode.Step{{znode.DeleteStep("/small", znode.AnyVersion)}})[0]
	check(t, deleteThrough(t, recorder, "/large"))
	for _, moment := range []string{"before", "after"} {
		if entry := latest(t, recorder.journal); entry.Gap == "" || entry.Nodes != 1 {
			t.Errorf("a kill %s the first outcome would leave %+v", moment, entry.trailer)
		}
		_, err := small()
		check(t, err)
	}
	if _, err := prepare(t, s, latest(t, recorder.journal)); err != ErrBusy {
		t.Errorf("while the command runs, an undo gives %v", err)
	}
	recorder.Close(t.Context(), true)
	entry := latest(t, recorder.journal)
	undo, err := prepare(t, s, entry)
	check(t, err)
	defer undo.Close()
	if entry.Gap == "" || entry.Nodes != 1 || len(undo.Edits[0].After.Value) != 10 {
		t.Errorf("the entry is %+v, and its edits %+v", entry, undo.Edits)
	}
}

// A bulk command starts its next writes before it looks at the outcome of this one.
func TestNothingIsSentAfterANo(t *testing.T) {
	s := connect(t, zktest.Server(t)+zktest.Root(t), map[string]int{"/plain": 1})
	for _, path := range []string{"/hidden1", "/hidden2"} {
		_, err := s.Create(t.Context(), znode.NewNode{Path: path, ACL: []znode.ACL{{Perms: zk.PermWrite, Scheme: "world", ID: "anyone"}}})
		check(t, err)
	}
	declined := errors.New("declined")
	recorder := record(t, s, declined)
	for _, path := range []string{"/hidden1", "/hidden2", "/plain"} {
		if err := deleteThrough(t, recorder, path); err != declined {
			t.Errorf("deleting %s gave %v", path, err)
		}
	}
	if _, err := s.Read(t.Context(), znode.ReadStat, "/plain"); err != nil {
		t.Error(err)
	}
}

func TestALostRaceLeavesTheOtherNodesSaved(t *testing.T) {
	defer func(limit time.Duration) { raceLimit = limit }(raceLimit)
	raceLimit = 0
	const opMulti = 14
	root, racer := zktest.Root(t), zktest.Client(t, zktest.Server(t))
	var racing atomic.Bool
	proxy := zktest.NewInterceptor(t, zktest.Server(t), func(opcode int32) bool {
		if opcode == opMulti && racing.Load() {
			if _, err := racer.Set(root+"/hot", nil, znode.AnyVersion); err != nil {
				t.Error(err)
			}
		}
		return true
	})
	s := connect(t, proxy.Addr()+root, map[string]int{"/hot": 1, "/beside": 2, "/later": 3})
	recorder := record(t, s, nil)
	racing.Store(true)
	_, err := znode.Write(t.Context(), recorder, znode.DeleteStep("/hot", znode.AnyVersion), znode.DeleteStep("/beside", znode.AnyVersion))
	check(t, err)
	racing.Store(false)
	check(t, deleteThrough(t, recorder, "/later"))
	recorder.Close(t.Context(), true)

	entry := latest(t, recorder.journal)
	r, err := replayEntry(entry, nil)
	check(t, err)
	for path, size := range map[string]int{"/beside": 2, "/later": 3} {
		if n := r.byPath[root+path]; n == nil || len(n.before.Data) != size {
			t.Errorf("%s is not saved", path)
		}
	}
	if want := "/hot changes too fast for its old state to be saved"; entry.Gap != want {
		t.Errorf("the gap is %q", entry.Gap)
	}
}
