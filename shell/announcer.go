package shell

import (
	"sync"

	"zksh/internal/crash"
	"zksh/internal/output"
)

// maxAnnouncements bounds what waits for a stderr that nobody reads. The oldest go first.
const maxAnnouncements = 10_000

// announcer prints on stderr for goroutines that must not wait, such as the connection's.
type announcer struct {
	out output.Printer
	// printing keeps the order when a flush and the background goroutine meet.
	printing sync.Mutex

	mu      sync.Mutex
	waiting []output.Record
}

func (a *announcer) add(record output.Record) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.waiting) == 0 {
		crash.Go(a.flush)
	}
	a.waiting = append(a.waiting[max(len(a.waiting)+1-maxAnnouncements, 0):], record)
}

func (a *announcer) flush() {
	a.printing.Lock()
	defer a.printing.Unlock()
	a.mu.Lock()
	records := a.waiting
	a.waiting = nil
	a.mu.Unlock()
	for _, record := range records {
		a.out.Report(record)
	}
}

func (a *announcer) close() { patiently(a.flush) }

// Announce implements command.Host.
func (s *shell) Announce(record output.Record) {
	s.announcer.add(record)
	s.refreshPrompt()
}

func (s *shell) warn(message string) {
	s.Announce(output.Notice{Kind: "warning", Message: message, Style: output.Caution})
}
