package session

import (
	"context"
	"errors"

	"github.com/go-zookeeper/zk"

	"zksh/internal/znode"
)

func createFlags(n znode.NewNode) int32 {
	switch {
	case n.Container:
		return zk.FlagContainer
	case n.TTL > 0 && n.Sequential:
		return zk.FlagPersistentSequentialWithTTL
	case n.TTL > 0:
		return zk.FlagTTL
	case n.Ephemeral && n.Sequential:
		return zk.FlagEphemeralSequential
	case n.Ephemeral:
		return zk.FlagEphemeral
	case n.Sequential:
		return zk.FlagSequence
	}
	return zk.FlagPersistent
}

// pathOf keeps the slash of a sequential "/", which would otherwise leave the chroot.
func (address Address) pathOf(n znode.NewNode) string {
	if n.Sequential {
		return address.Chroot + n.Path
	}
	return address.ServerPath(n.Path)
}

// Create makes a node and returns its path, with the number if it is sequential.
func (s *Session) Create(ctx context.Context, node znode.NewNode) (string, error) {
	results, err := s.Write(ctx, znode.CreateStep(node))
	if err != nil {
		return "", err
	}
	return results[0].Path, nil
}

// createTTL does not take Unimplemented for an old server: a new one says it too, unless told to allow TTLs.
func (l *Link) createTTL(ctx context.Context, path string, create func() error) error {
	possible, err := l.supports(ctx, ttlNodes)
	if possible {
		err = create()
	}
	if errors.Is(err, znode.Unimplemented) || !possible && err == nil {
		return &znode.Error{Code: znode.Unimplemented, Path: path, Detail: "A TTL node needs ZooKeeper 3.5 or later, started with zookeeper.extendedTypesEnabled=true."}
	}
	return err
}

// Delete removes a childless node if its version matches.
func (s *Session) Delete(ctx context.Context, path string, version int32) error {
	_, err := s.Write(ctx, znode.DeleteStep(path, version))
	return err
}

// CheckWritable gives the error that every write would get under NoWrite. It is for a
// command that would otherwise ask a question, or open an editor, in vain.
func (s *Session) CheckWritable(path string) error {
	if s.config.NoWrite {
		return &znode.Error{Code: znode.WritesOff, Path: path}
	}
	return nil
}

// sendOnce sends a write once, within the generation in which it was asked for,
// and says so when the outcome cannot be known.
func sendOnce[T any](ctx context.Context, s *Session, path string, request func(*Link) (T, error)) (T, error) {
	var nothing T
	link, err := s.startTries().await(ctx, path, s.generationNow())
	if err != nil {
		return nothing, err
	}
	value, err := request(link)
	var failure *znode.Error
	switch {
	case err == nil:
		return value, nil
	case errors.Is(err, znode.ConnectionLoss):
		return nothing, &znode.Error{Code: znode.ConnectionLoss, Path: path, Uncertain: true, Detail: "The connection was lost before the reply, so the outcome is unknown: check before you repeat the write."}
	case errors.Is(err, znode.SessionMoved):
		// A handshake that we gave up on has reached another server late. Only a new one takes
		// the session back, and ZooKeeper 3.4 does not hang up after a transaction (ZOOKEEPER-2886).
		link.conn.Drop(errors.New("another server had claimed the session"))
	case errors.Is(err, znode.NotReadOnly):
		return nothing, &znode.Error{Code: znode.NotReadOnly, Path: path, Detail: link.server + " has no quorum and serves only reads."}
	case !errors.As(err, &failure) && ctx.Err() != nil:
		return nothing, errors.Join(&znode.Error{Code: znode.Interrupted, Path: path, Uncertain: true, Detail: "The request had been sent, so the outcome is unknown."}, err)
	}
	return nothing, err
}

// generationNow is the generation that a write belongs to. Between two there is none yet.
func (s *Session) generationNow() *generation {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.pinned != nil:
		return s.pinned
	case s.status.State == Lost:
		return nil
	}
	return s.current
}
