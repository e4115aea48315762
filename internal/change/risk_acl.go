package change

import (
	"context"
	"errors"

	"zksh/internal/acl"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// FindOpenACL returns the risk OpenACL, or nil.
func (j Job) FindOpenACL(ctx context.Context, plan Plan) (*Risk, error) {
	var risk *Risk
	add := func(path, reason string) {
		risk = risk.add(Risk{Name: OpenACL, Path: path, Reason: reason, Advice: "The launch option --acl, such as --acl auth::cdrwa, keeps new nodes private."})
	}
	addExported := func(path string) { add(path, "Anybody could read "+path+", which was private when it was exported.") }
	// toCheck has the private values that go into existing nodes, and the first new node below each parent that may exist.
	var toCheck []Action
	parents := pathSet{}
	latestTop := ""
	err := Outline(plan).Actions(ctx, func(action Action) error {
		if action.ACLSource != Fallback || !action.WritesValue() {
			return nil
		}
		hasValue := len(action.After.Value) > 0
		private := hasValue && action.SourceACL != nil && !acl.Public(action.SourceACL)
		wasPrivate := hasValue && action.WasPrivate
		action.After.Value = nil
		switch {
		case (private || wasPrivate) && action.Verb == Update:
			toCheck = append(toCheck, action)
		case private:
			add(action.Path, "Anybody could read "+action.Path+", whose value has the ACL "+spellACL(action.SourceACL)+" now.")
		case wasPrivate:
			addExported(action.Path)
		case action.Verb == Update, latestTop != "" && zpath.Within(action.Path, latestTop):
		default:
			latestTop = action.Path
			if parent := parentOfNew(action.Path); !parents[parent] {
				parents[parent] = true
				toCheck = append(toCheck, action)
			}
		}
		return nil
	})
	if err != nil || j.Reader.Lacks().Has(znode.ACLs) {
		return risk, err
	}
	readAt := func(i int) znode.Read {
		if toCheck[i].Verb == Create {
			return znode.Read{Kind: znode.ReadACL, Path: parentOfNew(toCheck[i].Path)}
		}
		return znode.Read{Kind: znode.ReadACL, Path: toCheck[i].Path}
	}
	err = j.ReadPaths(ctx, len(toCheck), readAt, func(i int, found znode.Node, err error) error {
		path, isNew := toCheck[i].Path, toCheck[i].Verb == Create
		switch {
		case isNew && errors.Is(err, znode.NoAuth):
			add(path, "Anybody could read "+path+", although not even we may read its parent.")
		case err != nil:
		case isNew && !acl.Public(found.ACL):
			add(path, "Anybody could read "+path+", although its parent has the ACL "+spellACL(found.ACL)+".")
		case !isNew && toCheck[i].WasPrivate:
			if acl.Public(found.ACL) {
				addExported(path)
			}
		case !isNew && acl.MoreReaders(found.ACL, toCheck[i].SourceACL):
			add(path, path+" has more readers than the value that it would get.")
		}
		return unlessUnseen(err)
	})
	return risk, err
}

// parentOfNew also takes the path of a sequential node whose name is to be the number alone.
func parentOfNew(path string) string { return zpath.Parent(path + "0") }

// spellACL leaves the hashes out, which are long and tell the reader nothing.
func spellACL(list []znode.ACL) string { return acl.Format(acl.Masked(list)) }
