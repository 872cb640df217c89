package cluster

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/internal/testkit"
)

// aFewReconciles is long enough for a leader to make a change that it should not.
const aFewReconciles = 2 * time.Second

func TestNoLiveVoterIsGivenUpWhileAnotherDrains(t *testing.T) {
	r := startRig(t, calm)
	leader, followers := r.roles()
	draining, other := followers[0], followers[1]
	r.nodes[draining].Drain()
	r.stop(other)
	r.configs[other].Placement.Nonvoter = true
	r.start(other)
	testkit.Eventually(t, func() error { return r.nodes[other].Ready(t.Context()) })
	time.Sleep(aFewReconciles)
	if _, err := r.nodes[leader].Remove(t.Context(), r.configs[other].Name, false); !problem.Is(err, problem.WouldLoseQuorum) {
		t.Errorf("removing one of the two voters that stay: %v", err)
	}
	r.stop(draining)
	r.grantsWithin(leader, 10*time.Second)

	r.start(draining)
	r.until("it gives up its vote once that is safe", func() bool { return r.nodes[other].Status().Role == RoleNonvoter })
}

func TestIfEveryVoterHasNonvoterAllKeepTheirVotesAndSaySo(t *testing.T) {
	r := startRig(t)
	for i := range r.nodes {
		r.kill(i)
		r.configs[i].Placement.Nonvoter = true
	}
	for i := range r.nodes {
		r.start(i)
	}
	r.ready()
	time.Sleep(aFewReconciles)
	o := r.nodes[0].Overview(t.Context())
	if o.Voters != 3 || !slices.ContainsFunc(o.Warnings, func(w string) bool { return strings.Contains(w, "despite --nonvoter: n1, n2, n3") }) {
		t.Errorf("%d voters, and the warnings %q", o.Voters, o.Warnings)
	}
}

func TestAtTheFirstFormatNoVotePassesBehindAnotherVotersBack(t *testing.T) {
	old := func(c *Config) { c.MaxFormat, c.PromoteAfter = fsm.FirstFormat, time.Second }
	r := startRig(t, old)
	r.add(old)
	r.add(old)
	r.untilVotes(map[string]int{"": 5})
	spare := r.add(old)
	r.ready()
	_, followers := r.roles()
	r.kill(followers[0])
	r.kill(followers[1])
	time.Sleep(time.Second + aFewReconciles)
	if role := r.nodes[spare].Status().Role; role != RoleNonvoter {
		t.Fatalf("the spare is a %s, and a voter that is away would not vote for it", role)
	}
	r.start(followers[1])
	r.until("the spare votes", func() bool { return r.nodes[spare].Status().Role == RoleVoter })
}

func TestNoClusterIsFoundedWhileANonvotersSeedIsSilent(t *testing.T) {
	r := newRig(t)
	r.add(placed(Placement{Nonvoter: true}), func(c *Config) { c.Join = []string{testkit.Host() + ":7402"} }) // nothing listens there
	for range 3 {
		r.add(func(c *Config) { c.BootstrapExpect = 3 })
	}
	first := r.nodes[1]
	r.until("it has founded a cluster, or says why not", func() bool {
		return strings.Contains(first.discovery.seekCluster(), "n1 has no answer from") || first.clusterID() != ""
	})
	if first.clusterID() != "" {
		t.Error("a cluster was founded, though the silent seed may hold one")
	}
}

func TestNothingIsSaidOfZonesWhileAVoterHasNone(t *testing.T) {
	r := newRig(t)
	for _, zone := range []string{"a", "b", ""} { // the third may be in a or b
		r.add(placed(Placement{Zone: zone}), func(c *Config) { c.BootstrapExpect = 3 })
	}
	r.ready()
	if survives := r.nodes[0].Overview(t.Context()).SurvivesZoneLoss; survives != nil {
		t.Errorf("the overview guesses %v", *survives)
	}
}
