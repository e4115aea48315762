//go:build unix

package shell_test

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"zksh/internal/sandbox"
	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

func TestNoServerIsStatus69(t *testing.T) {
	for cause, address := range map[string]string{
		"connection refused": zktest.DeadAddr(t), "no answer": zktest.MuteAddr(t), "not ZooKeeper's": zktest.NotZooKeeperAddr(t),
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			zksh, want := shelltest.At(t, address), []string{"No connection within 700ms: " + address, cause}
			expect(t, zksh.Run("--connect-timeout", "700ms", "get", "/"), 69, want...)
			expect(t, zksh.Run("--connect-timeout", "700ms", "-waitforconnection"), 69, want...)
			expect(t, shelltest.New(t).Run("--connect-timeout", "700ms", "connect", address), 69, want...)
		})
	}
}

func TestAValueTooLargeFailsOnceAndTheShellCarriesOn(t *testing.T) {
	proxy := zktest.NewProxy(t, zktest.Server(t))
	script := "create -e /a small\nset /a " + strings.Repeat("x", 1_200_000) + "\nget /a\n"
	expect(t, shelltest.At(t, proxy.Addr()+zktest.Root(t)).Pipe(script, "--retry", "times:5"), 0, "1200000 bytes", "jute.maxbuffer", "small")
	const opSetData = 5
	if sent := proxy.Requests(opSetData); sent > 1 {
		t.Errorf("it was sent %d times", sent)
	}
}

func writeProfiles(t *testing.T, zksh *shelltest.Shell, text string) {
	t.Helper()
	dir := filepath.Join(zksh.Home, ".config", "zksh")
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "config.toml"), []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestProfiles(t *testing.T) {
	server, root := zktest.Server(t), zktest.Root(t)
	zksh := shelltest.At(t, zktest.DeadAddr(t))
	profiles := fmt.Sprintf(`[profiles.admin]
hosts = "%[1]s%[2]s"
auth = "digest:ops:a-secret"
acl = "auth::cdrwa"
[profiles.prod]
hosts = ["%[1]s"]
chroot = "%[2]s"
no-write = true
color = "red"
`, server, root)
	writeProfiles(t, zksh, profiles)

	expect(t, zksh.Run("--profile", "admin", "create", "-p", "/app/private", "hidden"), 0)
	expect(t, zksh.Run("--profile", "admin", "-server", server, "get", "/app/private"), 0, "hidden")
	expect(t, zksh.Run("--profile", "admin", "-server", server+root+"/app", "get", "/private"), 0, "hidden")
	expect(t, zksh.Run("--profile", "prod", "ls", "/app"), 1, "Insufficient permission")
	expect(t, zksh.Run("--profile", "prod", "--auth", "digest:ops:a-secret", "ls", "/app"), 0, "[private]")
	expect(t, zksh.Run("--profile", "prod", "--no-write=false", "create", "/b"), 1, "no-write")
	expect(t, zksh.Pipe("connect admin/app\nconnect\nget /private", "--profile", "prod"), 0, "hidden")
	expect(t, zksh.Pipe("connect admin\ncreate /b", "--no-write"), 1, "no-write")

	// Credentials stay with the connection that they were given for.
	expect(t, zksh.Pipe("connect prod\nls /app", "--auth", "digest:ops:a-secret"), 1, "Insufficient permission")
	expect(t, zksh.Pipe("connect "+server+root+"\nls /app", "--profile", "admin"), 1, "Insufficient permission")

	prompt := zksh.Prompt("--profile", "admin")
	prompt.WaitFor("[admin connected] />")
	prompt.Type("connect pr\t")
	prompt.WaitForLine("connect prod")
	prompt.Type("\r")
	prompt.WaitFor("[prod connected no-write] />")

	expect(t, zksh.Run("--profile", "prd", "ls", "/"), 1, `no profile "prd"`, "did you mean")
	writeProfiles(t, zksh, profiles+"tls = false\n")
	expect(t, zksh.Run("--profile", "prod", "--tls-ca", "absent.pem", "ls", "/"), 1, "cannot read the trust store")
	writeProfiles(t, zksh, profiles+"no-wrte = true\n")
	expect(t, zksh.Run("--profile", "admin", "ls", "/"), 1, `config.toml:10: unknown key "no-wrte"`)
	expect(t, zksh.Run("-server", server, "ls", "/"), 0)
}

func TestHostsDoNotSilentlyGoAroundAProfilesProxy(t *testing.T) {
	t.Parallel()
	zksh := shelltest.New(t)
	hidden := zktest.NewProxy(t, zktest.Server(t))
	proxy := "socks5://" + zktest.DeadAddr(t)
	writeProfiles(t, zksh, fmt.Sprintf("[profiles.prod]\nhosts = %q\nproxy = %q\nconnect-timeout = '1s'\n", hidden.Addr(), proxy))
	behind := hidden.Addr() + zksh.Root

	refusal := hidden.Addr() + " is a server of the profile prod, which has a proxy"
	expect(t, zksh.Pipe("connect "+behind+"\nls /", "--profile", "prod"), 1, refusal, "--proxy")
	zksh.Must("export", "/", "--file", "saved")
	expect(t, zksh.Run("--profile", "prod", "--open", "saved", "cp", "/", "/copy", "--to", behind), 1, refusal)
	expect(t, zksh.Pipe("connect "+behind, "--profile", "prod", "--proxy", proxy, "--connect-timeout", "1s"), 69, "the proxy")
	if trips := hidden.RoundTrips(); trips > 0 {
		t.Errorf("%d round trips went around the proxy", trips)
	}
	expect(t, zksh.Pipe("connect "+zksh.Server+"\nls /", "--profile", "prod"), 0, "[]", "without the proxy of the profile prod")
}

