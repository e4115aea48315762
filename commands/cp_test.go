package commands_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

func TestACopyKnowsItsEnsembleUnderAnotherAddress(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Pipe("create -p /app/new/key value\ncreate /app/other")
	forwarded := zktest.NewProxy(t, zktest.Server(t)).Addr()
	for _, words := range [][]string{
		{"/app/new", "/app", "--to", forwarded + sh.Root},
		{"/app/new", "/", "--to", forwarded + sh.Root + "/app"},
		{sh.Root + "/app/new", "/app", "--from", forwarded},
	} {
		result := sh.Run(append([]string{"cp", "-R", "--overwrite", "--prune"}, words...)...)
		if result.Status != 1 || !strings.Contains(result.Stderr, "would delete SOURCE") {
			t.Errorf("cp %q gave %+v", words, result)
		}
	}
}

func TestACopyToAnotherEnsembleMayGoUpwards(t *testing.T) {
	t.Parallel()
	other := shelltest.At(t, zktest.Server(t))
	root := zktest.Root(t)
	other.Must("create", "-p", root+"/new/old")
	// The sandbox has the same paths. Within one ensemble no --allow would let this prune pass.
	script := "create -p " + root + "/new/key\ncp -R " + root + "/new " + root + " --to " + other.Server + " --overwrite --prune --allow wrong-root"
	if result := other.Pipe(script, "--sandbox", "--script", "-"); result.Status != 0 || other.Must("ls", root) != "[key]\n" {
		t.Errorf("cp gave %+v", result)
	}
}

func TestACopyFromDamagedFilesNeedsItsMoment(t *testing.T) {
	t.Parallel()
	files, live := onFiles(t), shelltest.New(t)
	log := filepath.Join(files.Home, "story/version-2/log.c")
	data, err := os.ReadFile(log)
	if err == nil {
		err = os.WriteFile(log, []byte(strings.Replace(string(data), `"pool":0`, `"pool":1`, 1)), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	live.Must("create", "-p", "/app/config", "newer")
	restore := []string{"cp", "/app/config", "--to", live.Server, "--overwrite"}
	refused := files.Run(append([]string{"--open", "story"}, restore...)...)
	if refused.Status != 1 || !strings.Contains(refused.Stderr, "name it: --at 0xc") || live.Must("get", "/app/config") != "newer\n" {
		t.Errorf("without --at it gave %+v", refused)
	}
	files.Must(append([]string{"--open", "story", "--at", "0xc"}, restore...)...)
	if got := live.Must("get", "/app/config"); !strings.Contains(got, `"pool":16`) {
		t.Errorf("with --at it left %s", got)
	}
}
