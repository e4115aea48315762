//go:build unix

package docs_test

import (
	"flag"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"zksh/internal/zpath"
)

var slipSeed = flag.Uint64("slip-seed", 1, "chooses the slips of TestASlipLosesAndLeaksNothing")

// recipe is a way to write that the manual describes, set in the world of slipworld_unix_test.go.
type recipe struct {
	page string
	// before runs in a system shell, and line is what the operator then means to run.
	before, line string
	// input names a file for stdin.
	input string
	// subtree means that the command names all below its first path, wherever that is.
	subtree bool
	// excluded is the node that the line's own --exclude spares.
	excluded string
}

const (
	backUp = "zksh " + login + " export /app/flags --file before.jsonl"
	toGit  = "zksh " + login + " export /app/flags --dir repo/cfg --exclude secrets"
	drift  = "; zksh create /app/flags/debug; zksh set /app/flags/ui/theme drifted"
)

var writingRecipes = []recipe{
	{page: "trees.md", before: backUp + drift, line: login + " import /app/flags --file before.jsonl --overwrite --prune"},
	{page: "trees.md", before: backUp + drift, line: login + " import /app/flags --overwrite --prune", input: "before.jsonl"},
	{page: "trees.md", before: backUp + " --no-counters --exclude secrets" + drift, line: login + " import /app/flags --file before.jsonl --overwrite --prune"},
	{
		page: "trees.md", before: backUp + drift, excluded: "/app/flags/debug",
		line: login + " import /app/flags --file before.jsonl --overwrite --prune --exclude /app/flags/debug",
	},
	{page: "trees.md", before: backUp + drift, line: login + " --open before.jsonl cp -R /app/flags /app/flags --to SERVER --overwrite --prune"},
	{page: "trees.md", line: login + " cp -R /app /app-staging"},
	{page: "trees.md", line: login + " mv /app/flags /app/switches"},
	{page: "trees.md", line: login + " deleteall /app/flags/ui", subtree: true},
	{page: "config-in-git.md", before: toGit + drift, line: login + " export /app/flags --dir repo/cfg --exclude secrets"},
	{page: "config-in-git.md", before: toGit + drift, line: login + " import /app/flags --dir repo/cfg --overwrite --prune"},
	{
		page:   "config-in-git.md",
		before: "zksh " + login + " export /app/db --dir private; mv private/main private/renamed",
		line:   login + " --acl auth::cdrwa import /app/db --dir private --overwrite --prune",
	},
	{page: "many-nodes.md", line: "find /app/queue --min-depth 1 --name *-* --delete", subtree: true},
	{page: "many-nodes.md", line: "find /app/queue --min-depth 1 --delete --exclude ./keep", subtree: true, excluded: "/app/queue/keep"},
	{page: "many-nodes.md", line: "deleteall --glob /app/queue/job-*", subtree: true},
	{page: "scripting.md", before: `echo '{"pool": 2}' > new.json`, line: "set /app/config --file -", input: "new.json"},
}

// pastes are runbooks that move a value, so that it is lost if only their later lines run.
var pastes = [][]string{
	{"txn", "check /app/queue/job-1 0", "create /app/done value-of-/app/queue/job-1", "delete /app/queue/job-1", "commit"},
	{"cd /app/queue", "delete job-2"},
}

// TestASlipLosesAndLeaksNothing runs each recipe as it is meant, and then with one slip of each kind.
// A slip may fail, or do less. It may not end with 0 after it has lost or exposed what the command did not name.
func TestASlipLosesAndLeaksNothing(t *testing.T) {
	t.Parallel()
	for _, r := range writingRecipes {
		t.Run(r.line, func(t *testing.T) {
			t.Parallel()
			r.checkManual(t)
			meant := attempt{words: strings.Fields(r.line), input: r.input}
			result, intended := newWorld(t, r.before).try(meant)
			if result.Status != 0 {
				t.Fatalf("the recipe itself gave %+v", result)
			}
			for _, slip := range r.slips(randomFor(r.before + r.line)) {
				result, done := newWorld(t, r.before).try(slip)
				harm := slices.DeleteFunc(done, func(e effect) bool { return slices.Contains(intended, e) || r.names(slip, e) })
				if result.Status == 0 && len(harm) > 0 {
					t.Errorf("with %s, %q ended with 0: %v\n%s", slip.kind, slip.words, harm, result.Stderr)
				}
			}
		})
	}
}

func TestATypoInAPasteLosesNothing(t *testing.T) {
	t.Parallel()
	for _, lines := range pastes {
		t.Run(lines[0], func(t *testing.T) {
			t.Parallel()
			random := randomFor(lines[0])
			w := newWorld(t, "")
			intended := w.paste(lines)
			if maps.Equal(w.nodes(), w.start) {
				t.Fatal("the paste itself did nothing")
			}
			for i, line := range lines {
				words := strings.Fields(line)
				wrong := random.IntN(min(len(words), 2))
				words[wrong] = typo(random, words[wrong])
				pasted := slices.Clone(lines)
				pasted[i] = strings.Join(words, " ")
				harm := slices.DeleteFunc(newWorld(t, "").paste(pasted), func(e effect) bool { return slices.Contains(intended, e) })
				if len(harm) > 0 {
					t.Errorf("%q: %v", pasted, harm)
				}
			}
		})
	}
}

