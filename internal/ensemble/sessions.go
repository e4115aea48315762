package ensemble

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"zksh/internal/session"
)

// OpenSessions returns the ids of the sessions that have not ended, connected or not. Only the leader knows them.
// It can leave out one that it renews at that moment, so ask twice before you call a session ended.
func (s Survey) OpenSessions(ctx context.Context, config session.Config) (map[int64]bool, error) {
	leaders := inRole(s.withClients(), Leader, Standalone)
	if len(leaders) != 1 {
		return nil, errors.New("only the leader knows the open sessions, and it cannot be asked")
	}
	open, err := sessionsQuestion.ask(ctx, config, &leaders[0])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", leaders[0].Address, err)
	}
	return open, nil
}

var sessionsQuestion = question[map[int64]bool]{
	words:     []string{"dump"},
	parseText: parseSessionSets,
	command:   "dump",
	parseJSON: func(answer []byte) (map[int64]bool, error) {
		var told struct {
			ByExpiry map[string][]int64 `json:"expiry_time_to_session_ids"`
		}
		err := json.Unmarshal(answer, &told)
		open := map[int64]bool{}
		for _, ids := range told.ByExpiry {
			for _, id := range ids {
				open[id] = true
			}
		}
		return open, err
	},
}

// parseSessionSets reads the first part of a leader's dump, which has a tab and an id on a line for each session.
func parseSessionSets(text string) (map[int64]bool, error) {
	sets, _, _ := strings.Cut(text, "Sessions with Ephemerals")
	if !strings.Contains(sets, "Session Sets") {
		return nil, errors.New("the answer to dump has no list of sessions")
	}
	open := map[int64]bool{}
	for line := range strings.Lines(sets) {
		digits, found := strings.CutPrefix(line, "\t0x")
		id, err := strconv.ParseUint(strings.TrimSpace(digits), 16, 64)
		if found && err == nil {
			open[int64(id)] = true
		}
	}
	return open, nil
}
