package datadir

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/adler32"
	"io"

	"zksh/internal/jute"
	"zksh/internal/znode"
)

const (
	snapshotMagic = "ZKSN"
	// openACLID stands for the open access list, which a snapshot's table leaves out.
	openACLID  = -1
	configPath = "/zookeeper/config"
	// digestTrailer is the size of the optional digest after the nodes, with its seal.
	digestTrailer = 33
	// exactID is the database id, which servers ignore, of a snapshot that Save wrote. It spells "zksh".
	exactID = 0x7a6b7368
)

var openACL = znode.OpenACL()

// snapshotFile is a snapshot. Its zxid is where the server began to write it: the content may be newer.
type snapshotFile struct {
	dataFile
	// unnamed means that zxid is where the server finished it, and that the beginning is not known.
	unnamed bool
	// builtIn, if set, are the nodes of a new server, and there is no file.
	builtIn []savedNode
	// summary and damage are known once the file has been read.
	summary *summary
	damage  *Problem
	// unfinished excuses the damage: the server was still writing.
	unfinished bool
	verdict
	// disproved keeps the result of firstDisproved for the records up to judged.
	judged, disproved Zxid
}

// verdict is what a replay from a snapshot has shown.
type verdict struct {
	// exact is the first moment that the snapshot and the logs give exactly.
	exact *Moment
	// outline is that of the tree at that moment. Only Verify notes it if a digest checks the tree.
	outline outline
	// mismatch is set if that moment never comes.
	mismatch *Problem
	// foreignDigests means that the digests in the logs do not describe this snapshot's tree.
	foreignDigests bool
}

// summary is what a snapshot holds besides its nodes.
type summary struct {
	sessions map[int64]int32 // timeouts in milliseconds
	// highest holds, for each epoch, the highest zxid in any stat.
	highest map[int64]Zxid
	// reach is the last transaction of which the snapshot is known to hold something.
	reach  Zxid
	latest int64 // the latest time in any stat
	// digest is that of the server's tree at digestZxid. That is 0 if the server had applied nothing since it loaded its tree.
	hasDigest  bool
	digestZxid Zxid
	digest     uint64
	// endZxid is the server's zxid when it had written the nodes, or 0 if the snapshot does not say.
	endZxid Zxid
	// bySave marks a snapshot that zksh wrote, while nothing changed.
	bySave bool
	// largest is the size of the largest value, and largestPath its node.
	largest     int
	largestPath string
}

// savedNode is a node of a snapshot.
type savedNode struct {
	node
	path      []byte
	ephemeral bool
}

// visitNode takes a node of a snapshot, parents first. The path and data last only for the call.
// It returns false for a node that cannot be there.
type visitNode func(*savedNode) bool

func acceptNode(*savedNode) bool { return true }

// emptyTree stands in for the first snapshot of a new server.
func emptyTree(withConfig bool) *snapshotFile {
	empty := &snapshotFile{dataFile: dataFile{path: "the empty tree"}}
	for _, path := range []string{"/", "/zookeeper", "/zookeeper/quota"} {
		empty.builtIn = append(empty.builtIn, savedNode{path: []byte(path), node: node{data: []byte{}, acl: &openACL}})
	}
	if withConfig {
		readOnly := []znode.ACL{{Perms: 1, Scheme: "world", ID: "anyone"}}
		empty.builtIn = append(empty.builtIn, savedNode{path: []byte(configPath), node: node{data: []byte{}, acl: &readOnly, aversion: -1}})
	}
	return empty
}

// load visits the nodes, checks the seals, and remembers the outcome. For damage the error is a *Problem.
func (s *snapshotFile) load(ctx context.Context, visit visitNode) error {
	if s.builtIn != nil {
		for i := range s.builtIn {
			visit(&s.builtIn[i])
		}
		s.summary = &summary{bySave: true}
		return nil
	}
	if s.info == nil {
		if err := s.stat(); err != nil {
			return err
		}
	}
	found, offset, err := readSnapshot(ctx, &s.dataFile, s.info.Size(), visit)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case isOpenError(err):
		return err
	case err != nil:
		s.damage = s.damaged(offset, err)
		s.unfinished = errors.Is(err, jute.ErrEndsEarly) && s.awaitServer(ctx, s.changed)
		return s.damage
	}
	found.reach = max(found.reach, s.zxid)
	s.summary = found
	return nil
}

// sound reports whether the whole file can be read.
func (s *snapshotFile) sound(ctx context.Context) bool {
	return s.damage == nil && (s.summary != nil || s.load(ctx, acceptNode) == nil)
}

// namedTooLate reports whether the server had finished the snapshot before the zxid in its name.
// It notes a digest just after it has applied a transaction, and the start of an epoch is no transaction.
func (s *snapshotFile) namedTooLate() bool {
	end := s.summary.endZxid
	return end != 0 && end < s.zxid-1 && s.zxid.counter() != 0
}

