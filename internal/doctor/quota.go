package doctor

import (
	"context"
	"fmt"
	"slices"

	"zksh/internal/output"
	"zksh/internal/quota"
	"zksh/internal/syntax"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

func init() {
	register(check{code: "quota", needs: znode.Times, finish: nearQuota})
}

// quotaLimits has the hard limits first, since they refuse writes.
var quotaLimits = []struct {
	limit, usage quota.Key
	kind, unit   string
}{
	{quota.HardCount, quota.Count, "hard", "nodes"}, {quota.HardBytes, quota.Bytes, "hard", "bytes"},
	{quota.Count, quota.Count, "soft", "nodes"}, {quota.Bytes, quota.Bytes, "soft", "bytes"},
}

// nearQuota finds a subtree that nears its quota.
func nearQuota(ctx context.Context, r *run) error {
	if r.noSession {
		return reason(noSession)
	}
	subtree := quota.InFiles(r.Job.Reader, r.Root)
	if r.Job.Live() {
		subtree = quota.Of(r.Job.Session, r.Root)
	}
	all, err := subtree.Overlapping(ctx)
	for _, limited := range all {
		judgeQuota(r, limited)
	}
	return err
}

// judgeQuota gives one finding at most.
func judgeQuota(r *run, limited quota.Limited) {
	var findings []Finding
	for _, l := range quotaLimits {
		limit, used := limited.Limits.Get(l.limit), limited.Usage.Get(l.usage)
		if limit == quota.Unlimited || !nears(used, limit) {
			continue
		}
		finding := Finding{Severity: criticalIf(used > limit), Figure: used, Limit: new(limit)}
		effect := "Past it, the server only logs a warning for each write."
		if l.kind == "hard" {
			finding.Severity = criticalIf(used >= limit)
			effect = "At the limit, a server with enforceQuota refuses every write that would add more."
		}
		name := limited.ServerPath + ", above the chroot,"
		finding.Path = zpath.Root
		if chroot := r.Job.ServerPath(zpath.Root); zpath.Within(limited.ServerPath, chroot) {
			finding.Path = zpath.Rebase(limited.ServerPath, chroot, zpath.Root)
			name = finding.Path
		}
		finding.Message = fmt.Sprintf("%s uses %s of its %s quota of %s: %s of %s. %s", name, percent(used, limit), l.kind, l.unit, output.Comma(used), output.Comma(limit), effect)
		finding.Next = "du " + syntax.Quote(finding.Path)
		findings = append(findings, finding)
	}
	if len(findings) > 0 {
		r.found(slices.MinFunc(findings, worseFirst))
	}
}
