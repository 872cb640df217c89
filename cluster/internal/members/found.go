package members

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/cluster/internal/gossip"
	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/fsm"
)

// LacksArchive is said of a node that must not found a cluster.
const LacksArchive = "listens beyond loopback, and founds a cluster only with an archive, from which a restore can go on " +
	"without a guess; give every node --archive, or --no-archive to do without"

// An Entry is how a node that is no member gets into a cluster. One of Join and Founders is set.
type Entry struct {
	Join string // the ID of a cluster that exists
	// Founders may found a new cluster, at Format. Only the first of them does.
	Founders []gossip.Member
	Format   fsm.Format
}

// Enter has a node join the cluster that it can see, or found one if it is certain that there is none.
// Its error says what the node is waiting for.
func Enter(v peers.View, hasSeeds bool) (Entry, error) {
	own := v.Own()
	var clusters []string
	for _, m := range v.Present {
		p := v.Peers[m.ID]
		if p.Format > fsm.NewestFormat {
			return Entry{}, fmt.Errorf("the cluster's format %d is %w", p.Format, fsm.ErrNewer)
		}
		for _, cluster := range []string{m.Cluster, p.Cluster} {
			if cluster != "" && !slices.Contains(clusters, cluster) {
				clusters = append(clusters, cluster)
			}
		}
	}
	switch {
	case own.Cluster != "":
		return Entry{}, errors.New("the leader has not admitted this node; " +
			"the cluster may have no leader, or a live member of the same --name")
	case own.Expect == 0 && !hasSeeds:
		return Entry{}, fmt.Errorf("run `ticketd node add %s` against a cluster, or start this node with --join or --bootstrap-expect",
			own.Gossip.GossipAddr)
	case len(clusters) > 1:
		return Entry{}, errors.New("--join leads to several clusters, " + strings.Join(clusters, " and "))
	case len(clusters) == 1:
		return Entry{Join: clusters[0]}, checkClusterName(v)
	case len(own.SilentSeeds) > 0:
		// A seed that is down may hold the cluster that this node was a part of.
		return Entry{}, errors.New("no answer from " + strings.Join(own.SilentSeeds, ", "))
	case own.Expect == 0 || own.Nonvoter:
		return Entry{}, errors.New("none of the nodes in --join is in a cluster")
	}
	return found(v)
}

// checkClusterName keeps a node from binding itself to a cluster that would not admit it.
func checkClusterName(v peers.View) error {
	own, other := v.Own().ClusterName, ""
	for _, m := range v.Present {
		p := v.Peers[m.ID]
		if p.Member && p.ClusterName == own {
			return nil
		} else if p.Member {
			other = p.ClusterName
		}
	}
	if other == own {
		return nil
	}
	return fmt.Errorf("this node's --cluster-name is %q, but no member that has answered has that name; --join leads to a cluster named %q",
		own, other)
}

// PossibleFounders returns the IDs of the nodes that may vote. If another restarts without --nonvoter, it is a latecomer like any other.
func PossibleFounders(present []gossip.Member) (ids []string) {
	for _, m := range present {
		if !m.Nonvoter {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// found is Enter for a node whose seeds have all answered, and lead to no cluster.
func found(v peers.View) (Entry, error) {
	// A nonvoter founds nothing, but it may be the only one that knows where the cluster was.
	for _, m := range v.Present {
		switch p := v.Peers[m.ID]; {
		case !p.Answers:
			return Entry{}, fmt.Errorf("%s gossips, but does not answer on its --raft-addr", ident.NameOf(m.ID))
		case len(p.SilentSeeds) > 0:
			return Entry{}, fmt.Errorf("%s has no answer from %s", ident.NameOf(m.ID), strings.Join(p.SilentSeeds, ", "))
		}
	}
	ids := PossibleFounders(v.Present)
	if err := checkFounders(v, ids); err != nil {
		return Entry{}, err
	}
	entry := Entry{Format: fsm.NewestFormat}
	for _, m := range v.Present {
		if !m.Nonvoter {
			entry.Founders = append(entry.Founders, m)
			entry.Format = min(entry.Format, v.Peers[m.ID].MaxFormat)
		}
	}
	entry.Founders = entry.Founders[:v.Own().Expect]
	return entry, nil
}

// checkFounders checks that enough nodes, all without state, see exactly each other.
func checkFounders(v peers.View, ids []string) error {
	own := v.Own()
	for _, id := range ids {
		if v.Peers[id].LacksArchive {
			return errors.New(ident.NameOf(id) + " " + LacksArchive)
		}
	}
	if len(ids) < own.Expect {
		return fmt.Errorf("%d of the %d nodes of --bootstrap-expect are here", len(ids), own.Expect)
	}
	names := map[string]bool{}
	for _, id := range ids {
		name := ident.NameOf(id)
		if names[name] {
			return fmt.Errorf("two nodes are named %s; empty the data directory of one and give it another --name", name)
		}
		names[name] = true
	}
	for _, id := range ids {
		switch p, name := v.Peers[id], ident.NameOf(id); {
		case !slices.Equal(p.Sees, ids):
			return errors.New("the nodes do not all see each other yet")
		case p.Expect != own.Expect:
			return fmt.Errorf("%s has --bootstrap-expect %d, and this node %d", name, p.Expect, own.Expect)
		case p.ClusterName != own.ClusterName:
			return fmt.Errorf("%s has --cluster-name %q, and this node %q", name, p.ClusterName, own.ClusterName)
		}
	}
	return nil
}
