package ensemble

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"zksh/internal/session"
	"zksh/internal/testkit/securetest"
	"zksh/internal/testkit/zktest"
)

// names answers every name lookup of these tests.
var names = securetest.ServeNames()

func TestMain(m *testing.M) { os.Exit(zktest.Main(m)) }

func configFor(hosts ...string) session.Config {
	return session.Config{Address: session.Address{Hosts: hosts}, ConnectTimeout: time.Minute}
}

func TestClientsListsThoseOfTheServersThatAnswer(t *testing.T) {
	server, dead := zktest.Server(t), zktest.DeadAddr(t)
	id := zktest.Client(t, server).SessionID()

	list := AskListed(t.Context(), configFor(dead, server)).ListClients(t.Context(), configFor())
	clients, err := list.Clients, list.Err()
	if err == nil || err.Error() != dead+": connection refused" || errors.Is(err, ErrRefused) {
		t.Errorf("error = %v, want the dead host named", err)
	}
	i := slices.IndexFunc(clients, func(c Client) bool { return c.SessionID == id })
	if i < 0 {
		t.Fatalf("session %#x is not among %+v", id, clients)
	}
	if c := clients[i]; c.Server != server || !strings.HasPrefix(c.Address, "127.0.0.1:") || c.Timeout != 30*time.Second || c.Since.IsZero() {
		t.Errorf("client = %+v", c)
	}
}

func TestParseClients(t *testing.T) {
	text := " /[0:0:0:0:0:0:0:1]:5000[1](queued=3,recved=70,sid=0xff00000000000001,lop=PING,est=1000,to=4000,lzxid=0xffffffffffffffff)\r\n" +
		" app.example/10.0.0.7:5001[1](queued=0,sid=0x2)\n" +
		" /10.0.0.7:5003[1](sid=0x3,lop=null)\n" +
		" /10.0.0.8:5002[0](queued=0,recved=1,sent=0)\n\n"
	want := []Client{
		{SessionID: -0xffffffffffffff, Address: "[0:0:0:0:0:0:0:1]:5000", Since: time.UnixMilli(1000), Timeout: 4 * time.Second, Requests: 70, Queued: 3, LastOperation: "PING"},
		{SessionID: 2, Address: "10.0.0.7:5001"},
		{SessionID: 3, Address: "10.0.0.7:5003"},
	}
	if got := parseClients(text); !slices.Equal(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestWhenConsCoversEveryClient(t *testing.T) {
	for name, test := range map[string]struct {
		server Server
		covers bool
	}{
		"3.4":               {Server{Role: Standalone, conf: "clientPort=1"}, true},
		"plain only":        {Server{Role: Standalone, conf: "clientPort=1\nsecureClientPort=-1"}, true},
		"TLS only":          {Server{Role: Standalone, conf: "clientPort=-1\nsecureClientPort=2"}, true},
		"both ports":        {Server{Role: Standalone, conf: "clientPort=1\nsecureClientPort=2"}, false},
		"conf refused":      {Server{Role: Standalone}, false},
		"members not known": {Server{Role: Leader, conf: "clientPort=1"}, false},
	} {
		test.server.Err = noAddressError("it is never dialled")
		if err := (Survey{Servers: []Server{test.server}}).ListClients(t.Context(), configFor()).Partial; errors.Is(err, ErrPartialList) == test.covers {
			t.Errorf("%s: %v", name, err)
		}
	}
}
