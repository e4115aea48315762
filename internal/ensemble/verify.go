package ensemble

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"zksh/internal/acl"
	"zksh/internal/crash"
	"zksh/internal/session"
	"zksh/internal/tree"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Verification is the result of comparing the members' trees.
type Verification struct {
	Nodes int `json:"nodes"`
	// Compared are the servers that took part, and Skipped the others.
	Compared []string  `json:"servers"`
	Skipped  []Skipped `json:"skipped,omitempty"`
	// Unreadable are the nodes whose value and children we may not read.
	Unreadable  []string     `json:"unreadable,omitempty"`
	Differences []Difference `json:"differences"`
	// Complete means that no server was left out that could have been compared on another day, or from another machine.
	Complete bool `json:"-"`
	// MayBeMore means that the membership is not known, so that members may be missing from both lists.
	MayBeMore bool `json:"-"`
}

// Skipped is a server that was not compared.
type Skipped struct {
	Server string `json:"server"`
	Reason string `json:"error"`
}

// replica is a session that stays on one member.
type replica struct {
	address string
	session *session.Session
}

func openReplica(live *session.Session, address string) replica {
	config := live.Config()
	config.Address.Hosts = []string{address}
	config.Credentials = live.Credentials()
	config.AllowReadOnly = false
	config.NoWrite = true
	return replica{address, session.Open(config)}
}

// Verify compares the trees of the survey's servers, in two passes. The first walks them side by side, and finds the nodes
// that look different. On a busy ensemble most of those were only written meanwhile, so the second pass has to prove each.
// Unless ctx has ended, an error starts with the member that failed.
func (s Survey) Verify(ctx context.Context, job tree.Job) (Verification, error) {
	v := Verification{Complete: !s.lacksMembers(), MayBeMore: s.mayHaveUnlisted(), Compared: []string{}, Differences: []Difference{}}
	for _, server := range s.Servers {
		if server.Stats == nil || !server.Role.Serves() {
			why := cmp.Or(server.Err, errors.New("it is read-only"))
			v.Skipped = append(v.Skipped, Skipped{server.Address, why.Error()})
			v.Complete = v.Complete && server.Err == errOnlyLeads
			continue
		}
		v.Compared = append(v.Compared, server.Address)
	}
	if len(v.Compared) < 2 {
		return v, nil
	}
	replicas := concurrently(v.Compared, func(address string) replica { return openReplica(job.Session, address) })
	defer concurrently(replicas, func(r replica) error { return r.session.Close() })

	p := prover{replicas: replicas, oneHistory: s.hasOneHistory()}
	if err := p.catchUp(ctx); err != nil {
		return v, err
	}
	suspects, err := v.walkAll(ctx, job, replicas)
	if err == nil {
		v.Differences, err = p.prove(ctx, job, suspects)
	}
	return v, err
}

// lacksMembers reports that members are missing from the survey, although it is not known which.
func (s Survey) lacksMembers() bool {
	if !s.mayHaveUnlisted() {
		return false
	}
	if len(s.Servers) == 1 {
		return true
	}
	if s.onlyListed {
		return false
	}
	leaders := inRole(s.Servers, Leader)
	return len(leaders) == 0 || leaders[0].Metrics.learners() >= len(s.Servers)
}

// hasOneHistory reports whether the servers' zxids number the same transactions.
func (s Survey) hasOneHistory() bool {
	hasForeign := slices.ContainsFunc(s.Servers, func(server Server) bool { return server.foreign })
	return s.count(Leader) <= 1 && s.count(Standalone) == 0 && !hasForeign
}

// fingerprint is what the first pass compares of a node.
type fingerprint struct {
	path       string
	stat       znode.Stat
	value, acl uint32
	unreadable bool
}

// walkAll returns the paths that are not the same in all walks, or not readable.
func (v *Verification) walkAll(ctx context.Context, job tree.Job, replicas []replica) (suspects []string, err error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	walks := make([]chan fingerprint, len(replicas))
	for i, r := range replicas {
		walks[i] = make(chan fingerprint, 1000)
		crash.Go(func() {
			defer close(walks[i])
			if err := r.walk(ctx, job.Rate, walks[i]); err != nil {
				fail(err)
			}
		})
	}
	// All walks have one order, so they merge as sorted lists do. The path "" marks a walk that has ended.
	heads := make([]fingerprint, len(walks))
	for i := range walks {
		heads[i] = <-walks[i]
	}
	for {
		var first fingerprint
		for _, head := range heads {
			if head.path != "" && (first.path == "" || zpath.Compare(head.path, first.path) < 0) {
				first = head
			}
		}
		if first.path == "" || ctx.Err() != nil {
			return suspects, context.Cause(ctx)
		}
		if first.unreadable {
			v.Unreadable = append(v.Unreadable, first.path)
		}
		if first.unreadable || slices.ContainsFunc(heads, func(head fingerprint) bool { return head != first }) {
			suspects = append(suspects, first.path)
		}
		for i := range heads {
			if heads[i].path == first.path {
				heads[i] = <-walks[i]
			}
		}
		v.Nodes++
		job.Progress("compared", v.Nodes)
	}
}

func (r replica) walk(ctx context.Context, rate int, found chan<- fingerprint) error {
	job := tree.Job{Reader: r.session, Session: r.session, Rate: rate, Progress: func(string, int) {}}
	address := r.session.Config().Address
	err := job.Walk(ctx, tree.Scope{Root: zpath.Root, Detail: tree.ACLs}, func(node *tree.Node) error {
		if keptByEachServer(address.ServerPath(node.Path)) {
			return nil
		}
		select {
		case found <- fingerprint{node.Path, node.Stat, crc32.ChecksumIEEE(node.Data), aclChecksum(node.ACL), node.Err != nil}:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
	if errors.Is(err, znode.NoNode) { // this member lacks the chroot
		return nil
	}
	return r.named(err)
}

// named says in an error which member failed.
func (r replica) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", r.address, err)
}

func aclChecksum(list []znode.ACL) uint32 { return crc32.ChecksumIEEE([]byte(acl.Format(list))) }

// keptByEachServer reports the nodes that a server writes without a transaction. They differ on healthy members.
func keptByEachServer(path string) bool {
	isQuotaUsage := zpath.Within(path, zpath.System) && zpath.Base(path) == "zookeeper_stats"
	return path == zpath.System || path == session.ConfigPath || isQuotaUsage
}