func TestThePromptShowsEachState(t *testing.T) {
	t.Parallel()
	proxy := zktest.NewProxy(t, zktest.Server(t))
	proxy.Refuse()
	prompt := shelltest.At(t, proxy.Addr()).Prompt("--connect-timeout", "200ms", "-timeout", "4s")
	for _, step := range []struct {
		cause         func()
		notice, state string
	}{
		{func() {}, "No connection within 200ms", "connecting"},
		{proxy.Heal, "", "connected"},
		{proxy.Refuse, "Connection to " + proxy.Addr() + " lost", "suspended"},
		{func() {}, "expired: no server answered", "lost"},
		{proxy.Heal, "with a new session", "reconnected"},
	} {
		step.cause()
		prompt.WaitFor(step.notice)
		prompt.WaitForLine(" " + step.state + "] />")
	}
	prompt.Enter("close")
	prompt.WaitForLine(" closed] />")
}

// exhibitor answers as Curator's ExhibitorEnsembleProvider expects. With no host it fails.
type exhibitor struct{ host atomic.Pointer[string] }

func (e *exhibitor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	host := e.host.Load()
	if _, password, _ := r.BasicAuth(); host == nil || password != "a-secret" ||
		r.URL.Path != "/exhibitor/v1/cluster/list" || r.Header.Get("Accept") != "application/x-www-form-urlencoded" {
		http.Error(w, "not now", http.StatusServiceUnavailable)
		return
	}
	name, port, _ := net.SplitHostPort(*host)
	fmt.Fprintf(w, "count=1&server0=%s&port=%s", name, port)
}

func TestHostsFromExhibitor(t *testing.T) {
	t.Parallel()
	first := zktest.NewProxy(t, zktest.Server(t))
	second := zktest.NewProxy(t, zktest.Server(t))
	backup := zktest.NewProxy(t, zktest.Server(t))
	list := &exhibitor{}
	web := httptest.NewServer(list)
	defer web.Close()
	options := []string{"--exhibitor", "http://ops:a-secret@" + web.Listener.Addr().String(), "--exhibitor-poll", "20ms"}
	zksh := shelltest.New(t)

	expect(t, zksh.Run(append(options, "ls", "/")...), 69, "no host list from Exhibitor", "HTTP status 503")
	options = append(options, "-server", backup.Addr()+zksh.Root)
	expect(t, zksh.Run(append(options, "create", "/a", "found")...), 0, "Using "+backup.Addr())

	list.host.Store(new(first.Addr()))
	running := zksh.Start(options...)
	running.Send("session")
	running.WaitFor("server\t" + first.Addr())
	list.host.Store(new(second.Addr()))
	first.Refuse()
	running.WaitFor("Reconnected to " + second.Addr())
	list.host.Store(nil)
	second.Refuse()
	running.WaitFor("Reconnected to " + backup.Addr())
	running.Send("get /a")
	running.Stdin.Close()
	expect(t, running.Wait(), 0, "found")
}

func TestHostsFromTheConfiguration(t *testing.T) {
	t.Parallel()
	if !zktest.Since(t, "3.5") {
		running := shelltest.New(t).Start("--follow-config")
		running.WaitFor("Using " + zktest.Server(t) + ": ")
		running.Send("ls /")
		running.Stdin.Close()
		expect(t, running.Wait(), 0, "[]", "/zookeeper/config")
		return
	}
	ensemble := zktest.Start(t, sandbox.Options{Members: 3, Config: []string{"skipACL=yes"}})
	leader, follower := zktest.Leader(t, ensemble), zktest.Follower(t, ensemble)
	door := zktest.NewProxy(t, leader.Addr())
	running := shelltest.At(t, door.Addr()).Start("--follow-config", "--json")
	hostsBecome := func(count int) {
		zktest.Eventually(t, fmt.Sprint(count, " hosts"), func() bool {
			running.Send("session")
			lines := strings.Split(running.Stdout(), "\n")
			_, hosts, _ := strings.Cut(lines[max(len(lines)-2, 0)], `"hosts":`)
			return strings.Count(hosts, "127.0.0.1") == count && strings.Contains(hosts, follower.Addr()) == (count == 3)
		})
	}
	hostsBecome(3)
	door.Refuse()
	running.WaitFor("the session is intact")
	shelltest.At(t, leader.Addr()).Must("reconfig", "-remove", fmt.Sprint(follower.ID))
	hostsBecome(2)

	standalone := shelltest.New(t).Start("--follow-config")
	standalone.WaitFor("names no client address")
}

func TestReadOnlyServer(t *testing.T) {
	t.Parallel()
	ensemble := zktest.Start(t, sandbox.Options{
		Members: 2, Config: []string{"localSessionsEnabled=true", "localSessionsUpgradingEnabled=true"}, JVMFlags: []string{"-Dreadonlymode.enabled=true"},
	})
	survivor, other := ensemble.Members()[0], ensemble.Members()[1]
	zksh := shelltest.At(t, survivor.Addr())
	zksh.Must("create", "/a", "kept")
	other.Stop()

	expect(t, zksh.Run("-r", "--connect-timeout", "1m", "get", "/a"), 0, "kept", "is read-only")
	expect(t, zksh.Run("-r", "set", "/a", "b"), 1, "Not a read-only call: /a", "no quorum")
	expect(t, zksh.Run("--connect-timeout", "500ms", "get", "/a"), 69, "no quorum")
	prompt := zksh.Prompt("-r")
	prompt.WaitForLine(" read-only] />")
	if err := other.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	prompt.WaitForLine(" reconnected] />")
	prompt.Enter("create /b")
	prompt.WaitFor("Created /b")
}
