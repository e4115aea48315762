package shell

import (
	"cmp"
	"os"

	"zksh/internal/command"
	"zksh/internal/session"
	"zksh/internal/watch"
	"zksh/internal/zpath"
)

const defaultServer = "localhost:2181"

// sessionConfig combines the launch options with a host list.
func (s *shell) sessionConfig(target string) (session.Config, error) {
	address, err := session.ParseAddress(target)
	return session.Config{Address: address, Timeout: s.options.timeout, ConnectTimeout: s.options.connectTimeout}, err
}

// Connect implements command.Host. A bad target leaves the current connection as it is.
func (s *shell) Connect(target string) error {
	previous := s.env.Connection()
	if target == "" && previous != nil {
		target = previous.Session.Config().Address.String()
	}
	config, err := s.sessionConfig(cmp.Or(target, s.options.server, os.Getenv("ZKSH_SERVER"), defaultServer))
	if err != nil {
		return err
	}
	if previous != nil {
		s.Disconnect()
		if previous.Session.Config().Address.String() != config.Address.String() {
			s.env.SetDirectory(zpath.Root)
		}
	}

	opened := session.Open(config)
	connection := &command.Connection{
		Session: opened, Watches: watch.NewRegistry(opened),
		DefaultACL: s.options.defaultACL, Name: config.Address.String(),
	}
	if connection.DefaultACL == nil {
		connection.DefaultACL = session.OpenACL()
	}
	s.openLocks(connection)
	s.env.SetConnection(connection)
	s.announceStates(connection)
	if s.options.waitForConnection {
		if _, err := opened.Pin(s.alive); err != nil {
			s.Disconnect()
			return err
		}
	}
	return nil
}

// Open implements command.Host.
func (s *shell) Open(target string) (*session.Session, error) {
	config, err := s.sessionConfig(target)
	if err != nil {
		return nil, err
	}
	return session.Open(config), nil
}
