package gossip

import (
	"context"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/memberlist"
)

// followInterval is how often a node that advertises a name looks that name up.
const followInterval = 2 * time.Second

// follow keeps the advertised address at one that the name stands for. A new
// container often starts before the name has moved on from the old one's address.
func (g *Gossip) follow(ctx context.Context, host string, c memberlist.Config) {
	_, port, _ := net.SplitHostPort(g.Addr())
	c.BindPort, _ = strconv.Atoi(port) // it may have been 0
	c.AdvertisePort = c.BindPort
	for {
		select {
		case <-time.After(followInterval):
		case <-ctx.Done():
			return
		}
		addrs, err := g.Resolve(ctx, net.JoinHostPort(host, port))
		if err == nil && len(addrs) > 0 && (!slices.Contains(addrs, g.Addr()) || g.list.Load() == nil) {
			g.move(c, preferredHost(addrs))
		}
	}
}

// move starts memberlist anew, since it cannot change the address of a node.
func (g *Gossip) move(c memberlist.Config, host string) {
	if old := g.list.Swap(nil); old != nil {
		_ = old.Shutdown() // it never fails
	}
	g.mu.Lock()
	g.self.Moves++
	c.Name, c.AdvertiseAddr, c.Events = g.self.gossipName(), host, events{g.directory, g.self.Moves}
	// The new memberlist knows nobody, and would never report that one of these has gone.
	for id, e := range g.entries {
		g.entries[id] = entry{Member: e.Member, present: id == g.selfID}
	}
	g.mu.Unlock()

	list, err := memberlist.Create(&c)
	if err != nil {
		c.Logger.Printf("[ERR] listen for gossip at this node's new address: %v", err)
		return
	}
	g.list.Store(list)
	_ = list.UpdateNode(broadcastTimeout) // SetCluster may have found no list
}
