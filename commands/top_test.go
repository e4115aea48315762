package commands_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"zksh/internal/sandbox"
	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

type topSample struct {
	Time    time.Time
	Verdict string
	Gap     bool
	Servers []struct{ Rate *float64 }
	Clients []struct {
		Session, Client, Server string
		Rate                    float64
	}
	Paths []struct {
		Path   string
		Writes int
	}
}

// samplesOf parses the whole lines that top has printed so far.
func samplesOf(t *testing.T, top *shelltest.Process) (samples []topSample) {
	t.Helper()
	printed := top.Stdout()
	for line := range strings.Lines(printed[:strings.LastIndexByte(printed, '\n')+1]) {
		var sample topSample
		if err := json.Unmarshal([]byte(line), &sample); err != nil {
			t.Fatalf("%v in %s", err, line)
		}
		samples = append(samples, sample)
	}
	return samples
}

// awaitSample waits for a sample that is printed from now on.
func awaitSample(t *testing.T, top *shelltest.Process, what string, matches func(topSample) bool) {
	t.Helper()
	earlier := len(samplesOf(t, top))
	zktest.Eventually(t, what, func() bool { return slices.ContainsFunc(samplesOf(t, top)[earlier:], matches) })
}

func TestTopCountsWritesWithoutReading(t *testing.T) {
	root := zktest.Root(t)
	direct := shelltest.At(t, zktest.Server(t)+root)
	wantOutcome(t, direct.Pipe("create /app\ncreate /app/hot\ncreate /other"), 0)
	if !zktest.Since(t, "3.6") {
		wantOutcome(t, direct.Run("top", "--count", "1", "--interval", "50ms", "/app"), 1, "\tserver\t", "Writes cannot be counted", "3.6")
		return
	}
	raw := zktest.NewRawProxy(t, zktest.Server(t))
	top := shelltest.At(t, raw.Addr()+root).Start("--trace", "top", "--json", "--interval", "50ms", "/app")
	counting := func(s topSample) bool { return !s.Gap }
	awaitSample(t, top, "the counting to start", counting)
	wantOutcome(t, direct.Pipe(strings.Repeat("set /app/hot x\nset /other x\n", 20)+"create /app/brief\ndelete /app/brief"), 0)
	zktest.Eventually(t, "the notifications", func() bool {
		return strings.Contains(top.Stdout(), `"/app/brief","writes":2`) || strings.Count(top.Stdout(), `"/app/brief"`) == 2
	})

	raw.Refuse()
	awaitSample(t, top, "a gap", func(s topSample) bool { return s.Gap && s.Verdict == "no-answer" && len(s.Clients) == 0 })
	raw.Heal()
	awaitSample(t, top, "the counting to go on", counting)
	direct.Must("set", "/app", "x")
	var totals map[string]int
	zktest.Eventually(t, "the last write", func() bool {
		totals = map[string]int{}
		for _, sample := range samplesOf(t, top) {
			for i, path := range sample.Paths {
				if totals[path.Path] += path.Writes; i > 0 && path.Writes > sample.Paths[i-1].Writes {
					t.Fatalf("not ranked: %+v", sample.Paths)
				}
			}
		}
		return totals["/app"] == 1
	})
	if len(totals) != 3 || totals["/app/hot"] != 20 || totals["/app/brief"] != 2 {
		t.Errorf("counted %v", totals)
	}
	if trace := top.Stderr(); !strings.Contains(trace, "exists") || strings.Contains(trace, "getData") || strings.Contains(trace, "multiRead") || strings.Contains(trace, "getChildren") {
		t.Errorf("the requests:\n%s", trace)
	}
}

func TestTopRatesSurviveResetsAndARestart(t *testing.T) {
	t.Parallel()
	servers := zktest.Start(t, sandbox.Options{})
	server := servers.Members()[0]
	ownEphemerals(t, server.Addr()) // an idle client, which must not come first
	busy := zktest.Client(t, server.Addr())
	repeatUntilStopped(t, func(int) {
		_, _, _ = busy.Exists("/") // it fails while the server is down
		time.Sleep(time.Millisecond)
	})
	top := shelltest.At(t, server.Addr()).Start("top", "--json", "--interval", "100ms")
	ranksBusyFirst := func(s topSample) bool {
		return len(s.Clients) > 1 && s.Clients[0].Session == fmt.Sprintf("%#x", busy.SessionID()) && s.Clients[0].Rate > 0 && s.Clients[0].Server == server.Addr() &&
			s.Servers[0].Rate != nil && *s.Servers[0].Rate > 0
	}
	awaitSample(t, top, "the busy client", ranksBusyFirst)
	for _, word := range []string{"srst", "crst"} {
		zktest.FourLetter(t, server.Addr(), word)
		awaitSample(t, top, "rates after "+word, ranksBusyFirst)
	}
	server.Stop()
	awaitSample(t, top, "no rate", func(s topSample) bool { return s.Servers[0].Rate == nil })
	if err := server.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	awaitSample(t, top, "rates after the restart", ranksBusyFirst)
	if printed := top.Stdout(); strings.Contains(printed, `":-`) {
		t.Errorf("a negative figure:\n%s", printed)
	}
}
