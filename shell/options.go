package shell

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"zksh/internal/acl"
	"zksh/internal/command"
	"zksh/internal/session"
)

// options are the words before the command.
type options struct {
	server            string
	timeout           time.Duration
	connectTimeout    time.Duration
	waitForConnection bool
	defaultACL        []session.ACL
	sandbox           sandboxSize

	script    string
	json      bool
	permanent bool
	color     string
	version   bool

	words []string
}

// flags declares the options. A word in backquotes is the placeholder that help shows.
func (o *options) flags() *flag.FlagSet {
	set := flag.NewFlagSet("zksh", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	set.Func("server", "the `HOSTS[/chroot]` to connect to; default $ZKSH_SERVER, then localhost:2181", nonEmpty(&o.server))
	set.Func("timeout", "the session timeout, in `MS` or as 10s; default 30s", o.setTimeout)
	set.Func("connect-timeout", "how long a command waits for a connection, a `DURATION`; default 5s", positiveDuration(&o.connectTimeout))
	set.BoolVar(&o.waitForConnection, "waitforconnection", false, "connect before the first command, or fail")
	set.Func("acl", "the `ACL` of nodes made without one; default world:anyone:cdrwa", func(text string) (err error) {
		o.defaultACL, err = acl.Parse(text)
		return err
	})
	set.Var(&o.sandbox, "sandbox", "start a throwaway ZooKeeper with an example tree; --sandbox=3 starts three")
	set.Func("script", "run the commands in `FILE` and stop at the first failure; - is stdin", nonEmpty(&o.script))
	set.BoolVar(&o.json, "json", false, "print JSON Lines")
	set.BoolVar(&o.permanent, "permanent", false, "start with watchmode permanent")
	set.Func("color", "colour the output: `auto|always|never`", o.setColor)
	set.BoolVar(&o.version, "version", false, "print the version")
	return set
}

func parseOptions(args []string) (options, error) {
	o := options{color: "auto"}
	set := o.flags()
	err := set.Parse(args)
	o.words = set.Args()
	switch {
	case err != nil:
		return o, explainOption(err, set)
	case o.sandbox > 0 && o.server != "":
		return o, errors.New("--sandbox cannot be combined with -server")
	case o.script != "" && len(o.words) > 0:
		return o, errors.New("--script cannot be combined with a command")
	}
	return o, nil
}

func explainOption(err error, set *flag.FlagSet) error {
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
	return fmt.Errorf("unknown option --%s%s", name, advice)
}

// optionName spells an option with the dashes that people know it by. Either number works.
func optionName(f *flag.Flag) string {
	if slices.Contains([]string{"server", "timeout", "r", "waitforconnection", "client-configuration"}, f.Name) {
		return "-" + f.Name
	}
	return "--" + f.Name
}

// nonEmpty keeps an unset variable from selecting the default instead.
func nonEmpty(target *string) func(string) error {
	return func(text string) error {
		if *target = text; strings.TrimSpace(text) == "" {
			return errors.New("it is empty")
		}
		return nil
	}
}

func positiveDuration(target *time.Duration) func(string) error {
	return func(text string) (err error) {
		if *target, err = command.ParseDuration(text); err == nil && *target == 0 {
			return errors.New("it must be more than zero")
		}
		return err
	}
}

func (o *options) setTimeout(text string) error {
	if _, err := strconv.ParseUint(text, 10, 31); err == nil {
		text += "ms"
	}
	return positiveDuration(&o.timeout)(text)
}

func (o *options) setColor(text string) error {
	if text = strings.ToLower(text); !slices.Contains([]string{"auto", "always", "never"}, text) {
		return errors.New("it must be auto, always or never")
	}
	o.color = text
	return nil
}
