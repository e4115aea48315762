package dir

import (
	"context"
	"maps"
	"path"
	"slices"

	"zksh/internal/acl"
	"zksh/internal/znode"
)

// NotePrivate reads the values' ACLs, so that the index can tell an import which values not everybody may read.
// It names a whole folder where it can, since that seldom changes.
func (p *Plan) NotePrivate(ctx context.Context) error {
	values := slices.DeleteFunc(slices.Clone(p.wanted), func(e wantedEntry) bool { return e.mode.IsDir() || p.image.Size(e.index) == 0 })
	var privateFiles []string
	for file, note := range p.final.files {
		if note.private { // this export leaves it as an earlier one wrote it
			privateFiles = append(privateFiles, file)
		}
	}
	hasPublic := map[string]bool{}
	defer p.job.AllowBorrowing()()
	readAt := func(i int) znode.Read { return znode.Read{Kind: znode.ReadACL, Path: p.image.Path(values[i].index)} }
	err := p.job.ReadPaths(ctx, len(values), readAt, func(i int, node znode.Node, denied error) error {
		p.job.Progress("checked", i+1)
		if denied != nil || !acl.Public(node.ACL) {
			privateFiles = append(privateFiles, values[i].file)
			return nil
		}
		for folder := path.Dir(values[i].file); !hasPublic[folder]; folder = path.Dir(folder) {
			hasPublic[folder] = true
		}
		return nil
	})
	tops := map[string]bool{}
	for _, name := range privateFiles {
		for name != "." && !hasPublic[path.Dir(name)] {
			name = path.Dir(name)
		}
		tops[name] = true
	}
	p.final.Private = slices.Sorted(maps.Keys(tops))
	return err
}

// isPrivate reports whether the header names the file, or a folder above it. Its names must be sorted.
func (h dirHeader) isPrivate(file string) bool {
	for {
		_, found := slices.BinarySearch(h.Private, file)
		if found || file == path.Dir(file) {
			return found
		}
		file = path.Dir(file)
	}
}
