package session_test

import (
	"bytes"
	"flag"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"zksh/internal/sandbox"
	"zksh/internal/session"
	"zksh/internal/testkit/zktest"
	"zksh/internal/znode"
)

// Property tests repeat from run to run. -rapid.seed chooses other cases.
func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

func TestPausesKeepWithinThePolicy(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base := time.Duration(rapid.Int64Range(1, int64(time.Hour)).Draw(t, "base"))
		policy := session.RetryPolicy{Times: rapid.IntRange(0, 100).Draw(t, "times"), Delay: base, MaxDelay: base * time.Duration(rapid.IntRange(1, 1000).Draw(t, "span"))}
		retries := rapid.IntRange(0, 100).Draw(t, "retries")
		pause, allowed := policy.Pause(retries, time.Hour)
		if allowed != (retries < policy.Times) || allowed && (pause < base || pause > policy.MaxDelay || pause>>(retries+1) > base) {
			t.Fatalf("a pause of %v, allowed: %v", pause, allowed)
		}
	})
	timed := session.RetryPolicy{For: time.Minute}
	_, early := timed.Pause(1000, time.Second)
	if _, late := timed.Pause(0, time.Minute); !early || late {
		t.Errorf("allowed early: %v, late: %v", early, late)
	}
}

func TestPolicyBoundsTheRetries(t *testing.T) {
	for _, times := range []int{0, 2} {
		s, proxy := openProxied(t, func(c *session.Config) { c.Retry = &session.RetryPolicy{Times: times} })
		tries := 0
		wantCode(t, s.Retry(t.Context(), "/", func(link *session.Link) error {
			tries++
			proxy.DropReply(opGetData)
			_, err := link.Read(t.Context(), znode.Read{Kind: znode.ReadData, Path: "/"})
			return err
		}), znode.ConnectionLoss)
		if tries != times+1 {
			t.Errorf("%d tries with %d retries", tries, times)
		}
	}
}

// traces keeps what a session traces.
type traces struct {
	mu  sync.Mutex
	all []session.Trace
}

func (r *traces) add(trace session.Trace) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.all = append(r.all, trace)
}

func (r *traces) outcomes(request string) (outcomes []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, trace := range r.all {
		if trace.Request == request {
			outcomes = append(outcomes, trace.Outcome)
		}
	}
	return outcomes
}

func TestAChosenPolicySitsOutAnOutageButRepeatsNoWrite(t *testing.T) {
	proxy, heard := zktest.NewProxy(t, zktest.Server(t)), &traces{}
	proxy.Refuse()
	s := openWith(t, session.Config{
		Address: address(t, proxy.Addr()+zktest.Root(t)), ConnectTimeout: time.Millisecond,
		Retry: &session.RetryPolicy{For: time.Hour, Outages: true}, Trace: heard.add,
	})
	proxy.DropReply(opCreate)
	outcome := make(chan error)
	go func() {
		_, err := s.Create(t.Context(), node("/a", ""))
		outcome <- err
	}()
	zktest.Eventually(t, "many connect timeouts", func() bool { return len(heard.outcomes("connect")) > 3 })
	proxy.Heal()
	if err := <-outcome; !znode.Uncertain(err) {
		t.Errorf("got %v", err)
	}
	get(t, s, "/a")
	if got := heard.outcomes("create"); !slices.Equal(got, []string{"ConnectionLoss"}) || proxy.Requests(opCreate) != 1 {
		t.Errorf("%d writes, traced as %q", proxy.Requests(opCreate), got)
	}
}

func TestNamesAreResolvedAtEachAttempt(t *testing.T) {
	proxy := zktest.NewProxy(t, zktest.Server(t))
	_, port, _ := net.SplitHostPort(proxy.Addr())
	heard := &traces{}
	config := patient(t, "absent.test:"+port+", moving.test:"+port)
	config.Trace = heard.add
	s := openWith(t, config)
	for range 2 {
		before := len(heard.outcomes("connect"))
		zktest.Eventually(t, "a round of failures", func() bool { return len(heard.outcomes("connect")) >= before+2 })
		if got := heard.outcomes("connect")[before]; !strings.Contains(got, "does not resolve") {
			t.Errorf("got %q", got)
		}
		names.Set("moving.test", "127.0.0.1")
		get(t, s, "/")
		names.Set("moving.test")
		proxy.Cut()
	}
}

