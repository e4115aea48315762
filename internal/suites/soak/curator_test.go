//go:build unix

package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"zksh/internal/testkit/peertest"
	"zksh/internal/testkit/zktest"
)

// lostTwoCreates recognises a fault of Curator 5.4. After a lost create it looks for its node, and that look
// marks the retry loop as done. If the second create is lost too, it goes on with no path.
func lostTwoCreates(err error) bool {
	return err != nil && strings.Contains(err.Error(), "Path cannot be null")
}

// curatorTurns are those of a contender whose session outlasts every fault, since Curator does not stop on a loss.
func (r *run) curatorTurns(peer *peertest.Peer, s side) turn {
	lock := peertest.Lock{Server: r.servers.Hosts(), Path: s.path, Kind: s.kind, Timeout: longTimeout}
	contender := peer.Open(lock)
	claims := 0
	return func(ctx context.Context, random *rand.Rand) (bool, error) {
		claims++
		id := fmt.Sprint("curator", slices.Index(sides, s), ".", claims)
		select {
		case err := <-contender.Request():
			if lostTwoCreates(err) {
				// The second create may have made a node, which only the end of the session removes.
				r.count("Curator sessions replaced", 1)
				err := contender.Close()
				contender = peer.Open(lock)
				return false, err
			}
			if err != nil {
				return false, hung.of("%s did not get %s: %v", id, s.path, err)
			}
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
		r.history.note("hold", id, s.path, s.kind, 0)
		sleep(ctx, between(random, 0, 3*step))
		r.history.note("work", id)
		err := contender.Release()
		sleep(ctx, between(random, 0, 3*step))
		return true, err
	}
}

// The soak excuses that error, so this shows that it needs no zksh.
func TestCuratorAloneFailsAfterTwoLostCreates(t *testing.T) {
	const opCreate, opCreateWithStat = 1, 15
	var toLose atomic.Int32
	proxy := zktest.NewInterceptor(t, zktest.Server(t), func(opcode int32) bool {
		isCreate := opcode == opCreate || opcode == opCreateWithStat
		return !isCreate || toLose.Add(-1) < 0
	})
	contender := peertest.Curator(t).Open(peertest.Lock{Server: proxy.Addr(), Path: zktest.Root(t)})

	toLose.Store(1)
	if err := contender.Acquire(); err != nil {
		t.Fatal("after one lost create:", err)
	}
	if err := contender.Release(); err != nil {
		t.Fatal(err)
	}
	toLose.Store(2)
	if err := contender.Acquire(); !lostTwoCreates(err) {
		t.Error("after two lost creates:", err)
	}
}
