package command

import (
	"testing"

	"zksh/internal/syntax"
)

func TestLookupSuggestsTheNearestName(t *testing.T) {
	for name, want := range map[string]string{
		"addAuth":   "Command not found: addAuth (did you mean addauth?)",
		"hlod":      "Command not found: hlod (did you mean hold?)",
		"ops:tulip": `Command not found: ops:… ("help" lists the commands)`,
		"x":         `Command not found: x ("help" lists the commands)`,
	} {
		_, err := table.Lookup(name)
		if failure := Explain(err); failure.Message != want || failure.Status != StatusUnknownCommand {
			t.Errorf("%s: got %+v", name, failure)
		}
	}
}

func TestRedactKeepsSecretsOutOfHistory(t *testing.T) {
	for line, want := range map[string]string{
		"addauth digest ops:tulip":                        "addauth digest",
		"addauth  digest 'ops:two words' | cat":           "addauth  digest",
		"ops:tulip":                                       "ops:",
		"log in digest ops:tulip":                         "log in digest ops:",
		"zksh --auth=digest:ops:tulip put /a b":           "zksh --auth=digest:ops: put /a b",
		"addauth ops:tulip":                               "addauth",
		"AddAtuh digest ops:tulip":                        "AddAtuh digest",
		"time --json addauth digest ops:tulip":            "time --json addauth digest",
		"[zk: zk1(CONNECTED) 0] addauth digest ops:tulip": "[zk: zk1(CONNECTED) 0] addauth digest",
		`grant /a "world:anyone:rx,auth:ops:tulip:a" -s`:  `grant /a "world:anyone:rx,auth:ops:a" -s`,
		"grant --acl=digest:ops:tulip:r /a":               "grant --acl=digest:ops:r /a",
		"put /a digest:sha256:0abc":                       "put /a digest:sha256:0abc",
		"put /a addauth digest":                           "put /a addauth digest",
		`grant /a {"k":1,auth:a:b:r}`:                     `grant /a {"k":1,auth:a:b:r}`,
	} {
		statement, err := new(syntax.Lines).Add(line)
		if got := table.Redact(statement); got != want || err != nil {
			t.Errorf("%s\n got %s, %v\nwant %s", line, got, err, want)
		}
	}
}
