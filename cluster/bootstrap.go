package cluster

import (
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
	id, cluster := newID(name), newClusterID()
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
func (n *Node) writeFounders() error {
	founders, snapshot := n.store.Identity().Founders, n.store.Identity().Snapshot
	last, err := n.store.LastIndex()
	if err != nil || len(founders) == 0 || last > 0 || snapshot.Index > 0 {
		return err
	}
	n.store.RaiseTerm(1)
	return n.store.StoreLog(&raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(raft.Configuration{Servers: founders})})
}

// seekCluster joins the cluster that this node can see, or founds one if it is
// certain that there is none. Otherwise it says what it is waiting for.
func (n *Node) seekCluster() (waitingFor string) {
	for _, id := range n.sees() {
		if format := n.survey.peer(id).Format; format > fsm.NewestFormat {
			return fmt.Sprintf("the cluster's format %d is %v", format, fsm.ErrNewer)
		}
	}
	if n.clusterID() != "" {
		return "the leader has not admitted this node; the cluster may have no leader, or a live member of the same --name"
	}
	if n.config.BootstrapExpect == 0 && len(n.config.Join) == 0 {
		return "run `ticketd node add " + n.gossip.Addr() + "` against a cluster, or start this node with --join or --bootstrap-expect"
	}
	present, silentSeeds := n.gossip.Present(), *n.silentSeeds.Load()
	var clusters []string
	for _, m := range present {
		for _, cluster := range []string{m.Cluster, n.survey.peer(m.ID).Cluster} {
			if cluster != "" && !slices.Contains(clusters, cluster) {
				clusters = append(clusters, cluster)
			}
		}
	}
	switch {
	case len(clusters) > 1:
		return "--join leads to several clusters, " + strings.Join(clusters, " and ")
	case len(clusters) == 1:
		// It fails only if an invitation has come first. The format follows in the members' reports.
		_ = n.adopt(clusters[0], fsm.FirstFormat)
		return ""
	case len(silentSeeds) > 0:
		// A seed that is down may hold the cluster that this node was a part of.
		return "no answer from " + strings.Join(silentSeeds, ", ")
	case n.config.BootstrapExpect == 0:
		return "none of the nodes in --join is in a cluster"
	}
	if err := n.agree(present); err != nil {
		return err.Error()
	}
	if present[0].ID == n.id {
		n.found(present)
	}
	return ""
}

// agree checks that enough nodes, all without state, see exactly each other.
func (n *Node) agree(present []gossip.Member) error {
	expect := n.config.BootstrapExpect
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
		switch p := n.survey.peer(id); {
		case id == n.id:
		case !p.alive:
			return fmt.Errorf("%s gossips, but does not answer on its --raft-addr", nameOf(id))
		case len(p.SilentSeeds) > 0:
			return fmt.Errorf("%s has no answer from %s", nameOf(id), strings.Join(p.SilentSeeds, ", "))
		case p.Cluster != "" || !slices.Equal(p.Sees, ids):
			return errors.New("the nodes do not all see each other yet")
		case p.Expect != expect:
			return fmt.Errorf("%s has --bootstrap-expect %d, and this node %d", nameOf(id), p.Expect, expect)
		}
	}
	return nil
}

// found starts a new cluster. Only the node with the lowest ID does.
func (n *Node) found(present []gossip.Member) {
	var founders []raft.Server
	format := fsm.NewestFormat
	for _, m := range present[:n.config.BootstrapExpect] {
		founders = append(founders, founder(m.ID, m.RaftAddr))
	}
	for _, m := range present {
		format = min(format, n.maxFormat(m.ID))
	}
	// A latecomer with a lower ID would found a cluster too, but only after this
	// node had reported seeing it. No report is written while the lock is held.
	n.joining.Lock()
	first := n.clusterID() == "" && slices.Equal(present, n.gossip.Present())
	if first {
		n.store.Update(func(i *store.Identity) { i.Cluster, i.Founders = newClusterID(), founders })
		n.learnFormat(format)
	}
	n.joining.Unlock()
	if !first {
		return
	}
	if err := await(n.ctx, n.raft.BootstrapCluster(raft.Configuration{Servers: founders})); err != nil {
		if n.ctx.Err() == nil {
			n.config.Halt(fmt.Errorf("found the cluster: %w; start the node again", err))
		}
		return
	}
	n.announce("founded a cluster")

	// The others would find out by gossip and Raft would elect; this is only quicker.
	var all sync.WaitGroup
	for _, s := range founders[1:] {
		all.Go(func() {
			_, _ = n.call(n.ctx, transport.Address(s.Address), request{Op: opInvite, Format: format}, surveyTimeout)
		})
	}
	all.Wait()
	n.campaign()
}

// adopt makes a cluster this node's own, for good. The leader then admits it.
func (n *Node) adopt(cluster string, format fsm.Format) error {
	n.joining.Lock()
	defer n.joining.Unlock()
	switch own := n.clusterID(); {
	case n.removed.Load():
		return problem.New(problem.Conflict, "the node %s was removed; stop it, empty its data directory and start it again", nameOf(n.id))
	case own == "" && cluster != "":
		n.store.Update(func(i *store.Identity) { i.Cluster = cluster })
		n.announce("joining a cluster")
	case own != cluster:
		return problem.New(problem.Conflict, "the node %s is in another cluster, %s", nameOf(n.id), own)
	}
	n.learnFormat(format) // only now, or a crash could leave it to be taken into another cluster
	return nil
}

func (n *Node) announce(message string) {
	cluster := n.clusterID()
	n.config.Logger.Info(message, "cluster_id", cluster)
	n.running.Go(func() { n.gossip.SetCluster(cluster) })
}
