package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"zksh/internal/await"
)

const (
	startTimeout = 2 * time.Minute
	probeTimeout = time.Second
	probePause   = 20 * time.Millisecond
	logTailLines = 20
)

// ErrNotStarted marks an error whose lines after the first are the end of a server's log.
var ErrNotStarted = errors.New("did not start")

var errPortTaken = errors.New("a port was taken by another program")

// serving and listening interpret a server's answer to srvr, the one word that is always allowed.
func serving(answer string) bool   { return strings.Contains(answer, "Mode: ") }
func listening(answer string) bool { return answer != "" }

// awaitAll polls until all members are ready. It watches them together, since one that died keeps the rest waiting.
func awaitAll(ctx context.Context, members []*Member, ready func(answer string) bool) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		var late *Member
		for _, m := range members {
			if !m.Running() {
				return m.failure(errors.New("it exited"))
			}
			if !ready(m.ask(ctx, "srvr")) {
				late = m
			} else if m.answeredByAnother(ctx) {
				return m.failure(errPortTaken)
			}
		}
		if late == nil {
			return nil
		}
		if await.Sleep(ctx, probePause) != nil {
			if errors.Is(ctx.Err(), context.Canceled) {
				return ctx.Err()
			}
			return late.failure(ctx.Err())
		}
	}
}

// answeredByAnother reports whether some other ZooKeeper got to the port first.
func (m *Member) answeredByAnother(ctx context.Context) bool {
	settings := m.ask(ctx, "conf")
	return strings.Contains(settings, "dataDir=") && !strings.Contains(settings, filepath.Base(m.ensemble.supervisor.dir))
}

// ask sends a four-letter word. No answer, for whatever reason, is the empty string.
func (m *Member) ask(ctx context.Context, word string) string {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", m.addr)
	if err != nil {
		return ""
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := io.WriteString(conn, word); err != nil {
		return ""
	}
	answer, _ := io.ReadAll(io.LimitReader(conn, 1<<16))
	return string(answer)
}

// failure explains a failed start with the end of the server's log.
func (m *Member) failure(cause error) error {
	log, _ := os.ReadFile(filepath.Join(m.dir, logFile)) // the cause is worth reporting without it
	if strings.Contains(string(log), "java.net.BindException") {
		cause = errPortTaken
	}
	var tail []string
	for line := range strings.Lines(string(log)) {
		if !strings.HasPrefix(line, "\tat ") { // stack frames would crowd out the message
			tail = append(tail, line)
		}
	}
	if len(tail) == 0 {
		return fmt.Errorf("server %d %w: %w", m.ID, ErrNotStarted, cause)
	}
	tail = tail[max(0, len(tail)-logTailLines):]
	return fmt.Errorf("server %d %w: %w; its log ends:\n%s", m.ID, ErrNotStarted, cause, strings.TrimSpace(strings.Join(tail, "")))
}
