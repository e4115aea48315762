// Package quota reads and writes the nodes below /zookeeper/quota, by which a server limits a subtree.
// They lie outside any chroot, and mirror the server's own path of the subtree. So a Writer for them has no chroot.
package quota

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"zksh/internal/session"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

const (
	root       = zpath.System + "/quota"
	limitsNode = "zookeeper_limits"
	usageNode  = "zookeeper_stats"
)

// ErrNone reports a subtree without a quota.
var ErrNone = errors.New("no quota")

// Refusal says why a subtree cannot have a quota, in zkCli's words where it has any.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Quota is a subtree's limits, and what it holds as the server counts.
type Quota struct{ Limits, Usage Track }

// Subtree is a path that has a quota, or is to get one.
type Subtree struct {
	reader znode.Reader
	chroot string
	// path is the user's, and mirror the node below root that stands for it.
	path, mirror string
}

// Of returns the subtree at a path of the session's.
func Of(s *session.Session, path string) Subtree {
	address := s.Config().Address
	return Subtree{s.Unrooted(), address.Chroot, path, zpath.Rebase(address.ServerPath(path), zpath.Root, root)}
}

// InFiles returns the subtree at a path of a server's data files. Its quota can only be read.
func InFiles(reader znode.Reader, path string) Subtree {
	return Subtree{reader: reader, path: path, mirror: zpath.Rebase(path, zpath.Root, root)}
}

// LimitsPath is where the server keeps the limits.
func (t Subtree) LimitsPath() string { return zpath.Child(t.mirror, limitsNode) }

func (t Subtree) usagePath() string { return zpath.Child(t.mirror, usageNode) }

func (t Subtree) read(ctx context.Context, path string) (track Track, version int32, err error) {
	node, err := t.reader.Read(ctx, znode.ReadData, path)
	if errors.Is(err, znode.NoNode) {
		return nil, 0, ErrNone
	} else if err != nil {
		return nil, 0, err
	}
	if track, err = parseTrack(node.Data); err != nil {
		return nil, 0, fmt.Errorf("%s is damaged: %w; delquota removes it", path, err)
	}
	return track, node.Stat.Version, nil
}

// Read returns the quota, or ErrNone.
func (t Subtree) Read(ctx context.Context) (q Quota, err error) {
	if q.Limits, _, err = t.read(ctx, t.LimitsPath()); err == nil {
		q.Usage, _, err = t.read(ctx, t.usagePath())
	}
	return q, err
}

// Change alters one limit of an existing quota, or returns ErrNone. It loses no change of another client's.
func (t Subtree) Change(ctx context.Context, w znode.Writer, key Key, limit int64) error {
	for {
		limits, version, err := t.read(ctx, t.LimitsPath())
		if err != nil {
			return err
		}
		limits[key] = limit
		if _, err = znode.Write(ctx, w, znode.SetStep(t.LimitsPath(), []byte(limits.String()), version)); !errors.Is(err, znode.BadVersion) {
			return err
		}
	}
}

// Set is Change, but starts a quota if there is none. Its nodes get the given ACL.
func (t Subtree) Set(ctx context.Context, w znode.Writer, key Key, limit int64, acl []znode.ACL) error {
	if err := t.Change(ctx, w, key, limit); !errors.Is(err, ErrNone) {
		return err
	}
	if err := makeMirror(ctx, w, t.mirror, acl); err != nil {
		return err
	}
	limits := Track{HardCount: Unlimited, HardBytes: Unlimited}
	limits[key] = limit
	// The server counts the subtree as the usage node is made.
	_, err := znode.Write(ctx, w,
		znode.CreateStep(znode.NewNode{Path: t.LimitsPath(), Data: []byte(limits.String()), ACL: acl}),
		znode.CreateStep(znode.NewNode{Path: t.usagePath(), Data: []byte(Track{Count: 0, Bytes: 0}.String()), ACL: acl}),
	)
	return err
}

// makeMirror makes a node below root, and those above it, unless they exist.
func makeMirror(ctx context.Context, w znode.Writer, path string, acl []znode.ACL) error {
	// Looking first spares a write, and a denial where we may not create but need not either.
	_, err := w.Read(ctx, znode.ReadStat, path)
	if errors.Is(err, znode.NoNode) {
		if err = makeMirror(ctx, w, zpath.Parent(path), acl); err != nil {
			return err
		}
		_, err = znode.Write(ctx, w, znode.CreateStep(znode.NewNode{Path: path, ACL: acl}))
	} else if errors.Is(err, znode.NoAuth) {
		return nil
	}
	if errors.Is(err, znode.NodeExists) {
		return nil
	}
	return err
}

// CheckAllowed refuses a subtree that cannot have a quota.
func (t Subtree) CheckAllowed(ctx context.Context) error {
	serverPath := zpath.Rebase(t.mirror, root, zpath.Root)
	names := strings.Split(serverPath, "/")
	switch {
	case serverPath == zpath.Root:
		return Refusal("cannot set a quota on the server's root")
	case zpath.Within(serverPath, root):
		return Refusal("cannot set a quota under the path: " + root)
	case slices.Contains(names, limitsNode), slices.Contains(names, usageNode):
		return Refusal("cannot set a quota on a path with the name " + limitsNode + " or " + usageNode)
	}
	if _, err := t.reader.Read(ctx, znode.ReadStat, serverPath); errors.Is(err, znode.NoNode) {
		return Refusal(t.path + " does not exist.")
	} else if err != nil {
		return err
	}
	mirrors, err := t.limitedMirrors(ctx, root)
	if len(mirrors) == 0 || mirrors[0] == t.mirror {
		return err
	}
	return t.overlap(mirrors[0])
}

func (t Subtree) overlap(mirror string) error {
	relative := "parent"
	if zpath.Within(mirror, t.mirror) {
		relative = "child"
	}
	other := zpath.Rebase(mirror, root, zpath.Root) + " (above the chroot)"
	if top := root + t.chroot; zpath.Within(mirror, top) {
		other = zpath.Rebase(mirror, top, zpath.Root)
	}
	return Refusal(fmt.Sprintf("%s has a %s %s which has a quota", t.path, relative, other))
}

// Remove deletes the quota and the nodes above it that then serve no other, or returns ErrNone.
func (t Subtree) Remove(ctx context.Context, w znode.Writer) error {
	node, err := t.reader.Read(ctx, znode.ReadNames, t.mirror)
	if err != nil && !errors.Is(err, znode.NoNode) {
		return err
	}
	if !slices.Contains(node.Children, limitsNode) {
		return ErrNone
	}
	steps := []znode.Step{znode.DeleteStep(t.LimitsPath(), znode.AnyVersion)}
	if slices.Contains(node.Children, usageNode) {
		steps = append(steps, znode.DeleteStep(t.usagePath(), znode.AnyVersion))
	}
	if _, err := znode.Write(ctx, w, steps...); err != nil {
		return err
	}
	// An empty node that is left over limits nothing, so any refusal just ends the tidying.
	for mirror := t.mirror; mirror != root; mirror = zpath.Parent(mirror) {
		if _, err := znode.Write(ctx, w, znode.DeleteStep(mirror, znode.AnyVersion)); err != nil {
			break
		}
	}
	return nil
}
