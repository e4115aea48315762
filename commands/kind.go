package commands

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/znode"
)

// nodeKind marks a container or a TTL node, which only data files show. It is empty for any other node.
type nodeKind struct {
	Kind string `json:"kind,omitempty"`
	TTL  int64  `json:"ttlMs,omitempty"`
}

func kindOf(node znode.Node) nodeKind {
	switch node.Kind {
	case znode.Container:
		return nodeKind{Kind: "container"}
	case znode.TTL:
		return nodeKind{Kind: "ttl", TTL: node.TTL.Milliseconds()}
	}
	return nodeKind{}
}

func (k nodeKind) String() string {
	if k.TTL != 0 {
		return k.Kind + " " + formatMillis(k.TTL)
	}
	return k.Kind
}

// warnOfLostKinds names the containers and TTL nodes that a copy from data files makes persistent.
func warnOfLostKinds(ctx context.Context, call *command.Call, root string, copied func(path string) bool) error {
	const most = 20
	if call.DataFiles() == nil || call.Has("from") {
		return nil
	}
	paths, err := call.DataFiles().ContainersAndTTLs(ctx, root)
	paths = slices.DeleteFunc(paths, func(path string) bool { return !copied(path) })
	if len(paths) == 0 {
		return err
	}
	names := quoted(paths[:min(len(paths), most)])
	if len(paths) > most {
		names = append(names, "and more, which find --container and find --ttl list")
	}
	call.Out.WarnToStderr(fmt.Sprintf("%s persistent in the copy: %s",
		output.Count(len(paths), "container or TTL node becomes", "containers or TTL nodes become"), strings.Join(names, ", ")))
	return nil
}
