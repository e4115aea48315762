package commands

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"zksh/internal/command"
	"zksh/internal/ensemble"
	"zksh/internal/lazy"
	"zksh/internal/output"
	"zksh/internal/session"
	"zksh/internal/znode"
)

// sessionIDForm takes a decimal only if it is longer than a sequence number, which may name a node.
var sessionIDForm = lazy.Regexp(`^(0[xX]|-?[1-9][0-9]{11,}$)`)

func init() {
	declare(command.Command{
		Name: "session", Family: command.Servers, WorksWithoutTree: true, Needs: znode.Ephemerals,
		Summary: "show our session, or the client behind another",
		Detail: "Given a session id or an ephemeral node, it asks every member for that client's address. " +
			"That needs --admin, or cons in the servers' 4lw.commands.whitelist. Given an id, it also lists the session's ephemeral nodes. " +
			"On data files it shows the session's start, end and ephemeral nodes.",
		Args:     []command.Arg{{Value: command.Value{Name: "ID|PATH", Kind: command.Path, Lookup: sessionIDs}, Optional: true}},
		Examples: []string{"session"},
		Run: func(ctx context.Context, call *command.Call) error {
			if call.DataFiles() != nil {
				return showLife(ctx, call)
			}
			if call.HasArg(0) {
				return showClient(ctx, call)
			}
			return showOwnSession(ctx, call)
		},
	})
}

// showOwnSession waits only for a first connection: in an outage, the state is what is asked for.
func showOwnSession(ctx context.Context, call *command.Call) error {
	s := call.Session()
	if s.Status().State == session.Connecting {
		if _, err := s.Pin(ctx); err != nil {
			return err
		}
	}
	status := s.Status()
	config := s.Config()
	record := ownSession{
		State: status.State.String(), Asked: config.Timeout.Milliseconds(),
		Hosts: config.Address.Hosts, Chroot: config.Address.Chroot,
	}
	if status.State != session.Lost && status.State != session.Closed {
		record.ID = output.Hex(status.ID)
		record.Timeout = status.Timeout.Milliseconds()
	}
	if config.Proxy != nil {
		record.Proxy = config.Proxy.String()
	}
	if status.Link != nil {
		record.Server = status.Server
		return call.Out.ToStdout(record)
	}
	if status.Cause != nil {
		record.Cause = status.Cause.Error()
	}
	return printWithStatus(call, record, command.StatusUnavailable)
}

type ownSession struct {
	ID      output.Hex `json:"session,omitempty"`
	State   string     `json:"state"`
	Cause   string     `json:"cause,omitempty"`
	Server  string     `json:"server,omitempty"`
	Timeout int64      `json:"timeoutMs,omitempty"`
	Asked   int64      `json:"askedTimeoutMs"`
	Hosts   []string   `json:"hosts"`
	Chroot  string     `json:"chroot,omitempty"`
	Proxy   string     `json:"proxy,omitempty"`
}

func (o ownSession) Render(page *output.Page) {
	var facts factList
	if o.ID != 0 {
		facts.add("session", o.ID.String())
	}
	facts.add("state", o.State)
	facts.add("cause", o.Cause)
	facts.add("server", o.Server)
	if o.Timeout == o.Asked {
		facts.add("timeout", formatMillis(o.Timeout))
	} else if o.Timeout != 0 {
		facts.add("timeout", formatMillis(o.Timeout)+" (we asked for "+formatMillis(o.Asked)+")")
	}
	facts.add("hosts", strings.Join(o.Hosts, ","))
	facts.add("chroot", o.Chroot)
	facts.add("proxy", o.Proxy)
	page.Table(nil, facts)
}

// showClient prints what is known even when the client is not found, since a node's session id
// and a session's nodes are worth having.
func showClient(ctx context.Context, call *command.Call) error {
	record, err := sessionArg(ctx, call)
	if err != nil {
		return err
	}
	told, err := askForClients(ctx, call)
	if err != nil {
		return err
	}
	client, lookupErr := told.clients.Find(int64(record.ID))
	if client != nil {
		record.setClient(*client, told.watches)
	}
	if record.Path == "" {
		if record.Ephemerals, err = ephemeralsOf(ctx, call, told.Survey, record.ID); err != nil {
			return err
		}
	}
	record.sessionLocks, err = readSessionLocks(ctx, call, int64(record.ID), record.Ephemerals)
	if err != nil {
		return err
	}
	record.Ours = int64(record.ID) == call.Session().Status().ID
	if client != nil || record.Path != "" || len(record.Ephemerals) > 0 {
		if err := call.Out.ToStdout(record); err != nil || client != nil {
			return err
		}
	}
	if errors.Is(lookupErr, ensemble.ErrPartialList) {
		message := fmt.Sprintf("The client of session %v cannot be known from here.", record.ID)
		return command.WithHint(command.Refuse("ClientUnknown", record.Path, message), lookupErr.Error()+".")
	}
	if lookupErr != nil {
		failure := unanswered(fmt.Sprintf("The client of session %v is not known.", record.ID), lookupErr)
		failure.Hint = strings.TrimSpace(strings.ReplaceAll(lookupErr.Error(), "\n", "; ") + ". " + failure.Hint)
		return failure
	}
	return command.WithHint(command.Refuse("NoSession", record.Path, fmt.Sprintf("No server has a connection for session %v.", record.ID)),
		"It has ended, or its client is gone and it will expire unless that reconnects.")
}

