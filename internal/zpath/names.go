package zpath

import (
	"slices"
	"strings"
)

// NameList is a list of children that can be searched at each key, however long it is.
type NameList struct {
	// Natural has them in the order of CompareNatural.
	Natural []string
	// lowered has the same in lower case.
	lowered []string
}

// IndexNames leaves the given list as it is.
func IndexNames(names []string) NameList {
	n := NameList{Natural: slices.SortedFunc(slices.Values(names), CompareNatural), lowered: make([]string, len(names))}
	for i, name := range n.Natural {
		n.lowered[i] = strings.ToLower(name)
	}
	return n
}

// Containing returns the names that hold part, in any letter case.
func (n NameList) Containing(part string) []string {
	if part == "" {
		return n.Natural
	}
	part = strings.ToLower(part)
	found := make([]string, 0, len(n.Natural))
	for i, lowered := range n.lowered {
		if strings.Contains(lowered, part) {
			found = append(found, n.Natural[i])
		}
	}
	return found
}
