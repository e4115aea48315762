package command

import (
	"context"

	"zksh/internal/output"
)

// Call is one use of a command: its words, the shell's state, and where it prints.
type Call struct {
	*Env
	Words
	Out output.Printer
	// Matches are the paths that the call's pattern stands for, in the order of a walk. It is nil without a pattern.
	Matches []string

	// readAhead, if set, takes the place of the shell's reader.
	readAhead *readAhead
}

// Within bounds ctx by the --timeout flag, if given. Running out is a Failure with status 124.
func (c *Call) Within(ctx context.Context, waitingFor string) (context.Context, context.CancelFunc) {
	if !c.Has("timeout") {
		return context.WithCancel(ctx)
	}
	limit := c.Duration("timeout")
	return context.WithTimeoutCause(ctx, limit, &Failure{
		Name: "Timeout", Status: StatusTimeout, Path: c.Arg(0),
		Message: "Timed out after " + limit.String() + " waiting for " + waitingFor,
	})
}
