// Package command says what a command is, parses its words, and defines what its handler is given.
// Parsing, help, completion, history redaction and the reference all derive from the declaration.
package command

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"zksh/internal/znode"
)

// Family groups commands in help and in the reference.
type Family string

const (
	Nodes   Family = "Nodes"
	Access  Family = "Access and quotas"
	Watches Family = "Watches"
	Locks   Family = "Locks"
	Trees   Family = "Trees"
	Servers Family = "Servers"
	Past    Family = "Data files"
	Shell   Family = "Shell"
)

// Families is the order in which they are shown.
var Families = []Family{Nodes, Watches, Locks, Trees, Access, Servers, Past, Shell}

// Command declares one command: its words, its help and its handler.
type Command struct {
	Name    string
	Aliases []string
	Family  Family
	Summary string // a few words, without a full stop
	Detail  string
	Flags   []Flag
	Args    []Arg
	// Exclusive lists groups of flags of which at most one may be given.
	Exclusive [][]string
	Examples  []string
	// Patterns, if set, lets the first argument match many nodes, and adds --glob.
	Patterns *Patterns
	// SeveralPaths lets the prompt give more paths after the first. The command runs for each.
	SeveralPaths bool

	// Writes marks a command that can change the server. Its paths are checked strictly in scripts.
	Writes bool
	// Needs is what the command cannot do without, beyond a tree to read. One that writes needs a live session anyway.
	Needs znode.Capability
	// Irreversible says why undo cannot take the command back. Its writes are not journalled.
	Irreversible string
	// InTxn marks a writing command that can be a step of a transaction.
	InTxn bool
	// StopsOnError marks a command that later lines rely on, so that its failure stops piped input.
	StopsOnError bool
	// FullScreen gives the command a console, and the prompt's questions, also as the program's one command on a terminal.
	FullScreen bool
	// Child makes the words after "--" a program to run.
	Child bool
	// RunsOthers marks a command that runs other commands: from its words, a file or the history.
	RunsOthers bool
	// WorksWithoutTree marks a command that can answer from data files that give no tree.
	WorksWithoutTree bool
	// LoadsNoTree marks a command for which data files need not be replayed first: it reads the logs, or picks its own moment.
	LoadsNoTree bool
	// Implies is the letter of a flag that every call has.
	Implies string
	// Wraps makes all the words another zksh command, which is parsed when it runs.
	Wraps bool

	Run func(context.Context, *Call) error
}

// Kind is what a word holds, which decides how it is checked and completed.
type Kind int

const (
	Text     Kind = iota
	Path          // a znode path, made absolute
	Number        // a whole number that fits 32 bits
	Count         // a Number that is at least its value's Least
	Size          // bytes that fit 32 bits, such as 4M; read it as a Number
	Duration      // such as 500ms or 2m; a bare number is seconds
	File          // a local file
	ACL
	Secret  // kept out of history and messages
	JSONKey // a key in the value of the line's path
	Server  // a host list or a profile, where the line's paths may be
)

// Value describes an argument, or what a flag takes.
type Value struct {
	Name string // the placeholder, such as PATH
	Kind Kind
	// Least is the smallest Count.
	Least int
	// Choices are the only words allowed. Letter case does not matter.
	Choices []string
	// Brief shows Name in a usage, in the place of the choices.
	Brief bool
	// Suggest offers more words for completion. It must not wait for anything.
	Suggest func(*Env) []string
	// Lookup finds more words when Tab is pressed. It runs in the background, so it may use only the Env's methods.
	Lookup func(context.Context, *Env) []Choice
	// MayBeMissing marks a Path that need not exist, so that the prompt does not show it as a mistake.
	MayBeMissing bool
}

// Flag is an option of a command. It takes a value if Takes has a name.
type Flag struct {
	Short string // one letter
	// Alias is another letter for the same flag.
	Alias string
	Long  string
	Takes Value
	// Repeats allows the flag several times, each with its own value.
	Repeats bool
	// With names another flag, without which this one is refused.
	With string
	// Needs adds to what the command needs.
	Needs znode.Capability
	// Writes makes a reading command write. Elsewhere sends a command's writes to another ensemble.
	Writes, Elsewhere bool
	// ReadsOnly makes a writing command only read.
	ReadsOnly bool
	// Rehearses makes a writing command plan as it would, and write nothing. So it needs no server.
	Rehearses bool
	// LoadsNoTree is Command.LoadsNoTree for the calls with this flag.
	LoadsNoTree bool
	Help        string
}

