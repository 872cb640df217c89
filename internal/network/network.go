// Package network is what a node asks of the network, so that a simulation can
// stand in for it.
package network

import (
	"context"
	"net"
	"net/netip"
)

// A Network connects a node to others. Addresses are host:port.
type Network interface {
	Listen(addr string) (net.Listener, error)
	Dial(ctx context.Context, addr string) (net.Conn, error)
	LookUp(ctx context.Context, host string) ([]netip.Addr, error)
}

// OS is the operating system's TCP and resolver.
type OS struct{}

func (OS) Listen(addr string) (net.Listener, error) { return net.Listen("tcp", addr) }

func (OS) Dial(ctx context.Context, addr string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

func (OS) LookUp(ctx context.Context, host string) ([]netip.Addr, error) {
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}
