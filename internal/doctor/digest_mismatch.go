package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"zksh/internal/datadir"
	"zksh/internal/ensemble"
	"zksh/internal/output"
	"zksh/internal/znode"
)

func init() {
	register(check{code: "digest-mismatch", needs: znode.Times, finish: digestMismatch, inFiles: mismatchInFiles})
}

// digestMismatch finds a member whose tree has differed from the leader's.
func digestMismatch(_ context.Context, r *run) error {
	return r.eachServer(func(server ensemble.Server) error {
		if server.MetricsErr != nil {
			return server.MetricsErr
		}
		count, known := server.Metrics["digest_mismatches_count"]
		if !known {
			return errors.New("it keeps no digests, which needs ZooKeeper 3.6")
		}
		if count > 0 {
			r.found(Finding{
				Severity: Critical, Server: server.Address, Figure: int64(count), Next: "ensemble --verify",
				Message: fmt.Sprintf("%s has logged %s: its tree is not what the transactions say it should be. "+
					"It serves all the same, so its clients may read wrong data, and it passes that on if it comes to lead.",
					server.Address, output.Count(int(count), "digest mismatch", "digest mismatches")),
			})
		}
		return nil
	})
}

func mismatchInFiles(_ context.Context, r *run) error {
	mismatches := slices.DeleteFunc(r.Files.Problems(), func(problem datadir.Problem) bool { return problem.Kind != datadir.Mismatch })
	if len(mismatches) > 0 {
		r.found(Finding{
			Severity: Critical, Figure: int64(len(mismatches)), Next: "verify",
			Message: "The tree in these files is not what the transactions say it should be, so a server that starts from them may serve wrong data. " + mismatches[0].Message + ".",
		})
		return nil
	}
	if moment, _ := r.Files.Moment(); !moment.Checked {
		return reason("These files have no digest for this moment. Servers write them from ZooKeeper 3.6 on.")
	}
	return nil
}
