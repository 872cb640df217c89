package members

import (
	"cmp"
	"slices"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/transport"
)

// An Action is a change to one node's place in the cluster.
type Action string

// The actions.
const (
	// Admit makes a nonvoter of a newcomer. A voter would raise the quorum, though it cannot store entries until it has caught up.
	Admit   Action = "a node has joined"
	Promote Action = "a node has become a voter"
	Demote  Action = "a voter has become a nonvoter"
	Expel   Action = "a node has been removed"
)

// A Step is an action, and the node that it is for.
type Step struct {
	Action Action
	Member peers.Member
	Reason string // of a demotion
}

// A Planner decides what a leader does next about its members. Each leadership needs a new one.
type Planner struct {
	// PromoteAfter is how long a voter may be silent before its vote goes to a spare.
	PromoteAfter time.Duration

	// silentSince is from when each voter has not answered. A new leader starts from nothing, since it may have been the one cut off.
	silentSince map[string]time.Time
}

// Next returns the next steps towards the membership that the running nodes call for. Take them in order, and stop at
// one that fails. It also returns why newcomers are kept out.
//
// A node that moves keeps its first address in the configuration, since changing it is a data race in Raft.
// Dialling asks gossip where the node is now.
func (pl *Planner) Next(v peers.View) (steps []Step, refusals []error) {
	pl.noteSilence(v)
	for _, m := range v.Members.Without(v.Self) {
		if v.Peers[m.ID].Expelled && SurvivesWithout(v, m) == nil {
			return []Step{{Action: Expel, Member: m}}, nil // an earlier leader got half way
		}
	}
	for _, m := range nonvoters(v) {
		if steps := promotion(v, m); len(steps) > 0 {
			return steps, nil
		}
	}
	for _, present := range v.Present {
		m, p := peers.Member{ID: present.ID, Address: transport.NewAddress(present.ID, present.RaftAddr)}, v.Peers[present.ID]
		if v.Members.Has(m.ID) || !v.Staying(m) || p.Cluster != v.Own().Cluster || p.Expelled {
			continue
		}
		err := Admissible(v, m.ID)
		if err == nil {
			return []Step{{Action: Admit, Member: m}}, refusals
		}
		refusals = append(refusals, err)
	}
	// A vote is first taken, and then given to the best spare by a later call.
	// In the other order the majority would grow for a moment, and depend on the spare.
	for _, m := range v.Members.Voters().Without(v.Self) {
		if reason := pl.whyDemote(v, m); reason != "" && SurvivesWithout(v, m) == nil {
			return []Step{{Action: Demote, Member: m, Reason: reason}}, refusals
		}
	}
	return nil, refusals
}

func (pl *Planner) noteSilence(v peers.View) {
	since := map[string]time.Time{}
	for _, m := range v.Members.Voters() {
		if !v.Alive(m) {
			since[m.ID] = cmp.Or(pl.silentSince[m.ID], v.Now)
		}
	}
	pl.silentSince = since
}

// nonvoters returns them in the order in which they should get a vote: first those whose zones have the fewest.
func nonvoters(v peers.View) peers.Members {
	votes := VotesByZone(v)
	all := v.Members.Where(func(m peers.Member) bool { return !m.Voter })
	slices.SortStableFunc(all, func(a, b peers.Member) int {
		return cmp.Compare(votes[v.Peers[a.ID].Zone], votes[v.Peers[b.ID].Zone])
	})
	return all
}

// promotion makes a voter of a nonvoter that has caught up, in place of its old self if it was wiped.
func promotion(v peers.View, m peers.Member) (steps []Step) {
	if p := v.Peers[m.ID]; !p.CaughtUp || p.Leaving || p.Expelled {
		return nil
	}
	for _, old := range v.Members.Namesakes(m.ID) {
		if !replaces(v, m.ID, old) || SurvivesWithout(v, old) != nil {
			return steps
		}
		steps = append(steps, Step{Action: Expel, Member: old})
		v.Members = v.Members.Without(old.ID)
	}
	if !HasFinalRole(v, m.ID) {
		steps = append(steps, Step{Action: Promote, Member: m})
	}
	return steps
}

// whyDemote returns the reason to take a voter's vote, or "" if there is none.
func (pl *Planner) whyDemote(v peers.View, m peers.Member) string {
	// A leader that has the flag too leaves this to its successor, or it might end as the only voter.
	if v.Peers[m.ID].Nonvoter && !v.Own().Nonvoter {
		return "as its --nonvoter asks"
	}
	spares := nonvoters(v).Where(func(m peers.Member) bool { return isSpare(v, m) })
	if len(spares) == 0 || len(v.Members.Voters()) < MaxVoters {
		return ""
	}
	if since, silent := pl.silentSince[m.ID]; silent && v.Now.Sub(since) >= pl.PromoteAfter {
		return "since it is silent and a spare can take its place"
	}
	votes, zone := VotesByZone(v), v.Peers[m.ID].Zone
	spreads := func(spare peers.Member) bool {
		other := v.Peers[spare.ID].Zone
		return zone != "" && other != "" && votes[other]+1 < votes[zone]
	}
	// For a moment there will be four voters, so this waits until all five are well.
	if len(pl.silentSince) == 0 && slices.ContainsFunc(spares, spreads) {
		return "so that a spare in a zone with fewer votes can take its place"
	}
	return ""
}

// isSpare reports whether a nonvoter could take a vote at once.
func isSpare(v peers.View, m peers.Member) bool {
	p := v.Peers[m.ID]
	return p.CaughtUp && !p.Leaving && !p.Nonvoter && !p.Expelled && len(v.Members.Namesakes(m.ID)) == 0
}
