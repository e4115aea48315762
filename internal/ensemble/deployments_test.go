package ensemble

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"zksh/internal/output"
	"zksh/internal/sandbox"
	"zksh/internal/session"
	"zksh/internal/testkit/zktest"
)

const notServingAnswer = "This ZooKeeper instance is not currently serving requests\n"

// standIn answers srvr, conf and mntr on loopback, so that a membership may hold any address.
type standIn struct {
	listener         net.Listener
	srvr, conf, mntr atomic.Value
}

func (s *standIn) addr() string { return s.listener.Addr().String() }

func (s *standIn) port() string {
	_, port := splitAddress(s.addr())
	return port
}

// standIns starts one for each mode. line words a member as a viewer has it; both count from 0.
func standIns(t *testing.T, modes string, line func(viewer, member int, port string) string) []*standIn {
	var all []*standIn
	for mode := range strings.FieldsSeq(modes) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { listener.Close() })
		s := &standIn{listener: listener}
		s.srvr.Store(strings.Replace(srvrAnswer, "follower", mode, 1))
		all = append(all, s)
	}
	for viewer, s := range all {
		conf := fmt.Sprintf("serverId=%d\nmembership: \n", viewer+1)
		for i, member := range all {
			conf += fmt.Sprintf("server.%d=%s\n", i+1, line(viewer, i, member.port()))
		}
		s.conf.Store(conf)
		go s.serve()
	}
	return all
}

func (s *standIn) serve() {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			return
		}
		word := make([]byte, 4)
		_, _ = io.ReadFull(conn, word)
		if answer := map[string]*atomic.Value{"srvr": &s.srvr, "conf": &s.conf, "mntr": &s.mntr}[string(word)]; answer != nil && answer.Load() != nil {
			_, _ = io.WriteString(conn, answer.Load().(string))
		}
		conn.Close()
	}
}

func plainLine(_, _ int, port string) string {
	return "127.0.0.1:2888:3888:participant;0.0.0.0:" + port
}

// dockerLine has each server name itself 0.0.0.0.
func dockerLine(viewer, member int, port string) string {
	if viewer == member {
		return "0.0.0.0:2888:3888:participant;0.0.0.0:" + port
	}
	return plainLine(viewer, member, port)
}

func openAt(t *testing.T, hosts ...string) *session.Session {
	config := configFor(hosts...)
	config.ConnectTimeout = 20 * time.Second
	s := session.Open(config)
	t.Cleanup(func() { s.Close() })
	return s
}

// wantSurvey requires a verdict, a part of its reason, and the rows as ID=ROLE.
func wantSurvey(t *testing.T, survey Survey, verdict Verdict, reason, rows string) {
	t.Helper()
	var got []string
	for _, server := range survey.Servers {
		id := "?"
		if server.Member != nil {
			id = fmt.Sprint(server.Member.ID)
		}
		got = append(got, id+"="+string(server.Role))
		if host, _ := splitAddress(server.Address); net.ParseIP(host).IsUnspecified() {
			t.Errorf("server %s is asked at %s", id, server.Address)
		}
	}
	gotVerdict, gotReason := survey.judgeRoles()
	if gotVerdict != verdict || !strings.Contains(gotReason, reason) || strings.Join(got, " ") != rows {
		t.Errorf("got %s: %s %v\nwant %s: %s [%s]", gotVerdict, gotReason, got, verdict, reason, rows)
	}
}

func TestMembersThatNameThemselvesByAWildcard(t *testing.T) {
	all := standIns(t, "follower leader follower", dockerLine)
	for _, listed := range [][]string{{all[0].addr()}, {all[1].addr()}, {all[2].addr(), all[1].addr(), all[0].addr()}} {
		wantSurvey(t, AskMembers(t.Context(), openAt(t, listed...)), Healthy, "3 of 3 servers serve; the quorum can lose 1", "1=follower 2=leader 3=follower")
	}
	pair := standIns(t, "follower leader", dockerLine)
	wantSurvey(t, AskMembers(t.Context(), openAt(t, pair[0].addr(), pair[1].addr())), Healthy, "2 of 2", "1=follower 2=leader")
}

func TestMembersThatSpellEachOtherDifferently(t *testing.T) {
	names.Set("zk.test", "127.0.0.1")
	all := standIns(t, "follower leader follower", func(viewer, _ int, port string) string {
		return []string{"zk.test", "127.0.0.1", "ZK.test"}[viewer] + ":2888:3888;0.0.0.0:" + port
	})
	wantSurvey(t, AskMembers(t.Context(), openAt(t, all[1].addr())), Healthy, "3 of 3", "1=follower 2=leader 3=follower")
}

