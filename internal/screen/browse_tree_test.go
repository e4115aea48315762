package screen

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// The outline never lists its rows, so the test does, and compares.
func TestOutlineShowsAWindowOfTheOpenRows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := newOutline(rapid.SampledFrom([]string{"/", "/app"}).Draw(t, "root"))
		var all []string
		var grow func(path string, depth int)
		grow = func(path string, depth int) {
			all = append(all, path)
			names := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "a-", "B", "b", "b2", "b10"}), 0, 4, rapid.ID).Draw(t, "names")
			slices.SortFunc(names, zpath.CompareNatural)
			n := o.node(path)
			n.list, n.open = &childList{NameList: zpath.IndexNames(slices.Sorted(slices.Values(names)))}, depth < 3 && rapid.Bool().Draw(t, "open")
			n.setFilter(rapid.SampledFrom([]string{"", "", "b"}).Draw(t, "filter"))
			for _, name := range names {
				if n.open && strings.Contains(strings.ToLower(name), n.filter) {
					grow(zpath.Child(path, name), depth+1)
				}
			}
		}
		grow(o.root, 0)

		at := 0
		for _, step := range rapid.SliceOf(rapid.IntRange(-6, 6)).Draw(t, "steps") {
			height := rapid.IntRange(1, 8).Draw(t, "height")
			o.move(step)
			at = min(max(at+step, 0), len(all)-1)
			rows := o.rows(height)
			first := at - o.selectedRow
			if o.selected != all[at] || rows[o.selectedRow] != o.selected || !slices.Equal(rows, all[first:first+min(height, len(all))]) {
				t.Fatalf("at %d of %q: rows %q, selected %q", at, all, rows, o.selected)
			}
		}
	})
}

func TestALongValueIsCutAndSaysSo(t *testing.T) {
	for _, piece := range []string{"line\n", "one long line "} {
		long := &content{Node: znode.Node{Data: []byte(strings.Repeat(piece, 50_000))}}
		rows := layOut(t.Context(), layoutInput{content: long, width: 20}).value
		if len(rows) != maxValueRows+1 || !strings.Contains(rows[maxValueRows].String(), "too long") {
			t.Errorf("%q: %d rows, the last %q", piece, len(rows), rows[len(rows)-1])
		}
	}
}
