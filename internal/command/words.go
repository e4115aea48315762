package command

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"zksh/internal/acl"
	"zksh/internal/syntax"
)

// Place is all that the meaning of a command's words depends on.
type Place struct {
	Input
	Directory string
	// SuspectCd is as in Env.
	SuspectCd string
}

// Words are those of a call, once they have passed its declaration's checks.
// Flags are named by their short or long name, without dashes.
type Words struct {
	Command *Command
	// Child is the program after "--".
	Child []string

	place Place
	flags []givenFlag
	args  []string
	typed []string
	// paths is set if there are several. args then has only the first.
	paths []string
}

// Has reports whether the flag was given.
func (w *Words) Has(flag string) bool { return len(w.Texts(flag)) > 0 }

// flagsAmong returns those of the named flags that were given.
func (w *Words) flagsAmong(names []string) (present []Flag) {
	for _, name := range names {
		if flag, _ := w.Command.flag(name); w.Has(name) {
			present = append(present, flag)
		}
	}
	return present
}

// Texts returns each value that the flag was given.
func (w *Words) Texts(flag string) []string {
	var values []string
	for _, given := range w.flags {
		if given.Short == flag || given.Long == flag {
			values = append(values, given.value)
		}
	}
	return values
}

// Text returns a flag's value, or "" if it was not given.
func (w *Words) Text(flag string) string {
	if values := w.Texts(flag); len(values) > 0 {
		return values[0]
	}
	return ""
}

// Number returns the value of a Number flag.
func (w *Words) Number(flag string, otherwise int) int {
	if number, err := strconv.Atoi(w.Text(flag)); err == nil {
		return number
	}
	return otherwise
}

// Duration returns the value of a Duration flag, or zero.
func (w *Words) Duration(flag string) time.Duration {
	duration, _ := ParseDuration(w.Text(flag))
	return duration
}

// Args returns the positional words. Paths among them are absolute.
func (w *Words) Args() []string { return slices.Clone(w.args) }

// HasArg reports whether the positional word with that index was given.
func (w *Words) HasArg(index int) bool { return index < len(w.args) }

// Arg returns a positional word, or "" if it was left out.
func (w *Words) Arg(index int) string {
	if w.HasArg(index) {
		return w.args[index]
	}
	return ""
}

// Typed returns a positional word as it was given, for a Path that may also be something else.
func (w *Words) Typed(index int) string { return w.typed[index] }

// Path returns a Path argument, or the working directory if it was left out.
func (w *Words) Path(index int) string {
	if w.HasArg(index) {
		return w.args[index]
	}
	return w.place.Directory
}

// Again spells the call as a command to suggest, with absolute paths. The text with takes the place of the flags named in without.
func (w *Words) Again(with string, without ...string) string {
	return w.spell(func(_ Value, word string) string { return word }, with, without)
}

// Spelled returns the call for a record of it: with absolute paths, without passwords, and with long words cut short.
func (w *Words) Spelled() string {
	return w.spell(func(value Value, word string) string {
		switch value.Kind {
		case Secret:
			return "***"
		case ACL:
			return acl.Redact(word)
		case Path, File:
			return word
		}
		const longest = 200
		if len(word) > longest {
			word = strings.ToValidUTF8(word[:longest], "") + "…"
		}
		return acl.Redact(word) // with --file, an ACL stands in the value's place
	}, "", nil)
}

func (w *Words) spell(show func(Value, string) string, with string, without []string) string {
	words := []string{w.Command.Name}
	for _, given := range w.flags {
		if slices.Contains(without, given.Long) {
			continue
		}
		words = append(words, given.String())
		if given.TakesValue() {
			words = append(words, syntax.Quote(show(given.Takes, given.value)))
		}
	}
	words = append(words, strings.Fields(with)...)
	for i, word := range w.args {
		arg, _ := w.Command.ArgAt(i)
		words = append(words, syntax.Quote(show(arg.Value, word)))
	}
	return strings.Join(words, " ")
}

// Writes reports whether this call can change a server.
func (w *Words) Writes() bool {
	if slices.ContainsFunc(w.flags, func(given givenFlag) bool { return given.ReadsOnly }) {
		return false
	}
	return w.Command.Writes || slices.ContainsFunc(w.flags, func(given givenFlag) bool { return given.Writes })
}

// NamesServer reports whether a flag names another ensemble.
func (w *Words) NamesServer() bool { return Scan{flags: w.flags}.NamesServer() }

// Usagef is the error for words that the declaration allows but that make no sense together.
func (w *Words) Usagef(format string, operands ...any) error {
	return w.Command.usageError(format, operands...)
}
