package commands

import (
	"context"
	"errors"
	"fmt"
	"time"

	"zksh/internal/await"
	"zksh/internal/command"
	"zksh/internal/crash"
	"zksh/internal/lock"
	"zksh/internal/output"
	"zksh/internal/value"
)

const (
	// positionInterval is how often the status line is refreshed. A waiter watches
	// only its predecessor, so it gets no events for the rest of the queue.
	positionInterval = 2 * time.Second
	// positionTimeout limits a read whose result is only shown.
	positionTimeout = 2 * time.Second
	// explainTimeout limits the search for the reason of a wait.
	explainTimeout = 10 * time.Second
)

// lockWait is a claim that is not granted yet.
type lockWait struct {
	claim      *lock.Claim
	connection *command.Connection
	// watched means that a person sees stderr.
	watched bool
}

func newLockWait(call *command.Call, claim *lock.Claim) lockWait {
	return lockWait{claim: claim, connection: call.Connection(), watched: call.Out.Stderr.Terminal && !call.Out.JSON}
}

// position is where a claim is in its queue. It is zero if that could not be read.
type position struct {
	queue lock.Queue
	place int
	// blocker says who or what is in the way, such as "held by …".
	blocker string
}

func (w lockWait) readPosition(ctx context.Context) position {
	ctx, cancel := context.WithTimeout(ctx, positionTimeout)
	defer cancel()
	status := w.claim.Status()
	queue, err := lock.Inspect(ctx, w.connection.Session, status.Path)
	index := queue.Index(status.Node)
	if err != nil || index < 0 || queue.Contenders[index].SurelyHolds() { // our turn may have just come
		return position{}
	}
	return position{queue: queue, place: index + 1, blocker: blockerOf(queue, lock.Contender.Label)}
}

func blockerOf(queue lock.Queue, label func(lock.Contender) string) string {
	holders := queue.SurestHolders()
	switch {
	case len(queue.BlockingStrays) > 0:
		return "blocked by the stray child " + value.Escape(queue.BlockingStrays[0])
	case len(holders) > 1:
		return fmt.Sprintf("held by %s and %d more", label(holders[0]), len(holders)-1)
	case len(holders) == 1:
		return "held by " + label(holders[0])
	}
	return "no holder"
}

func (p position) String() string {
	if p.place == 0 {
		return ""
	}
	return fmt.Sprintf("place %d of %d, %s", p.place, len(p.queue.Contenders), p.blocker)
}

func (w lockWait) notice(p position) output.Notice {
	notice := output.Notice{Kind: "lock-waiting", Message: "Waiting for " + w.claim.Status().Path}
	if p.place > 0 {
		notice.Message += ": " + p.String()
	}
	return notice
}

// explain says why the lock is stuck. Its failure costs only that explanation.
func (w lockWait) explain(ctx context.Context, p position) lock.Diagnosis {
	if p.place == 0 {
		return lock.Diagnosis{}
	}
	ctx, cancel := context.WithTimeout(ctx, explainTimeout)
	defer cancel()
	diagnosis, err := lock.Explain(ctx, w.connection.Session, lock.ServersOf(w.connection.Session), p.queue, w.claim.Status().Node)
	if err != nil {
		return lock.Diagnosis{}
	}
	if !w.watched {
		diagnosis.Unknown = "" // it would be in every mail from cron
	}
	return diagnosis
}