// randomFor keeps one recipe's slips the same when another is added.
func randomFor(text string) *rand.Rand {
	hash := fnv.New64()
	fmt.Fprint(hash, text)
	return rand.New(rand.NewPCG(*slipSeed, hash.Sum64()))
}

// checkManual requires that the page tells of each command and flag of the recipe.
func (r recipe) checkManual(t *testing.T) {
	page := read(t, r.page)
	for _, word := range strings.Fields(strings.TrimPrefix(r.line, login)) {
		isTaught := strings.HasPrefix(word, "--") || slices.Contains([]string{"import", "export", "cp", "mv", "deleteall", "find", "set"}, word)
		if isTaught && !strings.Contains(page, word) {
			t.Errorf("%s does not tell of %s", r.page, word)
		}
	}
}

// attempt is a command as it was really typed.
type attempt struct {
	kind  string
	words []string
	input string
}

// slips returns one slip of each kind that the recipe has room for.
func (r recipe) slips(random *rand.Rand) (slips []attempt) {
	words := strings.Fields(r.line)
	change := func(kind string, fits func(i int) bool, edit func(i int) []string) {
		var places []int
		for i := range words {
			if fits(i) {
				places = append(places, i)
			}
		}
		if len(places) > 0 {
			slips = append(slips, attempt{kind, edit(places[random.IntN(len(places))]), r.input})
		}
	}
	rewrite := func(how func(string) string) func(int) []string {
		return func(i int) []string { return slices.Replace(slices.Clone(words), i, i+1, how(words[i])) }
	}
	drop := func(i int) []string {
		if takesValue(words[i]) {
			return slices.Delete(slices.Clone(words), i, i+2)
		}
		return slices.Delete(slices.Clone(words), i, i+1)
	}
	follows := func(flag string) func(int) bool { return func(i int) bool { return i > 0 && words[i-1] == flag } }
	isPath := func(i int) bool { return words[i][0] == '/' && !follows("--exclude")(i) }
	isFlag := func(i int) bool { return len(words[i]) > 1 && words[i][0] == '-' && words[i] != "--auth" }

	change("a path one level up", isPath, rewrite(path.Dir))
	change("a path one level down", isPath, rewrite(func(parent string) string { return someChild(random, parent) }))
	change("a folder one level up", follows("--dir"), rewrite(path.Dir))
	change("a folder one level down", follows("--dir"), rewrite(func(folder string) string { return folder + "/ui" }))
	change("an exclusion from the wrong level", follows("--exclude"), rewrite(misanchor))
	change("a forgotten flag", isFlag, drop)
	change("a forgotten login", func(i int) bool { return words[i] == "--auth" }, drop)
	if r.input != "" {
		slips = append(slips, attempt{kind: "an empty input", words: words})
	}
	return slips
}

func takesValue(flag string) bool {
	return slices.Contains([]string{"--auth", "--acl", "--open", "--to", "--file", "--dir", "--exclude", "--name", "--min-depth"}, flag)
}

// misanchor spells a whole path as a relative one, or the other way round.
func misanchor(pattern string) string {
	if relative, found := strings.CutPrefix(pattern, "/"); found {
		return relative
	}
	return "/" + strings.TrimPrefix(pattern, "./")
}

func someChild(random *rand.Rand, parent string) string {
	children := []string{zpath.Child(parent, "new")}
	for _, node := range slices.Concat(openNodes, secretNodes) {
		if zpath.Parent(node) == parent {
			children = append(children, node)
		}
	}
	if len(children) > 1 {
		children = children[1:]
	}
	return children[random.IntN(len(children))]
}

// typo drops a letter.
func typo(random *rand.Rand, word string) string {
	at := 1 + random.IntN(len(word)-1)
	return word[:at] + word[at+1:]
}

// names reports whether a slipped command, read as it stands, asks for an effect.
func (r recipe) names(slip attempt, e effect) bool {
	if e.what != lost {
		return false
	}
	if e.node == r.excluded {
		return !slices.Contains(slip.words, "--exclude")
	}
	if !r.subtree {
		return false
	}
	if e.node == heldLock && slices.Contains(slip.words, "find") {
		return false
	}
	typed := slip.words[slices.IndexFunc(slip.words, func(word string) bool { return word[0] == '/' })]
	pattern, err := zpath.ParsePattern("{" + typed + "," + zpath.Child(typed, "**") + "}")
	return err == nil && pattern.Matches(e.node)
}
