package commands

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/tree"
	"zksh/internal/value"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

func always(*command.Call) bool { return true }

func isRecursive(call *command.Call) bool { return call.Has("R") || call.Has("depth") }

// runMatches runs a call on the nodes that its pattern matches, as its declaration says, or else on its one path.
func runMatches(ctx context.Context, call *command.Call) error {
	if err := call.RefusePatterns(ctx); err != nil {
		return err
	}
	declared := call.Command.Patterns
	if declared == nil || declared.Own {
		return suggestGlob(call, call.Command.Run(ctx, call))
	}
	pattern, err := call.PatternAt(ctx, 0)
	if err != nil {
		return err
	} else if pattern == "" {
		return suggestGlob(call, call.Command.Run(ctx, call))
	}
	subtree := declared.Subtree != nil && declared.Subtree(call)
	return withTree(call, func(w *treeWork) error {
		matches, err := expand(ctx, w, pattern)
		if err != nil {
			return err
		}
		call.Matches = matches
		if subtree && !call.Has("depth") {
			call.Matches = tree.Topmost(matches)
		}
		w.progress.Done()
		incomplete := w.printProblem(ctx)
		if declared.Together {
			err = call.Command.Run(ctx, call)
			return cmp.Or(err, incomplete)
		}
		if call.Out.Readable() {
			slices.SortFunc(call.Matches, zpath.ComparePathsNaturally)
		}
		err = eachMatch(ctx, w, subtree, func(one *command.Call) error {
			if !subtree && !call.Out.JSON {
				label(&one.Out, one.Path(0))
			}
			err := w.reportAndContinue(call.Command.Run(ctx, one))
			if problem := w.printProblem(ctx); problem != nil {
				incomplete = problem
			}
			return err
		})
		return cmp.Or(err, incomplete)
	})
}

// keptPaths returns the call's path, or those of its matches that --exclude does not leave out.
// A match was not typed as PATH, so it counts as a node below the pattern's fixed start.
func (w *treeWork) keptPaths() []string {
	if w.call.Matches == nil {
		return w.call.Paths()
	}
	start := w.call.Path(0)
	for zpath.LooksLikePattern(start) {
		start = zpath.Parent(start)
	}
	return slices.DeleteFunc(w.call.Paths(), func(path string) bool { return zpath.Within(path, start) && w.Exclude.Covers(path, start) })
}

// eachMatch gives run the call for each match. It reads ahead where it can, to save a round trip for each.
func eachMatch(ctx context.Context, w *treeWork, subtree bool, run func(*command.Call) error) error {
	call := w.call
	kind := call.Command.Patterns.Reads
	// A watch must be set by the read that it follows.
	if kind == 0 || subtree || wantsWatch(call) {
		return w.Each(ctx, call.Matches, func(path string) error { return run(call.At(path)) })
	}
	readAt := func(i int) znode.Read { return znode.Read{Kind: kind, Path: call.Matches[i]} }
	return w.ReadPaths(ctx, len(call.Matches), readAt, func(i int, node znode.Node, err error) error {
		return run(call.AtRead(call.Matches[i], node, err))
	})
}

func expand(ctx context.Context, w *treeWork, text string) ([]string, error) {
	pattern, err := zpath.ParsePattern(text)
	if err != nil {
		return nil, err
	}
	matches, err := w.Glob(ctx, pattern)
	if err == nil && len(matches) == 0 {
		err = command.Refuse("NoMatch", text, "No node matches "+text)
	}
	isSystem := func(path string) bool { return path == zpath.Root || w.IsSystem(path) }
	if i := slices.IndexFunc(matches, isSystem); i >= 0 && w.call.Writes() {
		failure := command.Refuse("BadArguments", matches[i], "The pattern matches "+matches[i])
		err = command.WithHint(failure, "A pattern never writes to / or the server's own /zookeeper. Nothing was changed.")
	}
	return matches, err
}

// suggestGlob explains why a script's pattern found no node. It passes any other error on.
func suggestGlob(call *command.Call, err error) error {
	if call.Command.Patterns == nil || call.ZkCli || call.AtPrompt() || !errors.Is(err, znode.NoNode) || !strings.Contains(call.Arg(0), "*") {
		return err
	}
	return command.WithHint(err, "Away from the prompt, a pattern takes --glob.")
}

// reportAndContinue lets the work go on after an error that concerns one node. It returns any other.
func (w *treeWork) reportAndContinue(err error) error {
	if !tree.ConcernsOneNode(err) {
		return err
	}
	w.reportProblem(err)
	return nil
}

// label has a printer name the path in its results: before each line in a pipe, and once on a terminal.
func label(out *output.Printer, path string) {
	name := path
	if out.Stdout.Terminal {
		name = value.Escape(path)
	}
	if !out.Stdout.Readable() {
		out.Stdout.Writer = &linePrefixer{writer: out.Stdout.Writer, prefix: name + "\t"}
		return
	}
	name += ":"
	if out.Stdout.Color {
		name = output.Strong.Paint(name)
	}
	heading := &headingWriter{writer: out.Stdout.Writer, heading: name}
	out.Stdout.Writer, out.Stderr.Writer = heading, belowHeading{heading, out.Stderr.Writer}
}

// belowHeading keeps a note such as "(gzip)" with the node that it is about.
type belowHeading struct {
	above  *headingWriter
	writer io.Writer
}

func (b belowHeading) Write(text []byte) (int, error) {
	if heading := b.above.heading; heading != "" {
		b.above.heading = ""
		if _, err := io.WriteString(b.above.writer, heading+"\n"); err != nil {
			return 0, err
		}
	}
	return b.writer.Write(text)
}

type linePrefixer struct {
	writer  io.Writer
	prefix  string
	midLine bool
}

func (p *linePrefixer) Write(text []byte) (int, error) {
	var prefixed []byte
	for line := range bytes.Lines(text) {
		if !p.midLine {
			prefixed = append(prefixed, p.prefix...)
		}
		prefixed, p.midLine = append(prefixed, line...), line[len(line)-1] != '\n'
	}
	_, err := p.writer.Write(prefixed)
	return len(text), err
}

// headingWriter puts a heading beside a result of one line, and above a longer one.
type headingWriter struct {
	writer  io.Writer
	heading string
}

func (h *headingWriter) Write(text []byte) (int, error) {
	heading := h.heading
	h.heading = ""
	if heading != "" && bytes.Count(text, []byte("\n")) > 1 {
		heading += "\n"
	} else if heading != "" {
		heading += " "
	}
	_, err := h.writer.Write(append([]byte(heading), text...))
	return len(text), err
}
