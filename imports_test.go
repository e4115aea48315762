package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers lists the program's packages from the top down. Each may import only those in later rows.
var layers = [][]string{
	{"zksh"},
	{"shell"},
	{"commands", "completion", "watchview"},
	{"config", "screen", "doctor"},
	{"command"},
	{"journal", "lock", "hook", "discovery"},
	{"ensemble"},
	{"watch"},
	{"change", "image/dir"},
	{"image"},
	{"tree", "sasl", "grep"},
	{"acl", "quota"},
	{"session"},
	{"wire", "console", "history", "sandbox", "child"},
	{"output", "localfile", "datadir", "syntax"},
	{"jute", "await"},
	{"znode", "zpath", "value", "crash", "bounded", "lazy"},
}

// owners says which packages may import each of the libraries that need careful handling.
var owners = map[string][]string{
	"charm.land/bubbletea/v2":     {"screen"},
	"github.com/c-bata/go-prompt": {"console"},
	"github.com/go-zookeeper/zk":  {"session", "wire"},
}

func shortName(pkg string) string {
	return strings.TrimPrefix(strings.TrimPrefix(pkg, "zksh/"), "internal/")
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, shortName(pkg)) })
}

func TestImportsPointOneWay(t *testing.T) {
	const ours = `{{if and .Module .Module.Main}}{{.ImportPath}} {{join .Imports " "}}{{end}}`
	listing, err := exec.Command("go", "list", "-deps", "-f", ours, ".").Output()
	if err != nil || len(listing) == 0 {
		t.Fatal("go list:", err)
	}
	for line := range strings.Lines(string(listing)) {
		pkg, imports := strings.Fields(line)[0], strings.Fields(line)[1:]
		if layerOf(pkg) < 0 {
			t.Errorf("%s is in the binary but in no layer", pkg)
		}
		for _, imported := range imports {
			if allowed, owned := owners[imported]; owned && !slices.Contains(allowed, shortName(pkg)) {
				t.Errorf("%s imports %s, which belongs to %v", pkg, imported, allowed)
			}
			if strings.HasPrefix(imported, "zksh/") && layerOf(imported) <= layerOf(pkg) {
				t.Errorf("%s imports %s, which is not below it", pkg, imported)
			}
		}
	}
}
