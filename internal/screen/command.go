package screen

import (
	"context"
	"errors"

	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/syntax"
)

// runningCommand is an ordinary command that a view has started. It asks and prints inside the view.
type runningCommand struct {
	frame *frame
	// outer is the prompt's terminal.
	outer  command.Terminal
	cancel context.CancelFunc
	status string
	// printed is the output that has not been shown yet.
	printed []line
}

// run runs a command as the prompt would, and then calls done on the event loop. One command runs at a time.
// The command and its output are also printed when the view is left, as a record of what was done.
func (f *frame) run(words []string, done func(error)) {
	if f.running != nil {
		f.say(output.Caution, "Another command is still running.")
		return
	}
	ctx, cancel := context.WithCancel(f.ctx)
	r := &runningCommand{frame: f, outer: f.call.Terminal, cancel: cancel, status: syntax.Join(words)}
	f.running = r
	f.message = nil
	heading := text(output.Faint, r.status)
	f.call.Out.InfoToStderr(output.Faint, f.call.Command.Name+"> "+r.status)

	from := *f.call
	from.Out.Stdout.Copy = func(lines []line) {
		f.queue(func() { r.printed = append(r.printed, lines...) })
	}
	from.Out.Stderr = from.Out.Stdout
	f.goWork(func(context.Context) {
		defer cancel()
		from.Env.Terminal = r
		err := from.Host.Run(ctx, &from, words)
		from.Env.Terminal = r.outer
		f.queue(func() {
			f.running = nil
			if len(r.printed) > 0 {
				f.post(&message{heading: heading, lines: r.printed})
			}
			done(err)
		})
	})
}

// Ask implements command.Terminal.
func (r *runningCommand) Ask(ctx context.Context, question string) (string, error) {
	in := &input{label: question}
	f := r.frame
	answers := make(chan string, 1)
	in.done = func(typed string, accepted bool) {
		if accepted {
			answers <- typed
		} else {
			r.cancel()
		}
	}
	f.queue(func() {
		in.above = r.printed // what the question is about
		r.printed = nil
		f.ask(in)
	})
	select {
	case answer := <-answers:
		return answer, nil
	case <-ctx.Done():
		f.queue(func() {
			if f.input == in {
				f.input = nil
			}
		})
		return "", ctx.Err()
	}
}

// Secret implements command.Terminal. No command that a view runs asks for one.
func (r *runningCommand) Secret(context.Context, string) (string, error) {
	return "", errors.ErrUnsupported
}

// Status implements command.Terminal.
func (r *runningCommand) Status(status string) {
	if status != "" {
		r.frame.queue(func() { r.status = status })
	}
}

// Lend implements command.Terminal.
func (r *runningCommand) Lend(run func() error) error { return r.outer.Lend(run) }
