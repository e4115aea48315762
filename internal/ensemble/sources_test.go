package ensemble

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"zksh/internal/sandbox"
	"zksh/internal/session"
	"zksh/internal/testkit/zktest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, client *zk.Conn, flags int32, paths ...string) {
	t.Helper()
	for _, path := range paths {
		_, err := client.Create(path, nil, flags, zk.WorldACL(zk.PermAll))
		must(t, err)
	}
}

func open(t *testing.T, address, adminPorts string) *session.Session {
	t.Helper()
	config := configFor()
	var err error
	config.Address, err = session.ParseAddress(address)
	must(t, err)
	if adminPorts != "" {
		config.Admin, err = session.ParseAdmin(adminPorts)
		must(t, err)
	}
	s := session.Open(config)
	t.Cleanup(func() { s.Close() })
	return s
}

// wantAllAnswers asks every question of a server that allows it in one way or the other.
func wantAllAnswers(t *testing.T, server, adminPort string) Server {
	t.Helper()
	ctx := t.Context()
	client := zktest.Client(t, server)
	id := client.SessionID()
	create(t, client, zk.FlagPersistent, "/told", "/told/app")
	create(t, client, zk.FlagEphemeral, "/told/app/café", "/told/outside")
	for _, path := range []string{"/told", "/told/outside", "/told/app/café", "/told/app/missing"} {
		_, _, _, err := client.ExistsW(path)
		must(t, err)
	}
	s := open(t, server+"/told/app", adminPort)
	survey := AskMembers(ctx, s)

	clients := survey.ListClients(ctx, s.Config())
	must(t, clients.Err())
	found, _ := clients.Find(id)
	if found == nil || found.Server != server || !strings.HasPrefix(found.Address, "127.0.0.1:") || found.Timeout != 30*time.Second || found.Requests < 8 || time.Since(found.Since) > time.Hour {
		t.Fatalf("the client is %+v", found)
	}

	watches := survey.ListWatches(ctx, s, ManyWatches)
	must(t, watches.Err())
	want := []Watch{{"/café", id, server}, {"/missing", id, server}}
	if !slices.Equal(watches.Watches, want) || !slices.Equal(watches.On("/café"), want[:1]) || len(watches.On("/")) > 0 {
		t.Errorf("the watches are %+v", watches.Watches)
	}
	if *watches.Count(*found) != 4 || !slices.Equal(watches.AboveChroot, []Watch{{"/told", id, server}}) {
		t.Errorf("it has %d watches, and above the chroot %+v", *watches.Count(*found), watches.AboveChroot)
	}
	if err := survey.ListWatches(ctx, s, 3).Err(); !errors.Is(err, ErrTooManyWatches) {
		t.Errorf("over the limit: %v", err)
	}

	ephemerals, err := survey.Ephemerals(ctx, s, func(string, int) {})
	if err != nil || ephemerals.Searched || !slices.Equal(ephemerals.Paths[id], []string{"/café"}) {
		t.Errorf("the ephemerals are %+v, %v", ephemerals, err)
	}
	zktest.Eventually(t, "the session among the open ones", func() bool {
		sessions, err := survey.OpenSessions(ctx, s.Config())
		must(t, err)
		return sessions[id] && !sessions[id+1000]
	})
	if longest, err := survey.LongestSession(ctx, s.Config()); longest != 60250*time.Millisecond {
		t.Errorf("the longest session is %v, %v", longest, err)
	}

	survey.AskStartup(ctx, s.Config())
	report := survey.Servers[0]
	if settings, err := report.AskSettings(ctx, s.Config()); settings["maxClientCnxns"] != "0" || report.Metrics["watch_count"] < 4 {
		t.Errorf("the settings are %v, %v, and the metrics %v", settings, err, report.Metrics)
	}
	if bytes, err := report.AskDiskUse(ctx, s.Config()); zktest.Since(t, "3.5") && bytes == 0 {
		t.Errorf("the disk is empty: %v", err)
	}
	return report
}

// Before 3.7 the server's charset shows in its answers.
func TestTheWordsTellEverything(t *testing.T) {
	t.Parallel()
	server := zktest.Start(t, sandbox.Options{JVMFlags: []string{"-Dfile.encoding=US-ASCII"}}).Hosts()
	if report := wantAllAnswers(t, server, ""); !errors.Is(report.StartupErr, ErrNeedsAdmin) {
		t.Errorf("the start-up settings without an AdminServer: %v", report.StartupErr)
	}
}

