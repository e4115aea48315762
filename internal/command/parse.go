package command

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"zksh/internal/acl"
	"zksh/internal/value"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Parse checks the words after the command's name. After an error, it returns as much as it has understood.
func (c *Command) Parse(place Place, words []string) (Words, error) {
	scan, err := c.Scan(words)
	w := Words{Command: c, Child: scan.Child, place: place, flags: scan.flags, args: scan.Args, typed: slices.Clone(scan.Args)}
	switch {
	case err != nil:
		return w, err
	case w.Has("help"):
		return w, nil
	case scan.Awaiting != nil:
		return w, c.usageError("%s needs %s", scan.Awaiting, scan.Awaiting.Takes.placeholder())
	case c.Child && scan.FlagsEnded && len(scan.Child) == 0:
		return w, c.usageError(`a command must follow "--"`)
	}
	if c.Implies != "" {
		w.flags = append(w.flags, givenFlag{Flag: Flag{Short: c.Implies}})
	}
	if err := w.checkFlags(); err != nil {
		return w, err
	}
	err = w.checkArgs()
	return w, err
}

func (w *Words) checkFlags() error {
	for i := range w.flags {
		given := &w.flags[i]
		if given.With != "" && !w.Has(given.With) {
			other, _ := w.Command.flag(given.With)
			return w.Command.usageError("%s needs %s", given.Flag, other)
		}
		if !given.TakesValue() {
			continue
		}
		var err error
		if given.value, err = w.normalize(given.Takes, given.String(), given.value); err != nil {
			return err
		}
		if first := w.Text(given.name()); first != given.value && !given.Repeats {
			return w.Command.usageError("%s is given twice", given.Flag)
		}
	}
	for _, group := range w.Command.Exclusive {
		if present := w.flagsAmong(group); len(present) > 1 {
			return w.Usagef("%s cannot be combined with %s", present[0], present[1])
		}
	}
	return nil
}

// dropSurplusEmptyWords removes what a wrapper's unset "$EXTRA" leaves at the end, which zkCli ignores.
func (w *Words) dropSurplusEmptyWords() {
	for last := len(w.args) - 1; last >= 0 && w.args[last] == ""; last-- {
		if arg, declared := w.Command.ArgAt(last); declared && !arg.Legacy {
			return
		}
		w.args = w.args[:last]
	}
}

func (w *Words) checkArgs() error {
	if w.hasSeveralPaths() {
		return w.checkSeveralPaths()
	}
	if w.place.ZkCli {
		w.dropSurplusEmptyWords()
	}
	if missing, declared := w.Command.ArgAt(len(w.args)); declared && len(w.args) < len(w.Command.Args) && !missing.Optional && !missing.Legacy {
		return w.Missing(missing.placeholder())
	}
	if _, declared := w.Command.ArgAt(max(len(w.args)-1, 0)); !declared && len(w.args) > 0 {
		return w.surplus()
	}
	for i, word := range w.args {
		arg, _ := w.Command.ArgAt(i)
		slash := ""
		if arg.SlashWith != "" && w.Has(arg.SlashWith) && word != zpath.Root && strings.HasSuffix(word, "/") && !strings.HasSuffix(word, "//") {
			word, slash = strings.TrimSuffix(word, "/"), "/"
		}
		normal, err := w.normalize(arg.Value, arg.Name, word)
		switch {
		case err != nil && arg.Legacy:
			return w.surplus()
		case err != nil:
			return err
		case normal != zpath.Root:
			normal += slash
		}
		w.args[i] = normal
	}
	return nil
}

// Missing is the error for an argument that was not given.
func (w *Words) Missing(what string) error {
	return w.Command.usageError("missing %s; usage: %s", what, w.Command.Usage())
}

func (w *Words) surplus() error {
	if w.Command.takesText() {
		return w.Command.usageError("too many words; %s", quoteAdvice)
	}
	if w.Command.Needs.Has(znode.History) {
		return w.Command.usageError(`too many words; name the files first, with "open DIR" or --open DIR; usage: %s`, w.Command.Usage())
	}
	return w.Command.usageError("too many words; usage: %s", w.Command.Usage())
}

