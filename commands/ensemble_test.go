package commands_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"zksh/internal/sandbox"
	"zksh/internal/testkit/securetest"
	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

// wantOutcome requires an exit status, and each text on stdout or stderr.
func wantOutcome(t *testing.T, result shelltest.Result, status int, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(result.Stdout+result.Stderr, text) {
			t.Errorf("no %q in:\n%s%s", text, result.Stdout, result.Stderr)
		}
	}
	if result.Status != status {
		t.Fatalf("status %d, want %d:\n%s%s", result.Status, status, result.Stdout, result.Stderr)
	}
}

func awaitVerdict(t *testing.T, sh *shelltest.Shell, verdict string) (result shelltest.Result) {
	t.Helper()
	zktest.Eventually(t, "the verdict "+verdict, func() bool {
		result = sh.Run("ensemble")
		return strings.Contains(result.Stdout, "\n"+verdict)
	})
	return result
}

func TestEnsembleThatAllowsOnlySrvr(t *testing.T) {
	t.Parallel()
	servers := zktest.Start(t, sandbox.Options{Members: 3, Config: []string{"4lw.commands.whitelist=srvr"}})
	sh := shelltest.At(t, servers.Hosts())
	wantOutcome(t, awaitVerdict(t, sh, "healthy: 3 of 3 servers serve"), 0, "\tleader\t0x", "\tfollower\t0x")

	var health struct {
		Servers []struct {
			Lag, Watches *int
			Nodes        int
		}
	}
	if err := json.Unmarshal([]byte(sh.Must("ensemble", "--json")), &health); err != nil || len(health.Servers) != 3 {
		t.Fatalf("%+v, %v", health, err)
	}
	for _, server := range health.Servers {
		if server.Lag == nil || server.Watches != nil || server.Nodes == 0 {
			t.Errorf("a server's figures: %+v", server)
		}
	}
	alone := shelltest.At(t, zktest.Leader(t, servers).Addr())
	if zktest.Since(t, "3.5") {
		wantOutcome(t, alone.Run("ensemble"), 0, "3 of 3 servers serve")
		wantOutcome(t, alone.Run("ensemble", "--listed"), 0, "1 of 1 servers serve; there may be members that are not listed")
		wantOutcome(t, sh.Run("ensemble", "--listed", "--verify"), 0, "same: 3 of 3", "there may be members that are not listed")
		if answers := alone.Must("4lw", "--members", "srvr"); strings.Count(answers, "==> ") != 3 {
			t.Errorf("not three answers:\n%s", answers)
		}
	} else {
		wantOutcome(t, alone.Run("ensemble"), 0, "there may be members that are not listed")
	}

	wantOutcome(t, sh.Run("4lw", "mntr"), 1, servers.Members()[0].Addr()+": mntr is not in the server's 4lw.commands.whitelist")
	wantOutcome(t, sh.Pipe("create -e /mine\nsession /mine"), 1, "session\t0x", "is not known", "cons is not in the server's 4lw.commands.whitelist")
	wantOutcome(t, sh.Run("sessions"), 1, "cons is not in the server's 4lw.commands.whitelist")
	wantOutcome(t, sh.Run("top", "--count", "2", "--interval", "50ms"), 0, "\tleader\t", "--admin PORT, or add cons and mntr to 4lw.commands.whitelist")
	sh.Must("create", "/workers")
	sh.Must("create", "/hidden", "", "world:anyone:c")
	sh.Must("create", "/hidden/child")
	owner := ownEphemerals(t, servers.Hosts(), "/workers/w")
	zktest.Eventually(t, "the search to find the node", func() bool { return strings.Contains(sh.Run("session", owner).Stdout, "ephemeral\t/workers/w\n") })
	wantOutcome(t, sh.Run("session", owner), 1, "There may be more: 1 node could not be read")

	// Picked by number, since a busy machine may bring an election at any time.
	first := servers.Members()[0]
	second := servers.Members()[1]
	last := servers.Members()[2]
	first.Stop()
	wantOutcome(t, awaitVerdict(t, sh, "degraded: 2 of 3"), 1, first.Addr()+"\tunreachable\t-", "\tconnection refused\n")
	wantOutcome(t, sh.Run("4lw", "srvr"), 69, "==> "+last.Addr()+" <==\nZookeeper version", first.Addr()+": connection refused")
	wantOutcome(t, sh.Run("4lw", "--host", last.Addr(), "srvr"), 0, "Mode: ")

	second.Stop()
	wantOutcome(t, awaitVerdict(t, sh, "no-quorum"), 69, last.Addr()+"\tnot-serving")
	last.Stop()
	wantOutcome(t, sh.Run("ensemble"), 69, "no-answer")
	wantOutcome(t, sh.Run("--connect-timeout", "100ms", "session"), 69, "connection refused")
}

