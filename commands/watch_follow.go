package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"zksh/internal/command"
	"zksh/internal/hook"
	"zksh/internal/output"
	"zksh/internal/value"
	"zksh/internal/watch"
)

// errCounted ends a watch that has seen its --count.
var errCounted = errors.New("counted")

// follower is a running watch command: the watch, with its filters, its count, its time limit and its hook.
type follower struct {
	watch *watch.Watch
	show  watch.Sink
	hook  *hook.Runner
	// key is nil without --key.
	key              *watch.KeyFilter
	keyText          string
	skipSame, decode bool
	// remaining is negative without --count.
	remaining int

	wanted context.Context
	end    context.CancelCauseFunc
}

func newFollower(call *command.Call) (*follower, error) {
	f := &follower{remaining: call.Number("count", -1), skipSame: call.Has("skip-same"), decode: call.Has("decode")}
	key, err := keyOf(call)
	if err != nil {
		return nil, err
	}
	if key != nil {
		f.key, f.keyText = watch.NewKeyFilter(*key), key.String()
	}
	if len(call.Child) > 0 {
		f.hook, err = newHook(call)
	}
	return f, err
}

func (f *follower) arm(ctx context.Context, call *command.Call, spec watch.Spec) error {
	w, state, err := call.Watches().Add(ctx, spec, f.take)
	if err != nil {
		return err
	}
	f.watch = w
	if f.hook != nil {
		// unwatch waits for the hook, or the old run could end after a new watch's.
		w.OnRemove(f.hook.Stop)
	}
	// A watch on a mistyped path would only stay silent.
	if !state.Exists && !spec.HasPattern() {
		if hint := nearestHint(ctx, call, spec.Path); hint != "" {
			call.Out.InfoToStderr(output.Caution, hint)
		}
	}
	return nil
}

// start lets the events flow for as long as lifetime lasts. It reports false if an equal watch does that already.
func (f *follower) start(lifetime context.Context) (isNew bool) {
	f.wanted, f.end = context.WithCancelCause(lifetime)
	none := f.remaining == 0
	isNew = f.watch.Start()
	if none {
		f.end(errCounted)
	}
	return isNew
}

func (f *follower) take(event watch.Event) {
	over := f.wanted.Err() != nil || f.remaining == 0
	if over && !event.Opening || f.skipSame && keepsValue(event) {
		return
	}
	if f.key != nil {
		narrowed, changed := f.key.Narrow(event)
		if !changed {
			return
		}
		event = narrowed
	}
	forPrograms := event
	if f.decode {
		forPrograms = event.Decoded()
	}
	if event.Watch.OnScreen { // which decodes by itself
		f.show(event)
	} else {
		f.show(forPrograms)
	}
	if f.hook != nil {
		if err := f.hook.Offer(forPrograms); err != nil {
			f.end(err)
		}
	}
	if event.Type.IsChange() && f.remaining > 0 {
		f.remaining--
		if f.remaining == 0 {
			f.end(errCounted)
		}
	}
}

// keepsValue reports whether an event is one write of the same value. Skipped versions may have held another.
func keepsValue(event watch.Event) bool {
	isOneWrite := event.Type == watch.Changed && event.Skipped == 0
	return isOneWrite && event.Old.Readable() && event.New.Readable() && value.Same(event.Old.Data, event.New.Data)
}

func (f *follower) hadItsCount() bool { return context.Cause(f.wanted) == errCounted }

// follow waits until the watch is over. When its count or time has run out, the hook still gets its last runs.
func (f *follower) follow(ctx context.Context) error {
	defer f.watch.Remove()
	if f.hook != nil {
		defer f.hook.Stop() // first, since the server may be slow to remove the watch
	}
	select {
	case <-f.watch.Done():
		return f.watch.Err()
	case <-f.wanted.Done():
	}
	cause := context.Cause(f.wanted)
	ranOut := f.hadItsCount() || command.Explain(cause).Status == command.StatusTimeout
	if f.hook != nil && ranOut {
		select {
		case <-f.hook.Idle():
		case <-f.watch.Done():
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if f.hadItsCount() {
		return nil
	}
	return cause
}

func newHook(call *command.Call) (*hook.Runner, error) {
	var relays []*output.Relay
	streamTo := func(stream output.Stream, file *os.File) io.Writer {
		if !stream.Terminal {
			return file
		}
		relays = append(relays, &output.Relay{Terminal: stream})
		return relays[len(relays)-1]
	}
	program := hook.Program{Args: call.Child, Initial: call.Has("initial"), Stderr: streamTo(call.Background.Stderr, call.Stderr)}
	if call.HasPrompt() { // where connect may have led away from $ZKSH_SERVER
		program.Env = call.Host.ChildEnv()
	}
	program.Stdout = program.Stderr
	if !call.Out.JSON { // which must stay all JSON
		program.Stdout = streamTo(call.Background.Stdout, call.Stdout)
	}
	out := call.Out
	program.Finished = func(path string, err error) {
		for _, relay := range relays {
			_ = relay.Flush() // a terminal that has gone ends the shell
		}
		if err != nil {
			out.WarnToStderr(fmt.Sprintf("The hook failed for %s: %v. The watch goes on.", path, err))
		}
	}
	return hook.New(program)
}
