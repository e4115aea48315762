package doctor

import (
	"context"
	"errors"
	"fmt"

	"zksh/internal/ensemble"
	"zksh/internal/output"
	"zksh/internal/znode"
)

func init() {
	register(check{code: "slow-fsync", needs: znode.Live, finish: slowFsync})
}

// defaultFsyncLimit is the default of fsync.warningthresholdms, past which a server logs a warning.
const defaultFsyncLimit = 1000

// slowFsync finds a member whose disk has held up its log.
func slowFsync(_ context.Context, r *run) error {
	return r.eachServer(func(server ensemble.Server) error {
		if server.MetricsErr != nil {
			return server.MetricsErr
		}
		slowest, known := server.Metrics["max_fsynctime"]
		if !known {
			return errors.New("it does not tell its slowest fsync, which needs ZooKeeper 3.6 and its default metrics")
		}
		limit := fsyncLimit(server.Startup)
		if slowest == 0 || !nears(int64(slowest), limit) {
			return nil
		}
		average := server.Metrics["avg_fsynctime"]
		r.found(Finding{
			Severity: criticalIf(int64(slowest) > limit), Server: server.Address, Figure: int64(slowest), Limit: new(limit), Next: "top",
			Message: fmt.Sprintf("%s has waited up to %s ms for its log to reach the disk, and %.1f ms on average, since it began to serve. "+
				"ZooKeeper's own limit is %s ms (fsync.warningthresholdms). Writes wait for the disk, and a long wait makes a member leave the quorum. "+
				"Give dataLogDir a disk of its own.", server.Address, output.Comma(int64(slowest)), average, output.Comma(limit)),
		})
		return nil
	})
}

func fsyncLimit(startup ensemble.Settings) int64 {
	for _, key := range []string{"zookeeper.fsync.warningthresholdms", "fsync.warningthresholdms"} {
		if limit, known := startup.Number(key); known {
			return limit
		}
	}
	return defaultFsyncLimit
}
