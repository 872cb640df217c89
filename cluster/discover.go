package cluster

import (
	"slices"
	"sync"
	"time"
)

const (
	searchInterval = time.Second      // while a node is missing
	rejoinInterval = 15 * time.Second // otherwise; it heals gossip after a partition
	// quietSearch is how long a search may take before the log says why.
	quietSearch = 3 * time.Second
)

// discover contacts the seeds and the known peers, for ever, and finds this
// node a cluster if it has none.
func (n *Node) discover() {
	started := time.Now()
	var joined time.Time
	for {
		// A node that has just started is eager: its peers may be starting too.
		interval := min(50*time.Millisecond+time.Since(started)/10, searchInterval)
		if since := time.Since(joined); since >= rejoinInterval || since >= interval && n.missingPeers() {
			n.joinAll()
			joined = time.Now()
		}
		n.refresh(n.ctx)
		if !n.members().has(n.id) {
			if waitingFor := n.seekCluster(); waitingFor != "" && time.Since(started) > quietSearch {
				n.logs.warn("in no cluster yet: " + waitingFor)
			}
		}
		select {
		case <-time.After(interval):
		case <-n.gossipChanged:
		case <-n.ctx.Done():
			return
		}
	}
}

func (n *Node) missingPeers() bool {
	members, present := n.members(), n.sees()
	return len(members) == 0 || slices.ContainsFunc(members, func(m member) bool { return !n.alive(m) || !slices.Contains(present, m.id) })
}

// sees returns the IDs of the nodes that gossip takes to be running, in order.
func (n *Node) sees() []string {
	var ids []string
	for _, m := range n.gossip.Present() {
		ids = append(ids, m.ID)
	}
	return ids
}

// joinAll contacts the seeds and the members, and notes which seeds did not answer.
func (n *Node) joinAll() {
	addrs := slices.Clone(n.config.Join)
	for _, m := range n.members().without(n.id) {
		if known, ok := n.gossip.Find(m.id); ok && !slices.Contains(addrs, known.GossipAddr) {
			addrs = append(addrs, known.GossipAddr)
		}
	}
	silent := make([][]string, len(addrs))
	var all sync.WaitGroup
	for i, addr := range addrs {
		all.Go(func() { _, silent[i] = n.gossip.Join(n.ctx, addr) })
	}
	all.Wait()
	n.silentSeeds.Store(new(slices.Concat(silent[:len(n.config.Join)]...)))
}