func TestTheAdminServerTellsTheSame(t *testing.T) {
	t.Parallel()
	servers, port := zktest.StartWithAdmin(t, sandbox.Options{JVMFlags: []string{"-Djute.maxbuffer=2000000"}})
	clientsErr := func(server, port string) error {
		s := open(t, server, port)
		return AskMembers(t.Context(), s).ListClients(t.Context(), s.Config()).Err()
	}
	if err := clientsErr(servers.Hosts(), ""); !errors.Is(err, ErrRefused) || !strings.Contains(Advice(err), "--admin") {
		t.Errorf("unasked: %v", err)
	}
	if !zktest.Since(t, "3.6") {
		return
	}
	report := wantAllAnswers(t, servers.Hosts(), port)
	if report.Startup["jute.maxbuffer"] != "2000000" || report.Startup["syncLimit"] != "20" {
		t.Errorf("the start-up settings are %v, %v", report.Startup, report.StartupErr)
	}
	// A forwarded port is the same server. Another server on the machine is not.
	must(t, clientsErr(zktest.NewRawProxy(t, servers.Hosts()).Addr(), port))
	other := open(t, zktest.Server(t), port)
	survey := AskMembers(t.Context(), other)
	survey.AskStartup(t.Context(), other.Config())
	if err := survey.Servers[0].StartupErr; !isAnotherServer(err) {
		t.Errorf("with another server's port: %v", err)
	}
}

func TestWhatIsNotAnAdminServer(t *testing.T) {
	var redirected atomic.Bool
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch strings.TrimPrefix(r.URL.Path, "/commands/") {
		case "redirect":
			http.Redirect(w, r, "/commands/elsewhere", http.StatusFound)
		case "elsewhere":
			redirected.Store(true)
		case "page":
			io.WriteString(w, "<html>")
		case "other":
			io.WriteString(w, `{"status":"UP"}`)
		case "unknown":
			io.WriteString(w, `{"command":"unknown","error":"Unknown command: unknown"}`)
		case "idle":
			io.WriteString(w, `{"command":"idle","error":"This ZooKeeper instance is not currently serving requests"}`)
		case "endless":
			for block := make([]byte, 1<<20); r.Context().Err() == nil; {
				w.Write(block)
			}
		}
	}))
	defer web.Close()
	for command, want := range map[string]string{
		"redirect": "HTTP status 302", "page": "not an AdminServer's answer", "other": "not an AdminServer's answer",
		"unknown": "Unknown command", "idle": "not serving", "endless": "over the limit of 64 MiB",
	} {
		_, err := runAdminCommand(t.Context(), configFor(), web.Listener.Addr().String(), command)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %s", command, err, want)
		}
	}
	if redirected.Load() {
		t.Error("a redirect was followed")
	}
	hasty := session.Config{ConnectTimeout: 50 * time.Millisecond}
	if _, err := runAdminCommand(t.Context(), hasty, zktest.MuteAddr(t), "dump"); err == nil || !strings.HasSuffix(err.Error(), "no answer in 50ms") {
		t.Errorf("a silent one: %v", err)
	}
}

func TestGarbledPathsAreSpelledAgain(t *testing.T) {
	root := zktest.Root(t)
	ours := zktest.Client(t, zktest.Server(t))
	create(t, ours, zk.FlagPersistent, root+"/été")
	create(t, ours, zk.FlagEphemeral, root+"/été/café", root+"/été/why?", root+"/naïve")
	create(t, zktest.Client(t, zktest.Server(t)), zk.FlagEphemeral, root+"/été/cafè", root+"/été/why¿")

	owned := sessionPaths{ours.SessionID(): {root + "/?t?/caf?", root + "/?t?/why?", root + "/na\xefve", root + "/?t?/gone?"}}
	must(t, owned.respellOwned(t.Context(), open(t, zktest.Server(t), "")))
	want := sessionPaths{ours.SessionID(): {root + "/naïve", root + "/été/café", root + "/été/gone?", root + "/été/why?"}}
	if !reflect.DeepEqual(owned, want) {
		t.Errorf("got %q", owned[ours.SessionID()])
	}
}

func FuzzParseWatches(f *testing.F) {
	want := sessionPaths{1: {"/a b"}, -0xffffffffffffff: {"/a b"}}
	for _, text := range []string{"/a b\r\n\t0x1\n\t0xff00000000000001\n/none\n\n", "0x1\n\t/a b\n0x2\n0xff00000000000001\r\n\t/a b\r\n\n"} {
		if got, err := parseSessionPaths(text); err != nil || !reflect.DeepEqual(got, want) {
			f.Errorf("%q gave %+v, %v", text, got, err)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		watched, _ := parseSessionPaths(text)
		for _, paths := range watched {
			if slices.ContainsFunc(paths, func(path string) bool { return !strings.HasPrefix(path, "/") }) {
				t.Errorf("watches on %q", paths)
			}
		}
	})
}
