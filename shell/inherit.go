package shell

import (
	"net/url"
	"os"
	"slices"
	"strings"

	"zksh/internal/config"
	"zksh/internal/localfile"
	"zksh/internal/zpath"
)

// A zksh that runs below a prompt, as in "get X | sed … | zksh set X --file -", must write where the prompt does.
const (
	serverVariable  = "ZKSH_SERVER"
	noWriteVariable = "ZKSH_NO_WRITE"
	// optionsVariable holds the prompt's profile, options and working directory as a URL query, with the server that they are for.
	optionsVariable = "ZKSH_PARENT"
)

// ChildEnv implements command.Host.
func (s *shell) ChildEnv() []string {
	address := s.env.Session().Config().Address
	if len(address.Hosts) == 0 { // only files have been open so far
		address = s.target.Session.Address
	}
	options := url.Values{"server": {address.String()}, "directory": {s.env.Directory()}}
	if name, _, _ := strings.Cut(s.target.profile, "/"); name != "" {
		options.Set("profile", name)
	}
	env := []string{serverVariable + "=" + address.String()}
	for _, a := range s.target.given {
		readOnce := a.Kind == config.File && localfile.IsStream(a.Value)
		switch {
		case a.Flag == "auth", a.Flag == "auth-file" && readOnce:
			// Any program may follow the |, so it gets no secret. Nor may another credential stand in for ours.
			env = append(env, "ZKSH_AUTH=")
		case a.Flag == "proxy" && s.target.Session.Proxy != nil:
			options.Add(a.Flag, s.target.Session.Proxy.String()) // without its password
		case !namesHosts(a) && !readOnce:
			options.Add(a.Flag, a.Value)
		}
	}
	if s.target.Session.NoWrite || len(address.Hosts) == 0 {
		env = append(env, noWriteVariable+"=true")
	}
	return append(env, optionsVariable+"="+options.Encode())
}

func namesHosts(a config.Assignment) bool { return a.Flag == "server" || a.Flag == "exhibitor" }

// inherit puts what ChildEnv has passed down before the options that were typed.
// One ensemble's options never go to another, but no-write holds for every one.
func (o *options) inherit() {
	if o.sandbox > 0 {
		return
	}
	passed, _ := url.ParseQuery(os.Getenv(optionsVariable))
	namesServer := o.profile != "" || slices.ContainsFunc(o.assignments, namesHosts)
	if namesServer || passed.Get("server") == "" || passed.Get("server") != os.Getenv(serverVariable) {
		passed = url.Values{}
	} else {
		o.profile = passed.Get("profile")
	}
	if noWrite := os.Getenv(noWriteVariable); noWrite != "" {
		passed.Add("no-write", noWrite)
	}
	if len(passed) == 0 {
		return
	}
	var inherited []config.Assignment
	for _, option := range config.Options() {
		for _, text := range passed[option.Flag] {
			inherited = append(inherited, config.Assignment{Option: option, Value: text})
		}
	}
	o.assignments = append(inherited, o.assignments...)
}

// firstDirectory is where relative paths start: at the root, unless a prompt above us is on the same ensemble.
func (o *options) firstDirectory() string {
	passed, _ := url.ParseQuery(os.Getenv(optionsVariable))
	sameEnsemble := len(o.open) == 0 && o.settings.Session.Address.String() == passed.Get("server")
	if directory := passed.Get("directory"); sameEnsemble && zpath.Validate(directory) == nil {
		return directory
	}
	return zpath.Root
}
