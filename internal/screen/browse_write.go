package screen

import (
	"strconv"
	"strings"

	"zksh/internal/output"
	"zksh/internal/zpath"
)

// write serves the keys that change the tree. Each runs the command that one would type.
func (b *browser) write(key keyPress) {
	path := b.tree.selected
	n := b.tree.node(path)
	switch {
	case !b.source.live():
		b.frame.say(output.Caution, "Files cannot be changed.")
	case b.frame.running != nil:
		b.frame.say(output.Caution, "Another command is still running.")
	case key == "u":
		b.runAsking([]string{"undo"}, func(error) {})
	case key == "e":
		b.frame.run([]string{"edit", path}, func(error) {})
	case key == "c":
		b.create(path)
	case !n.known() || n.gone():
		b.frame.say(output.Caution, "Nothing was deleted: "+path+" is gone, or has not been read yet.")
	default:
		b.delete(path, n)
	}
}

// runAsking runs a write that asks whatever its size. One key alone never destroys anything, even with --yes.
func (b *browser) runAsking(words []string, done func(error)) {
	b.frame.call.AlwaysAsk = true
	b.frame.run(words, func(err error) {
		b.frame.call.AlwaysAsk = false
		done(err)
	})
}

func (b *browser) delete(path string, n *treeNode) {
	words := []string{"delete", path}
	if n.childCount() > 0 {
		words = []string{"deleteall", path}
	} else if n.err == nil {
		// Only the version that is on the screen: it may change while the question stands.
		words = []string{"delete", "-v", strconv.Itoa(int(n.shownStat().Version)), path}
	}
	b.runAsking(words, func(err error) {
		if err == nil && b.tree.selected == path && b.frame.call.Txn == nil {
			b.leaveDeleted(path)
		}
	})
}

// leaveDeleted selects the next sibling of a node that we have deleted, or else the row above.
func (b *browser) leaveDeleted(path string) {
	b.tree.close(path)
	if next, found := b.tree.next(path); found && zpath.Parent(next) == zpath.Parent(path) {
		b.tree.selected = next
	} else {
		b.tree.move(-1)
	}
}

func (b *browser) create(parent string) {
	b.frame.ask(&input{label: "Create " + b.shortPath(zpath.Child(parent, "")), done: func(name string, accepted bool) {
		name = strings.TrimSpace(name)
		if !accepted || name == "" {
			return
		}
		path := zpath.Child(parent, name)
		if err := zpath.Validate(path); err != nil {
			b.frame.sayError(err)
			return
		}
		b.frame.ask(&input{label: "Value of " + b.shortPath(path) + " (Enter for none): ", done: func(data string, accepted bool) {
			words := []string{"create", path}
			if strings.HasPrefix(data, "-") {
				words = append(words, "--")
			}
			if data != "" {
				words = append(words, data)
			}
			if accepted {
				b.frame.run(words, func(err error) {
					if err == nil && b.tree.selected == parent && b.frame.call.Txn == nil {
						b.tree.reveal(path)
						b.tree.selectedRow++
					}
				})
			}
		}})
	}})
}

func (b *browser) goToPrompt() {
	b.frame.run([]string{"cd", b.tree.selected}, func(err error) {
		if err == nil {
			b.frame.call.StayAtPrompt = true
			b.frame.leave(nil)
		}
	})
}
