package commands

import (
	"zksh/internal/change"
	"zksh/internal/command"
	"zksh/internal/tree"
)

// site is an ensemble that a command works on.
type site struct {
	tree.Job
	defaultACL change.DefaultACL
	// confirms makes the prompt ask before every write.
	confirms bool
	// name is as the user typed it, and empty for the shell's own connection.
	name string
}

func (w *treeWork) here() site { return siteOn(w.Job, w.call.Connection()) }

func siteOn(job tree.Job, connection *command.Connection) site {
	at := site{Job: job, defaultACL: change.OpenByDefault(), confirms: connection.Confirm}
	if connection.ACLGiven {
		at.defaultACL = change.DefaultACL{List: connection.DefaultACL, Source: change.Given}
	}
	return at
}

// checkWritable fails early, so that nothing is read or asked for a write that would be refused.
func (s site) checkWritable(call *command.Call) error {
	if call.Has("dry-run") {
		return nil
	}
	return s.Session.CheckWritable(call.Arg(0))
}

// siteOf returns the ensemble that a flag names, or this one without the flag.
func (w *treeWork) siteOf(flag string) (site, error) {
	if !w.call.Has(flag) {
		return w.here(), nil
	}
	name := w.call.Text(flag)
	connection, err := w.call.Host.Open(name)
	if err != nil {
		return site{}, err
	}
	other := siteOn(w.Job, connection)
	other.name = name
	other.Session, other.Reader = connection.Session, connection.Session
	w.elsewhere = true
	w.atEnd(func() { other.Session.Close() })
	return other, nil
}

// explain says which side has failed, since both may have the same path.
func (s site) explain(err error, root string) error {
	if err != nil && s.name != "" {
		return command.WithHint(err, "That is "+pathOn(root, s.name)+".")
	}
	return err
}

func pathOn(path, server string) string {
	if server == "" {
		return path
	}
	return path + " on " + server
}
