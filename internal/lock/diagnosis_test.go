package lock

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"zksh/internal/ensemble"
	"zksh/internal/zpath"
)

// scene is a tree of locks and what its servers say. Every session is connected, and every waiter watches.
type scene struct {
	tree     storedTree
	clients  map[int64]ensemble.Client
	watchers map[string]int64
	// hidden is the answer of servers that refuse every word.
	hidden error
	// stale is the answer of a server that is cut off from its leader.
	stale error
	// afterLook runs after each look at the clients.
	afterLook func()
}

func newScene() *scene {
	return &scene{tree: storedTree{"/l": {}}, clients: map[int64]ensemble.Client{}, watchers: map[string]int64{}, afterLook: func() {}}
}

// queue adds a mutex with one node for each session, and returns the nodes.
func (s *scene) queue(name string, sessions ...int64) []string {
	return s.queueOf(name, slices.Repeat([]string{uuid + mutexMarker}, len(sessions)), sessions)
}

func (s *scene) queueOf(name string, stems []string, sessions []int64) (nodes []string) {
	s.tree.add("/l/"+name, 0)
	for i, session := range sessions {
		nodes = append(nodes, fmt.Sprintf("/l/%s/%s%010d", name, stems[i], i))
		s.tree.add(nodes[i], session)
		s.clients[session] = ensemble.Client{SessionID: session}
		if i > 0 {
			s.watchers[nodes[i-1]] = session
		}
	}
	return nodes
}

func (s *scene) Clients(context.Context) (map[int64]ensemble.Client, error) {
	defer s.afterLook()
	if s.hidden != nil {
		return nil, s.hidden
	}
	return maps.Clone(s.clients), nil
}

func (s *scene) Watches(context.Context) (list ensemble.WatchList) {
	if s.hidden != nil {
		return ensemble.WatchList{Gaps: ensemble.Gaps{Failures: []ensemble.Answer{{Err: s.hidden}}}}
	}
	for _, path := range slices.SortedFunc(maps.Keys(s.watchers), zpath.Compare) {
		list.Watches = append(list.Watches, ensemble.Watch{Path: path, SessionID: s.watchers[path]})
	}
	return list
}

func (s *scene) LongestSession(context.Context) (time.Duration, error) { return 42 * time.Second, nil }

func (s *scene) CatchUp(context.Context) error { return s.stale }

func (s *scene) read(t interface{ Fatal(...any) }) []Queue {
	finder := NewFinder("/l")
	for path, stat := range s.tree {
		finder.Visit(path, stat.EphemeralOwner != 0)
	}
	found, err := finder.Result(context.Background(), s.tree)
	if err != nil {
		t.Fatal(err)
	}
	return found.Queues
}

func (s *scene) diagnose(t *testing.T, want ...FindingKind) Diagnosis {
	t.Helper()
	d, err := Diagnose(t.Context(), s.tree, s, s.read(t))
	must(t, err)
	var got []FindingKind
	for _, finding := range d.Findings {
		got = append(got, finding.Kind)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("found %+v, want %v", d.Findings, want)
	}
	return d
}

