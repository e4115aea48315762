package journal

import (
	"context"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"zksh/internal/session"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Ensemble says where a command wrote. ZooKeeper has no id for an ensemble, and one address can lead
// to different ones, as a forwarded port does. So an entry also notes facts that no later write can contradict.
type Ensemble struct {
	// Server is the host in use, and Hosts are all its names and its fellows.
	Server string   `json:"server"`
	Hosts  []string `json:"hosts"`
	Chroot string   `json:"chroot,omitempty"`
	// Membership is a hash of the members, and empty for a standalone server.
	Membership string `json:"membership,omitempty"`
	Session    int64  `json:"session"`
	// Zxid was the server's latest before the first write.
	Zxid int64 `json:"zxid"`
	// Root and Top are / and the node just below it on the way to the first write. They are nil if they could not be read.
	Root *witness `json:"root,omitempty"`
	Top  *witness `json:"top,omitempty"`
}

// witness is a node's stat at one moment. No other ensemble has made a node by the same transaction in the same millisecond.
type witness struct {
	Path    string `json:"path"`
	Czxid   int64  `json:"czxid"`
	Ctime   int64  `json:"ctime"`
	Pzxid   int64  `json:"pzxid"`
	Counter int32  `json:"counter"`
}

// Name is the server with the chroot.
func (e Ensemble) Name() string { return e.Server + e.Chroot }

// ClientPath returns a path of an entry as its user saw it. The server's own nodes lie outside the chroot.
func (e Ensemble) ClientPath(serverPath string) string {
	if e.Chroot == "" || !zpath.Within(serverPath, e.Chroot) {
		return serverPath
	}
	return zpath.Rebase(serverPath, e.Chroot, zpath.Root)
}

// describe returns the session's ensemble as it is now. serverPath leads through the node for Top.
func describe(ctx context.Context, s *session.Session, serverPath string) (e Ensemble, err error) {
	top, _, _ := strings.Cut(serverPath[1:], "/")
	reads := []znode.Read{{Kind: znode.ReadStat, Path: zpath.Root}, {Kind: znode.ReadStat, Path: zpath.Root + top}, {Kind: znode.ReadData, Path: session.ConfigPath}}
	err = s.Retry(ctx, "", func(link *session.Link) error {
		address, status := s.Config().Address, s.Status()
		e = Ensemble{Server: status.Server, Hosts: append(slices.Clone(address.Hosts), link.RemoteAddr().String()), Chroot: address.Chroot, Session: status.ID}
		err := link.Unrooted().ReadEach(ctx, reads, func(i int, node znode.Node, err error) error {
			switch {
			case err != nil:
			case i == 0:
				e.Root = witnessOf(reads[i].Path, node.Stat)
			case i == 1:
				e.Top = witnessOf(reads[i].Path, node.Stat)
			case len(node.Data) > 0:
				e.Membership = hex.EncodeToString(hashOf(node.Data))
			}
			return nil
		})
		e.Zxid = link.LastZxid()
		return err
	})
	return e, err
}

func witnessOf(path string, stat znode.Stat) *witness {
	return &witness{path, stat.Czxid, stat.Ctime, stat.Pzxid, stat.Counter()}
}

// findWitnesses returns a few nodes just below the server's root. If there is none, it returns the root itself.
// It gives up soon, since an entry is of use without them.
func findWitnesses(ctx context.Context, s *session.Session) (found []witness) {
	const most, longestName, patience = 4, 200, 2 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	if s.Status().State != session.Connected {
		return nil
	}
	server := s.Unrooted()
	root, err := server.Read(ctx, znode.ReadChildren, zpath.Root)
	if err != nil {
		return nil
	}
	var reads []znode.Read
	for _, name := range root.Children {
		if path := zpath.Root + name; path != zpath.System && len(name) <= longestName && len(reads) < most {
			reads = append(reads, znode.Read{Kind: znode.ReadStat, Path: path})
		}
	}
	_ = server.ReadEach(ctx, reads, func(i int, node znode.Node, err error) error {
		if err == nil {
			found = append(found, *witnessOf(reads[i].Path, node.Stat))
		}
		return nil
	})
	if len(reads) == 0 {
		found = append(found, *witnessOf(zpath.Root, root.Stat))
	}
	return found
}
