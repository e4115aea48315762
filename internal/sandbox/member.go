package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"zksh/internal/crash"
)

// Member is one server. Its methods are safe for concurrent use.
type Member struct {
	ID int // as in myid, from 1

	ensemble *Ensemble
	addr     string
	dir      string
	java     string
	args     []string

	mu      sync.Mutex
	process *os.Process
	exited  chan struct{} // closed once process has ended
}

// Addr returns the address for clients, which stays the same across restarts.
func (m *Member) Addr() string {
	return m.addr
}

// DataDir returns the server's dataDir.
func (m *Member) DataDir() string { return filepath.Join(m.dir, dataDir) }

// Running reports whether the server's process exists, paused or not.
func (m *Member) Running() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.alive()
}

// Start runs a stopped server again, with its ports and data; a running one is left as it is.
// It waits until a standalone server serves. For a member of an ensemble, which may lack
// a quorum, it waits only until it listens.
func (m *Member) Start(ctx context.Context) error {
	if err := m.launch(); err != nil {
		return err
	}
	if len(m.ensemble.members) == 1 {
		return awaitAll(ctx, []*Member{m}, serving)
	}
	return awaitAll(ctx, []*Member{m}, listening)
}

// Stop kills the server, as a crash would, and waits until it is gone.
func (m *Member) Stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.kill()
}

// Wipe stops the server and deletes its snapshots and transaction log.
func (m *Member) Wipe() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.kill()
	return os.RemoveAll(filepath.Join(m.dir, dataDir, "version-2"))
}

// Pause freezes the server: its sockets stay open and it answers nothing.
func (m *Member) Pause() error {
	err := m.signal(pauseSignal)
	// On a busy machine some threads run on for a moment, and could still log a write.
	for deadline := time.Now().Add(5 * time.Second); err == nil && m.hasRunningThread() && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	return err
}

// hasRunningThread is always false on a system without /proc.
func (m *Member) hasRunningThread() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", m.process.Pid))
	return slices.ContainsFunc(threads, func(file string) bool {
		stat, err := os.ReadFile(file)
		return err == nil && !bytes.Contains(stat, []byte(") T "))
	})
}

// Resume undoes Pause.
func (m *Member) Resume() error {
	return m.signal(resumeSignal)
}

func (m *Member) signal(signal os.Signal) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.alive() {
		return fmt.Errorf("server %d is not running", m.ID)
	}
	return m.process.Signal(signal)
}

func (m *Member) launch() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.alive() {
		return nil
	}
	cmd := exec.Command(m.java, m.args...)
	cmd.Dir = m.dir
	if err := m.ensemble.supervisor.run(cmd, filepath.Join(m.dir, logFile)); err != nil {
		return fmt.Errorf("cannot start server %d: %w", m.ID, err)
	}
	exited := make(chan struct{})
	m.process, m.exited = cmd.Process, exited
	crash.Go(func() {
		_ = cmd.Wait() // the log says more than the status
		close(exited)
	})
	return nil
}

func (m *Member) alive() bool {
	select {
	case <-m.exited:
		return false
	default:
		return m.process != nil
	}
}

func (m *Member) kill() {
	if m.alive() {
		_ = m.process.Kill() // fails only if it has just ended
		<-m.exited
	}
}
