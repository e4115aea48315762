package ensemble

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
)

var errNoClientPort = errors.New("the membership does not give its client port: add it to -server")

// roster matches the hosts that the user listed with the membership, which may spell them
// otherwise, leave their ports out, or give the plain ports where the user has the TLS ones.
type roster struct {
	members []Member
	// aliases holds each host's own name and IP addresses.
	aliases map[string][]string
}

func newRoster(ctx context.Context, members []Member, listed []Server) roster {
	var hosts []string
	for _, member := range members {
		hosts = append(hosts, member.reachableHost())
	}
	for _, server := range listed {
		host, _ := splitAddress(server.Address)
		hosts = append(hosts, host)
	}
	r := roster{members: members, aliases: map[string][]string{}}
	for i, aliases := range concurrently(hosts, func(host string) []string { return aliasesOf(ctx, host) }) {
		r.aliases[hosts[i]] = aliases
	}
	return r
}

func aliasesOf(ctx context.Context, host string) []string {
	aliases := []string{strings.ToLower(host)}
	addresses, _ := net.DefaultResolver.LookupIPAddr(ctx, host) // an unknown name still equals itself
	for _, address := range addresses {
		aliases = append(aliases, address.IP.String())
	}
	return aliases
}

func splitAddress(address string) (host, port string) {
	host, port, _ = net.SplitHostPort(address)
	return host, port
}

// at returns the members that run on a host.
func (r roster) at(host string) []*Member {
	var found []*Member
	for i, member := range r.members {
		if r.sameMachine(host, member.reachableHost()) {
			found = append(found, &r.members[i])
		}
	}
	return found
}

func (r roster) sameMachine(a, b string) bool {
	return slices.ContainsFunc(r.aliases[a], func(alias string) bool { return slices.Contains(r.aliases[b], alias) })
}

// sameServer reports a second name for a member, which would otherwise count as a second leader.
func (r roster) sameServer(a, b Server) bool {
	hostA, portA := splitAddress(a.Address)
	hostB, portB := splitAddress(b.Address)
	return portA == portB && r.sameMachine(hostA, hostB) || a.conf != "" && a.conf == b.conf
}

// pooled reports a name that stands for several members' machines, so that any of them may answer.
func (r roster) pooled(host string) bool {
	members := r.at(host)
	return slices.ContainsFunc(members, func(m *Member) bool { return !r.sameMachine(m.reachableHost(), members[0].reachableHost()) })
}

// identify returns the member behind a listed address, or nil.
func (r roster) identify(server Server) *Member {
	if server.belongsElsewhere(r.members) {
		return nil
	}
	if id, err := strconv.ParseInt(settings(server.conf, "=")["serverId"], 10, 64); err == nil && server.Role.inQuorum() {
		if i := slices.IndexFunc(r.members, func(m Member) bool { return m.ID == id }); i >= 0 {
			return &r.members[i]
		}
		return nil
	}
	host, port := splitAddress(server.Address)
	candidates := r.at(host)
	for _, member := range candidates {
		if member.ClientPort == port || len(candidates) == 1 {
			return member
		}
	}
	return nil
}

// borrowedPort returns the port at which a member answered although the membership gives
// another or none. The other members are likely to be set up alike.
func (r roster) borrowedPort(listed []Server) string {
	for _, server := range listed {
		host, port := splitAddress(server.Address)
		members := r.at(host)
		stated := slices.ContainsFunc(members, func(m *Member) bool { return m.ClientPort == port })
		if server.Role.inQuorum() && len(members) > 0 && !stated {
			return port
		}
	}
	return ""
}

// complete labels the listed servers and adds the members that they leave out, without a role
// where they are yet to be asked. Members come first, in order of id.
func (r roster) complete(listed []Server) []Server {
	known := map[int64]Server{}
	var strangers []Server
	for _, server := range listed {
		if host, _ := splitAddress(server.Address); r.pooled(host) {
			continue
		}
		switch member := r.identify(server); {
		case member != nil && known[member.ID].Member == nil:
			server.Member = member
			known[member.ID] = server
		case member == nil || !r.sameServer(server, known[member.ID]):
			strangers = append(strangers, server)
		}
	}
	var servers []Server
	borrowed, unplaced := r.borrowedPort(listed), 0
	for i, member := range r.members {
		server, found := known[member.ID]
		if !found {
			server = r.locate(&r.members[i], borrowed)
		}
		if server.Err == errNoClientPort {
			unplaced++
		}
		servers = append(servers, server)
	}
	if len(strangers) >= unplaced {
		// The members that cannot be placed are those strangers, in some order.
		servers = slices.DeleteFunc(servers, func(s Server) bool { return s.Err == errNoClientPort })
	}
	return append(servers, strangers...)
}

func (r roster) locate(member *Member, borrowedPort string) Server {
	host, port := member.reachableHost(), member.ClientPort
	if len(r.at(host)) == 1 {
		port = cmp.Or(borrowedPort, port)
	}
	if port == "" {
		return Server{Address: host, Member: member, Role: Unknown, Err: errNoClientPort}
	}
	return Server{Address: net.JoinHostPort(host, port), Member: member}
}
