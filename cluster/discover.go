package cluster

import (
	"slices"
	"sync"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/gossip"
)

const (
	searchInterval = time.Second      // while a node is missing
	rejoinInterval = 15 * time.Second // otherwise; it heals gossip after a partition
	// quietSearch is how long a search may take before the log says why.
	quietSearch = 3 * time.Second
)

// discovery finds the other nodes (this file), and a cluster to join or found (founding.go).
type discovery struct {
	*replica
	health    *health
	elections *elections
	archiver  *archiver
}

// discover contacts the seeds and the known peers, for ever, and finds this
// node a cluster if it has none.
func (d *discovery) discover() {
	started := time.Now()
	var joined time.Time
	for {
		// A new node is eager: its peers may be starting too.
		interval, isNew := searchInterval, !d.members().has(d.id)
		if isNew {
			interval = min(50*time.Millisecond+time.Since(started)/10, searchInterval)
		}
		if since := time.Since(joined); since >= rejoinInterval || since >= interval && (d.missingPeers() || d.isLoner()) {
			d.joinAll()
			joined = time.Now()
		}
		if isNew {
			d.health.refresh(d.ctx)
			if waitingFor := d.seekCluster(); waitingFor != "" && time.Since(started) > quietSearch {
				d.logs.warn("in no cluster yet: " + waitingFor)
			}
		}
		select {
		case <-time.After(interval):
		case <-d.gossipChanged:
		case <-d.ctx.Done():
			return
		}
	}
}

func (d *discovery) missingPeers() bool {
	members := d.members()
	return len(members) == 0 || slices.ContainsFunc(members, d.isMissing)
}

func (d *discovery) isMissing(m member) bool {
	return !d.health.alive(m) || !slices.Contains(d.sees(), m.id)
}

// joinAll contacts the seeds and the missing members, and notes which seeds did not answer.
func (d *discovery) joinAll() {
	addrs := slices.Clone(d.config.Join)
	for _, m := range d.members().without(d.id) {
		if known, ok := d.gossip.Find(m.id); ok && d.isMissing(m) && !slices.Contains(addrs, known.GossipAddr) {
			addrs = append(addrs, known.GossipAddr)
		}
	}
	seeds := make([]gossip.Seed, len(addrs))
	var all sync.WaitGroup
	for i, addr := range addrs {
		all.Go(func() { seeds[i] = d.gossip.Join(d.ctx, addr) })
	}
	all.Wait()
	seeds = seeds[:len(d.config.Join)]
	var silent []string
	for _, seed := range seeds {
		silent = append(silent, seed.Silent...)
	}
	d.health.silentSeeds.Store(&silent)
	d.checkRivals(seeds)
}
