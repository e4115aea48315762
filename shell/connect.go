package shell

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"zksh/internal/await"
	"zksh/internal/command"
	"zksh/internal/config"
	"zksh/internal/crash"
	"zksh/internal/discovery"
	"zksh/internal/session"
	"zksh/internal/watch"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

const defaultServer = "localhost:2181"

// target is what to connect to, and how.
type target struct {
	config.Settings
	profile string
	// given are the launch options that apply. They win over the profile.
	given []config.Assignment
	// sandbox keeps zkCli's variables out: they are meant for a real ensemble.
	sandbox bool
}

func (t target) defaultACL() []znode.ACL {
	if t.ACL == nil {
		return znode.OpenACL()
	}
	return t.ACL
}

// journals reports whether writes are saved for undo: by default, only where a person is typing.
func (s *shell) journals(t target) bool {
	if t.Journal != nil {
		return *t.Journal
	}
	typed := s.env.IsOneCommand() && (isTerminal(s.env.Stdin) || isTerminal(s.env.Stderr))
	return !s.env.ZkCli && (s.env.HasPrompt() || typed)
}

// launchTarget is the first connection: the options, over the profile if they name one.
func (s *shell) launchTarget() (target, error) {
	o := s.options
	t := target{Settings: o.settings, given: o.assignments, sandbox: o.sandbox > 0}
	switch {
	case o.profile != "":
		profiles, err := config.LoadProfiles(config.ProfilesPath())
		if err != nil {
			return t, err
		}
		return s.profileTarget(profiles, o.profile, o.assignments)
	case t.sandbox:
		return t, t.SetHosts(s.env.Sandbox.Hosts())
	case len(t.Session.Address.Hosts) > 0 || len(t.Exhibitors) > 0:
		return t, nil
	}
	if err := t.SetHosts(cmp.Or(os.Getenv("ZKSH_SERVER"), defaultServer)); err != nil {
		return t, fmt.Errorf("$ZKSH_SERVER: %w", err)
	}
	return t, nil
}

// namedTarget reads PROFILE[/path] or HOSTS[/chroot]. A profile takes only the general options,
// and hosts take only no-write from a profile, so that neither gets the other's credentials.
func (s *shell) namedTarget(text string) (t target, err error) {
	if name, below, _ := strings.Cut(text, "/"); config.IsProfileName(name) {
		profiles, err := config.LoadProfiles(config.ProfilesPath())
		if err != nil {
			return t, err
		}
		if slices.Contains(profiles.Names(), name) {
			general := slices.DeleteFunc(slices.Clone(s.options.assignments), func(a config.Assignment) bool { return !a.General })
			if t, err = s.profileTarget(profiles, name, general); err != nil || below == "" {
				return t, err
			}
			t.profile, t.Session.Address.Chroot = text, t.Session.Address.Chroot+"/"+below
			return t, zpath.Validate("/" + below)
		}
	}
	t = target{Settings: s.options.settings, given: s.options.assignments}
	t.Exhibitors = nil
	if t.Session.Address, err = session.ParseAddress(text); err == nil {
		err = s.respectUsedProfiles(&t)
	}
	return t, err
}

func (s *shell) profileTarget(profiles config.Profiles, name string, over []config.Assignment) (target, error) {
	t := target{profile: name, given: over}
	assignments, err := profiles.Find(name)
	if err != nil {
		return t, err
	}
	if profiles.Exposed {
		s.warn(profiles.Path + " holds a credential and anyone may read it: chmod 600 it, or use auth-file.")
	}
	// The profile's own hosts count also when -server replaces them.
	if own := t; own.Apply(assignments...) == nil {
		s.rememberProfile(own, func() []string { return own.Session.Address.Hosts })
	}
	// As an option, --tls-ca or the like implies --tls, and so overrides the profile's tls = false.
	if slices.ContainsFunc(over, func(a config.Assignment) bool { return strings.HasPrefix(a.Flag, "tls-") }) {
		assignments = slices.DeleteFunc(assignments, func(a config.Assignment) bool { return a.Key == "tls" })
	}
	return t, t.Apply(slices.Concat(assignments, over)...)
}