func TestReadOnlyServerIsNoQuorum(t *testing.T) {
	t.Parallel()
	servers := zktest.Start(t, sandbox.Options{Members: 3, JVMFlags: []string{"-Dreadonlymode.enabled=true"}})
	sh, members := shelltest.At(t, servers.Hosts()), servers.Members()
	members[1].Stop()
	members[2].Stop()
	var result shelltest.Result
	zktest.Eventually(t, "a read-only server", func() bool {
		result = sh.Run("ensemble")
		return strings.Contains(result.Stdout, members[0].Addr()+"\tread-only\t0x")
	})
	wantOutcome(t, result, 69, "no-quorum: 1 of 3 servers answer")
}

func TestInterruptedEnsembleGivesNoVerdict(t *testing.T) {
	t.Parallel()
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer mute.Close()
	asking := shelltest.At(t, mute.Addr().String()).Start("--connect-timeout", "1m", "ensemble")
	for word := make([]byte, 4); string(word) != "srvr"; {
		conn, err := mute.Accept()
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if _, err := io.ReadFull(conn, word); err != nil {
			t.Fatal(err)
		}
	}
	asking.Signal(os.Interrupt)
	if result := asking.Wait(); result.Status != 130 || result.Stdout != "" {
		t.Errorf("%+v", result)
	}
}

func TestSessionFindsAClientOfAnotherMember(t *testing.T) {
	t.Parallel()
	servers := zktest.Start(t, sandbox.Options{Members: 3})
	ours, theirs := servers.Members()[0].Addr(), servers.Members()[1].Addr()
	other := zktest.Client(t, theirs)
	if _, err := other.Create("/theirs", nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll)); err != nil {
		t.Fatal(err)
	}
	sh, id := shelltest.At(t, ours), fmt.Sprintf("%#x", other.SessionID())
	if !zktest.Since(t, "3.5") {
		sh = shelltest.At(t, servers.Hosts()) // it publishes no membership
	}
	for _, word := range []string{id, fmt.Sprint(other.SessionID()), "/theirs"} {
		wantOutcome(t, sh.Run("session", word), 0, "session\t"+id+"\n", "client\t127.0.0.1:", "server\t"+theirs+"\n", "timeout\t30s\n")
	}
	wantOutcome(t, sh.Run("sessions"), 0, id+"\t127.0.0.1:", "\t"+theirs+"\t")
	other.Close()
	zktest.Eventually(t, "the client to be gone", func() bool { return sh.Run("session", id).Status == 1 })

	stopped, id := servers.Members()[2], ownEphemerals(t, ours)
	stopped.Stop()
	zktest.Eventually(t, "the other members' clients", func() bool { return strings.Contains(sh.Run("sessions").Stdout, id) })
	wantOutcome(t, sh.Run("sessions"), 69, stopped.Addr()+": connection refused")
}

func TestSessionCannotKnowOfAClientOnTheOtherPort(t *testing.T) {
	t.Parallel()
	if !zktest.Since(t, "3.7") {
		wantOutcome(t, shelltest.New(t).Run("session", "0x7f00000000000001"), 1, "It has ended")
		return // these tests have TLS only from 3.7 on
	}
	pki := securetest.NewPKI(t)
	pki.Issue("ca", "server", "zk", "IP:127.0.0.1")
	secure, plain := pki.StartTLS("server.p12")
	tls := []string{"-server", secure, "--tls-ca", pki.Path("ca.pem"), "--tls-cert", pki.Path("client.pem"), "--tls-key", pki.Path("client.key")}
	sh := shelltest.At(t, plain)
	for path, ports := range map[string][2][]string{"/secure": {tls, nil}, "/plain": {nil, tls}} {
		owner := sh.Start(ports[0]...)
		owner.Send("create -e " + path)
		owner.WaitFor("Created " + path)
		wantOutcome(t, sh.Run(append(ports[0], "session", path)...), 0, "client\t127.0.0.1:")
		wantOutcome(t, sh.Run(append(ports[1], "session", path)...), 1, "session\t0x", "cannot be known", "Connect to the other")
	}
}
