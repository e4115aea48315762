package ensemble

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"zksh/internal/output"
	"zksh/internal/session"
)

// Role is what a server is doing, in srvr's words where it has one.
type Role string

const (
	Leader      Role = "leader"
	Follower    Role = "follower"
	Observer    Role = "observer"
	Standalone  Role = "standalone"
	ReadOnly    Role = "read-only"
	NotServing  Role = "not-serving"
	Unreachable Role = "unreachable"
	Unknown     Role = "unknown" // it could not be asked, or its answer says nothing
)

// Serves reports whether a server in this role takes writes.
func (r Role) Serves() bool { return r.inQuorum() || r == Standalone }

func (r Role) inQuorum() bool { return r == Leader || r == Follower || r == Observer }

// Style is how a terminal shows the role.
func (r Role) Style() output.Style {
	switch {
	case r == Leader:
		return output.Strong
	case r.Serves():
		return output.Normal
	}
	return output.Bad
}

// Server is what one address says of itself.
type Server struct {
	Address string
	// Member is nil for an address that could not be matched with the membership.
	Member *Member
	Role   Role
	// Stats is nil when Err says why there are none.
	Stats *Stats
	Err   error
	// Metrics are asked for only if there are Stats. See Advice for their error.
	Metrics    Metrics
	MetricsErr error
	// Startup has the lines of zoo.cfg and the system properties, after AskStartup. Do not show it whole: it may hold passwords.
	Startup    Settings
	StartupErr error

	// conf is the answer to that word, or the part of it that a session has told.
	conf string
	// remote is the IP address and port that answered.
	remote string
	// refused are the words that need not be sent again.
	refused []string
	// wordsSent counts what the server takes for requests.
	wordsSent int64
	admin     adminServer
	// unlisted marks a member that -server leaves out.
	unlisted bool
	// foreign marks a server that names another ensemble's members.
	foreign bool
}

// ServersAt returns servers that have not been asked anything.
func ServersAt(hosts []string) []Server {
	var servers []Server
	for _, host := range hosts {
		servers = append(servers, Server{Address: host})
	}
	return servers
}

// id returns the id that a member of an ensemble has told.
func (s Server) id() (id int64, told bool) {
	conf := settings(s.conf, "=")
	id, err := strconv.ParseInt(cmp.Or(conf["serverId"], conf["server_id"]), 10, 64)
	return id, err == nil && s.Role.inQuorum()
}

// members returns the server's own view of the membership, if it has told it.
func (s Server) members() []Member { return ParseMembership(s.conf).Members }

// unidentified reports a host that may be any member.
func (s Server) unidentified() bool {
	_, told := s.id()
	return s.Member == nil && !told && !s.foreign && s.Role != Standalone
}

// sameAs reports whether two addresses are known to lead to one server.
func (s Server) sameAs(other Server) bool {
	if s.remote != "" && s.remote == other.remote {
		return true
	}
	id, told := s.id()
	otherID, otherTold := other.id()
	if !told || !otherTold || id != otherID {
		return false
	}
	sameMembers := len(s.members()) > 0 && slices.Equal(s.members(), other.members())
	return sameMembers || s.conf == other.conf
}

func (s Server) votes() bool { return s.Member != nil && !s.Member.Observer }

// keeperPrefix starts the Version of ClickHouse Keeper.
const keeperPrefix = "keeper-"

func (s Server) isKeeper() bool {
	return s.Stats != nil && strings.HasPrefix(s.Stats.Version, keeperPrefix)
}

// Stats are a serving server's figures.
type Stats struct {
	Zxid output.Hex `json:"zxid"`
	// Lag counts transactions behind the leader. It is nil if no single leader answered.
	Lag         *int64  `json:"lag"`
	Version     string  `json:"version"`
	Latency     Latency `json:"latency"`
	Outstanding int64   `json:"outstanding"`
	// Connections is nil before ZooKeeper 3.4.4.
	Connections *int64 `json:"connections"`
	Nodes       int64  `json:"nodes"`
	// Watches is nil if the server does not tell them.
	Watches *int64 `json:"watches"`

	// received counts requests, pings and four-letter words, since the server began to serve or srst was sent.
	received int64
}

