package ensemble

import (
	"context"
	"errors"
	"slices"
	"time"

	"zksh/internal/await"
	"zksh/internal/session"
)

// commitPoll is the pause before a server is asked again whether it has applied a write.
const commitPoll = 20 * time.Millisecond

// commits is what was seen of writes. A server whose disk hangs still answers words, and keeps its role.
type commits struct {
	// seen means that some server has applied a transaction since the survey.
	seen bool
	// stalled are the servers that opened no session, or applied nothing, in the time that we waited.
	stalled []string
	waited  time.Duration
	// doubt ends the verdict's sentence, if there was no write to wait for.
	doubt string
}

// CheckWrites opens and closes a session on each server, and looks for those transactions in the zxids.
// Where sessions are local, it sends a transaction that only checks the root. It changes no node.
func (s *Survey) CheckWrites(ctx context.Context, live *session.Session) {
	config := live.Config()
	servers := filter(s.withStats(), func(server Server) bool { return server.Role.Serves() })
	s.commits = commits{waited: config.ConnectTimeout}
	if len(servers) == 0 {
		return
	}
	attempts := concurrently(servers, func(server Server) error {
		return withinLimit(ctx, config, func(ctx context.Context) error { return live.OpenAndClose(ctx, server.Address) })
	})
	for i, err := range attempts {
		if err == errStalled {
			s.commits.stalled = append(s.commits.stalled, servers[i].Address)
		}
	}
	applied := concurrently(servers, func(server Server) bool { return server.hasAppliedMore(ctx, config) })
	if !slices.Contains(applied, true) {
		if len(s.commits.stalled) > 0 {
			return
		}
		if !slices.Contains(attempts, nil) {
			s.commits.doubt = ", since no session could be opened: " + config.Reason(attempts[0])
			return
		}
		if config.NoWrite {
			s.commits.doubt = ": sessions are local, and this connection is no-write"
			return
		}
		err := withinLimit(ctx, config, live.Unrooted().AwaitCommits)
		if err == errStalled && live.Status().Link != nil {
			s.commits.stalled = []string{live.Status().Server}
			return
		}
		if err != nil {
			s.commits.doubt = ": sessions are local, and our own session could not send one"
			return
		}
	}
	s.awaitApplied(ctx, config, servers)
}

// awaitApplied gives each server time for a write that has committed.
func (s *Survey) awaitApplied(ctx context.Context, config session.Config, servers []Server) {
	s.commits.seen = true
	servers = filter(servers, func(server Server) bool { return !slices.Contains(s.commits.stalled, server.Address) })
	ctx, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
	defer cancel()
	applied := concurrently(servers, func(server Server) bool {
		for !server.hasAppliedMore(ctx, config) {
			if await.Sleep(ctx, commitPoll) != nil {
				return false
			}
		}
		return true
	})
	for i, server := range servers {
		if !applied[i] {
			s.commits.stalled = append(s.commits.stalled, server.Address)
		}
	}
}

func (s Server) hasAppliedMore(ctx context.Context, config session.Config) bool {
	now := askSrvr(ctx, config, s.Address)
	return now.Stats != nil && now.transactionsSince(s.Stats.Zxid) > 0
}

var errStalled = errors.New("stalled")

// withinLimit returns errStalled if the work fails for lack of time.
func withinLimit(ctx context.Context, config session.Config, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, config.ConnectTimeout, errStalled)
	defer cancel()
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
