package ensemble

import (
	"errors"
	"strings"
	"testing"

	"zksh/internal/testkit/zktest"
)

// A server at its maxClientCnxns hangs up so soon that even the dial may fail.
func TestAHangUpIsNamedWheneverItArrives(t *testing.T) {
	address := zktest.HangingUpAddr(t)
	config := configFor()
	for range 500 {
		server := Server{Address: address}
		if _, err := server.send(t.Context(), config, "srvr"); !errors.Is(err, errHungUp) {
			t.Fatal("a word:", err)
		}
		if _, err := runAdminCommand(t.Context(), config, address, "monitor"); err == nil || !strings.Contains(err.Error(), "it hung up") {
			t.Fatal("an AdminServer:", err)
		}
	}
}
