package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"zksh/internal/await"
	"zksh/internal/output"
	"zksh/internal/znode"
)

func init() {
	register(check{code: "orphan-ephemeral", needs: znode.Ephemerals, visit: countOwned, finish: orphanEphemeral})
}

// endingTime is how long the end of a session gets to delete its nodes.
const endingTime = time.Second

// orphanEphemeral finds an ephemeral node whose session has ended.
func orphanEphemeral(ctx context.Context, r *run) error {
	suspects := r.owners
	if err := r.clearSuspects(ctx, suspects); err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(suspects)) {
		owned := suspects[id]
		r.found(Finding{
			Severity: Critical, Path: owned.first, Session: output.Hex(id), Figure: int64(owned.count),
			Message: fmt.Sprintf("Session %s has ended, but still owns %s, such as %s. Such nodes do not go away by themselves, so a lock stays held and a dead service stays listed.",
				output.Hex(id), output.Count(owned.count, "ephemeral node", "ephemeral nodes"), owned.first),
			Next: "find / -l --owner " + output.Hex(id).String(),
		})
	}
	return nil
}

// clearSuspects leaves the sessions that have ended and still own a node.
func (e *exam) clearSuspects(ctx context.Context, suspects map[int64]ownedNodes) error {
	if len(suspects) == 0 {
		return nil
	}
	if e.Files != nil {
		sessions, err := e.Files.Sessions(ctx)
		for _, open := range sessions {
			delete(suspects, open.ID)
		}
		return err
	}
	for look := 1; ; look++ {
		open, err := e.survey.OpenSessions(ctx, e.Job.Session.Config())
		if err != nil {
			return err
		}
		maps.DeleteFunc(suspects, func(id int64, _ ownedNodes) bool { return open[id] })
		if err := e.clearVanished(ctx, suspects); err != nil || len(suspects) == 0 || look == 2 {
			return err
		}
		if err := await.Sleep(ctx, endingTime); err != nil {
			return err
		}
	}
}

// clearVanished drops the sessions whose nodes have gone since the walk.
func (e *exam) clearVanished(ctx context.Context, suspects map[int64]ownedNodes) error {
	if len(suspects) == 0 {
		return nil
	}
	if err := e.Job.Session.Sync(ctx, e.Root); err != nil {
		return err
	}
	ids := slices.Collect(maps.Keys(suspects))
	readAt := func(i int) znode.Read { return znode.Read{Kind: znode.ReadStat, Path: suspects[ids[i]].first} }
	return e.Job.ReadPaths(ctx, len(ids), readAt, func(i int, node znode.Node, err error) error {
		if err != nil && !errors.Is(err, znode.NoNode) {
			return err
		}
		if node.Stat.EphemeralOwner != ids[i] {
			delete(suspects, ids[i])
		}
		return nil
	})
}
