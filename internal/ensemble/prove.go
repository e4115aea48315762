package ensemble

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"zksh/internal/acl"
	"zksh/internal/await"
	"zksh/internal/output"
	"zksh/internal/tree"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Aspect is the way in which a node differs between members.
type Aspect string

const (
	Missing  Aspect = "missing"  // some members lack the node
	Creation Aspect = "creation" // another transaction or session made it
	Value    Aspect = "value"
	Access   Aspect = "acl"
	Children Aspect = "children" // their number, or the sequence counter
)

// Difference is a node that the members do not agree on.
type Difference struct {
	Path   string `json:"path"`
	Aspect Aspect `json:"difference"`
	// Owner is its session, if some member has it as an ephemeral node.
	Owner output.Hex `json:"session,omitempty"`
	Sides []Side     `json:"sides"`
}

// Side is what some of the members have.
type Side struct {
	Servers []string `json:"servers"`
	State   string   `json:"state"`
}

// observation is one read of one node on one member.
type observation struct {
	exists, readable bool
	stat             znode.Stat
	// content stands for the value or the ACL, whichever was read.
	content string
	// withoutHashes is the ACL as a server shows it to a client without the right to administer it.
	withoutHashes string
	// hashesHidden means that the server has shown it so.
	hashesHidden bool
}

func observationOf(kind znode.ReadKind, node znode.Node, err error) observation {
	o := observation{exists: !errors.Is(err, znode.NoNode), readable: err == nil, stat: node.Stat}
	switch kind {
	case znode.ReadData:
		o.content = fmt.Sprintf("CRC %08x", crc32.ChecksumIEEE(node.Data))
	case znode.ReadACL:
		o.content = acl.Redact(acl.Format(node.ACL)) + fmt.Sprintf(" (CRC %08x)", aclChecksum(node.ACL))
		o.withoutHashes = acl.Format(acl.Masked(node.ACL))
		o.hashesHidden = slices.ContainsFunc(node.ACL, acl.LooksMasked)
	}
	return o
}

// prover tells real differences from writes that happen during the comparison.
//
// It reads a node on every member three times, and lets all members catch up in between. One member's second read
// then lies, in the ensemble's history, between any other member's first and third. What did not change
// between those two must be equal in the second, and a version that did change must lie between them.
type prover struct {
	replicas   []replica
	oneHistory bool
}

func (p prover) prove(ctx context.Context, job tree.Job, suspects []string) ([]Difference, error) {
	size := 1000
	if job.Rate > 0 {
		size = min(size, job.Rate)
	}
	pacer := job.Pacer()
	differences := []Difference{}
	for paths := range slices.Chunk(suspects, size) {
		if err := pacer.Admit(ctx, len(paths)); err != nil {
			return nil, err
		}
		found := make([]*Difference, len(paths))
		// The stat alone is for nodes that we may not read.
		for _, kind := range []znode.ReadKind{znode.ReadData, znode.ReadACL, znode.ReadStat} {
			if err := p.compare(ctx, kind, paths, found); err != nil {
				return nil, err
			}
		}
		for _, difference := range found {
			if difference != nil {
				differences = append(differences, *difference)
			}
		}
	}
	// A missing child explains its parent's counters.
	explained := map[string]bool{}
	for _, difference := range differences {
		if difference.Aspect == Missing || difference.Aspect == Creation {
			explained[zpath.Parent(difference.Path)] = true
		}
	}
	return slices.DeleteFunc(differences, func(d Difference) bool { return d.Aspect == Children && explained[d.Path] }), context.Cause(ctx)
}

// compare makes the three reads of one kind, and fills in found where it has nothing yet, or only a difference in children.
func (p prover) compare(ctx context.Context, kind znode.ReadKind, paths []string, found []*Difference) error {
	var rounds [3][][]observation // by path, then by member
	for round := range rounds {
		if round > 0 {
			if err := p.catchUp(ctx); err != nil {
				return err
			}
		}
		var err error
		if rounds[round], err = p.observe(ctx, kind, paths); err != nil {
			return err
		}
	}
	for i, path := range paths {
		for x := range p.replicas {
			for y, between := range rounds[1][i] {
				settled := found[i] != nil && found[i].Aspect != Children
				if x == y || settled {
					continue
				}
				if aspect := contradiction(kind, rounds[0][i][x], between, rounds[2][i][x]); aspect != "" {
					found[i] = p.describe(path, aspect, rounds[1][i])
				}
			}
		}
	}
	return nil
}

// contradiction says how another member's read, made between two reads on one member, cannot be of the same history.
func contradiction(kind znode.ReadKind, before, other, after observation) Aspect {
	switch {
	case !before.readable || !after.readable || before.stat.Czxid != after.stat.Czxid:
		return "" // it may have come and gone in between
	case !other.exists:
		return Missing
	case !other.readable:
		// Only for the value do all releases ask for the same permission.
		if kind == znode.ReadData && before.stat.Aversion == after.stat.Aversion {
			return Access
		}
		return ""
	case !sameCreation(before.stat, other.stat):
		return Creation
	case kind != znode.ReadACL && !valueFits(kind, before, other, after):
		return Value
	case kind != znode.ReadData && !aclFits(kind, before, other, after):
		return Access
	case !childrenFit(before.stat, other.stat, after.stat):
		return Children
	}
	return ""
}

