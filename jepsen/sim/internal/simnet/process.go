package simnet

import (
	"context"
	"net"
	"net/netip"
	"syscall"
	"time"
)

const backlog = 128

// A Process is the network as one run of a program sees it.
type Process struct {
	network *Network
	host    string
	addr    netip.Addr
	ended   chan struct{}

	// These belong to the network's lock.
	dead, frozen bool
	listeners    map[uint16]*listener
	gossip       *gossip
}

// Kill closes the process's sockets, as the kernel does. Its host goes on refusing connections.
func (p *Process) Kill() { p.end(true) }

// PowerOff makes the process's host vanish. Its peers are told nothing.
func (p *Process) PowerOff() { p.end(false) }

func (p *Process) end(hostStays bool) {
	n := p.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if !hostStays && n.machines[p.addr] == p {
		delete(n.machines, p.addr)
	}
	if p.dead {
		return
	}
	p.dead, p.frozen = true, false
	close(p.ended)
	clear(p.listeners)
	for c := range n.conns {
		if c.in.to == p {
			c.close(hostStays)
		}
	}
}

// SetFrozen holds back all that the process sends or is sent, or lets it through.
// Its host still accepts connections.
func (p *Process) SetFrozen(frozen bool) {
	p.network.mu.Lock()
	defer p.network.mu.Unlock()
	p.frozen = frozen && !p.dead
	for c := range p.network.conns {
		if c.in.from == p || c.in.to == p {
			c.in.signal()
		}
	}
}

// LookUp resolves Name, and addresses that are numbers already.
func (p *Process) LookUp(_ context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	if addrs := p.network.lookUp(); host == Name && len(addrs) > 0 {
		return addrs, nil
	}
	return nil, &net.DNSError{Err: "no answer", Name: host}
}

// Dial connects to a host:port. As TCP does, it tries again each second while nothing answers.
func (p *Process) Dial(ctx context.Context, addr string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(addr)
	for err == nil {
		wait, answered := p.roundTrip(to.Addr())
		select {
		case <-time.After(wait):
			if answered {
				return p.connect(to)
			}
		case <-ctx.Done():
			err = ctx.Err()
		case <-p.ended:
			err = net.ErrClosed
		}
	}
	return nil, err
}

func (p *Process) roundTrip(to netip.Addr) (wait time.Duration, answered bool) {
	n := p.network
	n.mu.Lock()
	defer n.mu.Unlock()
	peer := n.machines[to]
	if peer == nil || p.frozen || n.link(p, peer).Cut || n.link(peer, p).Cut || n.loses(p, peer) {
		return time.Second, false
	}
	return n.latency(p, peer) + n.latency(peer, p), true
}

func (p *Process) connect(to netip.AddrPort) (net.Conn, error) {
	n := p.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if peer := n.machines[to.Addr()]; peer != nil && !p.dead {
		if l := peer.listeners[to.Port()]; l != nil && len(l.waiting) < backlog {
			near, far := n.pair(p, peer)
			l.waiting <- far
			return near, nil
		}
	}
	return nil, syscall.ECONNREFUSED
}

// Listen accepts connections on the port of addr.
func (p *Process) Listen(addr string) (net.Listener, error) {
	at, err := netip.ParseAddrPort(addr)
	l := &listener{process: p, at: at, waiting: make(chan net.Conn, backlog), closed: make(chan struct{})}
	p.network.mu.Lock()
	defer p.network.mu.Unlock()
	if !p.dead {
		p.listeners[at.Port()] = l
	}
	return l, err
}

type listener struct {
	process *Process
	at      netip.AddrPort
	waiting chan net.Conn
	closed  chan struct{}
	shut    bool
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.at) }

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.waiting:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.process.network.mu.Lock()
	defer l.process.network.mu.Unlock()
	if !l.shut {
		l.shut = true
		close(l.closed)
		delete(l.process.listeners, l.at.Port())
	}
	for {
		select {
		case waiting := <-l.waiting:
			waiting.(*conn).close(true)
		default:
			return nil
		}
	}
}
