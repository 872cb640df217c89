package simnet

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/hashicorp/memberlist"
)

// gossip is memberlist's way onto the network: streams and packets on one port.
type gossip struct {
	*listener
	packets chan *memberlist.Packet
}

// GossipTransport listens on bind, which must be a valid host:port.
func (p *Process) GossipTransport(bind string) memberlist.Transport {
	l, _ := p.Listen(bind)
	g := &gossip{listener: l.(*listener), packets: make(chan *memberlist.Packet, backlog)}
	p.network.mu.Lock()
	defer p.network.mu.Unlock()
	p.gossip = g
	return g
}

func (g *gossip) PacketCh() <-chan *memberlist.Packet { return g.packets }
func (g *gossip) StreamCh() <-chan net.Conn           { return g.waiting }
func (g *gossip) Shutdown() error                     { return g.Close() }

func (g *gossip) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return g.at.Addr().AsSlice(), int(g.at.Port()), nil
}

func (g *gossip) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return g.process.Dial(ctx, addr)
}

func (g *gossip) WriteTo(data []byte, addr string) (time.Time, error) {
	to, err := netip.ParseAddrPort(addr)
	p, n := g.process, g.process.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if peer := n.machines[to.Addr()]; peer != nil && peer.gossip != nil && !p.dead && !peer.dead && n.passes(p, peer) && !n.loses(p, peer) {
		inbox, packet := peer.gossip.packets, &memberlist.Packet{Buf: slices.Clone(data), From: net.UDPAddrFromAddrPort(g.at)}
		time.AfterFunc(n.latency(p, peer), func() {
			packet.Timestamp = time.Now()
			select {
			case inbox <- packet:
			default: // the socket's buffer is full
			}
		})
	}
	return time.Now(), err
}
