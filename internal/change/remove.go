package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"zksh/internal/image"
	"zksh/internal/value"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// removal is a node to delete, as long as it stays as it was seen.
type removal struct {
	path string
	seen image.Revision
	size int32
	// unreadable means that the node is to go even though it cannot be read.
	unreadable bool
	ephemeral  bool
	// copy, if set, is the path of a node that must hold this one's value.
	copy string
}

func removalOf(path string, stat znode.Stat) removal {
	return removal{path: path, seen: image.RevisionOf(stat), size: stat.DataLength, ephemeral: stat.EphemeralOwner != 0}
}

func (r removal) action() Action {
	return Action{Verb: Delete, Path: r.path, Size: int(r.size), SizeKnown: true, Ephemeral: r.ephemeral}
}

// remover deletes nodes that have not changed. A delete can check only the data version, so each
// transaction's nodes are read again just before it is sent.
type remover struct {
	applying
	// moving is the copy whose source is being removed, or nil.
	moving *Copy
	// staying holds the nodes that are not to be deleted after all, and those above them.
	staying pathSet
	// gone holds the nodes that somebody else has deleted, and copyGone the copies.
	gone, copyGone pathSet
	// refusedOnce holds the nodes that have failed a transaction.
	refusedOnce pathSet
	// scratch starts the names of the guards. It is empty once the server has refused to make one.
	scratch string
	problem func(error)
	// deleted hears how many nodes each transaction has removed.
	deleted func(nodes int)
}

// deletes is a transaction that is ready to be sent.
type deletes struct {
	steps []znode.Step
	// owners has, for each step, the node that it is for.
	owners []string
	// children counts the deletes by parent.
	children map[string]int32
	// parents has the stats of the parents that remain.
	parents map[string]znode.Stat
	nodes   int
}

func (a applying) newRemover(deleted func(nodes int)) *remover {
	return &remover{
		applying: a, staying: pathSet{}, gone: pathSet{}, copyGone: pathSet{}, refusedOnce: pathSet{},
		scratch: scratchName() + "-", problem: a.Problem, deleted: deleted,
	}
}

func (r *remover) keep(path string, why error) {
	if !r.staying[path] {
		r.staying.addWithAncestors(path)
		r.problem(why)
	}
}

// stepsFor deletes a node, in the transaction that checks its copy.
//
// A child that was deleted and made anew has the version that is checked, but has raised its parent's
// counter. So a parent gets a guard: a sequential child that is deleted by the number that it must have.
func (r *remover) stepsFor(node removal, copyVersion int32, guarded bool) (steps []znode.Step) {
	if node.copy != "" {
		steps = append(steps, znode.CheckStep(node.copy, copyVersion))
	}
	if guarded && r.scratch != "" {
		guard := zpath.Child(node.path, r.scratch)
		create := znode.CreateStep(znode.NewNode{Path: guard, ACL: znode.OpenACL(), Sequential: true})
		remove := znode.DeleteStep(fmt.Sprintf("%s%010d", guard, node.seen.Counter), 0)
		steps = append(steps, znode.For(znode.Scratch, create, remove)...)
	}
	if node.unreadable && node.seen.Czxid == 0 {
		node.seen.Version = znode.AnyVersion // its stat is hidden too
	}
	return append(steps, znode.DeleteStep(node.path, node.seen.Version))
}

// sizeOf bounds a node's share of a transaction.
func (r *remover) sizeOf(node removal) int {
	return r.Session.LoggedSize(r.stepsFor(node, 0, node.seen.Counter > 0)...)
}

