package session

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"golang.org/x/net/proxy"
)

// Proxy is a SOCKS5 proxy. It resolves the names too. A nil Proxy connects directly.
type Proxy struct {
	address string
	login   *proxy.Auth
}

// ParseProxy reads socks5://[USER:PASSWORD@]HOST:PORT. Its errors do not quote the text, since it may hold a password.
func ParseProxy(text string) (*Proxy, error) {
	malformed := errors.New("write socks5://HOST:PORT, as in socks5://127.0.0.1:1080")
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil {
		return nil, malformed
	}
	isSOCKS := parsed.Scheme == "socks5" || parsed.Scheme == "socks5h"
	hasMore := strings.Trim(parsed.Path, "/") != "" || parsed.RawQuery != "" || parsed.Fragment != ""
	if !isSOCKS || hasMore || parsed.Hostname() == "" || !isPort(parsed.Port()) {
		return nil, malformed
	}
	p := &Proxy{address: parsed.Host}
	if parsed.User != nil {
		password, _ := parsed.User.Password()
		p.login = &proxy.Auth{User: parsed.User.Username(), Password: password}
	}
	return p, nil
}

// String leaves the login out.
func (p *Proxy) String() string { return "socks5://" + p.address }

// HasPassword reports whether the proxy was given with a login.
func (p *Proxy) HasPassword() bool { return p != nil && p.login != nil }

// DialContext opens a socket. Every connection to a server starts here.
func (p *Proxy) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	direct := new(net.Dialer)
	if p == nil {
		return direct.DialContext(ctx, network, address)
	}
	socks, err := proxy.SOCKS5("tcp", p.address, p.login, direct)
	if err != nil {
		return nil, err
	}
	socket, err := socks.(proxy.ContextDialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, p.explain(ctx, err)
	}
	return proxiedConn{Conn: socket, target: targetAddr(address)}, nil
}

// explain says whether the proxy failed, or the way beyond it.
func (p *Proxy) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("through the proxy %s: %w", p.address, context.Cause(ctx))
	}
	cause := errors.Unwrap(err)
	if dialing, ok := errors.AsType[*net.OpError](cause); ok && dialing.Op == "dial" {
		return fmt.Errorf("the proxy %s cannot be reached: %s", p.address, Config{}.Reason(cause))
	}
	// ssh hangs up where other proxies give a reason.
	if IsHangUp(cause) {
		return fmt.Errorf("the proxy %s hung up: it cannot reach this host, or does not allow it", p.address)
	}
	return fmt.Errorf("the proxy %s did not connect: %s", p.address, strings.TrimPrefix(cause.Error(), "unknown error "))
}

// proxiedConn gives the server as its remote end. With the proxy's address, all servers
// would look like one, and a certificate for the proxy's machine would pass for any of them.
type proxiedConn struct {
	net.Conn
	target targetAddr
}

func (c proxiedConn) RemoteAddr() net.Addr { return c.target }

// targetAddr is a HOST:PORT as the proxy was given it.
type targetAddr string

func (targetAddr) Network() string  { return "tcp" }
func (a targetAddr) String() string { return string(a) }
