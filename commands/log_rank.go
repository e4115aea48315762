package commands

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"zksh/internal/command"
	"zksh/internal/datadir"
	"zksh/internal/output"
)

// rank is a row of log --by.
type rank struct {
	Path    string `json:"path,omitempty"`
	Session string `json:"session,omitempty"`
	Writes  int    `json:"writes"`
	Bytes   int64  `json:"bytes"`
	Client  string `json:"client,omitempty"`
}

// rankChanges is log --by.
func rankChanges(ctx context.Context, call *command.Call, changes *datadir.Changes) (within datadir.Range, found bool, err error) {
	bySession := call.Text("by") == "session"
	ranks := map[rank]*rank{} // a key has only the path or the session
	within, err = changes.Read(ctx, func(change *datadir.Change) error {
		key := rank{Path: change.Path}
		if bySession {
			key = rank{Session: output.Hex(change.Session).String()}
		}
		row := ranks[key]
		if row == nil {
			row = new(key)
			ranks[key] = row
		}
		row.Writes++
		row.Bytes += int64(len(change.Data))
		if bySession {
			row.Client = cmp.Or(change.Client, row.Client)
		}
		return nil
	})
	if err != nil {
		return within, false, err
	}
	rows := slices.SortedFunc(maps.Values(ranks), func(a, b *rank) int {
		return cmp.Or(cmp.Compare(b.Writes, a.Writes), cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Session, b.Session))
	})
	return within, len(rows) > 0, output.TableToStdout(call.Out, rankTable(rows))
}

func (r *rank) Render(page *output.Page) { rankTable{r}.Render(page) }

type rankTable []*rank

func (t rankTable) Render(page *output.Page) {
	headings := []string{"WRITES", "BYTES", "PATH"}
	rows := make([][]output.Cell, len(t))
	for i, row := range t {
		rows[i] = []output.Cell{
			{Text: strconv.Itoa(row.Writes), Right: true}, {Text: strconv.FormatInt(row.Bytes, 10), Right: true}, {Text: row.Path + row.Session},
		}
		if row.Session != "" {
			headings[2] = "SESSION"
		}
		if row.Client != "" {
			rows[i] = append(rows[i], output.Cell{Text: row.Client})
		}
	}
	page.Table(headings, rows)
}
