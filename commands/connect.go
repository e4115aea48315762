package commands

import (
	"context"

	"zksh/internal/command"
)

func init() {
	declare(command.Command{
		Name: "connect", Family: command.Servers, Vital: true,
		Summary:  "open a new session",
		Detail:   "Closes the current session first, with its watches, locks and ephemeral nodes. Without HOSTS it connects to the same servers again.",
		Args:     []command.Arg{{Value: command.Value{Name: "HOSTS"}, Optional: true}},
		Examples: []string{"connect"},
		Run: func(_ context.Context, call *command.Call) error {
			if call.HasArg(0) && call.Arg(0) == "" {
				return call.Usagef("HOSTS is empty")
			}
			return call.Host.Connect(call.Arg(0))
		},
	})
	declare(command.Command{
		Name: "close", Family: command.Servers,
		Summary:  "close the session",
		Detail:   "Its watches, locks and ephemeral nodes go with it. connect opens a new one.",
		Examples: []string{"close"},
		Run: func(_ context.Context, call *command.Call) error {
			call.Host.Disconnect()
			return nil
		},
	})
}
