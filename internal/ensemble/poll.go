package ensemble

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"zksh/internal/session"
)

// reading is one server's state, metrics and clients. Its counters only grow, until a restart or a reset.
type reading struct {
	Server
	at time.Time

	clients    []Client
	clientsErr error
	clientsAt  time.Time
}

// read asks a server of a survey again, but not with the words that it refused the last time.
func read(ctx context.Context, config session.Config, surveyed Server, refused []string) reading {
	r := reading{Server: askSrvr(ctx, config, surveyed.Address), at: time.Now()}
	if r.Stats == nil {
		r.clientsErr = r.Err
		return r
	}
	r.admin = surveyed.admin
	r.conf = surveyed.conf
	r.refused = refused
	r.askMetrics(ctx, config)
	r.clients, r.clientsErr = r.askClients(ctx, config)
	r.clientsAt = time.Now()
	return r
}

// increase is how much a counter has grown. One that is lower has started again from zero.
func increase(before, now int64) int64 {
	if now < before {
		return now
	}
	return now - before
}

// rounded keeps three decimals.
func rounded(figure float64) *float64 { return new(math.Round(figure*1000) / 1000) }

func perSecond(count int64, from, to time.Time) *float64 {
	return rounded(float64(max(count, 0)) / max(to.Sub(from), time.Millisecond).Seconds())
}

// meanBetween is the average of the terms that were added to some summaries between two answers, or 0 if there were none.
func meanBetween(before, now Metrics, summaries ...string) *float64 {
	old, knownBefore := before.total(summaries...)
	latest, knownNow := now.total(summaries...)
	if !knownBefore || !knownNow {
		return nil
	}
	added := total{sum: latest.sum - old.sum, count: latest.count - old.count}
	if added.count < 0 || added.sum < 0 {
		added = latest
	}
	return rounded(added.sum / max(added.count, 1))
}

// loadBetween has no rates unless the server told its figures both times.
func loadBetween(before, now reading) Load {
	load := Load{MntrErr: now.MetricsErr, ConsErr: now.clientsErr}
	if now.Stats == nil {
		return load
	}
	_, tellsLatency := now.Metrics.total("readlatency", "updatelatency")
	toldAllItMay := now.MetricsErr == nil || errors.Is(now.MetricsErr, ErrRefused)
	load.AverageOnly = toldAllItMay && !tellsLatency
	if before.Stats == nil {
		return load
	}
	load.Requests = perSecond(increase(before.Stats.received, now.Stats.received)-before.wordsSent, before.at, now.at)
	load.Latency = meanBetween(before.Metrics, now.Metrics, "readlatency", "updatelatency")
	load.Fsync = meanBetween(before.Metrics, now.Metrics, "fsynctime")
	load.reads = readsBetween(before, now)
	if now.Stats.Zxid >= before.Stats.Zxid { // otherwise it has lost data
		load.Writes = perSecond(now.transactionsSince(before.Stats.Zxid), before.at, now.at)
	}
	return load
}

// readsBetween gives the reads per second of each top-level node that had any. It is nil if they are not known.
func readsBetween(before, now reading) map[string]float64 {
	old, latest := before.Metrics.reads(), now.Metrics.reads()
	if old == nil || latest == nil {
		return nil
	}
	rates := map[string]float64{}
	for path, count := range latest {
		if added := increase(old[path], count); added > 0 {
			rates[path] = *perSecond(added, before.at, now.at)
		}
	}
	return rates
}

// connectionID tells a session's connections apart.
type connectionID struct {
	session, since int64
	address        string
}

func (c Client) connectionID() connectionID {
	return connectionID{session: c.SessionID, since: c.Since.UnixMilli(), address: c.Address}
}

// clientsBetween gives each client of the later reading its rate. All that a new connection has sent falls between the two.
func clientsBetween(before, now reading) []Client {
	if before.Stats == nil || before.clientsErr != nil {
		return now.clients
	}
	earlier := make(map[connectionID]int64, len(before.clients))
	for _, client := range before.clients {
		earlier[client.connectionID()] = client.Requests
	}
	rated := slices.Clone(now.clients)
	for i, client := range rated {
		sent := increase(earlier[client.connectionID()], client.Requests)
		rated[i].Rate = perSecond(sent, before.clientsAt, now.clientsAt)
	}
	return rated
}
