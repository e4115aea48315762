package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	krb5config "github.com/jcmturner/gokrb5/v8/config"
)

// krb5File gathers a krb5.conf with its includes. The library follows no include, keeps only the
// last [realms], and fails on settings that are common but mean nothing to it.
type krb5File struct {
	path     string
	defaults map[string]string
	realms   []string
	visited  map[string]bool
}

func (r *resolver) readKrb5() (*krb5File, error) {
	file := &krb5File{defaults: map[string]string{}, visited: map[string]bool{}}
	if realm, kdcs := r.property("java.security.krb5.realm"), r.property("java.security.krb5.kdc"); realm != "" && kdcs != "" {
		file.path, file.defaults["default_realm"], file.realms = "java.security.krb5.kdc", realm, []string{realm + " = {"}
		for kdc := range strings.SplitSeq(kdcs, ":") {
			file.realms = append(file.realms, "kdc = "+kdc)
		}
		file.realms = append(file.realms, "}")
		return file, nil
	}
	file.path = cmp.Or(r.property("java.security.krb5.conf"), r.getenv("KRB5_CONFIG"), "/etc/krb5.conf")
	for _, path := range filepath.SplitList(file.path) {
		if err := file.include(path); err != nil {
			return nil, err
		}
	}
	return file, nil
}

func (f *krb5File) include(path string) error {
	if f.visited[path] {
		return nil
	}
	f.visited[path] = true
	text, err := readText("Kerberos configuration", path)
	section := ""
	for _, line := range splitLines(text) {
		line = strings.TrimSpace(line)
		directive, operand, _ := strings.Cut(strings.ReplaceAll(line, "\t", " "), " ")
		key, value, _ := strings.Cut(line, "=")
		switch key = strings.TrimSpace(key); {
		case directive == "include":
			err = cmp.Or(err, f.include(strings.TrimSpace(operand)))
		case directive == "includedir":
			err = cmp.Or(err, f.includeAll(strings.TrimSpace(operand)))
		case strings.HasPrefix(line, "["):
			section, _, _ = strings.Cut(line[1:], "]")
		case section == "realms":
			f.realms = append(f.realms, line)
		case section == "libdefaults" && f.defaults[key] == "":
			f.defaults[key] = strings.TrimSpace(value)
		}
	}
	return err
}

func (f *krb5File) includeAll(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); !entry.IsDir() && !strings.HasPrefix(name, ".") && (isPlainName(name) || strings.HasSuffix(name, ".conf")) {
			err = cmp.Or(err, f.include(filepath.Join(dir, name)))
		}
	}
	return err
}

func (f *krb5File) parse() (*krb5config.Config, error) {
	// MIT's defaults, where the library's differ.
	const aes = "aes256-cts-hmac-sha1-96 aes128-cts-hmac-sha1-96 aes256-cts-hmac-sha384-192 aes128-cts-hmac-sha256-128"
	lines := []string{"[libdefaults]", "dns_lookup_kdc = true", "permitted_enctypes = " + aes + " arcfour-hmac-md5", "default_tgs_enctypes = " + aes}
	for _, key := range []string{"default_realm", "dns_lookup_kdc", "udp_preference_limit", "clockskew"} {
		if value := f.defaults[key]; value != "" {
			lines = append(lines, key+" = "+value)
		}
	}
	lines = append(append(lines, "[realms]"), f.realms...)
	parsed, err := krb5config.NewFromString(strings.Join(lines, "\n"))
	if err != nil && !errors.As(err, new(krb5config.UnsupportedDirective)) {
		return nil, fmt.Errorf("%s: %w", f.path, err)
	}
	return parsed, nil
}
