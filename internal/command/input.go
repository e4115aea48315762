package command

import "zksh/internal/syntax"

// Form is how zksh was started.
type Form int

const (
	Prompt     Form = iota // lines typed on a terminal
	OneCommand             // the program's arguments
	Piped                  // stdin, which goes on after an error
	Script                 // --script, which stops at an error
)

// Input says who gave the running command. Ask its methods, since one field alone does not tell.
// Its methods take a pointer, since signals and notices read Form while commands change other fields.
type Input struct {
	Form Form
	// ZkCli means that zksh runs in zkCli's place, by --zkcli or through a link. A program may then be
	// behind the terminal, so a script's rules apply, and conveniences for people must stay off.
	ZkCli bool
	// Sourced counts the source commands that the running one is inside.
	Sourced int
	// StdinIsTerminal is about the program's own stdin.
	StdinIsTerminal bool
	// TypedWords are those of the running line, if it was typed at the prompt. They tell which words were quoted.
	TypedWords []syntax.Word
	// Redirected means that the results go to a pipe or file given at the prompt.
	Redirected bool
}

// AtPrompt reports whether a person has typed the command at the prompt.
func (in *Input) AtPrompt() bool { return in.Form == Prompt && !in.ZkCli && in.Sourced == 0 }

// HasPrompt reports whether there is a prompt, also while it sources a script or stands in for zkCli's.
func (in *Input) HasPrompt() bool { return in.Form == Prompt }

// IsOneCommand reports whether the command is the program's arguments.
func (in *Input) IsOneCommand() bool { return in.Form == OneCommand && in.Sourced == 0 }

// Attended reports whether a person is there to answer a question: at the prompt, or for one command on a terminal.
func (in *Input) Attended() bool {
	return in.AtPrompt() || in.IsOneCommand() && in.StdinIsTerminal && !in.ZkCli
}
