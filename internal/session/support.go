package session

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"zksh/internal/wire"
)

// ConfigPath is where servers from 3.5 on publish their membership. It lies outside any chroot.
const ConfigPath = "/zookeeper/config"

// release is the minor version of ZooKeeper 3 that brought a request.
type release int

const (
	release35 release = 5
	release36 release = 6
	release37 release = 7
	newest    release = 1 << 10
)

// support remembers how old the servers have shown themselves to be. A server hangs up after
// an opcode that it does not know, so each release is tried at most once, and on 3.4 never.
type support struct {
	mu sync.Mutex
	// ceiling is the newest release that the servers may have; zero before the first look.
	ceiling release
}

func (s *support) get() release {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ceiling
}

func (s *support) lower(to release) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ceiling == 0 || to < s.ceiling {
		s.ceiling = to
	}
}

// mayHave reports whether the server is not known to be older than needed.
func (l *Link) mayHave(ctx context.Context, needed release) (bool, error) {
	support := &l.generation.session.support
	if support.get() == 0 {
		_, err := l.call(ctx, ConfigPath, wire.Read(wire.OpExists, ConfigPath, false))
		switch {
		case errors.Is(err, NoNode):
			support.lower(release35 - 1)
		case err == nil, errors.Is(err, NoAuth):
			support.lower(newest)
		default:
			return false, err
		}
	}
	return support.get() >= needed, nil
}

// since runs a request that older servers lack. On those it fails with Unimplemented,
// and the error names the feature and the version that it needs.
func (l *Link) since(ctx context.Context, needed release, feature, path string, request func() error) error {
	possible, err := l.mayHave(ctx, needed)
	if err != nil {
		return err
	}
	if possible {
		if err = request(); !errors.Is(err, Unimplemented) {
			return err
		}
		l.lacks(needed)
	}
	return &Error{Code: Unimplemented, Path: path, Detail: fmt.Sprintf("%s needs ZooKeeper 3.%d or later.", feature, needed)}
}

// lacks records a refused opcode, and lets the server's hang-up pass before anything else is sent.
func (l *Link) lacks(needed release) {
	l.generation.session.support.lower(needed - 1)
	select {
	case <-l.conn.Done():
	case <-time.After(lateReply):
	}
}

// callSince is call for a request that older servers lack.
func (l *Link) callSince(ctx context.Context, needed release, feature, path string, request wire.Request) (reply wire.Reply, err error) {
	err = l.since(ctx, needed, feature, path, func() (err error) {
		reply, err = l.call(ctx, path, request)
		return err
	})
	return reply, err
}
