package commands_test

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

// ownEphemerals makes ephemeral nodes from a new client, and returns its session id.
func ownEphemerals(t *testing.T, server string, paths ...string) string {
	t.Helper()
	owner := zktest.Client(t, server)
	for _, path := range paths {
		if _, err := owner.Create(path, nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll)); err != nil {
			t.Fatal(err)
		}
	}
	return fmt.Sprintf("%#x", owner.SessionID())
}

func TestSessionListsItsEphemerals(t *testing.T) {
	sh, server := shelltest.New(t), zktest.Server(t)
	id := ownEphemerals(t, server, sh.Root+"/b b", sh.Root+"/a", zktest.Root(t)+"/elsewhere")
	idle := ownEphemerals(t, server)

	wantOutcome(t, sh.Run("session", id), 0, "timeout\t30s\nwatches\t0\nephemeral\t/a\nephemeral\t/b b\n", "It also owns 1 node outside the chroot.")
	wantOutcome(t, sh.Run("session", "--json", id), 0, `"ephemerals":["/a","/b b"]}`)
	wantOutcome(t, sh.Run("session", "--json", idle), 0, `"ephemerals":[]}`)
	if listed := sh.Must("sessions"); strings.Count(listed, id+"\t") != 1 || strings.Count(listed, idle+"\t") != 1 {
		t.Errorf("%s and %s are not listed once each:\n%s", id, idle, listed)
	}
}

// answering starts a listener that gives these answers to four-letter words, and refuses the others.
func answering(t *testing.T, answers map[string]string) string {
	return zktest.Serve(t, func(conn net.Conn) {
		word := make([]byte, 4)
		_, _ = io.ReadFull(conn, word)
		_, _ = io.WriteString(conn, cmp.Or(answers[string(word)], string(word)+" is not executed because it is not in the whitelist.\n"))
	})
}

func TestSessionsWarnsOfAPartialListBesideAnIdleServer(t *testing.T) {
	t.Parallel()
	serving := answering(t, map[string]string{
		"srvr": "Latency min/avg/max: 0/0/0\nOutstanding: 0\nZxid: 0x1\nMode: standalone\nNode count: 5\n",
		"cons": " /127.0.0.1:5001[1](sid=0x7)\n",
	})
	idle := answering(t, map[string]string{"srvr": "This ZooKeeper instance is not currently serving requests\n"})
	wantOutcome(t, shelltest.At(t, serving+","+idle).Run("sessions"), 0, "0x7\t", "the list may be incomplete: cons covers one port")
}
