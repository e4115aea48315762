package session

import (
	"fmt"

	"github.com/go-zookeeper/zk"

	"zksh/internal/znode"
)

func codeError(code znode.Code, path string) error {
	if code == 0 {
		return nil
	}
	return &znode.Error{Code: code, Path: path}
}

var libraryCodes = map[error]znode.Code{
	zk.ErrNoNode:                  znode.NoNode,
	zk.ErrNoAuth:                  znode.NoAuth,
	zk.ErrBadVersion:              znode.BadVersion,
	zk.ErrNoChildrenForEphemerals: znode.NoChildrenForEphemerals,
	zk.ErrNodeExists:              znode.NodeExists,
	zk.ErrNotEmpty:                znode.NotEmpty,
	zk.ErrSessionExpired:          znode.SessionExpired,
	zk.ErrInvalidACL:              znode.InvalidACL,
	zk.ErrAuthFailed:              znode.AuthFailed,
	zk.ErrSessionMoved:            znode.SessionMoved,
	zk.ErrReconfigDisabled:        znode.ReconfigDisabled,
	zk.ErrBadArguments:            znode.BadArguments,
	zk.ErrInvalidPath:             znode.BadArguments,
	zk.ErrShortBuffer:             znode.TooLarge,
}

// libraryError types an error from go-zookeeper/zk, which spells the codes it does not know
// as text. What is left is the library's many ways of saying that the connection broke.
func libraryError(err error, path string) error {
	if err == nil {
		return nil
	}
	code, known := libraryCodes[err]
	if !known {
		if _, unparsed := fmt.Sscanf(err.Error(), "unknown error: %d", (*int32)(&code)); unparsed != nil {
			code = znode.ConnectionLoss
		}
	}
	return &znode.Error{Code: code, Path: path}
}
