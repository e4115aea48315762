package change

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"zksh/internal/acl"
	"zksh/internal/value"
	"zksh/internal/znode"
)

const (
	// SampleSize is how many actions of each verb a question shows.
	SampleSize = 5
	// maxGrouped is how many updates are kept if their old values are at hand, so that equal changes can be shown as one.
	maxGrouped = 10_000
	// manyNew is the most nodes that a plan makes without a question.
	manyNew = 100
)

// Review sums up a plan's actions.
type Review struct {
	// Outcome is what the plan would write. Updated includes the conflicts.
	Outcome
	// ACLsOnly counts the updates that leave the value alone, and Ephemerals the deletes of such nodes.
	ACLsOnly, Ephemerals int
	// Unread counts the nodes below which a sweep may find more.
	Unread int
	// Opened counts the updates that are known to let more people read a node. FirstOpened is the path of one.
	Opened      int
	FirstOpened string
	// Writes is what it takes to raise counters and versions.
	Writes int
	// Sample has the first actions of each verb.
	Sample []Action
	// GivenACLs has the first action for each list that the operator has chosen.
	GivenACLs []Action

	// furthest is the raise that takes the most writes, and newest is the node of a sweep that was made last.
	furthest, newest Action
	// oldBytes adds up the paths and values of the replaced nodes. unsized has the paths of those whose value is not in it.
	oldBytes int64
	unsized  []string
}

// ReviewOf sums a plan up. each, unless it is nil, sees every action too.
func ReviewOf(ctx context.Context, plan Plan, each func(Action) error) (*Review, error) {
	r := &Review{}
	isNew := newLists()
	return r, plan.Actions(ctx, func(action Action) error {
		r.add(action)
		if action.WritesACL() && action.ACLSource == Given && isNew(action.After.ACL) {
			r.GivenACLs = append(r.GivenACLs, action)
		}
		if each == nil {
			return nil
		}
		return each(action)
	})
}

func (r *Review) add(action Action) {
	r.count(action)
	if action.Unread != nil {
		r.Unread++
	}
	if action.czxid > r.newest.czxid {
		r.newest = action
	}
	seen := 0
	switch action.Verb {
	case Create:
		seen = r.Created
	case Update, Conflict:
		seen = r.Updated
		if action.ACL && !action.Value {
			r.ACLsOnly++
		}
		if action.opens() {
			r.Opened++
			r.FirstOpened = cmp.Or(r.FirstOpened, action.Path)
		}
	case Delete:
		seen = r.Deleted
		if action.Ephemeral {
			r.Ephemerals++
		}
	case Raise:
		r.Writes += action.Writes
		if action.Writes > r.furthest.Writes {
			r.furthest = action
		}
		return
	}
	groupable := action.Verb == Update && action.Before != nil
	if seen <= SampleSize || groupable && seen <= maxGrouped {
		r.Sample = append(r.Sample, action)
	}
	if action.Verb != Create {
		r.oldBytes += int64(len(action.Path) + action.Size)
		if !action.SizeKnown {
			r.unsized = append(r.unsized, action.Path)
		}
	}
}

func (a Action) opens() bool {
	if !a.ACL || a.Before == nil || a.Before.ACL == nil {
		return false
	}
	// "auth" stands for us, who have read the node already.
	others := slices.DeleteFunc(slices.Clone(a.After.ACL), func(entry znode.ACL) bool { return entry.Scheme == "auth" })
	return acl.MoreReaders(others, a.Before.ACL)
}

// Empty reports whether the plan writes nothing.
func (r *Review) Empty() bool { return r.Nodes()+r.Writes == 0 }

// Large reports whether the plan replaces several nodes or may, or makes many.
func (r *Review) Large() bool { return r.Updated+r.Deleted+r.Unread > 1 || r.Created > manyNew }

// Gained reports whether a sweep has found nodes that an earlier review of it lacks. path is one of them, if that can be told.
func (r *Review) Gained(earlier *Review) (path string, gained bool) {
	if r.newest.czxid > earlier.newest.czxid {
		return r.newest.Path, true
	}
	// An unreadable node shows no czxid, and one may have been made behind the earlier walk.
	return "", r.Nodes() > earlier.Nodes() || r.Unread > earlier.Unread
}

// ReadSample fills in what the nodes hold now. Before stays nil for one that is missing or hidden.
func (j Job) ReadSample(ctx context.Context, sample []Action) error {
	lacksBefore := func(action Action) bool { return action.Verb != Create && action.Before == nil && action.Note == "" }
	present, err := j.readPresent(ctx, sample, lacksBefore)
	for i, now := range present {
		sample[i].Before = cmp.Or(sample[i].Before, now)
	}
	return err
}

// CheckSample fails if a node no longer is as a question has shown it.
func (j Job) CheckSample(ctx context.Context, sample []Action) error {
	present, err := j.readPresent(ctx, sample, func(action Action) bool { return action.Before != nil })
	for i, now := range present {
		action := sample[i]
		then := action.Before
		switch {
		case now == nil: // the write itself will say so
		case now.Stat.Czxid != then.Stat.Czxid:
			return &znode.Error{Code: znode.BadVersion, Path: action.Path, Detail: "Another client has made it anew since the question was asked."}
		case action.Value && !value.Same(now.Data, then.Data), action.ACL && now.Stat.Aversion != then.Stat.Aversion:
			return &znode.Error{Code: znode.BadVersion, Path: action.Path, Detail: "Another client has changed it since the question was asked."}
		}
	}
	return err
}

// readPresent returns for each wanted action the part of its node that it replaces, and otherwise nil.
func (j Job) readPresent(ctx context.Context, actions []Action, wanted func(Action) bool) ([]*znode.Node, error) {
	var reads []znode.Read
	var owners []int
	for i, action := range actions {
		if !wanted(action) {
			continue
		}
		if action.Value || !action.ACL {
			reads = append(reads, znode.Read{Kind: znode.ReadData, Path: action.Path})
			owners = append(owners, i)
		}
		if action.ACL {
			reads = append(reads, znode.Read{Kind: znode.ReadACL, Path: action.Path})
			owners = append(owners, i)
		}
	}
	present := make([]*znode.Node, len(actions))
	readAt := func(i int) znode.Read { return reads[i] }
	return present, j.ReadPaths(ctx, len(reads), readAt, func(i int, node znode.Node, err error) error {
		owner := owners[i]
		switch {
		case err != nil:
			return unlessUnseen(err)
		case reads[i].Kind == znode.ReadData, !actions[owner].Value:
			present[owner] = &node
		case present[owner] != nil:
			present[owner].ACL = node.ACL
		}
		return nil
	})
}

// unlessUnseen passes over the error for a node that is missing, or that we cannot read.
func unlessUnseen(err error) error {
	for _, code := range []znode.Code{znode.NoNode, znode.NoAuth, znode.NotSaved, znode.ReplyTooLarge} {
		if errors.Is(err, code) {
			return nil
		}
	}
	return err
}
