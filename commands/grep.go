package commands

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"zksh/internal/command"
	"zksh/internal/grep"
	"zksh/internal/output"
	"zksh/internal/tree"
	"zksh/internal/value"
	"zksh/internal/znode"
)

func init() {
	declare(command.Command{
		Name: "grep", Family: command.Trees,
		Summary: "search the values in a subtree",
		Detail: "Prints each matching line after its node's path. PATTERN is an extended regular expression, in RE2's syntax. " +
			"Values in gzip or zlib are searched unpacked. " +
			"A terminal gets the key of each match in JSON, as --key takes it, and excerpts of other long lines. The status is 1 if nothing matched.",
		Flags: []command.Flag{
			{Short: "i", Long: "ignore-case", Help: "ignore letter case"},
			{Short: "F", Long: "fixed-strings", Help: "PATTERN is plain text"},
			{Short: "E", Help: "PATTERN is an extended regular expression, as it is anyway"},
			{Short: "e", Takes: command.Value{Name: "PATTERN"}, Repeats: true, Help: "one of several patterns"},
			{Short: "w", Help: "match whole words"},
			{Short: "x", Help: "match whole lines"},
			{Short: "v", Long: "invert-match", Help: "select the lines that do not match"},
			{Short: "l", Help: "print only the paths of the nodes that match"},
			{Short: "L", Help: "print only the paths of those that do not"},
			{Short: "c", Long: "count", Help: "print how many lines match, for each node that has any"},
			{Short: "o", Help: "print only the part that matches"},
			{Short: "q", Long: "quiet", Help: "print nothing, and stop at the first match"},
			{Short: "n", Help: "print line numbers"},
			{Short: "h", Help: "leave the paths out"},
			{Short: "m", Takes: positiveValue, Long: "max-count", Help: "take at most N lines of each node"},
			{Short: "A", Takes: countValue, Long: "after-context", Help: "print N lines after each match"},
			{Short: "B", Takes: countValue, Long: "before-context", Help: "print N lines before each match"},
			{Short: "C", Takes: countValue, Long: "context", Help: "print N lines around each match"},
			{Short: "a", Help: "print the lines of binary values too"},
			{Short: "r", Help: "search the whole subtree, as it does anyway"},
			{Short: "R", Help: "the same"},
			{Long: "raw", Help: "search compressed values as they are stored"},
			{Long: "depth", Takes: countValue, Help: "go at most N levels down"},
			excludeFlag, rateFlag,
		},
		Exclusive: [][]string{{"l", "L", "c"}, {"E", "F"}},
		Args: []command.Arg{
			{Value: command.Value{Name: "PATTERN"}, Optional: true},
			{Value: command.PathArg.Value, Optional: true, Repeated: true},
		},
		Examples: []string{"grep 192.0.2 /app", "grep -il TIMEOUT /", `grep -o '"pool":[0-9]+' /app/config`},
		Patterns: &command.Patterns{Own: true},
		Run:      runGrep,
	})
}

// errFound ends a quiet search.
var errFound = errors.New("found")

func runGrep(ctx context.Context, call *command.Call) error {
	patterns, firstPath := call.Texts("e"), 0
	if !call.Has("e") {
		if !call.HasArg(0) {
			return call.Missing("PATTERN")
		}
		patterns, firstPath = []string{call.Arg(0)}, 1
	}
	search, err := newSearch(call, patterns)
	if err != nil {
		return err
	}
	err = withTree(call, func(w *treeWork) error {
		search.treeWork = w
		roots, err := grepRoots(ctx, w, firstPath)
		if err != nil {
			return err
		}
		for _, root := range roots {
			switch err := w.walk(ctx, depthScope(call, root, tree.Values), search.visit); {
			case search.quiet && search.found:
				return nil
			case errors.Is(err, znode.NoNode):
				w.reportProblem(err)
			case err != nil:
				return err
			}
		}
		return nil
	})
	if err == nil && !search.found {
		return command.Exit(command.StatusRefused)
	}
	return err
}

// grepRoots returns the subtrees to search: each path, or what it matches.
func grepRoots(ctx context.Context, w *treeWork, firstPath int) (roots []string, _ error) {
	call := w.call
	if !call.HasArg(firstPath) {
		return []string{call.Directory()}, nil
	}
	for i := firstPath; call.HasArg(i); i++ {
		path, err := call.Resolve(call.Typed(i))
		if err != nil {
			return nil, err
		}
		pattern, err := call.PatternAt(ctx, i)
		if err != nil {
			return nil, err
		}
		matches := []string{path}
		if pattern != "" {
			if matches, err = expand(ctx, w, pattern); err != nil {
				return nil, err
			}
		}
		if !call.Has("depth") {
			matches = tree.Topmost(matches)
		}
		roots = append(roots, matches...)
	}
	return roots, nil
}

// search has grep's flags at hand, since it needs them for every node.
type search struct {
	*treeWork
	*grep.Search
	quiet, matching, lacking, count, part bool
	binary, numbered, pathless            bool

	found, printed bool
}

