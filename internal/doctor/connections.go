package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"zksh/internal/ensemble"
	"zksh/internal/output"
	"zksh/internal/znode"
)

func init() {
	register(check{code: "connections", needs: znode.Live, finish: connections})
}

// connections finds a host that nears maxClientCnxns.
func connections(ctx context.Context, r *run) error {
	config := r.Job.Session.Config()
	var list *ensemble.ClientList
	err := r.eachServer(func(server ensemble.Server) error {
		settings, err := server.AskSettings(ctx, config)
		limit, _ := settings.Number("maxClientCnxns")
		if err != nil || limit <= 0 {
			return err
		}
		if list == nil {
			list = new(r.survey.ListClients(ctx, config))
		}
		judgeHosts(r, server.Address, list.Clients, limit)
		return nil
	})
	if err == nil && list != nil {
		return list.Err()
	}
	return err
}

func judgeHosts(r *run, server string, clients []ensemble.Client, limit int64) {
	counts := map[string]int64{}
	for _, client := range clients {
		if client.Host() != "" && client.Server == server {
			counts[client.Host()]++
		}
	}
	for _, host := range slices.Sorted(maps.Keys(counts)) {
		count := counts[host]
		if !nears(count, limit) {
			continue
		}
		r.found(Finding{
			Severity: criticalIf(count >= limit), Server: server, Figure: count, Limit: new(limit), Next: "sessions",
			Message: fmt.Sprintf("The host %s has %s connections to %s, %s of maxClientCnxns (%s). "+
				"At the limit, the server hangs up on every new client from that host, also on one that only reconnects.",
				host, output.Comma(count), server, percent(count, limit), output.Comma(limit)),
		})
	}
}
