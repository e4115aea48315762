package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"zksh/internal/command"
)

// formatVersion is the version of the profile file's format. A file without one has version 1.
const formatVersion = 1

// Profiles are the named connections of one file.
type Profiles struct {
	Path string
	// Exposed means that the file holds a credential and that others may read it.
	Exposed bool
	byName  map[string][]Assignment
}

// ProfilesPath returns where the profiles are kept, by the XDG convention, or "" without a home.
func ProfilesPath() string {
	dir := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(dir) {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		dir = filepath.Join(home, ".config")
	}
	return filepath.Join(dir, "zksh", "config.toml")
}

// IsProfileName reports whether a word could name a profile. A host with a port or a domain cannot.
func IsProfileName(word string) bool { return isPlainName(word) }

func isPlainName(word string) bool {
	return word != "" && strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789-_") == ""
}

// LoadProfiles reads and checks a whole profile file. A missing one has no profiles.
func LoadProfiles(path string) (Profiles, error) {
	profiles := Profiles{Path: path, byName: map[string][]Assignment{}}
	text, err := readText("profile file", path)
	if errors.Is(err, fs.ErrNotExist) {
		return profiles, nil
	}
	if err != nil {
		return profiles, err
	}
	if line := nestedTooDeep(text); line > 0 {
		return profiles, fmt.Errorf("%s:%d: this nests deeper than the limit of %d brackets or dots", path, line, maxNesting)
	}
	var top table
	_, err = toml.Decode(text, &top)
	if malformed, ok := errors.AsType[toml.ParseError](err); ok {
		return profiles, fmt.Errorf("%s:%d: %s", path, malformed.Position.Line, withoutSecrets(malformed))
	}
	if err != nil {
		return profiles, fmt.Errorf("%s: %w", path, err)
	}
	if key, err := profiles.read(top); err != nil {
		return profiles, fmt.Errorf("%s:%d: %w", path, lineOf(text, key), err)
	}
	return profiles, nil
}

// withoutSecrets replaces the parser's messages that would quote a credential.
func withoutSecrets(malformed toml.ParseError) string {
	switch {
	case strings.HasSuffix(malformed.LastKey, ".auth"):
		return "write auth = 'SCHEME:SECRET', once"
	case strings.HasPrefix(malformed.Message, "expected value"): // under a mistyped key, it may be one too
		return "expected a value; text goes in quotes"
	}
	return malformed.Message
}

// lineOf finds a key in a text that parses. The library gives a line only with an error, so this provokes one.
func lineOf(text string, key toml.Key) int {
	var value toml.Primitive
	meta, _ := toml.Decode(text, &value)
	// A table that is only implied by its children has no line of its own.
	for _, written := range meta.Keys() {
		if len(written) >= len(key) && slices.Equal(written[:len(key)], key) {
			key = written
			break
		}
	}
	for _, name := range key {
		var entries map[string]toml.Primitive
		_ = meta.PrimitiveDecode(value, &entries)
		value = entries[name]
	}
	located, _ := errors.AsType[toml.ParseError](meta.PrimitiveDecode(value, new(undecodable)))
	return located.Position.Line
}

type undecodable struct{}

func (undecodable) UnmarshalTOML(any) error { return errors.ErrUnsupported }

// maxNesting protects the TOML library, whose stack use grows with the depth, and whose memory use with the square of the depth.
const maxNesting = 8

// nestedTooDeep returns the first line where brackets or a dotted key nest past maxNesting, or 0.
func nestedTooDeep(text string) int {
	stringOrComment := regexp.MustCompile(`(?s)"""(?:[^\\]|\\.)*?"""|'{3}.*?'{3}|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#[^\n]*`)
	bare := stringOrComment.ReplaceAllStringFunc(text, func(skipped string) string {
		return strings.Repeat("\n", strings.Count(skipped, "\n"))
	})
	open, dots := 0, 0
	for i, c := range bare {
		switch c {
		case '[', '{':
			open++
		case ']', '}':
			open--
		case '.':
			dots++
		case '\n', ',', '=':
			dots = 0
		}
		if max(open, dots) > maxNesting {
			return 1 + strings.Count(bare[:i], "\n")
		}
	}
	return 0
}

// Names lists the profiles, sorted.
func (p Profiles) Names() []string { return slices.Sorted(maps.Keys(p.byName)) }

