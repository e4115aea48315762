package journal

import (
	"crypto/sha256"
	"time"

	"zksh/internal/znode"
)

// An entry is a file of JSON lines, which docs/formats.md describes. Paths in it include the chroot.
const (
	formatName    = "zksh-journal"
	formatVersion = 1
)

// Header is an entry's first line.
type Header struct {
	Format  string    `json:"format"`
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Command string    `json:"command"`
	// Undoes is the id of the entry that this one takes back.
	Undoes int `json:"undoes,omitempty"`
	// GaveUp marks an undo that found that entry impossible to take back.
	GaveUp bool `json:"passesBy,omitempty"`
	// Irreversible says why the command cannot be taken back.
	Irreversible string   `json:"irreversible,omitempty"`
	Ensemble     Ensemble `json:"ensemble"`
	// Full means that there was no room even for a line about the gap. The line is padded, so that this can be added in place.
	Full bool `json:"full,omitempty"`
}

// line is any later line: a change that is about to be sent, the outcome of a write, a gap, or the end.
type line struct {
	// Write numbers the requests. The changes of one transaction share it.
	Write int `json:"write,omitempty"`
	nodeChange
	Outcome string `json:"outcome,omitempty"`
	// Zxid is at least that of the write, and Made has the paths of its sequential nodes.
	Zxid int64    `json:"zxid,omitempty"`
	Made []string `json:"made,omitempty"`
	// Gap is that of the trailer, for an entry that never gets one.
	Gap string   `json:"gap,omitempty"`
	End *trailer `json:"end,omitempty"`
}

// A write without an outcome may or may not have been carried out.
const (
	done    = "done"
	refused = "refused"
)

// nodeChange is what one write does to one node, all its steps taken together.
type nodeChange struct {
	Path string `json:"path,omitempty"`
	// Sequential means that the server appends a number to Path.
	Sequential bool `json:"sequential,omitempty"`
	// Before is nil for a new node, and After for one that is deleted.
	Before *before `json:"before,omitempty"`
	After  *after  `json:"after,omitempty"`
}

type before struct {
	// NoData means that the value could not be read. Nor could an ACL that is empty, or a stat whose Czxid is 0.
	Data   []byte      `json:"data"`
	NoData bool        `json:"noData,omitempty"`
	ACL    []znode.ACL `json:"acl,omitempty"`

	Czxid      int64 `json:"czxid"`
	Mzxid      int64 `json:"mzxid"`
	ACLVersion int32 `json:"aclVersion,omitempty"`
	Version    int32 `json:"version,omitempty"`
	Counter    int32 `json:"counter,omitempty"`
	Owner      int64 `json:"owner,omitempty"`
}

type after struct {
	// Hash is that of the value, if the write gives one.
	Hash       []byte `json:"hash,omitempty"`
	ACLVersion int32  `json:"aclVersion,omitempty"`
}

type trailer struct {
	Nodes int `json:"nodes"`
	// Finished means that the command came to its end, without an error.
	Finished bool `json:"finished,omitempty"`
	// Gap says why some of the command's writes are not in the entry.
	Gap string `json:"gap,omitempty"`
	// Witnesses are there if the command wrote to the header's Top, which then cannot tell the ensemble any more.
	Witnesses []witness `json:"witnesses,omitempty"`
}

func hashOf(data []byte) []byte {
	sum := sha256.Sum256(data)
	if data == nil {
		sum[0]++ // a null value is not an empty one
	}
	return sum[:12]
}
