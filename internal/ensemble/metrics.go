package ensemble

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"strings"

	"zksh/internal/session"
	"zksh/internal/zpath"
)

// Metrics are a server's figures, by their names in mntr without "zk_".
type Metrics map[string]float64

// askMetrics also counts the watches. Without an answer, that count stays as it is.
func (s *Server) askMetrics(ctx context.Context, config session.Config) {
	told, err := settingsQuestion("mntr", "\t", "monitor").ask(ctx, config, s)
	s.Metrics = metricsOf(told)
	s.MetricsErr = err
	if watches, known := s.Metrics["watch_count"]; known {
		s.Stats.Watches = new(int64(watches))
	}
}

// metricsOf keeps the numbers. The Prometheus provider writes even a count with a decimal point.
func metricsOf(values Settings) Metrics {
	metrics := Metrics{}
	for name, text := range values {
		figure, err := strconv.ParseFloat(text, 64)
		if err == nil && !math.IsNaN(figure) && !math.IsInf(figure, 0) {
			metrics[strings.TrimPrefix(name, "zk_")] = figure
		}
	}
	return metrics
}

// learners is how many followers and observers a leader has, or 0 if it does not tell.
func (m Metrics) learners() int {
	return int(max(m["learners"], m["followers"])) // the second is the name before 3.6
}

// total is a running sum of milliseconds, with the number of its terms.
type total struct{ sum, count float64 }

// total adds up summaries such as fsynctime, which came with ZooKeeper 3.6.
// A server has them under the names of the default provider, or those of the Prometheus provider.
func (m Metrics) total(names ...string) (all total, known bool) {
	for _, name := range names {
		_, isDefault := m["cnt_"+name]
		_, isPrometheus := m[name+"_count"]
		if !isDefault && !isPrometheus {
			return total{}, false
		}
		all.sum += cmp.Or(m["sum_"+name], m[name+"_sum"])
		all.count += cmp.Or(m["cnt_"+name], m[name+"_count"])
	}
	return all, true
}

// reads counts the reads at and below each top-level node, by its path. It is nil before ZooKeeper 3.6.
func (m Metrics) reads() map[string]int64 {
	if _, known := m.total("readlatency"); !known {
		return nil
	}
	reads := map[string]int64{}
	for name, count := range m {
		node, found := between(name, "cnt_", "_read_per_namespace")
		if !found {
			node, found = between(name, `read_per_namespace_count{key="`, `"}`)
		}
		if found {
			reads[zpath.Root+node] = int64(count)
		}
	}
	return reads
}

func between(text, prefix, suffix string) (string, bool) {
	text, hasPrefix := strings.CutPrefix(text, prefix)
	text, hasSuffix := strings.CutSuffix(text, suffix)
	return text, hasPrefix && hasSuffix
}
