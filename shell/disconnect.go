package shell

import (
	"time"

	"zksh/internal/command"
	"zksh/internal/crash"
	"zksh/internal/session"
)

// Disconnect implements command.Host.
func (s *shell) Disconnect() {
	status := s.liveConnection().Session.Status()
	s.closeConnection()
	if status.State != session.Closed && status.ID != 0 {
		s.printZkCliEvent("Closed")
		s.flushZkCliEvents()
	}
}

// liveConnection is the one with the session, also while that is kept behind open files.
func (s *shell) liveConnection() *command.Connection {
	connection := s.env.Connection()
	if connection.Kept != nil {
		return connection.Kept.Connection
	}
	return connection
}

// closeConnection closes any files, releases the locks, ends the watches and closes the session.
func (s *shell) closeConnection() {
	s.switching.Lock()
	defer s.switching.Unlock()
	closeFiles(s.env.Connection())
	connection := s.liveConnection()
	held := connection.Locks.Held()
	connection.Locks.Close()
	connection.Watches.Close()
	err := connection.Session.Close()
	if err != nil {
		s.warn("Closed, but " + err.Error() + ".")
	}
	s.nameReleased(held, err == nil)
	waitBriefly(func() {
		s.view.Flush()
		<-connection.Tasks.Idle()
	})
}

func closeFiles(connection *command.Connection) {
	if connection.Files != nil {
		connection.Watches.Close()
		connection.Files.Close()
	}
}

// keepSession makes room for files. It returns the connection that goes on behind them, or nil if there is no session.
func (s *shell) keepSession() *command.KeptConnection {
	connection := s.env.Connection()
	switch {
	case connection == nil:
		return nil
	case s.liveConnection().Session.Status().State == session.Closed:
		s.Disconnect()
		return nil
	case connection.Kept != nil:
		closeFiles(connection)
		return connection.Kept
	}
	return &command.KeptConnection{Connection: connection, Directory: s.env.Directory()}
}

// returnToSession closes the files, and reports whether a session was kept behind them that can go on.
func (s *shell) returnToSession() bool {
	s.switching.Lock()
	defer s.switching.Unlock()
	connection := s.env.Connection()
	if connection == nil || connection.Kept == nil || connection.Kept.Session.Status().State == session.Closed {
		return false
	}
	closeFiles(connection)
	s.env.SetConnection(connection.Kept.Connection)
	s.env.SetDirectory(connection.Kept.Directory)
	return true
}

// waitBriefly runs work that a stalled reader may block, and reports whether it finished in time.
func waitBriefly(work func()) bool {
	done := make(chan struct{})
	crash.Go(func() {
		defer close(done)
		work()
	})
	select {
	case <-done:
		return true
	case <-time.After(stopTimeout):
		return false
	}
}
