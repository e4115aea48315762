package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"time"

	"zksh/internal/await"
	"zksh/internal/command"
	"zksh/internal/lock"
	"zksh/internal/output"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

func init() {
	declare(command.Command{
		Name: "lock", Family: command.Locks, Writes: true, StopsOnError: true, Child: true,
		Summary: "take a lock, or run a program under one",
		Detail: "The lock is Curator's InterProcessMutex unless a flag says otherwise, and is re-entrant. " +
			"CMD runs while it is held, with ZKSH_LOCK_NODE and ZKSH_LOCK_TOKEN in its environment; if the lock is lost, CMD is stopped and the status is 125. " +
			"As the one command of a run and without CMD, lock holds until it is interrupted.",
		Flags: []command.Flag{
			{Long: "try", Help: "do not wait: status 124 if it is taken"},
			giveUpFlag,
			{Long: "for", Takes: command.Value{Name: "DURATION", Kind: command.Duration}, Help: "release it that long after the grant, with a warning before"},
			{Long: "read", Help: "the shared side of a read-write lock"},
			{Long: "write", Help: "the exclusive side of a read-write lock"},
			{Long: "style", Takes: command.Value{Name: "STYLE", Choices: []string{"curator", "kazoo"}}, Help: "whose node names to use"},
			{Long: "data", Takes: command.Value{Name: "TEXT"}, Help: "the node's value, instead of user, host and process id"},
			{Long: "background", Help: "join the queue and go on; the grant is announced"},
			{Long: "ignore-foreign", Help: "go ahead beside nodes of other programs that would not see ours"},
		},
		Exclusive: [][]string{{"try", "timeout"}, {"try", "background"}, {"read", "write"}},
		Args:      []command.Arg{{Value: command.Value{Name: "PATH", Kind: command.Path, MayBeMissing: true}}},
		Examples:  []string{"lock --timeout 30s /app/locks/deploy", "lock --read --for 10m /app/locks/schema", "lock --try /app/locks/backup -- date"},
		Run:       runLock,
	})
}

func runLock(ctx context.Context, call *command.Call) error {
	if err := checkLockFlags(call); err != nil {
		return err
	}
	if call.Connection().Confirm {
		if err := call.Confirm(ctx, "Lock "+call.Path(0)+"?"); err != nil {
			return err
		}
	}
	if len(call.Child) > 0 {
		return lockForProgram(ctx, call)
	}
	claim, _, err := acquire(ctx, call)
	if err != nil || claim == nil {
		return err
	}
	if err := call.Out.SummaryToStderr(lockedRecordOf(claim.Status())); err != nil {
		return err
	}
	announceWaiters(call.Host, call.Connection(), claim)
	if !call.IsOneCommand() {
		return nil
	}
	_ = await.Signal(ctx, claim.Ended()) // a signal comes first, also if both have happened
	return cmp.Or(context.Cause(ctx), claim.Status().Err)
}

func checkLockFlags(call *command.Call) error {
	background, program := call.Has("background"), len(call.Child) > 0
	switch {
	case background && program:
		return call.Usagef("--background cannot be combined with a program to run")
	case background && call.IsOneCommand():
		return call.Usagef("--background needs the prompt or a script, since the lock ends with zksh")
	case call.Has("for") && program:
		return call.Usagef("--for cannot be combined with a program, which would go on without the lock; run it under timeout(1)")
	case call.Has("for") && call.Duration("for") <= 0:
		return call.Usagef("--for must be more than 0")
	}
	return nil
}

func lockForProgram(ctx context.Context, call *command.Call) error {
	// Look for the program first, so that a typo fails before any wait.
	program, err := findProgram(call.Child)
	if err != nil {
		return err
	}
	claim, waited, err := acquire(ctx, call)
	if err != nil {
		return err
	}
	if waited {
		call.Out.InfoToStderr(output.Good, "Locked "+call.Path(0)) // on stderr even as JSON: stdout is the program's
	}
	return runLocked(ctx, call, claim, program)
}

func lockRequest(call *command.Call) lock.Request {
	request := lock.Request{
		Form: lock.Form{Recipe: lock.CuratorMutex, Kind: lock.Mutex},
		Path: call.Path(0), Data: []byte(call.Text("data")), ACL: call.Connection().DefaultACL,
		IgnoreForeign: call.Has("ignore-foreign"), For: call.Duration("for"),
	}
	if !call.Has("data") {
		request.Data = []byte(contenderName())
	}
	switch {
	case call.Has("read"):
		request.Form = lock.Form{Recipe: lock.CuratorReadWrite, Kind: lock.Read}
	case call.Has("write") && call.Text("style") != "kazoo": // kazoo's Lock and WriteLock use the same node name
		request.Form = lock.Form{Recipe: lock.CuratorReadWrite, Kind: lock.Write}
	}
	if call.Text("style") == "kazoo" {
		request.Recipe = lock.Kazoo
	}
	return request
}

// contenderName tells other contenders which process holds the lock.
func contenderName() string {
	name := strconv.Itoa(os.Getuid())
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	host, _ := os.Hostname()
	return fmt.Sprintf("%s@%s pid %d", name, cmp.Or(host, "?"), os.Getpid())
}

