//go:build unix

package commands_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"zksh/internal/sandbox"
	"zksh/internal/testkit/peertest"
	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

// contenderKeys are the keys of locks --json that a diagnosis fills.
type contenderKeys struct {
	Path, Session, Data  string
	Holder, Unsure, Ours bool
	Granted              *time.Time
	Connected, Abandoned *bool
	Deadlock             []string
	Blocks               *int
}

func (c contenderKeys) String() string {
	text, _ := json.Marshal(c)
	return string(text)
}

func decodeLines[T any](t *testing.T, lines string) (records []T) {
	t.Helper()
	for line := range strings.Lines(lines) {
		var record T
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			t.Fatalf("%v: %s", err, line)
		}
		records = append(records, record)
	}
	return records
}

func is[T comparable](known *T, want T) bool { return known != nil && *known == want }

func wantMatch(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("no match for %s in:\n%s", pattern, text)
	}
}

// stage has real programs contend below the root of a shell.
type stage struct {
	*shelltest.Shell
	t    *testing.T
	peer *peertest.Peer
}

func newStage(t *testing.T, peer *peertest.Peer) stage {
	return stage{Shell: shelltest.New(t), t: t, peer: peer}
}

func (s stage) open(lock peertest.Lock) *peertest.Contender {
	if lock.Server == "" {
		lock.Server = zktest.Server(s.t)
	}
	lock.Path = s.Root + lock.Path
	return s.peer.Open(lock)
}

func (s stage) hold(lock peertest.Lock) *peertest.Contender {
	s.t.Helper()
	contender := s.open(lock)
	if err := contender.Acquire(); err != nil {
		s.t.Fatal(err)
	}
	return contender
}

// queue returns once the contender has set its watch.
func (s stage) queue(lock peertest.Lock) *peertest.Contender {
	s.t.Helper()
	watches := func() (count int) {
		for _, listing := range strings.Split("\n"+zktest.FourLetter(s.t, zktest.Server(s.t), "wchp"), "\n"+s.Root+lock.Path+"/")[1:] {
			sessions, _, _ := strings.Cut(listing, "\n/")
			count += strings.Count(sessions, "\t")
		}
		return count
	}
	before, contender := watches(), s.open(lock)
	contender.Request()
	zktest.Eventually(s.t, "a waiter's watch", func() bool { return watches() > before })
	return contender
}

func (s stage) locks(args ...string) ([]contenderKeys, string) {
	s.t.Helper()
	result := s.Run(append([]string{"locks", "--json"}, args...)...)
	if result.Status != 0 {
		s.t.Fatalf("%+v", result)
	}
	return decodeLines[contenderKeys](s.t, result.Stdout), result.Stderr
}

func TestWhyCuratorIsStuck(t *testing.T) {
	t.Parallel()
	curator := peertest.Curator(t)
	t.Run("deadlock", func(t *testing.T) { testADeadlock(newStage(t, curator)) })
	t.Run("chain", func(t *testing.T) { testAChain(newStage(t, curator)) })
	t.Run("healthy", func(t *testing.T) { testHealthyCurator(newStage(t, curator)) })
	t.Run("crash", func(t *testing.T) { testACrashedHolder(newStage(t, curator)) })
}

func testADeadlock(s stage) {
	t := s.t
	one := s.hold(peertest.Lock{Path: "/l/a", Data: "one"})
	two := s.hold(peertest.Lock{Path: "/l/b", Data: "two"})
	s.queue(peertest.Lock{Path: "/l/b", SessionOf: one})
	s.queue(peertest.Lock{Path: "/l/a", SessionOf: two})
	s.queue(peertest.Lock{Path: "/l/a", Data: "three"})

	contenders, findings := s.locks("-R", "/")
	wantMatch(t, findings, `\A{"notice":"finding","code":"deadlock",.*"next":"session 0x\w+"}\n\z`)
	for _, c := range contenders {
		if inCycle := slices.Equal(c.Deadlock, []string{"/l/a", "/l/b"}); inCycle == (c.Data == "three") || c.Deadlock == nil || c.Holder && !is(c.Blocks, 2) {
			t.Errorf("%v", c)
		}
	}
	const cycle = `A possible deadlock: "(one|two)" \(session 0x\w+\) holds /l/. and waits for /l/.; "`
	const next = `.*Stopping either side will do; the next command shows one\.\s+Next: session 0x\w+\n`
	wantMatch(t, s.Run("locks", "/l/a").Stderr, cycle+next)
	wantMatch(t, s.Run("lock", "--try", "/l/a").Stderr, cycle+next)
	wantMatch(t, s.Must("session", contenders[0].Session), `\nholds\t/l/a \(2 waiters\)\nawaits\t/l/b, held by "two" \(session`)

	prompt := s.Prompt()
	prompt.Type("unlock --force /l/a\r")
	prompt.WaitForLine("Delete this node? [y/N]")
	wantMatch(t, prompt.Screen(), "A possible deadlock")
	prompt.Type("n\r")
	prompt.WaitForPrompt()
	prompt.Type("browse /l/b\r")
	prompt.WaitUntil(func(screen string) bool {
		return strings.Contains(screen, "curator-mutex, 1 waiting") && strings.Contains(screen, "deadlock")
	})
}

