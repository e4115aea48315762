package commands_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"zksh/internal/sandbox"
	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

// onFiles returns a shell without a server, whose home holds a copy of each data directory in the fixtures.
func onFiles(t *testing.T) *shelltest.Shell {
	zksh := shelltest.At(t, zktest.DeadAddr(t))
	if err := os.CopyFS(zksh.Home, os.DirFS("../internal/datadir/testdata")); err != nil {
		t.Fatal(err)
	}
	return zksh
}

type fileCase struct {
	line           string
	status         int
	stdout, stderr string // patterns
}

func (c fileCase) check(t *testing.T, zksh *shelltest.Shell) {
	t.Helper()
	result := zksh.Run(strings.Fields(c.line)...)
	if result.Status != c.status || !regexp.MustCompile(c.stdout).MatchString(result.Stdout) || !regexp.MustCompile(c.stderr).MatchString(result.Stderr) {
		t.Errorf("%s: %+v", c.line, result)
	}
}

func TestReadingDataFiles(t *testing.T) {
	t.Parallel()
	zksh := onFiles(t)
	for _, c := range []fileCase{
		{"--open story get /app/config", 0, `^{"pool":0,`, `^$`},
		{"--open story --at 0xD^ get /app/config", 0, `"pool":16`, `^$`},
		{"--open story --at 14s get /app/config", 0, `"pool":8`, ""},
		{"--open story --at 12:07:12 get /app/config", 0, `"pool":16`, ""},
		{"--open story --at 0x99 ls /", 1, `^$`, `they end at 0x19.\nNearest: 0x19 `},
		{"--open story --at yesterday ls /", 1, `^$`, `not a moment`},
		{"--at 0x1 ls /", 1, `^$`, `--at needs --open`},
		{"--open story-3.4 ls /app", 0, `^\[b, config\]`, `Not checked: the files have no digest`},
		{"--open story-3.9/version-2/snapshot.b.snappy ls /app", 0, `^\[a, b, config\]`, `No transaction log is open`},
		{"--open fuzzy/version-2/snapshot.8a.gz ls /", 1, `^$`, `at fuzzy`},
		{"--open fuzzy/version-2/snapshot.8a.gz --at fuzzy ls /", 0, `zookeeper`, `may mix`},
		{"--open rejoined ls /", 0, `^\[after, missed-0, missed-1, missed-2, sure, zookeeper\]`, `may be uncommitted`},
		{"--open story set /app/config x", 1, `^$`, `needs a live server.*\n.*cp PATH --to SERVER`},

		{"--open story --at 0x17 ls -l /app", 0, `(?s)\nttl\t.*\tlease\ncontainer\t.*\tlocks\n`, ""},
		{"--open story --at 0x17 stat /app/lease", 0, `ephemeralOwner = 0x0\n(.*\n)*kind = ttl 1h0m0s\n$`, ""},
		{"--open story --at 0x17 stat --json /app/locks", 0, `"numChildren":0},"kind":"container"}`, ""},
		{"--open story --at 0x17 find / --container", 0, `^/app/locks\n$`, ""},
		{"--open story find / --ttl -l", 0, `\tttl\t/app/lease\n$`, ""},
		{"--open story find / --ttl --json", 0, `"kind":"ttl","ttlMs":3600000}`, ""},
		{"--open story find /app --since 0xd --until 0xf", 0, `^/app/b\n$`, ""},
		{"--open story find /app --since 0x3^ --until 0x5^ --created", 0, `^/app/config\n$`, ""},
		{"--open story --at 0x9 find / --ephemeral", 0, `^/app/worker\n$`, ""},
		{"--open story --at 0x9 find /app --newer 2s", 0, `^/app/worker\n$`, ""},
		{"--open story --at 0x9 locks /app/worker", 0, `0x1000038e36b0001`, ""},
		{"--open story --at 0x9 grep host /", 0, `^/app/worker:`, ""},
		{"--open story --at 0x9 getAllChildrenNumber /app", 0, `^4\n$`, ""},
		{"--open story du /app", 0, `/app\n`, ""},
		{"--open story getAcl /app/config", 0, `'digest,'ops:w4PIv8`, ""},
		{"--open story listquota /app", 0, "", `does not exist`},
		{"--open story --at 0x9 sessions", 0, `\n0x1000038e36b0001\t1\t30s\t1\t/app/worker\t\n$`, ""},
		{"--open story session 0x1000038e36b0001", 0, `(?s)started\t0x7 .*ended\t0xa .*closed by its client.*/app/worker\n$`, ""},
		{"--open story --at 0x9 session --json /app/worker", 0, `"ephemerals":\["/app/worker"\],"path":"/app/worker","open":true`, ""},
		{"--open story session 0x5", 1, `^$`, `no trace`},

		{"--open story --at 0x17 tree /app", 0, `lease \(ttl 1h0m0s\)\n.*locks \(container\)`, ""},
		{"--open story export /app", 0, `"path":"/app/lease"`, `1 container or TTL node becomes persistent in the copy: /app/lease`},
		{"--open story --at 0xe diff /app --at 0xc", 1, `^--- /app at 0xc\n\+\+\+ /app\n- /app/a\n~ /app/config \(value\)\n +-pool: 16\n +\+pool: 0\n$`, ""},
		{"--open story diff /app/a --at 0xc", 1, `\n- /app/a\n$`, `^$`},
		{"--open story diff /app/b --at 0x1", 1, `\n\+ /app/b\n$`, `^$`},
		{"--open story diff /absent --at 0x1", 1, `^$`, `does not exist`},
		{"--open story diff /app/config --at 0xd", 0, `^$`, `^$`},

		{"--open story at --json", 0, `^{"zxid":"0x19",.*"checked":true,"covers":\[{"from":{"zxid":"0x0"},"to":{"zxid":"0x19"`, ""},
		{"--open story verify", 0, `digests\tmatch`, `^$`},
		{"--open rejoined verify", 1, `log.100000001: transaction 0x100000004 was never committed.*\n.*snapshot.200000004: hole`, `2 problems`},

		{"--open story log --since 0x3 --until 0x4", 0, `^0x4 2026-12-26T12:07:11.631Z 0x1000038e36b0000 set /app/config version=1 data=".*"\n$`, `^$`},
		{"--open story log -p --since 0xd^ /app/config", 0, `\n    -pool: 16\n    \+pool: 0\n$`, ""},
		{"--open story log -p /app/a", 0, `\n    \+"1"\n(?s).*\n    -"1"\n$`, `^$`},
		{"--open story log -p --json --since 0xf^ /app/b", 0, `"op":"set","path":"/app/b","version":1,"data":null,"old":"/wA=","encoding":"base64"}\n$`, ""},
		{"--open story log --json --session 0x1000038e36b0001", 0, `^.*"kind":"ephemeral"}\n.*"op":"delete","path":"/app/worker","cause":"session-end"}\n$`, ""},
		{"--open story log --json --since 0x18", 0, `^.*"session":"0x0","op":"delete","path":"/app/locks","cause":"server"}\n$`, ""},
		{"--open story --open story/audit.log log --json /app/a", 0, `cdrwa"}\n.*"client":"127.0.0.1","user":"ops,127.0.0.1"}\n$`, ""},
		{"--open story log /app", 0, `^0x2 .*\n$`, ""},
		{"--open story log --json --by path", 0, `^{"path":"/app/config","writes":4,"bytes":73}\n`, ""},
		{"--open story log --by session --until 0xb", 0, `^6\t52\t0x1000038e36b0000\n2\t6\t0x1000038e36b0001\n$`, ""},
		{"--open story/version-2/log.c log -p --since 0x2 /app/a", 0, `lack the old value`, `begin only at 0xc`},
		{"--open story/version-2/snapshot.b.gz log", 1, `^$`, `dataLogDir`},
		{"--open rejoined log", 1, `/sure.*\n.*/sure.*\n.*/after.*\n$`, `hole`},
		{"--open rejoined log --since 0x200000004", 0, `^.*/after.*\n$`, `^The last transactions .* may be uncommitted.*\n$`},
		{"--open rejoined log --until 0x100000003", 0, `/sure`, `^$`},

		{"--open story log -R --since 12:05 --until 12:10 /app/config", 0, `\n0xd .* set /app/config`, `^From 2026-12-26 12:05:00 UTC to 2026-12-26 12:10:00 UTC.\nThe logs end at 0x19 `},
		{"--open story --at 12:08 get /app/config", 0, `"pool":0`, `^At 2026-12-26 12:08:00 UTC the last transaction was 0x19 `},
		{"--open story --at 12:30 get /app/config", 1, `^$`, `they end earlier`},
		{"--open story log --since 12:08", 1, `^$`, `do not reach that range.* end at 0x19 `},
		{"--open story log --since 0x9 --until 0x4", 1, `^$`, `--until 0x4 comes before --since 0x9`},
		{"--open story log --since x --until y", 1, `^$`, `--since: "x"`},
		{"--open story log --since 0xe /app/*", 0, `^0xf .* set /app/b .*\n.*/app/locks .*\n.*/app/lease .*\n.*delete /app/locks .*\n$`, `^$`},
		{"--open story log -R --glob /*/lo*", 0, `(?s)^0x13 .*/app/locks/x.*\n0x19 [^\n]*\n$`, `^$`},
		{"--open story log /app/confg", 1, `^$`, `no trace of /app/confg`},
		{"--open story log --since 0x10 /app/config", 0, `^$`, `^$`},
		{"--open rejoined session 0x5", 1, `^$`, `(?s)hole.*no trace`},
		{"--open story --open README.md log /app", 0, `^0x2 `, `README.md is taken for an audit log, but no line`},
		{"--open story sessions --json --since 0x8 --until 0xa", 0, `^{"session":"0x1000038e36b0000",.*"end":"closed","writes":1,"refused":0}\n{"session":"0x1000038e36b0001",.*"started":"2026-.*\n$`, `^$`},
		{"--open story sessions --since 0x1", 0, `^0x1000038e36b0000\t.*\tclosed\t6\t1\t\n.*\n.*\t-\topen\t7\t0\t\n`, `^$`},
		{"--open story/version-2/log.c sessions --since 0x1", 0, `\topen\t`, `begin only at 0xc`},
		{"--open rejoined sessions --json --since 0x100000001", 1, `"ended":null`, `hole`},
		{"--open story find /app/config --since 12:05 --until 12:10", 0, `^/app/config\n$`, `^From 2026-12-26 12:05:00 UTC to 2026-12-26 12:10`},
		{"--open rejoined session 0x300003906d50000", 1, `writes\tat least 2\n`, `hole`},
		{"verify story", 1, `^$`, `too many words.*"open DIR".*--open DIR`},
		{"--open story verify --max-buffer 4M", 0, `starts\tyes`, `^$`},
		{"--open story verify --json", 0, `^{"sound":true,"starts":true,`, `^$`},
		{"--open story/version-2/log.c verify --json", 1, `"starts":false,.*there is no tree.*"repair":`, `"A server would not start from these files with every node.`},
		{"--open story-3.4/version-2/log.1 verify", 0, `starts\tyes.*snapshot.trust.empty`, ""},

		{"--open story --at 0x9 snapshot rewound", 0, `^$`, `Wrote rewound/version-2/snapshot.9: 9 nodes and 2 sessions`},
		{"--open rewound get /app/worker", 0, `^host-7`, ""},
		{"--open story snapshot rewound", 1, `^$`, `not empty`},
	} {
		c.check(t, zksh)
	}

	result := zksh.Pipe("open story\nat 2026-12-26 12:07:11\nget /app/config\nat 0x99\nget /app/config\n")
	if result.Status != 1 || result.Stdout != `{"pool":8,"mode":"safe"}`+"\n" {
		t.Errorf("a refused at must stop the lines that rely on it: %+v", result)
	}
}

