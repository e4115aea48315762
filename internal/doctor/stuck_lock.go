package doctor

import (
	"context"

	"zksh/internal/lock"
	"zksh/internal/tree"
	"zksh/internal/znode"
)

func init() {
	register(check{code: "stuck-lock", needs: znode.Ephemerals, start: stuckLock})
}

// stuckLock finds a lock that will not pass on by itself.
func stuckLock(r *run) {
	finder := lock.NewFinder(r.Root)
	r.visit = func(_ *run, node *tree.Node) { finder.Visit(node.Path, node.Ephemeral()) }
	r.finish = func(ctx context.Context, r *run) error {
		found, err := finder.Result(ctx, r.Job.Reader)
		if err != nil {
			return err
		}
		var servers lock.Servers
		if r.Job.Live() {
			servers = lock.ServersIn(r.Job.Session, r.survey)
		}
		diagnosis, err := lock.Diagnose(ctx, r.Job.Reader, servers, found.Queues)
		if err != nil {
			return err
		}
		contenders := map[string]int64{}
		for _, queue := range diagnosis.Queues {
			contenders[queue.Path] = int64(len(queue.Contenders))
		}
		for _, stuck := range diagnosis.Findings {
			// A chain of waits ends by itself, and healthy programs are full of them.
			if stuck.Kind != lock.ChainRoot {
				r.found(Finding{
					Severity: Warning, Path: stuck.Path, Session: stuck.Session, Figure: contenders[stuck.Path],
					Message: stuck.Message, Next: stuck.Next,
				})
			}
		}
		if diagnosis.Unknown != "" {
			return reason(diagnosis.Unknown)
		}
		return nil
	}
}
