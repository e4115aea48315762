package shell

import (
	"fmt"
	"strings"

	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/session"
)

// namedEphemerals is how many lost nodes a notice lists.
const namedEphemerals = 10

// announceStates reports each change of the connection's state on stderr and in the prompt.
func (s *shell) announceStates(connection *command.Connection) {
	var previous session.Status
	connection.Session.Observe(session.Observer{Status: func(status session.Status) {
		if style, message := describeState(previous, status); message != "" {
			s.Announce(output.Notice{Kind: status.State.String(), Message: message, Style: style})
		}
		previous = status
		s.refreshPrompt()
	}})
}

func describeState(previous, status session.Status) (output.Style, string) {
	switch status.State {
	case session.Suspended:
		return output.Caution, fmt.Sprintf("Connection to %s lost: %v. Reconnecting.", status.Server, status.Cause)
	case session.Reconnected:
		if status.ID != previous.ID {
			return output.Good, fmt.Sprintf("Connected to %s with a new session, %v.", status.Server, output.Hex(status.ID))
		}
		return output.Good, fmt.Sprintf("Reconnected to %s; the session is intact.", status.Server)
	case session.Lost:
		return output.Bad, fmt.Sprintf("Session %v expired: %v.%s", output.Hex(status.ID), status.Cause, describeEphemerals(status.Ephemerals))
	}
	return output.Normal, ""
}

func describeEphemerals(paths []string) string {
	if len(paths) == 0 {
		return ""
	}
	list := strings.Join(paths[:min(len(paths), namedEphemerals)], ", ")
	if more := len(paths) - namedEphemerals; more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return " Its ephemeral nodes go with it: " + list
}
