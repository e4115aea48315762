package commands

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/syntax"
	"zksh/internal/watch"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

var giveUpFlag = command.Flag{
	Long: "timeout", Takes: command.Value{Name: "DURATION", Kind: command.Duration},
	Help: "give up after this long, with status 124",
}

// watchedPathArg is the path of a node that need not exist.
var watchedPathArg = command.Arg{Value: command.Value{Name: "PATH", Kind: command.Path, MayBeMissing: true}}

func init() {
	declare(command.Command{
		Name: "watch", Family: command.Watches, Needs: znode.Live, Child: true,
		Summary: "follow every change to a node, a pattern or a subtree",
		Detail: "The node need not exist, and a pattern also follows the nodes that match later. " +
			"At the prompt the watch runs in the background, also with > FILE, and log and revert know the values that it has seen. Elsewhere it streams. " +
			"CMD runs on each change, with the value on stdin and ZKSH_EVENT, ZKSH_PATH and ZKSH_VERSION in its environment.",
		Flags: []command.Flag{
			recursiveFlag("watch every node below too"),
			{Long: "children", Help: "report only nodes that come and go, not values"},
			keyFlag("report only changes of this key of a JSON value"),
			excludeFlag,
			{Long: "decode", Help: "give a pipe, JSON and CMD the decoded value"},
			{Long: "initial", Help: "run CMD for the state at the start too"},
			{Long: "count", Takes: countValue, Help: "end after N changes"},
			{Long: "skip-same", Help: "leave out writes that keep the value as it was"},
			giveUpFlag,
		},
		Exclusive: [][]string{{"children", "skip-same"}, {"children", "key"}},
		Args:      []command.Arg{watchedPathArg},
		Patterns:  &command.Patterns{Own: true},
		Examples: []string{
			"watch /app/config", "watch --key pool /app/config", "watch /app/flags/*", "watch -R /app",
			"watch --children /app/workers", "watch /app/config -- wc -c",
		},
		Run: runWatch,
	})
}

func runWatch(ctx context.Context, call *command.Call) error {
	if call.Has("initial") && len(call.Child) == 0 {
		return call.Usagef("--initial is for a program after --. The watch itself always starts with the state")
	}
	spec, err := watchedNodes(ctx, call)
	if err != nil {
		return err
	}
	f, err := newFollower(call)
	if err != nil {
		return err
	}
	spec.Key = f.keyText
	spec.Note = watchNote(call, spec)
	bounded := call.Has("count") || call.Has("timeout")
	// No command follows a script's watch that never ends.
	spec.Remembers = remembers(call) && (call.HasPrompt() || bounded)

	file, toFile := call.Out.Stdout.Writer.(command.RedirectFile)
	switch {
	case toFile && call.AtPrompt():
		return recordInBackground(ctx, call, f, spec, file)
	// A sourced script goes on past a watch, unless it has said when the watch is over.
	case call.HasPrompt() && !call.Redirected && (call.AtPrompt() || !bounded):
		f.show = backgroundSink(call)
		spec.OnScreen = isOnScreen(call)
		spec.Exclusive = bounded || f.hook != nil || f.skipSame
		spec.SharedReader = !spec.Exclusive
		if err := f.arm(ctx, call, spec); err != nil {
			return err
		}
		followInBackground(call, f, func() error { return nil })
		return nil
	}
	f.show = call.Events(call.Out)
	spec.OnScreen = call.Out.Readable()
	spec.Exclusive = true
	limited, release := call.Within(ctx, "changes to "+spec.Path)
	defer release()
	if err := f.arm(ctx, call, spec); err != nil {
		return err
	}
	f.start(limited)
	return f.follow(ctx)
}

