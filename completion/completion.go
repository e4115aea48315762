// Package completion finishes and checks half-typed lines, from the same declarations and tokenizer that run them.
// It never waits for the network, and sets no watches.
package completion

import (
	"context"
	"errors"
	"slices"
	"strings"

	"zksh/internal/await"
	"zksh/internal/command"
	"zksh/internal/console"
	"zksh/internal/history"
	"zksh/internal/syntax"
	"zksh/internal/zpath"
)

// Completer offers commands, flags, znode paths, local files and the other words that a declaration names.
type Completer struct {
	// History, if set, gives the earlier lines and where the prompt is connected now.
	History func() ([]history.Entry, history.Place)
	// ReadsOnlyOnTab keeps Advise from reading anything.
	ReadsOnlyOnTab bool

	env *command.Env
	loader
	known knowledge
}

// knowledge is all that has been read for the current line.
type knowledge struct {
	listings cache[listing]
	patterns cache[listing]
	stats    cache[map[string]childStat]
	searches cache[[]string]
	missing  cache[bool]
	previews cache[console.Preview]
	words    cache[[]match]
}

// query is one word to finish.
type query struct {
	typed string
	// earlier and later are the other words. Once declared is known, they are those after its name.
	earlier, later []string
	declared       *command.Command
	// expands marks a word that would be a pattern where a command takes one.
	expands bool
	// forPeople orders numbers by their value. loose also matches inside names, in any case.
	forPeople, loose bool
	// unasked means that no Tab was pressed, so little may be read.
	unasked bool
}

func (q query) wholeLine() []string { return slices.Concat(q.earlier, []string{q.typed}, q.later) }

// New returns a completer that calls refresh, which must not block, when something that it was loading has arrived.
func New(env *command.Env, refresh func()) *Completer {
	return &Completer{
		env:    env,
		loader: loader{refresh: refresh, wanted: map[*load]bool{}},
	}
}

// Forget cancels all reads and drops what they gave. It is due when a line ends, since its command may change anything.
func (c *Completer) Forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.moveTo("")
	c.cancelUnwanted()
	c.known = knowledge{}
}

func (c *Completer) history() ([]history.Entry, history.Place) {
	if c.History == nil {
		return nil, history.Place{}
	}
	return c.History()
}

// Complete finishes the word between before and after.
func (c *Completer) Complete(before, after string) console.Completion {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.moveTo(before + "\n" + after)
	return c.complete(before, after, false)
}

func (c *Completer) complete(before, after string, unasked bool) console.Completion {
	words, err := syntax.Split(before)
	typed := syntax.Word{Start: len(before)}
	last := len(words) - 1
	switch {
	case last >= 0 && words[last].End == len(before):
		typed = words[last]
		words = words[:last]
	case last < 0 && strings.TrimSpace(before) != "":
		return console.Completion{} // a comment
	}
	completion := console.Completion{Start: typed.Start}
	closing := closingQuote(typed.Quote)
	if errors.Is(err, syntax.ErrIncomplete) && strings.HasPrefix(after, closing) {
		completion.Closing = closing
	}
	q := query{
		typed:     typed.Text,
		earlier:   texts(words),
		later:     texts(commandWords(after[len(completion.Closing):])),
		expands:   typed.Quote == syntax.None && !c.env.ZkCli,
		forPeople: !c.env.ZkCli,
		loose:     !c.env.ZkCli && !unasked,
		unasked:   unasked,
	}

	c.waiting = false
	var found matches
	redirect := slices.IndexFunc(words, syntax.Word.IsRedirect)
	switch {
	case redirect < 0:
		found = c.match(q)
	case redirect == len(words)-1 && words[redirect].Text != "|":
		found = matchFiles(q)
	}
	completion.Loading = c.waiting
	completion.Total = found.total
	for _, m := range found.list {
		completion.Candidates = append(completion.Candidates, m.candidate(typed.Quote))
	}
	if len(found.common) > len(typed.Text) {
		completion.Common = match{text: found.common, open: true}.candidate(typed.Quote)
	}
	if q.forPeople && len(found.list) > 0 && found.list[0].path != "" {
		completion.Preview = func(index int) console.Preview { return c.preview(found.list[index]) }
	}
	return completion
}