func TestANameForManyServersGetsPastOneThatDoesNotServe(t *testing.T) {
	_, port, _ := net.SplitHostPort(zktest.Server(t))
	idle, err := net.Listen("tcp", "127.0.0.2:"+port)
	check(t, err)
	defer idle.Close()
	go func() {
		for conn, err := idle.Accept(); err == nil; conn, err = idle.Accept() {
			conn.Close()
		}
	}()
	names.Set("pool.test", "127.0.0.2", "127.0.0.1")
	get(t, openWith(t, patient(t, "pool.test:"+port)), "/")
}

func TestValuesOfSeveralMegabytes(t *testing.T) {
	t.Parallel()
	value := bytes.Repeat([]byte("0123456789"), 500_000)
	s, proxy := openProxied(t)
	_, err := s.Write(t.Context(), znode.SetStep("/", value, znode.AnyVersion))
	wantCode(t, err, znode.TooLarge)
	if hint := detail(err); !strings.Contains(hint, "5000000 bytes") || !strings.Contains(hint, "jute.maxbuffer") || get(t, s, "/").Stat.Version != 0 || proxy.Requests(opSetData) > 1 {
		t.Errorf("got %q after %d writes", hint, proxy.Requests(opSetData))
	}

	raised := openWith(t, patient(t, zktest.Start(t, sandbox.Options{JVMFlags: []string{"-Djute.maxbuffer=33000000"}}).Hosts()))
	create(t, raised, node("/big", string(value)))
	if !bytes.Equal(get(t, raised, "/big").Data, value) {
		t.Error("another value came back")
	}
	_, err = raised.Write(t.Context(), znode.SetStep("/big", make([]byte, session.MaxValue), znode.AnyVersion))
	check(t, err)
	_, err = raised.Write(t.Context(), znode.SetStep("/big", make([]byte, session.MaxValue+1<<20), znode.AnyVersion))
	wantCode(t, err, znode.TooLarge)
	if size := len(get(t, raised, "/big").Data); size != session.MaxValue || znode.Uncertain(err) {
		t.Errorf("%d bytes after %v", size, err)
	}
}

func TestReadOnlySessionMovesToAServerThatTakesWrites(t *testing.T) {
	t.Parallel()
	ensemble := zktest.StartPartitionable(t, sandbox.Options{
		Config:   []string{"localSessionsEnabled=true", "localSessionsUpgradingEnabled=true", "syncLimit=8"},
		JVMFlags: []string{"-Dreadonlymode.enabled=true"},
	})
	cutOff, leader := zktest.Follower(t, ensemble.Ensemble), zktest.NewRawProxy(t, zktest.Leader(t, ensemble.Ensemble).Addr())
	leader.Refuse()
	ensemble.Isolate(cutOff)
	zktest.Eventually(t, "a read-only server", func() bool { return zktest.FourLetter(t, cutOff.Addr(), "isro") == "ro" })

	_, err := openWith(t, session.Config{Address: address(t, cutOff.Addr()), ConnectTimeout: time.Second}).Read(t.Context(), znode.ReadData, "/")
	wantCode(t, err, znode.NoServer)

	config := patient(t, cutOff.Addr()+","+leader.Addr())
	config.AllowReadOnly = true
	s := openWith(t, config)
	heard := observe(s)
	get(t, s, "/")
	heard.await(t, session.ReadOnly)
	_, err = s.Create(t.Context(), node("/a", ""))
	wantCode(t, err, znode.NotReadOnly)

	leader.Heal()
	heard.await(t, session.Reconnected)
	create(t, s, node("/a", ""))
}