func readSnapshot(ctx context.Context, file io.ReaderAt, size int64, visit visitNode) (_ *summary, offset int64, _ error) {
	d := &jute.Decoder{}
	d.Reset(unpack(file, size), 0)
	d.SumWith(adler32.New())
	id := readHeader(d, snapshotMagic, "snapshot")
	if d.Err() != nil {
		return nil, 0, d.Err()
	}
	found := &summary{sessions: map[int64]int32{}, highest: map[int64]Zxid{}, bySave: id == exactID}
	// The ids that server 255 gives to sessions can look like TTLs. Such a server allows no TTL nodes.
	hasTTLs := true
	for count := d.Count(); count > 0 && d.Err() == nil; count-- {
		session := d.Long()
		found.sessions[session] = d.Int()
		hasTTLs = hasTTLs && session&ttlOwner != ttlOwner
	}
	acls := readACLTable(d)
	var n savedNode
	room := []byte{}
	for count := 0; d.Err() == nil && ctx.Err() == nil; count++ {
		spelled := d.Bytes()
		if count > 0 && bytes.Equal(spelled, rootPath) {
			break
		}
		n.path = append(n.path[:0], checkPath(d, spelled)...)
		n.data = nil
		if value := d.Bytes(); value != nil {
			room = append(room[:0], value...)
			n.data = room
		}
		// The table is written first, so it can lack a new list. The replay then supplies it.
		n.acl = acls[d.Long()]
		n.readStat(d)
		kind, _ := kindOf(n.owner)
		n.ephemeral = n.owner != 0 && (kind == znode.Plain || kind == znode.TTL && !hasTTLs)
		isRoot := len(n.path) == 1
		if d.Err() == nil && (isRoot != (count == 0) || !visit(&n)) {
			d.Fail(fmt.Errorf("node %.60q is repeated or has no parent", n.path))
		}
		found.note(&n)
	}
	readSeal(d)
	found.readTrailers(d)
	return found, d.Offset(), d.Err()
}

func readACLTable(d *jute.Decoder) map[int64]*[]znode.ACL {
	acls := map[int64]*[]znode.ACL{openACLID: &openACL}
	for count := d.Count(); count > 0 && d.Err() == nil; count-- {
		id := d.Long()
		list := d.ACL()
		if _, repeated := acls[id]; repeated {
			d.Fail(fmt.Errorf("access list %d appears twice", id))
		}
		acls[id] = &list
	}
	return acls
}

func (n *node) readStat(d *jute.Decoder) {
	n.czxid = Zxid(d.Long())
	n.mzxid = Zxid(d.Long())
	n.ctime = d.Long()
	n.mtime = d.Long()
	n.version = d.Int()
	n.counter = d.Int()
	n.aversion = d.Int()
	n.owner = d.Long()
	n.pzxid = Zxid(d.Long())
}

func (s *summary) note(n *savedNode) {
	if len(n.data) > s.largest {
		s.largest = len(n.data)
		s.largestPath = string(n.path)
	}
	if string(n.path) == configPath { // elections rewrite it without a transaction
		return
	}
	s.latest = max(s.latest, n.mtime)
	for _, zxid := range [...]Zxid{n.czxid, n.mzxid, n.pzxid} {
		if zxid > s.highest[zxid.epoch()] {
			s.highest[zxid.epoch()] = zxid
			s.reach = max(s.reach, zxid)
		}
	}
}

// highestBefore returns the highest zxid in any stat from the epochs before that of zxid.
func (s *summary) highestBefore(zxid Zxid) Zxid {
	var highest Zxid
	for epoch, found := range s.highest {
		if epoch < zxid.epoch() {
			highest = max(highest, found)
		}
	}
	return highest
}

func (s *summary) readTrailers(d *jute.Decoder) {
	if d.Has(digestTrailer) {
		s.endZxid = Zxid(d.Long())
		s.hasDigest = d.Int() == digestVersion
		s.digest = uint64(d.Long())
		if s.hasDigest {
			s.digestZxid = s.endZxid
		}
		readSeal(d)
	}
	if d.Has(1) {
		s.endZxid = max(s.endZxid, Zxid(d.Long()))
		readSeal(d)
	}
	if d.Has(1) {
		d.Fail(errors.New("unknown bytes follow its end"))
	}
	s.reach = max(s.reach, s.endZxid)
}

// readSeal checks the checksum of everything so far.
func readSeal(d *jute.Decoder) {
	sum := d.Checksum()
	if d.Long() != int64(sum) || !bytes.Equal(d.Bytes(), rootPath) {
		d.Fail(errors.New("the checksum of the bytes up to here is wrong"))
	}
}