func TestDiagnosis(t *testing.T) {
	t.Parallel()
	for name, check := range map[string]func(*testing.T, *scene){
		"a session behind itself": func(t *testing.T, s *scene) {
			s.queue("a", 1, 2, 1)
			if holder := s.diagnose(t).Queues[0].Contenders[0]; holder.Blocks != 1 || holder.Connected != Yes {
				t.Errorf("the holder has %+v", holder.Verdict)
			}
		},
		"a cycle, and a waiter behind it": func(t *testing.T, s *scene) {
			s.queue("a", 1, 2, 3)
			s.queue("b", 2, 1)
			a := s.diagnose(t, Deadlock).Queues[0].Contenders
			if !slices.Equal(a[0].Deadlock, []string{"/l/a", "/l/b"}) || len(a[1].Deadlock) != 2 || a[2].Deadlock != nil {
				t.Errorf("the contenders have %+v", a)
			}
		},
		"a cycle that was never there at one moment": func(t *testing.T, s *scene) {
			nodes := s.queue("a", 1, 2)
			s.queue("b", 2, 1)
			s.afterLook = func() { delete(s.tree, nodes[0]) }
			s.diagnose(t)
		},
		"a cycle through a waiter that does not wait": func(t *testing.T, s *scene) {
			nodes := s.queue("a", 1, 2)
			s.queue("b", 2, 1)
			delete(s.watchers, nodes[0])
			if holder := s.diagnose(t, WaiterAbandoned).Queues[0].Contenders[0]; holder.Deadlock != nil {
				t.Errorf("the holder has %+v", holder.Verdict)
			}
		},
		"a cycle whose clients are gone, and so will end": func(t *testing.T, s *scene) {
			s.queue("a", 1, 2)
			s.queue("b", 2, 1)
			clear(s.clients)
			s.diagnose(t, HolderGone, HolderGone, Deadlock)
		},
		"a cycle of three": func(t *testing.T, s *scene) {
			s.queue("a", 1, 2)
			s.queue("b", 2, 3)
			s.queue("c", 3, 1)
			if found := s.diagnose(t, Deadlock).Findings[0]; !strings.Contains(found.Message, "any one of them") {
				t.Errorf("found %+v", found)
			}
		},
		"two readers that both want to write": func(t *testing.T, s *scene) {
			s.queueOf("a", []string{uuid + readMarker, uuid + readMarker, uuid + writeMarker, uuid + writeMarker}, []int64{1, 2, 1, 2})
			s.diagnose(t, Deadlock)
		},
		"elections are no cycle, and need no watch": func(t *testing.T, s *scene) {
			s.queueOf("a", []string{"n_", "n_"}, []int64{1, 2})
			s.queueOf("b", []string{"n_", "n_"}, []int64{2, 1})
			clear(s.watchers)
			if standby := s.diagnose(t).Queues[0].Contenders[1]; standby.Abandoned != NotKnown {
				t.Errorf("the standby has %+v", standby.Verdict)
			}
		},
		"a chain": func(t *testing.T, s *scene) {
			s.queue("a", 1, 2)
			s.queue("b", 2, 3, 4)
			d := s.diagnose(t, ChainRoot)
			if d.Findings[0].Session != 1 || !strings.Contains(d.Findings[0].Message, "3 sessions wait for it, through /l/a, /l/b") {
				t.Errorf("found %+v", d.Findings)
			}
		},
		"a holder that is gone": func(t *testing.T, s *scene) {
			s.queue("a", 1, 2)
			s.queue("b", 1)
			delete(s.clients, 1)
			d := s.diagnose(t, HolderGone)
			if d.Queues[0].Contenders[0].Connected != No || !strings.Contains(d.Findings[0].Message, "within 42s") {
				t.Errorf("found %+v", d)
			}
		},
		"a holder that is moving to another server": func(t *testing.T, s *scene) {
			s.queue("a", 1, 2)
			delete(s.clients, 1)
			s.afterLook = func() { s.clients[1] = ensemble.Client{SessionID: 1} }
			s.diagnose(t)
		},
		"a holder that has just ended": func(t *testing.T, s *scene) {
			nodes := s.queue("a", 1, 2)
			delete(s.clients, 1)
			s.afterLook = func() { delete(s.tree, nodes[0]) }
			s.diagnose(t)
		},
		"an abandoned waiter whose session waits again": func(t *testing.T, s *scene) {
			nodes := s.queue("a", 1, 2, 2)
			delete(s.watchers, nodes[0])
			if d := s.diagnose(t, WaiterAbandoned); d.Findings[0].Node != nodes[1] || d.Queues[0].Contenders[2].Abandoned != No {
				t.Errorf("found %+v", d)
			}
		},
		"a waiter whose turn has just come": func(t *testing.T, s *scene) {
			nodes := s.queue("a", 1, 2)
			clear(s.watchers)
			s.afterLook = func() { delete(s.tree, nodes[0]) }
			s.diagnose(t)
		},
		"a waiter that has just reconnected": func(t *testing.T, s *scene) {
			s.queue("a", 1, 2)
			clear(s.watchers)
			s.afterLook = func() { s.clients[2] = ensemble.Client{SessionID: 2, Since: time.Unix(5, 0)} }
			s.diagnose(t)
		},
		"a waiter whose server is behind": func(t *testing.T, s *scene) {
			nodes := s.queue("a", 1, 2, 3)
			delete(s.tree, nodes[1])
			s.diagnose(t)
		},
		"our own server is behind": func(t *testing.T, s *scene) {
			s.queue("a", 1, 2)
			clear(s.watchers)
			s.stale = errNoAnswer
			if d := s.diagnose(t); d.Unknown == "" {
				t.Errorf("found %+v", d)
			}
		},
		"servers that hide both": func(t *testing.T, s *scene) {
			s.queue("a", 1, 2)
			s.hidden = ensemble.ErrRefused
			d := s.diagnose(t)
			if waiter := d.Queues[0].Contenders[1]; !strings.Contains(d.Unknown, "cons and wchp in 4lw.commands.whitelist") || waiter.Connected != NotKnown || waiter.Abandoned != NotKnown {
				t.Errorf("found %+v", d)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(t, newScene())
		})
	}
}

func TestALockIsExplainedByThoseItsHolderWaitsFor(t *testing.T) {
	s := newScene()
	s.queue("a", 1, 2)
	s.queue("b", 3, 1)
	s.queue("c", 4, 3)
	s.queue("unrelated", 5, 6)
	queues, err := withUpstream(t.Context(), s.tree, s.read(t)[0])
	must(t, err)
	var names []string
	for _, queue := range queues {
		names = append(names, zpath.Base(queue.Path))
	}
	if !slices.Equal(names, []string{"a", "b", "c"}) {
		t.Errorf("read %v", names)
	}
}

// The model follows every wait to its end, one session at a time.
func TestCyclesAndCountsAgreeWithAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		locks := rapid.SliceOfN(rapid.SliceOfN(rapid.Int64Range(1, 6), 1, 3), 1, 6).Draw(t, "locks")
		s := newScene()
		for i, sessions := range locks {
			s.queue(fmt.Sprint(i), sessions...)
		}
		var collect func(session int64, behind map[int64]bool)
		collect = func(session int64, behind map[int64]bool) {
			if behind[session] {
				return
			}
			behind[session] = true
			for _, sessions := range locks {
				for _, waiter := range sessions[1:] {
					if sessions[0] == session {
						collect(waiter, behind)
					}
				}
			}
		}
		d, err := Diagnose(context.Background(), s.tree, nil, s.read(t))
		if err != nil {
			t.Fatal(err)
		}
		for i, sessions := range locks {
			holder, blocked := sessions[0], map[int64]bool{}
			for place, waiter := range sessions[1:] {
				if waiter != holder {
					collect(waiter, blocked)
				}
				behindWaiter := map[int64]bool{}
				collect(waiter, behindWaiter)
				cycle := d.Queues[i].Contenders[place+1].Deadlock
				if want := waiter != holder && behindWaiter[holder]; slices.Contains(cycle, d.Queues[i].Path) != want {
					t.Fatalf("waiter %d of lock %d has the cycle %v", place, i, cycle)
				}
			}
			delete(blocked, holder)
			if got := d.Queues[i].Contenders[0].Blocks; got != len(blocked) {
				t.Fatalf("the holder of lock %d blocks %d, want %v", i, got, blocked)
			}
		}
	})
}
