package lock

import (
	"context"
	"errors"

	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// node is what could be read of a znode.
type node struct {
	// Data is nil if Unreadable. Stat may be zero then: from ZooKeeper 3.9 on, the ACL hides it too.
	Data       []byte
	Stat       znode.Stat
	Unreadable bool
}

func (n node) ephemeral() bool { return n.Stat.EphemeralOwner != 0 }

// hidden reports that we cannot even tell whether the node is ephemeral.
func (n node) hidden() bool { return n.Unreadable && n.Stat.Czxid == 0 }

// nodeSet holds nodes by path. A node that does not exist is left out.
type nodeSet map[string]node

// read adds the nodes at paths, with their values if kind is ReadData.
func (nodes nodeSet) read(ctx context.Context, r znode.Reader, kind znode.ReadKind, paths []string) error {
	return r.ReadEach(ctx, znode.ReadsOf(kind, paths), func(i int, found znode.Node, err error) error {
		path := paths[i]
		switch {
		case err == nil:
			nodes[path] = node{Data: found.Data, Stat: found.Stat}
		case errors.Is(err, znode.NoAuth):
			nodes[path] = node{Stat: nodes[path].Stat, Unreadable: true}
		case errors.Is(err, znode.NoNode):
			delete(nodes, path)
		default:
			return err
		}
		return nil
	})
}

// Inspect reads the queue at path.
func Inspect(ctx context.Context, r znode.Reader, path string) (Queue, error) {
	listings, err := list(ctx, r, []string{path})
	if err == nil {
		err = listings[0].err
	}
	if err != nil {
		return Queue{}, err
	}
	queues, err := readQueues(ctx, r, listings)
	if err != nil {
		return Queue{}, err
	}
	return queues[0], nil
}

// InspectOrEmpty is Inspect, but takes a missing path for an empty queue.
func InspectOrEmpty(ctx context.Context, r znode.Reader, path string) (Queue, error) {
	queue, err := Inspect(ctx, r, path)
	if errors.Is(err, znode.NoNode) {
		return Queue{Path: path, Time: r.Now()}, nil
	}
	return queue, err
}

// InspectAround reads the queue that a contender's node belongs to, or did before it was deleted.
func InspectAround(ctx context.Context, r znode.Reader, node string) (Queue, error) {
	path := zpath.Parent(node)
	if isCuratorFolder(path) {
		if queue, err := Inspect(ctx, r, zpath.Parent(path)); err == nil && queue.Semaphore == CuratorSemaphore {
			return queue, nil
		}
	}
	return InspectOrEmpty(ctx, r, path)
}

// readQueues reads the values of the contenders. Of the other children it reads only the stats,
// which show the ephemeral ones: their values may be large.
func readQueues(ctx context.Context, r znode.Reader, listings []listing) ([]Queue, error) {
	var contenders, others []string
	for _, l := range listings {
		if l.stat.EphemeralOwner != 0 {
			contenders = append(contenders, l.path)
		}
		for _, f := range l.folders() {
			for _, name := range f.names {
				path := zpath.Child(f.path, name)
				if IsContender(name) {
					contenders = append(contenders, path)
				} else {
					others = append(others, path)
				}
			}
		}
	}
	nodes := nodeSet{}
	if err := nodes.read(ctx, r, znode.ReadStat, others); err != nil {
		return nil, err
	}
	for _, path := range others {
		if nodes[path].ephemeral() {
			contenders = append(contenders, path)
		}
	}
	if err := nodes.read(ctx, r, znode.ReadData, contenders); err != nil {
		return nil, err
	}
	queues := make([]Queue, len(listings))
	for i, l := range listings {
		queues[i] = newQueue(l, nodes, r.Now())
	}
	return queues, nil
}
