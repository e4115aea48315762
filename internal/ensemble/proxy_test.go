package ensemble

import (
	"crypto/x509"
	"io"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"zksh/internal/session"
	"zksh/internal/testkit/zktest"
)

// proxyThatKnows is a SOCKS5 proxy that leads the given names to loopback, and hangs up on anything else, as ssh does.
func proxyThatKnows(t *testing.T, known ...string) *session.Proxy {
	address := zktest.Serve(t, func(conn net.Conn) { relay(conn, known) })
	proxy, err := session.ParseProxy("socks5://" + address)
	must(t, err)
	return proxy
}

func relay(conn net.Conn, known []string) {
	next := func(length int) []byte {
		bytes := make([]byte, length)
		io.ReadFull(conn, bytes)
		return bytes
	}
	next(3)
	conn.Write([]byte{5, 0})
	name := string(next(int(next(5)[4])))
	port := next(2)
	for _, candidate := range known {
		if candidate != name {
			continue
		}
		server, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port[0])<<8 | int(port[1])})
		if err != nil {
			return
		}
		defer server.Close()
		conn.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
		go func() {
			io.Copy(server, conn)
			server.Close() // or the end of the test would wait for it to speak
		}()
		io.Copy(conn, server)
	}
}

func TestTheProxyResolvesTheMembersNames(t *testing.T) {
	hosts := []string{"inner-1.test", "inner-2.test", "inner-3.test"}
	all := standIns(t, "follower leader follower", func(_, member int, port string) string {
		return hosts[member] + ":2888:3888;0.0.0.0:" + port
	})
	// This process knows them too, so that a lookup of its own would show.
	for _, host := range hosts {
		names.Set(host, "127.0.0.1", "127.0.0.2")
	}
	config := configFor(hosts[0] + ":" + all[0].port())
	config.Proxy = proxyThatKnows(t, hosts[:2]...)
	s := session.Open(config)
	defer s.Close()
	survey := AskMembers(t.Context(), s)
	wantSurvey(t, survey, Degraded, "2 of 3", "1=follower 2=leader 3=unreachable")
	if err := survey.Servers[2].Err; !strings.Contains(err.Error(), "the proxy 127.0.0.1:") || !strings.Contains(err.Error(), "cannot reach this host") {
		t.Errorf("the third member: %v", err)
	}
	if aliases := newRoster(config, nil, "").aliasesOf(t.Context(), hosts[0]); len(aliases) != 1 {
		t.Errorf("the name was looked up here: %q", aliases)
	}
}

func TestACertificateForTheProxysAddressIsNotTheServers(t *testing.T) {
	web := httptest.NewTLSServer(nil) // its certificate is for 127.0.0.1
	defer web.Close()
	config := session.Config{ConnectTimeout: time.Minute, Proxy: proxyThatKnows(t, "inner.test"), TLS: &session.TLS{Roots: x509.NewCertPool()}}
	config.TLS.Roots.AddCert(web.Certificate())
	_, port := splitAddress(web.Listener.Addr().String())
	if _, err := config.Dial(t.Context(), "inner.test:"+port); err == nil || !strings.Contains(err.Error(), "not for inner.test") {
		t.Errorf("got %v", err)
	}
}
