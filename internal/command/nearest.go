package command

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"
)

// longestName exceeds the length of every name, so an error repeats no more of a word.
const longestName = 40

// DidYouMean returns a suggestion to append to a message, or "" if no name is close.
func DidYouMean(typed string, names []string) string {
	if name := Nearest(typed, names); name != "" {
		return fmt.Sprintf(" (did you mean %s?)", name)
	}
	return ""
}

// Nearest returns the name that typed may be a typo of, or "".
func Nearest(typed string, names []string) string {
	best, fewest := "", tooManyTypos
	for _, name := range names {
		if typos := countTypos(strings.TrimLeft(typed, "-"), strings.TrimLeft(name, "-")); typos < fewest {
			best, fewest = name, typos
		}
	}
	return best
}

// NearestNames returns up to limit of the names that typed may be a typo or a part of, the likeliest first.
func NearestNames(typed string, names []string, limit int) []string {
	var byTypos [tooManyTypos + 1][]string
	for _, name := range names {
		typos := countTypos(typed, name)
		if typos < tooManyTypos || len(typed) > 1 && strings.Contains(strings.ToLower(name), strings.ToLower(typed)) {
			byTypos[typos] = append(byTypos[typos], name)
		}
	}
	near := slices.Concat(byTypos[:]...)
	return near[:min(len(near), limit)]
}

const tooManyTypos = 3

// countTypos ignores letter case. More than one typo in three letters count as tooManyTypos.
func countTypos(typed, name string) int {
	const longestCompared = 100 // the work grows with the square of the length
	allowed := min(len(typed)/3, tooManyTypos-1)
	if typed == "" || len(typed) > longestCompared || len(name) > len(typed)+allowed {
		return tooManyTypos
	}
	if typos := editDistance(strings.ToLower(typed), strings.ToLower(name)); typos <= allowed {
		return typos
	}
	return tooManyTypos
}

// editDistance counts insertions, deletions, replacements and swaps of neighbours.
func editDistance(a, b string) int {
	cost := make([][]int, len(a)+1)
	for i := range cost {
		cost[i] = make([]int, len(b)+1)
		for j := range cost[i] {
			if i == 0 || j == 0 {
				cost[i][j] = i + j
				continue
			}
			replace := cost[i-1][j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			cost[i][j] = min(replace, cost[i-1][j]+1, cost[i][j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				cost[i][j] = min(cost[i][j], cost[i-2][j-2]+1)
			}
		}
	}
	return cost[len(a)][len(b)]
}

// UnknownName is how an error repeats a name that was not found. No name has a colon, and what follows one may be a password.
func UnknownName(word string) string {
	if name, rest, _ := strings.Cut(word, ":"); rest != "" {
		word = name + ":…"
	}
	return excerpt(word)
}

// excerpt keeps a pasted value from filling an error message.
func excerpt(word string) string {
	return runewidth.Truncate(word[:min(len(word), 8*longestName)], longestName, "…")
}
