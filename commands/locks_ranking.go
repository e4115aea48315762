package commands

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"zksh/internal/lock"
	"zksh/internal/output"
	"zksh/internal/value"
)

// turnRank is a row of locks --by.
type turnRank struct {
	byData                 bool
	turns                  int
	hold, wait, causedWait time.Duration
	// who is the session or the data that its turns share. session and data are those of the latest.
	who     string
	session int64
	data    []byte
}

type turnRanking struct {
	byData bool
	rows   map[string]*turnRank
}

func (r turnRanking) add(turn *lock.Turn) {
	who := sessionText(turn.Session, "-")
	if r.byData {
		who = string(turn.Data)
	}
	row := r.rows[who]
	if row == nil {
		row = &turnRank{who: who, byData: r.byData}
		r.rows[who] = row
	}
	wait, _ := turn.Wait()
	row.turns++
	row.hold += turn.SeenHold()
	row.wait += wait
	row.causedWait += turn.CausedWait
	row.session, row.data = turn.Session, turn.Data
}

func (r turnRanking) sorted() turnRanks {
	return slices.SortedFunc(maps.Values(r.rows), func(a, b *turnRank) int {
		return cmp.Or(cmp.Compare(b.causedWait, a.causedWait), cmp.Compare(b.hold, a.hold), cmp.Compare(a.who, b.who))
	})
}

func (r *turnRank) MarshalJSON() ([]byte, error) {
	type figures struct {
		Turns        int   `json:"turns"`
		HoldMs       int64 `json:"holdMs"`
		WaitMs       int64 `json:"waitMs"`
		CausedWaitMs int64 `json:"causedWaitMs"`
	}
	sums := figures{r.turns, r.hold.Milliseconds(), r.wait.Milliseconds(), r.causedWait.Milliseconds()}
	if !r.byData {
		return json.Marshal(struct {
			Session *output.Hex `json:"session"`
			figures
		}{sessionIfKnown(r.session), sums})
	}
	encoding := output.EncodingFor(r.data)
	return json.Marshal(struct {
		Data     *string         `json:"data"`
		Encoding output.Encoding `json:"encoding"`
		figures
	}{encoding.Encode(r.data), encoding, sums})
}

// Render is the form for a pipe.
func (r *turnRank) Render(page *output.Page) {
	millis := func(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }
	page.Row(r.who, strconv.Itoa(r.turns), millis(r.hold), millis(r.wait), millis(r.causedWait))
}

type turnRanks []*turnRank

func (t turnRanks) Render(page *output.Page) {
	if len(t) == 0 {
		return
	}
	headings := []string{"CAUSED WAIT", "TURNS", "HELD", "WAITED", "SESSION", "DATA"}
	if t[0].byData {
		headings = slices.Delete(headings, 4, 5)
	}
	rows := make([][]output.Cell, len(t))
	for i, r := range t {
		for _, figure := range []string{formatSpan(r.causedWait), output.Comma(r.turns), formatSpan(r.hold), formatSpan(r.wait)} {
			rows[i] = append(rows[i], output.Cell{Text: figure, Right: true})
		}
		if !r.byData {
			rows[i] = append(rows[i], output.Cell{Text: sessionText(r.session, "?")})
		}
		rows[i] = append(rows[i], output.Cell{Text: value.Brief(r.data, max(page.Width-60, 40))})
	}
	page.Table(headings, rows)
}
