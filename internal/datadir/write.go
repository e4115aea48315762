package datadir

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"hash/adler32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"zksh/internal/jute"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Saved describes a data directory that Save wrote.
type Saved struct {
	Moment          Moment
	File            string
	Nodes, Sessions int
}

// ErrIncomplete is Save's error for a latest moment that is not the end of the files.
var ErrIncomplete = errors.New("the files do not give their last moment, so later writes would be lost")

// Save writes the reader's moment as a dataDir that a server starts from. dir must be new or empty.
// After an error it is as it was.
func (r *Reader) Save(ctx context.Context, dir string) (Saved, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.load(ctx); err != nil {
		return Saved{}, err
	}
	moment, _ := r.Moment()
	if moment.Fuzzy {
		return Saved{}, errors.New("a fuzzy snapshot may be a state that never existed, so it cannot be saved")
	}
	if moment.Incomplete {
		return Saved{}, ErrIncomplete
	}
	if err := r.checkTarget(dir); err != nil {
		return Saved{}, err
	}
	existed := isDir(dir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Saved{}, err
	}
	// A server must never find a part of the files, so they get their place with one rename.
	draft := filepath.Join(dir, versionDir+".tmp")
	name := fmt.Sprintf("snapshot.%x", int64(moment.Zxid))
	err := r.writeFolder(ctx, draft, name)
	if err == nil {
		err = os.Rename(draft, filepath.Join(dir, versionDir))
	}
	if err != nil {
		os.RemoveAll(draft)
		if !existed {
			os.Remove(dir)
		}
		return Saved{}, explainDenial(dir, err)
	}
	return Saved{moment, filepath.Join(dir, versionDir, name), len(r.tree.nodes), len(r.tree.sessions)}, nil
}

func (f *Files) checkTarget(dir string) error {
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty", dir)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return explainDenial(dir, err)
	}
	for _, folder := range f.given {
		if isWithin(dir, folder) {
			return fmt.Errorf("%s is inside %s, which is open and is never written to", dir, folder)
		}
	}
	return nil
}

// isWithin reports whether path, which need not exist, lies in a directory.
func isWithin(path, dir string) bool {
	path, err := filepath.Abs(path)
	for ; err == nil && path != filepath.Dir(path); path = filepath.Dir(path) {
		if sameFile(path, dir) {
			return true
		}
	}
	return false
}

func (r *Reader) writeFolder(ctx context.Context, dir, snapshotName string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	err := writeFile(filepath.Join(dir, snapshotName), func(w io.Writer) error { return r.tree.writeSnapshot(ctx, w) })
	current, accepted := r.epochsToSave()
	if err != nil || accepted == 0 {
		return err
	}
	writeEpoch := func(name string, epoch int64) error {
		return writeFile(filepath.Join(dir, name), func(w io.Writer) error {
			_, err := fmt.Fprint(w, epoch)
			return err
		})
	}
	return errors.Join(writeEpoch(currentEpochFile, current), writeEpoch(acceptedEpochFile, accepted))
}

func writeFile(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = write(file)
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func (p *replay) writeSnapshot(ctx context.Context, file io.Writer) error {
	paths := slices.Sorted(maps.Keys(p.nodes)) // parents first
	table, ids, err := p.aclTable(paths)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(file, jute.BufferSize)
	sum := adler32.New()
	put := func(fields jute.Encoder) {
		sum.Write(fields)
		w.Write(fields) // Flush returns any error
	}
	seal := func() { put(jute.Encoder(nil).Long(int64(sum.Sum32())).Bytes(rootPath)) }
	e := jute.Encoder(snapshotMagic).Int(formatVersion).Long(exactID)
	e = e.Int(int32(len(p.sessions)))
	for _, id := range slices.Sorted(maps.Keys(p.sessions)) {
		e = e.Long(id).Int(p.sessions[id])
	}
	put(e)
	put(table)
	for _, path := range paths {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		n := p.nodes[path]
		data := p.dataOf(path, n)
		if path == zpath.Root {
			path = ""
		}
		e = e[:0].Text(path).Bytes(data).Long(ids[n.acl])
		e = e.Long(int64(n.czxid)).Long(int64(n.mzxid)).Long(n.ctime).Long(n.mtime)
		e = e.Int(n.version).Int(n.counter).Int(n.aversion).Long(n.owner).Long(int64(n.pzxid))
		put(e)
	}
	put(e[:0].Bytes(rootPath))
	seal()
	if p.checked {
		put(e[:0].Long(int64(p.zxid)).Int(digestVersion).Long(int64(p.digest.sums[p.charset])))
		seal()
	}
	return w.Flush()
}

// aclTable numbers the distinct access lists of some nodes.
func (s *state) aclTable(paths []string) (jute.Encoder, map[*[]znode.ACL]int64, error) {
	ids := map[*[]znode.ACL]int64{&openACL: openACLID}
	byContent := map[string]int64{}
	var entries jute.Encoder
	for _, path := range paths {
		list := s.nodes[path].acl
		if list == nil {
			return nil, nil, fmt.Errorf("the files lack the ACL of %s", path)
		}
		if ids[list] != 0 {
			continue
		}
		content := string(jute.Encoder(nil).ACL(*list))
		if byContent[content] == 0 {
			byContent[content] = int64(len(byContent) + 1)
			entries = entries.Long(byContent[content]).ACL(*list)
		}
		ids[list] = byContent[content]
	}
	return append(jute.Encoder(nil).Int(int32(len(byContent))), entries...), ids, nil
}
