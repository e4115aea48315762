package commands

import (
	"context"
	"strconv"
	"strings"
	"time"

	"zksh/internal/change"
	"zksh/internal/command"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

func init() {
	declareWriter(writer{
		Command: command.Command{
			Name: "create", Family: command.Nodes,
			Summary: "make a node",
			Detail: "Without DATA the value is null. With --file, DATA is left out and ACL follows PATH. " +
				"Without ACL the node gets the one from --acl.",
			Flags: append([]command.Flag{
				{Short: "s", Help: "sequential: append a number to the name"},
				{Short: "e", Help: "ephemeral: the node goes with this session"},
				{Short: "c", Help: "container: the server deletes it after its last child"},
				{Short: "t", Takes: command.Value{Name: "TTL"}, Help: "milliseconds it may stay childless and unchanged"},
				{Short: "p", Help: "make missing parents"},
			}, newValueFlags...),
			Args: []command.Arg{
				{Value: newPath, SlashWith: "s"},
				dataArg,
				{Value: command.Value{Name: "ACL", Kind: command.ACL}, Optional: true},
			},
			Examples: []string{"create /app/flags/debug on", "create -s -e /app/workers/worker-", "create -p /app/a/b/c", "create /app/notice hello world:anyone:ra"},
		},
		Plan:    planCreate,
		OnePath: true, InZkCli: true, ZkCliFlags: []string{"s", "e", "c", "t", "b"},
	})
}

// newPath is the path of a node that need not exist yet.
var newPath = command.Value{Name: "PATH", Kind: command.Path, MayBeMissing: true}

func planCreate(ctx context.Context, w *treeWork) (*write, error) {
	call := w.call
	node, err := nodeOfKind(call)
	if err != nil {
		return nil, err
	}
	aclWord, err := aclWordOfCreate(call)
	if err != nil {
		return nil, err
	}
	if node.Data, err = newValue(ctx, call); err != nil {
		return nil, err
	}
	defaultACL := w.here().defaultACL
	node.ACL = defaultACL.List
	source := defaultACL.Source
	if aclWord != "" {
		source = change.Given
		if node.ACL, err = givenACL(ctx, call, aclWord); err != nil {
			return nil, err
		}
	}
	list := &change.List{Job: w.changes()}
	if call.Has("p") {
		missing, err := w.changes().Missing(ctx, zpath.Parent(node.Path+"0")) // a sequential name may be the number alone
		if err != nil {
			return nil, err
		}
		list.Steps = change.MakeEach(missing, defaultACL)
	}
	list.Steps = append(list.Steps, change.Step{Step: znode.CreateStep(node), ACLSource: source})
	planned := creating(list, 1)
	planned.values = valueSourceOf(call)
	return planned, nil
}

// aclWordOfCreate returns the ACL as it was typed, or "". With --file it stands in the place of DATA.
func aclWordOfCreate(call *command.Call) (string, error) {
	if !call.Has("file") || !call.HasArg(1) {
		return call.Arg(2), nil
	}
	word := call.Arg(1)
	if call.HasArg(2) || !strings.Contains(word, ":") {
		return "", call.Usagef(valueTwice)
	}
	return word, nil
}

// creating is the write of a list that makes so many named nodes, and the parents that they lack.
func creating(list *change.List, named int) *write {
	remain := "The parents that were made remain"
	if named > 1 {
		remain = "These were made, and remain"
	}
	explain := func(err error, _ change.Outcome) error {
		err = explainInvalidACL(err, list.Steps[len(list.Steps)-1].Node.ACL)
		var made []string
		for _, step := range list.Done {
			made = append(made, step.Result.Path)
		}
		if len(made) == 0 {
			return err
		}
		return command.WithHint(err, remain+": "+strings.Join(made, ", ")+".")
	}
	return &write{Plan: list, explain: explain}
}

// maxTTL is what fits the 40 bits that a server keeps for it, in milliseconds.
const maxTTL = 1<<40 - 1

// nodeOfKind reads the flags that choose a node's kind. Its refusals are in zkCli's words.
func nodeOfKind(call *command.Call) (znode.NewNode, error) {
	node := znode.NewNode{Path: call.Path(0), Ephemeral: call.Has("e"), Sequential: call.Has("s"), Container: call.Has("c")}
	refuse := func(message string) (znode.NewNode, error) { return node, command.Refuse("Usage", "", message) }
	ttl, notNumber := strconv.ParseInt(call.Text("t"), 10, 64)
	switch {
	case call.Txn != nil && call.Has("p"):
		return node, call.Usagef("-p cannot be part of a transaction; create each parent as a step")
	case call.Txn != nil && (node.Container || call.Has("t")):
		return node, call.Usagef("a transaction cannot make a container or a TTL node")
	case node.Container && (node.Ephemeral || node.Sequential):
		return refuse("-c cannot be combined with -s or -e. Containers cannot be ephemeral or sequential.")
	case !call.Has("t"):
		return node, nil
	case notNumber != nil:
		return node, command.WithHint(command.Refuse("Usage", "", "-t argument must be a long value"), "It counts milliseconds, as in -t 60000.")
	case node.Ephemeral:
		return refuse("TTLs cannot be used with Ephemeral znodes")
	case node.Container:
		return refuse("TTLs cannot be used with Container znodes")
	case ttl <= 0 || ttl > maxTTL:
		return refuse("ttl must be positive and cannot be larger than: " + strconv.FormatInt(maxTTL, 10))
	}
	node.TTL = time.Duration(ttl) * time.Millisecond
	return node, nil
}
