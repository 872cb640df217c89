// Package gossip lets nodes find each other. It only discovers: who is a member,
// and who may vote, is for the Raft configuration alone to say.
package gossip

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/ticketd/ticketd/internal/network"
)

const (
	broadcastTimeout = 200 * time.Millisecond
	// A peer's name is looked up again and again. The first look-up of a node's own
	// must outlast a name server that is silent before the next is asked.
	peerLookUpLimit = 2 * time.Second
	ownLookUpLimit  = 30 * time.Second
)

// A Member is what a node says about itself.
type Member struct {
	ID         string `json:"id"`
	Boot       uint64 `json:"boot"` // rises each time that the node starts
	Cluster    string `json:"cluster,omitempty"`
	HTTPAddr   string `json:"http"`
	RaftAddr   string `json:"raft"`
	GossipAddr string `json:"gossip,omitempty"`
	Moves      uint64 `json:"moves,omitempty"`    // how often GossipAddr has changed in this boot
	Nonvoter   bool   `json:"nonvoter,omitempty"` // it takes no part in founding a cluster
	Untried    bool   `json:"untried,omitempty"`  // it is a cluster of one that has never served
}

// gossipName differs for each boot and move, because memberlist will not let a name come back on another address.
func (m Member) gossipName() string { return fmt.Sprintf("%s/%d/%d", m.ID, m.Boot, m.Moves) }

// Config says how to take part in gossip.
type Config struct {
	Network   network.Network
	Bind      string // host:port
	Advertise string // a host
	Self      Member
	// Known are members from an earlier run. They are not present until heard of.
	Known []Member
	// Keys, if any, are AES keys. The first seals what is sent; any opens what arrives.
	Keys   [][]byte
	Logger *log.Logger
}

// ownTransport is a network on which memberlist cannot open sockets by itself.
type ownTransport interface {
	GossipTransport(bind string) memberlist.Transport
}

// Gossip is one node's part in gossip.
type Gossip struct {
	*directory
	list    atomic.Pointer[memberlist.Memberlist] // nil while the node moves
	network network.Network

	stopFollowing context.CancelFunc
	following     sync.WaitGroup
}

// Start listens for gossip. It contacts nobody until Join.
func Start(config Config) (*Gossip, error) {
	g := &Gossip{directory: newDirectory(config), network: config.Network}
	bind, err := net.ResolveTCPAddr("tcp", config.Bind)
	if err != nil {
		return nil, fmt.Errorf("the gossip address: %w", err)
	}
	advertise, err := g.resolve(context.Background(), net.JoinHostPort(config.Advertise, "0"), ownLookUpLimit)
	if err != nil {
		return nil, fmt.Errorf("the address to advertise: %w", err)
	}
	if meta := g.NodeMeta(0); len(meta) > memberlist.MetaMaxSize-64 { // leave room for the cluster ID
		return nil, fmt.Errorf("this node's name and addresses are too long for gossip: %s", meta)
	}

	c := memberlist.DefaultLANConfig()
	c.Name = config.Self.gossipName()
	c.BindPort, c.AdvertisePort = bind.Port, bind.Port
	if bind.IP != nil {
		c.BindAddr = bind.IP.String()
	}
	c.AdvertiseAddr = preferredHost(advertise)
	c.TCPTimeout, c.GossipInterval = 2*time.Second, 100*time.Millisecond
	c.EnableCompression = false // the messages are a few hundred bytes
	c.DNSConfigPath = ""        // names are resolved here, by the system's rules
	c.Delegate, c.Events, c.Alive, c.Logger = g.directory, events{g.directory, config.Self.Moves}, g.directory, config.Logger
	if len(config.Keys) > 0 {
		c.Keyring, err = memberlist.NewKeyring(config.Keys, config.Keys[0])
		if err != nil {
			return nil, err
		}
	}
	if own, ok := config.Network.(ownTransport); ok {
		c.Transport = own.GossipTransport(config.Bind)
	}
	list, err := memberlist.Create(c)
	if err != nil {
		return nil, fmt.Errorf("listen for gossip on %s: %w", config.Bind, err)
	}
	g.list.Store(list)
	ctx, cancel := context.WithCancel(context.Background())
	g.stopFollowing = cancel
	if net.ParseIP(config.Advertise) == nil {
		g.following.Go(func() { g.follow(ctx, config.Advertise, *c) })
	}
	return g, nil
}

