package command

import (
	"slices"
	"strings"

	"zksh/internal/lazy"
)

var negativeNumber = lazy.Regexp(`^-[0-9]+(\.[0-9]+)?$`)

// notFlag matches how a YAML list or document and a PEM block start.
var notFlag = lazy.Regexp(`^-( |--([^a-zA-Z]|$))`)

// Scan is a command's words sorted into flags and arguments, with nothing checked yet.
// Completion scans half-typed lines with it.
type Scan struct {
	Args  []string
	Child []string
	// Awaiting is the flag whose value should come next, if the words end there.
	Awaiting *Flag
	// FlagsEnded means that "--" has been passed.
	FlagsEnded bool

	flags    []givenFlag
	switches []string // the flags without a value, each kept once
}

type givenFlag struct {
	Flag
	value string
}

// Scan sorts the words after the command's name. It stops at the first unknown flag.
func (c *Command) Scan(words []string) (Scan, error) {
	var scan Scan
	for _, word := range words {
		switch {
		case scan.Awaiting != nil:
			scan.flags = append(scan.flags, givenFlag{*scan.Awaiting, word})
			scan.Awaiting = nil
		case scan.FlagsEnded && c.Child:
			scan.Child = append(scan.Child, word)
		case scan.FlagsEnded || c.Wraps && len(scan.Args) > 0 || !c.isFlag(word):
			scan.Args = append(scan.Args, word)
		case word == "--":
			scan.FlagsEnded = true
		default:
			if err := scan.takeFlags(c, word); err != nil {
				return scan, err
			}
		}
	}
	return scan, nil
}

func (c *Command) isFlag(word string) bool {
	if len(word) < 2 || word[0] != '-' || notFlag().MatchString(word) {
		return false
	}
	if strings.Contains(word, "\n") {
		return c.isFlagWithValue(word)
	}
	_, declared := c.flag(word[1:])
	return declared || !negativeNumber().MatchString(word)
}

// isFlagWithValue reports whether the word is --name=VALUE or -xVALUE. A command that writes
// takes only the first form, because its data may well start like "-version: 1".
func (c *Command) isFlagWithValue(word string) bool {
	name, _, _ := strings.Cut(strings.TrimPrefix(word[1:], "-"), "=")
	if flag, _ := c.flag(name); flag.Long == name && flag.TakesValue() {
		return true
	}
	flag, _ := c.flag(word[1:2])
	return flag.TakesValue() && !c.Writes
}

func (s *Scan) takeFlags(c *Command, word string) error {
	// A long name may have one dash, as zkCli's "reconfig -file" does.
	name, value, attached := strings.Cut(strings.TrimPrefix(word[1:], "-"), "=")
	if flag, found := c.flag(name); found && flag.Long == name {
		if attached && !flag.TakesValue() {
			return c.usageError("%s takes no value", "--"+name)
		}
		s.take(flag, value, attached)
		return nil
	}
	for i := 1; i < len(word); i++ {
		flag, found := c.flag(word[i : i+1])
		if !found || i > longestName { // no command has that many switches to bundle
			return c.unknownFlag(word)
		}
		if flag.TakesValue() {
			rest := word[i+1:]
			s.take(flag, strings.TrimPrefix(rest, "="), rest != "")
			return nil
		}
		s.take(flag, "", false)
	}
	return nil
}

func (s *Scan) take(flag Flag, value string, attached bool) {
	switch {
	case flag.TakesValue() && !attached:
		s.Awaiting = &flag
	case flag.TakesValue():
		s.flags = append(s.flags, givenFlag{flag, value})
	case !slices.Contains(s.switches, flag.name()):
		s.switches = append(s.switches, flag.name())
		s.flags = append(s.flags, givenFlag{Flag: flag})
	}
}

func (c *Command) unknownFlag(word string) error {
	const asData = ` (put "--" before data that starts with a dash)`
	if c.secretIndex() >= 0 {
		return c.usageError("unknown flag%s", asData)
	}
	var spellings []string
	for _, flag := range c.AllFlags() {
		spellings = append(spellings, flag.Spellings()...)
	}
	name, _, _ := strings.Cut(word, "=")
	advice := DidYouMean(name, spellings)
	if advice == "" && c.takesText() {
		advice = asData
	} else if advice == "" {
		advice = ` ("help ` + c.Name + `" lists the flags)`
	}
	return c.usageError("unknown flag %s%s", UnknownName(name), advice)
}

func (c *Command) takesText() bool {
	for _, arg := range c.Args {
		if (arg.Kind == Text || arg.Kind == ACL) && len(arg.Choices) == 0 && !c.Wraps {
			return true
		}
	}
	return false
}
