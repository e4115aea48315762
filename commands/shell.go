package commands

import (
	"context"
	"time"

	"zksh/internal/await"
	"zksh/internal/command"
	"zksh/internal/output"
)

func init() {
	declare(command.Command{
		Name: "quit", Aliases: []string{"exit"}, Family: command.Shell, StopsOnError: true,
		Summary: "close the session and leave",
		Run:     func(context.Context, *command.Call) error { return command.ErrQuit },
	})
	declare(command.Command{
		Name: "clear", Family: command.Shell,
		Summary: "clear the screen",
		Run:     runClear,
	})
	declare(command.Command{
		Name: "source", Family: command.Shell, RunsOthers: true,
		Summary: "run the commands in a file",
		Detail:  "Stops at the first failure and names FILE:LINE. The script shares the session, the working directory and the watches, and is asked no questions.",
		Args:    []command.Arg{{Value: command.Value{Name: "FILE", Kind: command.File}}},
		Run: func(ctx context.Context, call *command.Call) error {
			return call.Host.Source(ctx, call, call.Arg(0))
		},
	})
	declare(command.Command{
		Name: "time", Family: command.Shell, Wraps: true, RunsOthers: true,
		Summary:  "run a command and say how long it took",
		Args:     []command.Arg{{Value: command.Value{Name: "COMMAND"}, Repeated: true}},
		Examples: []string{"time get /app/config"},
		Run: func(ctx context.Context, call *command.Call) error {
			start := time.Now()
			err := call.Host.Run(ctx, call, call.Args())
			call.Out.ToStderr(elapsedRecord{time.Since(start).Seconds()})
			return err
		},
	})
	declare(command.Command{
		Name: "sleep", Family: command.Shell,
		Summary:  "wait, while watches go on printing",
		Args:     []command.Arg{{Value: command.Value{Name: "DURATION", Kind: command.Duration}}},
		Examples: []string{"sleep 50ms"},
		Run:      runSleep,
	})
}

func runClear(_ context.Context, call *command.Call) error {
	if !call.Out.Stdout.Terminal || call.Out.JSON {
		return nil
	}
	return call.Terminal.Lend(func() error {
		_, err := call.Stdout.WriteString("\x1b[H\x1b[2J")
		return err
	})
}

func runSleep(ctx context.Context, call *command.Call) error {
	duration, err := command.ParseDuration(call.Arg(0))
	if err != nil {
		return err
	}
	return await.Sleep(ctx, duration)
}

type elapsedRecord struct {
	Seconds float64 `json:"seconds"`
}

func (e elapsedRecord) Render(page *output.Page) {
	took := time.Duration(e.Seconds * float64(time.Second)).Round(10 * time.Microsecond)
	page.Put(output.Faint, "took "+took.String()).End()
}