// watchedNodes returns a spec that says which nodes the call is about, and what of them.
func watchedNodes(ctx context.Context, call *command.Call) (watch.Spec, error) {
	spec := watch.Spec{Path: call.Path(0), Kind: watch.Data, Permanent: true}
	text, err := call.PatternAt(ctx, 0)
	if err != nil {
		return spec, err
	}
	if text == "" && !call.Has("R") {
		if call.Has("exclude") {
			return spec, call.Usagef("--exclude needs -R or a pattern")
		}
		if call.Has("children") {
			spec.Kind = watch.Children
		}
		return spec, nil
	}

	spec.Kind = watch.Subtree
	spec.NamesOnly = call.Has("children")
	spec.WithValues = spec.NamesOnly && len(call.Child) > 0 // a hook gets a new node's value
	only := watch.Selection{Root: spec.Path}
	only.Exclude, err = exclusionOf(call)
	if err != nil {
		return spec, err
	}
	if text != "" {
		pattern, err := zpath.ParsePattern(text)
		if err != nil {
			return spec, err
		}
		spec.Path = text
		only.Root = pattern.Root()
		only.Pattern = widened(pattern, call.Has("R"), call.Has("children"))
	}
	if text != "" || call.Has("exclude") {
		spec.Only = &only
	}
	return spec, nil
}

// widened makes a pattern cover the subtrees of its matches, or else their children in their place.
func widened(pattern zpath.Pattern, subtrees, children bool) zpath.Pattern {
	var wide zpath.Pattern
	for _, parts := range pattern {
		switch {
		case subtrees:
			wide = append(wide, parts, slices.Concat(parts, []string{zpath.AnyLevels, "*"}))
		case children:
			wide = append(wide, slices.Concat(parts, []string{"*"}))
		default:
			wide = append(wide, parts)
		}
	}
	return wide
}

// watchNote spells, for the list of watches, what the kind and the path do not tell.
func watchNote(call *command.Call, spec watch.Spec) string {
	var words []string
	if spec.HasPattern() && call.Has("R") {
		words = append(words, "-R")
	}
	if spec.NamesOnly {
		words = append(words, "--children")
	}
	if spec.Key != "" {
		words = append(words, "--key", spec.Key)
	}
	for _, glob := range call.Texts("exclude") {
		words = append(words, "--exclude", glob)
	}
	for _, flag := range []string{"skip-same", "decode"} {
		if call.Has(flag) {
			words = append(words, "--"+flag)
		}
	}
	if len(call.Child) > 0 {
		words = slices.Concat(words, []string{"--"}, call.Child)
	}
	return syntax.Join(words)
}

// recordInBackground is "watch PATH > FILE" at the prompt. A watch that cannot be set leaves the file as it was.
func recordInBackground(ctx context.Context, call *command.Call, f *follower, spec watch.Spec, file command.RedirectFile) error {
	spec.Exclusive = true
	spec.Note = strings.TrimSpace(spec.Note + " > " + syntax.Quote(file.Name()))
	if err := f.arm(ctx, call, spec); err != nil {
		return err
	}
	writer, err := file.TakeOver(func(err error) { f.end(err) })
	if err != nil {
		f.watch.Remove()
		return err
	}
	out := call.Out
	out.Stdout = output.Stream{Writer: writer}
	f.show = call.Events(out)
	followInBackground(call, f, writer.Close)
	call.Out.InfoToStderr(output.Faint, fmt.Sprintf("Watch %d records in %s, until \"unwatch %[1]d\".", f.watch.ID, file.Name()))
	return nil
}

// followInBackground starts an armed watch. Once it is over, it calls finish and announces why.
func followInBackground(call *command.Call, f *follower, finish func() error) {
	limited, release := call.Within(context.Background(), "changes to "+f.watch.Path)
	if !f.start(limited) {
		release()
		call.Out.InfoToStderr(output.Faint, fmt.Sprintf("Watch %d does that already.", f.watch.ID))
		return
	}
	env := call.Env
	env.Connection().Tasks.Go(func() {
		defer release()
		err := f.follow(context.Background())
		closeErr := finish()
		if err := cmp.Or(err, closeErr); err != nil {
			announceEnd(env, f.watch, err)
		} else if f.hadItsCount() {
			message := fmt.Sprintf("Watch %d on %s has had its count.", f.watch.ID, f.watch.Path)
			env.Host.Announce(output.Notice{Kind: "info", Style: output.Faint, Message: message})
		}
	})
}