// Find returns a profile's settings.
func (p Profiles) Find(name string) ([]Assignment, error) {
	if assignments, found := p.byName[name]; found {
		return assignments, nil
	}
	return nil, fmt.Errorf("no profile %q in %s%s", name, p.Path, command.DidYouMean(name, p.Names()))
}

// table is a TOML table. Its keys are read in sorted order, so that the error reported is always the same.
type table = map[string]any

var errNoHeading = errors.New("settings go under a heading such as [profiles.prod]")

// read returns, with an error, the key that it is about.
func (p *Profiles) read(top table) (toml.Key, error) {
	if version, stated := top["version"]; stated && version != int64(formatVersion) {
		return toml.Key{"version"}, fmt.Errorf("this zksh reads only version = %d of the file", formatVersion)
	}
	for _, key := range slices.Sorted(maps.Keys(top)) {
		if key != "version" && key != "profiles" {
			return toml.Key{key}, fmt.Errorf("unknown key %q: %w", key, errNoHeading)
		}
	}
	profiles, isTable := top["profiles"].(table)
	if top["profiles"] != nil && !isTable {
		return toml.Key{"profiles"}, errNoHeading
	}
	for _, name := range slices.Sorted(maps.Keys(profiles)) {
		if key, err := p.readProfile(name, profiles[name]); err != nil {
			return append(toml.Key{"profiles", name}, key...), err
		}
	}
	return nil, nil
}

func (p *Profiles) readProfile(name string, given any) (toml.Key, error) {
	if !IsProfileName(name) {
		return nil, fmt.Errorf("the profile name %q may have only letters, digits, - and _", name)
	}
	profile, isTable := given.(table)
	if !isTable {
		return nil, errNoHeading
	}
	var settings Settings
	for _, key := range slices.Sorted(maps.Keys(profile)) {
		assignments, err := p.assignments(key, profile[key])
		if err != nil {
			return toml.Key{key}, err
		}
		if err := settings.Apply(assignments...); err != nil {
			return toml.Key{key}, fmt.Errorf("%s: %w", key, err)
		}
		p.byName[name] = append(p.byName[name], assignments...)
	}
	switch {
	case len(settings.Session.Address.Hosts) == 0 && len(settings.Exhibitors) == 0:
		return nil, fmt.Errorf("the profile %s has no hosts", name)
	case profile["chroot"] != nil && slices.ContainsFunc(p.byName[name], hostsWithChroot):
		return nil, fmt.Errorf("the profile %s has a chroot both in hosts and on its own", name)
	}
	if len(settings.Session.Credentials) > 0 || settings.Session.Proxy.HasPassword() {
		info, err := os.Stat(p.Path)
		p.Exposed = err == nil && info.Mode()&0o004 != 0 && runtime.GOOS != "windows"
	}
	return nil, nil
}

func hostsWithChroot(a Assignment) bool { return a.Key == "hosts" && strings.Contains(a.Value, "/") }

func (p *Profiles) assignments(key string, given any) ([]Assignment, error) {
	options := slices.DeleteFunc(Options(), func(o Option) bool { return o.Key == "" })
	index := slices.IndexFunc(options, func(o Option) bool { return o.Key == key })
	if index < 0 {
		var keys []string
		for _, option := range options {
			keys = append(keys, option.Key)
		}
		return nil, fmt.Errorf("unknown key %q%s", key, command.DidYouMean(key, keys))
	}
	option := options[index]
	list, isList := given.([]any)
	if !isList {
		list = []any{given}
	}
	var values []string
	for _, item := range list {
		switch item.(type) {
		case string, bool, int64, float64:
			values = append(values, fmt.Sprint(item))
		default:
			return nil, fmt.Errorf("%s: write its value in quotes", key)
		}
	}
	switch {
	case key == "hosts", key == "acl", key == "exhibitor", key == "admin":
		values = []string{strings.Join(values, ",")}
	case isList && key != "auth":
		return nil, fmt.Errorf("%s takes one value, not a list", key)
	case option.Kind == File && values[0] != "":
		values[0] = p.absolutePath(values[0])
	}
	assignments := make([]Assignment, len(values))
	for i, value := range values {
		assignments[i] = Assignment{option, value}
	}
	return assignments, nil
}

// absolutePath resolves a path in a profile, so that it does not depend on the working directory.
func (p *Profiles) absolutePath(path string) string {
	path = command.ExpandHome(path)
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(p.Path), path)
}
