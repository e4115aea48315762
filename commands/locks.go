package commands

import (
	"context"
	"strconv"
	"time"

	"zksh/internal/command"
	"zksh/internal/lock"
	"zksh/internal/output"
	"zksh/internal/tree"
	"zksh/internal/zpath"
)

func init() {
	declare(command.Command{
		Name: "locks", Family: command.Locks,
		Summary: "list our locks, or show who holds one and who waits",
		Detail: "With PATH it shows the queue in its recipe's own order. It knows Curator's mutex, read-write lock, semaphore and leader latch, " +
			"kazoo's locks, go-zookeeper's lock and ZooKeeper's WriteLock.",
		Flags: []command.Flag{
			{Short: "R", Help: "find every lock below PATH"},
			{Short: "W", Long: "permanent", Help: "show the queue again whenever it changes"},
		},
		Args:     []command.Arg{{Value: command.Value{Name: "PATH", Kind: command.Path}, Optional: true}},
		Examples: []string{"locks", "locks -R /app", "locks -W /app/locks/deploy"},
		Run:      runLocks,
	})
}

func runLocks(ctx context.Context, call *command.Call) error {
	switch {
	case call.Has("W"):
		return followLocks(ctx, call)
	case call.Has("R"):
		return withTree(call, func(work *treeWork) error {
			queues, err := findQueues(ctx, call, work)
			if err != nil {
				return err
			}
			if len(queues) == 0 && call.Out.Readable() {
				return call.Out.Emit(output.Notice{Message: "(no locks below " + call.Path(0) + ")", Style: output.Faint})
			}
			return showQueues(ctx, call, queues...)
		})
	case !call.HasArg(0):
		return listClaims(call)
	}
	queue, err := lock.Inspect(ctx, call.Session(), call.Path(0))
	if err != nil {
		return err
	}
	return showQueues(ctx, call, queue)
}

func findQueues(ctx context.Context, call *command.Call, work *treeWork) ([]lock.Queue, error) {
	var finder lock.Finder
	err := work.Walk(ctx, tree.Scope{Root: call.Path(0), Detail: tree.Names}, func(node *tree.Node) error {
		if node.Err != nil && !lock.IsContender(zpath.Base(node.Path)) { // whose name says enough
			work.passOver(node.Err)
		}
		finder.Visit(node.Path, node.Children)
		return nil
	})
	work.progress.Done()
	if err != nil {
		return nil, err
	}
	return finder.Queues(ctx, call.Session())
}

func showQueues(ctx context.Context, call *command.Call, queues ...lock.Queue) error {
	var book addressBook
	book.learn(ctx, call.Session(), queues...)
	for i, queue := range queues {
		view := book.view(queue)
		view.spaced = i > 0
		if err := view.show(call.Out); err != nil {
			return err
		}
	}
	return nil
}

func listClaims(call *command.Call) error {
	var table claimTable
	for _, claim := range call.Locks().Claims() {
		status := claim.Status()
		table = append(table, claimRecord{lockedRecordOf(status), status.State.String(), status.Kind, status.Recipe, output.Time{Time: status.Since}, claimStyles[status.State]})
	}
	if call.Out.Readable() {
		return call.Out.Emit(table)
	}
	return output.EmitAll(call.Out, table)
}

var claimStyles = map[lock.State]output.Style{lock.Held: output.Good, lock.InDoubt: output.Caution, lock.Lost: output.Bad}

type claimRecord struct {
	lockedRecord
	State  string      `json:"state"`
	Kind   lock.Kind   `json:"kind"`
	Recipe lock.Recipe `json:"recipe"`
	Since  output.Time `json:"since"`
	style  output.Style
}

func (c claimRecord) Render(page *output.Page) { claimTable{c}.Render(page) }

type claimTable []claimRecord

func (t claimTable) Render(page *output.Page) {
	if len(t) == 0 {
		page.Put(output.Faint, "(no locks)").End()
		return
	}
	rows := make([][]output.Cell, len(t))
	for i, c := range t {
		rows[i] = []output.Cell{
			{Text: c.Path}, {Text: c.State, Style: c.style}, {Text: string(c.Kind)}, {Text: string(c.Recipe)},
			{Text: output.Age(time.Since(c.Since.Time))}, {Text: strconv.Itoa(c.Count), Right: true},
		}
	}
	page.Table([]string{"PATH", "STATE", "KIND", "RECIPE", "FOR", "COUNT"}, rows)
}
