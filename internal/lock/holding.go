package lock

import (
	"context"
	"time"

	"zksh/internal/await"
	"zksh/internal/crash"
	"zksh/internal/watch"
)

const (
	// longestWarning is the most notice that a holder gets of its time limit.
	longestWarning = time.Minute
	// waiterPause is the least time between two looks of a holder at its queue. A shorter hold sends no request.
	waiterPause = time.Second
)

// startTimeLimit counts a held lock's limit from now. The caller holds the mutex.
func (c *Claim) startTimeLimit() {
	if c.timeLimit == 0 || !c.status.State.leased() {
		return
	}
	if c.stopTimeLimit != nil {
		c.stopTimeLimit()
	}
	ctx, stop := context.WithCancel(c.claimCtx)
	c.stopTimeLimit = stop
	until := time.Now().Add(c.timeLimit)
	warnAt := until.Add(-min(c.timeLimit/5, longestWarning))
	c.status.Until = until
	crash.Go(func() {
		if await.Sleep(ctx, time.Until(warnAt)) != nil {
			return
		}
		c.notify(TimeLimitNear, c.Status())
		if await.Sleep(ctx, time.Until(until)) != nil {
			return
		}
		// A lock that was lost meanwhile stays in the prompt as lost.
		if status := c.Status(); status.State.leased() {
			c.notify(TimeLimitReached, status)
			c.withdraw()
		}
	})
}

// FollowWaiters reports those who wait for a held lock, until the claim ends. It reports only
// when they are more than ever since nobody waited, so a busy lock does not fill the screen.
// A second call returns at once.
func (c *Claim) FollowWaiters(report func(waiters []Contender)) {
	if c.followsWaiters.Swap(true) {
		return
	}
	most := 0
	for await.Sleep(c.claimCtx, waiterPause) == nil {
		trigger, _, err := c.trigger(c.request.Path, watch.Children)
		if err != nil {
			return
		}
		queue, err := Inspect(c.claimCtx, c.session, c.request.Path)
		if err != nil {
			crash.Go(trigger.Stop)
			continue
		}
		waiters := queue.Waiters()
		if len(waiters) > most {
			report(waiters)
		}
		if len(waiters) > most || len(waiters) == 0 {
			most = len(waiters)
		}
		select {
		case <-trigger.Fired():
		case <-c.claimCtx.Done():
		}
		crash.Go(trigger.Stop) // a silent server must not hold up the release
	}
}
