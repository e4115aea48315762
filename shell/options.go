package shell

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"

	"zksh/internal/command"
	"zksh/internal/config"
)

// options are the words before the command.
type options struct {
	// assignments are the options that a profile can hold too, and settings is their result.
	assignments       []config.Assignment
	settings          config.Settings
	profile           string
	waitForConnection bool
	trace             bool
	// sandbox is how many servers to start.
	sandbox int
	// open names the files to read in the place of a server.
	open      []string
	at        string
	unchecked bool

	script    string
	json      bool
	permanent bool
	color     string
	version   bool
	zkCli     bool
	// launcher is the script whose Java variables apply.
	launcher config.Launcher

	words []string
}

// flags declares the options. A word in backquotes is the placeholder that help shows.
func (o *options) flags() *flag.FlagSet {
	set := flag.NewFlagSet("zksh", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	for _, option := range config.Options() {
		// Values are checked later, because the flag package would repeat a secret in its error.
		note := func(text string) error {
			o.assignments = append(o.assignments, config.Assignment{Option: option, Value: text})
			return nil
		}
		switch {
		case option.Flag == "":
		case option.Kind == config.Switch:
			set.BoolFunc(option.Flag, option.Help, note)
		default:
			set.Func(option.Flag, option.Help, note)
		}
	}
	set.Func("profile", "the connection with this `NAME` in ~/.config/zksh/config.toml", nonEmpty(&o.profile))
	set.BoolVar(&o.waitForConnection, "waitforconnection", false, "connect before the first command, or fail")
	set.BoolVar(&o.trace, "trace", false, "log each request and its latency to stderr")
	set.BoolFunc("sandbox", "start a throwaway ZooKeeper with an example tree; --sandbox=3 starts three", o.setSandbox)
	set.Func("open", "read `PATH` and connect to no server: a data directory, snapshot, log, audit log or export; repeatable", func(path string) error {
		o.open = append(o.open, path)
		return nonEmpty(new(string))(path)
	})
	set.Func("at", "with --open, start at the moment `WHEN`", nonEmpty(&o.at))
	set.BoolVar(&o.unchecked, "unchecked", false, "with --open, replay past damage, holes and mismatches")
	set.Func("script", "run the commands in `FILE` and stop at the first failure; - is stdin", nonEmpty(&o.script))
	set.BoolVar(&o.json, "json", false, "print JSON Lines")
	set.BoolVar(&o.permanent, "permanent", false, "start with watchmode permanent")
	set.Func("color", "colour the output: `auto|always|never`", o.setColor)
	set.BoolVar(&o.zkCli, "zkcli", false, "act as zkCli on a terminal too: its banner, prompt and output, no colour and no questions")
	set.BoolVar(&o.version, "version", false, "print the version")
	return set
}

func parseOptions(args []string) (options, error) {
	o := options{color: "auto"}
	set := o.flags()
	err := set.Parse(args)
	o.words = set.Args()
	if err != nil {
		return o, explainOption(err, set)
	}
	o.inherit()
	for _, assignment := range o.assignments {
		if err := o.settings.Apply(assignment); err != nil {
			return o, fmt.Errorf("%s: %w", optionName(set.Lookup(assignment.Flag)), err)
		}
	}
	switch {
	case o.sandbox > 0 && len(o.settings.Session.Address.Hosts) > 0:
		return o, errors.New("--sandbox cannot be combined with -server")
	case o.sandbox > 0 && (o.profile != "" || len(o.settings.Exhibitors) > 0):
		return o, errors.New("--sandbox cannot be combined with --profile or --exhibitor")
	case o.sandbox > 0 && o.settings.Session.Proxy != nil:
		return o, errors.New("--sandbox cannot be combined with --proxy: its ports would be those of the proxy's machine")
	case len(o.open) > 0 && (o.sandbox > 0 || o.zkCli):
		return o, errors.New("--open cannot be combined with --sandbox or --zkcli")
	case o.at != "" && len(o.open) == 0:
		return o, errors.New("--at needs --open: a live server has no past")
	case o.unchecked && len(o.open) == 0:
		return o, errors.New("--unchecked needs --open")
	case o.script != "" && len(o.words) > 0:
		return o, errors.New("--script cannot be combined with a command")
	}
	return o, nil
}

func explainOption(err error, set *flag.FlagSet) error {
	if strings.HasPrefix(err.Error(), "bad flag syntax") {
		return errors.New("an option starts with one dash or two, and a letter") // the word may hold a secret
	}
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !unknown {
		return err
	}
	var names []string
	set.VisitAll(func(f *flag.Flag) { names = append(names, optionName(f)) })
	advice := command.DidYouMean(name, names)
	if advice == "" {
		advice = ` ("zksh --help" lists the options)`
	}
	return fmt.Errorf("unknown option --%s%s", command.UnknownName(name), advice)
}

// optionName shows zkCli's options with one dash and ours with two. Both spellings are accepted.
func optionName(f *flag.Flag) string {
	if slices.Contains([]string{"server", "timeout", "r", "waitforconnection", "client-configuration"}, f.Name) {
		return "-" + f.Name
	}
	return "--" + f.Name
}

// nonEmpty keeps an unset variable from selecting the default instead.
func nonEmpty(target *string) func(string) error {
	return func(text string) error {
		*target = text
		if strings.TrimSpace(text) == "" {
			return errors.New("it is empty")
		}
		return nil
	}
}

func (o *options) setColor(text string) error {
	if text = strings.ToLower(text); !slices.Contains([]string{"auto", "always", "never"}, text) {
		return errors.New("it must be auto, always or never")
	}
	o.color = text
	return nil
}

func (o *options) setSandbox(text string) error {
	switch text {
	case "true", "1":
		o.sandbox = 1
	case "3":
		o.sandbox = 3
	default:
		return errors.New("a sandbox has 1 server or 3")
	}
	return nil
}
