package commands

import (
	"context"

	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/session"
)

func init() {
	declare(command.Command{
		Name: "create", Family: command.Nodes, Writes: true, InTxn: true,
		Summary: "make a node",
		Detail:  "Without DATA the value is null. Without ACL the node gets the one from --acl.",
		Flags: []command.Flag{
			{Short: "s", Help: "sequential: append a number to the name"},
			{Short: "e", Help: "ephemeral: the node goes with this session"},
			{Short: "p", Help: "make missing parents"},
		},
		Args: []command.Arg{
			{Value: command.PathArg.Value, SlashWith: "s"},
			dataArg,
			{Value: command.Value{Name: "ACL", Kind: command.ACL}, Optional: true},
		},
		Examples: []string{"create /app/flags/debug on", "create -s -e /app/workers/worker-", "create -p /app/a/b/c"},
		Run:      runCreate,
	})
}

func runCreate(ctx context.Context, call *command.Call) error {
	node := session.NewNode{Path: call.Path(0), ACL: call.ACL(call.Arg(2)), Ephemeral: call.Has("e"), Sequential: call.Has("s")}
	if call.HasArg(1) {
		node.Data = []byte(call.Arg(1))
	}
	switch {
	case call.Txn != nil && call.Has("p"):
		return call.Usagef("-p cannot be part of a transaction; create each parent as a step")
	case call.Txn != nil:
		return addStep(call, session.CreateStep(node))
	case call.Has("p"):
		if _, err := call.Session().CreateParents(ctx, node.Path, session.NewNode{ACL: call.Connection().DefaultACL}); err != nil {
			return err
		}
	}
	path, err := call.Session().Create(ctx, node)
	if err != nil {
		return err
	}
	return call.Out.Remark(createdRecord{path})
}

type createdRecord struct {
	Path string `json:"path"`
}

func (c createdRecord) Render(page *output.Page) { page.Line("Created " + c.Path) }
