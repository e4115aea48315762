package ensemble

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"zksh/internal/session"
)

// ErrNeedsAdmin is the answer to what no four-letter word tells, if no AdminServer may be asked.
var ErrNeedsAdmin = errors.New("only the AdminServer tells this")

var errAnotherServer = errors.New("it belongs to another server; for members on one machine, give all their ports, as in --admin 8081,8082")

// AdminError is the failure of an AdminServer.
type AdminError struct {
	Address string
	Err     error
}

// Error has only the text of Err, since the hints for a client port do not apply.
func (e *AdminError) Error() string {
	return fmt.Sprintf("the AdminServer at %s failed: %v", e.Address, e.Err)
}

// adminServer is where a server's own AdminServer answers, or why none does. It is zero if none was looked for.
type adminServer struct {
	address string
	err     error
}

// findAdminServers does nothing unless the configuration has ports for them.
func (s Survey) findAdminServers(ctx context.Context, config session.Config) {
	if len(config.Admin.Ports) == 0 {
		return
	}
	forEach(s.Servers, func(_ int, server *Server) {
		if server.Stats == nil {
			return
		}
		server.admin = findAdminServer(ctx, config, *server)
		if server.MetricsErr != nil {
			server.askMetrics(ctx, config)
		}
	})
}

func findAdminServer(ctx context.Context, config session.Config, server Server) adminServer {
	host, _ := splitAddress(server.Address)
	var failure error
	for _, port := range config.Admin.Ports {
		address := net.JoinHostPort(host, port)
		err := checkAdminBelongs(ctx, config, address, server)
		if err == nil {
			return adminServer{address: address}
		}
		// The port that failed says more than those that are the other members'.
		if failure == nil || isAnotherServer(failure) {
			failure = err
		}
	}
	return adminServer{err: failure}
}

func isAnotherServer(err error) bool {
	failure, ok := errors.AsType[*AdminError](err)
	return ok && failure.Err == errAnotherServer
}

// checkAdminBelongs makes sure that we show no other server's clients as this one's. Ports prove nothing,
// since they may be forwarded. But its counters must lie between two answers of the server's client port.
func checkAdminBelongs(ctx context.Context, config session.Config, address string, server Server) error {
	var told struct {
		ID    int64 `json:"server_id"`
		Stats struct {
			Role     Role  `json:"server_state"`
			Zxid     int64 `json:"last_processed_zxid"`
			Received int64 `json:"packets_received"`
		} `json:"server_stats"`
	}
	before := askSrvr(ctx, config, server.Address)
	for _, command := range []string{"server_stats", "configuration"} {
		body, err := runAdminCommand(ctx, config, address, command)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(body, &told); err != nil {
			return &AdminError{address, err}
		}
	}
	after := askSrvr(ctx, config, server.Address)
	if err := cmp.Or(before.Err, after.Err); err != nil {
		return err
	}
	sameID := server.Member == nil || told.ID == server.Member.ID
	zxidFits := int64(before.Stats.Zxid) <= told.Stats.Zxid && told.Stats.Zxid <= int64(after.Stats.Zxid)
	receivedFits := before.Stats.received <= told.Stats.Received && told.Stats.Received <= after.Stats.received
	if !sameID || told.Stats.Role != before.Role || !zxidFits || !receivedFits {
		return &AdminError{address, errAnotherServer}
	}
	return nil
}

// runAdminCommand returns the JSON that a command answers with.
func runAdminCommand(ctx context.Context, config session.Config, address, command string) ([]byte, error) {
	ctx, cancel := withAnswerLimit(ctx, config)
	defer cancel()
	body, err := httpGet(ctx, config, address, "/commands/"+command)
	if err != nil {
		return nil, &AdminError{address, networkError(ctx, config, err)}
	}
	var outcome struct {
		Command string `json:"command"`
		Error   string `json:"error"`
	}
	switch {
	case json.Unmarshal(body, &outcome) != nil, outcome.Command != command:
		return nil, &AdminError{address, fmt.Errorf("not an AdminServer's answer: %.40q", body)}
	case saysNotServing(outcome.Error):
		return nil, ErrNotServing
	case outcome.Error != "":
		return nil, &AdminError{address, fmt.Errorf("%.200s", outcome.Error)}
	}
	return body, nil
}

// httpGet sends no credential, follows no redirect and uses no proxy from the environment.
func httpGet(ctx context.Context, config session.Config, address, path string) ([]byte, error) {
	// The transport would dial without our deadline.
	dial := func(context.Context, string, string) (net.Conn, error) { return config.DialAdmin(ctx, address) }
	transport := &http.Transport{DialContext: dial, DialTLSContext: dial, DisableKeepAlives: true}
	target := url.URL{Scheme: "http", Host: address, Path: path}
	if config.Admin.TLS != nil {
		target.Scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := transport.RoundTrip(request)
	if session.IsHangUp(err) {
		return nil, errors.New("it hung up without an answer, as a client port would")
	}
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("HTTP status %d for %s", response.StatusCode, path)
	}
	return readAnswer(response.Body)
}

// parseFlatJSON reads an object of texts and numbers, without the keys that every answer has.
func parseFlatJSON(answer []byte) (Settings, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(answer, &fields); err != nil {
		return nil, err
	}
	delete(fields, "command")
	delete(fields, "error")
	values := Settings{}
	for key, field := range fields {
		var text string
		if json.Unmarshal(field, &text) != nil {
			text = string(field)
		}
		values[key] = text
	}
	return values, nil
}