// ephemeralsOf warns of what it cannot list, and returns nil if it knows nothing. It fails only when it is interrupted.
func ephemeralsOf(ctx context.Context, call *command.Call, survey ensemble.Survey, id output.Hex) ([]string, error) {
	progress := call.Progress()
	found, err := survey.Ephemerals(ctx, call.Session(), func(_ string, nodes int) {
		progress.Show(func() string { return "Searching for ephemeral nodes: " + countNodes(nodes) + " read" })
	})
	progress.Done()
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, ensemble.ErrNotServing): // the lookup of the client says so
		return nil, nil
	case errors.Is(err, ensemble.ErrTooLargeToSearch):
		call.Out.WarnToStderr(fmt.Sprintf("Its ephemeral nodes are not listed: %v. To search anyway: find / --owner %v", err, id))
		return nil, nil
	case err != nil:
		call.Out.WarnToStderr("Its ephemeral nodes are not listed: " + err.Error())
		return nil, nil
	}
	if missing := found.Missing(int64(id)); missing != "" {
		call.Out.WarnToStderr(missing)
	}
	return append([]string{}, found.Paths[int64(id)]...), nil
}

func sessionArg(ctx context.Context, call *command.Call) (clientSession, error) {
	if typed := call.Typed(0); sessionIDForm().MatchString(typed) {
		id, err := znode.ParseSessionID(typed)
		if err != nil {
			return clientSession{}, call.Usagef("ID must be a number of 64 bits, such as 0x100000a3f2c0001")
		}
		return clientSession{ID: output.Hex(id)}, nil
	}
	path := call.Path(0)
	node, err := call.Reader().Read(ctx, znode.ReadStat, path)
	if err == nil && node.Stat.EphemeralOwner == 0 {
		err = command.Refuse("NotEphemeral", path, path+" is not ephemeral, so no session owns it.")
	}
	return clientSession{ID: output.Hex(node.Stat.EphemeralOwner), Path: path}, err
}

type clientSession struct {
	ID      output.Hex  `json:"session"`
	Ours    bool        `json:"ours"`
	Path    string      `json:"path,omitempty"`
	Client  string      `json:"client,omitempty"`
	Server  string      `json:"server,omitempty"`
	Since   output.Time `json:"since,omitzero"`
	Timeout int64       `json:"timeoutMs,omitempty"`
	// Watches is nil where the server does not list them. It leaves out watches on children.
	Watches *int64 `json:"watches"`
	// Ephemerals is nil where they were not asked for, or cannot be known.
	Ephemerals []string `json:"ephemerals,omitzero"`
	sessionLocks
}

func (c *clientSession) setClient(client ensemble.Client, watches ensemble.WatchList) {
	c.Client = client.Address
	c.Server = client.Server
	c.Since = output.Time{Time: client.Since}
	c.Timeout = client.Timeout.Milliseconds()
	c.Watches = watches.Count(client)
}

func (c clientSession) Render(page *output.Page) {
	id := c.ID.String()
	since := c.Since.String()
	if page.Terminal {
		since = c.Since.Format(time.DateTime) + " (" + output.Age(time.Since(c.Since.Time)) + " ago)"
		if c.Ours {
			id += " (ours)"
		}
	}
	var facts factList
	facts.add("session", id)
	facts.add("path", c.Path)
	if c.Client != "" {
		facts.add("client", c.Client)
		facts.add("server", c.Server)
		facts.add("since", since)
		facts.add("timeout", formatMillis(c.Timeout))
	}
	if c.Watches != nil {
		facts.add("watches", figureCell(page, c.Watches).Text)
	}
	for _, path := range c.Ephemerals {
		facts.add("ephemeral", path)
	}
	if page.Terminal && c.Ephemerals != nil && len(c.Ephemerals) == 0 {
		facts.add("ephemeral", "(none)")
	}
	page.Table(nil, append(facts, c.lockFacts...))
}

// factList is a table of names and values, without the empty ones.
type factList [][]output.Cell

func (f *factList) add(name, text string) {
	if text != "" {
		*f = append(*f, []output.Cell{{Text: name, Style: output.Faint}, {Text: text}})
	}
}

func formatMillis(millis int64) string { return (time.Duration(millis) * time.Millisecond).String() }