func TestMembersWithOneClientAddress(t *testing.T) {
	for _, peer := range []string{"127.0.0.%d", "pod-%d.test"} {
		var first string
		all := standIns(t, "leader follower follower", func(_, member int, port string) string {
			if first == "" {
				first = port
			}
			return fmt.Sprintf(peer+":2888:3888:participant;127.0.0.1:%s", member+1, first)
		})
		survey := AskMembers(t.Context(), openAt(t, all[0].addr()))
		wantSurvey(t, survey, "unknown", "1 of 3 servers serve; 2 cannot be asked", "1=leader 2=unknown 3=unknown")
		if spare, known := survey.Spare(); known {
			t.Errorf("%d to spare", spare)
		}
		wantSurvey(t, AskMembers(t.Context(), openAt(t, all[0].addr(), all[1].addr(), all[2].addr())), Healthy, "3 of 3", "1=leader 2=follower 3=follower")
	}
}

func TestAnAddressThatLeadsToAnotherMember(t *testing.T) {
	all := standIns(t, "leader follower follower", plainLine)
	all[2].conf.Store(all[1].conf.Load())
	wantSurvey(t, AskMembers(t.Context(), openAt(t, all[0].addr())), "unknown", "2 of 3", "1=leader 2=follower 3=unknown")
}

func TestMembersWhoseNamesDoNotResolveHere(t *testing.T) {
	all := standIns(t, "leader follower follower", func(_, member int, _ string) string {
		return fmt.Sprintf("container-%d.test:2888:3888;0.0.0.0:2181", member+1)
	})
	wantSurvey(t, AskMembers(t.Context(), openAt(t, all[0].addr())), "unknown", "1 of 3", "1=leader 2=unknown 3=unknown")
	wantSurvey(t, AskMembers(t.Context(), openAt(t, all[0].addr(), all[1].addr(), zktest.DeadAddr(t))), Degraded, "2 of 3", "1=leader 2=follower ?=unreachable")
}

func TestALoadBalancerIsNotTakenForAMember(t *testing.T) {
	all := standIns(t, "leader follower follower", plainLine)
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	// Each word reaches another member.
	balancer := &standIn{listener: listener}
	balancer.srvr.Store(all[0].srvr.Load())
	balancer.conf.Store(all[1].conf.Load())
	go balancer.serve()
	wantSurvey(t, AskMembers(t.Context(), openAt(t, balancer.addr())), Healthy, "3 of 3", "1=leader 2=follower 3=follower")
}

func TestPublishedPortsKeepTheirMembers(t *testing.T) {
	all := standIns(t, "leader follower follower", func(_, member int, _ string) string {
		return fmt.Sprintf("container-%d.test:2888:3888;0.0.0.0:2181", member+1)
	})
	hosts := []string{all[0].addr(), all[1].addr(), all[2].addr()}
	s := openAt(t, hosts...)
	wantSurvey(t, AskMembers(t.Context(), s), Healthy, "3 of 3", "1=leader 2=follower 3=follower")
	all[2].listener.Close()
	wantSurvey(t, AskMembers(t.Context(), s), Degraded, "2 of 3 servers serve; the quorum has no voter to spare", "1=leader 2=follower 3=unreachable")

	all[0].srvr.Store(notServingAnswer)
	wantSurvey(t, AskMembers(t.Context(), openAt(t, hosts[:2]...)), "unknown", "1 of 3", "1=unknown 2=follower 3=unknown ?=not-serving")
}

func TestAServerListedTwiceCountsOnce(t *testing.T) {
	names.Set("twice.test", "127.0.0.1")
	_, port := splitAddress(zktest.Server(t))
	wantSurvey(t, AskListed(t.Context(), configFor(zktest.Server(t), "twice.test:"+port)), Healthy, "one standalone server", "?=standalone")
	leader := standIns(t, "leader follower", plainLine)[0]
	wantSurvey(t, AskListed(t.Context(), configFor(leader.addr(), zktest.NewRawProxy(t, leader.addr()).Addr())), Healthy, "1 of 1", "?=leader")
}

