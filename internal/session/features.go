package session

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"zksh/internal/wire"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Feature is a request that some servers lack. A server hangs up on a request that it does not
// know, so each is first tried in a short session of its own: a probe.
type Feature int

// Features are in order of age.
const (
	containers Feature = iota
	ttlNodes
	removeWatches
	multiRead
	countDescendants
	listEphemerals
	persistentWatches
	whoAmI

	// Reconfiguration has no harmless form to try. It came in the same release as removeWatches.
	Reconfiguration = removeWatches
)

// features gives the minor version of ZooKeeper 3 that brought each, and a form of it that changes nothing.
var features = [...]struct {
	release int
	probe   wire.Request
}{
	containers:        {5, wire.CreateRootAsContainer()},
	ttlNodes:          {5, wire.CreateRootWithTTL()},
	removeWatches:     {5, wire.RemoveWatches(zpath.Root, wire.AllWatches)},
	multiRead:         {6, wire.MultiRead([]wire.ReadItem{{Op: wire.OpGetData, Path: zpath.Root}})},
	countDescendants:  {6, wire.Descendants(zpath.Root)},
	listEphemerals:    {6, wire.Ephemerals(zpath.Root)},
	persistentWatches: {6, wire.AddWatches(nil, nil)},
	whoAmI:            {7, wire.WhoAmI()},
}

// featureCache holds what the servers have answered. A session shares it with its siblings.
type featureCache struct {
	// lock is held during a probe, and can be waited for with a context.
	lock    *semaphore.Weighted
	answers map[serverFeature]featureAnswer
	// batchableReads counts the reads so far that multiRead could have carried.
	batchableReads atomic.Int64
}

type serverFeature struct {
	server  string
	feature Feature
}

type featureAnswer struct {
	supported bool
	// onlyFor limits the answer to one connection. It is set for a missing feature, since
	// the server may come back upgraded, and when the probe failed.
	onlyFor *wire.Conn
}

func newFeatureCache() *featureCache {
	return &featureCache{lock: semaphore.NewWeighted(1), answers: map[serverFeature]featureAnswer{}}
}

// Supports reports whether the server in use has a feature.
func (s *Session) Supports(ctx context.Context, feature Feature) (bool, error) {
	return retrying(ctx, s, "", func(link *Link) (bool, error) { return link.supports(ctx, feature) })
}

func (l *Link) supports(ctx context.Context, feature Feature) (bool, error) {
	cache := l.generation.session.features
	key := serverFeature{l.server, feature}
	if cache.lock.Acquire(ctx, 1) != nil {
		return false, context.Cause(ctx)
	}
	defer cache.lock.Release(1)
	earlier, asked := cache.answers[key]
	if asked && (earlier.onlyFor == nil || earlier.onlyFor == l.conn) {
		return earlier.supported, nil
	}

	found := l.probe(ctx, feature)
	for other, supported := range found {
		l.record(other, supported)
	}
	_, answered := found[feature]
	switch {
	case answered:
	case ctx.Err() != nil:
		return false, context.Cause(ctx)
	case l.conn.Err() != nil:
		return false, l.lost("")
	default:
		// The server may allow no second connection. Unless it has refused before, the real request must tell.
		cache.answers[key] = featureAnswer{supported: !asked || earlier.supported, onlyFor: l.conn}
	}
	return cache.answers[key].supported, nil
}

// record needs the cache's lock.
func (l *Link) record(feature Feature, supported bool) {
	answer := featureAnswer{supported: supported}
	if !supported {
		answer.onlyFor = l.conn
	}
	l.generation.session.features.answers[serverFeature{l.server, feature}] = answer
}

// probe returns what it could learn about the wanted feature, and about others on the way.
func (l *Link) probe(ctx context.Context, wanted Feature) map[Feature]bool {
	// Reads that are no newer go along, which spares later probes.
	all := []Feature{wanted}
	for other := removeWatches; other <= whoAmI && features[other].release <= features[wanted].release; other++ {
		_, asked := l.generation.session.features.answers[serverFeature{l.server, other}]
		if !asked && other != wanted {
			all = append(all, other)
		}
	}
	found, hungUp := l.tryFeatures(ctx, all)
	if hungUp {
		// ClickHouse Keeper hangs up without a reply. So may a network, but hardly twice at the same request.
		found, hungUp = l.tryFeatures(ctx, all[:1])
		if hungUp && l.conn.Err() == nil {
			found[wanted] = false
		}
	}
	return found
}

// tryFeatures sends the probes in one short session. hungUp means that the server closed it before the first answer.
func (l *Link) tryFeatures(ctx context.Context, all []Feature) (found map[Feature]bool, hungUp bool) {
	s, start := l.generation.session, time.Now()
	ctx, cancel := withinLimit(ctx, s.config.ConnectTimeout)
	defer cancel()
	defer l.conn.AfterEnd(cancel)()
	requests := make([]wire.Request, len(all))
	for i, feature := range all {
		requests[i] = features[feature].probe
	}
	found = map[Feature]bool{}
	visit, err := s.visit(ctx, l.server, l.conn.RemoteAddr().String(), requests)
	for i, reply := range visit.replies {
		if reply.Code != znode.ConnectionLoss {
			found[all[i]] = reply.Code != znode.Unimplemented
		}
	}
	if len(found) == 0 && err == nil {
		err, hungUp = wire.ErrServerClosed, true
	} else if err == nil && !found[all[0]] {
		err = znode.Unimplemented
	}
	s.traceAttempt(l.server, "probe "+requests[0].Op.String(), start, err)
	return found, hungUp
}

// ifSupported runs a request that some servers lack. On those it fails with Unimplemented,
// and the error says what needs which release.
func (l *Link) ifSupported(ctx context.Context, feature Feature, what, path string, request func() error) error {
	supported, err := l.supports(ctx, feature)
	if err != nil {
		return err
	}
	if supported {
		if err = request(); !errors.Is(err, znode.Unimplemented) {
			return err
		}
		l.refused(ctx, feature)
	}
	return &znode.Error{Code: znode.Unimplemented, Path: path, Detail: fmt.Sprintf("%s needs ZooKeeper 3.%d or later.", what, features[feature].release)}
}

// refused records that a real request got Unimplemented, and waits briefly for the hang-up that follows.
func (l *Link) refused(ctx context.Context, feature Feature) {
	if lock := l.generation.session.features.lock; lock.Acquire(ctx, 1) == nil {
		l.record(feature, false)
		lock.Release(1)
	}
	select {
	case <-l.conn.Done():
	case <-time.After(lateReply):
	}
}

// callIfSupported is call for a request that some servers lack.
func (l *Link) callIfSupported(ctx context.Context, feature Feature, what, path string, request wire.Request) (reply wire.Reply, err error) {
	err = l.ifSupported(ctx, feature, what, path, func() (err error) {
		reply, err = l.call(ctx, path, request)
		return err
	})
	return reply, err
}
