package image

import (
	"hash/maphash"
	"strings"

	"zksh/internal/zpath"
)

// pathTable numbers the nodes of a tree in the order in which they are added; the root is 0.
// It takes about 20 bytes and the name for each, where a map of paths would take over 100.
type pathTable struct {
	names   []byte
	entries []pathEntry
	// byHash finds a child by a hash of its parent and name. If that is taken, the child has the next that is free.
	byHash map[uint32]int32
}

type pathEntry struct {
	// The name starts where the one before ends.
	nameEnd uint32
	parent  int32
}

// maxNameBytes is what a pathEntry can address.
const maxNameBytes = 1<<32 - 1

var pathSeed = maphash.MakeSeed()

func (t *pathTable) name(i int) []byte {
	return t.names[t.entries[i-1].nameEnd:t.entries[i].nameEnd]
}

// ParentOf returns the parent of any node but the root.
func (t *pathTable) ParentOf(i int) int { return int(t.entries[i].parent) }

// addPath numbers a new child. The first call numbers the root.
func (t *pathTable) addPath(parent int, name string) {
	if len(t.entries) == 0 {
		t.byHash = map[uint32]int32{}
	} else {
		_, free := t.child(parent, name)
		t.byHash[free] = int32(len(t.entries))
	}
	t.names = append(t.names, name...)
	t.entries = append(t.entries, pathEntry{uint32(len(t.names)), int32(parent)})
}

// child returns the index of a child, or 0, and its key in byHash.
func (t *pathTable) child(parent int, name string) (index int, key uint32) {
	type childName struct {
		parent int
		name   string
	}
	for key = uint32(maphash.Comparable(pathSeed, childName{parent, name})); ; key++ {
		index = int(t.byHash[key])
		if index == 0 || t.ParentOf(index) == parent && string(t.name(index)) == name {
			return index, key
		}
	}
}

// FindUnder finds a node by the path that it has if the root is at root.
func (t *pathTable) FindUnder(root, path string) (index int, found bool) {
	if len(t.entries) == 0 || !zpath.Within(path, root) {
		return 0, false
	}
	for name := range strings.FieldsFuncSeq(path[len(root):], func(r rune) bool { return r == '/' }) {
		index, _ = t.child(index, name)
		if index == 0 {
			return 0, false
		}
	}
	return index, true
}

// PathUnder returns the path that a node has if the root is at root.
func (t *pathTable) PathUnder(root string, i int) string {
	if i == 0 {
		return root
	}
	var buffer [256]byte
	return string(t.appendNames(append(buffer[:0], strings.TrimSuffix(root, "/")...), i))
}

func (t *pathTable) appendNames(path []byte, i int) []byte {
	if i == 0 {
		return path
	}
	path = append(t.appendNames(path, t.ParentOf(i)), '/')
	return append(path, t.name(i)...)
}
