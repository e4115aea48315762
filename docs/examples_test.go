package docs_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

var (
	consoleBlock = regexp.MustCompile("(?ms)^```console\n(.*?)^```")
	example      = regexp.MustCompile(`(?m)^\$ (.*)\n((?:(?:[^$\n].*)?\n)*)`)
	localLink    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
)

func pages(t *testing.T) []string {
	manual, _ := filepath.Glob("*.md")
	top, _ := filepath.Glob("../*.md")
	if len(manual) == 0 || len(top) == 0 {
		t.Fatal("found no pages")
	}
	return append(manual, top...)
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// TestExamples runs each page's console blocks in order, in a system shell, on a copy of the sandbox's tree.
// Stdout and stderr count together, and "..." stands for anything.
func TestExamples(t *testing.T) {
	t.Parallel()
	exampleTree := shelltest.At(t, zktest.DeadAddr(t)).Must("--sandbox", "export", "/app")
	for _, page := range pages(t) {
		blocks := consoleBlock.FindAllStringSubmatch(read(t, page), -1)
		if len(blocks) == 0 {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			sh := shelltest.New(t)
			if result := sh.Pipe(exampleTree, "import", "/app", "--file", "-"); result.Status != 0 {
				t.Fatal(result.Stderr)
			}
			for _, block := range blocks {
				for _, parts := range example.FindAllStringSubmatch(block[1], -1) {
					runExample(t, sh, parts[1], parts[2])
				}
			}
		})
	}
}

func runExample(t *testing.T, sh *shelltest.Shell, line, want string) {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
	cmd.Dir, cmd.Env = sh.Home, sh.Env
	got, err := cmd.CombinedOutput()
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(want), `\.\.\.`, "(?s:.*)") + "$"
	if !regexp.MustCompile(pattern).Match(got) {
		t.Errorf("$ %s (%v)\n%swant:\n%s", line, err, got, want)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	notInAnchors := regexp.MustCompile(`[^a-z0-9#\n-]`)
	headingsOf := map[string]string{}
	for _, page := range pages(t) {
		for _, link := range localLink.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if headingsOf[target] == "" {
				headingsOf[target] = notInAnchors.ReplaceAllString(strings.ReplaceAll(strings.ToLower(read(t, target)), " ", "-"), "")
			}
			if link[2] != "" && !strings.Contains(headingsOf[target], "#-"+link[2]+"\n") {
				t.Errorf("%s links to the missing heading %s#%s", page, target, link[2])
			}
		}
	}
}
