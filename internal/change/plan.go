package change

import (
	"context"

	"zksh/internal/image"
	"zksh/internal/znode"
)

// Plan is a write that has been worked out but not sent. Making one only reads.
type Plan interface {
	// Actions visits the changes until it gets an error. A parent is created before its children.
	Actions(ctx context.Context, visit func(Action) error) error
	// Apply carries the plan out, once. The outcome counts what was written, also with an error.
	Apply(context.Context, znode.Writer) (Outcome, error)
}

// Sweep is a plan that treats every node of its subtrees alike, and finds them as it goes.
// Listing its actions takes a walk.
type Sweep interface {
	Plan
	// First returns the action for the first root, which stands for all the others.
	First() Action
}

// Outline returns the part of a plan that can be listed without a walk. It shows every risk but NoUndo.
func Outline(plan Plan) Plan {
	if sweep, isSweep := plan.(Sweep); isSweep {
		return Custom{Planned: []Action{sweep.First()}}
	}
	return plan
}

// Verb is what an Action does.
type Verb string

const (
	Create Verb = "create"
	Update Verb = "update"
	// Conflict is an update that the plan is not allowed to make.
	Conflict Verb = "conflict"
	// Raise brings a node's counter or version up.
	Raise  Verb = "raise"
	Delete Verb = "delete"
)

// Action is one change in a plan.
type Action struct {
	Verb Verb
	Path string
	// Aspects say what an update replaces, or what is raised.
	image.Aspects
	// Note says more, where the path and the aspects do not tell what happens.
	Note string
	// Writes is how many it takes to raise the node.
	Writes int

	// Before is the node's value or ACL, if the plan has read and kept that. Size is the length of that value, if SizeKnown.
	Before    *znode.Node
	Size      int
	SizeKnown bool
	// Unread is why a sweep could not look at the node, or below it.
	Unread error
	// Ephemeral marks the delete of a node that belongs to a session.
	Ephemeral bool
	// czxid is that of a node that a sweep has met.
	czxid int64

	// After has the new value and the new ACL, as far as the action writes them.
	After     State
	ACLSource ACLSource
	// SourceACL is the list that the value has where it comes from, if that list is not copied and is known.
	SourceACL []znode.ACL
	// WasPrivate means that not everybody could read the value, under a list that is not known.
	WasPrivate bool
}

// State is what a node is to hold.
type State struct {
	Value []byte
	ACL   []znode.ACL
	// Counter and Version are raised to, as far as the plan keeps those.
	Counter, Version int32
}

// ACLSource says who chose an action's ACL.
type ACLSource uint8

const (
	// Copied comes with the node, from a tree, an export or the journal.
	Copied ACLSource = iota
	// Given is the operator's choice.
	Given
	// Fallback is the open list of a node for which nobody chose one.
	Fallback
)

// DefaultACL goes on new nodes that have no list of their own.
type DefaultACL struct {
	List   []znode.ACL
	Source ACLSource
}

// OpenByDefault is the DefaultACL where the operator has chosen none.
func OpenByDefault() DefaultACL { return DefaultACL{znode.OpenACL(), Fallback} }

// WritesValue reports whether After.Value counts.
func (a Action) WritesValue() bool { return a.Verb == Create || a.Verb == Update && a.Value }

// WritesACL reports whether After.ACL counts.
func (a Action) WritesACL() bool { return a.Verb == Create || a.Verb == Update && a.ACL }

// Outcome counts what has been written.
type Outcome struct {
	Created, Updated, Deleted int
	// Counters and Versions count the nodes on which those were raised all the way.
	Counters, Versions int
	// TemporaryACLs means that some nodes may not have their final ACLs yet.
	TemporaryACLs bool
}

func (o *Outcome) count(action Action) {
	switch action.Verb {
	case Create:
		o.Created++
	case Update, Conflict:
		o.Updated++
	case Delete:
		o.Deleted++
	}
	if action.Counter {
		o.Counters++
	}
	if action.Version {
		o.Versions++
	}
}

// Nodes counts those that are created, updated or deleted.
func (o Outcome) Nodes() int { return o.Created + o.Updated + o.Deleted }

// Custom is a plan for a write that is more than steps on nodes, such as a change of the ensemble's members.
type Custom struct {
	Planned []Action
	Write   func(context.Context, znode.Writer) error
}

// Actions implements Plan.
func (c Custom) Actions(_ context.Context, visit func(Action) error) error {
	for _, action := range c.Planned {
		if err := visit(action); err != nil {
			return err
		}
	}
	return nil
}

// Apply implements Plan.
func (c Custom) Apply(ctx context.Context, w znode.Writer) (done Outcome, _ error) {
	if err := c.Write(ctx, w); err != nil {
		return done, err
	}
	for _, action := range c.Planned {
		done.count(action)
	}
	return done, nil
}
