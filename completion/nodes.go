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
	if found.total > 0 || found.loading || !q.loose || isEmptyFolder {
		return found
	}
	folders, loading := c.expand(directory)
	if loading {
		return matches{loading: true}
	}
	found = c.matchChildren(q, folders, stem)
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
		found.loading = found.loading || l.loading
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
		inside, loading := c.search(l, stem)
		found.total += len(inside)
		found.loading = found.loading || loading
		c.addChildren(&found, f, l, inside)
	}
	return found
}

// addChildren adds as many as the list has room for.
func (c *Completer) addChildren(found *matches, f folder, l listing, children []string) {
	children = children[:min(len(children), console.MaxCandidates-len(found.list))]
	// While the listing is read again, its stats would be out of date on arrival.
	if !l.loading && c.loadStats(l, children) {
		found.loading = true
	}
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
func (c *Completer) expand(directory string) (folders []folder, loading bool) {
	folders = []folder{{"", c.env.Directory()}}
	if strings.HasPrefix(directory, "/") {
		folders = []folder{{zpath.Root, zpath.Root}}
	}
	for short := range strings.FieldsFuncSeq(directory, func(r rune) bool { return r == '/' }) {
		var below []folder
		for _, f := range folders {
			names, pending := c.namesFor(f, short)
			loading = loading || pending
			for _, name := range names {
				below = append(below, folder{f.spell(name) + "/", path.Join(f.path, name)})
			}
		}
		if loading || len(below) > maxExpansions {
			return nil, loading
		}
		folders = below
	}
	return folders, false
}

// namesFor returns the children that a shortened name stands for. It may stop once they are too many.
func (c *Completer) namesFor(f folder, short string) (names []string, loading bool) {
	if short == "." || short == ".." {
		return []string{short}, false
	}
	l := c.listingOf(f.path, false)
	names = l.firstStartingWith(short, maxExpansions+1)
	if len(names) == 0 {
		inside, searching := c.search(l, short)
		return inside[:min(len(inside), maxExpansions+1)], l.loading || searching
	}
	if len(names) > maxExpansions && slices.Contains(names, short) {
		names = []string{short}
	}
	return names, l.loading
}