func sameCreation(a, b znode.Stat) bool {
	return a.Czxid == b.Czxid && a.Ctime == b.Ctime && a.EphemeralOwner == b.EphemeralOwner
}

// inOrder allows for versions that have wrapped around.
func inOrder(first, middle, last int32) bool { return uint32(middle-first) <= uint32(last-first) }

func valueFits(kind znode.ReadKind, before, other, after observation) bool {
	switch {
	case !inOrder(before.stat.Version, other.stat.Version, after.stat.Version):
		return false
	case other.stat.Mzxid < before.stat.Mzxid || other.stat.Mzxid > after.stat.Mzxid:
		return false
	case before.stat.Version != after.stat.Version:
		return true
	case kind == znode.ReadStat:
		return other.stat.DataLength == before.stat.DataLength
	}
	return other.content == before.content
}

func aclFits(kind znode.ReadKind, before, other, after observation) bool {
	switch {
	case !inOrder(before.stat.Aversion, other.stat.Aversion, after.stat.Aversion):
		return false
	case kind != znode.ReadACL || before.stat.Aversion != after.stat.Aversion:
		return true
	case other.hashesHidden != before.hashesHidden:
		return other.withoutHashes == before.withoutHashes
	}
	return other.content == before.content
}

func childrenFit(before, other, after znode.Stat) bool {
	if before.Cversion == after.Cversion && other.NumChildren != before.NumChildren {
		return false
	}
	return inOrder(before.Cversion, other.Cversion, after.Cversion)
}

func (p prover) describe(path string, aspect Aspect, seen []observation) *Difference {
	difference := &Difference{Path: path, Aspect: aspect}
	for i, o := range seen {
		difference.Owner = cmp.Or(difference.Owner, output.Hex(o.stat.EphemeralOwner))
		state := o.describe(aspect)
		side := slices.IndexFunc(difference.Sides, func(side Side) bool { return side.State == state })
		if side < 0 {
			side = len(difference.Sides)
			difference.Sides = append(difference.Sides, Side{State: state})
		}
		difference.Sides[side].Servers = append(difference.Sides[side].Servers, p.replicas[i].address)
	}
	return difference
}

func (o observation) describe(aspect Aspect) string {
	s := o.stat
	switch {
	case !o.exists:
		return "missing"
	case aspect == Missing:
		return "present"
	case !o.readable:
		return "unreadable"
	case aspect == Creation && s.EphemeralOwner != 0:
		return fmt.Sprintf("created at %v by session %v", output.Hex(s.Czxid), output.Hex(s.EphemeralOwner))
	case aspect == Creation:
		return fmt.Sprintf("created at %v, %v", output.Hex(s.Czxid), output.Millis(s.Ctime))
	case aspect == Value:
		return strings.TrimSuffix(fmt.Sprintf("version %d at %v, %d bytes, %s", s.Version, output.Hex(s.Mzxid), s.DataLength, o.content), ", ")
	case aspect == Access:
		return strings.TrimSuffix(fmt.Sprintf("ACL version %d, %s", s.Aversion, o.content), ", ")
	default:
		return fmt.Sprintf("%s, counter %d", output.Count(int(s.NumChildren), "child", "children"), s.Counter())
	}
}

func (p prover) observe(ctx context.Context, kind znode.ReadKind, paths []string) ([][]observation, error) {
	reads := znode.ReadsOf(kind, paths)
	seen := make([][]observation, len(paths))
	for i := range paths {
		seen[i] = make([]observation, len(p.replicas))
	}
	return seen, p.onEach(func(member int, r replica) error {
		return r.session.ReadEach(ctx, reads, func(i int, node znode.Node, err error) error {
			if err != nil && !errors.Is(err, znode.NoNode) && !errors.Is(err, znode.NoAuth) {
				return err
			}
			seen[i][member] = observationOf(kind, node, err)
			return nil
		})
	})
}

// catchUp returns once every member has applied all that any of them had applied at the call.
// A sync alone is not enough: a leader may apply a transaction after its followers.
func (p prover) catchUp(ctx context.Context) error {
	zxids := make([]int64, len(p.replicas))
	err := p.onEach(func(member int, r replica) error {
		zxid, err := r.session.Zxid(ctx)
		if uint32(zxid) != 0 { // a new leader names its epoch before any transaction
			zxids[member] = zxid
		}
		return err
	})
	if err != nil {
		return err
	}
	target := slices.Max(zxids)
	return p.onEach(func(_ int, r replica) error {
		limit := r.session.Config().ConnectTimeout
		deadline := time.Now().Add(limit)
		for {
			late := time.Now().After(deadline)
			if err := r.session.Unrooted().Sync(ctx, zpath.Root); err != nil || !p.oneHistory {
				return err
			}
			if zxid, err := r.session.Zxid(ctx); err != nil || zxid >= target {
				return err
			}
			if late {
				return fmt.Errorf("it has not reached transaction %v within %v", output.Hex(target), limit)
			}
			_ = await.Sleep(ctx, 5*time.Millisecond) // the next request returns the cause
		}
	})
}

func (p prover) onEach(work func(member int, r replica) error) error {
	failures := make([]error, len(p.replicas))
	forEach(p.replicas, func(member int, r *replica) { failures[member] = r.named(work(member, *r)) })
	return cmp.Or(failures...)
}
