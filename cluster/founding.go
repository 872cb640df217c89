package cluster

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/gossip"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/transport"
)

// Init makes a new data directory the only member of a new cluster.
func Init(dataDir, name string) (nodeID, clusterID string, err error) {
	if err := checkName(name); err != nil {
		return "", "", err
	}
	id, cluster := newID(rand.Reader, name), newClusterID(rand.Reader)
	s, err := store.Open(store.Config{
		Dir: dataDir,
		New: func() store.Identity {
			// Gossip will tell the others its address.
			return store.Identity{ID: id, Cluster: cluster, Format: fsm.NewestFormat, Founders: []raft.Server{founder(id, "")}}
		},
	})
	if err != nil {
		return "", "", err
	}
	defer s.Close()
	if existing := s.Identity().ID; existing != id {
		return "", "", fmt.Errorf("%s already belongs to the node %s; give an empty directory", dataDir, existing)
	}
	return id, cluster, nil
}

func founder(id, hostPort string) raft.Server {
	return raft.Server{Suffrage: raft.Voter, ID: raft.ServerID(id), Address: raft.ServerAddress(transport.NewAddress(id, hostPort))}
}

// writeFounders starts the log of a cluster that was founded here, unless that has been done.
func (r *replica) writeFounders() error {
	founders, snapshot := r.store.Identity().Founders, r.store.Identity().Snapshot
	last, err := r.store.LastIndex()
	if err != nil || len(founders) == 0 || last > 0 || snapshot.Index > 0 {
		return err
	}
	r.store.RaiseTerm(1)
	return r.store.StoreLog(&raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(raft.Configuration{Servers: founders})})
}

// seekCluster joins the cluster that this node can see, or founds one if it is
// certain that there is none. Otherwise it says what it is waiting for.
func (d *discovery) seekCluster() (waitingFor string) {
	for _, id := range d.sees() {
		if format := d.health.peer(id).Format; format > fsm.NewestFormat {
			return fmt.Sprintf("the cluster's format %d is %v", format, fsm.ErrNewer)
		}
	}
	if d.clusterID() != "" {
		return "the leader has not admitted this node; the cluster may have no leader, or a live member of the same --name"
	}
	if d.config.BootstrapExpect == 0 && len(d.config.Join) == 0 {
		return "run `ticketd node add " + d.gossip.Addr() + "` against a cluster, or start this node with --join or --bootstrap-expect"
	}
	present, silentSeeds := d.gossip.Present(), *d.health.silentSeeds.Load()
	var clusters []string
	for _, m := range present {
		for _, cluster := range []string{m.Cluster, d.health.peer(m.ID).Cluster} {
			if cluster != "" && !slices.Contains(clusters, cluster) {
				clusters = append(clusters, cluster)
			}
		}
	}
	switch {
	case len(clusters) > 1:
		return "--join leads to several clusters, " + strings.Join(clusters, " and ")
	case len(clusters) == 1:
		if err := d.checkClusterName(present); err != nil {
			return err.Error()
		}
		// It fails only if an invitation has come first. The format follows in the members' reports.
		_ = d.adopt(clusters[0], fsm.FirstFormat)
		return ""
	case len(silentSeeds) > 0:
		// A seed that is down may hold the cluster that this node was a part of.
		return "no answer from " + strings.Join(silentSeeds, ", ")
	case d.config.BootstrapExpect == 0 || d.config.Placement.Nonvoter:
		return "none of the nodes in --join is in a cluster"
	}
	return d.tryFounding(present)
}

// tryFounding is seekCluster for a node whose seeds have all answered, and lead to no cluster.
func (d *discovery) tryFounding(present []gossip.Member) (waitingFor string) {
	if err := d.checkSeedsOfPeers(present); err != nil {
		return err.Error()
	}
	present = slices.DeleteFunc(present, isNonvoter)
	if err := d.checkFounders(present); err != nil {
		return err.Error()
	}
	if err := d.archiver.checkEmpty(); err != nil {
		return err.Error()
	}
	if present[0].ID == d.id {
		d.found(present)
	}
	return ""
}

// checkClusterName keeps this node from binding itself to a cluster that would not admit it.
func (d *discovery) checkClusterName(present []gossip.Member) error {
	own, other := d.config.Placement.ClusterName, ""
	for _, m := range present {
		if p := d.health.peer(m.ID); p.Member {
			if other = p.ClusterName; other == own {
				break
			}
		}
	}
	if other != own {
		return fmt.Errorf("this node's --cluster-name is %q, but no member that has answered has that name; --join leads to a cluster named %q", own, other)
	}
	return nil
}

func isNonvoter(m gossip.Member) bool { return m.Nonvoter }

