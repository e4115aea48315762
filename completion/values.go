package completion

import (
	"cmp"
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"zksh/internal/acl"
	"zksh/internal/command"
	"zksh/internal/value"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// matchValue prefers a declaration's own words, such as the locks held, to the whole tree.
func (c *Completer) matchValue(q query, declared command.Value) matches {
	if c.env.Connection() == nil && strings.HasPrefix(q.typed, "-") {
		return matches{} // a system shell does not connect for what looks like a flag
	}
	switch declared.Kind {
	case command.JSONKey:
		return c.matchKeys(q)
	case command.ACL:
		return c.matchACL(q)
	}
	own := c.ownWords(q, declared)
	found := startingWith(q.typed, own)
	if found.total > 0 || c.waiting {
		return found
	}
	switch declared.Kind {
	case command.Path:
		found = c.matchNodes(q)
	case command.File:
		found = matchFiles(q)
	}
	if found.total > 0 || c.waiting || !q.loose {
		return found
	}
	return containing(q.typed, own)
}

func (c *Completer) ownWords(q query, declared command.Value) (all []match) {
	words := slices.Clone(declared.Choices)
	if declared.Suggest != nil {
		words = append(words, declared.Suggest(c.env)...)
	}
	slices.SortFunc(words, zpath.CompareNatural)
	for _, word := range slices.Compact(words) {
		all = append(all, match{text: word})
	}
	if declared.Lookup == nil || strings.Contains(q.typed, "/") {
		return all
	}
	found := c.lookUp(q, declared.Name, func(ctx context.Context) []match {
		var found []match
		for _, choice := range declared.Lookup(ctx, c.env) {
			found = append(found, match{text: choice.Word, detail: choice.About})
		}
		return found
	})
	return append(all, found...)
}

// lookUp returns words that take a read to find. Only a Tab starts that read.
func (c *Completer) lookUp(q query, key string, read func(context.Context) []match) []match {
	key = q.declared.Name + " " + key
	if q.unasked {
		return c.known.words.peek(key)
	}
	return c.known.words.get(&c.loader, key, false, read)
}

// matchKeys offers one level of the JSON value at the line's path.
func (c *Completer) matchKeys(q query) matches {
	const detailWidth = 30
	reader := c.env.Reader()
	node := cmp.Or(c.pathIn(q.declared, q.wholeLine()), c.latestPath(), c.env.Directory())
	level := q.typed[:strings.LastIndexAny(q.typed, ".[")+1]
	all := c.lookUp(q, node+" "+level, func(ctx context.Context) []match {
		stored, _ := reader.Read(ctx, znode.ReadData, node) // a failure offers nothing
		var keys []match
		for _, choice := range value.CompleteKey(stored.Data, level) {
			detail := value.Field(choice.Value).Brief(detailWidth)
			keys = append(keys, match{text: choice.Key + choice.Opens, detail: detail, open: choice.Opens != ""})
		}
		return keys
	})
	return among(q, q.typed[len(level):], all)
}

// latestPath returns the node that a recent line was about, or "". A key is usually typed before its path.
func (c *Completer) latestPath() string {
	const recent = 10
	entries, place := c.history()
	for _, entry := range slices.Backward(entries[max(len(entries)-recent, 0):]) {
		words := commandWords(entry.Line)
		if len(words) == 0 || entry.Ensemble != place.Ensemble {
			continue
		}
		if node := c.pathIn(c.env.Table.Find(words[0].Text), texts(words[1:])); node != "" {
			return node
		}
	}
	return ""
}

// pathIn returns the first path among a command's arguments, or "". The command may be nil.
func (c *Completer) pathIn(declared *command.Command, words []string) string {
	if declared == nil {
		return ""
	}
	scan, _ := declared.Scan(words)
	for i, word := range scan.Args {
		if arg, _ := declared.ArgAt(i); arg.Kind == command.Path {
			resolved, _ := zpath.Resolve(c.env.Directory(), word) // a bad one gives ""
			return resolved
		}
	}
	return ""
}

var commonACLEntries = []match{
	{text: "world:anyone:r", detail: "anyone may read"},
	{text: "world:anyone:cdrwa", detail: "anyone may do everything"},
	{text: "auth::cdrwa", detail: "the identities of this session"},
	{text: "digest:", detail: "USER:HASH:PERMS", open: true},
	{text: "sasl:", detail: "USER:PERMS", open: true},
	{text: "ip:", detail: "ADDRESS[/BITS]:PERMS", open: true},
	{text: "x509:", detail: "SUBJECT:PERMS", open: true},
}

// matchACL finishes the last entry of a list. It offers those of the line's node and its parent first.
func (c *Completer) matchACL(q query) matches {
	reader := c.env.Reader()
	node := cmp.Or(c.pathIn(q.declared, q.wholeLine()), c.env.Directory())
	entries := c.lookUp(q, node, func(ctx context.Context) []match {
		return slices.Concat(readACLEntries(ctx, reader, node), readACLEntries(ctx, reader, zpath.Parent(node)), commonACLEntries)
	})
	last := strings.TrimLeft(q.typed[strings.LastIndexByte(q.typed, ',')+1:], "+-")
	kept := strings.TrimSuffix(q.typed, last)
	var all []match
	for _, m := range entries {
		m.label = m.text
		m.text = kept + m.text
		if !slices.ContainsFunc(all, func(other match) bool { return other.text == m.text }) {
			all = append(all, m)
		}
	}
	return among(q, last, all)
}

func readACLEntries(ctx context.Context, reader znode.Reader, path string) []match {
	node, _ := reader.Read(ctx, znode.ReadACL, path) // a failure offers nothing
	var entries []match
	for _, entry := range node.ACL {
		if !acl.LooksMasked(entry) {
			entries = append(entries, match{text: acl.Format([]znode.ACL{entry}), detail: "on " + path})
		}
	}
	return entries
}

// matchFiles waits for the disk, so only a Tab gets anything.
func matchFiles(q query) matches {
	if q.unasked {
		return matches{}
	}
	directory, stem := path.Split(q.typed)
	entries, _ := os.ReadDir(cmp.Or(command.ExpandHome(directory), ".")) // unreadable is the same as empty here
	var all []match
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() {
			name += "/"
		}
		if stem != "" || name[0] != '.' {
			all = append(all, match{text: directory + name, label: name, open: entry.IsDir()})
		}
	}
	return among(q, stem, all)
}
