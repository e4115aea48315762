package ensemble

import (
	"context"
	"errors"
	"slices"

	"zksh/internal/session"
)

// ClientHosts returns the hosts that a session should use, given the membership that source has published.
func ClientHosts(ctx context.Context, config session.Config, source, membership string) ([]string, error) {
	members := ParseMembership(membership).Members
	if !slices.ContainsFunc(members, func(m Member) bool { return m.ClientPort != "" }) {
		return nil, errors.New(session.ConfigPath + " names no client address")
	}
	r := newRoster(config, members, source)
	r.resolve(ctx, config, ServersAt(config.Address.Hosts))
	hosts := r.clientHosts(config.Address.Hosts)
	switch {
	case len(hosts) == 0:
		return nil, errors.New(session.ConfigPath + " names no client address that this machine can use")
	case r.isLeftOver(ctx, config, source):
		return nil, errors.New(session.ConfigPath + " is left over from the ensemble that this server's data came from")
	}
	return hosts, nil
}

// clientHosts lists the members' usable addresses. If some member has none, the current hosts that may be that member stay.
func (r roster) clientHosts(current []string) (hosts []string) {
	for _, member := range r.members {
		if address, err := r.clientAddress(member); err == nil {
			hosts = append(hosts, address)
		}
	}
	if len(hosts) == 0 || len(hosts) == len(r.members) {
		return hosts
	}
	unmatched := filter(current, func(host string) bool { return r.withAddress(host) == nil })
	return append(hosts, unmatched...)
}

// isLeftOver reports a membership that source is no part of. Only a member of a ZooKeeper ensemble
// keeps that node up to date; a standalone server or ClickHouse Keeper has it from a snapshot.
func (r roster) isLeftOver(ctx context.Context, config session.Config, source string) bool {
	_, port := splitAddress(source)
	wildcard := r.find(func(m Member) bool { return isWildcard(m.Host) && m.ClientPort == port })
	if r.withAddress(source) != nil || wildcard != nil {
		return false
	}
	server := askSrvr(ctx, config, source) // without an answer, nothing speaks against the membership
	return server.Role == Standalone || server.isKeeper()
}
