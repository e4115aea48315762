package tree

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"zksh/internal/znode"
	"zksh/internal/zpath"
)

const (
	// A round reads up to roundNodes nodes, and stops early once it has taken in roundBytes.
	roundNodes = 16 << 10
	roundBytes = 8 << 20
	// With maxWaiting nodes read ahead of their turn, rounds shrink to smallRound.
	maxWaiting = 64 << 10
	smallRound = 512
)

var errRoundFull = errors.New("the round has taken in enough")

// entry is a node between being read and being visited. It is small, since most are bare leaves.
type entry struct {
	path         string
	parent       *entry
	index, depth int32
	listed       bool
	branch       *branch // nil for a leaf
	// found is nil until the node's stat has been read, or a read has failed.
	found *answer
}

type branch struct {
	names       []string
	hasExcluded bool
	// below has a slot for each child to walk, filled while that child waits for its turn.
	below []*entry
}

type answer struct {
	data []byte
	stat znode.Stat
	kind znode.Kind
	ttl  time.Duration
	err  error
}

func answerOf(node znode.Node, err error) *answer {
	return &answer{node.Data, node.Stat, node.Kind, node.TTL, err}
}

func (e *entry) failed() bool { return e.found != nil && e.found.err != nil }

func (e *entry) valueBytes() int {
	if e.found == nil {
		return 0
	}
	return len(e.found.data)
}

// children is the span of those to walk, which may be empty.
func (e *entry) children() span {
	if e.branch == nil {
		return span{}
	}
	return span{e, 0, int32(len(e.branch.below))}
}

// span is a range of an entry's children.
type span struct {
	parent   *entry
	from, to int32
}

// prefetcher finds the tree's shape. A depth-first walk knows only its next node, which would leave
// nothing to batch. So each round reads the first few thousand of the unread nodes known so far,
// and those wait until everything before them has been read.
type prefetcher struct {
	Job
	scope Scope
	pacer Pacer
	// unread and unreleased are stacks whose tops come first in the walk.
	unread, unreleased []span
	round              []*entry // kept for its capacity

	waiting, waitingValueBytes int
	// namesOnly is set once values have proved too large to wait. The walker then reads them in their turn.
	namesOnly bool
}

func newPrefetcher(job Job, scope Scope) *prefetcher {
	aboveRoot := &entry{depth: -1, branch: &branch{below: make([]*entry, 1)}}
	root := aboveRoot.children()
	return &prefetcher{
		Job: job, scope: scope, pacer: job.Pacer(),
		unread: []span{root}, unreleased: []span{root}, namesOnly: scope.Detail == Names,
	}
}

