package commands

import (
	"context"
	"slices"

	"zksh/internal/command"
	"zksh/internal/lock"
	"zksh/internal/output"
)

// sessionLocks are the locks that a session's ephemeral nodes belong to.
type sessionLocks struct {
	Holds  []string `json:"holds,omitzero"`
	Awaits []string `json:"awaits,omitzero"`
	// lockFacts say the same to people.
	lockFacts factList
}

func readSessionLocks(ctx context.Context, call *command.Call, id int64, ephemerals []string) (sessionLocks, error) {
	if len(ephemerals) == 0 {
		return sessionLocks{}, nil
	}
	finder := lock.NewFinder("")
	for _, path := range ephemerals {
		finder.Visit(path, true)
	}
	found, err := finder.Result(ctx, call.Reader())
	var locks sessionLocks
	for _, queue := range found.Queues {
		locks.add(queue, id)
	}
	return locks, err
}

func (l *sessionLocks) add(queue lock.Queue, id int64) {
	isOwn := func(c lock.Contender) bool { return c.Session() == id && c.Recipe != lock.Unknown }
	holders, waiters := queue.Holders(), queue.Waiters()
	if i := slices.IndexFunc(holders, isOwn); i >= 0 {
		l.Holds = append(l.Holds, queue.Path)
		fact := "holds"
		if !holders[i].SurelyHolds() {
			fact = "may hold"
		}
		l.lockFacts.add(fact, queue.Path+" ("+output.Count(len(waiters), "waiter", "waiters")+")")
	}
	if slices.ContainsFunc(waiters, isOwn) {
		l.Awaits = append(l.Awaits, queue.Path)
		l.lockFacts.add("awaits", queue.Path+", "+blockerOf(queue, lock.Contender.FullLabel))
	}
}
