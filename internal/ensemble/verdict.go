package ensemble

import (
	"fmt"
	"slices"
)

// Verdict is the state of the whole ensemble.
type Verdict string

const (
	Healthy  Verdict = "healthy"
	Degraded Verdict = "degraded"  // writes are taken, but not by every server or not under one leader
	NoQuorum Verdict = "no-quorum" // some servers answer, and none of them takes writes
	NoAnswer Verdict = "no-answer" // nothing is known
)

// Judge returns the verdict and its reason. A server follows or leads only as part of a quorum,
// so one that does proves it, however many others are out of our reach.
func (s Survey) Judge() (Verdict, string) {
	count := func(roles ...Role) int { return len(inRole(s.Servers, roles...)) }
	total, serving := len(s.Servers), count(Leader, Follower, Observer, Standalone)
	foreign := slices.IndexFunc(s.Servers, func(server Server) bool { return server.belongsElsewhere(s.Membership.Members) })
	switch {
	case count(Unreachable, Unknown) == total:
		return NoAnswer, "no server told its state"
	case serving == 0:
		return NoQuorum, fmt.Sprintf("%d of %d servers answer, and none takes writes", total-count(Unreachable, Unknown), total)
	case count(Standalone) > 0 && serving > 1:
		return Degraded, "a standalone server is listed with others, so these are not one ensemble"
	case foreign >= 0:
		return Degraded, s.Servers[foreign].Address + " names other members, so these are not one ensemble"
	case count(Leader) > 1:
		return Degraded, fmt.Sprintf("%d servers say that they lead", count(Leader))
	case count(Standalone) == total:
		return Healthy, "one standalone server"
	}
	reason := fmt.Sprintf("%d of %d servers serve", serving, total)
	if count(Leader, Standalone) == 0 {
		return Degraded, reason + ", but their leader did not answer or is not listed"
	}
	if serving < total {
		return Degraded, reason + s.margin()
	}
	return Healthy, reason + s.margin()
}

// Spare returns how many more voters can fail before the quorum does, if that is known.
func (s Survey) Spare() (spare int, known bool) {
	voters, serving, matched := 0, 0, 0
	for _, server := range s.Servers {
		if server.Member == nil {
			continue
		}
		if matched++; !server.Member.Observer {
			voters++
			if slices.Contains([]Role{Leader, Follower}, server.Role) {
				serving++
			}
		}
	}
	spare = serving - (voters/2 + 1)
	// A quorum of servers that we cannot all see has a margin that we cannot know.
	return spare, spare >= 0 && matched == len(s.Membership.Members) && !s.Membership.Grouped
}

func (s Survey) margin() string {
	switch spare, known := s.Spare(); {
	case len(s.Membership.Members) == 0 && len(inRole(s.Servers, Leader)) > 0:
		return "; there may be members that are not listed"
	case !known:
		return ""
	case spare == 0:
		return "; the quorum has no voter to spare"
	default:
		return fmt.Sprintf("; the quorum can lose %d more", spare)
	}
}
