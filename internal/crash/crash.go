// Package crash lets the terminal be restored when any goroutine panics.
// Go runs only the panicking goroutine's deferred calls, so main's are not enough.
package crash

import "sync/atomic"

var restore atomic.Pointer[func()]

// OnPanic sets the function that runs before a panic ends the process.
func OnPanic(cleanup func()) {
	restore.Store(&cleanup)
}

// Go runs work in a new goroutine under Guard.
func Go(work func()) {
	go func() {
		defer Guard()
		work()
	}()
}

// Guard, when deferred, runs the OnPanic function and lets the panic go on.
// Goroutines that a library starts, such as errgroup's, defer it themselves.
func Guard() {
	cause := recover()
	if cause == nil {
		return
	}
	if cleanup := restore.Swap(nil); cleanup != nil {
		(*cleanup)()
	}
	panic(cause)
}
