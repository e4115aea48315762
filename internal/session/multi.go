package session

import (
	"context"
	"errors"

	"github.com/go-zookeeper/zk"

	"zksh/internal/crash"
	"zksh/internal/wire"
)

// StepKind is what a step of a transaction does.
type StepKind int

const (
	StepCreate StepKind = iota
	StepSet
	StepDelete
	StepCheck
)

// Step is one part of a transaction. Only a create uses more of Node than Path and Data,
// and it cannot make a container or a TTL node.
type Step struct {
	Kind    StepKind
	Node    NewNode
	Version int32
}

// CreateStep makes a node.
func CreateStep(node NewNode) Step { return Step{Kind: StepCreate, Node: node} }

// SetStep replaces a value.
func SetStep(path string, data []byte, version int32) Step {
	return Step{Kind: StepSet, Node: NewNode{Path: path, Data: data}, Version: version}
}

// DeleteStep removes a node.
func DeleteStep(path string, version int32) Step {
	return Step{Kind: StepDelete, Node: NewNode{Path: path}, Version: version}
}

// CheckStep fails the transaction unless the node exists with that version.
func CheckStep(path string, version int32) Step {
	return Step{Kind: StepCheck, Node: NewNode{Path: path}, Version: version}
}

// Size is the step's share of a request in bytes, without the chroot, rounded up by a few.
func (s Step) Size() int {
	const fixedFields = 25
	return fixedFields + len(s.Node.Path) + len(s.Node.Data) + aclSize(s.Node.ACL)
}

func aclSize(acl []ACL) int {
	const fixedFields = 12
	size := 0
	for _, entry := range acl {
		size += fixedFields + len(entry.Scheme) + len(entry.ID)
	}
	return size
}

// StepResult holds the path that a create made, or the stat after a set.
type StepResult struct {
	Path string
	Stat Stat
}

// StepError says which step, counted from 0, failed a transaction. Nothing was written.
type StepError struct {
	Index int
	Err   error
}

func (e *StepError) Error() string { return e.Err.Error() }
func (e *StepError) Unwrap() error { return e.Err }

// Multi carries out all the steps or none.
func (s *Session) Multi(ctx context.Context, steps []Step) ([]StepResult, error) {
	if len(steps) == 0 {
		return nil, nil
	}
	size := 0
	requests := make([]any, len(steps)) // the library's own parameter type
	for i, step := range steps {
		if err := checkValue(step.Node.Path, step.Node.Data); err != nil {
			return nil, &StepError{i, err}
		}
		size += step.Size() + len(s.address.Chroot)
		node, path := step.Node, step.Node.serverPath(s.address)
		switch step.Kind {
		case StepCreate:
			if node.Container || node.TTL > 0 {
				return nil, &StepError{i, errors.New("a transaction cannot make a container or TTL node")}
			}
			requests[i] = &zk.CreateRequest{Path: path, Data: node.Data, Acl: node.ACL, Flags: node.flags()}
		case StepSet:
			requests[i] = &zk.SetDataRequest{Path: path, Data: node.Data, Version: step.Version}
		case StepDelete:
			requests[i] = &zk.DeleteRequest{Path: path, Version: step.Version}
		case StepCheck:
			requests[i] = &zk.CheckVersionRequest{Path: path, Version: step.Version}
		}
	}
	firstPath := steps[0].Node.Path
	return write(ctx, s, firstPath, size, func(link *Link) ([]StepResult, error) {
		responses, err := callLibrary(ctx, link, firstPath, func(client *zk.Conn) ([]zk.MultiResponse, error) {
			return client.Multi(requests...)
		})
		for i, response := range responses {
			if response.Error != nil {
				return nil, &StepError{i, libraryError(response.Error, steps[i].Node.Path)}
			}
		}
		if err != nil {
			return nil, err
		}
		return link.stepResults(steps, responses), nil
	})
}

func (l *Link) stepResults(steps []Step, responses []zk.MultiResponse) []StepResult {
	results := make([]StepResult, len(responses))
	for i, response := range responses {
		results[i].Path = steps[i].Node.Path
		switch steps[i].Kind {
		case StepCreate:
			results[i].Path = l.created(steps[i].Node, response.String)
		case StepSet:
			results[i].Stat = *response.Stat
		case StepDelete:
			l.generation.ephemerals.remove(results[i].Path)
		}
	}
	return results
}

// StartMulti sends a transaction without waiting for its answer, which wait gives. Unlike calls of
// Multi, transactions started one after another reach the server in that order. Their creates make
// persistent nodes only.
func (s *Session) StartMulti(ctx context.Context, steps []Step) (wait func() error) {
	size := 0
	writes := make([]wire.Write, len(steps))
	for i, step := range steps {
		size += step.Size() + len(s.address.Chroot)
		writes[i] = wire.Write{
			Op: stepOps[step.Kind], Path: s.address.ServerPath(step.Node.Path),
			Data: step.Node.Data, ACL: step.Node.ACL, Version: step.Version,
		}
	}
	var err error
	sent, done := make(chan struct{}), make(chan struct{})
	crash.Go(func() {
		defer close(done)
		_, err = write(ctx, s, steps[0].Node.Path, size, func(link *Link) (struct{}, error) {
			replies := make(chan wire.Reply, 1)
			link.conn.Send(wire.Multi(writes, size), func(reply wire.Reply) { replies <- reply })
			close(sent)
			select {
			case reply := <-replies:
				return struct{}{}, link.multiOutcome(steps, reply)
			case <-ctx.Done():
				return struct{}{}, context.Cause(ctx)
			}
		})
	})
	select {
	case <-sent:
	case <-done:
	}
	return func() error {
		<-done
		return err
	}
}

var stepOps = [...]wire.Op{StepCreate: wire.OpCreate, StepSet: wire.OpSetData, StepDelete: wire.OpDelete, StepCheck: wire.OpCheck}

func (l *Link) multiOutcome(steps []Step, reply wire.Reply) error {
	if index, code := reply.FailedWrite(len(steps)); code != 0 {
		return &StepError{index, codeError(code, steps[index].Node.Path)}
	}
	if reply.Code != 0 {
		return l.explain(codeError(reply.Code, steps[0].Node.Path))
	}
	for _, step := range steps {
		if step.Kind == StepDelete {
			l.generation.ephemerals.remove(step.Node.Path)
		}
	}
	return nil
}