func testAChain(s stage) {
	s.hold(peertest.Lock{Path: "/a", Data: "root"})
	middle := s.hold(peertest.Lock{Path: "/b", Data: "middle"})
	s.queue(peertest.Lock{Path: "/a", SessionOf: middle})
	s.queue(peertest.Lock{Path: "/b"})
	contenders, _ := s.locks("-R", "/")
	if !is(contenders[0].Blocks, 2) || !is(contenders[2].Blocks, 1) {
		s.t.Errorf("%v", contenders)
	}
	wantMatch(s.t, s.Run("locks", "/b").Stderr, `\A"root" \(session (0x\w+)\) holds /a and is the root of a chain: 2 sessions wait for it, through /a, /b.\n  Next: session 0x\w+\n\z`)
}

// Each recipe watches in its own way, and none of them is a finding.
func testHealthyCurator(s stage) {
	for path, kinds := range map[string][]peertest.Kind{
		"/mutex":     {peertest.Mutex, peertest.Mutex, peertest.Mutex},
		"/rw":        {peertest.Write, peertest.Write, peertest.Read, peertest.Read, peertest.Write},
		"/latch":     {peertest.Latch, peertest.Latch},
		"/writelock": {peertest.WriteLock, peertest.WriteLock},
	} {
		s.hold(peertest.Lock{Path: path, Kind: kinds[0]})
		for _, kind := range kinds[1:] {
			s.queue(peertest.Lock{Path: path, Kind: kind})
		}
	}
	s.hold(peertest.Lock{Path: "/own-read", Kind: peertest.WriteAndRead})
	writer := s.hold(peertest.Lock{Path: "/threads", Kind: peertest.Write})
	s.queue(peertest.Lock{Path: "/threads", Kind: peertest.Read, SessionOf: writer})

	contenders, findings := s.locks("-R", "/")
	holders := map[string]int{}
	for _, c := range contenders {
		if c.Unsure || !is(c.Connected, true) || !is(c.Abandoned, false) || len(c.Deadlock) > 0 {
			s.t.Errorf("%v", c)
		}
		if c.Holder {
			holders[c.Path]++
		}
	}
	if got := fmt.Sprint(holders); findings != "" || got != "map[/latch:1 /mutex:1 /own-read:2 /rw:1 /threads:1 /writelock:1]" {
		s.t.Errorf("the holders are %s, and the findings %q", got, findings)
	}
}

func testACrashedHolder(s stage) {
	s.hold(peertest.Lock{Path: "/job", Data: "worker", Timeout: time.Minute})
	waiter := s.Prompt()
	waiter.Type("lock /job\r")
	waiter.WaitFor("Waiting for /job")
	s.peer.Kill()

	waiter.WaitFor("The client that holds /job is gone")
	contenders, _ := s.locks("/job")
	if !is(contenders[0].Connected, false) || !is(contenders[1].Connected, true) || contenders[0].Deadlock != nil || contenders[0].Blocks != nil {
		s.t.Errorf("%v", contenders)
	}
	const gone = `"worker" \(session 0x\w+\) has no connection.* ends within 1m0\ds, by \d\d:\d\d:\d\d at the latest.*\n?.*Next: unlock --force /job/_c_`
	wantMatch(s.t, s.Run("locks", "/job").Stderr, gone)
	var timedOut string
	zktest.Eventually(s.t, "a timeout after joining the queue", func() bool {
		timedOut = s.Run("lock", "--timeout", "1s", "/job").Stderr
		return strings.Contains(timedOut, "Waiting")
	})
	wantMatch(s.t, timedOut, gone)
}