// Latency is how long the server took over requests since it started, in milliseconds.
type Latency struct {
	Min     float64 `json:"min"`
	Average float64 `json:"avg"`
	Max     float64 `json:"max"`
}

func askSrvr(ctx context.Context, config session.Config, address string) Server {
	server := Server{Address: address}
	text, err := server.send(ctx, config, "srvr")
	switch {
	case errors.Is(err, ErrNotServing):
		server.Role = NotServing
	case errors.Is(err, ErrRefused):
		server.Role = Unknown
	case err != nil:
		server.Role = Unreachable
	default:
		server.Role, server.Stats, err = parseSrvr(text)
	}
	server.Err = err
	return server
}

// examine needs only srvr. It asks that first, so that the other words do not count as connections,
// and one word at a time, so that they do not use up this machine's maxClientCnxns.
func examine(ctx context.Context, config session.Config, address string) Server {
	server := askSrvr(ctx, config, address)
	if server.Stats == nil {
		return server
	}
	ctx, cancel := withAnswerLimit(ctx, config)
	defer cancel()
	// Most servers refuse these words.
	server.conf, _ = server.send(ctx, config, "conf")
	server.askMetrics(ctx, config)
	if server.Stats.Watches == nil {
		// This is the second choice, since it leaves out watches on children.
		wchs, _ := server.send(ctx, config, "wchs")
		server.Stats.Watches = optionalNumber(settings(wchs, ":")["Total watches"])
	}
	return server
}

func optionalNumber(text string) *int64 {
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return nil
	}
	return &number
}

func parseSrvr(text string) (Role, *Stats, error) {
	fields := settings(text, ":")
	var stats Stats
	var zxid uint64
	figures := strings.Join([]string{fields["Zxid"], fields["Outstanding"], fields["Node count"], fields["Latency min/avg/max"]}, " ")
	_, err := fmt.Sscanf(figures, "%v %d %d %g/%g/%g", &zxid, &stats.Outstanding, &stats.Nodes,
		&stats.Latency.Min, &stats.Latency.Average, &stats.Latency.Max)
	role := Role(fields["Mode"])
	knownRole := role.Serves() || role == ReadOnly
	if err != nil || !knownRole {
		first, _, _ := strings.Cut(text, "\n")
		return Unknown, nil, fmt.Errorf("not a ZooKeeper's answer: %.40q", strings.TrimSpace(first))
	}
	stats.Zxid = output.Hex(zxid)
	stats.Connections = optionalNumber(fields["Connections"])
	// A busy server can count a request as done before it counts it as received, and says -1 for that moment.
	stats.Outstanding = max(stats.Outstanding, 0)
	stats.received, _ = strconv.ParseInt(fields["Received"], 10, 64) // every release has it
	stats.Version = cmp.Or(releaseOf(fields["Zookeeper version"]), "unknown")
	if keeper := releaseOf(fields["ClickHouse Keeper version"]); keeper != "" {
		stats.Version = keeperPrefix + strings.TrimPrefix(keeper, "v")
	}
	return role, &stats, nil
}

// releaseOf leaves out the commit and the build date.
func releaseOf(version string) string {
	if end := strings.IndexAny(version, "-,"); end >= 0 {
		return version[:end]
	}
	return version
}

// zxidCounter is the low half of a zxid. The high half is the epoch.
const zxidCounter = 1<<32 - 1

// transactionsSince counts what the server has applied after an earlier zxid. A server that follows
// has the whole of earlier epochs, and one that was asked a moment later may be ahead.
func (s Server) transactionsSince(zxid output.Hex) int64 {
	if !s.isKeeper() { // its zxids have no epoch
		epochStart := s.Stats.Zxid &^ zxidCounter
		zxid = max(zxid, epochStart)
	}
	return int64(max(s.Stats.Zxid-zxid, 0))
}
