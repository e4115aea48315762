// Package watchview shows watch events: readably on a terminal, as lines or in zkCli's form on a pipe, or as JSON.
package watchview

import (
	"sync"
	"time"

	"zksh/internal/output"
	"zksh/internal/watch"
)

// View shows the events of one shell. Its watches share the terminal, and so its limit on lines.
type View struct {
	mu sync.Mutex
	// rested is when the whole burst will be available again.
	rested time.Time
	flood  *flood
	outage outage
}

// New returns a view with nothing pending.
func New() *View { return &View{} }

// Sink returns what prints a watch's events. Only those for a terminal are ever folded.
// A failed write is passed over here: the stream itself ends the shell or the command.
func (v *View) Sink(out output.Printer) watch.Sink {
	return func(event watch.Event) {
		switch {
		case event.Watch.Raw:
			printRaw(out, event)
		case out.Readable():
			v.show(out, event)
		case event.Type != watch.Resumed:
			_ = out.ToStdout(newRecord(event))
		}
	}
}

// printRaw keeps stdout as zkCli has it, and says on stderr what zkCli would not.
func printRaw(out output.Printer, event watch.Event) {
	switch {
	case event.Type.IsChange():
		_ = out.ToStdout(output.Watcher{Type: rawTypes[event.Type], Path: event.Path})
	case event.Type == watch.Gap:
		out.WarnToStderr("The watch on " + event.Path + " has a gap: " + gapReason(event) + ".")
	case !event.Opening && event.New.Unreadable:
		out.WarnToStderr("The watch on " + event.Watch.Path + " may no longer read " + event.Path + ".")
	}
}

var rawTypes = [...]string{
	watch.Created: "NodeCreated", watch.Changed: "NodeDataChanged",
	watch.Deleted: "NodeDeleted", watch.ChildrenChanged: "NodeChildrenChanged",
}

func gapReason(event watch.Event) string {
	if event.Missed > 0 {
		return "the output fell behind by " + output.Count(event.Missed, "notification", "notifications")
	}
	return "no connection, so changes go unseen until it is back"
}
