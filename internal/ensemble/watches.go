package ensemble

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"zksh/internal/session"
	"zksh/internal/zpath"
)

// ManyWatches is the count above which a server's list should not be requested without asking the operator.
// The server sets and fires no watch while it writes the list.
const ManyWatches = 100_000

// ErrTooManyWatches means that a server's list was not requested.
var ErrTooManyWatches = errors.New("listing them would hold up its clients")

// Watch is a session's watch on a node's value or existence. A recursive watch looks the same, and
// stands only at its root. Servers do not list watches on children.
type Watch struct {
	Path      string
	SessionID int64
	Server    string
}

// WatchList is what the members said about their clients' watches.
type WatchList struct {
	// Watches are those within the chroot, in order of path and session.
	Watches []Watch
	// AboveChroot are those on the chroot's ancestors, with the server's own paths.
	AboveChroot []Watch
	Gaps

	// told has the watches of each server that answered, also those outside the chroot.
	told map[string]sessionPaths
}

// MostWatches returns the server with the highest count, of those that tell it.
func (s Survey) MostWatches() (server string, count int64) {
	for _, candidate := range s.withStats() {
		if candidate.Stats.Watches != nil && *candidate.Stats.Watches > count {
			server, count = candidate.Address, *candidate.Stats.Watches
		}
	}
	return server, count
}

// ListWatches asks every server of the survey that is not known to have more watches than limit.
func (s Survey) ListWatches(ctx context.Context, live *session.Session, limit int64) WatchList {
	told, gaps := gather(s, func(server *Server) (sessionPaths, error) { return server.askWatches(ctx, live, limit) })
	list := WatchList{Gaps: gaps, told: told}
	root := cmp.Or(live.Config().Address.Chroot, zpath.Root)
	for server, watched := range told {
		for id, paths := range watched {
			for _, path := range paths {
				if zpath.Within(path, root) {
					list.Watches = append(list.Watches, Watch{zpath.Rebase(path, root, zpath.Root), id, server})
				} else if zpath.Within(root, path) {
					list.AboveChroot = append(list.AboveChroot, Watch{path, id, server})
				}
			}
		}
	}
	slices.SortFunc(list.Watches, func(a, b Watch) int {
		return cmp.Or(zpath.Compare(a.Path, b.Path), compareSessions(a.SessionID, b.SessionID), cmp.Compare(a.Server, b.Server))
	})
	return list
}

func (s *Server) askWatches(ctx context.Context, live *session.Session, limit int64) (sessionPaths, error) {
	if s.Stats != nil && s.Stats.Watches != nil && *s.Stats.Watches > limit {
		return nil, fmt.Errorf("it has %d watches, and %w", *s.Stats.Watches, ErrTooManyWatches)
	}
	watched, err := watchesQuestion.ask(ctx, live.Config(), s)
	if err == nil && s.usesOwnCharset() {
		// Where several nodes fit, the watch is given for each: it must not be missed.
		err = watched.respell(ctx, live.Unrooted(), func(int64, string) bool { return true })
	}
	return watched, err
}

// On returns the watches on one path.
func (l WatchList) On(path string) []Watch {
	start, _ := slices.BinarySearchFunc(l.Watches, path, func(w Watch, path string) int { return zpath.Compare(w.Path, path) })
	end := start
	for end < len(l.Watches) && l.Watches[end].Path == path {
		end++
	}
	return slices.Clip(l.Watches[start:end])
}

// Count returns how many watches a client has, or nil if its server has not told.
func (l WatchList) Count(client Client) *int64 {
	watched, told := l.told[client.Server]
	if !told {
		return nil
	}
	return new(int64(len(watched[client.SessionID])))
}

var watchesQuestion = question[sessionPaths]{
	words:     []string{"wchp", "wchc"},
	parseText: parseSessionPaths,
	command:   "watches",
	parseJSON: func(answer []byte) (sessionPaths, error) {
		var told struct {
			Watched sessionPaths `json:"session_id_to_watched_paths"`
		}
		err := json.Unmarshal(answer, &told)
		return told.Watched, err
	},
}

// sessionPaths are the server's own paths of each session's watches, or of its ephemeral nodes.
type sessionPaths map[int64][]string

// parseSessionPaths reads headings with lines below them that start with a tab: paths with their sessions for wchp,
// and sessions with their paths for wchc and dump. With an error, it returns what came before that line.
func parseSessionPaths(text string) (sessionPaths, error) {
	paths := sessionPaths{}
	var path string
	var id int64
	for line := range strings.Lines(text) {
		item, indented := strings.CutPrefix(strings.TrimRight(line, "\r\n"), "\t")
		if item == "" {
			continue
		}
		if strings.HasPrefix(item, zpath.Root) {
			path = item
		} else if number, err := strconv.ParseUint(strings.TrimSuffix(item, ":"), 0, 64); err == nil {
			id = int64(number)
		} else {
			return paths, fmt.Errorf("not a list of watches: %.40q", item)
		}
		if indented && path != "" {
			paths[id] = append(paths[id], path)
		}
	}
	return paths, nil
}
