package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"regexp"
	"strconv"
	"strings"

	"zksh/internal/sasl"
	"zksh/internal/session"
)

const loginConfigProperty = "java.security.auth.login.config"

// readSASL takes the login from --jaas, or else from the JAAS file that zkCli would use.
func (r *resolver) readSASL() error {
	path, inherited := r.jaas, r.jaas == ""
	if inherited {
		// Java takes a second equals sign, and a URL.
		path = strings.TrimPrefix(strings.TrimPrefix(r.property(loginConfigProperty), "="), "file:")
		if wanted, err := r.enabled("zookeeper.sasl.client", true); path == "" || !wanted {
			return err
		}
	}
	text, err := readText("JAAS file", path)
	if inherited && errors.Is(err, fs.ErrNotExist) {
		r.warn("Going on without SASL: %s names %s, which does not exist.", loginConfigProperty, path)
		return nil
	}
	if err != nil {
		return err
	}
	sections, err := parseJAAS(text)
	if err != nil {
		return fmt.Errorf("%s:%w", path, err)
	}
	chosen := r.property("zookeeper.sasl.clientconfig")
	name := cmp.Or(chosen, "Client")
	modules, found := sections[name]
	switch {
	case !found && inherited && chosen == "":
		return nil // on a server's machine, JVMFLAGS names the server's own file
	case len(modules) == 0:
		return fmt.Errorf("%s has no %s section with a login module", path, name)
	}
	if r.Session.SASL, err = r.mechanism(modules[0]); err != nil {
		return fmt.Errorf("the %s section of %s: %w", name, path, err)
	}
	return nil
}

func (r *resolver) mechanism(module loginModule) (session.Mechanism, error) {
	options := module.options
	if err := r.expand(options); err != nil {
		return nil, err
	}
	if strings.HasSuffix(module.class, "Krb5LoginModule") {
		return r.kerberos(options)
	}
	// Kafka's plain module is as common here as ZooKeeper's own.
	if _, hasPassword := options["password"]; options["username"] == "" || !hasPassword {
		return nil, errors.New("it needs a username and a password, or Krb5LoginModule")
	}
	return sasl.Digest{User: options["username"], Password: options["password"]}, nil
}

// expand replaces ${name} with a Java property, as Java does in every value.
func (r *resolver) expand(options map[string]string) (err error) {
	reference := regexp.MustCompile(`\$\{[^{}]*\}`)
	for key, value := range options {
		options[key] = reference.ReplaceAllStringFunc(value, func(match string) string {
			replacement := r.systemProperty(match[2 : len(match)-1])
			if replacement == "" {
				err = fmt.Errorf("%s refers with ${…} to a property that is not set", key)
			}
			return replacement
		})
	}
	return err
}

func (r *resolver) systemProperty(name string) string {
	var builtIn string // empty where the system cannot say
	switch name {
	case "/", "file.separator":
		builtIn = string(os.PathSeparator)
	case "user.home":
		builtIn, _ = os.UserHomeDir()
	case "user.dir":
		builtIn, _ = os.Getwd()
	case "user.name":
		if current, err := user.Current(); err == nil {
			builtIn = current.Username
		}
	}
	return cmp.Or(r.property(name), builtIn)
}

func (r *resolver) kerberos(options map[string]string) (session.Mechanism, error) {
	canonicalize, err := r.enabled("zookeeper.sasl.client.canonicalize.hostname", true)
	if err != nil {
		return nil, err
	}
	krb5, err := r.readKrb5()
	if err != nil {
		return nil, err
	}
	login := &sasl.Kerberos{
		Principal:       options["principal"],
		ServerPrincipal: r.property("zookeeper.server.principal"),
		Service:         cmp.Or(r.property("zookeeper.sasl.client.username"), "zookeeper"),
		ServerRealm:     r.property("zookeeper.server.realm"),
		Canonicalize:    canonicalize,
	}
	if login.Realms, err = krb5.parse(); err != nil {
		return nil, err
	}
	if strings.EqualFold(options["useKeyTab"], "true") {
		login.Keytab = strings.TrimPrefix(cmp.Or(options["keyTab"], krb5.defaults["default_keytab_name"], "/etc/krb5.keytab"), "FILE:")
	}
	if strings.EqualFold(options["useTicketCache"], "true") {
		uid := strconv.Itoa(os.Getuid())
		standard := strings.ReplaceAll(cmp.Or(krb5.defaults["default_ccache_name"], "/tmp/krb5cc_%{uid}"), "%{uid}", uid)
		login.TicketCache = cmp.Or(options["ticketCache"], r.getenv("KRB5CCNAME"), standard)
	}
	switch {
	case login.Keytab == "" && login.TicketCache == "":
		return nil, errors.New("it needs useKeyTab=true or useTicketCache=true: zksh does not ask for a Kerberos password")
	case login.Keytab != "" && login.Principal == "":
		return nil, errors.New("useKeyTab needs a principal")
	}
	return login, nil
}