// commandWords splits a line, which may be unfinished, up to its redirection.
func commandWords(line string) []syntax.Word {
	words, _ := syntax.Split(line)
	if redirect := slices.IndexFunc(words, syntax.Word.IsRedirect); redirect >= 0 {
		return words[:redirect]
	}
	return words
}

func texts(words []syntax.Word) []string { return syntax.Statement{Words: words}.Texts() }

// Words serves a system shell: it returns the words that could stand for the last of the words,
// unquoted, and waits for the server. A path that has children ends in a slash.
func Words(ctx context.Context, env *command.Env, words []string) []command.Choice {
	arrived := make(chan struct{}, 1)
	c := New(env, func() {
		select {
		case arrived <- struct{}{}:
		default:
		}
	})
	defer c.Forget()
	found, complete := c.matchLast(words)
	for !complete {
		if await.Signal(ctx, arrived) != nil {
			return nil
		}
		found, complete = c.matchLast(words)
	}
	var offered []command.Choice
	for _, m := range found.list {
		offered = append(offered, command.Choice{Word: m.text, About: m.detail})
	}
	if found.total > len(offered) {
		offered = append(offered, command.Choice{Word: found.common}) // or the shell would insert what only these have in common
	}
	return offered
}

func (c *Completer) matchLast(words []string) (found matches, complete bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.moveTo(syntax.Join(words))
	c.waiting = false
	last := len(words) - 1
	found = c.match(query{earlier: words[:last], typed: words[last]})
	return found, !c.waiting
}

func (c *Completer) match(q query) matches {
	if len(q.earlier) == 0 {
		return c.matchCommands(q)
	}
	declared := c.env.Table.Find(q.earlier[0])
	if declared == nil {
		return matches{}
	}
	q.declared = declared
	q.earlier = q.earlier[1:]
	scan, err := declared.Scan(q.earlier)
	switch {
	case err != nil, scan.FlagsEnded && declared.Child:
		return matches{}
	case declared.Wraps:
		q.earlier = scan.Args
		return c.match(q)
	case scan.Awaiting != nil:
		return c.matchValue(q, scan.Awaiting.Takes)
	case strings.HasPrefix(q.typed, "-") && !scan.FlagsEnded:
		return matchFlags(declared, q.typed)
	}
	arg, declares := c.argAt(declared, len(scan.Args))
	if !declares || arg.Legacy {
		return matches{}
	}
	mayBePattern := declared.Patterns != nil && (len(scan.Args) == 0 || declared.SeveralPaths)
	isPattern := mayBePattern && (q.expands || slices.Contains(q.earlier, "--glob")) && zpath.LooksLikePattern(q.typed)
	if !isPattern {
		return c.matchValue(q, arg.Value)
	}
	q.loose = false
	found := c.matchValue(q, arg.Value)
	if found.total > 0 || c.waiting || q.unasked {
		return found
	}
	return c.matchPattern(q.typed)
}

func (c *Completer) argAt(declared *command.Command, index int) (command.Arg, bool) {
	if declared.SeveralPaths && c.env.AtPrompt() {
		index = 0
	}
	return declared.ArgAt(index)
}

func (c *Completer) matchCommands(q query) matches {
	var all []match
	for _, name := range slices.Sorted(slices.Values(c.env.Table.Names())) {
		all = append(all, match{text: name, detail: c.env.Table.Find(name).Summary})
	}
	return among(q, q.typed, all)
}

func matchFlags(declared *command.Command, typed string) matches {
	var all []match
	for _, flag := range declared.AllFlags() {
		spellings := flag.Spellings()
		if strings.HasPrefix(typed, "--") || flag.Long == "help" {
			spellings = spellings[len(spellings)-1:]
		}
		all = append(all, match{text: spellings[0], detail: flag.Help})
	}
	return startingWith(typed, all)
}
