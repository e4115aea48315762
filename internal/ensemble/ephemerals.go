package ensemble

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"zksh/internal/output"
	"zksh/internal/session"
	"zksh/internal/tree"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// maxSearch is the largest tree that is searched for ephemeral nodes without being asked to.
const maxSearch = 100_000

// ErrTooLargeToSearch means that no server allows dump, and that the tree has more than maxSearch nodes.
var ErrTooLargeToSearch = errors.New("dump is not in 4lw.commands.whitelist, and the tree has over 100,000 nodes")

// Ephemerals are the ephemeral nodes of all sessions.
type Ephemerals struct {
	// Paths has them by session, sorted.
	Paths map[int64][]string
	// Searched means that they were found by reading the tree, which costs far more than dump.
	Searched bool
	// Unreadable are the nodes at or below which a search may have missed some.
	Unreadable []string

	outsideChroot map[int64]int
}

// Missing says what the list of a session leaves out, or is "".
func (e Ephemerals) Missing(id int64) string {
	switch {
	case len(e.Unreadable) > 0:
		return "There may be more: " + output.Count(len(e.Unreadable), "node", "nodes") + " could not be read, and dump is not in 4lw.commands.whitelist."
	case e.outsideChroot[id] > 0:
		return "It also owns " + output.Count(e.outsideChroot[id], "node", "nodes") + " outside the chroot."
	}
	return ""
}

// Ephemerals asks a server for its dump. If none gives it, it searches the tree, without reading a value.
func (s Survey) Ephemerals(ctx context.Context, live *session.Session, progress func(done string, nodes int)) (Ephemerals, error) {
	servers := s.withStats()
	if len(servers) == 0 {
		return Ephemerals{}, ErrNotServing
	}
	// Our own server comes first: it has applied all that we have seen.
	if i := slices.IndexFunc(servers, func(server Server) bool { return server.Address == live.Status().Server }); i > 0 {
		servers[0], servers[i] = servers[i], servers[0]
	}
	config := live.Config()
	var failure error
	for _, server := range servers {
		owned, err := dumpQuestion.ask(ctx, config, &server)
		if err == nil && server.usesOwnCharset() {
			err = owned.respellOwned(ctx, live.Unrooted())
		}
		if err == nil {
			return owned.under(config.Address.Chroot), nil
		}
		if !errors.Is(failure, ErrRefused) {
			failure = fmt.Errorf("%s: %w", server.Address, err)
		}
	}
	if !errors.Is(failure, ErrRefused) {
		return Ephemerals{}, failure
	}
	if servers[0].Stats.Nodes > maxSearch {
		// The part below a chroot may be small enough.
		if below, err := live.Descendants(ctx, zpath.Root); err != nil || below > maxSearch {
			return Ephemerals{}, ErrTooLargeToSearch
		}
	}
	return SearchEphemerals(ctx, tree.Job{Reader: live, Session: live, Progress: progress}, zpath.Root)
}

var dumpQuestion = question[sessionPaths]{
	words:     []string{"dump"},
	parseText: parseDump,
	command:   "dump",
	parseJSON: func(answer []byte) (sessionPaths, error) {
		var told struct {
			Owned sessionPaths `json:"session_id_to_ephemeral_paths"`
		}
		err := json.Unmarshal(answer, &told)
		return told.Owned, err
	},
}

// parseDump reads the part of dump that lists the ephemeral nodes.
func parseDump(text string) (sessionPaths, error) {
	_, part, found := strings.Cut(text, "Sessions with Ephemerals")
	if !found {
		return nil, errors.New("the answer to dump has no list of ephemeral nodes")
	}
	_, listing, _ := strings.Cut(part, "\n")
	owned, _ := parseSessionPaths(listing) // it stops at the next part
	return owned, nil
}

// respellOwned is respell for ephemeral nodes, which show their session.
func (p sessionPaths) respellOwned(ctx context.Context, reader znode.Reader) error {
	return p.respell(ctx, reader, func(id int64, path string) bool {
		node, err := reader.Read(ctx, znode.ReadStat, path)
		if err != nil {
			return !errors.Is(err, znode.NoNode)
		}
		return node.Stat.EphemeralOwner == id
	})
}

func (p sessionPaths) under(chroot string) Ephemerals {
	root := cmp.Or(chroot, zpath.Root)
	e := Ephemerals{Paths: map[int64][]string{}, outsideChroot: map[int64]int{}}
	for owner, paths := range p {
		for _, path := range paths {
			if zpath.Within(path, root) {
				e.Paths[owner] = append(e.Paths[owner], zpath.Rebase(path, root, zpath.Root))
			} else {
				e.outsideChroot[owner]++
			}
		}
		slices.Sort(e.Paths[owner])
	}
	return e
}

// SearchEphemerals finds those whose paths start with prefix. It reads the stat only of nodes without children, since no others can be ephemeral.
func SearchEphemerals(ctx context.Context, job tree.Job, prefix string) (Ephemerals, error) {
	e := Ephemerals{Paths: map[int64][]string{}, Searched: true}
	var leaves []znode.Read
	err := job.Walk(ctx, tree.Scope{Root: zpath.Parent(prefix)}, func(node *tree.Node) error {
		// The walk's root has no children either if it cannot be listed.
		if len(node.Children) == 0 && (strings.HasPrefix(node.Path, prefix) || node.Depth == 0) {
			leaves = append(leaves, znode.Read{Kind: znode.ReadStat, Path: node.Path})
		}
		return nil
	})
	if err != nil && !errors.Is(err, znode.NoNode) {
		return e, err
	}
	err = job.Reader.ReadEach(ctx, leaves, func(i int, node znode.Node, err error) error {
		path := leaves[i].Path
		owner := node.Stat.EphemeralOwner
		switch {
		case errors.Is(err, znode.NoNode):
		case err != nil && !errors.Is(err, znode.NoAuth):
			return err
		case err != nil || node.Stat.NumChildren > 0:
			e.Unreadable = append(e.Unreadable, path)
		case owner != 0 && strings.HasPrefix(path, prefix):
			e.Paths[owner] = append(e.Paths[owner], path)
		}
		return nil
	})
	for _, paths := range e.Paths {
		slices.Sort(paths)
	}
	return e, err
}
