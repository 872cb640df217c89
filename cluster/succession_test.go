package cluster

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/standing"
	"github.com/ticketd/ticketd/fsm"
)

// restoreInPlaceOfThird wipes the third node, and restores a backup at its address.
func (r *rig) restoreInPlaceOfThird(saved source) {
	r.wipe(2)
	r.foundOnProbation(saved, &r.configs[2], 1_000_000)
}

func TestARestoredNodeYieldsToALiveMajority(t *testing.T) {
	r := startRig(t)
	saved := r.backup(0)
	last := r.grant(0)
	r.restoreInPlaceOfThird(saved)

	r.startSucceeded(2, saved.ClusterID) // if another node halts, the test panics
	last = r.grantAbove(0, last)
	r.grantAbove(1, last)
	if _, err := Open(r.configs[2]); err == nil || !strings.Contains(err.Error(), "still runs with a majority") {
		t.Errorf("it started again: %v", err)
	}

	// Its directory is whole. Recovered while the majority runs, it yields again.
	again := r.readDataDir(2)
	if again.YieldedTo != saved.ClusterID {
		t.Errorf("it is said to have yielded to %q", again.YieldedTo)
	}
	r.foundOnProbation(again, &r.configs[2], 0)
	r.startSucceeded(2, saved.ClusterID)
}

func TestAProbationThatIsCutShortStartsAgain(t *testing.T) {
	r := startRig(t)
	saved := r.backup(0)
	r.killAll()
	r.restoreInPlaceOfThird(saved)
	for range 2 { // together longer than a probation
		r.start(2)
		r.refuses(2, standing.ProbationTime*2/3)
		if !slices.Contains(r.nodes[2].LastOverview().Warnings, standing.ProbationWarning) {
			t.Error("its status does not say why")
		}
		r.kill(2)
	}

	r.start(0)
	r.start(1)
	r.grant(0)
	r.startSucceeded(2, saved.ClusterID)
}

func TestANodeThatJoinsDuringAProbationStopsNoOther(t *testing.T) {
	r := startRig(t)
	saved := r.backup(0)
	restored := r.add(func(c *Config) { c.Join = nil; r.foundOnProbation(saved, c, 0) })
	newcomer := r.add(func(c *Config) { c.Join = []string{r.configs[restored].GossipAddr} })
	r.until("it has joined", func() bool { return r.nodes[newcomer].clusterID() != "" })
	r.nodes[newcomer].peers.Refresh(r.Context())
	if told := r.nodes[newcomer].store.Identity().Predecessors; len(told) > 0 && r.nodes[restored].store.Identity().Probation {
		t.Errorf("it would stop %v", told)
	}
	r.until("it is told afterwards", func() bool { return len(r.nodes[newcomer].store.Identity().Predecessors) > 0 })
}

func TestAnOldMinorityIsStoppedOnceTheProbationIsOver(t *testing.T) {
	r := startRig(t)
	saved := r.backup(0)
	r.killAll()
	r.restoreInPlaceOfThird(saved)
	started := time.Now()
	r.start(2)

	r.startSucceeded(0, r.nodes[2].clusterID())
	if waited := time.Since(started); waited < standing.ProbationTime {
		t.Errorf("it was stopped after %v", waited)
	}
	r.grant(2)
	r.kill(2)
	if r.start(2); r.nodes[2].store.Identity().Probation {
		t.Error("a restart brought the probation back")
	}
}

func TestAReplacedNodeCanBeRecoveredAndThenStopsItsSuccessor(t *testing.T) {
	r := startRig(t)
	saved := r.backup(0)
	last := r.grant(0)
	r.do(0, &fsm.Grant{Name: "s", Key: "so that the grant before is not in doubt"})
	r.ready()
	r.killAll()
	r.wipe(2)
	r.found(saved, &r.configs[2], 0)
	r.start(2)
	mistake := r.nodes[2].clusterID()
	r.startSucceeded(0, mistake)
	r.kill(2)

	old := r.readDataDir(0)
	r.found(old, &r.configs[0], 0)
	r.start(0)
	r.grantAbove(0, last)
	if !slices.Contains(r.nodes[0].store.Identity().Predecessors, mistake) {
		t.Error("it would let the cluster that replaced it run on")
	}
}

func TestADrillAtAMembersAddressStopsNoOtherAndSaysWhatItIs(t *testing.T) {
	r := startRig(t)
	saved := r.backup(0)
	saved.drill = true
	r.restoreInPlaceOfThird(saved)
	r.start(2)
	r.grant(2)
	joiner := r.add(func(c *Config) { c.Join = []string{r.configs[2].GossipAddr} })
	r.ready()

	for i, n := range r.nodes {
		n.peers.Refresh(r.Context()) // a real node that is told to stop panics
		want := i == 2 || i == joiner
		if n.Status().Drill != want || slices.Contains(n.LastOverview().Warnings, drillWarning) != want || r.backup(i).Drill != want {
			t.Errorf("n%d: %+v, %v", i+1, n.Status(), n.LastOverview().Warnings)
		}
	}
	if block := r.grant(0); block.First > 1_000_000 {
		t.Errorf("the real cluster granted the drill's %+v", block)
	}

	// Nor does the drill's backup stop the real cluster, if it is restored in earnest.
	saved = r.backup(2)
	r.kill(joiner)
	r.wipe(2)
	r.found(saved, &r.configs[2], 0)
	r.configs[2].Join = nil
	r.start(2)
	r.grant(2)
	r.nodes[0].peers.Refresh(r.Context())
	r.grant(0)
}
