package commands_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-zookeeper/zk"

	"zksh/commands"
	"zksh/internal/command"
	"zksh/internal/sandbox"
	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

var undoSeeds = flag.Int("undo-seeds", 3, "how many scripts of random commands to undo")

func writeFile(t *testing.T, sh *shelltest.Shell, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(sh.Home, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func valuesAndACLs(sh *shelltest.Shell) string { return sh.Must("export", "--no-counters", "/") }

func TestEveryWritingCommandIsJournalled(t *testing.T) {
	t.Parallel()
	for _, c := range commands.Table().All() {
		writes := c.Writes || slices.ContainsFunc(c.Flags, func(f command.Flag) bool { return f.Writes })
		if !writes || c.Name == "undo" {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			sh := shelltest.New(t)
			sh.Env = append(sh.Env, "EDITOR=cp writes")
			sh.Pipe("create -p /a/leaf\ncreate /limited\nsetquota -n 5 /limited\ncreate -p -s /held/_c_0-lock-")
			writeFile(t, sh, "writes", "set /a 2\n")
			writeFile(t, sh, "dump", sh.Must("export", "/a"))
			state := func() string {
				return valuesAndACLs(sh) + sh.Run("listquota", "/a").Stdout + sh.Run("listquota", "/limited").Stdout
			}
			before := state()
			wrote := sh.Pipe(strings.ReplaceAll(tryingToWrite[c.Name], "$HERE", sh.Server), "--journal")
			switch {
			case c.Name == "reconfig": // a standalone server refuses it
				wantOutcome(t, wrote, 1)
				if c.Irreversible == "" {
					t.Error("it is not declared irreversible")
				}
			case c.Name == "lock": // its node goes with the session
				wantOutcome(t, sh.Run("undo"), 1, "Nothing to undo")
			case c.Name == "revert": // its script ends where it began
				sh.Must("undo")
				wantOutcome(t, sh.Run("get", "/a"), 0, "2")
			case c.Irreversible != "":
				wantOutcome(t, sh.Run("undo"), 1, c.Irreversible)
			case state() == before:
				t.Errorf("its script wrote nothing: %+v", wrote)
			default:
				if undone := sh.Run("undo"); undone.Status != 0 || state() != before {
					t.Errorf("undo gave %+v and left\n%s\nin the place of\n%s", undone, state(), before)
				}
			}
		})
	}
}

func randomCommand(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	path := func() string { return pick("/a", "/b", "/c") + pick("", "/x", "/y", "/x/z") }
	value := func() string { return pick("''", "one", "two", `$'\xff'`, fmt.Sprint(random.Int())) }
	list := func() string {
		return pick("world:anyone:cdrwa", "world:anyone:ra", "world:anyone:dra", "auth::cdrwa", "auth::cdrwa,world:anyone:r")
	}
	small := func() string {
		return pick("set "+path()+" "+value(), "create "+path(), "create -s "+path()+"/n- "+value(), "create "+path()+" "+value()+" "+list(), "delete "+path())
	}
	return pick(small(), small(), small(), "create -p "+path()+" "+value(), "txn\n"+small()+"\n"+small()+"\ncommit",
		"deleteall "+path(), "setAcl "+pick("", "-R ")+path()+" "+list(),
		"cp -R "+pick("", "--overwrite ", "--overwrite --prune ", "--overwrite --exact ")+path()+" "+path(), "mv "+pick("", "--overwrite ")+path()+" "+path(),
		"import --yes --overwrite --prune --file dump "+path())
}

func TestRandomCommandsAreAllUndone(t *testing.T) {
	t.Parallel()
	const commandCount = 60
	for seed := range uint64(*undoSeeds) {
		sh := shelltest.New(t)
		sh.Env = append(sh.Env, "ZKSH_AUTH=digest:operator:secret")
		random := rand.New(rand.NewPCG(seed, 0))
		script := func(count int) (text string) {
			for range count {
				text += randomCommand(random) + "\n"
			}
			return text
		}
		sh.Pipe("create -p /a/x/z 1\ncreate -s /a/n-\ndelete /a/n-0000000001\nexport /a --file dump\n" + script(15))
		before, commands := valuesAndACLs(sh), script(commandCount)
		sh.Pipe(commands, "--journal")
		entries := strings.Count(sh.Must("undo", "--list"), "\n")
		undone := sh.Pipe(strings.Repeat("undo\n", entries), "--script", "-")
		if after := valuesAndACLs(sh); entries < commandCount/5 || undone.Status != 0 || after != before {
			t.Fatalf("seed %d: %d entries for\n%s\nundo gave %+v and left\n%s\nin the place of\n%s", seed, entries, commands, undone, after, before)
		}
		wantOutcome(t, sh.Run("undo"), 1, "Nothing to undo")
	}
}

// killAtEachWrite runs a command again and again, killed just before each of its writes and just after it,
// until it finishes. The shell that prepare and check get is connected as the command's is.
func killAtEachWrite(t *testing.T, sh *shelltest.Shell, words string, prepare func(*shelltest.Shell), check func(_ *shelltest.Shell, round int)) {
	var countdown atomic.Int32
	var afterTheWrite atomic.Bool
	victim := make(chan *shelltest.Process, 1)
	proxy := zktest.NewInterceptor(t, zktest.Server(t), func(opcode int32) bool {
		if !slices.Contains(writeOpcodes, opcode) || countdown.Add(-1) != 0 {
			return true
		}
		(<-victim).Signal(os.Kill)
		return afterTheWrite.Load()
	})
	through := *sh
	through.Env = append(slices.Clone(sh.Env), "ZKSH_SERVER="+proxy.Addr()+sh.Root)
	for round, finished := 0, false; !finished; round++ {
		prepare(&through)
		countdown.Store(int32(round/2 + 1))
		afterTheWrite.Store(round%2 == 1)
		running := through.Start(append([]string{"--journal"}, strings.Fields(words)...)...)
		victim <- running
		result := running.Wait()
		if finished = len(victim) > 0; finished && result.Status != 0 {
			t.Fatalf("%s failed by itself: %+v", words, result)
		}
		countdown.Store(-1)
		proxy.Expire() // after which the server has carried out all that it got
		check(&through, round)
	}
}

// undoesTo returns a check that one undo leaves that tree.
func undoesTo(t *testing.T, want, words string) func(*shelltest.Shell, int) {
	return func(sh *shelltest.Shell, round int) {
		undone := sh.Run("undo")
		if after := valuesAndACLs(sh); after != want || undone.Status != 0 && !strings.Contains(undone.Stderr, "Nothing to undo") {
			t.Fatalf("%s, round %d: undo gave %+v and left\n%s", words, round, undone, after)
		}
	}
}

func TestUndoAfterAKill(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Pipe("create -p /t/a/x 1\ncreate -s /t/a/n- 2\ncreate /t/b 3 world:anyone:ra\ncreate -p /u/b 4\ncreate /u/extra")
	before := valuesAndACLs(sh)
	for _, words := range []string{"set /t/a/x new", "create -s /t/n- job", "deleteall -b 2 /t", "cp -R --overwrite --prune /t /u"} {
		killAtEachWrite(t, sh, words, func(*shelltest.Shell) {}, undoesTo(t, before, words))
	}
}

// The parents give no right to reverse the command, so the undo needs temporary ACL entries on them.
const closedParents = "create -p /nocreate/a/x 1\ncreate /nocreate/b 2 world:anyone:ra\ncreate /nocreate/a/n-0000000001 3 world:anyone:dra\n" +
	"setAcl /nocreate/a world:anyone:dra\nsetAcl /nocreate world:anyone:dra\ncreate /nodelete '' world:anyone:cra"

func TestAKilledUndoIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Pipe(closedParents)
	before := valuesAndACLs(sh)
	for _, words := range []string{"delete /nocreate/b", "deleteall /nocreate/a", "create -p /nodelete/a/b", "setAcl -R /nocreate world:anyone:ra"} {
		write := func(sh *shelltest.Shell) { sh.Must(append([]string{"--journal"}, strings.Fields(words)...)...) }
		killAtEachWrite(t, sh, "undo", write, undoesTo(t, before, words))
	}
}

