package doctor_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

func TestAHealthyTreeHasNoFinding(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Must("create", "-p", "/app/config", "on")
	for _, one := range examine(t, sh, "doctor").records {
		if one.Code != "" {
			t.Errorf("found %+v", one)
		}
	}
	if result := sh.Run("doctor", "/typo"); result.Status != 1 || result.Stdout != "" || !strings.Contains(result.Stderr, "/typo") {
		t.Errorf("a missing path gave %+v", result)
	}
}

func TestNoServer(t *testing.T) {
	t.Parallel()
	result := shelltest.At(t, zktest.DeadAddr(t)).Run("--connect-timeout", "200ms", "doctor")
	if result.Status != 69 || result.Stdout != "" {
		t.Errorf("got %+v", result)
	}
}

func TestTheBufferIsTypedAsAnySize(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Must("create", "/value", strings.Repeat("x", 2000))
	for _, size := range []string{"1536", "1.5k", "1.5KiB", "0x600"} {
		if found := examine(t, sh, "doctor", "--max-buffer", size).want("large-value", "critical /value"); *found.Limit != 1536 {
			t.Errorf("%s is %d bytes", size, *found.Limit)
		}
	}
	examine(t, sh, "doctor", "--max-buffer", "4M").want("large-value")
	for _, size := range []string{"0", "0.5", "-1", "4X", "2048M", ""} {
		if result := sh.Run("doctor", "--max-buffer", size); result.Status != 1 || !strings.Contains(result.Stderr, "--max-buffer must be a size") {
			t.Errorf("%q gave %+v", size, result)
		}
	}
}

func TestSizesAreWarningsFrom80PercentAndTheWorstComesFirst(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	const replyBytes = 88
	for path, reply := range map[string]int{"/below": 799, "/near": 800, "/at it": 1000, "/past": 1001} {
		sh.Must("create", path, strings.Repeat("x", reply-replyBytes))
	}
	sh.Must("create", "/wide")
	makeChildren(t, zktest.Client(t, zktest.Server(t)), sh.Root+"/wide", 0, 100, 16, 0)

	r := examine(t, sh, "doctor", "--max-buffer", "1000")
	r.want("large-value", "critical /past", "warning /at it", "warning /near")
	wide := r.want("wide-parent", "critical /wide")
	if wide != r.records[0] || wide.Figure != 100*20+replyBytes || *wide.Limit != 1000 {
		t.Errorf("got %+v", r.records)
	}
	sh.Pipe(wide.Next)
	examine(t, sh, "doctor", "--max-buffer", "1000", "--skip", "large-value").want("large-value")

	many := examine(t, sh, "doctor", "--max-buffer", "900").want("large-value", "critical /past")
	if many.Count != 4 || !strings.Contains(many.Message, "2 of them critical. The next are /at it and /near") {
		t.Errorf("four findings became %+v", many)
	}

	sh.Must("export", "/", "--file", "tree.jsonl")
	r = examine(t, sh, "--open", "tree.jsonl", "doctor", "--max-buffer", "1000")
	r.want("wide-parent", "critical /wide")
	r.wantUnchecked("large-session", "export")
}

func TestALargeSession(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	client := zktest.Client(t, zktest.Server(t))
	makeChildren(t, client, sh.Root, 0, 10, 1000, zk.FlagEphemeral)
	r := examine(t, sh, "doctor", "--max-buffer", "12000")
	if found := r.want("large-session", "warning"); found.Session != fmt.Sprintf("%#x", client.SessionID()) {
		t.Errorf("got %+v", found)
	}
	r.wantUnchecked("large-session", "may own more")
	r.want("orphan-ephemeral")
	r.wantUnchecked("orphan-ephemeral", "")
}

func TestWhatCannotBeReadIsNotCalledHealthy(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	sh.Must("create", "/secret", "x", "world:anyone:cdwa")
	examine(t, sh, "doctor").wantUnchecked("large-value", "Could not read 1 node")
}

func TestQuotas(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	for path, limit := range map[string]string{"/roomy": "6", "/near": "5", "/past": "3"} {
		sh.Must("create", "-p", path+"/a/b/c")
		sh.Must("setquota", "-n", limit, path)
	}
	examine(t, sh, "doctor").want("quota", "critical /past", "warning /near")
	examine(t, sh, "doctor", "/near/a").want("quota", "warning /near")
}

func TestEmptyLockParents(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	client := zktest.Client(t, zktest.Server(t))
	for path, count := range map[string]int{"/app/locks/a": 600, "/app/locks/b": 600, "/blocks": 1200, "/orders": 1000} {
		sh.Must("create", "-p", path)
		makeChildren(t, client, sh.Root+path, 0, count, 4, 0)
	}
	examine(t, sh, "doctor").want("empty-lock-parents", "warning /app/locks")

	var used []any
	for i := range 1000 {
		path := fmt.Sprintf("%s/orders/%04d/contender", sh.Root, i)
		used = append(used, &zk.CreateRequest{Path: path, Acl: zk.WorldACL(zk.PermAll)}, &zk.DeleteRequest{Path: path, Version: -1})
	}
	_, err := client.Multi(used...)
	must(t, err)
	examine(t, sh, "doctor").want("empty-lock-parents", "warning /app/locks", "warning /orders")
}

func TestAStuckLock(t *testing.T) {
	t.Parallel()
	sh := shelltest.New(t)
	must(t, zk.NewLock(zktest.Client(t, zktest.Server(t)), sh.Root+"/deploy", zk.WorldACL(zk.PermAll)).Lock())
	examine(t, sh, "doctor").want("stuck-lock")

	forgetful := zktest.Client(t, zktest.Server(t))
	_, err := forgetful.CreateProtectedEphemeralSequential(sh.Root+"/deploy/lock-", nil, zk.WorldACL(zk.PermAll))
	must(t, err)
	found := examine(t, sh, "doctor").want("stuck-lock", "warning /deploy")
	if found.Session != fmt.Sprintf("%#x", forgetful.SessionID()) {
		t.Errorf("got %+v", found)
	}
}
