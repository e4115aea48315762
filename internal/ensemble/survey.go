package ensemble

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"zksh/internal/session"
	"zksh/internal/znode"
)

// errOnlyLeads stands in place of the figures of a leader that takes no clients.
var errOnlyLeads = errors.New("it serves no clients (leaderServes=no); every other voter follows, so it leads")

// Survey is what the servers said at one moment.
type Survey struct {
	Servers []Server
	// Membership has no members for a standalone server, or where it was not or could not be read.
	Membership Membership
	// remembered means that the membership is from an earlier survey.
	remembered bool
	// onlyListed means that the other members are not wanted.
	onlyListed bool
	commits    commits
}

// AskListed examines the hosts of the configuration, all at once. A server that answers at several of them counts once.
func AskListed(ctx context.Context, config session.Config) Survey {
	survey := listedOnly(examineListed(ctx, config))
	survey.onlyListed = true
	survey.findAdminServers(ctx, config)
	return survey
}

func examineListed(ctx context.Context, config session.Config) []Server {
	return concurrently(config.Address.Hosts, func(host string) Server { return examine(ctx, config, host) })
}

func listedOnly(listed []Server) Survey {
	var servers []Server
	for _, server := range listed {
		if !slices.ContainsFunc(servers, server.sameAs) {
			servers = append(servers, server)
		}
	}
	if leaders := inRole(servers, Leader); len(leaders) == 1 {
		for i, server := range servers {
			servers[i].foreign = roster{members: leaders[0].members()}.foreign(server)
		}
	}
	survey := Survey{Servers: servers}
	survey.fillLag()
	return survey
}

// AskMembers examines the session's hosts and the members of their ensemble that they leave out.
// It uses the session only if a server says that there is a quorum. Without one, it goes by
// the membership that the session has seen last.
func AskMembers(ctx context.Context, s *session.Session) Survey {
	survey := examineMembers(ctx, s)
	survey.findAdminServers(ctx, s.Config())
	return survey
}

func examineMembers(ctx context.Context, s *session.Session) Survey {
	config := s.Config()
	listed := examineListed(ctx, config)
	known, readErr := readMembership(ctx, s, listed)
	if readErr != nil {
		listed = examineListed(ctx, config) // the read may have waited for a quorum that had just gone
	}
	var survey Survey
	if known.Text == "" && len(inRole(listed, Standalone)) == 0 {
		known = s.KnownMembers()
		survey.remembered = true
	}
	survey.Membership = ParseMembership(known.Text)
	if len(survey.Membership.Members) == 0 {
		return listedOnly(listed)
	}

	r := newRoster(config, survey.Membership.Members, known.Source)
	r.lastSeen = s.KnownMembers().Addresses
	r.remembered = survey.remembered
	r.clarify(ctx, s, listed)
	survey.Servers = r.complete(listed)
	// Those that answered are asked again: lag compares zxids of the same moment,
	// and followers must still follow after their leader was found not to serve.
	if slices.ContainsFunc(survey.Servers, func(server Server) bool { return server.Role == "" || server.Role == NotServing }) {
		survey.Servers = r.reexamine(ctx, config, survey.Servers)
	}
	survey.findLeaderWithoutClients()
	survey.fillLag()

	known.Addresses = map[int64]string{}
	for _, server := range survey.Servers {
		if server.Member != nil && !server.hasNoAddress() {
			known.Addresses[server.Member.ID] = server.Address
		}
	}
	if ctx.Err() == nil {
		s.RememberMembers(known)
	}
	return survey
}

// readMembership gives no text where there is no quorum or the membership cannot be read.
func readMembership(ctx context.Context, s *session.Session, servers []Server) (session.KnownMembers, error) {
	serving := slices.Concat(inRole(servers, Leader), inRole(servers, Follower, Observer))
	for _, server := range serving {
		if len(server.members()) > 0 {
			return session.KnownMembers{Text: server.conf, Source: server.Address}, nil
		}
	}
	if len(serving) == 0 {
		return session.KnownMembers{}, nil
	}
	path := session.ConfigPath
	if serving[0].isKeeper() {
		path = KeeperConfigPath
	}
	ctx, cancel := context.WithTimeout(ctx, s.Config().ConnectTimeout)
	defer cancel()
	node, err := s.Unrooted().Read(ctx, znode.ReadData, path)
	return session.KnownMembers{Text: string(node.Data), Source: s.Status().Server}, err
}

// clarify finds out which member is which. Where the addresses do not tell, it asks the servers
// through a session, and stores their answers in listed.
func (r roster) clarify(ctx context.Context, s *session.Session, listed []Server) {
	askWhere := func(servers []Server, unclear func(Server) bool) {
		forEach(servers, func(_ int, server *Server) {
			if unclear(*server) {
				server.conf = r.askIdentity(ctx, s, server.Address)
			}
		})
		r.resolve(ctx, s.Config(), servers)
		r.fillWildcards(servers)
	}
	r.resolve(ctx, s.Config(), listed)
	askWhere(listed, func(server Server) bool {
		return server.Role.inQuorum() && server.unidentified() && !server.isKeeper() && r.withAddress(server.Address) == nil
	})
	// A server that calls itself 0.0.0.0 may not be listed by a name of its own. The others know one.
	rows := r.complete(listed)
	if slices.ContainsFunc(rows, func(row Server) bool { return row.hasNoAddress() && isWildcard(row.Member.Host) }) {
		askWhere(rows, func(row Server) bool { return row.Role == "" })
	}
}