// reportFindings reports each finding once, until ctx ends. Asking costs every server some work,
// so the pauses grow, and a program waits longer before it asks at all.
func (w lockWait) reportFindings(ctx context.Context, report func(output.Record)) {
	interval, longestInterval := 5*time.Second, 10*time.Minute
	if w.watched {
		interval, longestInterval = time.Second, 10*time.Second
	}
	type findingKey struct {
		kind lock.FindingKind
		node string
	}
	reported := map[findingKey]bool{}
	saidUnknown := false
	for await.Sleep(ctx, interval) == nil {
		diagnosis := w.explain(ctx, w.readPosition(ctx))
		if diagnosis.Unknown != "" && !saidUnknown {
			saidUnknown = true
			report(output.Notice{Kind: "info", Message: diagnosis.Unknown, Style: output.Faint})
		}
		for _, finding := range diagnosis.Findings[:min(len(diagnosis.Findings), shownFindings)] {
			if key := (findingKey{finding.Kind, finding.Node}); !reported[key] {
				reported[key] = true
				record := findingRecordOf(finding)
				record.Time.Time = time.Now()
				report(record)
			}
		}
		interval = min(2*interval, longestInterval)
	}
}

// awaitGrant waits for the grant, and reports findings meanwhile. It does not wait for the servers that it is asking.
func (w lockWait) awaitGrant(ctx context.Context, report func(output.Record)) error {
	reporting, stop := context.WithCancel(ctx)
	defer stop()
	w.connection.Tasks.Go(func() { w.reportFindings(reporting, report) })
	return w.claim.Wait(ctx)
}

// inForeground shows the position from another goroutine, so that reading it cannot delay the grant.
func (w lockWait) inForeground(ctx context.Context, call *command.Call) error {
	showing, stopShowing := context.WithCancel(ctx)
	shown := make(chan struct{})
	crash.Go(func() {
		defer close(shown)
		w.showPosition(showing, call)
	})
	err := w.awaitGrant(ctx, call.Out.ToStderr)
	stopShowing()
	<-shown
	return err
}

func (w lockWait) showPosition(ctx context.Context, call *command.Call) {
	first := w.readPosition(ctx)
	if ctx.Err() != nil {
		return
	}
	call.Out.ToStderr(w.notice(first))
	if !w.watched {
		return
	}
	defer call.Terminal.Status("")
	moved := false
	for await.Sleep(ctx, positionInterval) == nil {
		now := w.readPosition(ctx)
		switch {
		case now.place == 0:
			call.Terminal.Status("")
		case moved || now.String() != first.String():
			moved = true
			call.Terminal.Status("Now " + now.String())
		}
	}
}

func (w lockWait) inBackground(call *command.Call) {
	env, path := call.Env, call.Path(0)
	ctx, cancel := call.Within(context.Background(), "the lock "+path)
	w.connection.Tasks.Go(func() {
		defer cancel()
		err := w.awaitGrant(ctx, env.Host.Announce)
		switch {
		case err == nil:
			env.Host.Announce(output.Event("lock-held", output.Good, "Locked "+path))
			announceWaiters(env.Host, w.connection, w.claim)
		case !errors.Is(err, lock.ErrWithdrawn) && !errors.Is(err, lock.LockLost):
			leaveQueue(env.Host.Announce, w.claim)
			env.Host.Announce(command.Explain(err))
		}
	})
}

// giveUp leaves the queue, and adds to the failure why the lock is stuck.
func (w lockWait) giveUp(ctx context.Context, call *command.Call, p position, failure *command.Failure) error {
	leaveQueue(call.Out.ToStderr, w.claim)
	diagnosis := w.explain(ctx, p)
	failure.Hint = diagnosis.Unknown
	if len(diagnosis.Findings) > 0 {
		finding := diagnosis.Findings[0]
		failure.Hint = finding.Message + " Next: " + finding.Next
	}
	return failure
}

// announceWaiters tells the holder when somebody queues behind it.
func announceWaiters(host command.Host, connection *command.Connection, claim *lock.Claim) {
	connection.Tasks.Go(func() {
		claim.FollowWaiters(func(waiters []lock.Contender) {
			message := waiters[len(waiters)-1].Label() + " waits for our lock " + claim.Status().Path
			if len(waiters) > 1 {
				message += fmt.Sprintf(" (%d waiting)", len(waiters))
			}
			host.Announce(output.Event("lock-wanted", output.Normal, message+"."))
		})
	})
}
