//go:build unix

package soak

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"zksh/internal/datadir"
	"zksh/internal/sandbox"
	"zksh/internal/znode"
)

// liveTree is what the servers had just after one transaction.
type liveTree struct {
	nodes
	zxid datadir.Zxid
}

// readAtRest reads until two readings agree, since the server removes empty lock paths by itself.
func (r *run) readAtRest(ctx context.Context) (liveTree, error) {
	var earlier nodes
	for {
		tree, zxid, err := r.readLive(ctx, r.admin, root, bulkRoot)
		if err != nil || maps.Equal(tree, earlier) {
			return liveTree{tree, datadir.Zxid(zxid)}, err
		}
		earlier = tree
	}
}

// checkDataFiles replays each running member's files, and looks through the round's transactions for an exposed secret.
func (r *run) checkDataFiles(ctx context.Context) error {
	live, err := r.readAtRest(ctx)
	if err != nil {
		return err
	}
	searched := r.checked.nodes == nil
	for _, member := range r.servers.Members() {
		reader, err := r.openAt(ctx, member, live.zxid)
		if err != nil {
			return err
		}
		replayed, err := walk(func(path string) (node, []string, error) {
			value, err := reader.Read(ctx, znode.ReadData, path)
			children, listErr := reader.Read(ctx, znode.ReadChildren, path)
			access, aclErr := reader.Read(ctx, znode.ReadACL, path)
			return newNode(value.Data, access.ACL, value.Stat), children.Children, cmp.Or(err, listErr, aclErr)
		}, root, bulkRoot)
		if err = cmp.Or(err, replayed.compare(live.nodes, identical)); err != nil {
			err = replayDiffers.of("server %d at %v: %v", member.ID, live.zxid, err)
		} else if r.count("replays of data files", 1); !searched {
			searched, err = r.findExposure(ctx, reader.Files, live.zxid)
		}
		if reader.Close(); err != nil {
			return err
		}
	}
	if !searched {
		r.count("rounds that no server's log holds whole", 1)
	}
	r.checked = live
	return r.checkOpenCommand(r.servers.Members()[r.round%3], live.zxid)
}

// openAt waits until a member has logged a transaction, and replays to it.
func (r *run) openAt(ctx context.Context, member *sandbox.Member, zxid datadir.Zxid) (reader *datadir.Reader, err error) {
	err = r.await(ctx, replayDiffers, func() error {
		// The last record of a log may not have committed, and a wrong digest needs a later one to excuse it.
		if _, err := r.admin.Set(marker, nil, -1); err != nil {
			return err
		}
		files, err := datadir.Open(ctx, []string{member.DataDir()})
		if err == nil {
			reader = files.NewReader()
			if _, err = reader.Move(ctx, datadir.After(zxid)); err == nil {
				return nil
			}
			files.Close()
		}
		return fmt.Errorf("server %d: %w", member.ID, err)
	})
	return reader, err
}

// checkOpenCommand requires the same export from "zksh --open" as from the servers.
func (r *run) checkOpenCommand(member *sandbox.Member, zxid datadir.Zxid) error {
	live := r.shell.Run("--auth", login, "--connect-timeout", r.waitLimit.String(), "export", "--exact", bulkRoot)
	opened := r.shell.Run("--open", member.DataDir(), "--at", zxid.String(), "export", "--exact", bulkRoot)
	if live.Status != 0 || opened.Status != 0 || opened.Stdout != live.Stdout {
		return replayDiffers.of("the export from server %d's files at %v is not the live one: status %d and %d\n%s%s",
			member.ID, zxid, opened.Status, live.Status, opened.Stderr, live.Stderr)
	}
	return nil
}

// findExposure follows the bulk writers' trees through each transaction since the last check.
// It reports false for a log with a hole, which a member has if it caught up from the leader's snapshot.
func (r *run) findExposure(ctx context.Context, files *datadir.Files, until datadir.Zxid) (searched bool, _ error) {
	var exposure error
	tree, changes := maps.Clone(r.checked.nodes), 0
	query := datadir.Query{Path: bulkRoot, Recursive: true, Since: new(datadir.After(r.checked.zxid)), Until: new(datadir.After(until))}
	within, err := files.Changes(query).Read(ctx, func(change *datadir.Change) error {
		n := tree[change.Path]
		if change.Op != datadir.SetACL {
			n.data = string(change.Data)
		}
		if change.ACL != nil {
			n.acl = spellACL(change.ACL)
		}
		tree[change.Path], changes = n, changes+1
		if exposure == nil && strings.HasPrefix(n.data, secret) && strings.Contains(n.acl, anyone+"r") {
			exposure = exposed.of("after %v, %s was %v", change.Zxid, change.Path, n)
		}
		return nil
	})
	if _, refused := errors.AsType[*datadir.NotCovered](err); refused || len(within.Gaps) > 0 {
		return false, nil
	}
	r.count("bulk changes checked in the logs", changes)
	return true, cmp.Or(err, exposure)
}
