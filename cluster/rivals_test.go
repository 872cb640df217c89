package cluster

import (
	"slices"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/fsm"
)

func (r *rig) initialised(c *Config) {
	if _, _, err := Init(c.DataDir, c.Name); err != nil {
		r.Fatal(err)
	}
}

// heldBack waits until a node says why it issues nothing, and checks that it does not.
func (r *rig) heldBack(i int, reason string) {
	r.Helper()
	n := r.nodes[i]
	r.until("it says: "+reason, func() bool {
		return slices.ContainsFunc(n.LastOverview().Warnings, func(w string) bool { return strings.Contains(w, reason) })
	})
	for _, err := range []error{n.Serving(), n.Ready(r.Context()), n.Do(r.Context(), &fsm.Grant{Name: "s"})} {
		if err == nil || !strings.Contains(err.Error(), reason) {
			r.Fatalf("n%d answers %v", i+1, err)
		}
	}
}

func TestOfTwoClustersOfOneOnlyTheFirstEverIssues(t *testing.T) {
	r := newRig(t)
	put := &fsm.PutSequence{Name: "s", Start: 1, Step: 1, Max: -1}
	first := r.add(r.initialised)
	r.do(first, put)
	last := r.grant(first)

	second := r.add(r.initialised)
	r.heldBack(second, "in service first")
	if index := r.nodes[second].State().Index(); index > 0 {
		t.Fatalf("it has led, and written entry %d", index)
	}
	r.kill(first)
	r.kill(second)
	r.start(second)
	r.heldBack(second, "in service first")

	r.configs[first].Join = []string{r.configs[second].GossipAddr}
	r.start(first)
	r.heldBack(first, "answers for another cluster")
	r.wipe(second)
	r.start(second)
	r.ready()
	r.grantAbove(second, last)
}

func TestAGrownClusterIsNotStoppedByAnotherAtItsSeeds(t *testing.T) {
	r := newRig(t)
	other := r.add(r.initialised)
	first := r.add(r.initialised, func(c *Config) { c.Join = nil })
	second := r.add(func(c *Config) { c.Join = c.Join[first:] })
	r.ready()
	if _, err := r.nodes[first].Remove(t.Context(), r.configs[second].Name, false); err != nil {
		t.Fatal(err)
	}
	r.kill(second)
	r.kill(first)

	r.configs[first].Join = []string{r.configs[other].GossipAddr}
	r.start(first)
	r.do(first, &fsm.PutSequence{Name: "s", Start: 1, Step: 1, Max: -1})
}
