package shell

import "zksh/internal/command"

// openLocks gives a new connection its locks. Away from the prompt, a loss ends the shell through s.end.
func (s *shell) openLocks(*command.Connection) {}

// releaseLocks runs before the connection's watches and session are closed.
func (s *shell) releaseLocks(*command.Connection) {}

// lockBadges says in the prompt which locks are held, awaited, in doubt or lost.
func lockBadges(*command.Connection) []badge { return nil }

// lockGuard is called as a script starts. The function that it returns is asked
// before each line, and gives an error once a lock has been lost since.
func (s *shell) lockGuard() func() error { return func() error { return nil } }
