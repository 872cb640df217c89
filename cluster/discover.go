package cluster

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/consensus"
	"github.com/ticketd/ticketd/cluster/internal/elections"
	"github.com/ticketd/ticketd/cluster/internal/gossip"
	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/internal/logs"
	"github.com/ticketd/ticketd/cluster/internal/members"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/standing"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/disk"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/transport"
)

const (
	searchInterval = time.Second      // while a node is missing, or the cluster has never had a second voter
	rejoinInterval = 15 * time.Second // otherwise; it heals gossip after a partition
	// quietSearch is how long a search may take before the log says why.
	quietSearch = 3 * time.Second
)

// discovery finds the other nodes, and a cluster to join or found.
type discovery struct {
	ctx       context.Context
	running   *sync.WaitGroup
	id        string
	config    *Config
	logs      *logs.Logs
	standing  *standing.Keeper
	store     *store.Store
	raft      *consensus.Raft
	control   *control
	gossip    *gossip.Gossip
	peers     *peers.Poller
	elections *elections.Elections

	checkArchive func() error // returns why no cluster may be founded on it

	silentSeeds atomic.Pointer[[]string] // the addresses of --join that have not answered
	joining     disk.Mutex               // held while this node takes a cluster ID
}

// discover contacts the seeds and the known peers, for ever, and finds this node a cluster if it has none.
func (d *discovery) discover() {
	started := time.Now()
	var joined time.Time
	for {
		v := d.peers.View()
		missing := v.Members.Without(d.id).Where(func(m peers.Member) bool { return !v.Alive(m) || !v.Sees(m.ID) })
		searching := len(missing) > 0 || len(v.Members) == 0 || d.isLoner()
		interval, isNew := searchInterval, !v.Members.Has(d.id)
		if isNew { // it is eager: its peers may be starting too
			interval = min(50*time.Millisecond+time.Since(started)/10, searchInterval)
		}
		if since := time.Since(joined); since >= rejoinInterval || since >= interval && searching {
			d.checkRivals(d.joinAll(v, missing))
			joined = time.Now()
		}
		if isNew {
			d.peers.Refresh(d.ctx)
			err := d.seekCluster()
			if err != nil && time.Since(started) > quietSearch {
				d.logs.Warn("in no cluster yet: " + err.Error())
			}
		}
		select {
		case <-time.After(interval):
		case <-d.gossip.Changed():
		case <-d.ctx.Done():
			return
		}
	}
}

// joinAll contacts the seeds and the missing members, and returns what the seeds have answered.
func (d *discovery) joinAll(v peers.View, missing peers.Members) []gossip.Seed {
	addrs := slices.Clone(d.config.Join)
	for _, m := range missing {
		if addr := v.Peers[m.ID].Gossip.GossipAddr; addr != "" && !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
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
	d.silentSeeds.Store(&silent)
	return seeds
}

// isLoner reports whether this node is the only voter that its cluster has ever had. A drill need not fear a rival.
func (d *discovery) isLoner() bool {
	voters, identity := d.raft.Members().Voters(), d.store.Identity()
	return !identity.Grown && len(voters) == 1 && voters.Has(d.id) && !ident.IsDrill(identity.Cluster)
}

// checkRivals keeps a loner out of service while its seeds answer for another cluster.
func (d *discovery) checkRivals(seeds []gossip.Seed) {
	identity := d.store.Identity()
	if !d.isLoner() {
		d.standing.NoteRivalry("")
		return
	}
	loner := members.Loner{Untried: identity.Untried, Predecessors: identity.Predecessors, Forerunners: identity.Forerunners}
	reason, forerunners := loner.Rivals(seeds)
	d.standing.NoteRivalry(reason)
	if reason != "" {
		d.logs.Warn(reason)
	}
	d.store.Update(func(i *store.Identity) { i.Forerunners = forerunners })
}

// markTried comes before a node first serves as leader.
func (d *discovery) markTried() {
	if d.store.Identity().Untried {
		d.store.Update(func(i *store.Identity) { i.Untried = false })
		d.gossip.SetTried()
	}
}

// seekCluster joins or founds a cluster, or returns what this node is waiting for.
func (d *discovery) seekCluster() error {
	v := d.peers.View()
	entry, err := members.Enter(v, len(d.config.Join) > 0)
	if err != nil {
		return err
	}
	if entry.Join != "" {
		return d.adopt(entry.Join, fsm.FirstFormat) // the format follows in the members' reports
	}
	if err := d.checkArchive(); err != nil {
		return err
	}
	if entry.Founders[0].ID == d.id {
		d.found(entry, v.Present)
	}
	return nil
}

// found starts a new cluster, unless the nodes that are present have changed.
func (d *discovery) found(entry members.Entry, present []gossip.Member) {
	var founders []raft.Server
	for _, m := range entry.Founders {
		founders = append(founders, ident.Founder(m.ID, m.RaftAddr))
	}
	// A latecomer with a lower ID would found a cluster too, but only after this
	// node had reported seeing it. No report is written while the lock is held.
	d.joining.Lock()
	first := d.store.Identity().Cluster == "" && slices.Equal(present, d.gossip.Present())
	if first {
		d.store.Update(func(i *store.Identity) { i.Cluster, i.Founders = ident.NewClusterID(d.config.Random), founders })
		d.raft.LearnFormat(entry.Format)
	}
	d.joining.Unlock()
	if !first {
		return
	}
	err := wait.Future(d.ctx, d.raft.BootstrapCluster(raft.Configuration{Servers: founders}))
	if d.ctx.Err() != nil {
		return
	} else if err != nil {
		d.standing.Become(standing.Halted(fmt.Errorf("found the cluster: %w; start the node again", err)))
		return
	}
	d.announce("founded a cluster")

	// The others would find out by gossip and Raft would elect; this is only quicker.
	invitation := request{Op: opInvite, Format: entry.Format}
	var all sync.WaitGroup
	for _, s := range founders[1:] {
		all.Go(func() { _, _ = d.control.call(d.ctx, transport.Address(s.Address), invitation, peers.PollTimeout) })
	}
	all.Wait()
	d.elections.Campaign()
}

// adopt makes a cluster this node's own, for good. The leader then admits it.
func (d *discovery) adopt(cluster string, format fsm.Format) error {
	d.joining.Lock()
	defer d.joining.Unlock()
	switch own, now := d.store.Identity().Cluster, d.standing.Now(); {
	case !now.Votes():
		return problem.New(problem.Conflict, "the node %s cannot join: %v", ident.NameOf(d.id), now.Refusal)
	case own == "" && cluster != "":
		d.store.Update(func(i *store.Identity) { i.Cluster = cluster })
		d.announce("joining a cluster")
	case own != cluster:
		return problem.New(problem.Conflict, "the node %s is in another cluster, %s", ident.NameOf(d.id), own)
	}
	d.raft.LearnFormat(format) // only now, or a crash could leave it to be taken into another cluster
	return nil
}

func (d *discovery) announce(message string) {
	cluster := d.store.Identity().Cluster
	d.config.Logger.Info(message, "cluster_id", cluster)
	d.running.Go(func() { d.gossip.SetCluster(cluster) })
}
