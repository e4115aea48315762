package shell

import (
	"os"
	"os/signal"
	"syscall"

	"zksh/internal/command"
	"zksh/internal/crash"
)

const signalBacklog = 8

// handleSignals lets a signal end the shell in good order, with the status that it would have caused.
func (s *shell) handleSignals() (stop func()) {
	signals := make(chan os.Signal, signalBacklog)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// Caught, a write to a closed stdout fails instead of killing us with the session open.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	crash.Go(func() {
		for received := range signals {
			s.onSignal(received.(syscall.Signal))
		}
	})
	return func() {
		signal.Stop(signals)
		close(signals)
	}
}

func (s *shell) onSignal(received syscall.Signal) {
	if target := s.diverted.Load(); target != nil {
		select {
		case *target <- received:
		default:
		}
		return
	}
	// At the prompt these two come from the keyboard, and the console or a child program has had them.
	fromKeys := received == syscall.SIGINT || received == syscall.SIGQUIT
	if !fromKeys || !s.env.HasPrompt() {
		s.end(killedBy(received))
	}
}

func killedBy(received syscall.Signal) error { return command.Exit(128 + int(received)) }

// DivertSignals implements command.Host.
func (s *shell) DivertSignals() (<-chan os.Signal, func()) {
	signals := make(chan os.Signal, signalBacklog)
	previous := s.diverted.Swap(&signals)
	return signals, func() { s.diverted.Store(previous) }
}
