package cluster

import (
	"slices"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

func expect(count int) func(*Config) { return func(c *Config) { c.BootstrapExpect = count } }

// waitsFor checks why a node has no cluster.
func (r *rig) waitsFor(i int, reason string) {
	r.Helper()
	n := r.nodes[i]
	r.until("it waits for: "+reason, func() bool { return says(n.discovery.seekCluster(), reason) })
	if status := n.Status(); status.Role != RoleWaiting {
		r.Errorf("its status is %+v", status)
	}
}

func TestNoClusterIsFoundedWhileASeedIsSilent(t *testing.T) {
	r := newRig(t)
	seed := r.add()
	r.kill(seed)
	for range 3 {
		r.add(expect(3))
	}
	for i := 1; i <= 3; i++ {
		r.until("the three see each other", func() bool { return len(r.nodes[i].gossip.Present()) == 3 })
		r.waitsFor(i, "no answer from "+r.configs[seed].GossipAddr)
	}
}

func TestNodesThatExpectDifferentSizesFoundNothing(t *testing.T) {
	r := newRig(t)
	r.add(expect(3))
	r.add(expect(3))
	r.add(expect(5))
	r.waitsFor(0, "n3 has --bootstrap-expect 5")
}

func TestAWipedSeedRejoinsWithItsFirstFlags(t *testing.T) {
	r := startRig(t)
	last := r.grant(0)
	cluster := r.nodes[0].clusterID()
	r.wipe(0) // it has no --join, so the others must find it
	r.start(0)
	r.ready()
	r.grantAbove(0, last)
	if got := r.nodes[0].clusterID(); got != cluster {
		t.Errorf("it is in the cluster %s, not %s", got, cluster)
	}
}

func TestOneNodeGrowsToFiveVotersAndNoMore(t *testing.T) {
	r := newRig(t)
	r.add(func(c *Config) {
		if _, _, err := Init(c.DataDir, c.Name); err != nil {
			t.Fatal(err)
		}
		if _, _, err := Init(c.DataDir, c.Name); err == nil {
			t.Error("a directory was initialised twice")
		}
	})
	r.do(0, &fsm.PutSequence{Name: "s", Start: 1, Step: 1, Max: -1})
	last := r.grant(0)
	for range 5 {
		r.add()
	}
	r.ready()
	for i := range 6 {
		last = r.grantAbove(i, last)
	}
	if all := r.nodes[0].raft.Members(); len(all) != 6 || len(all.Voters()) != 5 {
		t.Errorf("the members are %v", all)
	}
}

func TestANewcomerWithALiveMembersNameStaysOut(t *testing.T) {
	r := startRig(t)
	twin := r.add(func(c *Config) { c.Name = "n2" })
	r.until("it is refused", func() bool {
		_, err := r.nodes[0].Add(t.Context(), r.configs[twin].GossipAddr)
		return problem.Is(err, problem.Conflict) && strings.Contains(err.Error(), "a live member has its name")
	})
	r.waitsFor(twin, "has not admitted")
}

func TestTwoClustersDoNotMingle(t *testing.T) {
	r := startRig(t)
	foreign := r.add(func(c *Config) {
		if _, _, err := Init(c.DataDir, c.Name); err != nil {
			t.Fatal(err)
		}
	})
	// It may first hear of the others from before they had a cluster.
	r.until("it is refused, and neither side sees the other", func() bool {
		_, err := r.nodes[0].Add(t.Context(), r.configs[foreign].GossipAddr)
		return problem.Is(err, problem.Conflict) && len(r.nodes[0].gossip.Present()) == 3 && len(r.nodes[foreign].gossip.Present()) == 1
	})
}

func TestBeyondLoopbackOnlyAnArchiveOrNoArchiveFoundsACluster(t *testing.T) {
	r := newRig(t)
	exposed := func(c *Config) { c.Archive.Required = true }
	declined := func(c *Config) { c.Archive.Declined = true }
	r.add(expect(3), exposed, declined)
	r.add(expect(3), exposed, declined)
	last := r.add(expect(3), exposed)
	r.waitsFor(0, "n3 listens beyond loopback")
	r.kill(last)
	declined(&r.configs[last])
	r.start(last)
	r.ready()
	warns := func() bool { return slices.Contains(r.nodes[last].Overview(t.Context()).Warnings, noArchiveWarning) }
	r.until("it does not warn", func() bool { return !warns() })

	// A cluster that exists goes on without either flag.
	r.killAll()
	for i := range r.nodes {
		r.configs[i].Archive.Declined = false
		r.start(i)
	}
	r.ready()
	if !warns() {
		t.Error("its status does not warn")
	}

	alone := r.configs[0]
	alone.DataDir = t.TempDir()
	r.initialised(&alone)
	if _, err := Open(alone); !says(err, "--no-archive") {
		t.Errorf("a node from `init` starts with %v", err)
	}
}
