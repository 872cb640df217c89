package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/fsm"
)

// DefaultPromoteAfter is the default of Config.PromoteAfter.
const DefaultPromoteAfter = 30 * time.Second

// offerPause lies between the tries of a leader with --nonvoter to hand over. One that fails holds up the log.
const offerPause = 10 * time.Second

// A Placement says where a node belongs. It may change with each start.
type Placement struct {
	// ClusterName must equal the leader's for the node to be admitted. A member stays whatever it is.
	ClusterName string `json:"cluster_name,omitempty"`
	// Zone names the nodes that may fail together. Voters are spread over zones.
	Zone string `json:"zone,omitempty"`
	// Nonvoter keeps the node from voting. It serves clients all the same.
	Nonvoter bool `json:"nonvoter,omitempty"`
}

func (c *Config) checkPlacement() error {
	if c.PromoteAfter = cmp.Or(c.PromoteAfter, DefaultPromoteAfter); c.PromoteAfter < time.Second {
		return fmt.Errorf("--promote-after must be 1s or more, not %v", c.PromoteAfter)
	}
	for _, label := range []struct{ flag, text string }{{"--cluster-name", c.Placement.ClusterName}, {"--zone", c.Placement.Zone}} {
		if label.text != "" && (len(label.text) > maxNameLength || fsm.CheckName(label.text) != nil) {
			return fmt.Errorf("%.100q is not a valid %s: use up to %d letters, digits and . _ : -, starting with a letter or digit", label.text, label.flag, maxNameLength)
		}
	}
	return nil
}

// placement returns what a node last said of itself.
func (h *health) placement(id string) Placement {
	if id == h.id {
		return h.config.Placement
	}
	return h.peer(id).Placement
}

// hasFinalRole reports whether a node is a voter, or a nonvoter that is not about to become one.
func (h *health) hasFinalRole(id string) bool {
	all := h.members()
	needless := len(all.voters()) >= maxVoters || h.placement(id).Nonvoter
	return all.voters().has(id) || all.has(id) && needless && len(all.namesakes(id)) == 0
}

// staying reports whether a node is alive and has not been told to stop.
func (h *health) staying(m member) bool {
	if m.id == h.id {
		return !h.leaving.Load()
	}
	return h.alive(m) && !h.peer(m.id).Leaving
}

// nonvoterWarnings names the voters that have asked not to vote.
func (h *health) nonvoterWarnings(all members) []string {
	unwilling := all.voters().where(func(m member) bool { return h.placement(m.id).Nonvoter })
	if len(unwilling) == 0 {
		return nil
	}
	return []string{"still voting despite --nonvoter: " + unwilling.list(nameOf) + "; that ends once other live voters can lead, and are a majority"}
}

// votesByZone counts the live voters. Those with no zone count as one zone.
func (h *health) votesByZone() map[string]int {
	votes := map[string]int{}
	for _, m := range h.members().voters().where(h.alive) {
		votes[h.placement(m.id).Zone]++
	}
	return votes
}

// survivesZoneLoss reports whether the live voters would be a majority without
// any one zone. It returns nil if one of them has no zone, and so may be in any.
func (h *health) survivesZoneLoss() *bool {
	byZone := h.votesByZone()
	if len(byZone) == 0 || byZone[""] > 0 {
		return nil
	}
	var live, most int
	for _, votes := range byZone {
		live, most = live+votes, max(most, votes)
	}
	return new(live-most >= h.members().quorum())
}

// nonvoters returns them in the order in which they should get a vote: first
// those whose zones have the fewest.
func (ms *membership) nonvoters() members {
	votes, nonvoters := ms.health.votesByZone(), ms.members().where(func(m member) bool { return !m.voter })
	slices.SortStableFunc(nonvoters, func(a, b member) int {
		return cmp.Compare(votes[ms.health.placement(a.id).Zone], votes[ms.health.placement(b.id).Zone])
	})
	return nonvoters
}

// isSpare reports whether a nonvoter could take a vote at once.
func (ms *membership) isSpare(m member) bool {
	p := ms.health.peer(m.id)
	return p.caughtUp && !p.Leaving && !p.Nonvoter && !ms.state.Expelled(m.id) && len(ms.members().namesakes(m.id)) == 0
}

// noteSilence keeps the time since which each voter has not answered this leader's
// polls. A new leader starts from nothing, since it may have been the one cut off.
func (ms *membership) noteSilence() {
	since := map[string]time.Time{}
	for _, m := range ms.members().voters() {
		if !ms.health.alive(m) {
			since[m.id] = cmp.Or(ms.silentSince[m.id], time.Now())
		}
	}
	ms.silentSince = since
}

// freeVote takes the vote from one member that should not have it. The next step of
// reconcile gives that vote to the best spare.
//
// In the other order the majority would grow for a moment, and depend on the spare.
func (ms *membership) freeVote() {
	for _, m := range ms.members().voters().without(ms.id) {
		if reason := ms.whyDemote(m); reason != "" && ms.survivesWithout(m) == nil {
			ms.config.Logger.Warn("taking the vote from " + nameOf(m.id) + ", " + reason)
			ms.apply("a voter has become a nonvoter", m.id, ms.raft.DemoteVoter(raft.ServerID(m.id), 0, enqueueTimeout))
			return
		}
	}
	// Its successor demotes it; with none, it must go on.
	if targets := ms.elections.transferTargets(); ms.config.Placement.Nonvoter && len(targets) > 0 && time.Since(ms.offeredLead) >= offerPause {
		_ = ms.elections.handOver(targets)
		ms.offeredLead = time.Now()
	}
}

// whyDemote returns the reason to take a voter's vote, or "" if there is none.
func (ms *membership) whyDemote(m member) string {
	// A leader that has the flag too leaves this to its successor, or it might end as the only voter.
	if ms.health.placement(m.id).Nonvoter && !ms.config.Placement.Nonvoter {
		return "as its --nonvoter asks"
	}
	spares := ms.nonvoters().where(ms.isSpare)
	if len(spares) == 0 || len(ms.members().voters()) < maxVoters {
		return ""
	}
	// The first release refuses its vote to a node whose promotion it has missed,
	// and that node may come to have the longest log.
	if ms.Format() == fsm.FirstFormat && len(ms.silentSince) > 1 {
		return ""
	}
	if since, silent := ms.silentSince[m.id]; silent && time.Since(since) >= ms.config.PromoteAfter {
		return "since it is silent and a spare can take its place"
	}
	// For a moment there will be four voters, so this waits until all five are well.
	votes, zone := ms.health.votesByZone(), ms.health.placement(m.id).Zone
	spreads := func(spare member) bool {
		other := ms.health.placement(spare.id).Zone
		return zone != "" && other != "" && votes[other]+1 < votes[zone]
	}
	if len(ms.silentSince) == 0 && slices.ContainsFunc(spares, spreads) {
		return "so that a spare in a zone with fewer votes can take its place"
	}
	return ""
}