// askIdentity learns through a session what conf would tell: a server's id and its own view of the membership.
func (r roster) askIdentity(ctx context.Context, s *session.Session, address string) (conf string) {
	lowByte, membership, err := s.Identify(ctx, address)
	if err != nil {
		return "" // its address must do
	}
	fits := filter(r.members, func(m Member) bool { return byte(m.ID) == lowByte })
	switch len(fits) {
	case 0:
		return fmt.Sprintf("serverId=%d\n%s", lowByte, membership)
	case 1:
		return fmt.Sprintf("serverId=%d\n%s", fits[0].ID, membership)
	}
	return membership
}

// fillWildcards gives a member that is written as 0.0.0.0 the host by which other members know it.
func (r roster) fillWildcards(servers []Server) {
	for _, server := range servers {
		for _, theirs := range server.members() {
			ours := r.withID(theirs.ID)
			if ours != nil && isWildcard(ours.Host) && !r.foreign(server) {
				ours.Host = theirs.Host
			}
		}
	}
}

// reexamine asks each server again, or for the first time, unless it has failed already.
func (r roster) reexamine(ctx context.Context, config session.Config, servers []Server) []Server {
	servers = concurrently(servers, func(server Server) Server {
		if server.Err != nil {
			return server
		}
		fresh := r.examineDirectly(ctx, config, server)
		fresh.Member = server.Member
		fresh.unlisted = server.unlisted
		fresh.conf = cmp.Or(fresh.conf, server.conf)
		return fresh
	})
	r.resolve(ctx, config, servers)
	for i := range servers {
		server := &servers[i]
		server.foreign = r.foreign(*server)
		id, told := server.id()
		if told && server.Member != nil && id != server.Member.ID && !server.foreign {
			server.Role = Unknown
			server.Stats = nil
			server.Err = noAddressError(fmt.Sprintf("server %d answers in its place", id))
		}
	}
	return servers
}

// examineDirectly prefers a member's own address to a listed one on another machine.
// That may be a load balancer, which passes each word to another member.
func (r roster) examineDirectly(ctx context.Context, config session.Config, server Server) Server {
	host, _ := splitAddress(server.Address)
	if server.Member != nil && !r.sameMachine(host, r.hostOf(*server.Member)) {
		own := r.locate(server.Member, "")
		if own.Err == nil && own.Address != server.Address {
			if direct := examine(ctx, config, own.Address); direct.Role != Unreachable {
				return direct
			}
		}
	}
	return examine(ctx, config, server.Address)
}

// findLeaderWithoutClients handles leaderServes=no, under which the leader answers as if it had no quorum.
// A follower has a leader, so if all voters but that one follow, it leads.
func (s Survey) findLeaderWithoutClients() {
	i := slices.IndexFunc(s.Servers, func(server Server) bool { return server.votes() && server.Role == NotServing })
	voters := countFunc(s.Membership.Members, func(m Member) bool { return !m.Observer })
	followers := countFunc(s.Servers, func(server Server) bool { return server.votes() && server.Role == Follower })
	if i >= 0 && followers > 0 && followers == voters-1 && !s.remembered {
		s.Servers[i].Role = Leader
		s.Servers[i].Err = errOnlyLeads
	}
}

func (s Survey) fillLag() {
	leaders := inRole(s.Servers, Leader)
	if len(leaders) != 1 || leaders[0].Stats == nil {
		return
	}
	leader := leaders[0]
	for _, server := range s.Servers {
		if server.Role.inQuorum() && server.foreign == leader.foreign {
			server.Stats.Lag = new(leader.transactionsSince(server.Stats.Zxid))
		}
	}
}

// ZxidHeadroom is how many transactions are left in this epoch. At its end the leader steps down, and all clients reconnect.
// It is not known for a standalone server or ClickHouse Keeper, which have no such end.
func (s Survey) ZxidHeadroom() (transactions int64, known bool) {
	var latest int64
	for _, server := range s.withStats() {
		if server.Role.inQuorum() && !server.isKeeper() && !server.foreign {
			latest = max(latest, int64(server.Stats.Zxid))
			known = true
		}
	}
	return zxidCounter - latest&zxidCounter, known
}

// mayHaveUnlisted reports members of an ensemble whose membership is not known.
func (s Survey) mayHaveUnlisted() bool {
	return len(s.Membership.Members) == 0 && len(inRole(s.Servers, Standalone)) == 0
}

// withClients leaves out a leader that takes none.
func (s Survey) withClients() []Server {
	return filter(s.Servers, func(server Server) bool { return server.Err != errOnlyLeads })
}

// withStats are the servers that have told their figures.
func (s Survey) withStats() []Server {
	return filter(s.Servers, func(server Server) bool { return server.Stats != nil })
}

func inRole(servers []Server, roles ...Role) []Server {
	return filter(servers, func(s Server) bool { return slices.Contains(roles, s.Role) })
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func countFunc[T any](items []T, matches func(T) bool) int { return len(filter(items, matches)) }

// ConfirmLag asks the servers that lag by more than limit once more. They then answer after the leader did,
// so that writes between two answers cannot pass for lag.
func (s Survey) ConfirmLag(ctx context.Context, config session.Config, limit int64) {
	forEach(s.withStats(), func(_ int, server *Server) {
		if server.Stats.Lag != nil && *server.Stats.Lag > limit {
			// Without an answer, the first one stands.
			if again := askSrvr(ctx, config, server.Address); again.Stats != nil {
				server.Stats.Zxid = again.Stats.Zxid
			}
		}
	})
	s.fillLag()
}
