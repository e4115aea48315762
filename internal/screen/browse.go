package screen

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Browse shows the tree from root down, until the operator leaves.
func Browse(ctx context.Context, call *command.Call, root string) error {
	if err := checkExists(ctx, call.Reader(), root); err != nil {
		return err
	}
	return show(ctx, call, &browser{tree: newOutline(root)})
}

// browser is the view of browse.
type browser struct {
	frame   *frame
	tree    *outline
	source  *source
	details details
	// zoomed gives the details the whole screen, and the arrow keys.
	zoomed bool
	// page is the number of rows in the tree.
	page int
}

func (b *browser) start(f *frame) {
	b.frame = f
	b.source = newSource(f, b.tree)
	f.updated = b.refresh
	b.refresh()
	b.tick()
}

// tick lets ages advance, marks fade and polls fall due.
func (b *browser) tick() { b.frame.after(time.Second, b.tick) }

// refresh makes the reads and watches fit what is now on the screen.
func (b *browser) refresh() {
	_, height := b.frame.drawBelow()
	b.page = max(height-1, 1)
	b.source.cover(b.tree.rows(b.page))
	_, width := b.widths(b.frame.width)
	b.details.update(b.source, cmp.Or(width, b.frame.width))
}

func (b *browser) keys() []binding {
	keys := []binding{
		{keys: "↑ ↓ j k", help: "move; PgUp, PgDn, g and G go further"},
		{keys: "→ l", help: "open the node, then go into it"},
		{keys: "← h", help: "close the node, then go to its parent"},
		{keys: "Enter Space", help: "open or close the node"},
		{keys: "/", hint: "filter", help: "filter an open node's children, or else its siblings"},
		{keys: ":", help: "go to a path"},
		{keys: "J K", help: "scroll the details"},
		{keys: "Tab", hint: "zoom", help: "give the details the whole screen, and back"},
	}
	if b.source.live() {
		keys = append(keys,
			binding{"e", "edit", "edit the value in $EDITOR"},
			binding{"c", "create", "create a child"},
			binding{"d", "delete", "delete the node and all below it, after a question"},
			binding{"u", "undo", "undo the last change that you made"})
	}
	if b.frame.call.DataFiles() != nil {
		keys = append(keys,
			binding{"[", "earlier", "go back to just before the node's last change"},
			binding{"]", "later", "go on to the node's next change"})
	}
	return append(keys, binding{"p", "prompt", "go to the prompt, with this node as the working directory"})
}

func (b *browser) press(key keyPress) {
	if rows := b.distance(key); rows != 0 {
		b.move(rows)
		return
	}
	n := b.tree.node(b.tree.selected)
	switch key {
	case "right", "l":
		if n.open && len(n.shown) > 0 {
			b.tree.move(1)
		}
		n.open = n.open || !n.known() || n.childCount() > 0
	case "left", "h":
		b.goLeft(n)
	case "enter", " ":
		if n.open {
			b.tree.close(b.tree.selected)
		} else {
			n.open = true
		}
	case "J":
		b.details.scroll++
	case "K":
		b.details.scroll--
	case "tab", "shift+tab":
		b.zoomed = !b.zoomed
	case "esc":
		if path, filtered := b.nearestFilter(); filtered && !b.zoomed {
			b.tree.node(path).setFilter("")
		}
		b.zoomed = false
	case "/":
		b.askFilter()
	case ":":
		b.askPath()
	case "[", "]":
		b.stepHistory(key == "]")
	case "p":
		b.goToPrompt()
	case "e", "c", "d", "u":
		b.write(key)
	}
}

// distance gives the rows that a key moves by, or 0.
func (b *browser) distance(key keyPress) int {
	const far = 1 << 30
	switch key {
	case "down", "j":
		return 1
	case "up", "k":
		return -1
	case "pgdown", "ctrl+d":
		return b.page
	case "pgup", "ctrl+u":
		return -b.page
	case "end", "G":
		return far
	case "home", "g":
		return -far
	}
	return 0
}

func (b *browser) move(rows int) {
	switch {
	case b.zoomed:
		b.details.scroll += rows
	case rows > b.page:
		b.tree.selected, b.tree.selectedRow = b.tree.lastRow(b.tree.root), b.page
	case rows < -b.page:
		b.tree.selected = b.tree.root
	default:
		b.tree.move(rows)
	}
}

func (b *browser) goLeft(n *treeNode) {
	switch tree := b.tree; {
	case n.open && n.childCount() > 0 && tree.selected != tree.root:
		tree.close(tree.selected)
	case tree.selected != zpath.Root:
		b.selectPath(zpath.Parent(tree.selected))
		tree.node(tree.selected).open = true
	}
}

// selectPath leaves a row that is on the screen where it is.
func (b *browser) selectPath(path string) {
	b.tree.reveal(path)
	if row := slices.Index(b.source.rows, path); row >= 0 {
		b.tree.selectedRow = row
	}
}

// nearestFilter finds the filtered node that the selection is at or below.
func (b *browser) nearestFilter() (path string, found bool) {
	for path = b.tree.selected; b.tree.node(path).filter == ""; path = zpath.Parent(path) {
		if path == b.tree.root {
			return "", false
		}
	}
	return path, true
}

func (b *browser) askFilter() {
	from, parent := b.tree.selected, b.tree.selected
	if n := b.tree.node(from); from != b.tree.root && (!n.open || n.childCount() == 0) {
		parent = zpath.Parent(from)
	}
	n := b.tree.node(parent)
	n.open, b.zoomed = true, false
	b.frame.ask(&input{
		label: "Filter " + b.shortPath(parent) + ": ", typed: n.filter,
		changed: func(filter string) {
			n.setFilter(filter)
			b.selectPath(parent)
			if len(n.shown) > 0 {
				b.tree.move(1)
			}
		},
		done: func(_ string, accepted bool) {
			if !accepted {
				n.setFilter("")
				b.selectPath(from)
			}
		},
	})
}

// shortPath is for the label of an input, which must leave room to type.
func (b *browser) shortPath(path string) string {
	return text(output.Normal, path).ClipStart(b.frame.width / 2).String()
}

func (b *browser) askPath() {
	from, s := b.tree.selected, b.source
	b.frame.ask(&input{label: "Go to: ", done: func(typed string, accepted bool) {
		typed = strings.TrimSpace(typed)
		if !accepted || typed == "" {
			return
		}
		b.frame.goWork(func(context.Context) {
			path, err := zpath.Resolve(from, typed)
			if err == nil {
				err = checkExists(s.ctx, s.reader, path)
			}
			s.deliver(s.ctx, func() {
				if err != nil {
					b.frame.sayError(err)
				} else {
					b.selectPath(path)
				}
			})
		})
	}})
}

func checkExists(ctx context.Context, reader znode.Reader, path string) error {
	// A node that we may not read can still have children that we may.
	if _, err := reader.Read(ctx, znode.ReadStat, path); !errors.Is(err, znode.NoAuth) {
		return err
	}
	return nil
}
