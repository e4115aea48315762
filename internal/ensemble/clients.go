package ensemble

import (
	"context"
	"errors"
	"fmt"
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
}

// Clients lists the sessions connected to the configuration's hosts, by the word cons.
// It returns those of the servers that answered even with an error, which names the other
// servers. Most servers refuse the word: errors.Is(err, ErrRefused) tells.
func Clients(ctx context.Context, config session.Config) ([]Client, error) {
	var (
		clients  []Client
		failures []error
	)
	for _, answer := range AskAll(ctx, config, "cons") {
		if answer.Err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", answer.Server, answer.Err))
		}
		clients = append(clients, parseClients(answer.Server, answer.Text)...)
	}
	return clients, errors.Join(failures...)
}

// FindClient looks on every member for the client that has a session. If it finds
// none, the error names the servers that could not tell.
func FindClient(ctx context.Context, s *session.Session, id int64) (*Client, error) {
	config := s.Config()
	config.Address.Hosts = AskMembers(ctx, s).Addresses()
	clients, err := Clients(ctx, config)
	var found *Client
	for _, client := range clients {
		// A server may not yet have noticed that the client left it for another.
		if client.SessionID == id && (found == nil || client.Since.After(found.Since)) {
			found = &client
		}
	}
	if found != nil {
		return found, nil
	}
	return nil, err
}

// parseClients reads lines such as " /10.0.0.7:51234[1](queued=0,sid=0x100,est=1700000000000,to=30000)".
func parseClients(server, text string) []Client {
	var clients []Client
	for line := range strings.Lines(text) {
		peer, counters, _ := strings.Cut(strings.TrimSpace(line), "](")
		client := Client{Server: server}
		if end := strings.LastIndexByte(peer, '['); end >= 0 {
			client.Address = peer[strings.IndexByte(peer[:end], '/')+1 : end]
		}
		for counter := range strings.SplitSeq(strings.TrimSuffix(counters, ")"), ",") {
			name, number, _ := strings.Cut(counter, "=")
			parsed, err := strconv.ParseUint(number, 0, 64)
			switch {
			case err != nil:
			case name == "sid":
				client.SessionID = int64(parsed)
			case name == "est":
				client.Since = time.UnixMilli(int64(parsed))
			case name == "to":
				client.Timeout = time.Duration(parsed) * time.Millisecond
			}
		}
		if client.SessionID != 0 {
			clients = append(clients, client)
		}
	}
	return clients
}