// Arg is a positional argument.
type Arg struct {
	Value
	Optional bool
	Repeated bool
	// Legacy marks a trailing word of a ZooKeeper 3.4 form. It is left out of the
	// usage, and a word that does not fit it counts as surplus.
	Legacy bool
	// SlashWith names a flag with which a trailing slash on this path is kept.
	SlashWith string
}

// PathArg is the usual argument, and OptionalPath the one that defaults to the working directory.
var (
	PathArg      = Arg{Value: Value{Name: "PATH", Kind: Path}}
	OptionalPath = Arg{Value: PathArg.Value, Optional: true}
)

// CommonFlags are accepted by every command.
var CommonFlags = []Flag{
	{Long: "json", Help: "print JSON Lines"},
	{Long: "yes", Help: "answer yes to any question"},
	{Short: "?", Long: "help", Help: "show the command's help"},
}

// AllFlags returns the command's own flags and the common ones.
func (c *Command) AllFlags() []Flag { return slices.Concat(c.Flags, CommonFlags) }

// flag finds a flag by its short or long name.
func (c *Command) flag(name string) (Flag, bool) {
	for _, flag := range c.AllFlags() {
		if name != "" && (flag.Short == name || flag.Alias == name || flag.Long == name) {
			return flag, true
		}
	}
	return Flag{}, false
}

// TakesValue reports whether a word must follow the flag.
func (f Flag) TakesValue() bool { return f.Takes.Name != "" }

// Spellings returns the flag as it is typed: short first, then long.
func (f Flag) Spellings() []string {
	var spellings []string
	if f.Short != "" {
		spellings = append(spellings, "-"+f.Short)
	}
	if f.Alias != "" {
		spellings = append(spellings, "-"+f.Alias)
	}
	if f.Long != "" {
		spellings = append(spellings, "--"+f.Long)
	}
	return spellings
}

func (f Flag) name() string { return cmp.Or(f.Short, f.Long) }

func (f Flag) String() string { return f.Spellings()[0] }

// Synopsis is the flag as help lists it, such as "-v VERSION".
func (f Flag) Synopsis() string {
	return strings.TrimSpace(strings.Join(f.Spellings(), ", ") + " " + f.Takes.placeholder())
}

func (v Value) placeholder() string {
	if len(v.Choices) > 0 && !v.Brief {
		return strings.Join(v.Choices, "|")
	}
	return v.Name
}

// Usage is the command's synopsis on one line.
func (c *Command) Usage() string {
	parts := []string{c.Name}
	for _, flag := range c.Flags {
		parts = append(parts, "["+strings.TrimSpace(flag.String()+" "+flag.Takes.placeholder())+"]")
	}
	return strings.Join(append(parts, c.argUsage(0)...), " ")
}

// argUsage spells the arguments that may follow so many given ones.
func (c *Command) argUsage(given int) []string {
	var parts []string
	for _, arg := range c.Args[min(given, len(c.Args)):] {
		part := arg.placeholder()
		if arg.Repeated {
			part += "..."
		}
		if arg.Optional {
			part = "[" + part + "]"
		}
		if !arg.Legacy {
			parts = append(parts, part)
		}
	}
	if c.Child {
		parts = append(parts, "[-- CMD...]")
	}
	return parts
}

// Description is the summary as a sentence, followed by the detail.
func (c *Command) Description() string {
	return strings.TrimSpace(strings.ToUpper(c.Summary[:1]) + c.Summary[1:] + ". " + c.Detail)
}

// ArgAt returns the declaration of the positional word with that index.
func (c *Command) ArgAt(index int) (Arg, bool) {
	switch last := len(c.Args) - 1; {
	case index <= last:
		return c.Args[index], true
	case last >= 0 && c.Args[last].Repeated:
		return c.Args[last], true
	}
	return Arg{}, false
}

func (c *Command) secretIndex() int {
	return slices.IndexFunc(c.Args, func(arg Arg) bool { return arg.Kind == Secret })
}
