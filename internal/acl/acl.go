// Package acl reads and writes access lists in zkCli's notation, scheme:id:perms.
package acl

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"zksh/internal/session"
)

// The permission bits.
const (
	Read int32 = 1 << iota
	Write
	Create
	Delete
	Admin

	All = Read | Write | Create | Delete | Admin
)

// letters is in the order in which zkCli prints permissions.
var letters = []struct {
	letter rune
	bit    int32
	word   string
}{{'c', Create, "create"}, {'d', Delete, "delete"}, {'r', Read, "read"}, {'w', Write, "write"}, {'a', Admin, "admin"}}

// Parse reads comma-separated entries. One bad entry or letter refuses the whole list.
func Parse(text string) ([]session.ACL, error) {
	var list []session.ACL
	for entry := range strings.SplitSeq(text, ",") {
		entry = strings.TrimSpace(entry)
		first, last := strings.Index(entry, ":"), strings.LastIndex(entry, ":")
		if entry == "" {
			return nil, errors.New("the ACL has an empty entry")
		}
		if first <= 0 || first == last {
			return nil, fmt.Errorf("%s does not have the form scheme:id:perm", Redact(entry))
		}
		perms, ok := parsePerms(entry[last+1:])
		if !ok {
			return nil, fmt.Errorf("the permissions of the %s entry must be one or more of the letters cdrwa", entry[:first])
		}
		list = append(list, session.ACL{Scheme: entry[:first], ID: entry[first+1 : last], Perms: perms})
	}
	return list, nil
}

func parsePerms(text string) (perms int32, ok bool) {
	for _, known := range letters {
		if strings.ContainsRune(text, known.letter) {
			perms |= known.bit
		}
	}
	return perms, text != "" && strings.Trim(text, "cdrwa") == ""
}

// Letters spells permissions, such as cdrwa.
func Letters(perms int32) string {
	var text []rune
	for _, known := range letters {
		if perms&known.bit != 0 {
			text = append(text, known.letter)
		}
	}
	return string(text)
}

// Words names permissions, such as "read, write".
func Words(perms int32) string {
	var words []string
	for _, known := range letters {
		if perms&known.bit != 0 {
			words = append(words, known.word)
		}
	}
	return strings.Join(words, ", ")
}

// Format is the inverse of Parse.
func Format(list []session.ACL) string {
	entries := make([]string, len(list))
	for i, entry := range list {
		entries[i] = entry.Scheme + ":" + entry.ID + ":" + Letters(entry.Perms)
	}
	return strings.Join(entries, ",")
}

// People write auth:user:password:perms, though the server ignores that id.
var authPassword = regexp.MustCompile(`(^|[,=\s])(auth:[^:,]*):[^,]*:([a-z]*)`)

// Redact removes the passwords from an ACL as typed. What is left means the same to a server.
func Redact(text string) string { return authPassword.ReplaceAllString(text, "$1$2:$3") }
