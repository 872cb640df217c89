// Package cloud slows the disks and the network of servers on this machine to those of a cloud.
// It does so from outside, so every server gets the same delays, and none has to know of them.
package cloud

import (
	"bytes"
	"io"
	"net"
	"time"
)

const (
	// FarHost is where a server is reached over the slow network. On Linux it is a loopback address, like 127.0.0.1.
	FarHost = "127.0.0.2"
	// A connection holds so many pieces of so many bytes in flight, each way. Beyond that its sender waits.
	piecesInFlight = 256
	pieceBytes     = 64 << 10
)

// Far returns the same port on the host at which links listen.
func Far(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return net.JoinHostPort(FarHost, port)
}

// NewLink passes connections from Far(addr) on to addr. Their bytes arrive half a round trip late, in each direction.
func NewLink(addr string, roundTrip time.Duration) (io.Closer, error) {
	listener, err := net.Listen("tcp", Far(addr))
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go connect(caller, addr, roundTrip/2)
		}
	}()
	return listener, nil
}

func connect(caller net.Conn, addr string, oneWay time.Duration) {
	callee, err := net.Dial("tcp", addr)
	if err != nil {
		caller.Close()
		return
	}
	go carry(caller, callee, oneWay)
	carry(callee, caller, oneWay)
}

// A piece is what one read has brought.
type piece struct {
	data []byte
	due  time.Time
}

// carry copies one direction. It reads on while earlier pieces wait, so that the delays do not add up.
func carry(to io.WriteCloser, from io.Reader, oneWay time.Duration) {
	pieces := make(chan piece, piecesInFlight)
	go func() {
		_ = deliver(to, pieces) // the connection ends either way
		to.Close()
		for range pieces {
			// What is left is dropped.
		}
	}()
	defer close(pieces)
	buffer := make([]byte, pieceBytes)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		pieces <- piece{data: bytes.Clone(buffer[:n]), due: time.Now().Add(oneWay)}
	}
}

func deliver(to io.Writer, pieces <-chan piece) error {
	alarm, err := newAlarm()
	if err != nil {
		return err
	}
	defer alarm.Close()
	for p := range pieces {
		if err := alarm.sleepUntil(p.due); err != nil {
			return err
		}
		if _, err := to.Write(p.data); err != nil {
			return err
		}
	}
	return nil
}
