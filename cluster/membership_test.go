package cluster

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/members"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/testkit"
)

// n3 is away while n4 replaces n2. Then n1 dies, and n3 returns to a candidate
// that it has never heard of.
func TestAVoterElectsACandidateThatJoinedWhileItWasAway(t *testing.T) {
	r := startRig(t)
	r.kill(2)
	newcomer := r.add()
	r.ready()
	testkit.Eventually(r, func() error {
		_, err := r.nodes[0].Remove(t.Context(), "n2", false)
		return err
	})
	r.kill(1)
	r.grant(newcomer)
	r.kill(0)
	r.start(2)
	r.grantsWithin(newcomer, 20*time.Second)
}

func TestANodeGoesOnVotingUntilItsRemovalIsCommitted(t *testing.T) {
	r := startRig(t, func(c *Config) { c.ElectionTimeout = 2 * time.Second })
	leader, followers := r.roles()
	n, away, leaving := r.nodes[leader], followers[0], r.nodes[followers[1]]
	r.kill(away)
	r.until("the leader knows of the failure", func() bool { return n.LastOverview().FailuresToSpare == 0 })
	r.do(leader, &fsm.Expel{ID: leaving.id})
	n.raft.RemoveServer(raft.ServerID(leaving.id), 0, 0) // it cannot commit
	r.until("the leader has logged the removal", func() bool { return !n.raft.Members().Has(leaving.id) })
	n.peers.Refresh(t.Context())
	r.kill(leader)

	r.start(away)
	r.grantsWithin(away, 30*time.Second)
}

func TestAMemberIsNotReplacedByANamesakeThatRanBesideIt(t *testing.T) {
	r := startRig(t)
	original := r.nodes[1].id
	twin := r.add(func(c *Config) { c.Name = "n2" })
	r.until("the two have met", func() bool { return len(r.nodes[twin].store.Identity().Namesakes) == 1 })
	r.kill(twin) // it remembers that through a restart
	r.kill(1)
	r.start(twin)
	leader, _ := r.roles()
	n, newcomer := r.nodes[leader], r.nodes[twin].id
	r.until("the leader misses the member, and has heard from the namesake's new run", func() bool {
		return !n.peers.Peer(original).Answers && n.peers.Peer(newcomer).Boot == r.nodes[twin].store.Identity().Boots
	})
	if err := members.Admissible(n.peers.View(), newcomer); !says(err, "had it while this node ran") {
		t.Fatalf("asked whether the namesake may join: %v", err)
	}

	// An operator can still have it take the member's place.
	if _, err := n.Remove(t.Context(), original, false); err != nil {
		t.Fatal(err)
	}
	r.ready()
}
