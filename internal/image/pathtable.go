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
	// slots is a hash table by parent and name, with linear probing. Zero is a free slot, since the root is no child.
	// With a map in its place, the import of a million nodes takes 30 MB more.
	slots []int32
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
	t.names = append(t.names, name...)
	t.entries = append(t.entries, pathEntry{uint32(len(t.names)), int32(parent)})
	from := len(t.entries) - 1
	if 2*len(t.entries) > len(t.slots) {
		t.slots, from = make([]int32, max(2*len(t.slots), 16)), 1
	}
	for i := from; i < len(t.entries); i++ {
		slot := t.firstSlot(t.ParentOf(i), maphash.Bytes(pathSeed, t.name(i)))
		for t.slots[slot] != 0 {
			slot = (slot + 1) & (len(t.slots) - 1)
		}
		t.slots[slot] = int32(i)
	}
}

func (t *pathTable) firstSlot(parent int, nameHash uint64) int {
	return int(maphash.Comparable(pathSeed, nameHash+uint64(parent)) & uint64(len(t.slots)-1))
}

func (t *pathTable) child(parent int, name string) (index int, found bool) {
	for slot := t.firstSlot(parent, maphash.String(pathSeed, name)); t.slots[slot] != 0; slot = (slot + 1) & (len(t.slots) - 1) {
		if i := int(t.slots[slot]); t.ParentOf(i) == parent && string(t.name(i)) == name {
			return i, true
		}
	}
	return 0, false
}

// FindUnder finds a node by the path that it has if the root is at root.
func (t *pathTable) FindUnder(root, path string) (index int, found bool) {
	found = len(t.entries) > 0 && zpath.Within(path, root)
	if !found {
		return 0, false
	}
	for rest := strings.TrimPrefix(path[len(root):], "/"); rest != "" && found; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		index, found = t.child(index, name)
	}
	return index, found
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
	size := 0
	for n := i; n != 0; n = t.ParentOf(n) {
		size += 1 + len(t.name(n))
	}
	path = append(path, make([]byte, size)...)
	for end := len(path); i != 0; i = t.ParentOf(i) {
		end -= 1 + len(t.name(i))
		path[end] = '/'
		copy(path[end+1:], t.name(i))
	}
	return path
}
