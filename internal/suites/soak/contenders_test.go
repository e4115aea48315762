//go:build unix

package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"zksh/internal/syntax"
	"zksh/internal/testkit/peertest"
)

const (
	step = 50 * time.Millisecond
	// withinLease is less than the shortest lease that a session of longTimeout gets.
	withinLease = longTimeout / 3
)

// side is a lock and the way in which it is taken.
type side struct {
	path string
	kind peertest.Kind
}

var sides = []side{
	{locksRoot + "/a", peertest.Mutex}, {locksRoot + "/deep/b", peertest.Mutex},
	{locksRoot + "/rw", peertest.Read}, {locksRoot + "/rw", peertest.Write},
}

// work runs under a lock, and says so in the history for some steps and then for as long as it is pinned.
// With a trap, only SIGKILL stops it.
const work = `id=$1 steps=$4 history=$5 pin=$6
[ "$7" = true ] && trap '' TERM
echo "- hold $id $2 $3 $ZKSH_LOCK_TOKEN" >> "$history"
echo '{}'
while [ $((steps -= 1)) -ge 0 ] || [ -e "$pin" ]; do sleep 0.05; echo "- work $id" >> "$history"; done`

// turn tries for a lock once, and reports whether it got it and let go in good order.
type turn func(context.Context, *rand.Rand) (completed bool, err error)

// locker is a client that takes locks.
type locker struct {
	*client
	// watches are those that its shell keeps beside the locks.
	watches []watchSpec
	claims  atomic.Int64
	holding atomic.Bool
}

func (l *locker) claimID() string { return fmt.Sprint(l.name, ".", l.claims.Load()) }

// nextClaim returns the words of a lock command, whose node names the claim.
func (l *locker) nextClaim(s side) (id string, words []string) {
	l.claims.Add(1)
	id = l.claimID()
	words = []string{"lock", "--data", id, s.path}
	if s.kind != peertest.Mutex {
		words = append(words, "--"+string(s.kind))
	}
	return id, words
}

func (l *locker) pinFile() string { return filepath.Join(l.run.dir, l.name+".pin") }

// pin makes the locker keep its lock, and gives it a moment to get one, so that a fault meets a holder.
func (l *locker) pin(ctx context.Context, moment time.Duration) (unpin func()) {
	l.run.fail(os.WriteFile(l.pinFile(), nil, 0o600))
	for end := time.Now().Add(moment); !l.holding.Load() && time.Now().Before(end) && ctx.Err() == nil; {
		sleep(ctx, step)
	}
	return func() { l.run.fail(os.Remove(l.pinFile())) }
}

func (l *locker) pinned() bool {
	_, err := os.Stat(l.pinFile())
	return err == nil
}

// runProgram is a turn of "zksh lock PATH -- CMD".
func (l *locker) runProgram(ctx context.Context, random *rand.Rand) (bool, error) {
	s := pick(random, sides)
	id, words := l.nextClaim(s)
	giveUp := pick(random, []string{"", "", "", "", "--try", "--timeout=200ms"})
	if giveUp != "" {
		words = append(words, giveUp)
	}
	p, err := l.start(nil, append(words, "--", "sh", "-c", work, "work", id, s.path, string(s.kind),
		fmt.Sprint(random.IntN(6)), l.run.history.file.Name(), l.pinFile(), fmt.Sprint(random.IntN(2) == 0))...)
	if err != nil {
		return false, err
	}
	defer l.holding.Store(false)
	if _, err := receive(ctx, p, p.replies, "get "+s.path); err == nil {
		l.holding.Store(true)
	} else if !errors.Is(err, errExited) {
		return false, err
	}
	if err := p.awaitExit(ctx); err != nil || p.status() == 0 || p.signalled.Load() {
		return err == nil && p.status() == 0, err
	}
	if p.status() == 124 && giveUp != "" {
		return false, nil
	}
	return false, p.judgeExit()
}

// judgeExit accepts the ways in which a fault may end a zksh that takes locks.
func (p *process) judgeExit() error {
	switch status := p.status(); {
	case status == 125 && p.failure == "LockLost":
		p.run.count("locks reported lost", 1)
	case status == 69, status == 1 && p.failure == "PlaceLost":
	default:
		return crashed.of("%s ended with status %d after the error %q", p.name, status, p.failure)
	}
	return nil
}

// useShell is a turn of a piped shell, which is started again once a lost lock has ended it.
func (l *locker) useShell(ctx context.Context, random *rand.Rand) (completed bool, err error) {
	p, began := l.current.Load(), time.Now()
	if p == nil || !p.running() {
		if p, err = l.start(l.watches); err != nil {
			return false, err
		}
		p.sendWatches()
	}
	if completed, err = l.lockAndUnlock(ctx, random, p); !errors.Is(err, errExited) {
		return completed, err
	}
	if took := time.Since(began); l.timeout == longTimeout && took < withinLease {
		return false, crashed.of("%s gave up after %v with %q, well within its lease", l.name, took, p.failure)
	}
	if p.signalled.Load() {
		return false, nil
	}
	return false, p.judgeExit()
}

func (l *locker) lockAndUnlock(ctx context.Context, random *rand.Rand, p *process) (bool, error) {
	s := pick(random, sides)
	id, words := l.nextClaim(s)
	lock, unlock := syntax.Join(words), "unlock "+s.path
	switch random.IntN(8) {
	case 0:
		_, err := p.ask(ctx, lock+" --background", "unlock --all")
		return false, err
	case 1:
		if _, err := p.ask(ctx, pick(random, []string{valueWatch, childWatch, "get -w"})+" "+unwatched); err != nil {
			return false, err
		}
		sleep(ctx, between(random, 0, 6*step))
		_, err := p.ask(ctx, "unwatch "+unwatched)
		return false, err
	}
	token, err := p.ask(ctx, lock)
	if err != nil {
		return false, err
	}
	l.run.history.note("hold", id, s.path, s.kind, token)
	l.holding.Store(true)
	defer l.holding.Store(false)
	for steps := random.IntN(6); steps > 0 || l.pinned(); steps-- {
		sleep(ctx, step)
		l.run.history.note("ask", id)
		if _, err := p.ask(ctx); err != nil {
			return false, err
		}
		l.run.history.note("answer", id)
	}
	_, err = p.ask(ctx, unlock)
	return err == nil, err
}

// contend takes turns until the faults are over and one that began after that has been completed.
func (r *run) contend(ctx context.Context, random *rand.Rand, take turn, healed context.Context) error {
	var deadline time.Time
	for {
		if healed.Err() != nil && deadline.IsZero() {
			deadline = time.Now().Add(r.waitLimit)
		}
		switch completed, err := take(ctx, random); {
		case err != nil, completed && !deadline.IsZero():
			return err
		case !deadline.IsZero() && time.Now().After(deadline):
			return hung.of("a contender has completed no turn in the %v since the last fault", r.waitLimit)
		}
	}
}
