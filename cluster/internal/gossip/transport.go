package gossip

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/ticketd/ticketd/internal/network"
)

// transport is a memberlist.Transport on the node's network: streams and packets on one port.
type transport struct {
	network  network.Network
	listener net.Listener
	socket   net.PacketConn
	streams  chan net.Conn
	packets  chan *memberlist.Packet
	running  sync.WaitGroup
}

func listen(on network.Network, addr string) (*transport, error) {
	t := &transport{network: on, streams: make(chan net.Conn), packets: make(chan *memberlist.Packet)}
	for tries := 1; t.socket == nil; tries++ {
		var err error
		if t.listener, err = on.Listen(addr); err != nil {
			return nil, err
		}
		if t.socket, err = on.ListenPacket(t.listener.Addr().String()); err != nil {
			// A port that was picked as free for streams may be taken for packets.
			if t.listener.Close(); !strings.HasSuffix(addr, ":0") || tries == 10 {
				return nil, err
			}
		}
	}
	buffer := make([]byte, 1<<16)
	t.running.Go(func() { pump(t.streams, t.listener.Accept) })
	t.running.Go(func() {
		pump(t.packets, func() (*memberlist.Packet, error) {
			size, from, err := t.socket.ReadFrom(buffer)
			return &memberlist.Packet{Buf: slices.Clone(buffer[:size]), From: from, Timestamp: time.Now()}, err
		})
	})
	return t, nil
}

// pump passes on what arrives until its source is closed. memberlist reads until Shutdown has returned.
func pump[T any](to chan<- T, receive func() (T, error)) {
	for next, err := receive(); !errors.Is(err, net.ErrClosed); next, err = receive() {
		if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors, most likely
		} else {
			to <- next
		}
	}
}

func (t *transport) StreamCh() <-chan net.Conn           { return t.streams }
func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }

func (t *transport) FinalAdvertiseAddr(ip string, _ int) (net.IP, int, error) {
	addr, err := netip.ParseAddr(ip)
	return addr.AsSlice(), t.listener.Addr().(*net.TCPAddr).Port, err
}

func (t *transport) WriteTo(packet []byte, addr string) (time.Time, error) {
	to, err := netip.ParseAddrPort(addr)
	if err == nil {
		_, err = t.socket.WriteTo(packet, net.UDPAddrFromAddrPort(to))
	}
	return time.Now(), err
}

func (t *transport) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return t.network.Dial(ctx, addr)
}

func (t *transport) Shutdown() error {
	defer t.running.Wait()
	return errors.Join(t.listener.Close(), t.socket.Close())
}