const quoteAdvice = "quote a value that holds spaces, as in 'a b'"

// normalize checks a word against its kind. It makes a path absolute and gives a choice its declared spelling.
func (w *Words) normalize(value Value, label, word string) (string, error) {
	// An empty name often comes from an unset variable. It must not select a default.
	if word == "" && (value.Kind == File || value.Kind == Server) {
		return "", w.Usagef("the name for %s is empty", label)
	}
	if len(value.Choices) > 0 {
		i := slices.IndexFunc(value.Choices, func(choice string) bool { return strings.EqualFold(choice, word) })
		if i < 0 {
			return "", w.Command.usageError("%s must be one of %s, not %q", label, strings.Join(value.Choices, ", "), excerpt(word))
		}
		return value.Choices[i], nil
	}
	switch value.Kind {
	case Path:
		return w.Resolve(word)
	case File:
		if !w.place.IsOneCommand() {
			return ExpandHome(word), nil
		}
	case Number, Count:
		number, err := strconv.ParseInt(word, 10, 32)
		if err != nil {
			return "", w.Command.usageError("%s must be a whole number that fits 32 bits, not %q", label, excerpt(word))
		}
		if value.Kind == Count && int(number) < value.Least {
			return "", w.Command.usageError("%s must be at least %d", label, value.Least)
		}
	case Size:
		return w.normalizeSize(label, word)
	case Duration:
		if _, err := ParseDuration(word); err != nil {
			return "", w.Command.usageError("%s: %v", label, err)
		}
	case ACL:
		if _, err := acl.Parse(word); err != nil {
			failure := &Failure{Name: "InvalidACL", Status: StatusRefused, Message: err.Error()}
			if w.Command.takesText() && !strings.Contains(word, ":") {
				failure.Message = fmt.Sprintf("%s does not have the form scheme:id:perm", excerpt(word))
				failure.Hint = "The word after the value is its ACL; " + quoteAdvice + "."
			}
			return "", failure
		}
	}
	return word, nil
}

func (w *Words) normalizeSize(label, word string) (string, error) {
	bytes, ok := value.ParseSize(word)
	if !ok || bytes < 1 || bytes > math.MaxInt32 {
		return "", w.Command.usageError("%s must be a size such as 150, 512k or 4M, above 0 and below 2048M, not %q", label, excerpt(word))
	}
	return strconv.Itoa(int(bytes)), nil
}

// Resolve makes a typed path absolute. It is strict where an unset variable could misdirect a write.
func (w *Words) Resolve(typed string) (string, error) {
	if typed != "" && (!w.Writes() || w.place.AtPrompt()) {
		return zpath.Resolve(w.place.Directory, typed)
	}
	path, err := zpath.ResolveStrict(w.place.Directory, typed)
	if err == nil && w.place.SuspectCd != "" && !strings.HasPrefix(typed, "/") {
		refusal := Refuse("BadPath", path, fmt.Sprintf("Not written: %s is relative, and cd %s may have lost a name to an unset variable.", typed, w.place.SuspectCd))
		return "", WithHint(refusal, "Give cd an absolute path without a doubled or final slash.")
	}
	return path, err
}

// ExpandHome does for a local file name what a system shell would have done with a leading "~/".
func ExpandHome(name string) string {
	rest, found := strings.CutPrefix(name, "~/")
	if home, err := os.UserHomeDir(); found && err == nil {
		return filepath.Join(home, rest)
	}
	return name
}

// ParseDuration reads a duration such as 500ms or 1h30m. A bare number is seconds.
func ParseDuration(text string) (time.Duration, error) {
	spelled := strings.ToLower(text)
	if strings.Trim(spelled, "0123456789.") == "" {
		spelled += "s"
	}
	duration, err := time.ParseDuration(spelled)
	if err != nil || duration < 0 {
		return 0, errors.New(strconv.Quote(excerpt(text)) + " is not a duration such as 500ms, 30s or 2m")
	}
	return duration, nil
}