func TestOnlyTheLastVoterIsTakenForALeaderThatServesNoClients(t *testing.T) {
	all := standIns(t, "follower leader follower", plainLine)
	all[1].srvr.Store(notServingAnswer)
	s := openAt(t, all[0].addr())
	wantSurvey(t, AskMembers(t.Context(), s), Healthy, "leads without serving clients; the quorum can lose 1", "1=follower 2=leader 3=follower")
	wantSurvey(t, AskListed(t.Context(), configFor(all[0].addr(), all[1].addr(), all[2].addr())), "unknown", "leaderServes=no", "?=follower ?=not-serving ?=follower")
	all[2].srvr.Store(notServingAnswer)
	wantSurvey(t, AskMembers(t.Context(), s), Degraded, "1 of 3", "1=follower 2=not-serving 3=not-serving")
}

func TestMembersAreRememberedWithoutAQuorum(t *testing.T) {
	all := standIns(t, "follower leader follower", dockerLine)
	s := openAt(t, all[0].addr())
	wantSurvey(t, AskMembers(t.Context(), s), Healthy, "3 of 3", "1=follower 2=leader 3=follower")
	all[0].srvr.Store(notServingAnswer)
	all[1].listener.Close()
	all[2].listener.Close()
	wantSurvey(t, AskMembers(t.Context(), s), NoQuorum, "1 of 3 servers answer", "1=not-serving 2=unreachable 3=unreachable")
	wantSurvey(t, AskMembers(t.Context(), openAt(t, all[0].addr())), NoQuorum, "may be members that are not listed", "?=not-serving")
}

// Real servers, behind proxies that show each a membership of its own, as Docker's published ports would.
func TestWildcardsAndLeaderServesOnServersThatAllowOnlySrvr(t *testing.T) {
	servers := zktest.Start(t, sandbox.Options{Members: 3, Config: []string{"4lw.commands.whitelist=srvr", "leaderServes=no"}})
	var proxies []string
	for viewer, member := range servers.Members() {
		var text string
		for i, other := range servers.Members() {
			_, port := splitAddress(other.Addr())
			text += fmt.Sprintf("server.%d=%s\n", i+1, dockerLine(viewer, i, port))
		}
		path := fmt.Sprint("/membership-for-", viewer)
		if _, err := zktest.Client(t, zktest.Follower(t, servers).Addr()).Create(path, []byte(text), 0, zk.WorldACL(zk.PermAll)); err != nil {
			t.Fatal(err)
		}
		proxy := zktest.NewProxy(t, member.Addr())
		proxy.Redirect(session.ConfigPath, path)
		proxies = append(proxies, proxy.Addr())
	}
	var survey Survey
	zktest.Eventually(t, "a healthy ensemble", func() bool {
		s := openAt(t, proxies[zktest.Follower(t, servers).ID-1])
		survey = AskMembers(t.Context(), s)
		verdict, _ := survey.judgeRoles()
		return verdict == Healthy
	})
	if len(survey.Servers) != 3 || len(inRole(survey.Servers, Leader)) != 1 || slices.ContainsFunc(survey.Servers, func(s Server) bool { return s.Member == nil }) {
		t.Errorf("the servers are %+v", survey.Servers)
	}
}

func TestKeepersAnswers(t *testing.T) {
	for zxid, want := range map[string]output.Hex{"0x1a": 26, "26": 26} {
		role, stats, err := parseSrvr("ClickHouse Keeper version: v24.8.4.13-stable-53195bc\nLatency min/avg/max: 0/1/12\n" +
			"Received: 9\nSent : 8\nConnections: 2\nOutstanding: 0\nZxid: " + zxid + "\nMode: leader\nNode count: 5\n")
		if err != nil || role != Leader || stats.Zxid != want || stats.Version != "keeper-24.8.4.13" {
			t.Errorf("got %s, %+v, %v", role, stats, err)
		}
	}
	clients := parseClients(" 10.0.0.7:5001(recved=1,sent=1,sid=0x0000000000000019,lop=List,est=1000,to=4000)\n [::1]:5(sid=0x1)\n")
	if len(clients) != 2 || clients[0].SessionID != 25 || clients[0].Address != "10.0.0.7:5001" || clients[1].Address != "[::1]:5" {
		t.Errorf("clients %+v", clients)
	}
	if members := ParseMembership("server.1=k1:9234;participant;1\nserver.2=k2:9234;learner;1").Members; !slices.Equal(members, []Member{{ID: 1, Host: "k1"}, {ID: 2, Host: "k2", Observer: true}}) {
		t.Errorf("members %+v", members)
	}
	idle := standIns(t, "follower", plainLine)[0]
	idle.srvr.Store("This instance is not currently serving requests")
	wantSurvey(t, AskListed(t.Context(), configFor(idle.addr())), NoQuorum, "1 of 1", "?=not-serving")
}
