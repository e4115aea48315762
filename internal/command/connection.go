package command

import (
	"zksh/internal/await"
	"zksh/internal/lock"
	"zksh/internal/output"
	"zksh/internal/session"
	"zksh/internal/watch"
	"zksh/internal/znode"
)

// Files is a tree that is read from local files.
type Files interface {
	znode.Reader
	Close()
}

// KeptConnection is a connection to go back to, with its working directory.
type KeptConnection struct {
	*Connection
	Directory string
}

// Connection is a session with everything that ends when it is closed.
type Connection struct {
	// Files is nil on a live server. While files are open, the session is a closed one.
	Files Files
	// Kept is the connection that goes on behind open files, or nil. The two share their Locks.
	Kept    *KeptConnection
	Session *session.Session
	Watches *watch.Registry
	Locks   *lock.Manager
	// Tasks end with the watches and locks. Closing the connection waits for them.
	Tasks await.Counter
	// DefaultACL goes on every node that is made without one of its own.
	DefaultACL []znode.ACL
	// ACLGiven means that the operator has chosen DefaultACL.
	ACLGiven bool
	// Confirm makes the prompt ask before every write.
	Confirm bool
	// Journal means that each write is saved for undo.
	Journal bool
	// Name is what the prompt calls the connection, and NameStyle how it colours that.
	Name      string
	NameStyle output.Style
	// FromProfile means that Name is a profile's, not a host list.
	FromProfile bool
}
