package session

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"zksh/internal/wire"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Read implements znode.Reader.
func (s *Session) Read(ctx context.Context, kind znode.ReadKind, path string) (znode.Node, error) {
	return retrying(ctx, s, path, func(link *Link) (znode.Node, error) {
		return callLibrary(ctx, link, path, func(client *zk.Conn) (znode.Node, error) {
			return readWithLibrary(client, kind, s.ServerPath(path))
		})
	})
}

func readWithLibrary(client *zk.Conn, kind znode.ReadKind, path string) (node znode.Node, err error) {
	var stat *zk.Stat
	exists := true
	switch kind {
	case znode.ReadData:
		node.Data, stat, err = client.Get(path)
	case znode.ReadStat:
		exists, stat, err = client.Exists(path)
	case znode.ReadACL:
		var entries []zk.ACL
		entries, stat, err = client.GetACL(path)
		for _, entry := range entries {
			node.ACL = append(node.ACL, znode.ACL(entry))
		}
		node.ACL = wire.OpenIfEmpty(node.ACL)
	default:
		node.Children, stat, err = client.Children(path)
		slices.Sort(node.Children)
	}
	if err != nil || !exists {
		return znode.Node{}, cmp.Or(err, zk.ErrNoNode)
	}
	node.Stat = znode.Stat(*stat)
	return node, nil
}

// Now implements znode.Reader.
func (s *Session) Now() time.Time { return time.Now() }

// Lacks implements znode.Reader. A server tells its clients nothing of the past.
func (s *Session) Lacks() znode.Capability { return znode.History }

// Zxid returns the newest transaction that our server has applied. A node with a later one has changed since.
func (s *Session) Zxid(ctx context.Context) (int64, error) {
	return retrying(ctx, s, "", func(link *Link) (int64, error) {
		// Any answer carries the zxid, a refusal too.
		err := link.ReadEach(ctx, []znode.Read{{Kind: znode.ReadStat, Path: zpath.Root}}, func(int, znode.Node, error) error { return nil })
		return link.LastZxid(), err
	})
}

// ServerPath returns a path of this view as the server has it.
func (s *Session) ServerPath(path string) string { return s.address.ServerPath(path) }

// Sync waits until our server has caught up with the leader.
func (s *Session) Sync(ctx context.Context, path string) error {
	return s.Retry(ctx, path, func(link *Link) error { return link.Sync(ctx, path) })
}

// Sync waits until the link's server has caught up with the leader.
func (l *Link) Sync(ctx context.Context, path string) error {
	_, err := callLibrary(ctx, l, path, func(client *zk.Conn) (string, error) {
		return client.Sync(l.address.ServerPath(path))
	})
	return err
}

// Descendants counts the nodes below path, unreadable ones included.
func (s *Session) Descendants(ctx context.Context, path string) (int, error) {
	return retrying(ctx, s, path, func(link *Link) (int, error) { return link.Descendants(ctx, path) })
}

// Descendants counts the nodes below path, unreadable ones included.
func (l *Link) Descendants(ctx context.Context, path string) (int, error) {
	reply, err := l.callIfSupported(ctx, countDescendants, "getAllChildrenNumber", path, wire.Descendants(l.address.ServerPath(path)))
	if err != nil {
		return 0, err
	}
	return reply.Count()
}

// Ephemerals lists, sorted, this session's ephemeral nodes whose paths start with prefix.
func (s *Session) Ephemerals(ctx context.Context, prefix string) ([]string, error) {
	return retrying(ctx, s, prefix, func(link *Link) ([]string, error) {
		reply, err := link.callIfSupported(ctx, listEphemerals, "getEphemerals", prefix, wire.Ephemerals(s.address.ServerPath(prefix)))
		if err != nil {
			return nil, err
		}
		serverPaths, err := reply.Paths()
		paths := make([]string, 0, len(serverPaths))
		for _, serverPath := range serverPaths {
			if path, inside := s.address.clientPath(serverPath); inside {
				paths = append(paths, path)
			}
		}
		slices.Sort(paths)
		return paths, err
	})
}
