package session

import (
	"maps"
	"slices"
	"sync"
)

// pathSet remembers the ephemeral nodes that a generation made, to name them when it is lost.
type pathSet struct {
	mu    sync.Mutex
	paths map[string]struct{}
}

func (s *pathSet) add(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.paths == nil {
		s.paths = map[string]struct{}{}
	}
	s.paths[path] = struct{}{}
}

func (s *pathSet) remove(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.paths, path)
}

func (s *pathSet) list() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.paths))
}