// run sends every node, in the walk's order.
func (p *prefetcher) run(ctx context.Context, runs chan<- []*entry) error {
	for len(p.unread) > 0 {
		round := p.nextRound()
		if err := p.pacer.Admit(ctx, len(round)); err != nil {
			return err
		}
		if err := p.read(ctx, round); err != nil {
			return err
		}
		p.store(round)
		most := p.Burst(roundNodes)
		for run := p.release(most); len(run) > 0; run = p.release(most) {
			select {
			case runs <- run:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
	return nil
}

// advance takes the first child of the span on top of a stack.
func advance(stack []span) []span {
	top := &stack[len(stack)-1]
	top.from++
	if top.from == top.to {
		*top = span{} // the stack's spare capacity would keep the parent's names in memory
		return stack[:len(stack)-1]
	}
	return stack
}

func (p *prefetcher) nextRound() []*entry {
	round := p.round[:0]
	limit := p.Burst(min(max(maxWaiting-p.waiting, smallRound), cmp.Or(p.scope.Round, roundNodes)))
	for bytes := 0; len(p.unread) > 0 && len(round) < limit && bytes < roundBytes; p.unread = advance(p.unread) {
		top := p.unread[len(p.unread)-1]
		e := &entry{path: p.scope.Root, parent: top.parent, index: top.from, depth: top.parent.depth + 1}
		if e.depth > 0 {
			e.path = zpath.Child(e.parent.path, e.parent.branch.names[e.index])
		}
		bytes += len(e.path)
		round = append(round, e)
	}
	p.round = round
	return round
}

// read marks as listed the entries that it has finished, which include the first.
func (p *prefetcher) read(ctx context.Context, round []*entry) error {
	if p.scope.List != nil {
		return p.listAll(ctx, round)
	}
	toList := round
	if !p.namesOnly {
		// A stat tells a leaf, so most nodes take one read and not two.
		toList = nil
		err := p.readUntilFull(ctx, znode.ReadData, round, func(e *entry, node znode.Node, err error) int {
			e.found = answerOf(node, err)
			if p.scope.Detail < Values {
				e.found.data = nil
			}
			e.listed = node.Stat.NumChildren == 0 || p.atLimit(e)
			if !e.listed {
				toList = append(toList, e)
			}
			return e.valueBytes()
		})
		if err != nil {
			return err
		}
		p.namesOnly = round[len(round)-1].found == nil
	}
	return p.readUntilFull(ctx, znode.ReadNames, toList, p.keepNames)
}

// listAll keeps every answer, however many bytes they have, since none may be asked for again.
func (p *prefetcher) listAll(ctx context.Context, round []*entry) error {
	paths := make([]string, len(round))
	for i, e := range round {
		paths[i] = e.path
	}
	listings, err := p.scope.List(ctx, paths)
	for i, listing := range listings {
		p.keepNames(round[i], znode.Node{Children: listing.Children}, listing.Err)
	}
	return err
}

func (p *prefetcher) keepNames(e *entry, node znode.Node, err error) (bytes int) {
	const perName = 24
	e.listed = true
	if err != nil {
		e.found = &answer{err: err}
	} else if len(node.Children) > 0 {
		if p.scope.Order != nil {
			node.Children = slices.SortedFunc(slices.Values(node.Children), p.scope.Order)
		}
		names := p.Exclude.kept(node.Children, e.path, p.scope.Root)
		e.branch = &branch{names: names, hasExcluded: len(names) < len(node.Children)}
	}
	for _, name := range node.Children {
		bytes += perName + len(name)
	}
	return bytes
}

// readUntilFull hands each answer to keep, which returns how many bytes it kept.
func (p *prefetcher) readUntilFull(ctx context.Context, kind znode.ReadKind, entries []*entry, keep func(*entry, znode.Node, error) int) error {
	reads := make([]znode.Read, len(entries))
	for i, e := range entries {
		reads[i] = znode.Read{Kind: kind, Path: e.path}
	}
	bytes := 0
	err := p.Reader.ReadEach(ctx, reads, func(i int, node znode.Node, err error) error {
		bytes += keep(entries[i], node, err)
		if bytes > roundBytes {
			return errRoundFull
		}
		return nil
	})
	if err == errRoundFull {
		return nil
	}
	return err
}

func (p *prefetcher) atLimit(e *entry) bool { return int(e.depth)+1 == p.scope.Levels }

// store puts the round's nodes in their places, and what is still to be read back on the stack.
func (p *prefetcher) store(round []*entry) {
	for _, e := range slices.Backward(round) {
		if !e.listed {
			p.unread = append(p.unread, span{e.parent, e.index, e.index + 1})
			continue
		}
		e.parent.branch.below[e.index] = e
		p.waiting++
		p.waitingValueBytes += e.valueBytes()
		if e.branch != nil && len(e.branch.names) > 0 && !p.atLimit(e) {
			e.branch.below = make([]*entry, len(e.branch.names))
			p.unread = append(p.unread, e.children())
		}
	}
	p.namesOnly = p.namesOnly || p.waitingValueBytes > roundBytes
}

// release returns up to most of the nodes whose turn has come.
func (p *prefetcher) release(most int) []*entry {
	run := make([]*entry, 0, min(most, p.waiting))
	for len(p.unreleased) > 0 && len(run) < most {
		top := p.unreleased[len(p.unreleased)-1]
		e := top.parent.branch.below[top.from]
		if e == nil {
			break
		}
		top.parent.branch.below[top.from] = nil
		p.unreleased = advance(p.unreleased)
		if children := e.children(); children.to > 0 {
			p.unreleased = append(p.unreleased, children)
		}
		p.waiting--
		p.waitingValueBytes -= e.valueBytes()
		run = append(run, e)
	}
	return run
}
