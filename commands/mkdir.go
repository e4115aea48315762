package commands

import (
	"context"
	"slices"

	"zksh/internal/change"
	"zksh/internal/command"
)

func init() {
	declareWriter(writer{
		Command: command.Command{
			Name: "mkdir", Family: command.Nodes,
			Summary:  "make nodes and their parents, unless they exist",
			Detail:   "New nodes have null values and the ACL from --acl. A node that exists is left as it is.",
			Flags:    []command.Flag{{Short: "p", Help: "make missing parents, as it does anyway"}},
			Args:     []command.Arg{{Value: newPath, Repeated: true}},
			Examples: []string{"mkdir /app/queues/mail"},
		},
		Plan:    planMkdir,
		OnePath: true, NoTxn: true,
	})
}

func planMkdir(ctx context.Context, w *treeWork) (*write, error) {
	missing, err := w.changes().Missing(ctx, w.call.Args()...)
	if err != nil || len(missing) == 0 {
		return nil, err
	}
	list := &change.List{Job: w.changes(), Steps: change.MakeEach(missing, w.here().defaultACL)}
	for i, path := range missing {
		list.Steps[i].Implied = !slices.Contains(w.call.Args(), path)
	}
	return creating(list, len(w.call.Args())), nil
}
