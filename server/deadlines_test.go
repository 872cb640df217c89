package server

import (
	"errors"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

type pipeListener struct{ net.Listener }

func (pipeListener) Accept() (net.Conn, error) {
	conn, _ := net.Pipe()
	return conn, nil
}

func TestLazyDeadlinesStrikeOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener := withLazyDeadlines(pipeListener{})
		conn, _ := listener.Accept()
		for _, after := range []time.Duration{0, 10 * time.Millisecond, 2500 * time.Millisecond, time.Minute} {
			for _, block := range []func([]byte) (int, error){conn.Read, conn.Write} {
				start := time.Now()
				_ = conn.SetDeadline(start.Add(-time.Second)) // the next one must undo this
				_ = conn.SetDeadline(start.Add(after))
				if _, err := block(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(start) != after {
					t.Errorf("a deadline of %v gave %v after %v", after, err, time.Since(start))
				}
			}
		}

		conn.Close()
		time.Sleep(2 * sweepInterval)
		l := listener.(*lazyListener)
		l.mu.Lock()
		defer l.mu.Unlock()
		if len(l.conns) > 0 || l.sweep != nil {
			t.Error("the sweep goes on with no connection")
		}
	})
}
