// Package image holds a tree as data: loading one, comparing it with another, and the export format.
package image

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"zksh/internal/tree"
	"zksh/internal/value"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Image is a subtree held aside, so that all of it is known before any of it is written.
type Image struct {
	Root    string
	HasACLs bool
	// HasCounters is false for a folder and for some exports. A copy then estimates the counters from the names.
	HasCounters bool
	// HasEmptyVersions means that the data versions of the nodes with an empty or null value are known.
	HasEmptyVersions bool
	Census           Census
	// ExportedFrom is the root that an export or a folder's index records, or "".
	ExportedFrom string
	// Displaced is an export in a subfolder that is from within Root, but stands for another path here.
	Displaced *Part
	// WasPrivate holds the indexes of a folder's nodes that not everybody could read when they were exported.
	WasPrivate map[int]bool
	// Excluded has the patterns that an export was made with.
	Excluded []tree.Glob
	// BelowLimit counts the children of the nodes at the depth limit.
	BelowLimit int

	// The table and nodes have parents before their children. Neither holds a pointer, which spares the collector.
	pathTable
	nodes []imageNode
	// origins has one for each node if the image was loaded from a tree.
	origins []origin
	acls    [][]znode.ACL
	values  valueStore
	// Unreadable holds the roots of the parts that are unknown.
	Unreadable map[string]bool
	// FirstEphemeral is one of the ephemerals that Load left out.
	FirstEphemeral string
}

// Part is an export within a larger folder.
type Part struct{ Folder, ExportedFrom, At string }

type imageNode struct {
	offset int64
	// size is negative for the values below.
	size int32
	// acl is an index in the image's acls.
	acl              int32
	version, counter int32
}

// These sizes stand for values without bytes.
const (
	nullSize = -1 - iota
	// emptyOrNullSize is made as an empty value, and equals a null one too.
	emptyOrNullSize
	// anySize is made as a null value, and equals any.
	anySize
)

// origin is the rest of a node's revision.
type origin struct {
	czxid, mzxid int64
	aclVersion   int32
}

// Revision is how far a node has come. It tells whether the node has been written to,
// given another ACL or another child, or made anew.
type Revision struct {
	Czxid, Mzxid                 int64
	Version, ACLVersion, Counter int32
}

// RevisionOf returns the revision that a stat shows.
func RevisionOf(stat znode.Stat) Revision {
	return Revision{stat.Czxid, stat.Mzxid, stat.Version, stat.Aversion, stat.Counter()}
}

// New returns an image without nodes. Its root is added first.
func New(root string, hasACLs bool) *Image {
	return &Image{Root: root, HasACLs: hasACLs, HasCounters: true, acls: [][]znode.ACL{nil}, Unreadable: map[string]bool{}}
}

// Load reads a subtree, at the detail Values or ACLs, into an image that the caller must close.
func Load(ctx context.Context, j tree.Job, scope tree.Scope) (*Image, error) {
	scope = available(j, scope)
	image := New(scope.Root, scope.Detail == tree.ACLs)
	image.HasCounters = !j.Reader.Lacks().Has(znode.Counters)
	image.HasEmptyVersions = true
	var ancestors []openParent
	noteEphemeral := func(path string) {
		if image.FirstEphemeral == "" {
			image.FirstEphemeral = path
		}
	}
	census, err := capture(ctx, j, scope, noteEphemeral, func(node *tree.Node) error {
		if node.Err != nil {
			image.Unreadable[node.Path] = true
			return nil
		}
		if node.Depth+1 == scope.Levels {
			image.BelowLimit += int(node.Stat.NumChildren)
		}
		var parent openParent
		ancestors = ancestors[:node.Depth]
		if node.Depth > 0 {
			ancestors[node.Depth-1].addChild(node)
			parent = ancestors[node.Depth-1]
			image.nodes[parent.place].counter = parent.counter
		}
		ancestors = append(ancestors, newOpenParent(node, len(image.nodes)))
		image.origins = append(image.origins, origin{node.Stat.Czxid, node.Stat.Mzxid, node.Stat.Aversion})
		version, known := versionOf(node)
		if !known && len(node.Data) == 0 {
			image.HasEmptyVersions = false
		}
		return image.add(parent.place, zpath.Base(node.Path), node.Data, imageNode{acl: image.addACL(node.ACL), version: version, counter: node.Stat.Counter()})
	})
	if err != nil {
		image.Close()
		return nil, err
	}
	image.Census = census
	return image, nil
}

// Add adds a child and returns its index. It takes the root first, whose parent and name do not matter.
func (m *Image) Add(parent int, name string, data []byte, list []znode.ACL) (int, error) {
	return len(m.nodes), m.add(parent, name, data, imageNode{acl: m.addACL(list)})
}

// Len returns the number of nodes. Their indexes have parents before children, and the root is 0.
func (m *Image) Len() int { return len(m.nodes) }

