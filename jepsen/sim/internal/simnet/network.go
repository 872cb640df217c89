// Package simnet is a network in memory, for use inside a testing/synctest bubble.
// It has streams that behave as TCP does, packets, and one DNS name for all hosts.
package simnet

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// Name is the DNS name that stands for the latest address of every named host, running or not.
const Name = "ticketd.test"

const (
	// A lost segment is sent again after this long, and then after twice as long each time.
	retransmitAfter = 200 * time.Millisecond
	maxRetransmit   = 2 * time.Minute
	// keepAlive is how long an idle connection takes to notice that its peer has rebooted.
	keepAlive = 15 * time.Second
)

// A Link is the way from one host to another. The zero value is a sound one.
type Link struct {
	Cut   bool
	Loss  float64 // the share of packets and segments that are lost
	Delay time.Duration
}

// A Network joins hosts. It is safe for concurrent use.
type Network struct {
	mu         sync.Mutex
	random     *rand.Rand
	machines   map[netip.Addr]*Process // those that are switched on, with their latest process
	addrs      map[string]netip.Addr   // by host
	links      map[[2]string]Link
	remoteness map[string]time.Duration // by host
	conns      map[*conn]struct{}
	dnsDown    bool
}

// New returns a network with no hosts.
func New(seed uint64) *Network {
	return &Network{
		random:   rand.New(rand.NewPCG(seed, 1)),
		machines: map[netip.Addr]*Process{}, addrs: map[string]netip.Addr{}, links: map[[2]string]Link{}, conns: map[*conn]struct{}{},
		remoteness: map[string]time.Duration{},
	}
}

// Start switches a host on at an address, if it is off, and returns a new process's
// view of the network. A host with no name is not in the DNS.
func (n *Network) Start(host string, addr netip.Addr) *Process {
	n.mu.Lock()
	defer n.mu.Unlock()
	if old, known := n.addrs[host]; known && old != addr {
		delete(n.machines, old)
	}
	if host != "" {
		n.addrs[host] = addr
	}
	p := &Process{network: n, host: host, addr: addr, listeners: map[uint16]*listener{}, ended: make(chan struct{})}
	n.machines[addr] = p
	for c := range n.conns {
		if peer := c.in.from; peer.dead && peer.addr == addr {
			c.in.push(segment{err: errReset}, n.upTo(keepAlive))
		}
	}
	return p
}

// Link returns the state of the way from one host to another.
func (n *Network) Link(from, to string) Link {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.links[[2]string{from, to}]
}

// SetLink changes the way from one host to another. What a cut has held up arrives
// once its sender retransmits, which may take as long again as it has waited.
func (n *Network) SetLink(from, to string, link Link) {
	n.mu.Lock()
	defer n.mu.Unlock()
	healed := n.links[[2]string{from, to}].Cut && !link.Cut
	n.links[[2]string{from, to}] = link
	for c := range n.conns {
		if s := c.in; healed && s.from.host == from && s.to.host == to && len(s.segments) > 0 {
			s.segments[0].due = time.Now().Add(n.upTo(min(time.Since(s.segments[0].due), maxRetransmit)))
			s.signal()
		}
	}
}

// SetRemoteness adds a time to every way between a host and the other named hosts, in each direction.
// Unlike a link's delay it is steady, and no fault.
func (n *Network) SetRemoteness(host string, oneWay time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.remoteness[host] = oneWay
}

// DropConnections makes a host's connections to other named hosts go silent for
// good, as when a firewall forgets them. New ones work.
func (n *Network) DropConnections(host string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.conns {
		if from, to := c.in.from.host, c.in.to.host; from != "" && to != "" && (from == host || to == host) {
			c.in.lost = true
		}
	}
}

// SetDNS makes look-ups fail, or work again.
func (n *Network) SetDNS(down bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.dnsDown = down
}

func (n *Network) lookUp() (addrs []netip.Addr) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, addr := range n.addrs {
		if !n.dnsDown {
			addrs = append(addrs, addr)
		}
	}
	slices.SortFunc(addrs, netip.Addr.Compare)
	return addrs
}

// The rest needs the lock.

func (n *Network) upTo(limit time.Duration) time.Duration {
	return time.Duration(n.random.Int64N(int64(max(limit, 1))))
}

func (n *Network) link(from, to *Process) Link { return n.links[[2]string{from.host, to.host}] }

// passes reports whether anything gets from one process to another now.
func (n *Network) passes(from, to *Process) bool {
	return !from.frozen && !to.frozen && !n.link(from, to).Cut
}

func (n *Network) latency(from, to *Process) time.Duration {
	took := 50*time.Microsecond + n.upTo(400*time.Microsecond+n.link(from, to).Delay)
	if from.host != "" && to.host != "" && from.host != to.host {
		took += n.remoteness[from.host] + n.remoteness[to.host]
	}
	return took
}

func (n *Network) loses(from, to *Process) bool { return n.random.Float64() < n.link(from, to).Loss }

// transit returns how long a segment takes, with its retransmissions.
func (n *Network) transit(from, to *Process) time.Duration {
	took := n.latency(from, to)
	for wait := retransmitAfter; n.loses(from, to); wait = min(2*wait, maxRetransmit) {
		took += wait
	}
	return took
}
