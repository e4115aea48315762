package commands

import (
	"context"
	"errors"
	"strings"

	"zksh/internal/command"
	"zksh/internal/session"
)

// explainDenial adds to a denial who the server takes us for. It passes any other error on.
func explainDenial(ctx context.Context, call *command.Call, err error) error {
	if !errors.Is(err, session.NoAuth) {
		return err
	}
	identities, unknown := call.Session().WhoAmI(ctx)
	if unknown != nil {
		return err
	}
	names := make([]string, len(identities))
	for i, identity := range identities {
		names[i] = identity.Scheme + ":" + identity.User
	}
	return command.WithHint(err, "The server knows us as "+strings.Join(names, ", ")+".")
}