// IsNull reports whether a node's value is null.
func (m *Image) IsNull(i int) bool { return m.nodes[i].size == nullSize || m.nodes[i].size == anySize }

// AllowNull lets a node's empty value equal a null one.
func (m *Image) AllowNull(i int) { m.nodes[i].size = emptyOrNullSize }

// AllowAnyValue lets a node's null value equal any, so that a node that exists keeps its own.
func (m *Image) AllowAnyValue(i int) { m.nodes[i].size = anySize }

// AllowsAnyValue reports whether the image says nothing of a node's value.
func (m *Image) AllowsAnyValue(i int) bool { return m.nodes[i].size == anySize }

// HasValue reports whether a node's value equals data.
func (m *Image) HasValue(i int, data []byte) (bool, error) {
	switch m.nodes[i].size {
	case anySize:
		return true, nil
	case emptyOrNullSize:
		return len(data) == 0, nil
	}
	held, err := m.Value(i)
	return value.Same(held, data), err
}

// Name returns the last name in the path of any node but the root.
func (m *Image) Name(i int) string { return string(m.name(i)) }

// addACL returns the index of a list. Neighbours often have the same.
func (m *Image) addACL(list []znode.ACL) int32 {
	if !slices.Equal(list, m.acls[len(m.acls)-1]) {
		m.acls = append(m.acls, list)
	}
	return int32(len(m.acls) - 1)
}

// add takes the root first, whose parent and name do not matter.
func (m *Image) add(parent int, name string, data []byte, node imageNode) (err error) {
	if int64(len(m.names))+int64(len(name)) > maxNameBytes {
		return errors.New("the names of the nodes come to more than the limit of 4 GiB")
	}
	node.size = int32(len(data))
	if data == nil {
		node.size = nullSize
	}
	if node.offset, err = m.values.add(data); err != nil {
		return fmt.Errorf("cannot hold the values aside: %w", err)
	}
	m.addPath(parent, name)
	m.nodes = append(m.nodes, node)
	return nil
}

// Exclude drops nodes from an image that Parse has made.
func (m *Image) Exclude(x tree.Exclusion) {
	if len(x.Globs) == 0 {
		return
	}
	const dropped = -1
	all, kept := m.pathTable, m.nodes[:1]
	newIndex := make([]int32, len(m.nodes))
	m.pathTable = pathTable{}
	m.addPath(0, "")
	for i := 1; i < len(m.nodes); i++ {
		newIndex[i] = dropped
		if parent := newIndex[all.ParentOf(i)]; parent != dropped && !x.Matches(all.PathUnder(m.Root, i), m.Root) {
			newIndex[i] = int32(len(kept))
			kept = append(kept, m.nodes[i])
			m.addPath(int(parent), string(all.name(i)))
		}
	}
	m.nodes = kept
	maps.DeleteFunc(m.Unreadable, func(path string, _ bool) bool { return x.Covers(path, m.Root) })
	m.Census.Nodes, m.Census.Unreadable = len(m.nodes), len(m.Unreadable)
}

// Path returns a node's path.
func (m *Image) Path(i int) string { return m.PathUnder(m.Root, i) }

// Find returns the index of the node at a path.
func (m *Image) Find(path string) (index int, found bool) { return m.FindUnder(m.Root, path) }

// Size returns the length of a node's value.
func (m *Image) Size(i int) int { return int(max(m.nodes[i].size, 0)) }

// ACL returns a node's list, which is nil without HasACLs.
func (m *Image) ACL(i int) []znode.ACL { return m.acls[m.nodes[i].acl] }

// Value returns a slice that must not be changed.
func (m *Image) Value(i int) ([]byte, error) {
	if m.IsNull(i) {
		return nil, nil
	}
	return m.values.read(m.nodes[i].offset, m.Size(i))
}

// Seen is the node's revision as the source had it. An export gives only the version and the counter.
func (m *Image) Seen(i int) Revision {
	var from origin
	if m.origins != nil {
		from = m.origins[i]
	}
	return Revision{from.czxid, from.mzxid, m.nodes[i].version, from.aclVersion, m.nodes[i].counter}
}

// HasVersions reports whether a node that holds a value has a data version other than 0.
func (m *Image) HasVersions() bool {
	return slices.ContainsFunc(m.nodes, func(node imageNode) bool { return node.size > 0 && node.version != 0 })
}

// Has reports whether the image holds the node.
func (m *Image) Has(path string) bool {
	_, found := m.Find(path)
	return found
}

// Unknown reports whether path lies in a part that could not be read.
func (m *Image) Unknown(path string) bool {
	for ; len(m.Unreadable) > 0 && path != m.Root; path = zpath.Parent(path) {
		if m.Unreadable[path] {
			return true
		}
	}
	return false
}

// Close frees the temporary file, if there is one.
func (m *Image) Close() { m.values.close() }

// SetCounts gives a node its counter and its data version.
func (m *Image) SetCounts(i int, counter, version int32) {
	m.nodes[i].counter, m.nodes[i].version = counter, version
}
