package commands

import (
	"context"

	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/session"
	"zksh/internal/zpath"
)

// listRecursively is "ls -R". As in zkCli, all of a node's children come before any of theirs.
func listRecursively(ctx context.Context, call *command.Call, root string) error {
	return eachParent(ctx, call.Session(), root, func(path string, children []string) error {
		return call.Out.Emit(subtreeListing{path, append([]string{}, children...), path == root})
	})
}

// setACLRecursively is "setAcl -R". It goes children first, so that it cannot lock itself out halfway.
func setACLRecursively(ctx context.Context, call *command.Call, root string, list []session.ACL) error {
	var paths []string
	err := eachParent(ctx, call.Session(), root, func(path string, _ []string) error {
		paths = append(paths, path)
		return nil
	})
	for i := len(paths) - 1; i >= 0 && err == nil; i-- {
		_, err = call.Session().SetACL(ctx, paths[i], list, session.AnyVersion)
	}
	return err
}

func eachParent(ctx context.Context, s *session.Session, path string, visit func(path string, children []string) error) error {
	node, err := s.Children(ctx, path)
	if err == nil {
		err = visit(path, node.Children)
	}
	for i := 0; i < len(node.Children) && err == nil; i++ {
		err = eachParent(ctx, s, zpath.Child(path, node.Children[i]), visit)
	}
	return err
}

type subtreeListing struct {
	Path     string   `json:"path"`
	Children []string `json:"children"`
	isRoot   bool
}

func (l subtreeListing) Render(page *output.Page) {
	if l.isRoot {
		page.Line(l.Path)
	}
	for _, name := range l.Children {
		page.Line(zpath.Child(l.Path, name))
	}
}
