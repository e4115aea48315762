package change

import (
	"zksh/internal/image"

	"testing"

	. "zksh/internal/testkit/treetest"
	"zksh/internal/znode"
)

// The operator may take minutes over the question, and a data version shows neither of these changes.
func TestEditsInOneTransactionSpareWhatChangedAfterThePlan(t *testing.T) {
	for name, change := range map[string]func(*fixture){
		"another ACL": func(f *fixture) { f.SetACL("/kept", "world:anyone:rw") },
		"made anew": func(f *fixture) {
			Check(f.T, f.Session.Delete(f.T.Context(), "/kept", znode.AnyVersion))
			f.Make(nil, "/kept")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.Make(nil, "/kept", "/surplus")
			now := func(path string) *znode.Node {
				node, err := f.Session.Read(t.Context(), znode.ReadACL, path)
				Check(t, err)
				return &node
			}
			plan, err := f.job().PlanEdits(t.Context(), []Edit{
				{Path: "/", Before: now("/"), After: &State{}},
				{Path: "/kept", Before: now("/kept"), After: &State{Value: []byte("old")}, NewValue: true},
				{Path: "/surplus", Before: now("/surplus")},
			}, image.KeepValues)
			Check(t, err)
			change(f)
			_, err = plan.Apply(t.Context(), f.Session)
			WantError(t, err, znode.BadVersion)
			Want(t, "version", now("/kept").Stat.Version, 0)
			Want(t, "the other node exists", f.Exists("/surplus"), true)
		})
	}
}
