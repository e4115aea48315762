package commands

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"zksh/internal/command"
	"zksh/internal/lock"
	"zksh/internal/output"
	"zksh/internal/tree"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

func init() {
	declare(command.Command{
		Name: "locks", Family: command.Locks, Needs: znode.Ephemerals,
		Summary: "list our locks, or show who holds one and who waits",
		Detail: "With PATH it shows the queue in its recipe's own order, and then why it is stuck: a possible deadlock, a holder whose client is gone, " +
			"an abandoned waiter, or the root of a chain. It knows Curator's mutex, read-write lock, semaphore and leader latch, " +
			"kazoo's locks and semaphore, go-zookeeper's lock, ZooKeeper's WriteLock, Hive's locks and Hadoop's elector. " +
			"Other numbered ephemeral nodes are an election, an ephemeral PATH is its own holder, and any other ephemeral child is shown as unknown. " +
			"On data files, --since tells who held it.",
		Flags: []command.Flag{
			recursiveFlag("find every lock below PATH"),
			{Short: "W", Long: "permanent", Needs: znode.Live, Help: "say who releases and who is granted, until unwatch"},
			{Long: "since", Needs: znode.History, LoadsNoTree: true, Takes: command.MomentValue, Help: "list the turns after that moment, each with its wait, hold and ending"},
			{Long: "until", Needs: znode.History, LoadsNoTree: true, Takes: command.MomentValue, Help: "list the turns up to that moment"},
			{
				Long: "by", Needs: znode.History, LoadsNoTree: true, Takes: command.Value{Name: "KEY", Choices: []string{"session", "data"}},
				Help: "rank instead of listing, by the waiting that each caused",
			},
		},
		Exclusive: [][]string{{"W", "since"}, {"W", "until"}, {"W", "by"}},
		Args:      []command.Arg{{Value: command.Value{Name: "PATH", Kind: command.Path}, Optional: true}},
		Examples:  []string{"locks", "locks -R /app", "locks -W /app/locks/deploy", "locks --since 03:10 --until 03:15 /app/locks/deploy"},
		Patterns:  &command.Patterns{Own: true, Not: []string{"W"}},
		Run:       runLocks,
	})
}

func runLocks(ctx context.Context, call *command.Call) error {
	if call.Has("since") || call.Has("until") || call.Has("by") {
		return showLockHistory(ctx, call)
	}
	pattern, err := call.PatternAt(ctx, 0)
	if err != nil {
		return err
	}
	switch {
	case call.Has("W"):
		return followLocks(ctx, call)
	case !call.Has("R") && !call.HasArg(0):
		return listClaims(call)
	}
	return withTree(call, func(work *treeWork) error {
		if pattern != "" {
			call.Matches, err = expand(ctx, work, pattern)
			if err != nil {
				return err
			}
			work.progress.Done()
		}
		return showLocks(ctx, call, work)
	})
}

func showLocks(ctx context.Context, call *command.Call, work *treeWork) error {
	queues, hints, err := readQueues(ctx, call, work)
	if err != nil {
		return err
	}
	if call.Has("R") && len(queues) == 0 && call.Out.Readable() {
		nothing := "no known recipe found"
		if len(hints) == 0 && work.problem == nil {
			nothing = "no locks"
		}
		if err := call.Out.ToStdout(output.Notice{Message: "(" + nothing + " below " + call.Path(0) + ")", Style: output.Faint}); err != nil {
			return err
		}
	}
	diagnosis, err := diagnoseLocks(ctx, call, queues)
	if err != nil {
		return err
	}
	return showQueues(call, diagnosis, hints)
}

// readQueues returns the locks that the call is about, and hints at what else may be one.
func readQueues(ctx context.Context, call *command.Call, work *treeWork) (queues []lock.Queue, hints []string, _ error) {
	if call.Has("R") {
		found, err := findLocks(ctx, call, work)
		return found.Queues, otherEphemeralsHint(found), err
	}
	inspect := lock.Inspect
	if call.Has("W") {
		inspect = lock.InspectOrEmpty
	}
	for _, path := range call.Paths() {
		queue, err := inspect(ctx, call.Reader(), path)
		if call.Matches != nil && errors.Is(err, znode.NoNode) {
			continue // a container goes with its last contender
		}
		if err != nil {
			return nil, nil, err
		}
		if queue.Path != path && slices.Contains(call.Matches, queue.Path) {
			continue // the mutex of a semaphore that matches too
		}
		below := searchBelow(ctx, call, queue)
		queue.Nested = len(below) > 0
		queues = append(queues, queue)
		hints = append(hints, below...)
	}
	return queues, hints, nil
}

