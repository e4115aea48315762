package commands

import (
	"context"
	"errors"
	"sync"

	"zksh/internal/command"
	"zksh/internal/crash"
	"zksh/internal/lock"
	"zksh/internal/output"
)

func init() {
	declareWriter(writer{
		Command: command.Command{
			Name: "unlock", Family: command.Locks,
			Irreversible: "a lock that is broken passes to the next in its queue",
			Summary:      "release a lock, or break somebody else's",
			Detail: "Without PATH it releases the one lock that this shell has. It also leaves a queue, and clears a lost lock from the prompt. " +
				"--force and --revoke act on every holder of PATH; give a contender's own node as PATH to pick one.",
			Flags: []command.Flag{
				{Long: "all", Help: "release all our locks, whatever their count"},
				{Long: "force", Writes: true, Help: "show the holder, ask, and delete its node"},
				{Long: "revoke", Writes: true, Help: "ask a revocable Curator holder to let go"},
			},
			Exclusive: [][]string{{"all", "force", "revoke"}},
			Args:      []command.Arg{{Value: command.Value{Name: "PATH", Kind: command.Path, Suggest: claimedPaths}, Optional: true}},
			Examples:  []string{"unlock --all"},
			Run:       runUnlock,
		},
		Plan: planForcedUnlock, OnePath: true, NoTxn: true,
	})
}

func claimedPaths(env *command.Env) []string {
	var paths []string
	for _, claim := range env.Locks().Claims() {
		if status := claim.Status(); status.State != lock.Releasing {
			paths = append(paths, status.Path)
		}
	}
	return paths
}

func runUnlock(_ context.Context, call *command.Call) error {
	switch {
	case call.Has("all") && call.HasArg(0):
		return call.Usagef("--all takes no PATH")
	case call.Has("all"):
		return unlockAll(call)
	case call.Has("dry-run"):
		return call.Usagef("--dry-run needs --force or --revoke")
	}
	path := call.Path(0)
	if !call.HasArg(0) {
		paths := claimedPaths(call.Env)
		switch len(paths) {
		case 0:
			return command.Refuse("NotHeld", "", "We hold no lock")
		case 1:
			path = paths[0]
		default:
			return call.Usagef("we have %d locks, so give PATH or --all: %s", len(paths), lock.FirstFew(paths))
		}
	}
	claim := call.Locks().Find(path)
	if claim == nil {
		refusal := command.Refuse("NotHeld", path, "We do not hold the lock "+path)
		refusal.Hint = `"locks PATH" shows who does; "unlock --force PATH" breaks it.`
		return refusal
	}
	before := claim.Status()
	left, err := claim.Release()
	return reportRelease(call, before, left, err)
}

// unlockAll releases in parallel, so that a silent server costs only one timeout.
func unlockAll(call *command.Call) error {
	claims := call.Locks().Claims()
	before, outcomes := make([]lock.Status, len(claims)), make([]error, len(claims))
	var releases sync.WaitGroup
	for i, claim := range claims {
		before[i] = claim.Status()
		releases.Go(func() {
			defer crash.Guard()
			outcomes[i] = claim.ReleaseAll()
		})
	}
	releases.Wait()
	var last error
	for i := range claims {
		if err := reportRelease(call, before[i], 0, outcomes[i]); err != nil {
			if last != nil {
				call.Out.ToStderr(command.Explain(last))
			}
			last = err
		}
	}
	return last
}

func reportRelease(call *command.Call, before lock.Status, left int, err error) error {
	switch {
	case err == nil:
		return call.Out.SummaryToStderr(unlockedRecord{before.Path, left, before.State == lock.Waiting})
	case errors.Is(err, lock.ErrReleasePending):
		call.Out.ToStderr(releaseWarning(before.Path, err))
		return nil
	case errors.Is(err, lock.LockLost):
		return err
	}
	return command.WithHint(err, "The node stays until the session ends.")
}

type unlockedRecord struct {
	Path       string `json:"path"`
	Count      int    `json:"count"`
	wasWaiting bool
}

func (u unlockedRecord) Render(page *output.Page) {
	switch {
	case u.Count > 0 && u.wasWaiting:
		page.Linef("Still waiting for %s (count %d)", u.Path, u.Count)
	case u.Count > 0:
		page.Linef("Still holding %s (count %d)", u.Path, u.Count)
	case u.wasWaiting:
		page.Line("Left the queue of " + u.Path)
	default:
		page.Line("Unlocked " + u.Path)
	}
}
