package command

import (
	"context"
	"errors"
	"slices"

	"zksh/internal/syntax"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Patterns lets a command's first argument be a pattern.
type Patterns struct {
	// Together runs the handler once, to go through Call.Paths itself.
	// Otherwise it runs for each match, and what it prints is labelled with that path.
	Together bool
	// Own leaves the patterns to the handler, which asks PatternAt for any of its arguments.
	Own bool
	// Subtree says whether a call covers all below its path. Such a call prints
	// whole paths, so it gets no labels, and no match that lies below another.
	Subtree func(*Call) bool
	// Reads is what the handler first reads of its path, if it runs for each match. That is then read for all matches together.
	Reads znode.ReadKind
	// Not names the flags that need one path.
	Not []string
}

// GlobFlag belongs to every command that has Patterns.
var GlobFlag = Flag{Long: "glob", Help: "PATH is a pattern, also in a script or in quotes"}

// PatternAt returns the absolute pattern that a path argument spells, or "" if the path stands for itself.
// Without --glob, a node with that very name comes first.
func (c *Call) PatternAt(ctx context.Context, index int) (string, error) {
	certain := c.HasArg(index) && c.Has("glob")
	if !certain && !c.mayBePattern(index) {
		return "", nil
	}
	typed := c.Typed(index)
	pattern, err := zpath.ResolvePattern(c.Directory(), typed)
	if err != nil {
		return "", err
	}
	if !certain {
		path, _ := zpath.Resolve(c.Directory(), typed) // ResolvePattern has checked the word
		if exists, err := c.exists(ctx, path); exists || err != nil {
			return "", err
		}
	}
	if flags := c.flagsAmong(c.Command.Patterns.Not); len(flags) > 0 {
		return "", c.Usagef("%s cannot be combined with a pattern; quote a name that only looks like one", flags[0])
	}
	return pattern, nil
}

// RefusePatterns refuses a pattern in an argument that takes none, where it would become the name of a node.
func (c *Call) RefusePatterns(ctx context.Context) error {
	declared := c.Command.Patterns
	if c.ZkCli || declared != nil && declared.Own {
		return nil
	}
	for i, path := range c.args {
		arg, _ := c.Command.ArgAt(i)
		expands := i == 0 && declared != nil
		if arg.Kind != Path || expands || !c.mayBePattern(i) {
			continue
		}
		if _, err := zpath.ResolvePattern(c.Directory(), c.Typed(i)); err != nil {
			return err
		}
		// What follows the last such name may be new.
		for path != zpath.Root && !zpath.LooksLikePattern(zpath.Base(path)) {
			path = zpath.Parent(path)
		}
		exists, err := c.exists(ctx, path)
		if err != nil {
			return err
		}
		if !exists {
			return c.Usagef("%s cannot be a pattern. If %s is meant as a name, put it in quotes", arg.Name, c.Typed(i))
		}
	}
	return nil
}

func (c *Call) mayBePattern(index int) bool {
	return c.HasArg(index) && c.AtPrompt() && zpath.LooksLikePattern(c.Typed(index)) && c.typedBare(c.Typed(index))
}

func (c *Call) exists(ctx context.Context, path string) (bool, error) {
	_, err := c.Reader().Read(ctx, znode.ReadStat, path)
	switch {
	case err == nil, errors.Is(err, znode.NoAuth):
		return true, nil
	case errors.Is(err, znode.NoNode), errors.Is(err, znode.NotSaved):
		return false, nil
	}
	return false, err
}

// typedBare reports whether the operator typed the word, and nowhere in quotes.
func (c *Call) typedBare(text string) bool {
	bare := false
	for _, word := range c.TypedWords {
		if word.Text == text && word.Quote != syntax.None {
			return false
		}
		bare = bare || word.Text == text
	}
	return bare
}

// Paths returns the matches of the call's pattern, or else its one path.
func (c *Call) Paths() []string {
	if c.Matches == nil {
		return []string{c.Path(0)}
	}
	return slices.Clone(c.Matches)
}

// At returns the same call for one of its matches.
func (c *Call) At(path string) *Call {
	one := *c
	one.args = slices.Concat([]string{path}, c.args[1:])
	one.Matches = nil
	return &one
}
