package doctor

import (
	"context"
	"fmt"
	"math"

	"zksh/internal/ensemble"
	"zksh/internal/output"
	"zksh/internal/znode"
)

func init() {
	register(check{code: "zxid-near-end", needs: znode.Times, finish: zxidNearEnd, inFiles: zxidInFiles})
}

// zxidEnd is the end of a zxid's low half.
const zxidEnd int64 = math.MaxUint32

// zxidNearEnd finds a zxid whose low half nears its end.
func zxidNearEnd(_ context.Context, r *run) error {
	if verdict, why := r.survey.Judge(); verdict == ensemble.NoAnswer || verdict == ensemble.NoQuorum {
		return reason("No server tells its zxid: " + why + ".")
	}
	if left, hasEnd := r.survey.ZxidHeadroom(); hasEnd {
		judgeZxid(r, zxidEnd-left, r.leader(), "ensemble")
	}
	return nil
}

func zxidInFiles(_ context.Context, r *run) error {
	// A standalone server stays in epoch 0, and has no such end.
	if moment, _ := r.Files.Moment(); int64(moment.Zxid) > zxidEnd {
		judgeZxid(r, int64(moment.Zxid)&zxidEnd, "", "at")
	}
	return nil
}

func judgeZxid(r *run, used int64, server, next string) {
	if !nears(used, zxidEnd) {
		return
	}
	r.found(Finding{
		Severity: criticalIf(used == zxidEnd), Server: server, Figure: used, Limit: new(zxidEnd), Next: next,
		Message: fmt.Sprintf("The low half of the zxid stands at %s, %s of its end, so %s transactions are left. "+
			"Then the leader steps down, and every client loses its connection during the election. "+
			"Restarting the leader at a quiet time starts the count again.", output.Comma(used), percent(used, zxidEnd), output.Comma(zxidEnd-used)),
	})
}

func (e *exam) leader() string {
	for _, server := range e.survey.Servers {
		if server.Role == ensemble.Leader {
			return server.Address
		}
	}
	return e.Job.Session.Status().Server
}