func TestDamagedDataFiles(t *testing.T) {
	t.Parallel()
	zksh := onFiles(t)
	log := filepath.Join(zksh.Home, "story/version-2/log.c")
	data, err := os.ReadFile(log)
	if err == nil {
		err = os.WriteFile(log, []byte(strings.Replace(string(data), `"pool":0`, `"pool":1`, 1)), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	const named = `log.c, offset \d+: a record has a wrong checksum, after zxid 0xc`
	for _, c := range []fileCase{
		{"--open story get /app/config", 1, `"pool":16`, named + `(?s).*Showing 0xc `},
		{"--open story --at 0x4 get /app/config", 0, `"pool":16`, named},
		{"--open story --at 0xe get /app/config", 1, `^$`, `Nearest: 0xc `},
		{"--open story log", 1, `(?s)\n0xa .*\n0xe `, named},
		{"--open story verify", 1, named + `(?s).*\nRepair: .*--at 0xc snapshot DIR`, `^The files have 1 problem, and a server would not start from them with every node.\n$`},
		{"--open story --at 0xe get /app/config", 1, `^$`, `\nThe files cannot give 0xe exactly: .*` + named + `.\n.*--unchecked`},
		{"--open story --unchecked ls /app", 0, `^\[b, config, lease\]`, named + `(?s).*\nUnchecked: `},
		{"--open story --unchecked at --json", 0, `^{"zxid":"0x19",.*"checked":false,.*"unchecked":true}\n$`, "Unchecked"},
		{"--open story --unchecked log --json /app/a", 0, `"op":"delete".*"unchecked":true}\n$`, "Unchecked"},
		{"--open story --unchecked verify", 1, `starts\tno`, ""},
		{"--open story --unchecked snapshot salvaged", 0, `^$`, `(?s)Unchecked.*snapshot.19`},
		{"--open story doctor", 1, "", "verify"},
		{"--unchecked ls /", 1, `^$`, `needs --open`},
		{"--open story snapshot lossy", 1, `^$`, `Nothing was written.*\n.*--at 0xc`},
	} {
		c.check(t, zksh)
	}
	for _, line := range []string{"get /app/config", "stat /app", "ls /app", "find /app", "sessions", "sessions --since 0x1", "log --by path", "verify", "doctor", "snapshot marked"} {
		records := zksh.Run(strings.Fields("--open story --unchecked --json " + line)...).Stdout
		// A record of doctor may have that key for a check that was not made.
		if records == "" || strings.Count(records, `"unchecked":`) != strings.Count(records, "\n") {
			t.Errorf("%s does not mark each result once: %s", line, records)
		}
	}
	if advice := zksh.Pipe("open story\nsnapshot lossy\n").Stderr; !strings.Contains(advice, `"at 0xc" and then "snapshot DIR"`) {
		t.Errorf("inside the shell there is no --at, but got %s", advice)
	}
}

func TestFollowingAndRestoringFromARunningServer(t *testing.T) {
	t.Parallel()
	member := zktest.Start(t, sandbox.Options{Config: []string{"snapCount=4"}}).Members()[0]
	zksh, files := shelltest.At(t, member.Addr()), []string{"--open", member.DataDir()}
	zksh.Pipe("create /app\ncreate /app/queue\ncreate -s /app/queue/n- one\ncreate -s /app/queue/n- two\ndelete /app/queue/n-0000000001")
	follower := zksh.Start(append(files, "log", "-W", "-R", "/app")...)
	follower.WaitFor("delete /app/queue/n-0000000001")
	zksh.Must("deleteall", "/app")
	follower.WaitFor("delete /app\n")

	first := regexp.MustCompile(`(?m)^(\w+) .* delete /app/queue/n-0000000000`).FindStringSubmatch(follower.Stdout())
	files = append(files, "--at", first[1]+"^")
	zksh.Must(append(files, "cp", "-R", "/app", "--to", member.Addr())...)
	zksh.Must(append(files, "diff", "/app", "--to", member.Addr())...)
	fileCase{"create -s /app/queue/n-", 0, "", "n-0000000002"}.check(t, zksh)
	follower.WaitFor("create /app/queue/n-0000000002")
	story, _ := filepath.Abs("../internal/datadir/testdata/story") // fails only without a working directory
	if result := zksh.Run("--open", story, "--at", "0x17", "cp", "-R", "--no-acl", "/app", "/story", "--to", member.Addr()); result.Status != 0 ||
		!strings.Contains(result.Stderr, "2 containers or TTL nodes become persistent in the copy: /app/lease, /app/locks\n") {
		t.Errorf("%+v", result)
	}
	if follower.Stderr() != "" {
		t.Error(follower.Stderr())
	}
}
