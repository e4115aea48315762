package commands

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/value"
	"zksh/internal/watch"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

func init() {
	declare(command.Command{
		Name: "wait", Family: command.Watches, Needs: znode.Live,
		Summary: "wait until a node exists, goes, or has a value or children",
		Detail:  "It returns at once if that is so already, and outlasts disconnects. A value that is overwritten before it can be read may be missed.",
		Flags: []command.Flag{
			{Long: "exists", Help: "until the node exists"},
			{Long: "gone", Help: "until it does not"},
			{Long: "value", Takes: command.Value{Name: "V"}, Help: "until its value is exactly V"},
			{Long: "children", Takes: countValue, Help: "until it has at least N children; with 0, none"},
			keyFlag("--value, --exists and --gone are about this key of a JSON value"),
			giveUpFlag,
		},
		Exclusive: [][]string{{"exists", "gone", "value", "children"}, {"key", "children"}},
		Args:      []command.Arg{watchedPathArg},
		Examples:  []string{"wait /app/workers --children 2 --timeout 1m", "wait /app/flags/maintenance --value off", "wait /app/config --key pool --value 10"},
		Run:       runWait,
	})
}

// condition is what wait waits for.
type condition struct {
	// With the kind Exists, holds can also judge a node that we may not read.
	kind    watch.Kind
	wording string
	holds   func(watch.State) bool
	// key is nil unless the condition is about one.
	key *value.Key
}

func conditionOf(call *command.Call) (condition, error) {
	key, err := keyOf(call)
	if err != nil {
		return condition{}, err
	}
	if key != nil {
		return keyCondition(call, key)
	}
	data, children := call.Text("value"), call.Number("children", 0)
	var c condition
	switch {
	case call.Has("exists"):
		c.kind, c.wording = watch.Exists, "to exist"
		c.holds = func(s watch.State) bool { return s.Exists }
	case call.Has("gone"):
		c.kind, c.wording = watch.Exists, "to go"
		c.holds = func(s watch.State) bool { return !s.Exists }
	case call.Has("value"):
		c.kind, c.wording = watch.Data, "to have that value"
		c.holds = func(s watch.State) bool { return s.Exists && string(s.Data) == data }
	case !call.Has("children"):
		return c, call.Usagef("give one of --exists, --gone, --value V and --children N")
	case children == 0:
		c.kind, c.wording = watch.Children, "to have no children"
		c.holds = func(s watch.State) bool { return len(s.Children) == 0 }
	default:
		c.kind, c.wording = watch.Children, "to have "+output.Count(children, "child", "children")
		c.holds = func(s watch.State) bool { return len(s.Children) >= children }
	}
	return c, nil
}

func keyCondition(call *command.Call, key *value.Key) (condition, error) {
	c := condition{kind: watch.Data, key: key}
	switch {
	case call.Has("exists"):
		c.wording = "to have the key " + key.String()
		c.holds = func(s watch.State) bool {
			_, err := key.Get(s.Data)
			return err == nil
		}
	case call.Has("gone"):
		c.wording = "to lose the key " + key.String()
		c.holds = func(s watch.State) bool {
			_, err := key.Get(s.Data)
			problem, failed := errors.AsType[*value.KeyError](err)
			return !s.Exists || failed && problem.Reason == value.NoKey // a broken value is no answer
		}
	case call.Has("value"):
		text := []byte(call.Text("value"))
		c.wording = "to have that value in " + key.String()
		c.holds = func(s watch.State) bool {
			field, err := key.Get(s.Data)
			return err == nil && field.Is(text)
		}
	default:
		return c, call.Usagef("--key needs one of --value V, --exists and --gone")
	}
	return c, nil
}

// describeKey says what the key holds, which shows a mistyped key or value.
func (c condition) describeKey(state *watch.State) string {
	const width = 60
	if !state.Readable() {
		return "The node does not exist."
	}
	field, err := c.key.Get(state.Data)
	if problem, failed := errors.AsType[*value.KeyError](err); failed {
		return strings.TrimSpace("Now: " + problem.Error() + ". " + nearestKeys(problem))
	}
	return "Now it is " + field.Brief(width) + "."
}

// judge returns whether the event ends the wait, and with what error.
func (c condition) judge(event watch.Event) (over bool, err error) {
	switch state := event.New; {
	case event.Type == watch.Gap:
		return false, nil
	case event.Type == watch.Deleted:
		return c.holds(watch.State{}), nil
	case state == nil: // it came and went unread
		return c.kind == watch.Exists && c.holds(watch.State{Exists: true}), nil
	case state.Unreadable && c.kind != watch.Exists:
		return true, state.Err(event.Path)
	default:
		return c.holds(*state), nil
	}
}

func runWait(ctx context.Context, call *command.Call) error {
	err := awaitCondition(ctx, call)
	if err != nil && command.Explain(err).Status == command.StatusTimeout && call.Session().Status().Link == nil {
		return command.WithHint(err, "There is no connection, so the node's state is unknown.")
	}
	return err
}

func awaitCondition(ctx context.Context, call *command.Call) error {
	until, err := conditionOf(call)
	if err != nil {
		return err
	}
	path := call.Path(0)
	limited, release := call.Within(ctx, path+" "+until.wording)
	defer release()
	if call.Duration("timeout") > 0 { // with 0, there is still one look
		ctx = limited
	}
	// A follower that lags could show a node as gone that has just been made.
	if err := call.Session().Sync(ctx, zpath.Root); err != nil && !errors.Is(err, znode.NotReadOnly) {
		return err
	}
	verdict := make(chan error, 1)
	var latest atomic.Pointer[watch.State]
	w, _, err := call.Watches().Add(ctx, watch.Spec{Path: path, Kind: until.kind, Permanent: true, Exclusive: true}, func(event watch.Event) {
		if event.Type != watch.Gap {
			latest.Store(event.New)
		}
		if over, err := until.judge(event); over && len(verdict) == 0 {
			verdict <- err
		}
	})
	if err != nil {
		return err
	}
	defer w.Remove()
	w.Start()
	if len(verdict) > 0 {
		return <-verdict
	}
	var described *watch.State
	if until.key != nil && call.Out.Stderr.Readable() {
		described = latest.Load()
		call.Out.InfoToStderr(output.Faint, until.describeKey(described))
	}
	call.Terminal.Status("Waiting for " + path + " " + until.wording + "…")
	defer call.Terminal.Status("")
	select {
	case err := <-verdict:
		return err
	case <-w.Done():
		return cmp.Or[error](w.Err(), &znode.Error{Code: znode.NotConnected, Path: path})
	case <-limited.Done():
	}
	err = context.Cause(limited)
	stateIsKnown := call.Session().Status().Link != nil
	isNews := until.key != nil && (described == nil || described != latest.Load())
	if command.Explain(err).Status == command.StatusTimeout && stateIsKnown && isNews {
		return command.WithHint(err, until.describeKey(latest.Load()))
	}
	return err
}
