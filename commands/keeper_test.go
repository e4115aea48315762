package commands_test

import (
	"path/filepath"
	"strings"
	"testing"

	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

func TestThroughAnImitationOfClickHouseKeeper(t *testing.T) {
	t.Parallel()
	keeper := zktest.StartKeeper(t)
	quietly := func(t *testing.T, script string, texts ...string) {
		t.Helper()
		result := shelltest.At(t, keeper.Addr()).Pipe(script)
		wantOutcome(t, result, 0, texts...)
		if strings.Contains(result.Stderr, "onnect") || strings.Contains(result.Stderr, "session") {
			t.Errorf("%q lost its connection:\n%s", script, result.Stderr)
		}
	}
	quietly(t, "create /app\ncreate /app/a one\ncreate /app/a/b two\ncreate /app/c three")

	t.Run("reads", func(t *testing.T) {
		quietly(t, "ls -R /app\ngetAllChildrenNumber /app\ngetAcl /app\ngrep two /app", "/app/a/b\n", "\n3\n", "'world,'anyone")
		quietly(t, "create -e /mine\ngetEphemerals\nsession /mine", "[/mine]", "client\t127.0.0.1:")
		quietly(t, "ensemble", "\tkeeper-24.8.4.13\t", "healthy")
		wantOutcome(t, shelltest.At(t, keeper.Addr()).Run("whoami"), 1, "Unimplemented")
	})
	t.Run("export, import, copy and move", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "app.jsonl")
		quietly(t, "export /app --file '"+file+"'\ndeleteall /app\nimport /app --file '"+file+"'\ncp -R /app /copy\nmv /copy /moved\ndiff /app /moved\nget /moved/a/b", "two\n")
		plain := shelltest.New(t)
		wantOutcome(t, plain.Pipe("import /app --file '"+file+"'\nget /app/a/b\ngetAcl /app"), 0, "two\n", "'world,'anyone")
	})
	t.Run("/keeper is the server's own, but only on Keeper", func(t *testing.T) {
		sh := shelltest.At(t, keeper.Addr())
		export := sh.Run("export", "/")
		if wantOutcome(t, export, 0, "nodes of /keeper and /zookeeper"); strings.Contains(export.Stdout, "/keeper") {
			t.Errorf("exported:\n%s", export.Stdout)
		}
		wantOutcome(t, sh.Run("cp", "/app", "/keeper/x"), 1, "belongs to the server")
		wantOutcome(t, sh.Run("deleteall", "/keeper"), 1, "Arguments are not valid")
		wantOutcome(t, sh.Pipe(export.Stdout, "import", "/", "--prune", "--dry-run"), 0, "nothing to change")
		plain := shelltest.At(t, zktest.Server(t))
		wantOutcome(t, plain.Pipe("create /keeper\ncreate /keeper/api_version 2\nexport /keeper\ndeleteall /keeper"), 0, `"/keeper/api_version"`)
	})
	t.Run("a watch", func(t *testing.T) {
		sh := shelltest.At(t, keeper.Addr())
		watching := sh.Start("watch", "-R", "/app")
		watching.WaitFor("/app")
		for _, value := range []string{"first", "second"} {
			sh.Must("set", "/app/a/b", value)
			watching.WaitFor(value)
		}
		keeper.Cut()
		sh.Must("set", "/app/a/b", "after-the-cut")
		watching.WaitFor("after-the-cut")
	})
	t.Run("a lock ends with its connection", func(t *testing.T) {
		sh := shelltest.At(t, keeper.Addr())
		holder := sh.Start()
		holder.Send("lock /locks/x")
		zktest.Eventually(t, "a holder", func() bool { return strings.Contains(sh.Run("ls", "/locks/x").Stdout, "lock-") })
		holder.WaitFor("/locks/x")
		keeper.Refuse()
		holder.WaitFor("sessions end with their connection")
		keeper.Heal()
		wantOutcome(t, sh.Run("lock", "/locks/x", "--", "true"), 0)
		if strings.Contains(holder.Stdout()+holder.Stderr(), "still held") {
			t.Errorf("the first holder was told:\n%s%s", holder.Stdout(), holder.Stderr())
		}
	})
}
