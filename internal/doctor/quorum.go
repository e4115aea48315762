package doctor

import (
	"context"
	"fmt"

	"zksh/internal/ensemble"
	"zksh/internal/znode"
)

func init() {
	register(check{code: "quorum", needs: znode.Live, finish: quorum})
}

// quorum finds an ensemble that takes no writes, or has no voter to spare.
func quorum(ctx context.Context, r *run) error {
	r.survey.CheckWrites(ctx, r.Job.Session)
	verdict, why := r.survey.Judge()
	spare, known := r.survey.Spare()
	finding := Finding{Severity: Critical, Server: r.serverInTrouble(), Next: "ensemble"}
	switch {
	case verdict == ensemble.NoQuorum:
		finding.Message = fmt.Sprintf("The ensemble takes no writes: %s. No client can change a node or take a lock.", why)
	case known && spare == 0 && len(r.survey.Membership.Members) > 1:
		finding.Severity = Warning
		finding.Message = fmt.Sprintf("One more failure stops all writes: %s. Restart no member until another voter serves.", why)
	case verdict == ensemble.Degraded && !known:
		finding.Severity = Warning
		finding.Message = fmt.Sprintf("The ensemble is degraded: %s. It may have no voter to spare.", why)
	case verdict == ensemble.NoAnswer || verdict == ensemble.Undecided:
		return reason("The ensemble's state is not known: " + why + `. "ensemble" shows each server.`)
	case !known && r.survey.Servers[0].Role != ensemble.Standalone:
		return reason("It is not known how many voters can fail: " + why + `. "ensemble" shows each server.`)
	default:
		return nil
	}
	r.found(finding)
	return nil
}

// serverInTrouble names a server that does not serve, or else the first.
func (e *exam) serverInTrouble() string {
	for _, server := range e.survey.Servers {
		if !server.Role.Serves() {
			return server.Address
		}
	}
	return e.survey.Servers[0].Address
}
