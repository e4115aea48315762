// Package hook runs a program for the changes that a watch reports, one run at a time.
package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"

	"zksh/internal/await"
	"zksh/internal/watch"
)

// Program is what a hook runs. No shell is involved.
type Program struct {
	Args []string
	// Env is added to our own environment.
	Env            []string
	Stdout, Stderr io.Writer
	// Initial also runs it for the nodes that the watch starts with.
	Initial bool
	// Finished is told how each run ended, unless Stop cut it short.
	Finished func(path string, err error)
}

// Runner keeps, for each node, only the latest change that has not had its run.
type Runner struct {
	program Program
	alive   context.Context
	stop    context.CancelFunc
	worker  await.Counter

	mu      sync.Mutex
	queue   []string
	waiting map[string]change
	// working means that the worker will look at the queue again.
	working bool
}

type change struct {
	event   watch.EventType
	version int32
	input   []byte
	// lacksKey means that the node has no value for the watched key.
	lacksKey bool
}

// name is what the program gets in ZKSH_EVENT.
func (c change) name() string {
	if c.lacksKey {
		return "missing"
	}
	return c.event.String()
}

// New checks that the program exists, so that a typo is not found only at the first change.
func New(program Program) (*Runner, error) {
	if _, err := exec.LookPath(program.Args[0]); err != nil {
		return nil, fmt.Errorf("cannot run %s: %w", program.Args[0], errors.Unwrap(err))
	}
	r := &Runner{program: program, waiting: map[string]change{}}
	r.alive, r.stop = context.WithCancel(context.Background())
	return r, nil
}

// changeOf passes over what tells of no new state: a gap, and a node that could not be read.
func changeOf(event watch.Event) (change, bool) {
	switch state := event.New; {
	case event.Type == watch.Deleted:
		return change{event: event.Type, version: -1}, true
	case !state.Readable():
		return change{}, false
	case event.Watch.Kind.HasData():
		lacksKey := event.Key != nil && event.Key.New == nil
		return change{event: event.Type, version: state.Stat.Version, input: state.Data, lacksKey: lacksKey}, true
	}
	var names strings.Builder
	for _, name := range event.New.Children {
		names.WriteString(name + "\n")
	}
	return change{event: event.Type, version: event.New.Stat.Cversion, input: []byte(names.String())}, true
}

// Offer queues a run and never waits. It fails when the program has fallen hopelessly behind.
func (r *Runner) Offer(event watch.Event) error {
	next, runs := changeOf(event)
	if !runs || event.Opening && !r.program.Initial {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch earlier, queued := r.waiting[event.Path]; {
	case !queued && len(r.queue) >= watch.MaxSubtree:
		return fmt.Errorf("the hook has fallen %d nodes behind", len(r.queue))
	case !queued:
		r.queue = append(r.queue, event.Path)
	case earlier.event == watch.Created && next.event != watch.Deleted:
		next.event = watch.Created // the program has yet to hear that the node is new
	}
	r.waiting[event.Path] = next
	if !r.working {
		r.working = true
		r.worker.Go(r.work)
	}
	return nil
}

func (r *Runner) work() {
	for {
		path, next, found := r.take()
		if !found {
			return
		}
		err := r.run(path, next)
		if r.alive.Err() == nil {
			r.program.Finished(path, err)
		}
	}
}

func (r *Runner) take() (path string, next change, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.queue) == 0 || r.alive.Err() != nil {
		r.working = false
		return "", change{}, false
	}
	path, r.queue = r.queue[0], r.queue[1:]
	next = r.waiting[path]
	delete(r.waiting, path)
	return path, next, true
}

// Idle returns a channel that is closed once every change offered so far has had its run.
func (r *Runner) Idle() <-chan struct{} { return r.worker.Idle() }

// Stop drops the queue, ends the running program with all that it has started, and waits for them.
func (r *Runner) Stop() {
	r.stop()
	<-r.Idle()
}
