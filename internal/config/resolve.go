package config

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"zksh/internal/sasl"
	"zksh/internal/session"
)

// resolver completes the settings from files and environment variables.
type resolver struct {
	Settings
	getenv func(string) string
	// java holds the -D properties from the environment, overridden by those of the client configuration file.
	java     map[string]property
	warnings []string
}

// Resolve reads the files that the settings name, and the environment variables of zksh and Java.
// The warnings are about settings that have no effect.
func (s Settings) Resolve(getenv func(string) string) (config session.Config, warnings []string, err error) {
	if s.FollowConfig && len(s.Exhibitors) > 0 {
		return session.Config{}, nil, errors.New("the hosts come from --exhibitor or from --follow-config, not from both")
	}
	r := &resolver{Settings: s, getenv: getenv, java: map[string]property{}}
	for _, step := range []func() error{r.readJVMOptions, r.readClientConfiguration, r.readCredentials, r.readTLS, r.readAdminTLS, r.readSASL} {
		if err := step(); err != nil {
			return session.Config{}, nil, err
		}
	}
	if r.FollowConfig && r.Session.TLS != nil {
		return session.Config{}, nil, errors.New("--follow-config cannot be used with TLS: the configuration names the plain-text ports")
	}
	if _, usesKerberos := r.Session.SASL.(*sasl.Kerberos); usesKerberos && r.Session.Proxy != nil {
		return session.Config{}, nil, errors.New("--proxy cannot be used with Kerberos: zksh would have to ask the KDC without the proxy")
	}
	r.warnOfIgnored()
	r.warnOfScripts()
	return r.Session, r.warnings, nil
}

func (r *resolver) warn(format string, operands ...any) {
	if warning := fmt.Sprintf(format, operands...); !slices.Contains(r.warnings, warning) {
		r.warnings = append(r.warnings, warning)
	}
}

func (r *resolver) readCredentials() error {
	if r.authFile != "" {
		return r.readAuthFile()
	}
	if text := strings.TrimRight(r.getenv("ZKSH_AUTH"), "\r\n"); text != "" && len(r.Session.Credentials) == 0 {
		if err := r.addCredential(text); err != nil {
			return fmt.Errorf("$ZKSH_AUTH: %w", err)
		}
	}
	return nil
}

func (r *resolver) readAuthFile() error {
	text := *r.pipedAuth
	if text == "" {
		var err error
		if text, err = readText("credentials file", r.authFile); err != nil {
			return err
		}
	}
	if info, err := os.Stat(r.authFile); err == nil && !info.Mode().IsRegular() {
		*r.pipedAuth = text
	}
	before := len(r.Session.Credentials)
	for index, line := range splitLines(text) {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		if err := r.addCredential(line); err != nil {
			return fmt.Errorf("%s:%d: %w", r.authFile, index+1, err)
		}
	}
	if len(r.Session.Credentials) == before {
		return errors.New(r.authFile + " holds no credential")
	}
	return nil
}