// possibleFounders leaves out the nodes that will never vote. If one of them restarts
// without --nonvoter, it is a latecomer like any other.
func (r *replica) possibleFounders() []gossip.Member {
	return slices.DeleteFunc(r.gossip.Present(), isNonvoter)
}

// checkSeedsOfPeers checks that every other node has heard from all its seeds. A nonvoter
// founds nothing, but it may be the only one that knows where the cluster was.
func (d *discovery) checkSeedsOfPeers(present []gossip.Member) error {
	for _, m := range present {
		switch p := d.health.peer(m.ID); {
		case m.ID == d.id:
		case !p.alive:
			return fmt.Errorf("%s gossips, but does not answer on its --raft-addr", nameOf(m.ID))
		case len(p.SilentSeeds) > 0:
			return fmt.Errorf("%s has no answer from %s", nameOf(m.ID), strings.Join(p.SilentSeeds, ", "))
		}
	}
	return nil
}

// checkFounders checks that enough nodes, all without state, see exactly each other.
func (d *discovery) checkFounders(present []gossip.Member) error {
	expect := d.config.BootstrapExpect
	if len(present) < expect {
		return fmt.Errorf("%d of the %d nodes of --bootstrap-expect are here", len(present), expect)
	}
	ids, names := make([]string, len(present)), map[string]bool{}
	for i, m := range present {
		if ids[i] = m.ID; names[nameOf(m.ID)] {
			return fmt.Errorf("two nodes are named %s; empty the data directory of one and give it another --name", nameOf(m.ID))
		}
		names[nameOf(m.ID)] = true
	}
	for _, id := range ids {
		switch p := d.health.peer(id); {
		case id == d.id:
		case !p.alive || p.Cluster != "" || !slices.Equal(p.Sees, ids):
			return errors.New("the nodes do not all see each other yet")
		case p.Expect != expect:
			return fmt.Errorf("%s has --bootstrap-expect %d, and this node %d", nameOf(id), p.Expect, expect)
		case p.ClusterName != d.config.Placement.ClusterName:
			return fmt.Errorf("%s has --cluster-name %q, and this node %q", nameOf(id), p.ClusterName, d.config.Placement.ClusterName)
		}
	}
	return nil
}

// found starts a new cluster. Only the node with the lowest ID does.
func (d *discovery) found(present []gossip.Member) {
	var founders []raft.Server
	format := fsm.NewestFormat
	for _, m := range present[:d.config.BootstrapExpect] {
		founders = append(founders, founder(m.ID, m.RaftAddr))
	}
	for _, m := range present {
		format = min(format, d.health.maxFormat(m.ID))
	}
	// A latecomer with a lower ID would found a cluster too, but only after this
	// node had reported seeing it. No report is written while the lock is held.
	d.health.joining.Lock()
	first := d.clusterID() == "" && slices.Equal(present, d.possibleFounders())
	if first {
		d.store.Update(func(i *store.Identity) { i.Cluster, i.Founders = newClusterID(d.config.Random), founders })
		d.learnFormat(format)
	}
	d.health.joining.Unlock()
	if !first {
		return
	}
	if err := await(d.ctx, d.raft.BootstrapCluster(raft.Configuration{Servers: founders})); err != nil {
		if d.ctx.Err() == nil {
			d.config.Halt(fmt.Errorf("found the cluster: %w; start the node again", err))
		}
		return
	}
	d.announce("founded a cluster")

	// The others would find out by gossip and Raft would elect; this is only quicker.
	var all sync.WaitGroup
	for _, s := range founders[1:] {
		all.Go(func() {
			_, _ = d.call(d.ctx, transport.Address(s.Address), request{Op: opInvite, Format: format}, pollTimeout)
		})
	}
	all.Wait()
	d.elections.campaign()
}

// adopt makes a cluster this node's own, for good. The leader then admits it.
func (d *discovery) adopt(cluster string, format fsm.Format) error {
	d.health.joining.Lock()
	defer d.health.joining.Unlock()
	switch own := d.clusterID(); {
	case d.fault.Load() != nil:
		return problem.New(problem.Conflict, "the node %s cannot join: %v", nameOf(d.id), d.Serving())
	case d.removed.Load():
		return problem.New(problem.Conflict, "the node %s was removed; stop it, empty its data directory and start it again", nameOf(d.id))
	case own == "" && cluster != "":
		d.store.Update(func(i *store.Identity) { i.Cluster = cluster })
		d.announce("joining a cluster")
	case own != cluster:
		return problem.New(problem.Conflict, "the node %s is in another cluster, %s", nameOf(d.id), own)
	}
	d.learnFormat(format) // only now, or a crash could leave it to be taken into another cluster
	return nil
}

func (d *discovery) announce(message string) {
	cluster := d.clusterID()
	d.config.Logger.Info(message, "cluster_id", cluster)
	d.running.Go(func() { d.gossip.SetCluster(cluster) })
}
