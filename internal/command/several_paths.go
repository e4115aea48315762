package command

import (
	"slices"
	"strings"
)

// hasSeveralPaths reports whether the words after the first are more paths. ZooKeeper 3.4's "get /a true" stays what it was.
func (w *Words) hasSeveralPaths() bool {
	if !w.Command.SeveralPaths || !w.place.AtPrompt() || len(w.args) < 2 {
		return false
	}
	second, declared := w.Command.ArgAt(1)
	if !declared || len(w.args) > 2 || !w.Command.Accepts(second.Value, w.args[1]) {
		return true
	}
	// In /brokers/ids, "get 0 1" names two brokers. zkCli has no relative paths.
	isDigit := w.args[1] == "0" || w.args[1] == "1"
	return isDigit && !strings.HasPrefix(w.args[0], "/")
}

func (w *Words) checkSeveralPaths() error {
	for _, word := range w.args {
		path, err := w.Resolve(word)
		if err != nil {
			return err
		}
		w.paths = append(w.paths, path)
	}
	w.args = []string{w.paths[0]}
	if flags := w.flagsAmong(w.Command.Patterns.Not); len(flags) > 0 {
		return w.Usagef("%s takes one path", flags[0])
	}
	return nil
}

// ForEachPath returns a call for each of several paths, or nil if the call has just one.
func (c *Call) ForEachPath() []*Call {
	var calls []*Call
	for i, path := range c.paths {
		one := *c
		one.args = []string{path}
		one.typed = slices.Clone(c.typed[i : i+1])
		one.paths = nil
		calls = append(calls, &one)
	}
	return calls
}
