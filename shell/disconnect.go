package shell

import (
	"time"

	"zksh/internal/crash"
)

// Disconnect implements command.Host.
func (s *shell) Disconnect() {
	connection := s.env.Connection()
	s.releaseLocks(connection)
	connection.Watches.Close()
	if err := connection.Session.Close(); err != nil {
		s.warn("Closed, but " + err.Error() + ".")
	}
	patiently(func() {
		s.view.Flush()
		s.env.Tasks.Wait()
	})
}

// patiently gives up on work that may be stuck behind a reader that has stalled.
func patiently(work func()) {
	done := make(chan struct{})
	crash.Go(func() {
		defer close(done)
		work()
	})
	select {
	case <-done:
	case <-time.After(stopPatience):
	}
}
