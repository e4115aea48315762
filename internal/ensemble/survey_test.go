package ensemble

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"zksh/internal/output"
	"zksh/internal/sandbox"
	"zksh/internal/session"
	"zksh/internal/testkit/zktest"
)

func TestSurveyOfAnEnsembleThatAllowsOnlySrvr(t *testing.T) {
	servers := zktest.Start(t, sandbox.Options{Members: 3, Config: []string{"4lw.commands.whitelist=srvr"}})
	// Members are picked by number, since a busy machine may bring an election at any time.
	members := servers.Members()
	config := configFor(members[0].Addr())
	config.Address.Chroot, config.ConnectTimeout = "/elsewhere", session.DefaultConnectTimeout
	s := session.Open(config)
	defer s.Close()
	await := func(verdict Verdict, reason string) (survey Survey) {
		t.Helper()
		last := ""
		zktest.Eventually(t, reason, func() bool {
			survey = AskMembers(t.Context(), s)
			gotVerdict, gotReason := survey.judgeRoles()
			if gotReason != last {
				t.Logf("%s: %s", gotVerdict, gotReason)
			}
			last = gotReason
			return gotVerdict == verdict && gotReason == reason
		})
		return survey
	}

	if !zktest.Since(t, "3.5") {
		s = session.Open(configFor(zktest.Leader(t, servers).Addr()))
		defer s.Close()
		await(Healthy, "1 of 1 servers serve; there may be members that are not listed")
		return
	}
	survey := await(Healthy, "3 of 3 servers serve; the quorum can lose 1 more")
	for i, member := range members {
		got := survey.Servers[i]
		if got.Address != member.Addr() || got.Member.ID != int64(member.ID) || !got.Role.Serves() {
			t.Errorf("server %d = %+v", member.ID, got)
		}
		if got.Stats.Lag == nil || got.Stats.Watches != nil || got.Stats.Nodes == 0 || !strings.HasPrefix(got.Stats.Version, "3.") {
			t.Errorf("server %d has %+v", member.ID, got.Stats)
		}
	}
	if err := survey.ListClients(t.Context(), config).Err(); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "4lw.commands.whitelist") {
		t.Errorf("cons: %v, want a refusal that names the setting", err)
	}

	members[2].Stop()
	await(Degraded, "2 of 3 servers serve; the quorum has no voter to spare")
	members[1].Stop()
	await(NoQuorum, "1 of 3 servers answer, and none takes writes; the members are as last seen")
	members[0].Stop()
	await(NoAnswer, "no server told its state")
}

