// Package sandbox starts throwaway ZooKeeper servers on loopback.
// The servers and their files are removed when this process ends, however it ends.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const startAttempts = 4

// Ensemble is a set of servers, or one standalone server.
type Ensemble struct {
	supervisor *supervisor
	members    []*Member
	closeOnce  sync.Once
	closeErr   error
}

// Start returns when every member serves clients. The context bounds the start, not the servers' life.
func Start(ctx context.Context, o Options) (*Ensemble, error) {
	if o.Members < 0 {
		return nil, fmt.Errorf("cannot start %d servers", o.Members)
	}
	installation, err := Locate()
	if err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		supervisor, err := startSupervisor()
		if err != nil {
			return nil, err
		}
		e := &Ensemble{supervisor: supervisor}
		if err = e.start(ctx, o, installation); err == nil {
			return e, nil
		}
		err = errors.Join(err, e.Close())
		if !errors.Is(err, errPortTaken) || attempt == startAttempts {
			return nil, err
		}
	}
}

func (e *Ensemble) start(ctx context.Context, o Options, installation Installation) error {
	peers, err := pickPorts(max(o.Members, 1))
	if err != nil {
		return err
	}
	for _, peer := range peers {
		config := o.memberConfig(peer.ID, peers)
		m := &Member{
			ID:       peer.ID,
			ensemble: e,
			addr:     loopbackAddr(config.Peers[peer.ID-1].ClientPort),
			dir:      filepath.Join(e.supervisor.dir, strconv.Itoa(peer.ID)),
			java:     installation.Java,
		}
		if m.args, err = config.install(m.dir, m.ID, installation); err != nil {
			return err
		}
		e.members = append(e.members, m)
		if err := m.launch(); err != nil {
			return err
		}
	}
	if slices.Contains(o.Config, "leaderServes=no") {
		return awaitAll(ctx, e.members, listening) // the leader will never say that it serves
	}
	return awaitAll(ctx, e.members, serving)
}

// Hosts returns the connect string, such as "127.0.0.1:21810,127.0.0.1:13007".
func (e *Ensemble) Hosts() string {
	var addrs []string
	for _, m := range e.members {
		addrs = append(addrs, m.addr)
	}
	return strings.Join(addrs, ",")
}

// Members returns the servers in order of ID.
func (e *Ensemble) Members() []*Member {
	return slices.Clone(e.members)
}

// MajorityRuns reports whether enough servers run to form a quorum.
func (e *Ensemble) MajorityRuns() bool { return 2*len(e.running()) > len(e.members) }

// AwaitService waits until every server that runs serves clients.
func (e *Ensemble) AwaitService(ctx context.Context) error {
	return awaitAll(ctx, e.running(), serving)
}

func (e *Ensemble) running() []*Member {
	return slices.DeleteFunc(e.Members(), func(m *Member) bool { return !m.Running() })
}

// Close kills the servers and removes their files. It may be called more than once.
func (e *Ensemble) Close() error {
	e.closeOnce.Do(func() {
		e.closeErr = e.supervisor.close()
		for _, m := range e.members {
			m.Stop()
		}
	})
	return e.closeErr
}
