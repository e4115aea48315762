package ensemble

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"zksh/internal/watch"
)

// Sample is the load on the ensemble during one interval.
type Sample struct {
	Time    time.Time
	Elapsed time.Duration // 0 in the first sample, which has no rates
	Survey  Survey
	// Loads has an entry for each server of the survey.
	Loads []Load
	// Clients has the busiest first.
	Clients []Client
	// Paths is nil if no path is watched. PathsErr says why no writes can be counted.
	Paths    *watch.Counts
	PathsErr error
	// Reads are the reads per second at and below each top-level node, whatever the chroot. It is nil if no server tells them.
	Reads map[string]float64
}

// Load is what one server did between its last two answers. A figure is nil where it cannot be known.
type Load struct {
	// Requests and Writes are per second. Writes are the whole ensemble's transactions, as this server applied them.
	Requests *float64 `json:"rate"`
	Writes   *float64 `json:"-"`
	// Latency and Fsync are averages in milliseconds. They need the metrics.
	Latency *float64 `json:"latencyMs"`
	Fsync   *float64 `json:"fsyncMs"`
	// AverageOnly means that the server tells no latency but its average since it started.
	AverageOnly bool `json:"-"`
	// Late means that the server has yet to answer for this sample, so that its role and Stats are from an earlier one.
	Late bool `json:"stale,omitempty"`
	// MntrErr and ConsErr say why the server told no metrics, or no clients.
	MntrErr, ConsErr error `json:"-"`

	reads map[string]float64
}

// MostFirst ranks paths by their figures.
func MostFirst[N int | float64](figures map[string]N) []string {
	return slices.SortedFunc(maps.Keys(figures), func(a, b string) int {
		return cmp.Or(cmp.Compare(figures[b], figures[a]), strings.Compare(a, b))
	})
}

// knownRate is for ranking. A rate that is not known is below all others.
func (c Client) knownRate() float64 {
	if c.Rate == nil {
		return -1
	}
	return *c.Rate
}

// allApplyWrites reports whether the zxid has grown on every server that has one.
func (s Sample) allApplyWrites() bool {
	applying := 0
	for i, load := range s.Loads {
		if load.Writes != nil && *load.Writes > 0 {
			applying++
		} else if s.Survey.Servers[i].Stats != nil {
			return false
		}
	}
	return applying > 0
}

// Judge is the survey's verdict, but not healthy on the strength of an old answer.
func (s Sample) Judge() (Verdict, string) {
	verdict, reason := s.Survey.Judge()
	late := countFunc(s.Loads, func(load Load) bool { return load.Late })
	if late > 0 && verdict == Healthy {
		return Undecided, fmt.Sprintf("%d of %d servers have yet to answer", late, len(s.Loads))
	}
	return verdict, reason
}

// Writes returns the ensemble's transactions per second, from the leader if that has told them.
func (s Sample) Writes() (rate *float64) {
	for i, load := range s.Loads {
		if load.Writes != nil && (rate == nil || s.Survey.Servers[i].Role == Leader) {
			rate = load.Writes
		}
	}
	return rate
}

// HasGap reports whether writes went uncounted, since the connection was down for part of the interval.
func (s Sample) HasGap() bool { return s.Paths != nil && !s.Paths.Complete }

// RefusesClients reports whether some server does not allow cons.
func (s Sample) RefusesClients() bool {
	return slices.ContainsFunc(s.Loads, func(load Load) bool { return errors.Is(load.ConsErr, ErrRefused) })
}

// Advice names the settings for what the servers refuse to tell, or is "".
func (s Sample) Advice() string {
	for _, load := range s.Loads {
		if failure, ok := errors.AsType[*AdminError](errors.Join(load.ConsErr, load.MntrErr)); ok {
			return "Figures are missing, since " + failure.Error() + "."
		}
	}
	var words, gains []string
	if s.RefusesClients() {
		words = append(words, "cons")
		gains = append(gains, "clients")
	}
	if slices.ContainsFunc(s.Loads, func(load Load) bool { return errors.Is(load.MntrErr, ErrRefused) }) {
		words = append(words, "mntr")
		gains = append(gains, "reads, current latency and fsync time")
	}
	if words == nil {
		return ""
	}
	return fmt.Sprintf("To see %s, start zksh with --admin PORT, or add %s to 4lw.commands.whitelist in each server's zoo.cfg.",
		strings.Join(gains, ", "), strings.Join(words, " and "))
}