func TestTheNextUndoSparesAnACLThatWasSetOnAParentMeanwhile(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Pipe(closedParents)
	const theirs = "world:anyone:dra,ip:127.0.0.1:ca" // it looks like a temporary entry
	sh.Must("setAcl", "/nocreate", theirs)
	want := valuesAndACLs(sh)
	killAtEachWrite(t, sh, "undo", func(sh *shelltest.Shell) {
		sh.Must("setAcl", "/nocreate", "world:anyone:dra")
		sh.Must("--journal", "delete", "/nocreate/b")
	}, func(sh *shelltest.Shell, round int) {
		// Twice, since one change could be the killed write, whose outcome is unknown.
		sh.Must("setAcl", "/nocreate", theirs)
		sh.Must("setAcl", "/nocreate", theirs)
		undoesTo(t, want, "delete")(sh, round)
	})
}

func TestWhatIsSavedIsWhatARacingWriterLeft(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Must("create", "/hot", "0")
	racer := zktest.Client(t, zktest.Server(t))
	var racing sync.WaitGroup
	var replaced string
	// The racer stops as soon as it finds that somebody has written between two of its own writes.
	racing.Go(func() {
		for version := int32(0); t.Context().Err() == nil; version++ {
			if _, err := racer.Set(sh.Root+"/hot", fmt.Append(nil, version+1), version); err != nil {
				replaced = fmt.Sprintln(version)
				return
			}
		}
	})
	if result := sh.Run("--journal", "set", "/hot", "ours"); result.Status != 0 || result.Stderr != "" {
		t.Fatalf("set gave %+v", result)
	}
	racing.Wait()
	sh.Must("undo")
	if restored := sh.Must("get", "/hot"); restored != replaced {
		t.Errorf("undo brought back %q, but set had replaced %q", restored, replaced)
	}
}

