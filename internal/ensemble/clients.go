package ensemble

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"zksh/internal/session"
)

// Client is a connection that has a session.
type Client struct {
	SessionID int64
	Address   string // the client's IP:PORT, as the server sees it
	Server    string // the host that it is connected to
	// Since is when this connection was made; the session may be older.
	Since   time.Time
	Timeout time.Duration
	// Requests counts this connection's packets, pings included, since it was made or crst was sent.
	Requests int64
	// Queued counts its requests that wait for an answer.
	Queued int64
	// LastOperation is the server's abbreviation, such as GETD. It is "" before the first.
	LastOperation string

	// Rate is its requests per second, if a monitor knows them.
	Rate *float64
	// Stale means that its server no longer answers the monitor.
	Stale bool
}

// Host is the client's IP address.
func (c Client) Host() string { return c.Address[:max(strings.LastIndexByte(c.Address, ':'), 0)] }

// ClientList is what the members said about their clients.
type ClientList struct {
	// Clients has each session once, in order of id.
	Clients []Client
	Gaps
}

// ListClients asks every server of the survey for its clients.
func (s Survey) ListClients(ctx context.Context, config session.Config) ClientList {
	told, gaps := gather(s, func(server *Server) ([]Client, error) { return server.askClients(ctx, config) })
	for _, server := range s.withClients() {
		if server.Role != NotServing && server.admin.address == "" {
			gaps.Partial = cmp.Or(gaps.Partial, server.whyConsMayMissAPort())
		}
	}
	clients := slices.Concat(slices.Collect(maps.Values(told))...)
	return ClientList{Clients: latestConnections(clients), Gaps: gaps}
}

// askClients prefers the AdminServer where cons may leave out a port, since that lists them all.
func (s *Server) askClients(ctx context.Context, config session.Config) ([]Client, error) {
	ask := clientsQuestion.ask
	if s.admin.address != "" && s.whyConsMayMissAPort() != nil {
		ask = clientsQuestion.askAdmin
	}
	clients, err := ask(ctx, config, s)
	for i := range clients {
		clients[i].Server = s.Address
	}
	return clients, err
}

func compareSessions(a, b int64) int { return cmp.Compare(uint64(a), uint64(b)) }

// latestConnections keeps one connection for each session: a server may not yet have noticed that a client left it for another.
func latestConnections(clients []Client) []Client {
	slices.SortFunc(clients, func(a, b Client) int {
		return cmp.Or(compareSessions(a.SessionID, b.SessionID), b.Since.Compare(a.Since))
	})
	return slices.CompactFunc(clients, func(a, b Client) bool { return a.SessionID == b.SessionID })
}

// Find returns the client that has a session. If there is none, the error says why there may still be one.
func (l ClientList) Find(id int64) (*Client, error) {
	i, found := slices.BinarySearchFunc(l.Clients, id, func(c Client, id int64) int { return compareSessions(c.SessionID, id) })
	if found {
		return &l.Clients[i], nil
	}
	return nil, l.Err()
}

func (s Server) whyConsMayMissAPort() error {
	conf := settings(s.conf, "=")
	plain := conf["clientPort"]
	secure := cmp.Or(conf["secureClientPort"], "-1")
	switch {
	case s.isKeeper(): // it lists the clients of all its ports
	case plain == "":
		return fmt.Errorf("%w: cons covers one port, and %s does not allow conf, which would tell if it has both a plain and a TLS port", ErrPartialList, s.Address)
	case plain != "-1" && secure != "-1":
		return fmt.Errorf("%w: cons covers one port, and %s has the plain port %s and the TLS port %s. Connect to the other and ask again, or use --admin", ErrPartialList, s.Address, plain, secure)
	}
	return nil
}

var clientsQuestion = question[[]Client]{
	words:     []string{"cons"},
	parseText: func(text string) ([]Client, error) { return parseClients(text), nil },
	command:   "connections",
	parseJSON: parseClientsJSON,
}

// parseClients reads lines such as " /10.0.0.7:51234[1](queued=0,sid=0x100,est=1700000000000,to=30000)".
// ClickHouse Keeper leaves out the slash and the number in brackets.
func parseClients(text string) []Client {
	var clients []Client
	for line := range strings.Lines(text) {
		peer, list, _ := strings.Cut(strings.TrimSpace(line), "(")
		if end := strings.LastIndexByte(peer, '['); end >= 0 && strings.HasSuffix(peer, "]") {
			peer = peer[:end]
		}
		counters := settings(strings.ReplaceAll(strings.TrimSuffix(list, ")"), ",", "\n"), "=")
		// A number that is missing counts as 0, as does the queue of -1 that a busy server can have for a moment.
		number := func(name string) int64 {
			parsed, _ := strconv.ParseUint(counters[name], 0, 64)
			return int64(parsed)
		}
		client := Client{
			SessionID:     number("sid"),
			Address:       peer[strings.IndexByte(peer, '/')+1:],
			Timeout:       time.Duration(number("to")) * time.Millisecond,
			Requests:      number("recved"),
			Queued:        number("queued"),
			LastOperation: operationName(counters["lop"]),
		}
		if established := number("est"); established != 0 {
			client.Since = time.UnixMilli(established)
		}
		if client.SessionID != 0 {
			clients = append(clients, client)
		}
	}
	return clients
}

// operationName is "" for a client that has sent nothing.
func operationName(told string) string {
	if told == "NA" || told == "null" {
		return ""
	}
	return told
}

func parseClientsJSON(answer []byte) ([]Client, error) {
	type connection struct {
		SessionID     int64  `json:"session_id"`
		Address       string `json:"remote_socket_address"`
		Established   int64  `json:"established"`
		Timeout       int64  `json:"session_timeout"`
		Requests      int64  `json:"packets_received"`
		Queued        int64  `json:"outstanding_requests"`
		LastOperation string `json:"last_operation"`
	}
	var told struct {
		Plain  []connection `json:"connections"`
		Secure []connection `json:"secure_connections"`
	}
	if err := json.Unmarshal(answer, &told); err != nil {
		return nil, err
	}
	var clients []Client
	for _, c := range slices.Concat(told.Plain, told.Secure) {
		if c.SessionID == 0 {
			continue
		}
		clients = append(clients, Client{
			SessionID:     c.SessionID,
			Address:       c.Address,
			Since:         time.UnixMilli(c.Established),
			Timeout:       time.Duration(c.Timeout) * time.Millisecond,
			Requests:      c.Requests,
			Queued:        max(c.Queued, 0),
			LastOperation: operationName(c.LastOperation),
		})
	}
	return clients, nil
}
