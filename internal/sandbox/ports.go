package sandbox

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

const loopback = "127.0.0.1"

// Ports come from below the range that the kernel hands out, so that no outgoing
// connection takes the port of a member while it is stopped.
const (
	firstPort = 11000
	portCount = 21000
	portDraws = 100
)

var drawnPorts sync.Map

// FreePort returns a loopback port that is free now and that this process was not given before.
func FreePort() (int, error) {
	var err error
	for range portDraws {
		port := firstPort + rand.IntN(portCount)
		if _, drawn := drawnPorts.LoadOrStore(port, true); drawn {
			continue
		}
		var listener net.Listener
		if listener, err = net.Listen("tcp", loopbackAddr(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, fmt.Errorf("no free port on %s: %w", loopback, err)
}

func loopbackAddr(port int) string {
	return net.JoinHostPort(loopback, strconv.Itoa(port))
}
