package change

import (
	"context"
	"fmt"

	"zksh/internal/quota"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// checkQuotas refuses a plan that would end above a hard limit, and warns of a soft one. The server
// cannot be left to do it: it compares each write with the usage before the whole transaction.
func (p *Copy) checkQuotas(ctx context.Context) error {
	if !p.job.Live() {
		return nil
	}
	quotas, err := quota.Of(p.job.Session, p.Root).Overlapping(ctx)
	if ctx.Err() != nil || znode.Unreachable(err) {
		return err
	} else if err != nil {
		p.job.Warn(fmt.Sprintf("The quotas could not be checked: %v", err))
	}
	for _, q := range quotas {
		nodes, bytes := p.growthWithin(q.ServerPath)
		for _, figure := range []struct {
			unit       string
			growth     int64
			soft, hard quota.Key
		}{{"nodes", nodes, quota.Count, quota.HardCount}, {"bytes", bytes, quota.Bytes, quota.HardBytes}} {
			usage := q.Usage.Get(figure.soft) + figure.growth
			passes := func(limit quota.Key) bool {
				return figure.growth > 0 && q.Limits.Get(limit) != quota.Unlimited && usage > q.Limits.Get(limit)
			}
			outcome := fmt.Sprintf("%s would hold %d %s", q.ServerPath, usage, figure.unit)
			if passes(figure.hard) {
				return &znode.Error{Code: znode.QuotaExceeded, Path: p.Root, Detail: fmt.Sprintf("%s, and its hard limit is %d. Nothing was written.", outcome, q.Limits.Get(figure.hard))}
			} else if passes(figure.soft) {
				p.job.Warn(fmt.Sprintf("%s, which is over its soft quota of %d.", outcome, q.Limits.Get(figure.soft)))
			}
		}
	}
	return nil
}

// growthWithin returns what the whole plan adds to a subtree of the server.
func (p *Copy) growthWithin(serverPath string) (nodes, bytes int64) {
	add := func(path string, moreNodes, moreBytes int) {
		if zpath.Within(p.job.ServerPath(path), serverPath) {
			nodes, bytes = nodes+int64(moreNodes), bytes+int64(moreBytes)
		}
	}
	for _, parent := range p.parents.Steps {
		add(parent.Node.Path, 1, 0)
	}
	for i, t := range p.targets {
		size := p.img.Size(i)
		if !t.exists {
			add(p.wanted.Path(i), 1, size)
		} else if t.newValue {
			add(p.wanted.Path(i), 0, size-int(t.size))
		}
		if p.Moves {
			add(p.img.Path(i), -1, -size)
		}
	}
	for _, node := range p.surplus {
		add(node.path, -1, -int(node.size))
	}
	return nodes, bytes
}

// warnOfQuotasLeft names the quotas inside a tree that is about to move, since they belong to their paths.
func (j Job) warnOfQuotasLeft(ctx context.Context, root string) {
	quotas, _ := quota.Of(j.Session, root).Overlapping(ctx) // checkQuotas has said if they cannot be read
	for _, q := range quotas {
		if zpath.Within(q.ServerPath, j.ServerPath(root)) {
			j.Warn(fmt.Sprintf("The quota of %s stays with that path, and does not move.", q.ServerPath))
		}
	}
}
