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
	var unread error
	if survey.Membership, unread = readMembership(bounded, s, survey.Servers); len(survey.Membership.Members) > 0 {
		survey.Servers = withLag(newRoster(bounded, survey.Membership.Members, survey.Servers).complete(survey.Servers))
	}
	// Those that answered are asked again: lag compares zxids of the same moment,
	// and a read that failed may have waited for a quorum that had just gone.
	if unread != nil || slices.ContainsFunc(survey.Servers, func(server Server) bool { return server.Role == "" }) {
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

// readMembership gives none where it cannot be read, and the listed hosts are then judged alone.
func readMembership(ctx context.Context, s *session.Session, servers []Server) (Membership, error) {
	quorum := false
	for _, role := range []Role{Leader, Follower, Observer} {
		for _, server := range servers {
			if server.Role != role {
				continue
			}
			quorum = true
			if membership := ParseMembership(server.conf); len(membership.Members) > 0 {
				return membership, nil
			}
		}
	}
	if !quorum {
		return Membership{}, nil
	}
	node, err := s.Unrooted().Get(ctx, session.ConfigPath)
	return ParseMembership(string(node.Data)), err
}

func withLag(servers []Server) []Server {
	if leaders := inRole(servers, Leader); len(leaders) == 1 {
		members := ParseMembership(leaders[0].conf).Members
		for _, server := range servers {
			if server.Role.inQuorum() && !server.belongsElsewhere(members) {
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
