package doctor

import (
	"context"
	"fmt"

	"zksh/internal/ensemble"
	"zksh/internal/output"
	"zksh/internal/value"
	"zksh/internal/znode"
)

func init() {
	register(check{code: "no-purge", needs: znode.Times, finish: noPurge, inFiles: noPurgeInFiles})
}

const (
	// manySnapshots is far more than the 3 that autopurge keeps by default.
	manySnapshots = 50
	fullDisk      = "When the disk is full, the server stops. Set autopurge.purgeInterval in zoo.cfg, unless another job deletes them."
)

// noPurge finds a member that never deletes its old files.
func noPurge(ctx context.Context, r *run) error {
	return r.eachServer(func(server ensemble.Server) error {
		if server.StartupErr != nil {
			return server.StartupErr
		}
		if hours, _ := server.Startup.Number("autopurge.purgeInterval"); hours > 0 {
			return nil
		}
		bytes, err := server.AskDiskUse(ctx, r.Job.Session.Config())
		if err != nil {
			return err
		}
		r.found(Finding{
			Severity: Warning, Server: server.Address, Figure: bytes, Next: "doctor --skip no-purge",
			Message: fmt.Sprintf("%s never deletes its old snapshots and logs, which have %s so far. %s", server.Address, value.Size(bytes), fullDisk),
		})
		return nil
	})
}

func noPurgeInFiles(ctx context.Context, r *run) error {
	coverage, err := r.Files.Coverage(ctx)
	if err != nil {
		return err
	}
	if coverage.Snapshots < manySnapshots {
		return reason(onlyLive)
	}
	r.found(Finding{
		Severity: Warning, Figure: int64(coverage.Snapshots), Next: "at",
		Message: fmt.Sprintf("These files hold %s snapshots, so the old ones seem never to be deleted. %s", output.Comma(coverage.Snapshots), fullDisk),
	})
	return nil
}
