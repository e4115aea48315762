package shell

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"zksh/internal/command"
)

// lookupTimeout bounds the lookup of one name. A name that is not found still matches itself.
const lookupTimeout = 3 * time.Second

// usedProfile is a profile that this shell has used. Its no-write and its proxy still protect its servers when those are named as hosts.
type usedProfile struct {
	name string
	// hosts is a function because Exhibitor and --follow-config change a session's hosts.
	hosts            func() []string
	noWrite, proxied bool
}

func (s *shell) rememberProfile(t target, hosts func() []string) {
	if name, _, _ := strings.Cut(t.profile, "/"); name != "" {
		s.usedProfiles = append(s.usedProfiles, usedProfile{name: name, hosts: hosts, noWrite: t.Session.NoWrite, proxied: t.Session.Proxy != nil})
	}
}

// respectUsedProfiles makes a host list no-write if it names a server of a no-write profile, and refuses it if that would go around the profile's proxy.
// It does not take the proxy over, since a name such as localhost means another machine there.
func (s *shell) respectUsedProfiles(t *target) error {
	var proxyLeft string
	for _, profile := range s.usedProfiles {
		leavesProxy := profile.proxied && t.Session.Proxy == nil
		leavesNoWrite := profile.noWrite && !t.Session.NoWrite
		if !leavesProxy && !leavesNoWrite {
			continue
		}
		switch host := profile.serverIn(s.running, *t); {
		case host != "" && leavesProxy:
			refusal := command.Refuse("Usage", "", fmt.Sprintf("%s is a server of the profile %s, which has a proxy, and a host list would go around that.", host, profile.name))
			return command.WithHint(refusal, "Name a profile instead, or start zksh with --proxy.")
		case host != "":
			s.warn(fmt.Sprintf("%s is a server of the no-write profile %s, so this connection is no-write too.", host, profile.name))
			t.Session.NoWrite = true
		case leavesProxy:
			proxyLeft = profile.name
		}
	}
	if proxyLeft != "" {
		s.warn(fmt.Sprintf("Connecting to %s directly, without the proxy of the profile %s.", t.Session.Address, proxyLeft))
	}
	return context.Cause(s.running) // an interrupted lookup may have missed a match
}

// serverIn returns the first of the target's hosts that is one of the profile's, or "".
func (p usedProfile) serverIn(ctx context.Context, t target) string {
	servers := serverMatcher{lookup: net.DefaultResolver.LookupNetIP, names: map[string][]string{}}
	if p.proxied || t.Session.Proxy != nil {
		// Only the proxy may resolve its names, so they match as they are written.
		servers.lookup = func(context.Context, string, string) ([]netip.Addr, error) { return nil, nil }
	}
	for _, host := range t.Session.Address.Hosts {
		if slices.ContainsFunc(p.hosts(), func(other string) bool { return servers.same(ctx, host, other) }) {
			return host
		}
	}
	return ""
}

// serverMatcher recognises one server under different spellings of HOST:PORT.
type serverMatcher struct {
	lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	names  map[string][]string
}

func (m serverMatcher) same(ctx context.Context, a, b string) bool {
	hostA, portA := splitServer(a)
	hostB, portB := splitServer(b)
	if portA != portB {
		return false
	}
	if hostA == hostB {
		return true
	}
	namesB := m.namesOf(ctx, hostB)
	return slices.ContainsFunc(m.namesOf(ctx, hostA), func(name string) bool { return slices.Contains(namesB, name) })
}

// namesOf returns a host's own name and its IP addresses.
func (m serverMatcher) namesOf(ctx context.Context, host string) []string {
	if m.names[host] == nil {
		ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		addresses, _ := m.lookup(ctx, "ip", host)
		m.names[host] = []string{strings.TrimSuffix(host, ".")}
		for _, address := range addresses {
			m.names[host] = append(m.names[host], address.Unmap().String())
		}
	}
	return m.names[host]
}

// splitServer reads a HOST:PORT that has been checked already.
func splitServer(address string) (host string, port int) {
	host, portText, _ := net.SplitHostPort(address)
	port, _ = strconv.Atoi(portText)
	return strings.ToLower(host), port
}
