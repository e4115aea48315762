package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"zksh/internal/output"
	"zksh/internal/session"
	"zksh/internal/value"
	"zksh/internal/znode"
)

// firstEventWait is how long zkCli mode waits for its connection before it starts. So the
// connection event also precedes a command that needs no server, and the first prompt.
const firstEventWait = time.Second

// zkCliOutput is the state behind zkCli's banner, prompt and connection events.
type zkCliOutput struct {
	// hosts is the host list as it was typed.
	hosts string
	// events prints on stdout. It is nil outside zkCli mode, and with --json.
	events *announcer
}

// connectFirst opens the first connection, in zkCli mode with zkCli's banner.
func (s *shell) connectFirst() error {
	if len(s.options.open) > 0 {
		return s.openFirst()
	}
	if !s.env.ZkCli {
		return s.Connect("")
	}
	s.zkCli.hosts = s.typedHosts()
	if s.out.JSON {
		return s.Connect("")
	}
	events := &announcer{out: output.Printer{Stderr: s.out.Stdout}}
	s.zkCli.events = events
	s.out.Stdout.Writer = eventsFirst{events, s.out.Stdout.Writer}
	s.out.Stderr.Writer = eventsFirst{events, s.out.Stderr.Writer}
	s.env.Background = s.out

	events.add(textLines{"Connecting to " + value.Escape(s.zkCli.hosts)})
	if !s.options.waitForConnection {
		events.add(s.zkCliWelcome())
	}
	events.flush()
	if err := s.Connect(""); err != nil {
		return err
	}
	if s.options.waitForConnection {
		events.add(s.zkCliWelcome())
	}
	ctx, cancel := context.WithTimeout(s.alive, firstEventWait)
	defer cancel()
	_, _ = s.env.Session().Pin(ctx) // the first command that needs a server reports the failure
	events.flush()
	return nil
}

// typedHosts names the first connection as the user did, without default ports added.
func (s *shell) typedHosts() string {
	if s.env.Sandbox != nil {
		return s.env.Sandbox.Hosts()
	}
	o := s.options
	hosts := ""
	for _, assignment := range o.assignments {
		if assignment.Flag == "server" {
			hosts = assignment.Value
		}
	}
	if hosts == "" && o.profile == "" && len(o.settings.Exhibitors) > 0 {
		return "the hosts from Exhibitor"
	}
	return cmp.Or(hosts, o.profile, os.Getenv("ZKSH_SERVER"), defaultServer)
}

// zkCliWelcome follows zkCli in saying whether there will be prompts.
func (s *shell) zkCliWelcome() textLines {
	switch {
	case s.env.IsOneCommand():
		return nil
	case s.env.HasPrompt():
		return textLines{"Welcome to ZooKeeper!", "JLine support is enabled"}
	}
	return textLines{"Welcome to ZooKeeper!", "JLine support is disabled"}
}

// printZkCliEvent prints a change of the connection's state, if zkCli's events are on. It does not wait.
func (s *shell) printZkCliEvent(state string) {
	if s.zkCli.events != nil && state != "" && !s.env.WatchesMuted.Load() {
		s.zkCli.events.add(textLines{"", "WATCHER::", "", "WatchedEvent state:" + state + " type:None path:null"})
	}
}

// flushZkCliEvents prints the events that no later output has pushed out.
func (s *shell) flushZkCliEvents() {
	if s.zkCli.events != nil {
		s.zkCli.events.close()
	}
}

// zkCliState returns the Java client's name for a state, as its events have it and as its prompt has it.
// Closed has no event here, because zkCli prints that one only for close, connect and quit.
func zkCliState(status session.Status) (event, prompt string) {
	switch status.State {
	case session.Connected, session.Reconnected:
		return "SyncConnected", "CONNECTED"
	case session.ReadOnly:
		return "ConnectedReadOnly", "CONNECTEDREADONLY"
	case session.Suspended:
		return "Disconnected", "CONNECTING"
	case session.Lost:
		return "Expired", "CONNECTING"
	case session.Closed:
		if errors.Is(status.Cause, znode.AuthFailed) {
			return "AuthFailed", "AUTH_FAILED"
		}
		return "", "CLOSED"
	}
	return "", "CONNECTING"
}

// zkCliPrefix is zkCli's prompt, such as "[zk: zk1:2181(CONNECTED) 0] ".
func (s *shell) zkCliPrefix() string {
	_, state := zkCliState(s.env.Session().Status())
	history := &s.env.History
	return fmt.Sprintf("[zk: %s(%s) %d] ", value.Escape(s.zkCli.hosts), state, history.First+len(history.Entries))
}

// eventsFirst prints the waiting events before each write, so that no result overtakes its connection's event.
type eventsFirst struct {
	events *announcer
	writer io.Writer
}

func (e eventsFirst) Write(p []byte) (int, error) {
	e.events.flush()
	return e.writer.Write(p)
}
