package commands

import (
	"context"
	"strings"

	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/session"
	"zksh/internal/znode"
)

func init() {
	declare(command.Command{
		Name: "addauth", Family: command.Access, Needs: znode.Live,
		Summary: "add a credential to the session",
		Detail: "For the scheme digest, SECRET is user:password. At the prompt, leave it out to be asked without echo; either way it stays out of the history. " +
			"The credential is sent again after every reconnect and expiry. A server cannot tell a wrong password from a new identity, so it accepts both.",
		Args: []command.Arg{
			{Value: command.Value{Name: "SCHEME", Suggest: func(*command.Env) []string { return []string{"digest"} }}},
			{Value: command.Value{Name: "SECRET", Kind: command.Secret}, Optional: true},
		},
		Examples: []string{"addauth digest ops:tulip"},
		Run:      runAddAuth,
	})
	declare(command.Command{
		Name: "whoami", Family: command.Access, Needs: znode.Live,
		Summary:  "list the identities that the server knows us by",
		Detail:   "Needs ZooKeeper 3.7 or later.",
		Examples: []string{"whoami"},
		Run:      runWhoAmI,
	})
}

func runAddAuth(ctx context.Context, call *command.Call) (err error) {
	credential := session.Credential{Scheme: call.Arg(0), Secret: call.Arg(1)}
	isDigest := credential.Scheme == "digest"
	switch {
	case strings.Contains(credential.Scheme, ":"):
		return call.Usagef("the scheme comes first, as a word of its own: addauth digest user:password")
	case !call.HasArg(1) && call.AtPrompt():
		question := "Secret: "
		if isDigest {
			question = "Secret (user:password): "
		}
		if credential.Secret, err = call.Terminal.Secret(ctx, question); err != nil {
			return err
		}
	}
	if isDigest && credential.Secret == "" {
		return call.Missing("SECRET")
	}
	if isDigest && !strings.Contains(credential.Secret, ":") {
		call.Out.WarnToStderr("A digest secret is user:password, but this one has no colon.")
	}
	if err := call.Session().AddAuth(ctx, credential); err != nil {
		return err
	}
	call.Watches().Reread()
	return nil
}

func runWhoAmI(ctx context.Context, call *command.Call) error {
	identities, err := call.Session().WhoAmI(ctx)
	if err != nil {
		return err
	}
	return call.Out.ToStdout(whoAmIRecord{identities})
}

type whoAmIRecord struct {
	Identities []session.Identity `json:"identities"`
}

func (w whoAmIRecord) Render(page *output.Page) {
	if page.Terminal {
		rows := make([][]output.Cell, len(w.Identities))
		for i, identity := range w.Identities {
			rows[i] = output.Cells(identity.Scheme, identity.User)
		}
		page.Table([]string{"SCHEME", "USER"}, rows)
		return
	}
	page.Line("Auth scheme: User")
	for _, identity := range w.Identities {
		page.Line(identity.Scheme + ": " + identity.User)
	}
}
