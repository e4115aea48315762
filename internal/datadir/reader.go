package datadir

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Reader is a znode.Reader over the files, at one moment. It is safe for concurrent use.
type Reader struct {
	*Files
	// tree belongs to Files.mu. Without one, the next read loads it. failure is why that cannot be done.
	tree    *replay
	failure error
	// moment is nil before the first move. It can be read while a move is under way.
	moment atomic.Pointer[Moment]
}

// NewReader returns a reader of its own at the latest moment. It loads the tree when that is first needed.
func (f *Files) NewReader() *Reader { return &Reader{Files: f} }

// Moment returns where the reader is, if it has loaded a tree. It never waits.
func (r *Reader) Moment() (_ Moment, loaded bool) {
	if moment := r.moment.Load(); moment != nil {
		return *moment, true
	}
	return Moment{}, false
}

// Move goes to a moment. Going forward costs only the records in between.
// After an error, which may be a *NotCovered, the reader is where it was.
func (r *Reader) Move(ctx context.Context, when When) (Moment, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.move(ctx, when); err != nil {
		return Moment{}, err
	}
	return *r.moment.Load(), nil
}

func (r *Reader) move(ctx context.Context, when When) error {
	if when.Kind != Latest || r.Unchecked {
		if err := r.deepen(ctx, allFiles); err != nil {
			return err
		}
	}
	return r.despitePurges(ctx, func() error {
		p, clockFault, err := r.find(ctx, when)
		if err != nil {
			return r.explain(ctx, when, err)
		}
		moment := r.momentOf(p, when)
		moment.ClockFault = clockFault
		p.shownUpTo = p.zxid
		r.tree = p
		r.failure = nil
		r.moment.Store(&moment)
		return nil
	})
}

// find returns the state at a moment. It drops the reader's tree if a failed replay has spoilt it.
func (r *Reader) find(ctx context.Context, when When) (p *replay, clockFault string, err error) {
	zxid := r.timeline.last()
	switch when.Kind {
	case Fuzzy:
		p, err = r.seekFuzzy(ctx)
		return p, "", err
	case AfterZxid, BeforeZxid:
		zxid, err = r.resolveZxid(ctx, when)
	case AtTime:
		var cut timeCut
		if cut, err = r.timeline.cutAt(ctx, when.Time); err == nil {
			clockFault = cut.clockFault
			zxid, err = r.timeline.resolveTime(ctx, when.Time, cut)
		}
	}
	if err != nil {
		return nil, "", err
	}
	before, _ := r.Moment()
	var current *replay
	if !before.Fuzzy && !r.Unchecked {
		current = r.tree
	}
	if when.Kind == Latest {
		p, err = r.seekLatest(ctx, current)
	} else {
		p, err = r.seek(ctx, zxid, current)
	}
	if r.Unchecked && (isRefusal(err) || err == nil && p.zxid < zxid) {
		p, err = r.seekUnchecked(ctx, zxid)
	}
	if err != nil && current != nil && current.zxid != before.Zxid {
		r.tree = nil
	}
	return p, clockFault, err
}

func (f *Files) momentOf(p *replay, when When) Moment {
	end := f.timeline.last()
	return Moment{
		Zxid:           p.zxid,
		Time:           timeAt(p.time),
		Checked:        p.checked && !f.Unchecked,
		Fuzzy:          when.Kind == Fuzzy,
		Tail:           p.zxid == end && end.epoch() > 0 && p.sum != 0,
		Incomplete:     when.Kind == Latest && !f.Unchecked && f.endsBeforeFiles(p),
		Unchecked:      f.Unchecked,
		ForeignDigests: p.skew != 0,
		Asked:          when.Time,
	}
}

// load makes sure that there is a tree. The caller holds the lock.
func (r *Reader) load(ctx context.Context) error {
	if r.tree != nil || r.failure != nil {
		return r.failure
	}
	want := When{Kind: Latest}
	if before := r.moment.Load(); before != nil {
		want = After(before.Zxid)
		defer r.moment.Store(before)
	}
	err := r.move(ctx, want)
	if ctx.Err() == nil {
		r.failure = err
	}
	return err
}

// Now implements znode.Reader.
func (r *Reader) Now() time.Time {
	if moment, loaded := r.Moment(); loaded {
		return cmp.Or(moment.Asked, moment.Time)
	}
	return r.End(context.Background())
}

// Lacks implements znode.Reader.
func (r *Reader) Lacks() znode.Capability { return znode.Live }

// Read implements znode.Reader. Access lists deny nothing.
func (r *Reader) Read(ctx context.Context, kind znode.ReadKind, path string) (znode.Node, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.load(ctx); err != nil {
		return znode.Node{}, err
	}
	return r.tree.read(kind, path)
}

// ReadEach implements znode.Reader.
func (r *Reader) ReadEach(ctx context.Context, reads []znode.Read, visit znode.Visit) error {
	for i, read := range reads {
		node, err := r.Read(ctx, read.Kind, read.Path)
		if _, aboutNode := err.(*znode.Error); err != nil && !aboutNode {
			return err
		}
		if err := visit(i, node, err); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// ContainersAndTTLs lists, sorted, the containers and TTL nodes of a subtree.
func (r *Reader) ContainersAndTTLs(ctx context.Context, root string) (paths []string, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.load(ctx); err != nil {
		return nil, err
	}
	for path, n := range r.tree.nodes {
		kind, _ := kindOf(n.owner)
		if kind != znode.Plain && !r.tree.isEphemeral(n) && zpath.Within(path, root) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths, nil
}

func (s *state) read(kind znode.ReadKind, path string) (znode.Node, error) {
	n := s.nodes[path]
	if n == nil {
		return znode.Node{}, &znode.Error{Code: znode.NoNode, Path: path}
	}
	data := s.dataOf(path, n)
	children := s.children[path]
	found := znode.Node{Stat: znode.Stat{
		Czxid: int64(n.czxid), Mzxid: int64(n.mzxid), Pzxid: int64(n.pzxid), Ctime: n.ctime, Mtime: n.mtime,
		Version: n.version, Cversion: 2*n.counter - int32(len(children)), Aversion: n.aversion,
		DataLength: int32(len(data)), NumChildren: int32(len(children)),
	}}
	if s.isEphemeral(n) {
		found.Stat.EphemeralOwner = n.owner
	} else {
		found.Kind, found.TTL = kindOf(n.owner)
	}
	switch kind {
	case znode.ReadData:
		found.Data = data
	case znode.ReadNames, znode.ReadChildren:
		found.Children = slices.AppendSeq(make([]string, 0, len(children)), maps.Keys(children))
		slices.Sort(found.Children)
	case znode.ReadACL:
		if n.acl == nil {
			return found, &znode.Error{Code: znode.NotSaved, Path: path, Detail: "The snapshot lacks its ACL."}
		}
		found.ACL = *n.acl
	}
	return found, nil
}