func TestSurveyNamesWhyAHostSaysNothing(t *testing.T) {
	server := zktest.Server(t)
	if _, _, _, err := zktest.Client(t, server).ChildrenW("/"); err != nil {
		t.Fatal(err)
	}
	survey := AskListed(t.Context(), configFor(server, zktest.DeadAddr(t)))
	if got := survey.Servers[0]; got.Role != Standalone || got.Stats.Watches == nil || *got.Stats.Watches != 1 {
		t.Errorf("the server = %+v with %+v", got, got.Stats)
	}
	if got := survey.Servers[1]; got.Role != Unreachable || got.Err.Error() != "connection refused" {
		t.Errorf("the dead host = %+v", got)
	}

	hasty := configFor(zktest.MuteAddr(t))
	hasty.ConnectTimeout = 50 * time.Millisecond
	if err := AskListed(t.Context(), hasty).Servers[0].Err; err == nil || err.Error() != "no answer in 50ms" {
		t.Errorf("the mute host: %v", err)
	}
	if _, err := (&Server{Address: server}).send(t.Context(), configFor(), "nope"); !errors.Is(err, errHungUp) {
		t.Errorf("an unknown word: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := (&Server{Address: zktest.MuteAddr(t)}).send(ctx, configFor(), "srvr"); !errors.Is(err, context.Canceled) {
		t.Errorf("an interrupted word: %v", err)
	}
}

func TestJudge(t *testing.T) {
	for _, test := range []struct {
		roles   string
		verdict Verdict
		reason  string
	}{
		{"standalone", Healthy, "one standalone server"},
		{"standalone unreachable", Degraded, "1 of 2 servers serve"},
		{"standalone standalone", Degraded, "not one ensemble"},
		{"leader leader follower", Degraded, "2 servers say that they lead"},
		{"follower unreachable unreachable", Degraded, "their leader did not answer"},
		{"leader unreachable unreachable", Degraded, "1 of 3 servers serve"},
		{"leader follower follower follower follower", Healthy, "can lose 2 more"},
		{"leader follower follower observer", Healthy, "can lose 1 more"},
		{"leader follower not-serving observer", Degraded, "no voter to spare"},
		{"read-only not-serving unreachable", NoQuorum, "2 of 3 servers answer"},
		{"unknown unreachable", NoAnswer, "no server"},
	} {
		var survey Survey
		for role := range strings.FieldsSeq(test.roles) {
			member := Member{Observer: Role(role) == Observer}
			survey.Membership.Members = append(survey.Membership.Members, member)
			survey.Servers = append(survey.Servers, Server{Role: Role(role), Member: &member})
		}
		if verdict, reason := survey.judgeRoles(); verdict != test.verdict || !strings.Contains(reason, test.reason) {
			t.Errorf("%s: %s, %q; want %s, %q", test.roles, verdict, reason, test.verdict, test.reason)
		}
	}
}

func TestAFollowerOfAnotherEnsembleIsNotHealthy(t *testing.T) {
	const ours, theirs = "server.1=a:1:2\nserver.2=b:1:2", "server.1=x:1:2\nserver.2=y:1:2"
	for conf, want := range map[string]Verdict{ours: Healthy, ours + "\nserver.3=c:1:2": Healthy, theirs: Degraded} {
		survey := listedOnly([]Server{{Role: Leader, Stats: &Stats{}, conf: ours}, {Role: Follower, Stats: &Stats{}, conf: conf}})
		if hasLag := survey.Servers[1].Stats.Lag != nil; hasLag != (want == Healthy) {
			t.Errorf("a follower with %q has a lag: %t", conf, hasLag)
		}
		if verdict, reason := survey.judgeRoles(); verdict != want {
			t.Errorf("beside a follower with %q: %s, %q; want %s", conf, verdict, reason, want)
		}
	}
}

func TestLag(t *testing.T) {
	for _, test := range [][3]int64{
		{0x200000009, 0x200000004, 5},
		{0x200000009, 0x20000000a, 0},
		{0x200000000, 0x100000777, 0},
		{0x200000003, 0x100000777, 3},
	} {
		leader := Server{Stats: &Stats{Zxid: output.Hex(test[0])}}
		if got := leader.transactionsSince(output.Hex(test[1])); got != test[2] {
			t.Errorf("lag(%#x, %#x) = %d, want %d", test[0], test[1], got, test[2])
		}
	}
}

const srvrAnswer = "Zookeeper version: 3.9.4-7246445, built on 2025-08-19 19:52 UTC\nLatency min/avg/max: 0/1.0E-4/12\n" +
	"Received: 9\nSent: 8\nConnections: 2\nOutstanding: 1\nZxid: 0x100000002\nMode: follower\nNode count: 5\n"

func TestParseSrvr(t *testing.T) {
	role, stats, err := parseSrvr(strings.ReplaceAll(srvrAnswer, "\n", "\r\n"))
	want := Stats{Version: "3.9.4", Zxid: 0x100000002, Latency: Latency{0, 0.0001, 12}, Connections: new(int64(2)), Outstanding: 1, Nodes: 5, received: 9}
	if err != nil || role != Follower || !reflect.DeepEqual(*stats, want) {
		t.Errorf("got %s, %+v, %v", role, stats, err)
	}
	if role, _, err := parseSrvr("HTTP/1.1 400 Bad Request\r\n"); role != Unknown || err == nil || !strings.Contains(err.Error(), "HTTP/1.1") {
		t.Errorf("another protocol gives %s, %v", role, err)
	}
}

// ZooKeeper 3.4.3 has no line for them.
func TestSrvrWithoutConnections(t *testing.T) {
	role, stats, err := parseSrvr(strings.Replace(srvrAnswer, "Connections: 2\n", "", 1))
	if err != nil || role != Follower || stats.Connections != nil || stats.Nodes != 5 {
		t.Errorf("got %s, %+v, %v", role, stats, err)
	}
}

func TestZxidHeadroom(t *testing.T) {
	at := func(role Role, zxid output.Hex) Server { return Server{Role: role, Stats: &Stats{Zxid: zxid}} }
	headroom, known := Survey{Servers: []Server{at(Follower, 0x1ffffffff), at(Leader, 0x2fffffff0), {Role: Unreachable}}}.ZxidHeadroom()
	if headroom != 15 || !known {
		t.Errorf("got %d, %t", headroom, known)
	}
	if _, known := (Survey{Servers: []Server{at(Standalone, 0xfffffff0)}}).ZxidHeadroom(); known {
		t.Error("a standalone server has no epoch to end")
	}
}

func TestAQueueIsNeverNegative(t *testing.T) {
	_, stats, err := parseSrvr(strings.Replace(srvrAnswer, "Outstanding: 1", "Outstanding: -1", 1))
	if err != nil || stats.Outstanding != 0 {
		t.Errorf("the server's queue: %+v, %v", stats, err)
	}
	if clients := parseClients(" /10.0.0.7:5001[1](queued=-1,sid=0x1)\n"); len(clients) != 1 || clients[0].Queued != 0 {
		t.Errorf("a client's queue: %+v", clients)
	}
}

func TestAnAnswerThatLacksALineGivesNoFigures(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := rapid.SampledFrom([]string{"Latency", "Outstanding", "Zxid", "Mode", "Node count"}).Draw(t, "key")
		other := rapid.StringMatching(`[x-z]{1,5}`).Draw(t, "other")
		if _, stats, err := parseSrvr(strings.Replace(srvrAnswer, key, other, 1)); err == nil {
			t.Fatalf("without %s: %+v", key, stats)
		}
	})
}

func FuzzAnswers(f *testing.F) {
	f.Add(srvrAnswer)
	f.Add(" /[::1]:5[1](sid=0x1,to=4)\nserver.1=[::1]:1:2:observer;[::]:3")
	f.Fuzz(func(t *testing.T, text string) {
		if _, stats, err := parseSrvr(text); (stats == nil) == (err == nil) {
			t.Errorf("figures %v with error %v", stats, err)
		}
		if lines := strings.Count(text, "\n") + 1; len(parseClients(text)) > lines || len(ParseMembership(text).Members) > lines {
			t.Error("more entries than lines")
		}
	})
}
