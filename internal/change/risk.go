package change

import (
	"context"
	"fmt"
	"slices"

	"zksh/internal/acl"
	"zksh/internal/output"
	"zksh/internal/session"
	"zksh/internal/znode"
)

// RiskName is a kind of slip, as --allow names it.
type RiskName string

const (
	WrongRoot        RiskName = "wrong-root"
	OpenACL          RiskName = "open-acl"
	BadValue         RiskName = "bad-value"
	UnmatchedExclude RiskName = "unmatched-exclude"
	ClearPassword    RiskName = "clear-password"
	ManyWrites       RiskName = "many-writes"
	NoUndo           RiskName = "no-undo"
)

// RiskNames lists them all.
var RiskNames = []RiskName{WrongRoot, OpenACL, BadValue, UnmatchedExclude, ClearPassword, ManyWrites, NoUndo}

// Risk is a sign that a plan is a slip.
type Risk struct {
	Name RiskName
	// Path is the first node that it concerns, and Others counts the rest.
	Path   string
	Others int
	// Reason says in a sentence what would happen. Advice says how to do what was probably meant.
	Reason, Advice string
}

// add returns the risk with one more node. It is nil until the first.
func (r *Risk) add(next Risk) *Risk {
	if r == nil {
		return &next
	}
	r.Others++
	return r
}

// FindClearPassword returns the risk ClearPassword, or nil.
func (r *Review) FindClearPassword() *Risk {
	for _, action := range r.GivenACLs {
		added := action.After.ACL
		if action.Before != nil {
			added = without(added, action.Before.ACL)
		}
		if slices.ContainsFunc(added, acl.HasPlainPassword) {
			return &Risk{
				Name: ClearPassword, Path: action.Path,
				Reason: "A digest entry takes a hash, not a password, so nobody would match this one, and the server would store the password.",
				Advice: "After addauth, auth::PERMS writes the hash for you.",
			}
		}
	}
	return nil
}

// maxRaisingWrites is the most writes that raise counters and versions without the risk ManyWrites.
const maxRaisingWrites = 1_000_000

// FindManyWrites returns the risk ManyWrites, or nil.
func (r *Review) FindManyWrites() *Risk {
	if r.Writes <= maxRaisingWrites {
		return nil
	}
	reason := fmt.Sprintf("Raising counters and versions would take %s writes, %s of them for %s.", output.Comma(r.Writes), output.Comma(r.furthest.Writes), r.furthest.Path)
	return &Risk{Name: ManyWrites, Path: r.furthest.Path, Reason: reason}
}

// OldBytes adds up the paths and values that a reviewed plan replaces. If they come to less than
// limit even with the largest values that a server usually has, it reads nothing and may return too little.
func (j Job) OldBytes(ctx context.Context, review *Review, limit int64) (int64, error) {
	total := review.oldBytes
	if total+int64(len(review.unsized))*session.DefaultMaxBuffer < limit {
		return total, nil
	}
	err := j.readAll(ctx, znode.ReadData, review.unsized, func(_ int, node znode.Node, err error) error {
		total += int64(len(node.Data))
		return unlessUnseen(err)
	})
	return total, err
}