// removeAll deletes nodes that are listed children first, and names those that stay.
func (r *remover) removeAll(ctx context.Context, nodes []removal) error {
	sending, release := withGrace(ctx)
	defer release()
	defer r.nameGone()
	most := r.batchSteps()
	pacer, yielded := r.Pacer(), false
	for limit := most; len(nodes) > 0; {
		count := 1
		for size := r.sizeOf(nodes[0]); count < min(limit, len(nodes)); count++ {
			size += r.sizeOf(nodes[count])
			if size > BatchBytes {
				break
			}
		}
		if err := pacer.Admit(ctx, count); err != nil {
			return err
		}
		txn, err := r.prepare(ctx, nodes[:count])
		if err != nil {
			return err
		}
		// Another move of the same tree deletes in the same order. The one that is behind leaves it the rest.
		if r.moving != nil && r.gone[nodes[0].path] {
			yielded = true
		}
		if !yielded {
			_, err = znode.Write(sending, r.writer, txn.steps...)
			if refusal, refused := errors.AsType[*znode.StepError](err); refused {
				r.noteRefusal(txn, refusal)
				limit = max(count/2, 1)
				continue
			} else if err != nil {
				return r.explainHangUp(txn.steps, err)
			}
			if err := r.finish(ctx, txn); err != nil {
				return err
			}
		}
		nodes, limit = nodes[count:], min(2*limit, most)
	}
	return nil
}

// removeAtOnce deletes the nodes in one transaction with the first steps. If any has changed, it writes nothing.
func (r *remover) removeAtOnce(ctx context.Context, first []znode.Step, nodes []removal, landed func([]znode.Step, []znode.StepResult)) error {
	sending, release := withGrace(ctx)
	defer release()
	var changed error
	r.problem = func(err error) { changed = cmp.Or(changed, znode.WithDetail(err, "It has changed since it was read.")) }
	for {
		txn, err := r.prepare(ctx, nodes)
		r.nameGone()
		if err != nil || changed != nil {
			return cmp.Or(err, changed)
		}
		results, err := znode.Write(sending, r.writer, slices.Concat(first, txn.steps)...)
		if refusal, refused := errors.AsType[*znode.StepError](err); refused && refusal.Index >= len(first) {
			index := refusal.Index - len(first)
			if r.dropGuards(txn.steps[index], refusal) {
				continue
			}
			if owner := txn.owners[index]; txn.steps[index].Node.Path != owner {
				return &znode.Error{Code: znode.NotEmpty, Path: owner, Detail: "Its children have changed since they were read."}
			}
		}
		if err != nil {
			return err
		}
		landed(first, results)
		return r.finish(ctx, txn)
	}
}

// noteRefusal gives a node one more try, since reading it again tells better what has happened.
func (r *remover) noteRefusal(txn *deletes, refusal *znode.StepError) {
	switch owner := txn.owners[refusal.Index]; {
	case r.dropGuards(txn.steps[refusal.Index], refusal):
	case r.refusedOnce[owner]:
		r.keep(owner, znode.WithDetail(refusal.Err, owner+" was not deleted."))
	default:
		r.refusedOnce[owner] = true
	}
}

// dropGuards reports whether the step is a guard that we may not make. Then the work goes on without guards.
func (r *remover) dropGuards(step znode.Step, refusal error) bool {
	if step.Purpose != znode.Scratch || step.Kind != znode.StepCreate || errors.Is(refusal, znode.NoNode) {
		return false
	}
	r.scratch = ""
	return true
}

// prepare reads the nodes, their copies and their parents, and returns the deletes of those that are unchanged.
func (r *remover) prepare(ctx context.Context, nodes []removal) (*deletes, error) {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(node removal) bool { return r.gone[node.path] })
	txn := &deletes{children: map[string]int32{}, parents: map[string]znode.Stat{}}
	var reads []znode.Read
	for _, node := range nodes {
		txn.parents[zpath.Parent(node.path)] = znode.Stat{}
		delete(txn.parents, node.path)
		reads = append(reads, znode.Read{Kind: znode.ReadData, Path: node.path})
		if node.copy != "" {
			reads = append(reads, znode.Read{Kind: znode.ReadData, Path: node.copy})
		}
	}
	if err := r.readParents(ctx, txn, func(path string, stat znode.Stat) { txn.parents[path] = stat }); err != nil {
		return nil, err
	}
	return txn, r.writer.ReadEach(ctx, reads, func(i int, found znode.Node, err error) error {
		node := nodes[0]
		if reads[i].Path == node.path {
			r.checkNode(node, found.Stat, txn.children[node.path], err)
			if node.copy != "" {
				return nil
			}
		} else if err := r.checkCopy(node, found, err); err != nil {
			return err
		}
		nodes = nodes[1:]
		if !r.staying[node.path] && !r.gone[node.path] {
			for _, step := range r.stepsFor(node, found.Stat.Version, txn.children[node.path] > 0) {
				txn.steps, txn.owners = append(txn.steps, step), append(txn.owners, node.path)
			}
			txn.children[zpath.Parent(node.path)]++
			txn.nodes++
		}
		return nil
	})
}

