package completion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"zksh/internal/console"
	"zksh/internal/output"
	"zksh/internal/value"
	"zksh/internal/znode"
)

const (
	// maxPreviewBytes is the largest value that is read for a preview.
	maxPreviewBytes = 64 << 10
	// maxPreviewText is more than the menu has room for.
	maxPreviewText = 4 << 10
)

// preview describes the selected node at once, and adds its value when that has arrived.
func (c *Completer) preview(m match) console.Preview {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.moveTo("preview of " + m.path)
	defer c.cancelUnwanted()

	if !m.stat.readable {
		return console.Preview{}
	}
	reader := c.env.Reader()
	title := describeStat(m.stat, reader.Now())
	if m.stat.DataLength > maxPreviewBytes {
		return console.Preview{Title: title, Text: "(too large for a preview)"}
	}
	preview := c.known.previews.get(&c.loader, m.path, true, func(ctx context.Context) console.Preview {
		return readPreview(ctx, reader, m.path)
	})
	preview.Title = cmp.Or(preview.Title, title)
	return preview
}

func readPreview(ctx context.Context, reader znode.Reader, path string) console.Preview {
	node, err := reader.Read(ctx, znode.ReadData, path)
	switch {
	case errors.Is(err, znode.NoNode):
		return console.Preview{Title: "deleted meanwhile"}
	case errors.Is(err, znode.NoAuth):
		return console.Preview{Text: "(we may not read its value)"}
	case err != nil:
		return console.Preview{Text: "(its value could not be read)"}
	}
	view := value.Describe(node.Data)
	facts := append([]string{describeStat(childStat{Stat: node.Stat}, reader.Now())}, view.Steps...)
	text := view.Text
	if len(text) > maxPreviewText {
		text = strings.ToValidUTF8(text[:maxPreviewText], "") + "…"
	}
	return console.Preview{Title: strings.Join(facts, ", "), Text: text}
}

func describeStat(stat childStat, now time.Time) string {
	var facts []string
	if stat.Version != znode.Unknown {
		facts = append(facts, fmt.Sprint("v", stat.Version))
	}
	if stat.DataLength != znode.Unknown {
		facts = append(facts, value.Size(stat.DataLength))
	}
	if stat.Mtime > 0 {
		facts = append(facts, "written "+output.Age(now.Sub(time.UnixMilli(stat.Mtime)))+" ago")
	}
	if stat.isEphemeral() {
		facts = append(facts, "session "+output.Hex(stat.EphemeralOwner).String())
	}
	return strings.Join(facts, ", ")
}