func TestUndoKnowsAnotherEnsembleAtTheSameAddress(t *testing.T) {
	t.Parallel()
	ensemble := zktest.Start(t, sandbox.Options{})
	sh := shelltest.At(t, ensemble.Hosts())
	sh.Pipe("create /app\ncreate /app/config old")
	sh.Must("--journal", "set", "/app/config", "new")
	server := ensemble.Members()[0]
	server.Stop()
	if err := errors.Join(server.Wipe(), server.Start(t.Context())); err != nil {
		t.Fatal(err)
	}
	wantOutcome(t, sh.Run("undo", "--overwrite"), 1, "Nothing to undo")
	sh.Pipe("create /app\ncreate /app/config other\n" + strings.Repeat("set /app/config new\n", 50))
	wantOutcome(t, sh.Run("undo", "--overwrite", "1"), 1, "another ensemble")
}

func TestSomebodyElsesEphemeralIsNotBroughtBack(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Must("create", "/members")
	for _, path := range []string{"/members/one", "/members/two"} {
		if _, err := zktest.Client(t, zktest.Server(t)).Create(sh.Root+path, nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll)); err != nil {
			t.Fatal(err)
		}
	}
	wantOutcome(t, sh.Run("--journal", "delete", "/members/one"), 0, "/members/one belongs to another session, so undo cannot bring it back.")
	wantOutcome(t, sh.Run("undo"), 1, "it belonged to another session", "cannot be taken back")
	wantOutcome(t, sh.Run("--journal", "deleteall", "/members"), 0, "/members/two belongs to another session")
	wantOutcome(t, sh.Run("undo"), 0, "/members/two cannot be brought back", "created 1 node")
	wantOutcome(t, sh.Run("ls", "/members"), 0, "[]")
}

// A leader that is cut off for a moment holds a write without committing it, and goes on answering reads.
func TestUndoWaitsForAWriteThatIsStillUncommitted(t *testing.T) {
	t.Parallel()
	ensemble := zktest.StartPartitionable(t, sandbox.Options{Config: []string{"tickTime=2000", "syncLimit=30"}})
	leader := zktest.Leader(t, ensemble.Ensemble)
	proxy := zktest.NewProxy(t, leader.Addr())
	sh := shelltest.At(t, proxy.Addr())
	sh.Must("create", "/config", "good")
	writer, undoer := sh.Start("--journal"), sh.Start()
	for _, shell := range []*shelltest.Process{writer, undoer} {
		shell.Send("get /config")
		shell.WaitFor("good")
	}

	proposed := proposals(t, leader)
	ensemble.Isolate(leader)
	writer.Send("set /config bad")
	const opSetData, opMulti = 5, 14
	zktest.Eventually(t, "the write", func() bool { return proxy.Requests(opSetData)+proxy.Requests(opMulti) > 0 })
	zktest.Eventually(t, "the leader to take it in", func() bool { return proposals(t, leader) > proposed })
	writer.Signal(os.Kill)
	writer.Wait()
	waiting := func() int { return proxy.Requests(opMulti) }
	if !zktest.Since(t, "3.6") { // an older server holds up reads behind the write, too
		const opExists, opGetData, opSync = 3, 4, 9
		waiting = func() int { return proxy.Requests(opExists) + proxy.Requests(opGetData) + proxy.Requests(opSync) }
	}
	before := waiting()
	undoer.Send("undo\nquit")
	// An undo that does not wait ends by itself.
	zktest.Eventually(t, "the undo's own request", func() bool { return undoer.Exited() || waiting() > before })
	ensemble.Heal()
	undone := undoer.Wait()
	if value := sh.Must("get", "/config"); value != "good\n" {
		t.Errorf("undo gave %+v and left %q", undone, value)
	}
}

// proposals counts the bytes of the leader's logs that are not padding. A leader logs a write before its quorum has it.
func proposals(t *testing.T, leader *sandbox.Member) (bytesLogged int) {
	logs, _ := filepath.Glob(filepath.Join(leader.DataDir(), "version-2", "log.*"))
	for _, name := range logs {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		bytesLogged += len(bytes.TrimRight(text, "\x00"))
	}
	return bytesLogged
}