func (r *remover) readParents(ctx context.Context, txn *deletes, visit func(path string, stat znode.Stat)) error {
	var reads []znode.Read
	for path := range txn.parents {
		reads = append(reads, znode.Read{Kind: znode.ReadData, Path: path})
	}
	return r.writer.ReadEach(ctx, reads, func(i int, node znode.Node, err error) error {
		if err == nil {
			visit(reads[i].Path, node.Stat)
		}
		return nil
	})
}

func (r *remover) checkNode(node removal, stat znode.Stat, childrenGoing int32, err error) {
	switch {
	case errors.Is(err, znode.NoNode):
		r.gone[node.path] = true
	case node.unreadable && errors.Is(err, znode.NoAuth):
	case err != nil:
		r.keep(node.path, znode.WithDetail(err, "It was not deleted."))
	case stat.NumChildren > childrenGoing:
		r.keep(node.path, &znode.Error{Code: znode.NotEmpty, Path: node.path, Detail: "Another client has made nodes below it since it was read. They stay."})
	case image.RevisionOf(stat) != node.seen:
		r.keep(node.path, &znode.Error{Code: znode.BadVersion, Path: node.path, Detail: "It has changed since it was read, and stays."})
	}
}

func (r *remover) checkCopy(node removal, found znode.Node, denied error) error {
	index, _ := r.moving.img.Find(node.path)
	data, err := r.moving.img.Value(index)
	switch {
	case r.gone[node.path]:
	case errors.Is(denied, znode.NoNode):
		r.copyGone[node.copy] = true
		r.staying.addWithAncestors(node.path)
	case denied != nil:
		r.keep(node.path, znode.WithDetail(denied, "This copy cannot be checked, so "+node.path+" stays."))
	case !value.Same(data, found.Data) || found.Stat.EphemeralOwner != 0:
		r.keep(node.path, &znode.Error{Code: znode.BadVersion, Path: node.copy, Detail: "Another client has written to this copy, so " + node.path + " stays."})
	}
	return err
}

// finish counts a transaction that has landed. A parent that remains had no guard, so its counter is compared now.
func (r *remover) finish(ctx context.Context, txn *deletes) error {
	r.deleted(txn.nodes)
	maps.DeleteFunc(txn.parents, func(path string, before znode.Stat) bool { return before.Czxid == 0 || txn.children[path] == 0 })
	return r.readParents(ctx, txn, func(path string, after znode.Stat) {
		before := txn.parents[path]
		made, gained := after.Counter()-before.Counter(), after.NumChildren-before.NumChildren+txn.children[path]
		if made > 0 && made > gained {
			r.Warn(fmt.Sprintf("Another client made and deleted nodes in %s just as we deleted there. If it made one of ours anew, that is lost.", path))
		}
	})
}

// nameGone names the roots of what others deleted during a move.
func (r *remover) nameGone() {
	if r.moving == nil {
		return
	}
	name := func(gone pathSet, detail func(path string) string) {
		for _, path := range slices.Sorted(maps.Keys(gone)) {
			if !gone[zpath.Parent(path)] {
				r.problem(&znode.Error{Code: znode.NoNode, Path: path, Detail: detail(path)})
			}
		}
	}
	name(r.gone, func(path string) string {
		return "Another client deleted it during the move. Its copy is still at " + zpath.Rebase(path, r.moving.img.Root, r.moving.Root) + "."
	})
	name(r.copyGone, func(path string) string {
		return "Another client deleted this copy, so " + zpath.Rebase(path, r.moving.Root, r.moving.img.Root) + " stays."
	})
}