// preferredHost picks one of a name's addresses. As Go does for a listener, it prefers IPv4.
func preferredHost(hostPorts []string) string {
	host, _, _ := net.SplitHostPort(hostPorts[max(slices.IndexFunc(hostPorts, isIPv4), 0)])
	return host
}

// Addr returns the address at which others reach this node's gossip.
func (g *Gossip) Addr() string {
	self, _ := g.Find(g.selfID)
	return self.GossipAddr
}

// Resolve returns the addresses that a host:port stands for.
func (g *Gossip) Resolve(ctx context.Context, hostPort string) ([]string, error) {
	return g.resolve(ctx, hostPort, peerLookUpLimit)
}

func (g *Gossip) resolve(ctx context.Context, hostPort string, limit time.Duration) ([]string, error) {
	host, portText, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("%q is not a port", portText)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	ips, err := g.network.LookUp(ctx, host)
	addrs := make([]string, len(ips))
	for i, ip := range ips {
		addrs[i] = netip.AddrPortFrom(ip.Unmap(), uint16(port)).String()
	}
	return addrs, err
}

// A Seed is what came of a Join.
type Seed struct {
	Name      string   // the host:port, as it was given
	Answered  int      // how many of its addresses answered
	Silent    []string // the addresses that did not
	Strangers []Member // the nodes that answered for another cluster
}

// Join trades lists of members with each node at a host:port, whose host may be a name for many.
func (g *Gossip) Join(ctx context.Context, hostPort string) Seed {
	addrs, err := g.Resolve(ctx, hostPort)
	list := g.list.Load()
	if err != nil || list == nil {
		return Seed{Name: hostPort, Silent: []string{hostPort}}
	}
	began := g.refusalCount()
	// memberlist would report success if any one of them answered.
	errs := make([]error, len(addrs))
	var all sync.WaitGroup
	for i, addr := range addrs {
		all.Go(func() { _, errs[i] = list.Join([]string{addr}) })
	}
	all.Wait()

	// A name such as localhost has an address of each IP version for one node,
	// which listens on only one of them.
	ownVersion := func(addr string) bool { return isIPv4(addr) == isIPv4(g.Addr()) }
	seed := Seed{Name: hostPort}
	for i, addr := range addrs {
		if errs[i] == nil {
			seed.Answered++
			seed.Strangers = append(seed.Strangers, g.strangersAt(addr, began)...)
		} else if ownVersion(addr) || !slices.ContainsFunc(addrs, ownVersion) {
			seed.Silent = append(seed.Silent, addr)
		}
	}
	return seed
}

func isIPv4(hostPort string) bool { return !strings.HasPrefix(hostPort, "[") }

// SetCluster tells the others which cluster this node is in.
func (g *Gossip) SetCluster(cluster string) { g.update(func(self *Member) { self.Cluster = cluster }) }

// SetTried tells the others that this node may have served.
func (g *Gossip) SetTried() { g.update(func(self *Member) { self.Untried = false }) }

func (g *Gossip) update(change func(self *Member)) {
	g.mu.Lock()
	change(&g.self)
	g.mu.Unlock()
	if list := g.list.Load(); list != nil {
		_ = list.UpdateNode(broadcastTimeout) // it goes on spreading after the time-out
	}
}

// Close says goodbye and stops.
func (g *Gossip) Close() {
	g.stopFollowing()
	g.following.Wait()
	if list := g.list.Load(); list != nil {
		_ = list.Leave(broadcastTimeout) // those who miss it will see a failure instead
		_ = list.Shutdown()
	}
}

func parseMember(node *memberlist.Node) (Member, error) {
	var m Member
	err := json.Unmarshal(node.Meta, &m)
	m.GossipAddr = node.Address()
	return m, err
}
