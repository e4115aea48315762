//go:build unix

package commands_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
	"zksh/internal/value"
)

func TestTwelveRacingWritersLoseNoKey(t *testing.T) {
	t.Parallel()
	const writers, each, setData = 12, 10, 5
	direct := shelltest.New(t)
	direct.Must("create", "-b", "/c", gzipped(`{}`))
	// The first write of each waits for those of all the others, so that eleven of them must lose a race.
	var arrived atomic.Int32
	allArrived := make(chan struct{})
	proxy := zktest.NewInterceptor(t, zktest.Server(t), func(opcode int32) bool {
		if opcode == setData {
			if arrived.Add(1) == writers {
				close(allArrived)
			}
			select {
			case <-allArrived:
			case <-t.Context().Done():
			}
		}
		return true
	})
	sh := shelltest.At(t, proxy.Addr()+direct.Root)
	var racing sync.WaitGroup
	for writer := range writers {
		var script strings.Builder
		for i := range each {
			fmt.Fprintf(&script, "set --key w%d-%d /c %d\n", writer, i, i)
		}
		racing.Go(func() {
			if result := sh.Pipe(script.String()); result.Status != 0 || result.Stderr != "" {
				t.Errorf("writer %d: %+v", writer, result)
			}
		})
	}
	racing.Wait()
	stored := value.Decode([]byte(direct.Must("get", "--raw", "/c")))
	var keys map[string]int
	if err := json.Unmarshal(stored.Plain, &keys); err != nil || len(keys) != writers*each || stored.Packing != value.Gzip {
		t.Errorf("%d keys of %d, in %v: %v", len(keys), writers*each, stored.Packing, err)
	}
	if tries := int(arrived.Load()); tries < writers*each+writers-1 {
		t.Errorf("only %d tries, so there was no race", tries)
	}
}

func TestAKeyOnAPatternAsksOnceAndKeepsOtherWrites(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Pipe(`create -p /config/a/db {"pool":{"max":10},"host":"a"}
create -p /config/b/db {"pool":{"max":10},"host":"b"}
create -p /config/c/db {"pool":{"max":5},"host":"c"}`)
	p := sh.Prompt()
	p.Type("set /config/*/db --key pool.max 20\r")
	p.WaitFor("Set pool.max in 3 nodes? [y/N]")
	if screen := p.Screen(); strings.Count(screen, "-pool.max: 10") != 1 || strings.Count(screen, "+pool.max: 20") != 2 {
		t.Errorf("got\n%s", screen)
	}
	sh.Must("set", "--key", "host", "/config/a/db", "moved")
	sh.Pipe("delete /config/b/db\n" + `create /config/b/db {"host":"new","pool":{}}`)
	p.Type("y\r")
	p.WaitFor("Set pool.max in 3 nodes.")
	values := func() string { return sh.Pipe("get /config/a/db\nget /config/b/db\n").Stdout }
	if got, want := values(), `{"pool":{"max":20},"host":"moved"}`+"\n"+`{"host":"new","pool":{"max":20}}`+"\n"; got != want {
		t.Errorf("got\n%s", got)
	}
	sh.Must("undo")
	if got, want := values(), `{"pool":{"max":10},"host":"moved"}`+"\n"+`{"host":"new","pool":{}}`+"\n"; got != want {
		t.Errorf("after undo got\n%s", got)
	}
}

func TestSlipsWithAKeyAreNamedAtThePrompt(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Pipe(`create -p /svc/a/config {"pool":10}` + "\n" + `create -p /svc/b/config {"pool":10}`)
	p := sh.Prompt()
	p.Enter("set /svc/*/config pool 0")
	p.WaitFor("--key KEY")
	p.Enter("set --key pol /svc/a/config 3")
	p.WaitFor("pol is a new key in /svc/a/config. The nearest keys: pool.")
	if got := sh.Pipe("get /svc/b/config").Stdout; got != `{"pool":10}`+"\n" {
		t.Errorf("the forgotten --key left %q", got)
	}
}

func TestAnEmptiedNodeIsPutBackAndEachDiffShowsOnce(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Must("create", "/c", `{"pool":10}`)
	p := sh.Prompt()
	p.Enter("watch /c")
	p.Enter("set --key pool /c 20")
	if screen := p.Screen(); strings.Count(screen, "+pool: 20") != 1 {
		t.Errorf("got\n%s", screen)
	}
	sh.Must("set", "/c", "")
	p.WaitFor("To put back the one before: revert /c 1")
	p.Enter("revert /c 1")
	p.WaitFor("/c has the value of version 1 again.")
	p.Enter("unwatch --all")
	p.Enter("set --key pool /c 30")
	p.WaitFor("+pool: 30")
}

func TestRevertAsksWhereOnlyOneKeyWasShown(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Must("create", "/c", `{"pool":10,"host":"a"}`)
	p := sh.Prompt()
	p.Enter("watch --key pool /c")
	sh.Must("set", "/c", `{"pool":0,"host":"b"}`)
	p.WaitFor("pool: 10 → 0")
	p.Type("revert /c\r")
	p.WaitFor(`+host: "a"`)
	p.WaitFor("[y/N]")
	p.Type("y\r")
	p.WaitForPrompt()
	if screen := p.Screen(); !strings.Contains(screen, "version 0 again") || strings.Count(screen, `+host: "a"`) != 1 {
		t.Errorf("got\n%s", screen)
	}
}
