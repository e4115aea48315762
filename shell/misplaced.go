package shell

import (
	"slices"
	"strings"

	"zksh/internal/command"
	"zksh/internal/lazy"
)

// looksLikeHosts matches a word with a port, a domain or a list.
var looksLikeHosts = lazy.Regexp(`:\d+([,/]|$)|^[\w-]+[.,][\w-]`)

// checkOptionPlace explains a command line that has its servers or another launch option where they do not belong.
// It runs before connecting, so that the default server is not contacted in their place.
func checkOptionPlace(table *command.Table, words []string) error {
	if len(words) == 0 {
		return nil
	}
	declared, err := table.Lookup(words[0])
	if err != nil {
		beforeCommand := len(words) > 1 && table.Find(words[1]) != nil && table.Intended(words[0]) == nil
		if beforeCommand || looksLikeHosts().MatchString(words[0]) {
			return command.WithHint(err, "To name the servers, write: zksh -server HOSTS COMMAND")
		}
		return nil
	}
	if _, err := declared.Scan(words[1:]); err != nil {
		if option := launchOptionAmong(words[1:], declared); option != "" {
			return command.WithHint(err, "Options come before the command: zksh "+option+" ... "+words[0]+" ...")
		}
	}
	return nil
}

// launchOptionAmong returns the first launch option that is no flag of the command, without its value, or "".
func launchOptionAmong(words []string, declared *command.Command) string {
	launch := new(options).flags()
	for _, word := range words {
		spelling, _, _ := strings.Cut(word, "=")
		name := strings.TrimLeft(spelling, "-")
		// One letter is more often a mistyped flag, as -r for -R.
		isOption := name != spelling && len(name) > 1 && launch.Lookup(name) != nil
		isOwn := slices.ContainsFunc(declared.AllFlags(), func(flag command.Flag) bool { return flag.Long == name })
		if isOption && !isOwn {
			return optionName(launch.Lookup(name))
		}
	}
	return ""
}
