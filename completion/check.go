package completion

import (
	"context"
	"errors"
	"slices"
	"strings"

	"zksh/internal/command"
	"zksh/internal/console"
	"zksh/internal/output"
	"zksh/internal/syntax"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

const (
	maxCheckedWords = 64
	maxCheckedPaths = 8
)

// checker finds what is wrong with one line. The word at the cursor may
// still grow, so it is marked only if no more typing could make it right.
type checker struct {
	*Completer
	cursor int
	marks  []console.Mark
	// pathsLeft is how many more paths may be looked up.
	pathsLeft int
}

// check marks mistakes as Bad. An open quote, and a missing node that the command accepts, get Caution.
func (c *Completer) check(line string, cursor int) []console.Mark {
	all, err := syntax.Split(line)
	words := commandWords(line)
	quoteIsOpen := errors.Is(err, syntax.ErrIncomplete)
	if quoteIsOpen && len(words) == len(all) {
		words = words[:len(words)-1]
	}
	k := checker{Completer: c, cursor: cursor, pathsLeft: maxCheckedPaths}
	k.checkCommand(words[:min(len(words), maxCheckedWords)])
	if quoteIsOpen {
		k.mark(all[len(all)-1], output.Caution)
	}
	return k.marks
}

func (k *checker) mark(word syntax.Word, style output.Style) {
	k.marks = append(k.marks, console.Mark{Start: word.Start, End: word.End, Style: style})
}

func (k *checker) isGrowing(word syntax.Word) bool {
	return word.End == k.cursor && word.Quote == syntax.None
}

func (k *checker) mayBecome(word syntax.Word, names []string) bool {
	return k.isGrowing(word) && slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, word.Text) })
}

func (k *checker) checkCommand(words []syntax.Word) {
	if len(words) == 0 {
		return
	}
	declared := k.env.Table.Find(words[0].Text)
	if declared == nil {
		if !k.mayBecome(words[0], k.env.Table.Names()) {
			k.mark(words[0], output.Bad)
		}
		return
	}
	words = words[1:]
	given := texts(words)
	if whole, _ := declared.Scan(given); whole.NamesServer() {
		k.pathsLeft = 0 // they may be on that server
	}
	var before command.Scan
	for i, word := range words {
		scan, err := declared.Scan(given[:i+1])
		isArg := len(scan.Args) > len(before.Args)
		switch {
		case err != nil:
			if !k.mayBecome(word, flagSpellings(declared)) {
				k.mark(word, output.Bad)
			}
			return
		case before.Awaiting != nil:
			k.checkValue(declared, before.Awaiting.Takes, word)
		case isArg && declared.Wraps:
			k.checkCommand(words[i:])
			return
		case isArg && word.Text != "-": // the start of a flag, or cd's way back
			k.checkArg(declared, len(before.Args), word)
		}
		before = scan
	}
}

func flagSpellings(declared *command.Command) []string {
	var spellings []string
	for _, flag := range declared.AllFlags() {
		spellings = append(spellings, flag.Spellings()...)
		spellings = append(spellings, "-"+flag.Long)
	}
	return spellings
}

func (k *checker) checkArg(declared *command.Command, index int, word syntax.Word) {
	if own, _ := declared.ArgAt(index); own.Legacy && declared.Accepts(own.Value, word.Text) {
		return
	}
	arg, declares := k.argAt(declared, index)
	if !declares {
		k.mark(word, output.Bad)
		return
	}
	k.checkValue(declared, arg.Value, word)
}

func (k *checker) checkValue(declared *command.Command, value command.Value, word syntax.Word) {
	mayGrowRight := k.isGrowing(word) && (value.Kind != command.Number || word.Text == "-")
	switch {
	case !declared.Accepts(value, word.Text):
		if !mayGrowRight {
			k.mark(word, output.Bad)
		}
	case value.Kind == command.Path:
		k.checkPath(value, word)
	}
}

func (k *checker) checkPath(value command.Value, word syntax.Word) {
	mayBeNoPath := value.Lookup != nil && !strings.HasPrefix(word.Text, "/")
	if k.pathsLeft == 0 || mayBeNoPath || zpath.LooksLikePattern(word.Text) {
		return
	}
	k.pathsLeft--
	path, _ := zpath.Resolve(k.env.Directory(), word.Text) // Accepts has checked it
	growing := k.isGrowing(word) && !strings.HasSuffix(word.Text, "/")
	switch {
	case !k.isMissing(path, growing):
	case value.MayBeMissing:
		k.mark(word, output.Caution)
	default:
		k.mark(word, output.Bad)
	}
}

// isMissing reports whether a node is known not to exist. If its name is still
// being typed, that also means that no name starts with it.
func (c *Completer) isMissing(path string, growing bool) bool {
	if path == zpath.Root || c.ReadsOnlyOnTab {
		return false
	}
	parent := c.listingOf(zpath.Parent(path), true)
	switch {
	case parent.missing:
		return true
	case parent.listed:
		names := parent.startingWith(zpath.Base(path))
		return len(names) == 0 || !growing && names[0] != zpath.Base(path)
	case growing || parent.readAt.IsZero():
		return false
	}
	reader := c.env.Reader()
	return c.known.missing.get(&c.loader, path, true, func(ctx context.Context) bool {
		_, err := reader.Read(ctx, znode.ReadStat, path)
		return errors.Is(err, znode.NoNode)
	})
}
