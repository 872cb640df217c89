// Package testkit holds what tests of real nodes share. It imports none of the
// server, so that the server's own packages can use it.
package testkit

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
	"time"
)

// Host returns a loopback address of the caller's own, where the system has
// many. No other socket can then take a port while its node is stopped.
func Host() string {
	host := fmt.Sprintf("127.%d.%d.%d", 1+rand.N(250), rand.N(250), 2+rand.N(250))
	listener, err := net.Listen("tcp", host+":0")
	if err != nil {
		return "127.0.0.1"
	}
	listener.Close()
	return host
}

// Eventually waits up to a minute for a condition to return nil.
func Eventually(t testing.TB, condition func() error) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still, after a minute: %v", err)
		}
	}
}
