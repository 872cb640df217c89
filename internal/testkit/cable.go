package testkit

import (
	"context"
	"net"
	"sync"
	"sync/atomic"

	"github.com/ticketd/ticketd/internal/network"
)

// A Switch connects the nodes that run inside a test. The zero value is ready for use.
type Switch struct {
	cables sync.Map // the *Cable behind each address that a node listens on
}

// A Cable is one node's network.
type Cable struct {
	network.OS
	to  *Switch
	cut atomic.Bool
}

// Cable returns the network for one more node.
func (s *Switch) Cable() *Cable { return &Cable{to: s} }

// Cut drops, for good and in silence, all that the node and its peers send each other over TCP.
// Clients still reach the node.
func (c *Cable) Cut() { c.cut.Store(true) }

// Listen implements network.Network.
func (c *Cable) Listen(addr string) (net.Listener, error) {
	listener, err := c.OS.Listen(addr)
	if err == nil {
		c.to.cables.Store(listener.Addr().String(), c)
	}
	return listener, err
}

// Dial implements network.Network.
func (c *Cable) Dial(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := c.OS.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	far, _ := c.to.cables.Load(addr)
	return &wire{conn, func() bool { return c.cut.Load() || far != nil && far.(*Cable).cut.Load() }}, nil
}

type wire struct {
	net.Conn
	isCut func() bool
}

func (w *wire) Write(p []byte) (int, error) {
	if w.isCut() {
		return len(p), nil
	}
	return w.Conn.Write(p)
}

func (w *wire) Read(p []byte) (int, error) {
	for {
		n, err := w.Conn.Read(p)
		if !w.isCut() {
			return n, err
		}
		if err != nil {
			return 0, err
		}
	}
}
