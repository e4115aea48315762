package shell

import (
	"flag"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"zksh/completion"
	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/value"
)

// completionTimeout is how long a system shell's Tab may wait for the server.
const completionTimeout = 2 * time.Second

// completeWords serves zsh and fish, which split and quote for themselves.
func (s *shell) completeWords(words []string) []string {
	var lines []string
	for _, o := range s.offers(words) {
		lines = append(lines, strings.TrimSuffix(o.Word+"\t"+value.Escape(o.About), "\t"))
	}
	return lines
}

// offers returns the candidates for the last of the words after the program's name.
func (s *shell) offers(words []string) []command.Choice {
	defer time.AfterFunc(completionTimeout, func() { s.end(nil) }).Stop()
	last := len(words) - 1
	found := s.offersAfter(words[:last], words[last])
	// A name with control characters could be read as several lines, or act on the terminal.
	return slices.DeleteFunc(found, func(o command.Choice) bool { return value.Escape(o.Word) != o.Word })
}

func (s *shell) offersAfter(earlier []string, typed string) []command.Choice {
	// The system shell has yet to expand an option such as -server "$ZK".
	expanded := make([]string, len(earlier))
	for i, word := range earlier {
		expanded[i] = os.ExpandEnv(command.ExpandHome(word))
	}
	if option := awaitingOption(expanded); option != nil {
		return s.offerValues(s.valueOf(option), typed)
	}
	options, err := parseOptions(expanded)
	if err != nil {
		return nil
	}
	s.options = options
	words := append(slices.Clone(earlier[len(earlier)-len(s.options.words):]), typed)
	switch {
	case len(words) == 1 && strings.HasPrefix(typed, "-"):
		return offerOptions(typed)
	case len(words) > 1 && !strings.HasPrefix(typed, "-") && s.env.Table.Find(words[0]) != nil:
		if s.options.sandbox > 0 || s.openSilently() != nil {
			return nil
		}
		defer s.Disconnect()
	}
	return s.offersFrom(command.NewTable(slices.Concat(s.env.Table.All(), tools)), words)
}

// openSilently opens the tree that the line would read.
func (s *shell) openSilently() error {
	out := s.out
	defer func() { s.out = out }()
	silent := output.Stream{Writer: io.Discard}
	s.out = output.Printer{Stdout: silent, Stderr: silent}
	s.announcer = &announcer{out: s.out}
	if len(s.options.open) == 0 {
		s.options.waitForConnection = false
		return s.Connect("")
	}
	for _, name := range s.options.open {
		// What Tab read from a named pipe would be lost to the command.
		if info, err := os.Stat(name); err != nil || !info.IsDir() && !info.Mode().IsRegular() {
			return fs.ErrInvalid
		}
	}
	return s.openFirst()
}

func (s *shell) offersFrom(table *command.Table, words []string) []command.Choice {
	s.env.Table = table
	return completion.Words(s.alive, s.env, words)
}

// offerValues completes a word as if it were the one argument of a command.
func (s *shell) offerValues(kind command.Value, typed string) []command.Choice {
	holder := &command.Command{Name: "value", Args: []command.Arg{{Value: kind}}}
	return s.offersFrom(command.NewTable([]*command.Command{holder}), []string{holder.Name, "--", typed})
}

// awaitingOption returns the launch option whose value is to follow the words, if any.
func awaitingOption(words []string) *flag.Flag {
	set := new(options).flags()
	if err := set.Parse(words); err != nil {
		if name, awaits := strings.CutPrefix(err.Error(), "flag needs an argument: -"); awaits {
			return set.Lookup(name)
		}
	}
	return nil
}

// valueOf tells from an option's placeholder what it takes.
func (s *shell) valueOf(option *flag.Flag) command.Value {
	placeholder, _ := flag.UnquoteUsage(option)
	switch {
	case option.Name == "profile":
		return s.env.Table.Find("connect").Args[0].Value
	case placeholder == "FILE":
		return command.Value{Kind: command.File}
	case strings.Contains(placeholder, "|"):
		return command.Value{Choices: strings.Split(placeholder, "|")}
	}
	return command.Value{}
}

func offerOptions(typed string) []command.Choice {
	var found []command.Choice
	add := func(name, help string) {
		if strings.HasPrefix(typed, "--") {
			name = "--" + strings.TrimLeft(name, "-")
		}
		if strings.HasPrefix(name, typed) {
			found = append(found, command.Choice{Word: name, About: help})
		}
	}
	new(options).flags().VisitAll(func(f *flag.Flag) {
		_, help := flag.UnquoteUsage(f)
		add(optionName(f), help)
	})
	add("--help", "list the options and commands")
	return found
}
