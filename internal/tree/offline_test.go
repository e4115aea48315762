package tree_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"zksh/internal/testkit/imagetest"
	. "zksh/internal/testkit/treetest"
	"zksh/internal/tree"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// The tests in this file read exports, and need no server.

// A rate limit makes the rounds small, so that a small tree takes many of them.
func TestWalkOrderOnRandomExports(t *testing.T) {
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 1))
		root := fmt.Sprint("/t", seed)
		paths := []string{root}
		for i := range 150 {
			parent := paths[len(paths)-1-random.IntN(min(len(paths), 1+int(seed)*20))]
			paths = append(paths, fmt.Sprintf("%s/%s%d", parent, []string{"a", "a-", "Z", "é"}[random.IntN(4)], i))
		}
		f := imagetest.Reading(t, imagetest.Of(t, paths...))
		slices.SortFunc(paths, func(a, b string) int { return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/")) })

		f.Rate = []int{0, 900}[seed%2]
		scope := tree.Scope{Root: root, Detail: []tree.Detail{tree.Names, tree.Values, tree.ACLs}[seed%3]}
		var got []string
		Check(t, f.Walk(t.Context(), scope, func(node *tree.Node) error {
			got = append(got, node.Path)
			Want(t, "depth", node.Depth, strings.Count(node.Path, "/")-1)
			Want(t, "has its value", string(node.Data) == node.Path, scope.Detail >= tree.Values)
			Want(t, "has its ACL", len(node.ACL) == 1, scope.Detail == tree.ACLs)
			return nil
		}))
		Want(t, "order", strings.Join(got, " "), strings.Join(paths, " "))
		Want(t, "walkOrder agrees", slices.IsSortedFunc(got, zpath.Compare), true)
	}
}

func TestWalkKeepsToItsLevelsAndOrder(t *testing.T) {
	f := imagetest.Reading(t, imagetest.Of(t, "/t", "/t/a", "/t/a/x", "/t/a/x/deep", "/t/a/y", "/t/b"))
	var got []string
	scope := tree.Scope{Root: "/t", Detail: tree.Stats, Levels: 3, Order: func(a, b string) int { return strings.Compare(b, a) }}
	Check(t, f.Walk(t.Context(), scope, func(node *tree.Node) error {
		got = append(got, fmt.Sprintf("%s:%d:%v", zpath.Base(node.Path), node.Stat.NumChildren, node.Last))
		return nil
	}))
	Want(t, "name:children:last", strings.Join(got, " "), "t:2:true b:0:false a:2:true y:0:false x:1:true")
}

func TestWalkNamesTheUnreadableAndRefusesAMissingRoot(t *testing.T) {
	img, err := imagetest.Parse(t, imagetest.Fixture(t, 1))
	Check(t, err)
	f := imagetest.Reading(t, img)
	var denied []string
	Check(t, f.Walk(t.Context(), tree.Scope{Root: "/app", Detail: tree.Values}, func(node *tree.Node) error {
		if errors.Is(node.Err, znode.NoAuth) {
			denied = append(denied, node.Path)
		}
		return nil
	}))
	Want(t, "unreadable", strings.Join(denied, " "), "/app/hidden")
	WantError(t, f.Walk(t.Context(), tree.Scope{Root: "/app/none"}, nil), znode.NoNode)
	WantError(t, f.Walk(t.Context(), tree.Scope{Root: "/other"}, nil), znode.NotSaved)
}

func TestWalkOfAnExportStopsWhenCancelled(t *testing.T) {
	f := imagetest.Reading(t, imagetest.Of(t, Fan("/t", 2000)...))
	ctx, cancel := context.WithCancel(t.Context())
	visited := 0
	WantError(t, f.Walk(ctx, tree.Scope{Root: "/t"}, func(*tree.Node) error {
		visited++
		cancel()
		return nil
	}), context.Canceled)
	Want(t, "stopped early", visited < 100, true)
}

// The names are more than a round takes from a Reader, which is then asked again for the rest.
func TestAScopeListsEachNodeOnce(t *testing.T) {
	paths := Fan("/t", 30)
	for _, parent := range paths[1:] {
		paths = append(paths, parent+"/"+strings.Repeat("n", tree.RoundBytes/10))
	}
	f := imagetest.Reading(t, imagetest.Of(t, paths...))
	wanted := f.Paths("/t")
	listed := 0
	list := func(ctx context.Context, paths []string) (listings []tree.Listing, _ error) {
		for _, path := range paths {
			node, err := f.Reader.Read(ctx, znode.ReadNames, path)
			listings = append(listings, tree.Listing{node.Children, err})
		}
		listed += len(paths)
		return listings, nil
	}
	var walked []string
	Check(t, f.Walk(t.Context(), tree.Scope{Root: "/t", List: list}, func(node *tree.Node) error {
		walked = append(walked, node.Path)
		return nil
	}))
	Want(t, "the same walk", strings.Join(walked, " ") == wanted, true)
	Want(t, "nodes listed", listed, len(paths))
}
