package ensemble

import (
	"context"
	"errors"
	"slices"

	"zksh/internal/session"
)

// Survey is what the servers said at one moment.
type Survey struct {
	Servers []Server
	// Membership has no members for a standalone server, or where it was not or could not be read.
	Membership Membership
}

// AskListed examines the hosts of the configuration, all at once.
func AskListed(ctx context.Context, config session.Config) Survey {
	servers := concurrently(config.Address.Hosts, func(host string) Server { return examine(ctx, config, host) })
	return Survey{Servers: withLag(servers)}
}

// AskMembers examines the session's hosts and the members of their ensemble that they leave out.
// It uses the session only to read the membership, and only if a server says that there is a quorum.
func AskMembers(ctx context.Context, s *session.Session) Survey {
	config := s.Config()
	survey := AskListed(ctx, config)
	bounded, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
	defer cancel()
	if survey.Membership = readMembership(bounded, s, survey.Servers); len(survey.Membership.Members) == 0 {
		return survey
	}
	survey.Servers = newRoster(bounded, survey.Membership.Members, survey.Servers).complete(survey.Servers)
	if slices.ContainsFunc(survey.Servers, func(server Server) bool { return server.Role == "" }) {
		// Those that answered are asked again, since lag compares zxids of the same moment.
		survey.Servers = withLag(concurrently(survey.Servers, func(server Server) Server {
			if server.Err != nil {
				return server
			}
			fresh := examine(ctx, config, server.Address)
			fresh.Member = server.Member
			return fresh
		}))
	}
	return survey
}

func readMembership(ctx context.Context, s *session.Session, servers []Server) Membership {
	quorum := false
	for _, role := range []Role{Leader, Follower, Observer} {
		for _, server := range servers {
			if server.Role != role {
				continue
			}
			quorum = true
			if membership := ParseMembership(server.conf); len(membership.Members) > 0 {
				return membership
			}
		}
	}
	if !quorum {
		return Membership{}
	}
	node, _ := s.Unrooted().Get(ctx, session.ConfigPath) // without it the listed hosts are judged alone
	return ParseMembership(string(node.Data))
}

func withLag(servers []Server) []Server {
	if leaders := inRole(servers, Leader); len(leaders) == 1 {
		for _, server := range servers {
			if server.Role.inQuorum() {
				server.Stats.Lag = new(lag(leaders[0].Stats.Zxid, server.Stats.Zxid))
			}
		}
	}
	return servers
}

func inRole(servers []Server, roles ...Role) []Server {
	return slices.DeleteFunc(slices.Clone(servers), func(s Server) bool { return !slices.Contains(roles, s.Role) })
}

// Addresses lists where the survey's servers are asked.
func (s Survey) Addresses() []string {
	var addresses []string
	for _, server := range s.Servers {
		if !errors.Is(server.Err, errNoClientPort) {
			addresses = append(addresses, server.Address)
		}
	}
	return addresses
}