func findLocks(ctx context.Context, call *command.Call, work *treeWork) (lock.Found, error) {
	roots := tree.Topmost(call.Paths())
	finder := lock.NewFinder(roots...)
	for _, root := range roots {
		err := work.Walk(ctx, tree.Scope{Root: root, Detail: tree.Stats}, func(node *tree.Node) error {
			if node.Err != nil && !lock.IsContender(zpath.Base(node.Path)) { // a contender's name is enough to show it
				work.reportProblem(node.Err)
			}
			finder.Visit(node.Path, node.Ephemeral())
			return nil
		})
		matchHasGone := call.Matches != nil && errors.Is(err, znode.NoNode)
		if err != nil && !matchHasGone {
			return lock.Found{}, err
		}
	}
	work.progress.Done()
	return finder.Result(ctx, work.Reader)
}

// searchBelow returns hints at what lies below a path that is no known lock itself. It searches only a small tree in full.
func searchBelow(ctx context.Context, call *command.Call, queue lock.Queue) (hints []string) {
	const maxNodes, timeout = 10_000, 5 * time.Second
	if !queue.Nested || queue.Recognised() {
		return nil
	}
	finder := lock.NewFinder(queue.Path)
	nodes, complete := 0, true
	walkCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	job := tree.Job{Reader: call.Reader(), Session: call.Session(), Progress: func(string, int) {}}
	walkErr := job.Walk(walkCtx, tree.Scope{Root: queue.Path, Detail: tree.Stats}, func(node *tree.Node) error {
		nodes++
		if nodes > maxNodes {
			return errors.New("too many nodes")
		}
		complete = complete && (node.Err == nil || lock.IsContender(zpath.Base(node.Path)))
		if node.Depth > 1 { // the queue shows the children
			finder.Visit(node.Path, node.Ephemeral())
		}
		return nil
	})
	found, err := finder.Result(ctx, call.Reader())
	var paths []string
	for _, below := range found.Queues {
		paths = append(paths, below.Path)
	}
	if len(paths) > 0 {
		hints = append(hints, fmt.Sprintf(`%s further down: %s. "locks -R %s" shows them.`, output.Count(len(paths), "lock is", "locks are"), lock.FirstFew(paths), queue.Path))
	}
	hints = append(hints, otherEphemeralsHint(found)...)
	if !complete || walkErr != nil || err != nil {
		hints = append(hints, fmt.Sprintf(`Not every node further down was searched for locks. "locks -R %s" searches all.`, queue.Path))
	}
	return hints
}

func otherEphemeralsHint(found lock.Found) []string {
	if found.OtherEphemerals == 0 {
		return nil
	}
	count := output.Count(found.OtherEphemerals, "ephemeral node of no known recipe is", "ephemeral nodes of no known recipe are")
	return []string{fmt.Sprintf(`%s in %s. Any ephemeral node can be a lock: "locks PATH" shows them.`, count, lock.FirstFew(found.OtherParents))}
}

func showQueues(call *command.Call, diagnosis lock.Diagnosis, hints []string) error {
	viewer := viewerFor(call)
	for i, queue := range diagnosis.Queues {
		view := viewer.view(queue)
		view.spaced = i > 0
		if err := view.show(call.Out); err != nil {
			return err
		}
	}
	for _, hint := range hints {
		call.Out.InfoToStderr(output.Normal, hint)
	}
	if call.Has("W") && call.Out.Readable() {
		call.Out.InfoToStderr(output.Faint, `From here on, "released" also covers a session's end and a broken lock.`)
	}
	showDiagnosis(call.Out, diagnosis)
	return nil
}

func listClaims(call *command.Call) error {
	var table claimTable
	for _, claim := range call.Locks().Claims() {
		status := claim.Status()
		table = append(table, claimRecord{
			lockedRecord: lockedRecordOf(status), State: status.State.String(), Kind: status.Kind, Recipe: status.Recipe,
			Since: output.Time{Time: status.Since}, style: claimStyles[status.State],
		})
	}
	return output.TableToStdout(call.Out, table)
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
