package doctor

import (
	"testing"

	"zksh/internal/ensemble"
	"zksh/internal/session"
)

func TestAServersBufferIsReadAsJavaReadsIt(t *testing.T) {
	for setting, want := range map[string]int64{
		"4194304":    4 << 20,
		"0x400000":   4 << 20,
		"":           session.DefaultMaxBuffer,
		"4M":         session.DefaultMaxBuffer,
		"2147483648": session.DefaultMaxBuffer,
	} {
		server := ensemble.Server{Startup: ensemble.Settings{"jute.maxbuffer": setting}}
		e := exam{survey: ensemble.Survey{Servers: []ensemble.Server{server}}}
		if got := e.serverBuffer(); got != want {
			t.Errorf("%q gave %d, want %d", setting, got, want)
		}
	}
}
