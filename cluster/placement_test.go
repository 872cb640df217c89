package cluster

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/members"
	"github.com/ticketd/ticketd/internal/network"
	"github.com/ticketd/ticketd/internal/testkit"
)

func placed(p Placement) func(*Config) {
	return func(c *Config) { c.Placement, c.PromoteAfter = p, time.Second }
}

// untilVotes waits until the leader counts these live voters in each zone, and has five voters in all.
func (r *rig) untilVotes(want map[string]int) {
	r.Helper()
	r.until("the votes are spread", func() bool {
		leader, _ := r.roles()
		n := r.nodes[leader]
		return maps.Equal(members.VotesByZone(n.peers.View()), want) && len(n.raft.CommittedMembers().Voters()) == members.MaxVoters &&
			len(n.raft.Members().Voters()) == members.MaxVoters
	})
}

func TestSevenNodesOutliveAZoneAndThenAVoter(t *testing.T) {
	r := startRig(t, placed(Placement{Zone: "a"}))
	for _, zone := range []string{"b", "b"} {
		r.add(placed(Placement{Zone: zone}))
	}
	r.untilVotes(map[string]int{"a": 3, "b": 2})
	r.until("the overview says that the loss of a zone would stop the cluster", func() bool {
		survives := r.nodes[0].Overview(t.Context()).SurvivesZoneLoss
		return survives != nil && !*survives
	})
	for _, zone := range []string{"c", "c"} {
		r.add(placed(Placement{Zone: zone}))
	}
	r.untilVotes(map[string]int{"a": 2, "b": 2, "c": 1})
	r.ready()
	r.until("a follower's overview says that the votes are spread", func() bool {
		survives := r.nodes[3].Overview(t.Context()).SurvivesZoneLoss
		return survives != nil && *survives
	})

	last := r.grant(6)
	for i := range 3 {
		r.kill(i)
	}
	last = r.grantAbove(6, last)
	r.untilVotes(map[string]int{"b": 2, "c": 2})
	leader, followers := r.roles()
	r.kill(leader)
	last = r.grantAbove(followers[0], last)

	for _, i := range []int{0, 1, 2, leader} {
		r.start(i)
	}
	r.ready()
	r.until("the zone that came back has votes again", func() bool {
		o := r.nodes[0].Overview(t.Context())
		return len(o.Nodes) == 7 && o.Voters == members.MaxVoters && o.FailuresToSpare == 2 && *o.SurvivesZoneLoss
	})
	r.grantAbove(0, last)
}

func TestANonvoterServesAndNeverVotes(t *testing.T) {
	r := newRig(t)
	expect := func(c *Config) { c.BootstrapExpect = 3 }
	r.add(expect, placed(Placement{Nonvoter: true})) // it has the lowest ID, and so would found the cluster
	for range 3 {
		r.add(expect)
	}
	r.ready()
	if s := r.nodes[0].Status(); s.Role != RoleNonvoter || len(r.nodes[0].raft.Members().Voters()) != 3 {
		t.Fatalf("it is a %s among %v", s.Role, r.nodes[0].raft.Members())
	}

	r.stop(1)
	r.configs[1].Placement.Nonvoter = true
	r.start(1)
	r.until("a voter that comes back with the flag gives up its vote", func() bool { return r.nodes[1].Status().Role == RoleNonvoter })
	r.ready()
}

func TestOnlyANewcomerOfTheClustersNameIsAdmitted(t *testing.T) {
	r := startRig(t, placed(Placement{ClusterName: "live"}))
	for _, name := range []string{"staging", ""} {
		stray := r.nodes[r.add(placed(Placement{ClusterName: name}))]
		r.until("it says why it does not join", func() bool {
			stray.peers.Refresh(t.Context())
			return stray.peers.Peer(r.nodes[0].id).Member && says(stray.discovery.seekCluster(), `a cluster named "live"`)
		})
		r.until("an operator is told why", func() bool {
			_, err := r.nodes[0].Add(t.Context(), stray.GossipAddr())
			return err != nil && strings.Contains(err.Error(), `the leader's is "live"`)
		})
		if stray.clusterID() != "" {
			t.Fatalf("a node named for %q has bound itself to the cluster", name)
		}
	}
	r.kill(3)
	r.kill(4)

	// A member stays, whatever its name.
	r.stop(2)
	r.configs[2].Placement.ClusterName = "renamed"
	r.start(2)
	r.ready()
}

// renamed is a network on which the name "pod" stands for whatever address it is told.
type renamed struct {
	network.OS
	addr *atomic.Pointer[netip.Addr]
}

func (n renamed) LookUp(ctx context.Context, host string) ([]netip.Addr, error) {
	if host == "pod" {
		return []netip.Addr{*n.addr.Load()}, nil
	}
	return n.OS.LookUp(ctx, host)
}

func (n renamed) Dial(ctx context.Context, addr string) (net.Conn, error) {
	return n.OS.Dial(ctx, strings.Replace(addr, "pod", n.addr.Load().String(), 1))
}

func TestANodeSaysThatItCannotBeReachedAndFollowsItsName(t *testing.T) {
	names := renamed{addr: new(atomic.Pointer[netip.Addr])}
	names.addr.Store(new(netip.MustParseAddr(testkit.Host()))) // nothing listens there
	r := startRig(t, func(c *Config) { c.Network = names })
	n := r.nodes[r.add(func(c *Config) { c.Network, c.Advertise = names, "pod" })]
	complains := func() bool {
		return slices.ContainsFunc(n.LastOverview().Warnings, func(w string) bool {
			return strings.Contains(w, "n1, n2, n3 cannot reach n4 at its advertised address, pod:")
		})
	}
	r.until("it complains", complains)

	names.addr.Store(new(netip.MustParseAddr(r.host)))
	r.ready()
	r.until("the others gossip with its new address", func() bool {
		known, _ := r.nodes[0].gossip.Find(n.id)
		return strings.HasPrefix(known.GossipAddr, r.host+":") && r.nodes[0].peers.View().Sees(n.id) &&
			len(n.gossip.Present()) == 4 && !complains()
	})
}