// acquire returns a held claim, or none if the wait goes on in the background.
func acquire(ctx context.Context, call *command.Call) (_ *lock.Claim, waited bool, _ error) {
	try := call.Has("try") || call.Has("timeout") && call.Duration("timeout") == 0
	bounded := ctx
	if !try {
		var cancel context.CancelFunc
		bounded, cancel = call.Within(ctx, "the lock "+call.Path(0))
		defer cancel()
	}
	claim, err := call.Locks().Enqueue(bounded, lockRequest(call))
	if err != nil {
		return nil, false, err
	}
	status := claim.Status()
	if status.Made != "" && status.Count == 1 {
		reportNewPath(ctx, call, status)
	}
	wait := newLockWait(call, claim)
	switch {
	case status.State == lock.Held:
		return claim, false, nil
	case try:
		busy := &command.Failure{Name: "Busy", Status: command.StatusTimeout, Path: status.Path, Message: "Lock " + status.Path + " is not free"}
		position := wait.readPosition(ctx)
		if position.blocker != "" {
			busy.Message += ": " + position.blocker
		}
		return nil, false, wait.giveUp(ctx, call, position, busy)
	case call.Has("background"):
		call.Out.ToStderr(wait.notice(wait.readPosition(ctx)))
		wait.inBackground(call)
		return nil, true, nil
	}
	err = wait.inForeground(bounded, call)
	if err == nil {
		return claim, true, nil
	}
	timedOut := bounded.Err() != nil && ctx.Err() == nil
	if timedOut && call.Session().Status().Link != nil {
		return nil, false, wait.giveUp(ctx, call, wait.readPosition(ctx), command.Explain(err))
	}
	leaveQueue(call.Out.ToStderr, claim)
	return nil, false, withoutAnnouncedLoss(call, err)
}

// reportNewPath names a near path, since a lock with a typo in its path protects nothing.
// The path of a job is new on most runs, because the server removes it when it is empty. So only a terminal is always told.
func reportNewPath(ctx context.Context, call *command.Call, status lock.Status) {
	watched := call.Out.Stderr.Terminal
	if !watched && len(call.Child) > 0 {
		return
	}
	notice := output.Notice{Kind: "lock-new-path", Style: output.Faint, Message: status.Path + " is a new path, so nobody else was using this lock."}
	near := nearSibling(ctx, call, status.Made, status.MadeBeside)
	if near != "" {
		notice.Style = output.Caution
		notice.Message += " Did you mean " + zpath.Rebase(status.Path, status.Made, near) + "?"
	}
	if watched || near != "" {
		call.Out.ToStderr(notice)
	}
}

// nearSibling returns "" also if the siblings are very many, or cannot be read.
func nearSibling(ctx context.Context, call *command.Call, path string, siblings int) string {
	const mostSiblings = 10_000
	if siblings == 0 || siblings > mostSiblings {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, positionTimeout)
	defer cancel()
	parent, typed := zpath.Parent(path), zpath.Base(path)
	node, _ := call.Session().Read(ctx, znode.ReadNames, parent)
	others := slices.DeleteFunc(node.Children, func(name string) bool { return name == typed })
	if near := command.Nearest(typed, others); near != "" {
		return zpath.Child(parent, near)
	}
	return ""
}

// withoutAnnouncedLoss drops the message of a loss at the prompt, where it was already announced.
func withoutAnnouncedLoss(call *command.Call, err error) error {
	if errors.Is(err, lock.LockLost) && call.AtPrompt() {
		return command.Exit(command.StatusLockLost)
	}
	return err
}

// leaveQueue releases a claim whose wait has failed.
func leaveQueue(report func(output.Record), claim *lock.Claim) {
	if _, err := claim.Release(); err != nil && !errors.Is(err, lock.LockLost) {
		report(releaseWarning(claim.Status().Path, err))
	}
}

func releaseWarning(path string, err error) output.Notice {
	message := fmt.Sprintf("Our node under %s could not be deleted (%v). It stays until the session ends.", path, err)
	if errors.Is(err, lock.ErrReleasePending) {
		message = "No server has confirmed the release of " + path + ". It is retried until it is done or the session is gone."
	}
	return output.Notice{Kind: "warning", Message: message, Style: output.Caution}
}

type lockedRecord struct {
	Path  string     `json:"path"`
	Node  string     `json:"node"`
	Token output.Hex `json:"token"`
	Count int        `json:"count"`
	// Until is when --for releases it.
	Until output.Time `json:"until,omitzero"`
}

func lockedRecordOf(status lock.Status) lockedRecord {
	return lockedRecord{Path: status.Path, Node: status.Name(), Token: output.Hex(status.Token), Count: status.Count, Until: output.Time{Time: status.Until}}
}

func (l lockedRecord) Render(page *output.Page) {
	page.Put(output.Good, "Locked "+l.Path)
	if !l.Until.IsZero() {
		page.Put(output.Normal, " until "+l.Until.Format(time.TimeOnly))
	}
	if l.Count > 1 {
		page.Put(output.Normal, fmt.Sprintf(" (count %d)", l.Count))
	}
	page.End()
}
