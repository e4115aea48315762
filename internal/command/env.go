package command

import (
	"context"
	"os"
	"slices"
	"sync/atomic"

	"zksh/internal/console"
	"zksh/internal/output"
	"zksh/internal/sandbox"
	"zksh/internal/session"
	"zksh/internal/syntax"
	"zksh/internal/watch"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Terminal asks the operator questions and shows progress. Ask needs an attended call, and Secret the prompt.
type Terminal interface {
	Ask(ctx context.Context, question string) (string, error)
	Secret(ctx context.Context, question string) (string, error)
	// Status shows one transient line, if stderr is a terminal. "" clears it.
	Status(line string)
	// Lend hands the terminal to a child process for the length of run.
	Lend(run func() error) error
}

// Host is what the shell does for commands.
type Host interface {
	// Run runs a command on behalf of another, and prints where that command prints.
	Run(ctx context.Context, from *Call, words []string) error
	// Replay is Run for a line from the history, which at the prompt may end in a redirection.
	Replay(ctx context.Context, from *Call, line syntax.Statement) error
	// Source runs a script file.
	Source(ctx context.Context, from *Call, file string) error
	// Connect closes the connection and opens one to a host list or a profile, or the same again for "".
	Connect(target string) error
	// OpenFiles closes the connection and reads these files in its place.
	OpenFiles(ctx context.Context, paths []string, unchecked bool) error
	// Open opens a further session, to a host list or a profile, with the settings for writes there. The caller closes the session.
	Open(target string) (*Connection, error)
	// Disconnect releases the locks, ends the watches and closes the session.
	Disconnect()
	// ChildEnv returns the variables with which a zksh that a command starts reaches our ensemble, and is no-write if we are.
	ChildEnv() []string
	// DivertSignals hands SIGINT, SIGTERM, SIGHUP and SIGQUIT to the caller, instead of
	// letting them end the shell, until restore is called.
	DivertSignals() (signals <-chan os.Signal, restore func())
	// Announce prints on stderr from any goroutine, in order and without waiting.
	Announce(output.Record)
	// CopyAnnouncements also gives each one to listener, which must not wait, until stop is called.
	CopyAnnouncements(listener func(output.Record)) (stop func())
}

// Env is the state that lasts from one command to the next. The prompt and
// completion use its methods from other goroutines; its fields belong to the running command.
type Env struct {
	Input
	Streams
	Settings
	Table *Table
	Host  Host
	// Sandbox holds the servers that --sandbox started, or is nil.
	Sandbox *sandbox.Ensemble
	History History
	// SuspectCd is the path that a script gave to cd, if it looks like an unset variable and the working directory still depends on it.
	SuspectCd string
	// Previous is where cd last came from, or nil.
	Previous *Directory
	// Txn is the open transaction, or nil.
	Txn *Txn

	directory  atomic.Pointer[string]
	connection atomic.Pointer[Connection]
}

// Streams are the ways to the operator, besides a call's own printer.
type Streams struct {
	Terminal Terminal
	// Stdin is nil where the commands themselves come from it.
	Stdin *os.File
	// ChildStdin, Stdout and Stderr are for child processes. ChildStdin is nil where a script comes from stdin.
	ChildStdin, Stdout, Stderr *os.File
	// Console lends the terminal to full-screen views. It is nil without a prompt.
	Console *console.Console
	// StayAtPrompt asks for a prompt after a full-screen view that was the program's one command.
	StayAtPrompt bool
	// Refresh redraws the prompt, if there is one. Any goroutine may call it.
	Refresh func()
	// Events returns the sink that shows watch events through a printer.
	Events func(output.Printer) watch.Sink
	// Background is where events go that outlive their command, whatever it was redirected to.
	Background output.Printer
}

// Settings are what launch options and commands have switched on.
type Settings struct {
	// AlwaysAsk makes a write ask whatever its size, and in spite of --yes.
	AlwaysAsk        bool
	PermanentWatches bool
	// WatchesMuted is zkCli's "printwatches off".
	WatchesMuted atomic.Bool
}

// NewCall parses the words after a command's name.
// The call comes back with an error too, so that --json applies to that error.
func (e *Env) NewCall(c *Command, out output.Printer, words []string) (*Call, error) {
	parsed, err := c.Parse(Place{Input: e.Input, Directory: e.Directory(), SuspectCd: e.SuspectCd}, words)
	call := &Call{Env: e, Words: parsed, Out: out}
	if connection := e.Connection(); connection != nil && connection.Files != nil {
		call.Out.Now = connection.Files.Now()
	}
	if files := e.DataFiles(); files != nil {
		call.Out.Unchecked = files.Unchecked
	}
	if call.Has("json") || err != nil && slices.Contains(words, "--json") {
		call.Out.JSON = true
	}
	return call, err
}

// Directory returns the working directory.
func (e *Env) Directory() string {
	if directory := e.directory.Load(); directory != nil {
		return *directory
	}
	return zpath.Root
}

// SetDirectory changes the working directory.
func (e *Env) SetDirectory(path string) {
	e.directory.Store(&path)
	e.SuspectCd, e.Previous = "", nil
}

// Directory is a working directory that cd can go back to.
type Directory struct{ Path, SuspectCd string }

// Connection returns the current connection, which may be a closed one.
func (e *Env) Connection() *Connection { return e.connection.Load() }

// SetConnection replaces the connection.
func (e *Env) SetConnection(connection *Connection) { e.connection.Store(connection) }

// Session returns the current connection's session.
func (e *Env) Session() *session.Session { return e.Connection().Session }

// Reader returns the tree that commands read: the open files, or else the session.
func (e *Env) Reader() znode.Reader {
	if connection := e.Connection(); connection.Files != nil {
		return connection.Files
	}
	return e.Session()
}

// Watches returns the current connection's watches.
func (e *Env) Watches() *watch.Registry { return e.Connection().Watches }
