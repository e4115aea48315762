package session

import (
	"errors"
	"testing"

	"zksh/internal/testkit/zktest"
	"zksh/internal/wire"
)

// A server at its maxClientCnxns hangs up so soon that even the dial may fail.
func TestAHangUpIsNamedWheneverItArrives(t *testing.T) {
	address := zktest.HangingUpAddr(t)
	for range 500 {
		_, err := new(core).connectTo(t.Context(), address, address, wire.SessionInfo{}, nil)
		if !errors.Is(err, wire.ErrHungUp) || (Config{}).Reason(err) != ErrMaybeTLSPort.Error() {
			t.Fatal(err)
		}
	}
}