func TestWhyKazooIsStuck(t *testing.T) {
	t.Parallel()
	kazoo := peertest.Kazoo(t)
	t.Run("abandoned", func(t *testing.T) { testAnAbandonedWaiter(newStage(t, kazoo)) })
	t.Run("behind a reader", func(t *testing.T) {
		s := newStage(t, kazoo)
		s.hold(peertest.Lock{Path: "/plain", Kind: peertest.Read})
		s.hold(peertest.Lock{Path: "/plain", Kind: peertest.Mutex})
		s.hold(peertest.Lock{Path: "/rw", Kind: peertest.Read})
		s.queue(peertest.Lock{Path: "/rw", Kind: peertest.Write})
		result := s.Run("locks", "-R", "/")
		wantMatch(t, result.Stdout+result.Stderr, `\A(/plain\t\w+\tholder\t.*\n){2}/rw\t\w+\tholder\t.*\n/rw\t\w+\twaiter\t.*\n\z`)
	})
	t.Run("a reader and a later writer", func(t *testing.T) {
		s := newStage(t, kazoo)
		first := s.hold(peertest.Lock{Path: "/rw", Kind: peertest.Write})
		s.queue(peertest.Lock{Path: "/rw", Kind: peertest.Read})
		s.queue(peertest.Lock{Path: "/rw", Kind: peertest.Write})
		if err := first.Release(); err != nil {
			t.Fatal(err)
		}
		zktest.Eventually(t, "kazoo's deadlock", func() bool {
			contenders, findings := s.locks("/rw")
			return !contenders[0].Holder && !contenders[1].Holder && strings.Contains(findings, "waits for a writer that came after it")
		})
	})
	t.Run("semaphore", func(t *testing.T) {
		s := newStage(t, kazoo)
		first := s.hold(peertest.Lock{Path: "/pool", Kind: peertest.Semaphore, Data: "first"})
		s.hold(peertest.Lock{Path: "/pool", Kind: peertest.Semaphore})
		follower := s.Start("locks", "-W", "/pool")
		follower.WaitFor("2 holders")
		s.open(peertest.Lock{Path: "/pool", Kind: peertest.Semaphore, Data: "third"}).Request()
		follower.WaitFor(`"b'third'" queued`) // as kazoo spells it in its inner lock
		result := s.Run("locks", "-R", "/")
		wantMatch(t, result.Stdout+result.Stderr, `\A(/pool\t\w+\tholder\tlease\tkazoo-semaphore.*\n){2}/pool\t../pool-__lock__/\w+\twaiter\t.*third'\n\z`)
		requireEnd(t, s.Run("unlock", "--force", "/pool-__lock__"), 1, "only the waiters of the semaphore /pool")
		if err := first.Release(); err != nil {
			t.Fatal(err)
		}
		follower.WaitFor(`"first" released after`)
		follower.WaitFor(`"third" was granted`)
	})
}

// kazoo tries only once to delete the node of an attempt that has failed. Here that request is lost.
func testAnAbandonedWaiter(s stage) {
	const opDelete = 2
	proxy := zktest.NewInterceptor(s.t, zktest.Server(s.t), func(opcode int32) bool { return opcode != opDelete })
	s.hold(peertest.Lock{Path: "/job"})
	if got, err := s.open(peertest.Lock{Server: proxy.Addr(), Path: "/job", Data: "gave-up"}).Try(); got || err != nil {
		s.t.Fatal(got, err)
	}
	s.queue(peertest.Lock{Path: "/job"})
	var contenders []contenderKeys
	var findings string
	zktest.Eventually(s.t, "kazoo to reconnect", func() bool {
		contenders, findings = s.locks("/job")
		return contenders[1].Abandoned != nil
	})
	if !is(contenders[0].Abandoned, false) || !is(contenders[1].Abandoned, true) || !is(contenders[2].Abandoned, false) {
		s.t.Errorf("%v", contenders)
	}
	var finding struct{ Code, Next string }
	if err := json.Unmarshal([]byte(findings), &finding); err != nil || finding.Code != "abandoned-waiter" {
		s.t.Fatal(findings, err)
	}
	s.Must(strings.Fields(finding.Next)...)
	if contenders, findings := s.locks("/job"); len(contenders) != 2 || findings != "" {
		s.t.Errorf("after the advice: %v %s", contenders, findings)
	}
}

// The holder is connected, but to the member that does not answer.
func TestASilentMemberMakesNoClientGone(t *testing.T) {
	t.Parallel()
	ensemble := zktest.Start(t, sandbox.Options{Members: 3})
	leader, follower := zktest.Leader(t, ensemble), zktest.Follower(t, ensemble)
	shelltest.At(t, follower.Addr()).Start("-timeout", "60s", "lock", "/job").WaitFor("Locked")
	s := stage{Shell: shelltest.At(t, leader.Addr()), t: t}
	if !zktest.Since(t, "3.5") { // 3.4 does not name the other members, so their clients are unknown
		if contenders, _ := s.locks("/job"); contenders[0].Connected != nil {
			t.Errorf("%v", contenders)
		}
		return
	}
	zktest.Eventually(t, "the client on another member", func() bool {
		contenders, _ := s.locks("/job")
		return is(contenders[0].Connected, true)
	})
	if err := follower.Pause(); err != nil {
		t.Fatal(err)
	}
	contenders, findings := s.locks("/job")
	if contenders[0].Connected != nil {
		t.Errorf("%v", contenders)
	}
	wantMatch(t, findings, `\A[^\n]*It is unknown whether a client is gone: `+follower.Addr()+`: no answer[^\n]*\n\z`)
}

func TestFindingsThatADefaultServerHides(t *testing.T) {
	t.Parallel()
	server := zktest.Start(t, sandbox.Options{Config: []string{"4lw.commands.whitelist=srvr"}}).Hosts()
	s := stage{Shell: shelltest.At(t, server), t: t}
	s.Start("lock", "/job").WaitFor("Locked")
	s.Start("lock", "/job").WaitFor("Waiting")
	contenders, findings := s.locks("/job")
	if contenders[1].Connected != nil || contenders[1].Abandoned != nil {
		t.Errorf("%v", contenders)
	}
	wantMatch(t, findings, `\A[^\n]*is gone and whether a waiter is abandoned: that needs cons and wchp in 4lw.commands.whitelist, or --admin[^\n]*\n\z`)
	wantMatch(t, s.Run("lock", "--try", "/job").Stderr, `\ALock /job is not free[^\n]*\n\z`)
}
