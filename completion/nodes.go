package completion

import (
	"path"
	"slices"
	"strings"

	"zksh/internal/console"
	"zksh/internal/output"
	"zksh/internal/zpath"
)

// maxExpansions is how many nodes one shortened name in a path may stand for. Each is listed.
const maxExpansions = 32

// folder is a node whose children are matched.
type folder struct {
	// typed is how the line spells it: empty, or with a slash at the end.
	typed string
	path  string
}

func (f folder) spell(name string) string {
	if f.typed == "" && strings.HasPrefix(name, "-") {
		return "./" + name // or it would be a flag
	}
	return f.typed + name
}

func (c *Completer) matchNodes(q query) matches {
	directory, stem := path.Split(q.typed)
	if directory == "" && c.env.Directory() == zpath.Root {
		directory = zpath.Root
	}
	parent, err := zpath.Resolve(c.env.Directory(), directory)
	switch {
	case err != nil:
		return matches{}
	case stem == "..":
		return matches{list: []match{{text: q.typed + "/", open: true}}, total: 1}
	}
	found := c.matchChildren(q, []folder{{directory, parent}}, stem)
	isEmptyFolder := stem == "" && !c.known.listings.peek(parent).missing
	if found.total > 0 || c.waiting || !q.loose || isEmptyFolder {
		return found
	}
	found = c.matchChildren(q, c.expand(directory), stem)
	for i := range found.list {
		found.list[i].label = found.list[i].text
	}
	return found
}

// matchChildren offers the names that start with stem, or else those that hold it.
func (c *Completer) matchChildren(q query, folders []folder, stem string) matches {
	var found matches
	for _, f := range folders {
		l := c.listingOf(f.path, q.unasked)
		all := l.startingWith(stem)
		if len(all) == 0 {
			continue
		}
		found.total += len(all)
		if len(folders) == 1 {
			found.common = f.spell(commonPrefix(all[0], all[len(all)-1]))
		}
		switch {
		case q.unasked: // only a sole match is of use
			found.list = []match{{text: f.spell(all[0])}}
		case q.forPeople:
			c.addChildren(&found, f, l, l.firstStartingWith(stem, console.MaxCandidates))
		default:
			c.addChildren(&found, f, l, all)
		}
	}
	if found.total > 0 || !q.loose {
		return found
	}
	for _, f := range folders {
		l := c.listingOf(f.path, q.unasked)
		inside := c.search(l, stem)
		found.total += len(inside)
		c.addChildren(&found, f, l, inside)
	}
	return found
}

// addChildren adds as many as the list has room for.
func (c *Completer) addChildren(found *matches, f folder, l listing, children []string) {
	children = children[:min(len(children), console.MaxCandidates-len(found.list))]
	c.loadStats(l, children)
	for _, name := range children {
		m := c.childMatch(name, l.statOf(name))
		m.text = f.spell(m.text)
		m.path = zpath.Child(f.path, name)
		found.list = append(found.list, m)
	}
}

func (c *Completer) childMatch(name string, stat childStat) match {
	m := match{text: name, stat: stat}
	switch {
	case stat.NumChildren > 0:
		m.text += "/"
		m.detail = output.Count(int(stat.NumChildren), "child", "children")
		m.open = true
	case stat.isEphemeral() && !c.env.ZkCli:
		m.detail = "ephemeral"
	}
	m.label = m.text
	return m
}

// expand returns the nodes that a directory stands for if its names are shortened, as /a/ for /app/.
func (c *Completer) expand(directory string) []folder {
	folders := []folder{{"", c.env.Directory()}}
	if strings.HasPrefix(directory, "/") {
		folders = []folder{{zpath.Root, zpath.Root}}
	}
	for short := range strings.FieldsFuncSeq(directory, func(r rune) bool { return r == '/' }) {
		var below []folder
		for _, f := range folders {
			for _, name := range c.namesFor(f, short) {
				below = append(below, folder{f.spell(name) + "/", path.Join(f.path, name)})
			}
		}
		if c.waiting || len(below) > maxExpansions {
			return nil
		}
		folders = below
	}
	return folders
}

// namesFor returns the children that a shortened name stands for. It may stop once they are too many.
func (c *Completer) namesFor(f folder, short string) []string {
	if short == "." || short == ".." {
		return []string{short}
	}
	l := c.listingOf(f.path, false)
	names := l.firstStartingWith(short, maxExpansions+1)
	switch {
	case len(names) == 0:
		names = c.search(l, short)
	case len(names) > maxExpansions && slices.Contains(names, short):
		names = []string{short}
	}
	return names[:min(len(names), maxExpansions+1)]
}
