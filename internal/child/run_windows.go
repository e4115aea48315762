package child

import "zksh/internal/crash"

// Run runs the program to its end. Windows has no SIGTERM and no process groups of that kind:
// a stop kills the program at once, and Ctrl-C reaches it through the console.
func (p Program) Run() (Outcome, error) {
	if err := p.Command.Start(); err != nil {
		return Outcome{}, err
	}
	exited := make(chan struct{})
	crash.Go(func() {
		defer close(exited)
		_ = p.Command.Wait() // ProcessState has the status
	})
	select {
	case <-exited:
	case <-p.Stop:
		_ = p.Command.Process.Kill() // it may have just ended
		<-exited
	}
	return Outcome{Status: p.Command.ProcessState.ExitCode()}, nil
}
