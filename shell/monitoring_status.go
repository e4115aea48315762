package shell

import (
	"slices"
	"strings"

	"zksh/internal/command"
)

// The statuses of a monitoring plugin that could not run its check.
const (
	pluginCritical = 2
	pluginUsage    = 3
)

// isCheckFlag matches --check and its thresholds.
func isCheckFlag(word string) bool {
	name := strings.TrimLeft(word, "-")
	return name != word && (strings.HasPrefix(name, "check") || strings.HasPrefix(name, "max-"))
}

// asPluginFailure gives an error a monitoring plugin's status, if the words ask for ensemble --check.
// They may start with launch options, and need not parse.
func (s *shell) asPluginFailure(words []string, err error) error {
	if err == nil || wasReported(err) || !s.asksForCheck(words) {
		return err
	}
	failure := command.Explain(err)
	switch {
	case failure.Message == "": // the check's own status
	case failure.Status == command.StatusRefused:
		failure.Status = pluginUsage
	case failure.Status == command.StatusUnavailable:
		failure.Status = pluginCritical
	}
	return failure
}

func (s *shell) asksForCheck(words []string) bool {
	at := slices.IndexFunc(words, func(word string) bool { return s.env.Table.Find(word) != nil })
	return at >= 0 && words[at] == "ensemble" && slices.ContainsFunc(words[at:], isCheckFlag)
}
