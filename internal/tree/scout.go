package tree

import (
	"context"
	"errors"
	"slices"

	"zksh/internal/session"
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

// entry is a node between being read and being visited.
type entry struct {
	Node
	place           span
	hasStat, listed bool
	// below has a slot for each child to walk, filled while that child is being read or waits.
	below []*entry
}

// span is a range of an entry's children.
type span struct {
	parent   *entry
	from, to int
}

// scout finds the tree's shape. A depth-first walk knows only its next node, which would leave
// nothing to batch. So each round reads the first few thousand of the unread nodes known so far,
// and those wait until everything before them has been read.
type scout struct {
	Job
	scope Scope
	pacer pacer
	// unread and unreleased are stacks whose tops come first in the walk.
	unread, unreleased []span

	waiting, waitingValueBytes int
	// namesOnly is set once values have proved too large to wait. The walker then reads them in their turn.
	namesOnly bool
}

func newScout(job Job, scope Scope) *scout {
	aboveRoot := &entry{Node: Node{Depth: -1}, below: make([]*entry, 1)}
	root := span{aboveRoot, 0, 1}
	return &scout{
		Job: job, scope: scope, pacer: pacer{rate: job.Rate},
		unread: []span{root}, unreleased: []span{root}, namesOnly: scope.Detail == Names,
	}
}

// explore sends every node, in the walk's order.
func (s *scout) explore(ctx context.Context, runs chan<- []*entry) error {
	for len(s.unread) > 0 {
		round := s.nextRound()
		if err := s.pacer.admit(ctx, len(round)); err != nil {
			return err
		}
		if err := s.read(ctx, round); err != nil {
			return err
		}
		s.file(round)
		for run := range slices.Chunk(s.release(), s.burst(roundNodes)) {
			select {
			case runs <- slices.Clone(run):
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
	return nil
}

func (s *scout) nextRound() []*entry {
	var round []*entry
	limit := s.burst(min(max(maxWaiting-s.waiting, smallRound), roundNodes))
	for bytes := 0; len(s.unread) > 0 && len(round) < limit && bytes < roundBytes; {
		top := &s.unread[len(s.unread)-1]
		parent, index := top.parent, top.from
		if top.from++; top.from == top.to {
			s.unread = s.unread[:len(s.unread)-1]
		}
		e := &entry{
			Node:  Node{Path: s.scope.Root, Depth: parent.Depth + 1, Last: index == len(parent.below)-1},
			place: span{parent, index, index + 1},
		}
		if e.Depth > 0 {
			e.Path = zpath.Child(parent.Path, parent.Children[index])
		}
		bytes += len(e.Path)
		round = append(round, e)
	}
	return round
}

// read marks as listed the entries that it has finished, which include the first.
func (s *scout) read(ctx context.Context, round []*entry) error {
	toList := round
	if !s.namesOnly {
		// A stat tells a leaf, so most nodes take one read and not two.
		toList = nil
		err := s.readUntilFull(ctx, session.ReadData, round, func(e *entry, node session.Node) int {
			e.Stat, e.hasStat = node.Stat, true
			if s.scope.Detail >= Values {
				e.Data = node.Data
			}
			if e.listed = e.Stat.NumChildren == 0 || s.atLimit(e); !e.listed {
				toList = append(toList, e)
			}
			return len(e.Data)
		})
		if err != nil {
			return err
		}
		s.namesOnly = !round[len(round)-1].hasStat
	}
	return s.readUntilFull(ctx, session.ReadNames, toList, func(e *entry, node session.Node) (bytes int) {
		const perName = 24
		e.Children, e.listed = node.Children, true
		for _, name := range e.Children {
			bytes += perName + len(name)
		}
		return bytes
	})
}

// readUntilFull hands each answer to keep, which returns how many bytes it kept.
func (s *scout) readUntilFull(ctx context.Context, kind session.ReadKind, entries []*entry, keep func(*entry, session.Node) int) error {
	bytes := 0
	err := s.Session.ReadEach(ctx, readsOf(kind, entries), func(i int, node session.Node, err error) error {
		entries[i].Err = err
		if bytes += keep(entries[i], node); bytes > roundBytes {
			return errRoundFull
		}
		return nil
	})
	if err == errRoundFull {
		return nil
	}
	return err
}

func (s *scout) atLimit(e *entry) bool { return e.Depth+1 == s.scope.Levels }

// file puts the round's nodes in their places, and what is still to be read back on the stack.
func (s *scout) file(round []*entry) {
	for _, e := range slices.Backward(round) {
		if !e.listed {
			s.unread = append(s.unread, e.place)
			continue
		}
		e.place.parent.below[e.place.from] = e
		s.waiting++
		s.waitingValueBytes += len(e.Data)
		if len(e.Children) > 0 && !s.atLimit(e) {
			e.below = make([]*entry, len(e.Children))
			s.unread = append(s.unread, span{e, 0, len(e.below)})
		}
	}
	s.namesOnly = s.namesOnly || s.waitingValueBytes > roundBytes
}

// release returns the nodes whose turn has come.
func (s *scout) release() []*entry {
	var run []*entry
	for len(s.unreleased) > 0 {
		top := &s.unreleased[len(s.unreleased)-1]
		e := top.parent.below[top.from]
		if e == nil {
			break
		}
		top.parent.below[top.from] = nil
		if top.from++; top.from == top.to {
			s.unreleased = s.unreleased[:len(s.unreleased)-1]
		}
		if len(e.below) > 0 {
			s.unreleased = append(s.unreleased, span{e, 0, len(e.below)})
		}
		s.waiting--
		s.waitingValueBytes -= len(e.Data)
		run = append(run, e)
	}
	return run
}