func newSearch(call *command.Call, patterns []string) (*search, error) {
	s := &search{
		quiet: call.Has("q"), matching: call.Has("l"), lacking: call.Has("L"), count: call.Has("c"), part: call.Has("o"),
		binary: call.Has("a"), numbered: call.Has("n"), pathless: call.Has("h"),
	}
	options := grep.Options{
		Fixed: call.Has("F"), IgnoreCase: call.Has("i"), Words: call.Has("w"), WholeLines: call.Has("x"), Invert: call.Has("v"), Raw: call.Has("raw"),
	}
	around := call.Number("context", 0)
	options.Most = call.Number("max-count", 0)
	options.Before = call.Number("before-context", around)
	options.After = call.Number("after-context", around)
	if s.quiet || s.matching || s.lacking {
		options.Most = 1
	}
	var err error
	if s.Search, err = grep.New(patterns, options); err != nil {
		return nil, call.Usagef("%v; -F searches for plain text", err)
	}
	return s, nil
}

func (s *search) visit(node *tree.Node) error {
	if node.Err != nil {
		return nil
	}
	text, err := s.Text(node.Data)
	if err != nil {
		s.reportProblem(command.Refuse("TooLarge", node.Path, fmt.Sprintf("%s was searched only as it is stored: %v", node.Path, err)))
	}
	selected := s.Count(text)
	if (selected == 0) != s.lacking {
		return nil
	}
	s.found = true
	switch {
	case s.quiet:
		return errFound
	case s.matching, s.lacking:
		return s.emit(foundNode{Path: node.Path}, len(node.Path))
	case s.count:
		return s.emit(matchSummary{Path: node.Path, Count: selected, pathless: s.pathless}, len(node.Path))
	case !s.binary && !s.part && !value.IsText(text):
		return s.emit(matchSummary{Path: node.Path, Count: selected, Binary: true}, len(node.Path))
	}
	lines := s.Lines(text, selected)
	// Whoever asks for the lines around a match gets lines.
	if s.call.Out.Readable() && !s.part && s.Before+s.After == 0 && value.IsJSON(text) {
		lines = grep.WithKeys(text, lines)
	}
	previous := -1
	for line := range lines {
		if err := s.emitLine(node.Path, line, line.Number != previous+1); err != nil {
			return err
		}
		previous = line.Number
	}
	return nil
}

func (s *search) emitLine(path string, line grep.Line, afterGap bool) error {
	record := matchedLine{Path: path, Line: line.Number, Context: line.Context, search: s}
	if !s.part {
		record.encodedValue = encodeValue(s.call, line.Text)
		record.line = line
		record.afterGap = afterGap && s.printed && s.Before+s.After > 0
		s.printed = true
		return s.emit(record, len(path)+len(line.Text))
	}
	for _, match := range line.Matches {
		part := line.Text[match[0]:match[1]]
		if len(part) == 0 {
			continue
		}
		record.encodedValue = encodeValue(s.call, part)
		if err := s.emit(record, len(path)+len(part)); err != nil {
			return err
		}
	}
	return nil
}

type matchSummary struct {
	Path     string `json:"path"`
	Count    int    `json:"count"`
	Binary   bool   `json:"binary,omitempty"`
	pathless bool
}

func (m matchSummary) Render(page *output.Page) {
	if !m.pathless {
		page.Put(output.Accent, m.Path).Put(output.Faint, ":")
	}
	if m.Binary {
		page.Put(output.Faint, " binary value matches").End()
	} else {
		page.Line(strconv.Itoa(m.Count))
	}
}

type matchedLine struct {
	Path string `json:"path"`
	Line int    `json:"line"`
	encodedValue
	Context bool `json:"context,omitempty"`

	search   *search
	line     grep.Line
	afterGap bool
}

func (m matchedLine) Render(page *output.Page) {
	if m.afterGap {
		page.Put(output.Faint, "--").End()
	}
	wholeLine := !page.Terminal || m.search.part || !m.line.HasKeys() && utf8.RuneCount(m.raw) <= page.Width
	if wholeLine {
		m.putLabel(page)
		m.putText(page, 0, len(m.raw)).End()
		return
	}
	excerpts, more := m.line.Excerpts(page.Width - len(m.Path+":1:"))
	for _, excerpt := range excerpts {
		m.putLabel(page)
		if excerpt.Key != "" {
			page.Put(output.Normal, " ").Put(output.Strong, excerpt.Key).Put(output.Normal, ": ")
		}
		if excerpt.CutBefore {
			page.Put(output.Faint, "…")
		}
		m.putText(page, excerpt.Start, excerpt.End)
		if excerpt.CutAfter {
			page.Put(output.Faint, "…")
		}
		page.End()
	}
	if more > 0 {
		m.putLabel(page)
		page.Put(output.Faint, " … and "+output.Count(more, "more match", "more matches")+" in this line").End()
	}
}

func (m matchedLine) putLabel(page *output.Page) {
	separator := ":"
	if m.Context {
		separator = "-"
	}
	if !m.search.pathless {
		page.Put(output.Accent, m.Path).Put(output.Faint, separator)
	}
	if m.search.numbered {
		page.Put(output.Faint, strconv.Itoa(m.Line)+separator)
	}
}

// putText adds a part of the line, with the matches in colour.
func (m matchedLine) putText(page *output.Page, from, to int) *output.Page {
	for _, match := range m.line.Matches {
		if start, end := max(match[0], from), min(match[1], to); start < end {
			page.Put(output.Normal, string(m.raw[from:start])).Put(output.Caution, string(m.raw[start:end]))
			from = end
		}
	}
	return page.Put(output.Normal, string(m.raw[from:to]))
}
