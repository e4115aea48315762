package value

import (
	"bytes"
	"slices"
)

// maxDiffDepth is the depth below which a container is compared as one value.
const maxDiffDepth = 32

// diffJSON lists the changed keys. It returns nil unless both values are
// documents that differ in more than spacing and key order.
func diffJSON(old, new []byte) []Change {
	oldDocument, oldOK := compactJSON(old)
	newDocument, newOK := compactJSON(new)
	if !oldOK || !newOK {
		return nil
	}
	var diff jsonDiff
	diff.compare(wholeDocument(oldDocument), wholeDocument(newDocument), 0)
	return diff.changes
}

// DiffFields lists how the value of a key has changed. The paths start with the key.
func DiffFields(key string, old, new Field) []Change {
	var diff jsonDiff
	diff.compare(Entry{parentPath: key, value: old.compact()}, Entry{parentPath: key, value: new.compact()}, 0)
	return diff.changes
}

// jsonDiff compares compact JSON.
type jsonDiff struct{ changes []Change }

func (d *jsonDiff) add(op Op, entry Entry, text string) {
	if path := entry.Path(); path != "" {
		text = path + ": " + text
	}
	d.changes = append(d.changes, Change{op, Escape(text)})
}

func (d *jsonDiff) compare(old, new Entry, depth int) {
	if sameValue(old, new) {
		return
	}
	if depth < maxDiffDepth && old.value[0] == new.value[0] {
		oldEntries, newEntries := slices.Collect(old.children()), slices.Collect(new.children())
		if old.value[0] == '[' {
			d.compareArrays(oldEntries, newEntries, depth+1)
			return
		}
		if old.value[0] == '{' && d.compareObjects(oldEntries, newEntries, depth+1) {
			return
		}
	}
	before, after := excerpts(old.value, new.value, Escape)
	d.add(Removed, old, before)
	d.add(Added, new, after)
}

func sameValue(a, b Entry) bool { return bytes.Equal(a.value, b.value) }

// compareObjects declines objects with duplicate keys, where a path names no one value.
func (d *jsonDiff) compareObjects(old, new []Entry, depth int) bool {
	oldPlaces, newPlaces := placesByKey(old), placesByKey(new)
	if len(oldPlaces) != len(old) || len(newPlaces) != len(new) {
		return false
	}
	for _, entry := range old {
		if i, kept := newPlaces[string(entry.key)]; kept {
			d.compare(entry, new[i], depth)
		} else {
			d.add(Removed, entry, string(entry.value))
		}
	}
	for _, entry := range new {
		if _, existed := oldPlaces[string(entry.key)]; !existed {
			d.add(Added, entry, string(entry.value))
		}
	}
	return true
}

func placesByKey(object []Entry) map[string]int {
	places := make(map[string]int, len(object))
	for i, entry := range object {
		places[string(entry.key)] = i
	}
	return places
}

// compareArrays sets the equal ends aside, so that one insertion is one change.
func (d *jsonDiff) compareArrays(old, new []Entry, depth int) {
	head, tail := commonEnds(old, new, sameValue)
	old, new = old[:len(old)-tail], new[:len(new)-tail]
	for i := head; i < max(len(old), len(new)); i++ {
		switch {
		case i >= len(new):
			d.add(Removed, old[i], string(old[i].value))
		case i >= len(old):
			d.add(Added, new[i], string(new[i].value))
		default:
			d.compare(old[i], new[i], depth)
		}
	}
}
