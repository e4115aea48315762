package lock

import (
	"context"
	"time"

	"zksh/internal/datadir"
	"zksh/internal/zpath"
)

// AddLoggedGrants tells the holders at the moment of data files when they were granted: when the last node
// that they had to wait for was deleted. It leaves out a holder unless the logs have all of its time in the queue.
func AddLoggedGrants(ctx context.Context, files *datadir.Reader, queues []Queue) error {
	moment, _ := files.Moment()
	holders := map[string][]*Contender{}
	oldest := moment.Zxid
	for _, queue := range queues {
		for i := range queue.Contenders {
			if c := &queue.Contenders[i]; c.SurelyHolds() && c.Granted.IsZero() && c.Kind != Lease && !queue.Mixed {
				holders[queue.Path] = append(holders[queue.Path], c)
				oldest = min(oldest, datadir.Zxid(c.Stat.Czxid))
			}
		}
	}
	if len(holders) == 0 || moment.Fuzzy {
		return nil
	}
	query := datadir.Query{Path: zpath.Root, Recursive: true, Since: new(datadir.Before(oldest)), Until: new(datadir.After(moment.Zxid))}
	query.Match = func(path string) bool { return holders[zpath.Parent(path)] != nil }
	granted := map[*Contender]time.Time{}
	within, err := files.Changes(query).Read(ctx, func(change *datadir.Change) error {
		name := zpath.Base(change.Path)
		other := loggedEntry(name, true)
		for _, c := range holders[zpath.Parent(change.Path)] {
			blocked := other.Recipe.family() == c.Recipe.family() && other.blocks(c.entry) || c.Recipe.family().countsStrays() && blocksCurator(name)
			arrives := change.Op == datadir.Create && change.Path == c.Node
			if arrives || change.Op == datadir.Delete && blocked && !granted[c].IsZero() {
				granted[c] = change.Time
			}
		}
		return nil
	})
	if err != nil || len(within.Gaps) > 0 {
		return err
	}
	for c, at := range granted {
		c.Granted = at
	}
	return nil
}
