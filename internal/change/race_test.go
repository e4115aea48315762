package change

import (
	"errors"
	"testing"

	. "zksh/internal/testkit/treetest"
	"zksh/internal/testkit/zktest"
	"zksh/internal/znode"
)

// A set is tied only to the data version, and a setACL only to the ACL version.
func TestTheOtherHalfOfANodeMustBeUnchangedToo(t *testing.T) {
	t.Run("a value is not written under an ACL that was not compared", func(t *testing.T) {
		f := newFixture(t, "owner:secret")
		f.Make(nil, "/s", "/t")
		f.SetACL("/s", "auth::cdrwa")
		f.SetACL("/t", "auth::cdrwa")
		plan := f.plan(f.load("/s"), "/t", false)
		f.SetACL("/t", "world:anyone:cdrwa")
		_, err := plan.Apply(t.Context(), f.Session)
		WantError(t, err, znode.BadVersion)
		node, err := f.Session.Read(t.Context(), znode.ReadData, "/t")
		Check(t, err)
		Want(t, "value", string(node.Data), "/t")
	})
	t.Run("an ACL is not put on a value that was not compared", func(t *testing.T) {
		f := newFixture(t, "owner:secret")
		f.Make(func(string) []byte { return nil }, "/s", "/t")
		f.SetACL("/t", "auth::cdrwa")
		plan, closed := f.plan(f.load("/s"), "/t", false), f.ACLOf("/t")
		f.Set("/t", "their secret")
		_, err := plan.Apply(t.Context(), f.Session)
		WantError(t, err, znode.BadVersion)
		Want(t, "ACL", f.ACLOf("/t"), closed)
	})
}

// A node that is deleted and made again can pass the check of its version.
func TestOverwritingANewNodeOfAnotherClientIsReported(t *testing.T) {
	const closed = "ip:127.0.0.1:cdrwa"
	for name, targetACL := range map[string]string{"same ACL": closed, "other ACL": "world:anyone:cdrwa"} {
		t.Run(name, func(t *testing.T) {
			overwrites := 0
			for request := 1; ; request++ {
				f := newFixture(t)
				f.Make(nil, "/s", "/t")
				f.SetACL("/s", closed)
				f.SetACL("/t", targetACL)
				proxy := newInterrupter(t, zktest.Server(t), func() bool {
					theirs := znode.NewNode{Path: "/t", Data: []byte("theirs"), ACL: znode.OpenACL()}
					if _, err := f.Session.Write(t.Context(), znode.DeleteStep("/t", znode.AnyVersion), znode.CreateStep(theirs)); err != nil {
						t.Error(err)
					}
					return true
				})
				reported := false
				j := openJob(t, proxy.Addr()+f.Chroot, operator, func(string) { reported = true })
				plan, err := j.PlanCopy(t.Context(), f.load("/s"), Placement{Root: "/t", Replace: ReplaceAll})
				Check(t, err)
				proxy.start(request)
				_, err = plan.Apply(t.Context(), j.Session)
				reached := proxy.finish()
				j.Session.Close()
				if !reached {
					break
				}
				if !reported && !errors.Is(err, znode.BadVersion) {
					t.Errorf("request %d: their node was not reported, and the error is %v", request, err)
				}
				node, err := f.Session.Read(t.Context(), znode.ReadData, "/t")
				if Check(t, err); string(node.Data) != "theirs" {
					overwrites++
					Want(t, "the overwrite is reported", reported, true)
				}
			}
			Want(t, "some request met the race", overwrites > 0, true)
		})
	}
}
