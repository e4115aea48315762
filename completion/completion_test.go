package completion_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"zksh/commands"
	"zksh/completion"
	"zksh/internal/command"
	"zksh/internal/console"
	"zksh/internal/session"
	"zksh/internal/syntax"
	"zksh/internal/testkit/zktest"
	"zksh/internal/watch"
	"zksh/internal/znode"
)

func TestMain(m *testing.M) { os.Exit(zktest.Main(m)) }

func envAt(t *testing.T, address session.Address, paths ...string) *command.Env {
	s := session.Open(session.Config{Address: address, ConnectTimeout: session.DefaultTimeout})
	connection := &command.Connection{Session: s, Watches: watch.NewRegistry(s)}
	t.Cleanup(func() {
		connection.Watches.Close()
		s.Close()
	})
	for batch := range slices.Chunk(paths, 2000) {
		var steps []znode.Step
		for _, path := range batch {
			steps = append(steps, znode.CreateStep(znode.NewNode{Path: path, ACL: znode.OpenACL()}))
		}
		if _, err := s.Write(t.Context(), steps...); err != nil {
			t.Fatal(err)
		}
	}
	env := &command.Env{Table: commands.Table()}
	env.SetConnection(connection)
	return env
}

func envWith(t *testing.T, paths ...string) *command.Env {
	return envAt(t, session.Address{Hosts: []string{zktest.Server(t)}, Chroot: zktest.Root(t)}, paths...)
}

// complete takes a line with ^ for the cursor, or with the cursor at its end.
func complete(t *testing.T, env *command.Env, line string) (found console.Completion) {
	before, after, _ := strings.Cut(line, "^")
	completer := completion.New(env, func() {})
	zktest.Eventually(t, "the candidates", func() bool {
		found = completer.Complete(before, after)
		return !found.Loading
	})
	return found
}

func TestCandidates(t *testing.T) {
	env := envWith(t, "/app", "/app/config", "/app/conf.d", "/app/conf.d/x", "/app/-x", "/app/a b", "/app/a b/c", "/日本", "/日曜", "/ids", "/ids/1", "/ids/10", "/ids/2")
	env.SetDirectory("/app")
	for line, want := range map[string][]string{
		"unw":                         {"unwatch "},
		"time unw":                    {"unwatch "},
		"help unw":                    {"unwatch "},
		"watch --ch":                  {"--children "},
		"watchmode p":                 {"permanent "},
		"get -s /app/con":             {"/app/conf.d/", "/app/config "},
		"time get conf.d/":            {"conf.d/x "},
		"get ../app/confi":            {"../app/config "},
		"get ..":                      {"../"},
		"get -- -":                    {"./-x "},
		"get a":                       {"'a b/^'"},
		`get "a b/^"`:                 {`"a b/c" `},
		`get "confi`:                  {`"config" `},
		"set config ":                 nil,
		"set -v ":                     nil,
		"get config fig":              {"config "},
		"getAcl config ":              nil,
		"get /missing/":               nil,
		"watch config -- ":            nil,
		"# get ":                      nil,
		"get config | ":               nil,
		"source completion_t":         {"completion_test.go "},
		"get config > completion":     {"completion.go ", "completion_test.go "},
		"get /app/ONF":                {"/app/conf.d/", "/app/config "},
		"get FIG":                     {"config "},
		"get /a/confi":                {"/app/config "},
		"get /A/c/":                   {"/app/conf.d/x "},
		"get ../a/c/x":                {"../app/conf.d/x "},
		"get /a/c":                    {"/app/conf.d/", "/app/config "},
		"get config/":                 nil,
		"getacl":                      {"getAcl "},
		"get /ids/":                   {"/ids/1 ", "/ids/2 ", "/ids/10 "},
		"setAcl config world:anyone:": {"world:anyone:cdrwa ", "world:anyone:r "},
		"setAcl config auth::r,di":    {"auth::r,digest:"},
	} {
		var got []string
		for _, candidate := range complete(t, env, line).Candidates {
			got = append(got, strings.TrimSuffix(candidate.Insert+"^"+candidate.Closing, "^"))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
	if common := complete(t, env, "get /").Common.Insert; common != "" {
		t.Errorf("common is %q", common)
	}
	if common := complete(t, env, "get /日").Common.Insert; common != "" {
		t.Errorf("common ends inside a character: %q", common)
	}
	if got := completion.Words(t.Context(), env, []string{"ls", "/app/a"}); !slices.Equal(got, []command.Choice{{Word: "/app/a b/", About: "1 child"}}) {
		t.Errorf("Words gave %q", got)
	}
	if watches := zktest.FourLetter(t, zktest.Server(t), "wchs"); !strings.Contains(watches, "Total watches:0") {
		t.Errorf("completion left watches: %s", watches)
	}
}

func TestWhatIsInsertedNamesTheNode(t *testing.T) {
	names := []string{"#", "$'x", "'", `'"`, "-v", ">", "a b", `a\`, "|", "\u202eevil", `"q`}
	paths := []string{"/d"}
	for _, name := range names {
		paths = append(paths, "/d/"+name)
	}
	env := envWith(t, paths...)
	env.SetDirectory("/d")
	for _, line := range []string{"get ", "get '", `get "`, "get $'"} {
		found := complete(t, env, line)
		var got []string
		for _, candidate := range found.Candidates {
			words, err := syntax.Split(line[:found.Start] + candidate.Insert + candidate.Closing)
			if err != nil || len(words) != 2 || words[1].IsRedirect() {
				t.Fatalf("%q does not give one word: %v", candidate.Insert, err)
			}
			call, err := env.NewCall(env.Table.Find("get"), env.Background, []string{words[1].Text})
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, call.Path(0))
		}
		if want := slices.Sorted(slices.Values(paths[1:])); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func TestAVeryWideParentIsCapped(t *testing.T) {
	paths := make([]string, 150_000)
	for i := range paths {
		paths[i] = fmt.Sprintf("/n%06d", i)
	}
	env := envWith(t, paths...)
	if found := complete(t, env, "get /"); len(found.Candidates) != 500 || found.Total != len(paths) || found.Common.Insert != "/n" {
		t.Errorf("%d candidates with %q in common", len(found.Candidates), found.Common.Insert)
	}
	if found := complete(t, env, "get /N1"); len(found.Candidates) != 500 || found.Total != 50_000 {
		t.Errorf("%d of %d in another case", len(found.Candidates), found.Total)
	}
	if found := complete(t, env, "get /n14999"); len(found.Candidates) != 10 {
		t.Errorf("got %v", found.Candidates)
	}
}

func TestASilentServerIsNotWaitedFor(t *testing.T) {
	env := envAt(t, session.Address{Hosts: []string{zktest.MuteAddr(t)}})
	if found := completion.New(env, func() {}).Complete("get /", ""); !found.Loading {
		t.Errorf("got %+v", found)
	}
}
