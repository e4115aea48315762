package completion

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// maxUnaskedChildren is the widest node that is listed without a Tab.
const maxUnaskedChildren = 1000

// listing is what is known of a node's children.
type listing struct {
	path string
	// sorted has the names in the order of their bytes, which makes a search by prefix quick enough for each key.
	sorted []string
	names  zpath.NameList
	// readAt is zero until the first answer.
	readAt time.Time
	// missing means that the node does not exist, and tooWide that only a Tab lists it.
	// If it could not be read, all three are false.
	listed, missing, tooWide bool
	// pzxid changes with the children.
	pzxid int64
	// stats are by name, for the children that have been matched. olderStats stand in until they arrive.
	stats, olderStats map[string]childStat
}

type childStat struct {
	znode.Stat
	readable bool
}

// startingWith returns the names with that prefix, in the order of their bytes.
func (l listing) startingWith(prefix string) []string {
	first, _ := slices.BinarySearch(l.sorted, prefix)
	rest := l.sorted[first:]
	return rest[:sort.Search(len(rest), func(i int) bool { return !strings.HasPrefix(rest[i], prefix) })]
}

// firstStartingWith returns up to limit of them, in the order for people.
func (l listing) firstStartingWith(prefix string, limit int) []string {
	if all := l.startingWith(prefix); len(all) <= limit {
		return slices.SortedFunc(slices.Values(all), zpath.CompareNatural)
	}
	var first []string
	for _, name := range l.names.Natural {
		if len(first) == limit {
			break
		}
		if strings.HasPrefix(name, prefix) {
			first = append(first, name)
		}
	}
	return first
}

// keyFor names a question about this very listing.
func (l listing) keyFor(names ...string) string {
	return fmt.Sprint(l.readAt.UnixNano(), l.path, "//", strings.Join(names, "/"))
}

// search finds the names that hold part, in the background where they are so many that it would hold up a key.
func (c *Completer) search(l listing, part string) []string {
	if len(l.sorted) <= maxUnaskedChildren {
		return l.names.Containing(part)
	}
	const unasked = true // for its pause: typing on makes the search needless
	return c.known.searches.get(&c.loader, l.keyFor(part), unasked, func(context.Context) []string {
		return l.names.Containing(part)
	})
}

// listingOf answers from what is known, and starts reading what is not.
func (c *Completer) listingOf(path string, unasked bool) listing {
	reader := c.env.Reader()
	previous := c.known.listings.peek(path)
	if previous.tooWide && !unasked {
		delete(c.known.listings.entries, path)
	}
	return c.known.listings.get(&c.loader, path, unasked, func(ctx context.Context) listing {
		return readListing(ctx, reader, path, previous, unasked)
	})
}

// readListing takes a failure for no children. Running the command will explain it.
func readListing(ctx context.Context, reader znode.Reader, path string, previous listing, unasked bool) listing {
	l := listing{path: path, readAt: time.Now(), stats: map[string]childStat{}, olderStats: previous.stats}
	if unasked || len(previous.sorted) > maxUnaskedChildren {
		node, err := reader.Read(ctx, znode.ReadStat, path)
		l.pzxid = node.Stat.Pzxid
		count := int(node.Stat.NumChildren)
		switch {
		case err != nil:
			l.missing = errors.Is(err, znode.NoNode)
			return l
		case count == 0:
			l.listed = true
			return l
		case count == len(previous.sorted) && l.pzxid == previous.pzxid:
			l.listed = true
			l.sorted, l.names = previous.sorted, previous.names
			return l
		case unasked && count > maxUnaskedChildren:
			l.tooWide = true
			return l
		}
	}
	node, err := reader.Read(ctx, znode.ReadChildren, path)
	l.sorted, l.names = node.Children, zpath.IndexNames(node.Children)
	l.pzxid = node.Stat.Pzxid
	l.listed = err == nil
	l.missing = errors.Is(err, znode.NoNode)
	return l
}

// loadStats reads the stats that a listing lacks of these children.
func (c *Completer) loadStats(l listing, children []string) {
	// More than these wait for a pause, since typing in a menu changes them with each key.
	const few = 32
	var lacking []string
	for _, name := range children {
		if _, has := l.stats[name]; !has {
			lacking = append(lacking, name)
		}
	}
	// While the listing is read again, its stats would be out of date on arrival.
	if len(lacking) == 0 || c.known.listings.entries[l.path].loading() {
		return
	}
	reader := c.env.Reader()
	stats := c.known.stats.get(&c.loader, l.keyFor(lacking...), len(lacking) > few, func(ctx context.Context) map[string]childStat {
		return readStats(ctx, reader, l.path, lacking)
	})
	maps.Copy(l.stats, stats)
}

func readStats(ctx context.Context, reader znode.Reader, parent string, children []string) map[string]childStat {
	stats := make(map[string]childStat, len(children))
	reads := make([]znode.Read, len(children))
	for i, name := range children {
		stats[name] = childStat{}
		reads[i] = znode.Read{Kind: znode.ReadStat, Path: zpath.Child(parent, name)}
	}
	// A child that cannot be read is shown as a leaf.
	_ = reader.ReadEach(ctx, reads, func(i int, node znode.Node, err error) error {
		stats[children[i]] = childStat{Stat: node.Stat, readable: err == nil}
		return nil
	})
	return stats
}

func (l listing) statOf(name string) childStat {
	if stat, has := l.stats[name]; has {
		return stat
	}
	return l.olderStats[name]
}

func (s childStat) isEphemeral() bool { return s.EphemeralOwner != 0 && !s.Partial() }
