package ensemble

import (
	"fmt"
	"slices"
	"strings"

	"zksh/internal/output"
)

// Verdict is the state of the whole ensemble.
type Verdict string

const (
	Healthy   Verdict = "healthy"   // every server takes part, and a write was seen to commit
	Degraded  Verdict = "degraded"  // not every server takes writes, or not under one leader
	Undecided Verdict = "unknown"   // no fault was seen, but something cannot be known
	NoQuorum  Verdict = "no-quorum" // some servers answer, and none of them takes writes
	NoAnswer  Verdict = "no-answer" // nothing is known
)

// Style is how a terminal shows the verdict.
func (v Verdict) Style() output.Style {
	switch v {
	case Healthy:
		return output.Good
	case Degraded, Undecided:
		return output.Caution
	}
	return output.Bad
}

// Judge returns the verdict and its reason. It is never Healthy before CheckWrites.
func (s Survey) Judge() (Verdict, string) {
	verdict, reason := s.judgeRoles()
	if verdict == NoAnswer || verdict == NoQuorum {
		return verdict, reason
	}
	stalled := strings.Join(s.commits.stalled, ", ")
	switch {
	case stalled != "" && !s.commits.seen:
		return NoQuorum, fmt.Sprintf("%d of %d servers answer, but no write committed within %v: the disk of a transaction log may hang",
			s.answering(), s.total(), s.commits.waited)
	case stalled != "" && verdict == Healthy:
		return Degraded, fmt.Sprintf("every server answers, but %s took no write within %v", stalled, s.commits.waited)
	case stalled != "":
		return Degraded, fmt.Sprintf("%s; %s took no write within %v", reason, stalled, s.commits.waited)
	case verdict == Healthy && !s.commits.seen:
		return Undecided, reason + "; no write was seen to commit" + s.commits.doubt
	}
	return verdict, reason
}

// judgeRoles goes by what the servers say. A server follows or leads only as part of a quorum,
// so one that does proves it, however many others are out of our reach.
func (s Survey) judgeRoles() (Verdict, string) {
	total := s.total()
	serving := s.Serving()
	foreign := slices.IndexFunc(s.Servers, func(server Server) bool { return server.foreign })
	switch {
	case s.answering() == 0:
		return NoAnswer, "no server told its state"
	case serving == 0:
		return NoQuorum, fmt.Sprintf("%d of %d servers answer, and none takes writes", s.answering(), total) + s.membershipNote()
	case s.count(Standalone) > 0 && serving > 1:
		return Degraded, "a standalone server is listed with others, so these are not one ensemble"
	case foreign >= 0:
		return Degraded, s.Servers[foreign].Address + " names other members, so these are not one ensemble"
	case s.count(Leader) > 1:
		return Degraded, fmt.Sprintf("%d servers say that they lead", s.count(Leader))
	case s.count(Standalone) == total:
		return Healthy, "one standalone server"
	}
	reason := fmt.Sprintf("%d of %d servers serve", serving, total)
	if len(s.withClients()) < len(s.Servers) {
		reason = fmt.Sprintf("%d of %d servers serve, and one leads without serving clients", serving-1, total)
	}
	hasLeader := s.count(Leader, Standalone) > 0
	idle := inRole(s.Servers, NotServing)
	faulty := len(s.Servers) - serving - countFunc(s.Servers, Server.hasNoAddress)
	switch {
	case faulty == 0 && serving < total:
		return Undecided, reason + fmt.Sprintf("; %d cannot be asked from here", total-serving)
	case !hasLeader && faulty == 1 && len(idle) == 1 && idle[0].Member == nil:
		return Undecided, reason + "; " + idle[0].Address + " has a fault, or leads with leaderServes=no"
	case !hasLeader:
		return Degraded, reason + ", but their leader did not answer or is not listed"
	case serving < total:
		return Degraded, reason + s.margin()
	}
	return Healthy, reason + s.margin()
}

func (s Survey) count(roles ...Role) int { return len(inRole(s.Servers, roles...)) }

// Serving counts the servers that take writes.
func (s Survey) Serving() int { return s.count(Leader, Follower, Observer, Standalone) }

func (s Survey) answering() int { return len(s.Servers) - s.count(Unreachable, Unknown) }

// total counts the servers. An unidentified host and a member that was not reached may be the same one.
func (s Survey) total() int {
	missed := countFunc(s.Servers, func(server Server) bool {
		return server.unlisted && (server.Role == Unreachable || server.hasNoAddress())
	})
	return len(s.Servers) - min(missed, countFunc(s.Servers, Server.unidentified))
}

// Spare returns how many more voters can fail before the quorum does, if that is known.
func (s Survey) Spare() (spare int, known bool) {
	voters := countFunc(s.Servers, Server.votes)
	serving := countFunc(s.Servers, func(server Server) bool { return server.votes() && (server.Role == Leader || server.Role == Follower) })
	spare = serving - (voters/2 + 1)
	// The margin cannot be known unless every member's state is.
	judged := countFunc(s.Servers, func(server Server) bool { return server.Member != nil && !server.hasNoAddress() })
	unclear := slices.ContainsFunc(s.Servers, func(server Server) bool { return server.unidentified() && server.Role.inQuorum() })
	allKnown := judged == len(s.Membership.Members) && (!unclear || serving == voters)
	return spare, spare >= 0 && allKnown && !s.Membership.Grouped && len(s.commits.stalled) == 0
}

func (s Survey) margin() string {
	spare, known := s.Spare()
	switch {
	case !known:
		return s.membershipNote()
	case spare == 0:
		return "; the quorum has no voter to spare" + s.membershipNote()
	default:
		return fmt.Sprintf("; the quorum can lose %d more", spare) + s.membershipNote()
	}
}

// membershipNote says when the count of servers may be wrong.
func (s Survey) membershipNote() string {
	switch {
	case s.remembered:
		return "; the members are as last seen"
	case s.mayHaveUnlisted():
		return "; there may be members that are not listed"
	}
	return ""
}