// prepare does all that can fail before a session is opened: it reads the files and asks Exhibitor.
func (s *shell) prepare(t target) (session.Config, error) {
	prepared, err := await.Call(s.running, func() (session.Config, error) { return s.resolve(t) })
	if s.options.trace {
		prepared.Trace = func(trace session.Trace) { s.announcer.add(traceRecord(trace)) }
	}
	if err != nil || len(t.Exhibitors) == 0 {
		return prepared, err
	}
	hosts, err := t.Exhibitors.Hosts(s.running, prepared.Proxy)
	switch {
	case err == nil:
		prepared.Address.Hosts = hosts
	case s.running.Err() != nil:
		return prepared, err
	case len(prepared.Address.Hosts) == 0:
		return prepared, &command.Failure{Name: "NoHosts", Status: command.StatusUnavailable, Message: err.Error(), Hint: "-server gives a backup list."}
	default:
		s.announceHosts(prepared.Address.Hosts, err)
	}
	return prepared, nil
}

// resolve reads the files that a target names. Any of them may be a named pipe that nobody writes to.
func (s *shell) resolve(t target) (session.Config, error) {
	t.Launcher = s.options.launcher
	if t.sandbox {
		t.Launcher = config.NoLauncher
	}
	prepared, warnings, err := t.Resolve(os.Getenv)
	for _, warning := range warnings {
		s.warn(warning)
	}
	return prepared, err
}

// open starts a session, with whatever keeps its host list up to date.
func (s *shell) open(t target, prepared session.Config) *command.Connection {
	opened := session.Open(prepared)
	s.rememberProfile(t, func() []string { return opened.Config().Address.Hosts })
	if len(t.Exhibitors) > 0 {
		crash.Go(func() { t.Exhibitors.Poll(opened, t.Session.Address.Hosts, t.ExhibitorPoll, s.announceHosts) })
	}
	if t.FollowConfig {
		discovery.FollowConfig(opened, s.announceHosts)
	}
	return &command.Connection{Session: opened, Journal: s.journals(t), DefaultACL: t.defaultACL(), ACLGiven: t.ACL != nil, Confirm: t.Confirm}
}

// Connect implements command.Host. A bad target leaves the current connection as it is.
// In zkCli mode it closes it, since a script that types on would otherwise write to the wrong servers.
func (s *shell) Connect(text string) (err error) {
	if text == "" && s.returnToSession() {
		return nil
	}
	previous, next := s.env.Connection(), s.target
	defer func() {
		if err != nil && previous != nil && s.env.ZkCli {
			s.Disconnect()
		}
	}()
	switch {
	case text != "":
		next, err = s.namedTarget(text)
	case previous == nil:
		next, err = s.launchTarget()
	}
	if err != nil {
		return err
	}
	prepared, err := s.prepare(next)
	if err != nil {
		return err
	}
	name := cmp.Or(next.profile, prepared.Address.String())
	if previous != nil {
		s.Disconnect()
		if previous.Files != nil || text != "" && previous.Name != name {
			s.env.SetDirectory(zpath.Root)
		}
		if text == "" && next.FollowConfig && previous.Files == nil {
			prepared.Address.Hosts = previous.Session.Config().Address.Hosts
		}
	}

	if err := s.replaceConnection(next, prepared, name); err != nil {
		return err
	}
	s.zkCli.hosts = cmp.Or(text, s.zkCli.hosts)
	if s.options.waitForConnection && previous == nil {
		if _, err := s.env.Session().Pin(s.alive); err != nil {
			s.closeConnection()
			return err
		}
	}
	return nil
}

// replaceConnection opens a connection in place of the closed one, unless shutdown has begun: nothing would close it.
func (s *shell) replaceConnection(next target, prepared session.Config, name string) error {
	s.switching.Lock()
	defer s.switching.Unlock()
	if err := context.Cause(s.alive); err != nil {
		return err
	}
	s.target = next
	connection := s.open(next, prepared)
	connection.Watches = watch.NewRegistry(connection.Session)
	connection.Name = name
	connection.NameStyle = next.Color
	connection.FromProfile = next.profile != ""
	s.openLocks(connection)
	s.env.SetConnection(connection)
	s.announceStates(connection, prepared.Timeout != 0)
	connection.Session.Observe(session.Observer{Status: func(status session.Status) {
		event, _ := zkCliState(status)
		s.printZkCliEvent(event)
	}})
	return nil
}

// Open implements command.Host.
func (s *shell) Open(text string) (*command.Connection, error) {
	other, err := s.namedTarget(text)
	if err != nil {
		return nil, err
	}
	prepared, err := s.prepare(other)
	if err != nil {
		return nil, err
	}
	return s.open(other, prepared), nil
}
